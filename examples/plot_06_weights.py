"""
Weights
=======

Give each point to the site with the least w·D + a. An additive weight a lowers the site's tangent
line. Its cell shrinks, may leave the site behind, and at last vanishes.
"""

import matplotlib.pyplot as plt

import dualflat
from dualflat import plot

coins = dualflat.Bernoulli()([0.08, 0.35, 0.6, 0.88])
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, a in zip(axes, (0.08, 0.25), strict=True):
    diagram = dualflat.voronoi(coins, additive=[0, a, 0, 0])
    plot.lift(diagram, ax, labels="ABCD", title=f"B has the additive weight {a}")

# %%
# Multiplicative weights
# ----------------------
# A site with a large w keeps only a ball around it. In the Euclidean plane the edges are arcs of
# Apollonius circles. A cell can have holes, or come in pieces.

sites = dualflat.Euclidean(2).points(
    [[1, 1], [3.2, 0.8], [2.2, 2], [0.8, 3], [3.4, 2.4], [2.2, 3.4]]
)
a, w = [0, 0, 0.5, 0, 0.7, 0], [4, 2, 1, 2, 9, 3]
figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for ax, title, weights, labels in [
    (axes[0], "No weights", {}, None),
    (axes[1], "Additive weights", {"additive": a}, [f"+{weight}" for weight in a]),
    (axes[2], "Multiplicative weights", {"multiplicative": w}, [f"×{weight}" for weight in w]),
]:
    dualflat.voronoi(sites, **weights).plot(ax, window=(0, 0, 4.4, 4.4), labels=labels, title=title)

# %%
# The same holds in every space. No coordinates make these cells straight.

normals = dualflat.Normal()(
    mu=[-2.0, -1.3, -0.7, 0.0, 0.4, 1.0, 1.8, 2.1],
    sigma=[1.0, 2.0, 0.8, 1.4, 2.4, 0.9, 1.8, 1.1],
)
w = [3, 5, 2, 1, 6, 4, 2, 8]
drawing = dualflat.voronoi(normals, multiplicative=w).plot(
    coords=["params", "theta", "eta"], labels=[f"×{weight}" for weight in w]
)
