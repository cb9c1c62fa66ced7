"""
Geodesics, balls and bisectors
==============================

A dually flat space has two kinds of straight line. A dual geodesic is straight in η, and a primal
one in θ. Between two normals the first swells, as a mixture would, and the second does not.
"""

import matplotlib.pyplot as plt

import dualflat
from dualflat import geometry, plot

normal = dualflat.Normal()
corners = normal(mu=[-1.5, 1.5, 0.3], sigma=[1.0, 1.2, 2.4])
views = ["params", "theta", "eta"]

figure, axes = plt.subplots(1, 3, figsize=(12, 3.9), layout="constrained")
for ax, coords in zip(axes, views, strict=True):
    plot.geodesic(corners, corners[[1, 2, 0]], ax, coords, label="dual")
    plot.geodesic(corners, corners[[1, 2, 0]], ax, coords, kind="primal", ls="--", label="primal")
    plot.points(corners, ax, coords, labels="pqr")
legend = figure.legend(*ax.get_legend_handles_labels(), title="geodesics", loc="outside right")

# %%
# Two kinds of ball
# -----------------
# The dual ball holds the x with D(c‖x) ≤ r, and is convex in η. The primal ball has D(x‖c) ≤ r, and
# is convex in θ. Small balls of both kinds are nearly the same ellipse.

figure, axes = plt.subplots(1, 3, figsize=(12, 3.9), layout="constrained")
for ax, coords in zip(axes, views, strict=True):
    for radius in (0.03, 0.25):
        dual = plot.ball(geometry.Ball(normal(0, 1), radius), ax, coords)
        primal = plot.ball(geometry.Ball(normal(0, 1), radius, kind="primal"), ax, coords, ls="--")
circles = [dual.circle, primal.circle]
legend = figure.legend(circles, ["dual", "primal"], title="balls", loc="outside right")

# %%
# Bisectors
# ---------
# The points that are as far from p as from q form a geodesic. It crosses the geodesic of the other
# kind at the Chernoff point, whose divergence says how hard p and q are to tell apart.

p, q = normal(-1, 0.7), normal(1.2, 1.6)
ax = plot.bisector(p, q, window=(-2.5, 0, 2.5, 2.5), label="dual bisector").ax
plot.geodesic(p, q, ax, kind="primal", linestyle="--", label="primal geodesic")
chernoff = geometry.chernoff(p, q)
plot.points(
    dualflat.Points.concatenate([p, q, chernoff.point]), ax, labels=["p", "q", "Chernoff point"]
)
legend = ax.legend()
