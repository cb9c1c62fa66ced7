"""
Structures: matching without estimating the map
===============================================

Two speakers' vowels lie in different places. One way to compare them is to estimate a shift and a
rotation, and measure what is left. Qiao and Minematsu's way (their Figure 3) is to compare the
divergences *within* each speaker, which no invertible map changes. The data here are synthetic.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import orthogonal_procrustes

import dualflat
from dualflat.structures import structure

normal = dualflat.MultivariateNormal(2)
vowels = np.array([[0.0, 1.6], [1.2, 0.6], [1.3, -0.9], [-0.4, -1.2], [-1.4, 0.2]])
reference = structure(normal(mean=vowels, cov=np.eye(2)), "hellinger")
rng = np.random.default_rng(0)


def speak(error, stretch=1.0):
    """Vowels that are off by about `error`, heard through a stretch, a rotation and a shift."""
    linear = np.array([[0.6, -0.8], [0.8, 0.6]]) @ np.diag([stretch, 1 / stretch])
    means = (vowels + rng.normal(0, error, vowels.shape)) @ linear.T + [4.5, 1]
    return means, linear @ linear.T


def align(means):
    """The means after the shift and rotation (or reflection) that best match the reference."""
    centred = means - means.mean(axis=0)
    rotation, _ = orthogonal_procrustes(centred, vowels - vowels.mean(axis=0))
    return centred @ rotation + vowels.mean(axis=0)


def scores(means, cov):
    """What the alignment leaves, and the distance between the structures."""
    spoken = structure(normal(mean=means, cov=cov), "hellinger")
    return np.linalg.norm(align(means) - vowels), reference.distance(spoken)


# %%
# A shift and a rotation
# ----------------------
# The structure is the set of ten edges. Its distance follows the residual of the alignment,
# though it never estimates the map.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
other, _ = speak(error=0.15)
for means, label, style in [
    (vowels, "A", "-"),
    (other, "B", "-"),
    (align(other), "B, aligned", ":"),
]:
    every_edge = means[[0, 1, 2, 3, 4, 0, 2, 4, 1, 3, 0]]
    left.plot(*every_edge.T, linestyle=style, marker="o", linewidth=1, label=label)
for means in (vowels, other):
    for vowel, place in zip("aeiuo", means, strict=True):
        left.text(*place + 0.2 * (place - means.mean(axis=0)), vowel, ha="center", va="center")
left.set(title="Two synthetic speakers", xlabel="feature 1", ylabel="feature 2")
left.set_aspect("equal", adjustable="datalim")
left.margins(0.08)
left.legend()

residuals, distances = np.transpose([scores(*speak(error)) for error in np.linspace(0, 0.5, 100)])
right.scatter(residuals, distances, s=14)
right.set(xlabel="residual after shift and rotation", ylabel="distance between structures")
right.set_title(f"100 speakers: correlation {np.corrcoef(residuals, distances)[0, 1]:.2f}")

# %%
# Any other map
# -------------
# Now the vowels are spoken without error, but the map also stretches. The alignment takes the
# stretch for an error, and the structure does not see it.

stretches = np.linspace(1, 2, 11)
found = np.array([scores(*speak(0, stretch)) for stretch in stretches])
figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.plot(stretches, found, "o-", label=["after shift and rotation", "between structures"])
ax.set(xlabel="stretch", ylabel="distance from speaker A")
ax.legend()
print(f"largest distance between structures: {found[:, 1].max():.0e}")
