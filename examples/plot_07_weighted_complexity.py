"""
The size of a weighted diagram
==============================

Theorem 2 bounds a weighted diagram by a convex hull in d + 2 dimensions, which in the plane allows
O(n²) vertices. Half of these sites cut the plane into thin strips. Each of the others is heavy
enough to keep only a small disc, and every disc crosses every strip.
"""

import matplotlib.pyplot as plt
import numpy as np

import dualflat

plane = dualflat.Euclidean(2)


def discs_across_strips(n):
    steps = np.arange(1, n // 2 + 1)
    strips = np.outer(steps - steps.mean(), [0, 0.8 / n])
    discs = np.outer(steps + 1, [1, 0])
    weights = np.r_[np.ones(n // 2), 9 * (steps + 1) ** 2]
    return dualflat.voronoi(plane.points(np.vstack([strips, discs])), multiplicative=weights)


def scattered(n):
    random = np.random.default_rng(n)
    sites = plane.points(random.random((n, 2)))
    return dualflat.voronoi(sites, multiplicative=random.uniform(0.5, 2, n))


figure, ax = plt.subplots(figsize=(9, 2.8), layout="constrained")
discs_across_strips(10).plot(ax, window=(-0.4, -0.95, 6.8, 0.95))

# %%
# That construction grows like the bound. Random sites have about two vertices each.

sizes = 2 ** np.arange(3, 8)
figure, ax = plt.subplots(layout="constrained")
ax.loglog(sizes, [scattered(n).upper_bound[0] for n in sizes], "k--", label="Theorem 2's bound")
for build, name, marker in [(discs_across_strips, "discs", "s"), (scattered, "random", "o")]:
    counts = [build(n).f_vector[0] for n in sizes]
    slope = np.log2(counts[-1] / counts[-2])
    ax.loglog(sizes, counts, marker=marker, label=f"{name}, final slope {slope:.2f}")
ax.set(xlabel="sites", ylabel="vertices")
ax.legend()
