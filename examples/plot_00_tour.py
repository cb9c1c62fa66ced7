"""
One idea, three pictures
========================

Put the Kullback–Leibler divergence in place of distance, and a Voronoi diagram of distributions
has curved cells. In the right coordinates they are straight, because they are the shadow of some
planes that touch a convex surface. With weights they curve for good. The rest of the course takes
these steps one at a time.
"""

import matplotlib.pyplot as plt
import numpy as np

import dualflat
from dualflat import plot

figure = plt.figure(figsize=(12.6, 4.3), layout="constrained")
left, middle, right = figure.add_gridspec(1, 3, width_ratios=[1, 1.05, 1.12])

# Normal distributions in rows, each row wider and sparser than the last.
rows = [(2 * s * k, s) for s in 0.13 * 1.6 ** np.arange(7) for k in np.arange(-12, 12) + 0.3]
normals = dualflat.Normal().points([(mu, sigma) for mu, sigma in rows if abs(mu) < 2.4 + sigma])
dualflat.voronoi(normals).plot(
    figure.add_subplot(left), window=(-2.4, 0, 2.4, 1.6), title="Normal distributions"
)

# Distributions on three outcomes, on a spiral.
turns = np.arange(22)
spiral = 0.47 * np.sqrt(turns + 0.3) * np.exp(2.4j * turns)
theta = np.c_[spiral.real + 0.58 * spiral.imag, 1.15 * spiral.imag]
dice = dualflat.Categorical(3).points(theta, "theta")
plot.lift(
    dualflat.voronoi(dice),
    figure.add_subplot(middle, projection="3d"),
    title="Cells are the shadow of an envelope",
)

weights = np.array([1, 5, 2.5, 7, 3.5])[turns % 5]
drawing = dualflat.voronoi(dice, multiplicative=weights).plot(
    figure.add_subplot(right), title="Weighted categorical distributions"
)
