"""
The ordinary Voronoi diagram
============================

Each point of the plane goes to its nearest site. The Euclidean plane is the simplest dually flat
space: its divergence is half the squared distance, and all its coordinate systems are the same.
"""

import matplotlib.pyplot as plt
import numpy as np

import dualflat
from dualflat import plot

plane = dualflat.Euclidean(2)
sites = plane.points(np.random.default_rng(8).random((12, 2)) * [4, 3])
diagram = dualflat.voronoi(sites)
drawing = diagram.plot(labels=True)

print("the point (2, 1) is in cell", diagram.locate([2, 1]))
print("vertices, edges and cells:", diagram.f_vector)

# %%
# The Delaunay triangulation
# --------------------------
# Join the sites whose cells touch. Each triangle's circle is centred on a vertex of the diagram,
# and holds no site.

drawing = diagram.plot(alpha=0.35, linewidth=0.5)
plot.delaunay(diagram, drawing.ax)
triangles = diagram.delaunay
for index in np.argsort(triangles.radii)[[3, 7]]:
    plot.ball(dualflat.geometry.Ball(triangles.centres[index], triangles.radii[index]), drawing.ax)

# %%
# Other questions, the same machinery
# -----------------------------------
# Which two sites are the nearest? Which one is the farthest? Only sites on the convex hull are ever
# the farthest: they are discs in their cell's colour, and the others are crosses.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
drawing = dualflat.voronoi(sites, order=2).plot(left, title="The two nearest sites")
drawing = dualflat.voronoi(sites, farthest=True).plot(right, title="The farthest site")
