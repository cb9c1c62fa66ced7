"""Weighted generators, which any costs give once they are scaled down to fit in the domain.

Around a centre c, ``w·D(site‖x) + a`` is ``w·(D(c‖x) − (θ − θ(c))·(η − η(c)))`` and a constant.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dualflat.enumeration.generators.recentred import is_finite, middles
from dualflat.enumeration.generators.rounding import Weights
from dualflat.enumeration.generators.scene import Floats, Scene, affine_map
from dualflat.polyhedral.cones import Labels

_HALVINGS = 80


@dataclass(frozen=True)
class Weighting:
    """One way to place the sites."""

    both: bool  # Whether there are multiplicative weights.
    spread: float | None = None  # Their distance in the Fisher metric, if not that of the points.
    at_zero: bool = False  # Whether the closest two go to θ = 0, where floats lie densest.

    def __call__(self, scene: Scene, costs: Floats) -> tuple[Floats, Weights]:
        """The θ of the sites, NaN if there are none, and their weights."""
        lift = np.column_stack([scene.x, scene.divergences()]) if self.both else scene.x
        if not is_finite(lift).all():
            return np.full((len(costs), scene.space.dim), np.nan), {}
        costs = costs - (costs[_closest(costs)] if self.at_zero else costs.mean(axis=0))
        affine = costs @ affine_map(lift[scene.corners], np.abs(lift.astype(float)).max(axis=0))
        slopes, bends, constants = np.split(affine, [scene.space.dim, -1], axis=1)
        spread = self.spread or np.abs(scene.x.astype(float) / scene.scale).max()
        steepest = np.abs(slopes.astype(float) * scene.scale).max() / spread
        size = np.abs(bends.astype(float)).max(initial=steepest)
        base = scene.space.inward(0 * scene.origin, "theta") if self.at_zero else scene.origin
        for scale in 0.5 ** np.arange(1, _HALVINGS) / size:
            multiplicative = 1 + scale * bends.sum(axis=1)
            moves = (base - scene.origin - scale * slopes) / multiplicative[:, None]
            theta = middles(scene.origin + moves)
            if scene.space.contains(2 * theta - base, "theta").all():
                break
        heights = scene.jet(np.vstack([scene.origin, theta]), order=1)[0]
        additive = scale * constants[:, 0] - multiplicative * (heights[1:] - heights[0])
        return theta, _named(additive - additive[_closest(costs)], multiplicative, self.both)


def at_centroids(scene: Scene, labels: Labels, both: bool) -> tuple[Floats, Weights]:
    """A site in the middle of each class, which draws best. It is NaN if no weights will do."""
    members = labels == np.arange(labels.max() + 1)[:, None]
    theta = scene.theta_at(members @ scene.x / members.sum(axis=1, keepdims=True))
    values = theta @ scene.x.T - scene.jet(theta, order=1)[0][:, None]
    # Weight i may exceed weight j by less than room[i, j]: a problem of shortest paths.
    room = np.array(
        [(own - values)[:, rows].min(axis=1) for own, rows in zip(values, members, strict=True)]
    )
    for via in range(len(room)):
        room = np.minimum(room, room[:, [via]] + room[via])
    theta[:] = theta if (np.diagonal(room) == 0).all() else np.nan
    return theta, _named(room.mean(axis=1) - room.mean(), np.ones(len(room)), both)


def weightings(both: bool) -> list[Weighting]:
    """The ways to try in turn. The last needs a recentred scene."""
    spreads = [Weighting(both, spread) for spread in (None, 1, 30)]
    return [*spreads, Weighting(both, 1, at_zero=True)]


def _named(additive: Floats, multiplicative: Floats, both: bool) -> Weights:
    return {"additive": additive} | ({"multiplicative": multiplicative} if both else {})


def _closest(costs: Floats) -> int:
    """One of the two costs that differ least."""
    pairs = combinations(range(len(costs)), 2)
    return min(pairs, key=lambda pair: float(np.abs(costs[pair[0]] - costs[pair[1]]).sum()))[0]
