"""Generators for any number of classes, by an interior-point method.

Any slopes θ and heights b that give the labels are a diagram with the additive weights b − h(θ).
Newton's method drives those weights to zero. A logarithmic barrier keeps the labels as they are, and
a pull towards the centroids of the classes keeps the generators near the points.
"""

from __future__ import annotations

import numpy as np

from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.polyhedral.cones import Labels

_TO_BOUNDARY = 0.7
_HALVINGS = 40


def place(scene: Scene, slopes: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Move and scale slopes into the domain, near the points `targets`. Gives θ and the scales."""
    middle = targets.mean(axis=1)
    slopes = slopes - slopes.mean(axis=1, keepdims=True)
    wanted = (targets - middle[:, None]) @ np.linalg.pinv(scene.metric, rtol=0)
    scale = np.sqrt(_energy(scene, wanted) / _energy(scene, slopes))
    origin = scene.theta_at(middle)
    origin = np.where(np.isfinite(origin), origin, scene.origin)[:, None]
    scale *= _room(scene, origin, 2 * scale[:, None, None] * slopes)
    return origin + scale[:, None, None] * slopes, scale


def descend(
    scene: Scene, theta: Floats, heights: Floats, labels: Labels, pull: float, steps: int
) -> Floats:
    """Generators that give the labels, from functions that do. Failures are NaN."""
    (n, dim), k = scene.x.shape, theta.shape[1]
    result, rows = np.full(theta.shape, np.nan), np.arange(len(theta))
    own = (labels[:, None] == np.arange(k)[:, None]).astype(float)
    targets = scene.centroids(labels, k)
    spread = np.einsum("nd,de,ne", scene.x, np.linalg.pinv(scene.metric, rtol=0), scene.x) / n
    strength = pull * n / spread
    for _ in range(steps):
        true_heights, x, hessians = scene.jet(theta)
        done = _slacks(scene, theta, true_heights, own, 1).min(axis=(1, 2)) > 0
        result[rows[done]] = theta[done]
        going = ~done & np.isfinite(true_heights).all(axis=1)
        if not going.any():
            break
        rows, theta, heights, own, targets, true_heights, x, hessians = (
            part[going] for part in (rows, theta, heights, own, targets, true_heights, x, hessians)
        )
        inverse = 1 / _slacks(scene, theta, heights, own, np.inf)
        weights = true_heights - heights
        weights -= weights.mean(axis=1, keepdims=True)
        step = _newton(
            scene, own, inverse, weights, x, strength * (x - targets), strength * hessians
        )
        rise = np.einsum("bkd,bkd->bk", step, x) + weights
        shrinking = (-_slacks(scene, step, rise, own, 0) * inverse).max(axis=(1, 2))
        length = _TO_BOUNDARY / np.maximum(shrinking, _TO_BOUNDARY)
        length *= _room(scene, theta, 1.5 * length[:, None, None] * step)
        theta, heights = theta + length[:, None, None] * step, heights + length[:, None] * rise
    return result


def _energy(scene: Scene, slopes: Floats) -> Floats:
    return np.einsum("bkd,bkd->b", slopes @ scene.metric, slopes)


def _room(scene: Scene, theta: Floats, step: Floats) -> Floats:
    """The largest share of a step, among powers of ½, that stays in the domain."""
    share, rows = np.ones(len(step)), np.arange(len(step))
    for _ in range(_HALVINGS):
        trial = theta[rows] + share[rows, None, None] * step[rows]
        rows = rows[
            ~scene.space.contains(trial, "theta").all(axis=1) & np.isfinite(trial).all(axis=(1, 2))
        ]
        if not len(rows):
            break
        share[rows] /= 2
    return share


def _slacks(scene: Scene, theta: Floats, heights: Floats, own: Floats, diagonal: float) -> Floats:
    """The lead (labellings, k, n) of each point's own function over each, or else `diagonal`."""
    values = (theta.reshape(-1, theta.shape[2]) @ scene.x.T).reshape(own.shape) - heights[..., None]
    return np.where(own, diagonal, np.einsum("bkn,bkn->bn", values, own)[:, None] - values)


def _newton(
    scene: Scene,
    own: Floats,
    inverse: Floats,
    weights: Floats,
    x: Floats,
    force: Floats,
    stiffness: Floats,
) -> Floats:
    """The step in θ, given that the heights follow h to first order and shed their weights."""
    count, k, dim = x.shape
    lifted = np.column_stack([scene.x, -np.ones(len(scene.x))])
    # The barrier's Hessian in (θ, b) is the Laplacian of the classes, with a matrix for each pair.
    squares = (lifted[:, :, None] * lifted[:, None]).reshape(len(lifted), -1)
    pairs = (own[:, :, None] * np.square(inverse)[:, None]).reshape(-1, len(lifted)) @ squares
    pairs = pairs.reshape(count, k, k, -1)
    pairs = -pairs - pairs.transpose(0, 2, 1, 3)
    pairs[:, range(k), range(k)] = -pairs.sum(axis=2)
    size = k * (dim + 1)
    hessian = (
        pairs.reshape(count, k, k, dim + 1, dim + 1)
        .transpose(0, 1, 3, 2, 4)
        .reshape(count, size, size)
    )
    ascent = (own * inverse.sum(axis=1, keepdims=True) - inverse).reshape(-1, len(lifted)) @ lifted
    ascent = ascent.reshape(count, size, 1) - hessian[:, :, dim :: dim + 1] @ weights[..., None]
    tangent = np.zeros((count, k * dim, size))
    system = np.zeros((count, k * dim, k * dim))
    for j in range(k):
        block, start = slice(j * dim, (j + 1) * dim), j * (dim + 1)
        tangent[:, block, start : start + dim], tangent[:, block, start + dim] = (
            np.eye(dim),
            x[:, j],
        )
        system[:, block, block] = stiffness[:, j]
    system += tangent @ hessian @ tangent.transpose(0, 2, 1)
    system[:, range(k * dim), range(k * dim)] *= 1 + 1e-14  # Never quite singular.
    system[:, range(k * dim), range(k * dim)] += 1e-300
    right = tangent @ ascent - force.reshape(count, -1, 1)
    return np.linalg.solve(system, right).reshape(x.shape)
