"""Simplices in η that cover every possible centroid, each inside a known ball."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.clustering.sample import HUGE, Labels, blur
from dualflat.diagrams import voronoi
from dualflat.geometry.means import combine
from dualflat.polyhedral.hull import INFINITE
from dualflat.spaces import Points, divergence
from dualflat.spaces.points import Array

# Points in one hull: quick, and too few to be worth compiling for.
_PART = 2000


@dataclass(frozen=True, eq=False)
class Cells:
    """Simplices with `corners` (cells, rank + 1), and D(centre‖x) ≤ radius for every x in each.

    D(centre‖x) is convex in the η of x, so the corners settle the radius. `blur` is the divergence
    by which rounding can have moved a corner; the radii allow for it.
    """

    corners: Points
    centres: Points
    radii: Array
    blur: float

    @classmethod
    def covering(cls, points: Points, tick: Callable[[], None]) -> Cells:
        """A triangulation of the points' convex hull in η, with no corners inside it."""
        count, corners = -(-len(points) // _PART), []
        for first in range(count):
            tick()
            corners.append(_outer(points[first::count]))
        outer = _outer(Points.concatenate(corners)) if count > 1 else corners[0]
        simplices = voronoi(outer, "primal").envelope.simplices
        return cls._around(outer[simplices[(simplices != INFINITE).all(axis=1)]], _blur(outer))

    @classmethod
    def _around(cls, corners: Points, blur: float) -> Cells:
        lengths = _lengths(corners)
        # These steps tend to the weights of the smallest ball's centre, and stay positive.
        shares = np.ones(corners.shape)
        for _ in range(6):
            shares *= np.vecdot(lengths, shares[:, None]) + 1e-3 * shares.mean(
                axis=1, keepdims=True
            )
            shares /= shares.sum(axis=1, keepdims=True)
        centres = combine(corners, shares)
        radii = divergence(centres[:, None], corners).max(axis=1)
        # This is at least (√radius + √blur)².
        return cls(corners, centres, np.minimum(1.05 * radii + 21 * blur, HUGE), blur)

    def at(self, points: Points) -> Cells:
        """Cells like these that are single points, each rounded just once."""
        corners = points[:, None].broadcast_to((len(points), self.corners.shape[1]))
        return Cells(corners, points, np.full(len(points), self.blur / 8), self.blur)

    def __len__(self) -> int:
        return len(self.radii)

    def __getitem__(self, rows: Any) -> Cells:
        return Cells(self.corners[rows], self.centres[rows], self.radii[rows], self.blur)

    def __add__(self, other: Cells) -> Cells:
        corners, centres = (
            Points(a.space, np.concatenate([a.values, b.values]))
            for a, b in ((self.corners, other.corners), (self.centres, other.centres))
        )
        return Cells(corners, centres, np.concatenate([self.radii, other.radii]), self.blur)

    @property
    def divisible(self) -> Any:
        """Which cells are still large beside the rounding of their corners."""
        return self.radii > 25 * self.blur

    def divided(self, cuts: int) -> tuple[Cells, Labels]:
        """Each cell halved `cuts` times across its longest edge, and the parent of each part."""
        corners = self.corners
        for _ in range(cuts):
            rows = np.arange(len(corners))
            ends = np.divmod(
                _lengths(corners).reshape(len(rows), -1).argmax(axis=1), corners.shape[1]
            )
            middles = combine(corners[rows[:, None], np.transpose(ends)], np.ones(2))
            halves = np.stack([corners.values] * 2)
            for half, end in zip(halves, ends, strict=True):
                half[rows, end] = middles.values
            corners = Points(corners.space, np.concatenate(halves))
        return self._around(corners, self.blur), np.tile(np.arange(len(self)), 2**cuts)


def _outer(points: Points) -> Points:
    """The points on the boundary of the convex hull in η."""
    simplices = voronoi(points, "primal").envelope.simplices
    return points[np.unique(simplices[(simplices == INFINITE).any(axis=1)])[1:]]


def _lengths(corners: Points) -> Array:
    """Squared lengths (cells, corners, corners), as fractions of each cell's greatest."""
    count = corners.shape[1]
    first, second = np.nonzero(~np.eye(count, dtype=bool))
    lengths = np.zeros((len(corners), count, count))
    lengths[:, first, second] = np.minimum(divergence(corners[:, first], corners[:, second]), HUGE)
    lengths = np.minimum(lengths, lengths.mT)
    return lengths / (lengths.max(axis=(1, 2), keepdims=True) + 1 / HUGE)


def _blur(points: Points) -> float:
    """How far, as a divergence, the rounding of all cuts together can move a corner."""
    errors = np.full(points.values.shape[-1], 2.0**-44)
    errors[list(points.space.location)] = 2.0**-51
    return float(blur(points, errors).max())
