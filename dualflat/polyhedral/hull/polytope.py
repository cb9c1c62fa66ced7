"""Many cells of an envelope at once, cut down to polytopes and measured.

The triangulated hull makes every cell simple: each corner lies on just d + 1 sides, and two corners
are joined if they share d of them. Where more sides meet, several corners coincide.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.envelope import Envelope
from dualflat.polyhedral.hull.faces import label_rows
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.polyhedral.hull.planes import cofactors, normals_to, wedge
from dualflat.runtime.rationals import midpoints


class Polytopes:
    """Some cells of an envelope, in increasing order, within cuts that are positive at (x, 1).

    The cuts are rows of balls: the d lower sides of a parallelepiped, its d upper ones, and any
    others. The work is done in balls of `bits` bits, which must be the working precision; or
    without that in floats, for which the envelope needs full rank.

    Attributes
    ----------
    names : (m, d + 1) array
        The sides at each corner, oriented: INFINITE is 0, then come the cuts, and then the rows.
    corners : (m, d + 1) array
        Positive multiples of (x, 1).
    errors : (m, d + 1) array or None
        Those of floats. They are infinite for a corner that may lie on a cut.
    """

    def __init__(self, envelope: Envelope, cells: Indices, cuts: Any, bits: int | None) -> None:
        lift, dim, last = envelope.lift, envelope.dim, len(cuts) + 1
        # A loose lid takes off the rays, some of which would run parallel to the upper sides.
        lid = cuts[:dim].sum(axis=0) + 2 * cuts[dim : 2 * dim].sum(axis=0)
        walls = np.vstack([midpoints(np.eye(1, dim + 1, dim)), cuts, lid])
        own = envelope.simplices[np.isin(envelope.simplices, cells).any(axis=1)]
        rows = np.unique(own[own >= 0])
        self.names = np.where(own < 0, 0, len(walls) + rows.searchsorted(own))
        self._cells, self._walls = cells, len(walls)
        self._rows = np.append(np.full(len(walls), -1), rows)
        self._wanted = np.isin(self._rows, cells)
        self._doubts: Floats | None = None
        if bits is None:
            walls, doubts = rounded(walls)
            self._doubts = np.vstack([doubts, lift.errors[rows]])
        functions = lift.values[rows] if bits is None else lift.balls(rows, bits)
        self._sides = np.vstack([walls, np.multiply(functions, [-1] * dim + [1])])
        self._sweep(envelope.lineality)
        self.corners, self.errors = self._solve(self.names)
        if envelope.rank < dim and (self.corners[:, -1] < 0).any():
            self.names[:, :2], self.corners = self.names[:, 1::-1].copy(), -self.corners
        for name in [*range(1, dim + 1), last, *range(dim + 1, last)]:
            if name not in self.names:
                self._cut(name)

    def points(self) -> Any:
        """The corners as (x, 1)."""
        return self.corners / self.corners[:, -1:]

    @np.errstate(all="ignore")
    def volumes(self) -> Floats:
        """The volume of each cell, or NaN where floats do not give eight digits of it.

        Each face is the union of cones from one of its corners over its own facets. So its volume,
        as a multivector, follows from theirs, and so on down to the corners.
        """
        points, width = self.points(), self.names.shape[1]
        pairs = itertools.combinations(self.names.T, 2)
        measures = (-1) ** np.sum([[first > second] for first, second in pairs], axis=0)
        faces, apexes = np.sort(self.names, axis=1), np.arange(len(points))
        for dim in range(1, width):
            larger = _without_each(faces)
            facets, slots = np.nonzero(self._wanted[larger].any(axis=2))
            faces, labels = label_rows(larger[facets, slots])
            feet, apexes = apexes[facets], np.empty(len(faces), np.intp)
            apexes[labels] = feet
            ends = np.array([feet, apexes[labels]])
            tall = np.flatnonzero(ends[0] != ends[1])
            heads, tails = points[np.where(slots % 2, ends, ends[::-1])[:, tall]]
            cones = wedge((heads - tails).T, measures[:, facets[tall]], dim)
            measures = np.zeros((len(cones), len(faces)), cones.dtype)
            for measure, part in zip(measures, cones, strict=True):
                np.add.at(measure, labels[tall], part)
        sizes, found = np.abs(measures[-1].astype(float)), np.zeros(len(self._cells))
        sizes /= math.factorial(width - 1)
        if self.errors is not None:
            sizes[~(self._slips(points, self.errors)[faces[:, 0]] < 1e-8 * sizes)] = np.nan
        found[self._cells.searchsorted(self._rows[faces[:, 0]])] = sizes
        return found

    def _slips(self, points: Floats, errors: Floats) -> Floats:
        """For each name, the volume that its bounding box sweeps as its corners err."""
        errors = (errors + np.abs(points) * errors[:, -1:]) / np.abs(self.corners[:, -1:])
        columns = np.concatenate([points.T[:-1], -points.T[:-1], errors.T[:-1]])
        most = np.full((len(columns), len(self._rows)), -np.inf)
        for row, column in zip(most, columns, strict=True):
            np.maximum.at(row, self.names.ravel(), column.repeat(self.names.shape[1]))
        highs, lows, doubts = np.split(most, 3)
        return (doubts / (highs + lows)).sum(axis=0) * (highs + lows).prod(axis=0)

    def _sweep(self, lines: Any) -> None:
        """Make prisms along lines, each between the two opposite cuts that are steepest."""
        dim = lines.shape[1] - 1
        while len(lines):
            slopes = lines @ self._sides[1 : dim + 1].T
            axis = np.abs(slopes[0].astype(float)).argmax()
            near, far = (np.insert(self.names, 0, 1 + side, axis=1) for side in (axis, axis + dim))
            far[:, :2] = far[:, 1::-1].copy()  # That end faces the other way.
            self.names = np.concatenate([near, far])
            lines = lines[1:] - np.outer(slopes[1:, axis] / slopes[0, axis], lines[0])

    @np.errstate(all="ignore")
    def _solve(self, names: Indices) -> tuple[Any, Any]:
        """Corners and their errors. Each lies on its cuts, and where its rows equal one of them."""
        every, slots = np.arange(len(names)), names.argmax(axis=1)
        bases, others = names[every, slots], _without_each(names)[every, slots].T
        is_row = (others >= self._walls)[..., None]
        sides = np.where(is_row, self._sides[others] - self._sides[bases], self._sides[others])
        signs = (-1) ** (slots + names.shape[1] - 1)
        if self._doubts is None:
            return (cofactors(sides.mT) * signs).T, None
        doubts = self._doubts[others] + is_row * self._doubts[bases]
        doubts += 2 * ROUNDING * names.shape[1] * np.abs(sides)
        normals, radii = normals_to(sides.mT, doubts.mT)
        return (normals * signs).T, radii.T

    @np.errstate(all="ignore")
    def _cut(self, name: int) -> None:
        """A ball that may lie on the cut counts as beyond it, so a cell that only touches goes."""
        values = self.corners @ self._sides[name]
        if self._doubts is None:
            kept = values > 0
        else:
            slack = 2 * self.errors @ (np.abs(self._sides[name]) + self._doubts[name])
            sure = (slack < np.abs(values)) & np.isfinite(values)
            self.errors[~sure], kept = np.inf, ~sure | (values > 0)
        if kept.all():
            return
        outer, slots = self._crossed_edges(kept)
        names = self.names[outer]
        names[np.arange(len(names)), slots] = name
        corners, errors = self._solve(names)
        self.names = np.concatenate([self.names[kept], names])
        self.corners = np.concatenate([self.corners[kept], corners])
        self.errors = errors if errors is None else np.concatenate([self.errors[kept], errors])

    def _crossed_edges(self, kept: Mask) -> tuple[Indices, ...]:
        """The cells' edges from a lost corner to a kept one: the first, and the slot they lack."""
        touched, width = np.zeros(len(self._rows), bool), self.names.shape[1]
        touched[self.names[~kept]] = True
        near = np.flatnonzero(touched[self.names].sum(axis=1) >= width - 1)
        edges, labels = label_rows(np.sort(_without_each(self.names[near])).reshape(-1, width - 1))
        labels, kept, crossed = labels.reshape(-1, width), kept[near], np.zeros(len(edges), bool)
        crossed[labels[kept]] = True
        crossed &= self._wanted[edges].any(axis=1)
        outer, slots = np.nonzero(crossed[labels] & ~kept[:, None])
        return near[outer], slots


def _without_each(rows: Indices) -> Indices:
    """(m, k, k − 1): each row less each of its entries."""
    slots = np.arange(rows.shape[1])
    return rows[:, slots[:-1] + (slots[:-1] >= slots[:, None])]
