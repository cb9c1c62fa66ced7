"""The weights that give a few points the greatest spread Σ w D(centroid‖point).

The spread is concave in the weights, and its gradient holds those divergences. An active-set
Newton method raises it until no point is farther from the centroid than those that have weight.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.geometry.means import means
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

GAP = 1e-11
_PATIENCE = 8
_NUDGE = 1e-6
_GRID = np.linspace(0, 1, 17)


class _Survey(NamedTuple):
    """How much farther than the spread each point is, and how that changes with log weights."""

    weights: Array
    spread: float
    excess: Array
    change: Array

    @property
    def gap(self) -> float:
        """By what share the farthest point lies beyond the spread."""
        excess = self.excess.max()
        return excess / self.spread if excess > 0 else 0.0


@np.errstate(all="ignore")
def widest_weights(points: Points, weights: Array) -> Array:
    """The best weights, from a start that sums to 1."""
    here = best = _survey(points, weights)
    idle, highest = 0, here.spread
    while here.gap > GAP and idle < _PATIENCE:
        if here.excess.max() > 2 * np.abs(here.excess[here.weights > 0]).max():
            step = -here.weights
            step[here.excess.argmax()] = 1
            here = _survey(points, _top(points, here, step))
        else:
            here = _newton(points, here)
        # Once rounding is all that is left, neither the spread nor the gap improves.
        idle = 0 if here.spread > highest or here.gap < best.gap / 2 else idle + 1
        highest, best = max(highest, here.spread), min(here, best, key=lambda x: x.gap)
    return best.weights


def _reach(points: Points, weights: Array, live: Any) -> Array:
    """D(centroid‖point) for each row of weights (m, k) of the points numbered `live`."""
    return np.minimum(divergence(means(points[live, None], weights.T)[:, None], points), 1e300)


def _survey(points: Points, weights: Array) -> _Survey:
    # Differences of divergences need no metric, which is infinite on an edge.
    (live,) = weights.nonzero()
    reach = _reach(points, weights[live] * (1 + _NUDGE * np.eye(len(live) + 1, len(live))), live)
    spread, own = float(weights @ reach[-1]), reach[:, live]
    return _Survey(weights, spread, reach[-1] - spread, (own[:-1] - own[-1]).T / _NUDGE)


def _newton(points: Points, here: _Survey) -> _Survey:
    """A step towards making all points that have weight equally far."""
    (live,) = here.weights.nonzero()
    w, excess, k = here.weights[live], here.excess[live], len(live)
    system = np.zeros((k + 1, k + 1))
    system[:k, :k], system[:k, k], system[k, :k] = here.change, -here.spread, w * here.spread
    if (
        k > points.space.dim + 1
    ):  # The ridge sends an affinely dependent support on to drop a point.
        system[:k, :k] -= 1e-5 * np.abs(np.diag(here.change)).max() * np.eye(k)
    step = np.zeros(len(points))
    step[live] = w * np.linalg.lstsq(system, np.append(-excess, 0))[0][:k]
    if not step @ here.excess > 0:
        step[live] = w * excess / here.spread
    if (here.weights + step)[live].min() > 0:
        there = _survey(points, (here.weights + step) / (1 + step.sum()))
        if abs(step @ there.excess) < 0.5 * (step @ here.excess):
            return there
    return _survey(points, _top(points, here, step))


def _top(points: Points, here: _Survey, step: Array) -> Array:
    """The weights along `step` near the top of the spread, or where one of them reaches zero."""
    (live,) = (np.abs(step) + here.weights).nonzero()
    points, start, direction = points[live], here.weights[live], step[live]
    room = np.where(direction < 0, -start / direction, np.inf)
    low, high, rising = 0.0, room.min(), step @ here.excess
    if not np.isfinite(high) or not rising > 0:
        return here.weights

    def moved(lengths: Array) -> Array:
        shares = np.where(lengths >= room, 0, np.maximum(start + lengths * direction, 0))
        return shares / shares.sum(axis=-1, keepdims=True)

    # Zoom in until the top is not tiny beside either end, however wide the points' scales are.
    while True:
        lengths = low + (high - low) * _GRID
        lengths[-1] = high
        shares = moved(lengths[1:, None])
        reach = _reach(points, shares, np.arange(len(live)))
        slopes = np.append(rising, reach @ direction - np.vecdot(shares, reach) * direction.sum())
        if not (past := np.argmax(~(slopes >= 0))):
            length = high
            break
        (low, high), (rising, falling) = lengths[past - 1 : past + 1], slopes[past - 1 : past + 1]
        length = low + (high - low) * np.fmax(rising / (rising - falling), 0)
        if high - low <= max(min(low, room.min() - high), 1e-15 * high, 1e-300):
            break
    weights = np.zeros(len(step))
    weights[live] = moved(length)
    return weights
