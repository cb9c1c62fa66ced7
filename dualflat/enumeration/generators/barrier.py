"""Generators for any number of classes, by an interior-point method.

Any slopes θ and heights b that give the labels are a diagram with the additive weights h(θ) − b.
Dropping the weights moves each bisector, by their difference over the distance between its two
generators. Gauss-Newton steps shrink those moves, and a logarithmic barrier keeps the labels.
(Shrinking the weights themselves would merely merge generators.)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.enumeration.generators.recentred import (
    differentiate,
    is_finite,
    middles,
    roots,
    solve,
)
from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.polyhedral.cones import Labels, lead_rows
from dualflat.runtime.threads import blocks

_TO_BOUNDARY = 0.6
_HALVINGS = 40
# A generator keeps this share of the metric of its points, lest it run off where its own vanishes.
_FLOOR = 1e-4
_PIN = 1e3  # The firmness of a pin, relative to the spread of the points.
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
    pin: tuple[int, int] | None = None  # A generator, and a parameter of it to draw to zero.

    def __call__(self, scene: Scene, slopes: Floats, heights: Floats, labels: Labels) -> Floats:
        """Generators that give the labels, from functions that do. Failures are NaN."""
        k = slopes.shape[1]
        parts = blocks(len(labels), _ENTRIES // (k * k * (len(scene.x) + k) * scene.space.dim))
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
        forms = lead_rows(np.column_stack([-scene.x, np.ones(n, int)]), labels, k)
        forms = forms.reshape(len(labels), -1, k, scene.space.dim + 1)
        floor = _FLOOR * np.tensordot(own, scene.metrics, 1) / n
        result, rows = np.full_like(theta, np.nan), np.arange(len(theta))
        for _ in range(self.steps):
            true, x, metrics = scene.jet(theta)
            done = (_leads(forms, theta, true) > 0).all(axis=1)
            result[rows[done]] = theta[done]
            if not (going := ~done & is_finite(true).all(axis=1)).any():
                break
            rows, theta, heights, forms, floor, centroids, true, x, metrics = (
                a[going] for a in (rows, theta, heights, forms, floor, centroids, true, x, metrics)
            )
            barrier = forms / _leads(forms, theta, heights)[..., None, None]
            moves, jacobian = _moves(theta, true - heights, x, metrics)
            length = np.linalg.norm(moves.astype(float), axis=1)[:, None, None]
            urge = np.sqrt(self.urge * n * k) / length  # For the term urge · log ‖moves‖.
            firmness = np.sqrt(pull + self.drag * n * k / length)[..., None]
            terms = [
                (barrier, 1),
                (urge[..., None] * jacobian, -urge[:, 0] * moves),
                (_each(_walls(scene, theta)), 1),
                (_each(firmness * roots(metrics + floor)), 0),
                *([_pinned(scene, theta, *self.pin)] if self.pin else []),
            ]
            step = _newton(terms, pull * (centroids - x))
            loss = -np.einsum("blkd,bkd->bl", barrier, step).astype(float).min(axis=1)
            step *= (_TO_BOUNDARY / np.maximum(loss, _TO_BOUNDARY))[:, None, None]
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


def _leads(forms: Floats, theta: Floats, heights: Floats) -> Floats:
    """The lead of each point's own function over each of the others."""
    return np.einsum("blkd,bkd->bl", forms, np.concatenate([theta, heights[..., None]], axis=2))


def _each(springs: Floats) -> Floats:
    """Rows (labellings, k, m, d) on the θ of one generator each, as rows on all the (θ, b)."""
    count, k, m, d = springs.shape
    rows = np.zeros((count, k, m, k, d + 1), springs.dtype)
    for j in range(k):
        rows[:, j, :, j, :d] = springs[:, j]
    return rows.reshape(count, -1, k, d + 1)


def _walls(scene: Scene, theta: Floats) -> Floats:
    """The gradients of the log margins of the domain, which keep generators off its edge."""
    margins, _, gradients = scene.space.trace(theta, "theta", ("domain",), jacobian=True)[0]
    return gradients / margins[..., None]


def _pinned(scene: Scene, theta: Floats, site: int, index: int) -> tuple[Floats, Floats]:
    """A term that draws one parameter to zero, where floats lie densest. It needs balls."""
    ((params, _, slopes),) = differentiate(lambda rows: [scene.params(rows)], theta[:, site])
    springs, slope = np.zeros_like(theta[:, :, None]), slopes[:, index]
    firmness = _PIN * np.sqrt(len(scene.x) / scene.energy) / np.abs(slope.astype(float)).max()
    springs[:, site, 0] = firmness * slope
    return _each(springs), -firmness * params[:, [index]]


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


def _newton(terms: list[tuple[Floats, Any]], pull: Floats) -> Floats:
    """The step s with the least Σ ‖rows·s − target‖² / 2 − pull·θ(s), over terms (rows, target)."""
    force: Any = sum((rows.T * np.transpose(target)).T.sum(axis=1) for rows, target in terms)
    force[..., :-1] += pull
    # Raising all the heights changes nothing, so the last one is held.
    right, step = force.reshape(len(pull), -1, 1)[:, :-1], np.zeros_like(force)
    rows = np.concatenate([rows for rows, _ in terms], axis=1)
    rows = rows.reshape(*rows.shape[:2], -1)[..., :-1]
    if rows.dtype == object:
        solution: Any = [solve(each.T @ each, side) for each, side in zip(rows, right, strict=True)]
    else:  # In a thin cone, floats could not hold that product.
        triangle: Any = np.linalg.qr(rows, "r")
        # A singular one would stop them all. Turned round, Rᵀ is upper triangular too.
        triangle[~np.isfinite(triangle / triangle.diagonal(0, 1, 2)[:, None]).all((1, 2))] = np.nan
        half = np.linalg.solve(triangle.mT[:, ::-1, ::-1], right[:, ::-1])[:, ::-1]
        solution = np.linalg.solve(triangle, half)
    step.reshape(len(pull), -1, 1)[:, :-1] = solution
    return step
