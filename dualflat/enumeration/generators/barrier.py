"""Generators for any number of classes, by an interior-point method.

Any slopes θ and heights b that give the labels are a diagram with the additive weights h(θ) − b.
Dropping the weights moves each bisector, by their difference over the distance between its two
generators. Gauss-Newton steps shrink those moves, and a logarithmic barrier keeps the labels.
(Shrinking the weights themselves would merely merge generators.)
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dualflat.enumeration.generators.recentred import is_finite, middles, solve
from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.polyhedral.cones import Labels
from dualflat.runtime.threads import blocks

_TO_BOUNDARY = 0.6
_HALVINGS = 40
_ENTRIES = 1 << 18  # In the largest array of one batch.


@dataclass(frozen=True)
class Descent:
    """One way to run the method. What stalls under one of them often yields to another."""

    steps: int
    urge: float  # The weight of the moves against the barrier.
    pull: float  # The weight of the divergences from the centroids of the classes.
    size: float  # The spread of the first generators, relative to those centroids.
    drag: float = 0  # The weight against steps so long that their curvature undoes the gain.
    spread: float | None = None  # A mean squared distance of the points, to use for the true one.

    def __call__(self, scene: Scene, slopes: Floats, heights: Floats, labels: Labels) -> Floats:
        """Generators that give the labels, from functions that do. Failures are NaN."""
        k = slopes.shape[1]
        parts = blocks(len(labels), _ENTRIES // (k * k * max(len(scene.x), k * scene.space.dim)))
        return np.concatenate(
            [self._descend(scene, slopes[i], heights[i], labels[i]) for i in parts]
        )

    def _descend(self, scene: Scene, slopes: Floats, heights: Floats, labels: Labels) -> Floats:
        n, k = len(scene.x), slopes.shape[1]
        own = (labels[:, None] == np.arange(k)[:, None]).astype(float)
        centroids = own @ scene.x / own.sum(axis=2, keepdims=True)
        energy = n * self.spread if self.spread else scene.energy
        size, pull = self.size * (energy / scene.energy) ** 0.5, self.pull * n * n / energy
        theta, heights = map(middles, _start(scene, slopes, heights, centroids, size))
        result, rows = np.full_like(theta, np.nan), np.arange(len(theta))
        for _ in range(self.steps):
            true, x, metrics = scene.jet(theta)
            done = (_leads(scene, theta, true, own, 1) > 0).all(axis=(1, 2))
            result[rows[done]] = theta[done]
            if not (going := ~done & is_finite(true).all(axis=1)).any():
                break
            rows, theta, heights, own, centroids, true, x, metrics = (
                part[going] for part in (rows, theta, heights, own, centroids, true, x, metrics)
            )
            inverse = 1 / _leads(scene, theta, heights, own, np.inf)
            hessian, force = _barrier(scene, own, inverse)
            walls = _walls(scene, theta)
            force[..., :-1] += pull * (centroids - x) + walls.sum(axis=2)
            moves, jacobian = _moves(theta, true - heights, x, metrics)
            drag = self.drag * n * k / np.linalg.norm(moves.astype(float), axis=1)
            stiffness = (pull + drag)[:, None, None, None] * metrics
            stiffness += np.einsum("bkwd,bkwe->bkde", walls, walls)
            for j in range(k):
                hessian[:, j, :-1, j, :-1] += stiffness[:, j]
            step = _solve(hessian, force, moves, jacobian, self.urge * n * k)
            loss = (-_leads(scene, step[..., :-1], step[..., -1], own, 0) * inverse).astype(float)
            step *= _TO_BOUNDARY / loss.max(axis=(1, 2), keepdims=True, initial=_TO_BOUNDARY)
            step *= _room(scene, theta, 1.5 * step[..., :-1])[:, None, None]
            theta, heights = middles(theta + step[..., :-1]), middles(heights + step[..., -1])
        return result


def _energy(vectors: Floats, metric: Floats) -> Floats:
    vectors = vectors.astype(float, copy=False)
    return np.einsum("bkd,bkd->b", vectors @ metric, vectors)


def _start(
    scene: Scene, slopes: Floats, heights: Floats, centroids: Floats, size: float
) -> tuple[Floats, Floats]:
    """Move and scale the functions until their slopes lie in the domain, around the centroids."""
    # Slopes across the flat of the points change no label, and free the generators to leave it.
    across = np.random.default_rng(0).normal(size=(slopes.shape[1], len(scene.blind))) @ scene.blind
    slopes = slopes - slopes.mean(axis=1, keepdims=True)
    across = across * np.sqrt(_energy(slopes, scene.metric) / across.size)[:, None, None]
    slopes, heights = slopes + across, heights + across @ scene.x[0]
    middle = centroids.mean(axis=1, keepdims=True)
    origin = scene.theta_at(middle)
    origin = np.where(is_finite(origin), origin, scene.origin)
    scale = size * np.sqrt(
        _energy(centroids - middle, scene.inverse_metric) / _energy(slopes, scene.metric)
    )
    scale *= _room(scene, origin, 2 * scale[:, None, None] * slopes)
    return origin + scale[:, None, None] * slopes, scale[:, None] * heights


def _room(scene: Scene, theta: Floats, step: Floats) -> Floats:
    """The largest share of a step, among powers of ½, that stays in the domain."""
    share, rows = np.ones(len(step)), np.flatnonzero(is_finite(step).all(axis=(1, 2)))
    for _ in range(_HALVINGS):
        trial = theta[rows] + share[rows, None, None] * step[rows]
        rows = rows[~scene.space.contains(trial, "theta").all(axis=1)]
        if not len(rows):
            break
        share[rows] /= 2
    return share


def _leads(scene: Scene, theta: Floats, heights: Floats, own: Floats, diagonal: float) -> Floats:
    """The lead (labellings, k, n) of each point's own function over each, or else `diagonal`."""
    values = (theta.reshape(-1, theta.shape[2]) @ scene.x.T).reshape(own.shape) - heights[..., None]
    return np.where(own, diagonal, np.einsum("bkn,bkn->bn", values, own)[:, None] - values)


def _barrier(scene: Scene, own: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """The Hessian of −Σ log(lead) in each (θ, b), which is a Laplacian, and minus its gradient."""
    count, k, n = own.shape
    lifted = np.column_stack([scene.x, -np.ones(n)])
    squares = (lifted[:, :, None] * lifted[:, None]).reshape(n, -1)
    pairs = (own[:, :, None] * np.square(inverse)[:, None]).reshape(-1, n) @ squares
    pairs = pairs.reshape(count, k, k, scene.space.dim + 1, -1)
    pairs = -pairs - pairs.transpose(0, 2, 1, 3, 4)
    pairs[:, range(k), range(k)] = -pairs.sum(axis=2)
    force = (own * inverse.sum(axis=1, keepdims=True) - inverse).reshape(-1, n) @ lifted
    return pairs.transpose(0, 1, 3, 2, 4).copy(), force.reshape(count, k, -1)


def _walls(scene: Scene, theta: Floats) -> Floats:
    """The gradients of the log margins of the domain, which keep generators off its edge."""
    margins, _, gradients = scene.space.trace(theta, "theta", ("domain",), jacobian=True)[0]
    return gradients / margins[..., None]


def _moves(theta: Floats, weights: Floats, x: Floats, metrics: Floats) -> tuple[Floats, Floats]:
    """How far the weights move each bisector, and the derivatives of that in each (θ, b)."""
    count, k, dim = theta.shape
    i, j = np.triu_indices(k, 1)
    apart, x_apart = theta[:, i] - theta[:, j], x[:, i] - x[:, j]
    inverse = np.einsum("bpd,bpd->bp", apart, x_apart) ** -0.5  # Of the Jeffreys divergence.
    moves = (weights[:, i] - weights[:, j]) * inverse
    jacobian = np.zeros((count, len(i), k, dim + 1), theta.dtype)
    for end, factor in ((i, inverse), (j, -inverse)):
        stretch = x_apart + np.einsum("bpde,bpe->bpd", metrics[:, end], apart)
        slope = x[:, end] - stretch * (moves * inverse / 2)[..., None]
        jacobian[:, range(len(i)), end] = factor[..., None] * np.insert(slope, dim, -1, axis=2)
    return moves, jacobian


def _solve(hessian: Floats, force: Floats, moves: Floats, jacobian: Floats, urge: float) -> Floats:
    """The Gauss-Newton step, with ``urge · log ‖moves‖`` added to the objective."""
    size = force[0].size
    jacobian = jacobian.reshape(len(moves), -1, size)
    weighted = jacobian.transpose(0, 2, 1) * (urge / np.square(moves).sum(axis=1))[:, None, None]
    system = hessian.reshape(-1, size, size) + weighted @ jacobian
    system[:, -1, -1] *= 2  # Raising all the heights changes nothing, so hold one of them.
    if system.dtype == float:
        system[:, range(size), range(size)] *= 1 + 1e-13
    right = force.reshape(-1, size, 1) - weighted @ moves[..., None]
    return solve(system, right).reshape(force.shape)
