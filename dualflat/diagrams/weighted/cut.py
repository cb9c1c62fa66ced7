"""The faces of an envelope over (x, z) that the surface z = φ(x) cuts: the weighted diagram.

A face is cut if it has points on both sides of the surface. Its corners and edges mostly show
that. If they do not, what the surface cuts from its span lies wholly inside it or wholly outside,
piece by piece, and one point of each piece decides.
"""

from __future__ import annotations

import itertools
from functools import cached_property, partial
from typing import Any

import numpy as np

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.weighted.charts import dot
from dualflat.diagrams.weighted.crossings import Crossings, cross
from dualflat.diagrams.weighted.probes import has_piece
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.faces import Subsets, are_genuine, label_rows, subsets
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 14


class Cut:
    """An envelope in one more dimension than a surface, and their intersection."""

    def __init__(self, envelope: Envelope, surface: Surface) -> None:
        self.envelope, self.surface, self.dim = envelope, surface, envelope.dim - 1
        corners, errors = envelope.rough_corners(envelope.examples)
        self._corners, self._corner_errors = corners[:, :-1], errors[:, :-1]
        self._gaps, self._slopes, self._doubts = self._measure(self._corners, self._corner_errors)
        self._gaps[corners[:, -1] == 0] = np.nan
        self._faces: dict[int, tuple[Subsets, Mask]] = {}

    @cached_property
    def edges(self) -> tuple[Indices, Indices, Crossings]:
        """The cells (k, d + 1) and corners (k, 2) of the edges that may cross, and how they do."""
        cells, rivals, corners = self._lines()
        chosen = ~self._one_sided(*corners.T) if self.envelope.rank > self.dim else slice(None)
        cells, rivals, corners = cells[chosen], rivals[chosen], corners[chosen]
        parts, work = [], _shares(len(cells)) or [slice(0)]
        with progress("Cutting edges", len(work)) as bar:
            for part in parallel_map(
                lambda rows: cross(self.surface, cells[rows], rivals[rows]), work
            ):
                parts.append(part)
                bar.update()
        return cells, corners, Crossings(*map(np.concatenate, zip(*parts, strict=True)))

    def faces(self, size: int) -> Subsets:
        """The sets of 2 to d cells that span a face which is cut, and those faces' corners."""
        found, cut = self._cut_subsets(size)
        cut = cut & are_genuine(found, self.envelope.simplices, self.envelope.corner_of)
        return Subsets(found.members[cut], found.corners[cut])

    def are_enclosed(self, faces: Subsets) -> Mask:
        """Which faces are certainly bounded, with every corner over the domain."""
        return ~(faces.corners @ np.isnan(self._gaps)) & (self.envelope.rank > self.dim)

    def rivals(self, faces: Subsets, which: Indices) -> Indices:
        """The cells at the corners of some faces. No other cell bounds those faces."""
        envelope, chosen = self.envelope, np.zeros(len(faces.members), bool)
        chosen[which] = True
        corners = np.zeros(faces.corners.shape[1], bool)
        corners[faces.corners.indices[chosen.repeat(np.diff(faces.corners.indptr))]] = True
        cells = np.unique(envelope.simplices.compress(corners[envelope.corner_of], axis=0))
        return cells[cells != INFINITE].astype(np.intp)

    @np.errstate(all="ignore")
    def _measure(self, points: Floats, errors: Floats) -> tuple[Floats, Floats, Floats]:
        """φ(x) − z, NaN unless x is clear of the edge; its gradient in (x, z); and its error."""
        surface = self.surface
        x, x_errors = surface.embed(points[:, :-1], errors[:, :-1] + ROUNDING * abs(points[:, :-1]))
        inside = surface.clear(points[:, :-1], errors[:, :-1])
        gaps, doubts, slopes = *np.full((2, len(x)), np.nan), np.full(points.shape, -1.0)
        phi, theta = surface.space.trace(x[inside], "eta", ("phi", "theta"), error=x_errors[inside])
        gaps[inside], doubts[inside] = (
            phi.value - points[inside, -1],
            phi.error + errors[inside, -1],
        )
        on_plane = isinstance(surface, SliceSurface)
        slopes[inside, :-1] = theta.value @ surface.axes.T if on_plane else theta.value  # type: ignore[attr-defined]
        doubts = 16 * (doubts + ROUNDING * np.abs(points[:, -1]))
        return np.where(np.isfinite(gaps + doubts), gaps, np.nan), slopes, doubts

    def _lines(self) -> tuple[Indices, Indices, Indices]:
        """The cells of every edge of the triangulated envelope, its two rivals and its corners."""
        envelope, width = self.envelope, self.dim + 1
        if envelope.rank < self.dim:
            return np.zeros((0, width), np.intp), *np.zeros((2, 0, 2), np.intp)  # type: ignore[return-value]
        simplices, adjacent = envelope.simplices.astype(np.intp), envelope.adjacent
        finite = np.minimum.reduce([*simplices.T]) != INFINITE
        if envelope.rank == self.dim:  # Each corner stands for a whole line.
            corners = envelope.corner_of[finite, None].repeat(2, axis=1)
            return simplices[finite], np.full(corners.shape, INFINITE), corners
        later = (adjacent > np.arange(len(adjacent))[:, None]) | ~finite[adjacent]
        near, slot = np.nonzero(later & finite[:, None])
        far, totals = adjacent[near, slot], np.einsum("ij->i", simplices)
        others = (np.arange(width + 1)[:, None] + np.arange(1, width + 1)) % (width + 1)
        rival = simplices[near, slot]
        return (
            simplices[near[:, None], others[slot]],
            np.column_stack([rival, totals[far] - totals[near] + rival]),
            np.column_stack([envelope.corner_of[near], envelope.corner_of[far]]),
        )

    @np.errstate(all="ignore")
    def _one_sided(self, first: Indices, second: Indices) -> Mask:
        """Which edges lie above the surface, or below it as the tangents at their ends show."""
        start, end = self._gaps[first], self._gaps[second]
        doubt = self._doubts[first] + self._doubts[second]
        step = self._corners.take(second, axis=0) - self._corners.take(first, axis=0)
        falls, rises = (dot(self._slopes.take(side, axis=0), step) for side in (first, second))
        meeting = np.where(rises > falls, (start - end + rises) / (rises - falls), 0).clip(0, 1)
        floor = np.maximum(start + falls * meeting, end - rises * (1 - meeting))
        return (np.maximum(start, end) < -doubt) | (
            np.minimum(floor, np.minimum(start, end)) > doubt
        )

    def _cut_subsets(self, size: int) -> tuple[Subsets, Mask]:
        if size not in self._faces:
            envelope = self.envelope
            found = subsets(envelope.simplices, envelope.corner_of, min(size, envelope.rank + 1))
            if size > envelope.rank + 1 or envelope.rank == 0:
                found = Subsets(np.zeros((0, size), np.intp), found.corners[:0])
            cut = self._seen_cut(found)
            unsure = np.flatnonzero(~cut)
            unsure = unsure[~self._aloof(Subsets(found.members[unsure], found.corners[unsure]))]
            work = [unsure[rows] for rows in _shares(len(unsure))]

            def probe(rows: Indices) -> Mask:
                faces = Subsets(found.members[rows], found.corners[rows])
                return has_piece(
                    self.surface, faces.members, self._boxes(faces), partial(self.rivals, faces)
                )

            answers = parallel_map(probe, work)
            for rows, answer in zip(work, answers, strict=True):
                cut[rows] = answer
            self._faces[size] = found, cut
        return self._faces[size]

    def _boxes(self, faces: Subsets) -> Floats:
        """(k, 2, d): bounds on the x of each face, infinite unless it is enclosed."""
        ids, starts = faces.corners.indices, faces.corners.indptr[:-1]
        x, errors = self._corners[ids, :-1], self._corner_errors[ids, :-1]
        errors = errors + 1e-9 * np.abs(x)
        low, high = np.minimum.reduceat(x - errors, starts), np.maximum.reduceat(x + errors, starts)
        enclosed = self.are_enclosed(faces)[:, None, None]
        return np.where(enclosed, np.stack([low, high], axis=1), [[-np.inf], [np.inf]])

    def _seen_cut(self, faces: Subsets) -> Mask:
        """Which faces have a boundary that lies on both sides of the surface."""
        cells, _, crossings = self.edges
        above = faces.corners @ (self._gaps < -self._doubts)
        below = faces.corners @ (self._gaps > self._doubts)
        seen = crossings.above | crossings.below
        holders = containing(faces.members, cells[seen])
        above[holders[crossings.above[seen]]] = below[holders[crossings.below[seen]]] = True
        cut = above & below
        if (size := faces.members.shape[1]) < self.dim:
            smaller, their_cuts = self._cut_subsets(size + 1)
            cut[containing(faces.members, smaller.members[their_cuts])] = True
        return cut

    @np.errstate(all="ignore")
    def _aloof(self, faces: Subsets) -> Mask:
        """Which faces lie above the surface, or below its tangent plane at their middle."""
        if not len(faces.members) or self.envelope.rank <= self.dim:
            return np.zeros(len(faces.members), bool)
        starts, corners = faces.corners.indptr[:-1], faces.corners.indices
        counts = np.diff(faces.corners.indptr)
        middles = faces.corners @ self._corners / counts[:, None]
        gaps, slopes, doubts = self._measure(middles, np.zeros_like(middles))
        steps = self._corners.take(corners, axis=0) - middles.repeat(counts, axis=0)
        drops = dot(slopes.repeat(counts, axis=0), steps) - self._doubts[corners]
        above = ~(faces.corners @ ~(self._gaps < -self._doubts))
        return above | (gaps + np.minimum.reduceat(drops, starts) > doubts) & self.are_enclosed(
            faces
        )


def _shares(count: int) -> list[slice]:
    """Equal blocks, in pairs once there is work for two threads."""
    parts = 2 * -(-count // (2 * _BLOCK)) if count > _BLOCK // 4 else 1
    return blocks(count, -(-count // parts))


def containing(members: Indices, cells: Any) -> Indices:
    """(k, choices): the places in `members` of all subsets of each row of `cells`, or −1."""
    size = members.shape[1]
    slots = [*itertools.combinations(range(cells.shape[1]), size)]
    parts = np.sort(cells, axis=1)[:, slots].reshape(-1, size)
    distinct, labels = label_rows(np.concatenate([members, parts]))
    places = np.full(len(distinct), -1)
    places[labels[: len(members)]] = np.arange(len(members))
    return places[labels[len(members) :]].reshape(len(cells), len(slots))
