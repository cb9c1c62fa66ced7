"""
What a change of coordinates keeps
==================================

A smooth invertible map changes the shapes of two densities, but none of their f-divergences.
Among measures that are integrals of the two densities, only those survive every map.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy

import dualflat
from dualflat.divergences import check_invariance, entropy_difference, l2_distance, pushforward

x, y = sympy.symbols("x y")
pair = dualflat.Normal()(mu=[0, 1], sigma=[1, 2])
measures = {
    "KL": dualflat.f_divergence,
    "Hellinger": lambda p, q: dualflat.f_divergence(p, q, "hellinger"),
    "L² distance": l2_distance,
    "Entropy difference": entropy_difference,
}

# %%
# On a line
# ---------
# This is Qiao and Minematsu's Theorem 1. Each number is an integral of the mapped densities
# over y.

figure, axes = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
for ax, h, reach in zip(axes, [x, 3 * x, sympy.sinh(x)], [8, 24, 8], strict=True):
    p, q = (pushforward(point, h) for point in pair)
    grid = np.linspace(-reach, reach, 600)
    for density in (p, q):
        (line,) = ax.plot(grid, density.pdf(grid))
        ax.fill_between(grid, density.pdf(grid), color=line.get_color(), alpha=0.15)
    table = "\n".join(f"{name}  {measure(p, q):.5f}" for name, measure in measures.items())
    ax.text(0.97, 0.96, table, transform=ax.transAxes, ha="right", va="top")
    ax.set(title=f"$y = {sympy.latex(h)}$", xlabel="$y$", ylim=(0, 0.6), xlim=(-reach, reach))
label = axes[0].set_ylabel("density")

# %%
# In the plane
# ------------
# Here the map bends two Gaussians into crescents.

plane = dualflat.MultivariateNormal(2)
pair = plane(mean=[[0, 0], [1, 2]], cov=[[[2, 1], [1, 2]], [[1, 0], [0, 3]]])
grid = np.stack(np.meshgrid(np.linspace(-7, 7, 300), np.linspace(-4, 10, 300)), axis=-1)

figure, axes = plt.subplots(1, 2, figsize=(8.5, 4.5), layout="constrained")
maps = {"As given": (x, y), "Bent": (2 * sympy.sinh(x / 2), y + x**2 / 2)}
for ax, (name, h) in zip(axes, maps.items(), strict=True):
    p, q = (pushforward(point, h) for point in pair)
    for density, colour in ((p, "C0"), (q, "C1")):
        ax.contour(*grid.transpose(2, 0, 1), density.pdf(grid), [0.005, 0.02, 0.05], colors=colour)
    ax.set(title=f"{name}: KL = {dualflat.f_divergence(p, q):.8f}", xlabel="$x$", ylabel="$y$")

# %%
# Counterexamples
# ---------------
# By their Theorem 2, the two measures that are no f-divergences must fail. For the entropy
# difference that takes a non-linear map.

for name, measure in measures.items():
    print(f"{name}: {check_invariance(measure)}")
