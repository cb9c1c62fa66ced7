"""
Lifting
=======

Draw the potential φ over η, and the line that touches it above each site. The gap between the
curve and a site's line is the divergence from that site. So the nearest site is the one whose line
is the highest, and the diagram is the shadow of the lines' upper envelope.
"""

import numpy as np
import shapely
import sympy

import dualflat
from dualflat import plot

coins = dualflat.Bernoulli()([0.08, 0.35, 0.6, 0.88])
drawing = plot.lift(dualflat.voronoi(coins), labels="ABCD")

# %%
# Where φ comes from
# ------------------
# It is the Legendre transform of the log-partition function ψ: solve η = ψ′(θ) for θ, and put that
# into θη − ψ. For a coin, the result is minus the entropy.

coin = coins.space
(theta,), (eta,) = coin.theta, coin.eta
(inverse,) = sympy.solve(coin.psi.diff(theta) - eta, theta)
derived = (theta * eta - coin.psi).subs(theta, inverse)
print(f"ψ = {coin.psi}\nθ = {inverse}\nφ = {derived}")
print("at η = 0.3:", derived.subs(eta, 0.3), "and the package's", coin.phi.subs(eta, 0.3))

# %%
# In the plane
# ------------
# The lines become planes, and the potential, drawn as a net, rests in their envelope. For the
# Euclidean plane it is a paraboloid.

turns = np.arange(12)
spiral = 0.26 * np.sqrt(turns + 0.2) * np.exp(2.4j * turns)
sites = dualflat.Euclidean(2).points(np.c_[spiral.real, spiral.imag])
drawing = plot.lift(dualflat.voronoi(sites), window=shapely.Point(0, 0).buffer(1.1))

# %%
# Only the surface changes from one family to the next. For three outcomes it is minus the entropy.

dice = dualflat.Categorical(3).points(np.random.default_rng(4).dirichlet([1.3, 1.3, 1.3], 14))
drawing = plot.lift(dualflat.voronoi(dice))
