"""
Other families
==============

Every exponential family is a dually flat space. Distributions on three outcomes fill a triangle,
and the two kinds of diagram differ most near its sides.
"""

import matplotlib.pyplot as plt
import numpy as np

import dualflat
from dualflat import plot

rng = np.random.default_rng(7)
dice = dualflat.Categorical(3).points(rng.dirichlet([1.3, 1.3, 1.3], 14))
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
drawing = dualflat.voronoi(dice).plot(left, title="least KL(x‖site)")
drawing = dualflat.voronoi(dice, "primal").plot(right, title="least KL(site‖x)")

# %%
# On a line
# ---------
# With one parameter the cells are intervals. They end where the densities cross: the nearest site
# of an observation is the one under which it is the most likely.

rates = [1.5, 5, 10, 18]
counts = dualflat.voronoi(dualflat.Poisson()(rates))
drawing = plot.densities(counts, labels=[f"rate {rate}" for rate in rates])
print("the cells end at", counts.intervals().bounds[:-1, 1].round(2))

# %%
# In more dimensions
# ------------------
# Four outcomes make a tetrahedron. Here is its slice at p₃ = 0.2, where s = p₁ and t = p₂.

solid = dualflat.voronoi(dualflat.Categorical(4).points(rng.dirichlet([2, 2, 2, 2], 25)))
section = solid.slice([0, 0, 0.2], [1, 0, 0], [0, 1, 0])
drawing = plot.diagram(section, window=(0, 0, 0.85, 0.85), labels=True)
