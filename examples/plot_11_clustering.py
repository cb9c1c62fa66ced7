"""
Clustering, and proving it
==========================

The best clustering is a Voronoi partition of its own centroids. So is every clustering at which
k-means stops, and there are many of those. The exact solver searches them all, and returns a lower
bound that proves its answer.
"""

import matplotlib.pyplot as plt
import numpy as np

import dualflat
from dualflat import plot

rng = np.random.default_rng(0)
groups = np.repeat([[-3.0, 1.0], [-1.0, 1.0], [2.5, 1.0], [0.5, 2.8]], [15, 15, 30, 20], axis=0)
points = dualflat.Normal()(
    rng.normal(groups[:, 0], 0.45), groups[:, 1] * rng.lognormal(0, 0.16, 80)
)

runs = [dualflat.kmeans(points, 4, seed, restarts=1) for seed in range(20)]
stuck = max(runs, key=lambda run: run.cost)
best = dualflat.optimal_clustering(points, 4)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
drawing = plot.clusters(stuck, left, title=f"k-means stops here: cost {stuck.cost:.2f}")
drawing = plot.clusters(best, right, title=f"The proved optimum: cost {best.cost:.2f}")

# %%
# Restarts make a miss less likely, but only the lower bound rules one out.

missed = sum(run.cost > best.cost * (1 + 1e-9) for run in runs)
print(f"{missed} of {len(runs)} single runs of k-means miss the optimum")
print(best)
