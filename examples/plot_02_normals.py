"""
Normal distributions
====================

A normal distribution is a point (μ, σ) of a half-plane. Give each point x to the site with the
least KL(x‖site). The cells are curved in (μ, σ) and in the natural coordinates θ, but straight in
the expectation coordinates η, where the domain lies above a parabola.
"""

import numpy as np

import dualflat

normal = dualflat.Normal()
sites = normal(
    mu=[-2.0, -1.3, -0.7, 0.0, 0.4, 1.0, 1.8, 2.1],
    sigma=[1.0, 2.0, 0.8, 1.4, 2.4, 0.9, 1.8, 1.1],
)
views = ["params", "theta", "eta"]
drawing = dualflat.voronoi(sites).plot(coords=views, labels="ABCDEFGH")

# %%
# The other order
# ---------------
# KL is not symmetric, so there is a second diagram, of the least KL(site‖x). It is straight in θ.

drawing = dualflat.voronoi(sites, kind="primal").plot(coords=views, labels="ABCDEFGH")

# %%
# From observations
# -----------------
# ``fit`` gives one distribution for each group, sorted by the groups' names. So label them with
# ``np.unique``, and not in the order in which the names appear.

vowels = np.tile(["u", "a", "i"], 50)
f2 = normal(mu=[900, 1300, 2300], sigma=[110, 150, 190]).sample(50, seed=0).ravel()
drawing = dualflat.voronoi(normal.fit(f2, groups=vowels)).plot(labels=np.unique(vowels))

# %%
# The formulas
# ------------
# The pictures come from these, which the space holds as SymPy objects.

print("θ =", normal.formula("theta", "params"))
print("η =", normal.formula("eta", "params"))
print("ψ =", normal.psi)
print("φ =", normal.phi)
