"""
A potential of your own
=======================

Any strictly convex function makes a dually flat space. Type it in SymPy, and the package derives
the dual coordinates and the dual potential: in closed form where it can, and numerically otherwise.
"""

import numpy as np
import sympy

import dualflat
from dualflat import plot

x, y = sympy.symbols("x y")
disc = dualflat.Space.from_potential(psi=-sympy.sqrt(1 - x**2 - y**2), theta=[x, y], time_limit=30)
print("domain:", *disc.domain("theta"))
print("η =", disc.formula("eta", "theta"))
print("φ =", disc.phi)

# %%
# This potential is a hemisphere over the unit disc, and η spreads the disc over the whole plane.

turns = np.arange(24)
spiral = 0.19 * np.sqrt(turns + 0.4) * np.exp(2.4j * turns)
sites = disc.points(np.c_[spiral.real, spiral.imag])
diagram = dualflat.voronoi(sites)
drawing = diagram.plot(coords=["theta", "eta"], window=(-1.05, -1.05, 1.05, 1.05))
for ax in drawing.axes:
    ax.set_aspect("equal")
drawing.figure.set_size_inches(8, 4.3)

# %%
# Everything else works as for a family of distributions: the lift, balls, weights, counts and
# clusters.

drawing = plot.lift(dualflat.voronoi(sites, "primal"), window=(-1, -1, 1, 1))
drawing = diagram.plot(window=(-1.05, -1.05, 1.05, 1.05), alpha=0.4)
drawing.ax.set_aspect("equal")
for site in sites[[0, 9, 16, 23]]:
    plot.ball(dualflat.geometry.Ball(site, 0.03), drawing.ax)
print(dualflat.partitions(sites[:8], 3, "additive").count(), "additive partitions of 8 sites")
