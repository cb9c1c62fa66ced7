"""The part of an envelope that lies inside the domain: only that is the diagram."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from dualflat.diagrams import domain
from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull import INFINITE, Envelope, Faces, Polyhedron
from dualflat.polyhedral.hull.faces import incidence, label_rows
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.polyhedral.location import highest
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

_MOST_FLOAT_CUTS = 40
_MOST_WAVES = 24
_MOST_CLIPPED_DIM = 5  # In more dimensions, clipping a face makes too many corners.


class Interior:
    """Which corners and faces of an envelope meet the open domain.

    `site_of` gives a site near each row's cell, and `plain` says that each site lies in its cell.
    """

    def __init__(
        self,
        envelope: Envelope,
        frame: Frame,
        site_of: Indices | None = None,
        *,
        plain: bool = False,
    ) -> None:
        self.envelope, self.frame, self.site_of = envelope, frame, site_of
        self.plain = plain
        self.everywhere = not domain.inequalities(frame)

    @cached_property
    def vertices(self) -> Mask:
        """(corners,): which corners are points inside the domain."""
        inside = np.ones(len(self.envelope.examples), bool)
        inside[self.envelope.corner_of[self._outer]] = False
        return inside

    def points(self, corners: Indices) -> Points:
        """Some of those vertices."""
        envelope = self.envelope
        x, errors = envelope.corners[corners, :-1], envelope.corner_errors[corners, :-1]
        return self.frame.points(
            x, errors, lambda rows: envelope.corner_balls(corners[rows])[:, :-1], envelope.lift.bits
        )

    @cached_property
    def pairs(self) -> Indices:
        """The rows i < j whose cells share a wall inside the domain."""
        # Strips that each hold their own site all reach into the domain.
        if self.everywhere or self.envelope.rank <= self.plain:
            return self.envelope.pairs()
        pairs, corners = self._outer_walls()
        return self.envelope.pairs(without=pairs[~self._meet(corners, pairs[:, 0])])

    @cached_property
    def cells(self) -> Indices:
        """The cells that meet the domain: those with a wall in it, or else the one around it."""
        if len(self.pairs):
            return np.flatnonzero(np.bincount(self.pairs.ravel()))
        return highest(
            self.envelope.lift, self.frame.queries(self.frame.sites.space.anchor.reshape(1))
        )

    def faces(self, codimension: int) -> Faces:
        """The faces of the envelope that meet the domain."""
        faces = self.envelope.faces(codimension)
        if self.everywhere:
            return faces
        if codimension == 0:
            kept = np.isin(faces.rows.indices, self.cells)
            return Faces(faces.rows[kept], faces.corners[kept])
        kept = faces.corners @ self.vertices
        doubtful = np.flatnonzero(~kept)
        rows = faces.rows.indices[faces.rows.indptr[doubtful]]
        kept[doubtful] = self._meet(faces.corners[doubtful], rows)
        return Faces(faces.rows[kept], faces.corners[kept])

    @cached_property
    def _outer(self) -> Indices:
        """The simplices whose corner is a ray or lies outside.

        From a vertex outside a convex set, edges lead to infinity without entering the set. So a
        search inward from the rays finds them all, and leaves the bulk of the vertices untouched.
        """
        envelope = self.envelope
        seen = np.zeros(len(envelope.simplices), bool)
        found: list[Indices] = [
            np.flatnonzero(envelope.simplices.ravel() == INFINITE) // (envelope.rank + 1)
        ]
        if self.everywhere:
            return found[0]
        seen[found[0]] = True
        for wave in range(_MOST_WAVES + 1):
            whole = wave == _MOST_WAVES or len(seen) < 4096
            fresh = np.arange(len(seen)) if whole else np.unique(envelope.adjacent[found[-1]])
            fresh = fresh[~seen[fresh]]
            if not len(fresh):
                break
            seen[fresh] = True
            found.append(fresh[~self._hold(fresh)])
        return np.sort(np.concatenate(found))

    def _hold(self, simplices: Indices) -> Mask:
        """Whether the vertex of each finite simplex lies inside the domain."""
        envelope = self.envelope
        x, errors = envelope.rough_corners(simplices)
        inside, outside = self._sides(x[:, :-1], errors[:, :-1])
        if len(unsure := np.flatnonzero(~inside & ~outside)):
            balls = envelope.corner_balls(envelope.corner_of[simplices[unsure]])[:, :-1]
            inside[unsure] = domain.holds(self.frame, balls, envelope.lift.bits)
        return inside

    def _sides(self, x: Floats, errors: Floats) -> tuple[Mask, Mask]:
        """Which points floats show to be inside the domain, and which outside."""
        margins, doubts, _ = self.frame.space.trace(x, "eta", ("domain",), error=errors)[0]
        # The bounds are of first order, and say nothing about a point that is barely known.
        known = (errors <= 1e-3 * np.abs(x).max(axis=1, keepdims=True)).all(axis=1)
        outside = (margins <= -doubts).any(axis=1) | np.isnan(margins).all(axis=1)
        return known & (margins > doubts).all(axis=1), known & outside

    def _outer_walls(self) -> tuple[Indices, Any]:
        """The pairs of rows whose wall has no vertex inside, and the corners of those walls."""
        envelope, outer = self.envelope, self._outer
        slots = np.array([*itertools.combinations(range(envelope.rank + 1), 2)])
        pairs = np.sort(envelope.simplices[outer][:, slots], axis=2).reshape(-1, 2)
        # A pair goes on into each neighbouring simplex but the two opposite its own vertices.
        is_inner = np.ones(len(envelope.simplices), bool)
        is_inner[outer] = False
        inner = is_inner[envelope.adjacent[outer]]
        reaches_in = (inner.sum(axis=1)[:, None] > inner[:, slots].sum(axis=2)).ravel()
        finite = pairs[:, 0] != INFINITE
        pairs, labels = label_rows(pairs[finite])
        corners = envelope.corner_of[outer].repeat(len(slots))[finite]
        doubtful = np.bincount(labels, reaches_in[finite], len(pairs)) == 0
        kept, places = doubtful[labels], np.cumsum(doubtful) - 1
        shape = int(doubtful.sum()), len(envelope.examples)
        return pairs[doubtful], incidence(places[labels[kept]], corners[kept], shape)

    def _meet(self, corners: Any, rows: Indices) -> Mask:
        """Whether faces with no vertex inside meet the domain. Each is near the cell of its row."""
        meets, rest = np.zeros(len(rows), bool), np.flatnonzero(~self._beyond_a_side(corners))
        if not len(rest):
            return meets
        sites = self.frame.sites[rows[rest] if self.site_of is None else self.site_of[rows[rest]]]
        if not (interior := sites.interior).all():
            anchor = sites.space.anchor.get(sites.coords)
            sites = Points(
                sites.space, np.where(interior[:, None], sites.values, anchor), sites.coords
            )
        homes = self.frame.queries(sites)
        doubtful = np.flatnonzero(~self._beyond_a_tangent(corners[rest], homes.values))
        ids, starts = corners.indices, corners.indptr
        if self.envelope.dim > _MOST_CLIPPED_DIM and not domain.is_implicit(self.frame):
            lists = [ids[starts[f] : starts[f + 1]].tolist() for f in rest[doubtful]]
            meets[rest[doubtful]] = self._optimise(lists)
            return meets
        for block in blocks(len(doubtful), 2048):
            faces, bits = rest[doubtful[block]], self.envelope.lift.bits
            polyhedra = self.envelope.polyhedra(ids[starts[f] : starts[f + 1]] for f in faces)
            meets[faces] = self._search(polyhedra, homes.balls(doubtful[block], bits), bits)
        return meets

    def _beyond_a_side(self, corners: Any) -> Mask:
        """The faces that lie wholly beyond a flat side of the domain."""
        envelope, sides = self.envelope, domain.flat_sides(self.frame.space)
        if envelope.rank < envelope.dim or not len(sides):
            return np.zeros(corners.shape[0], bool)
        used = np.unique(corners.indices)
        x, errors = envelope.rough_corners(envelope.examples[used])
        return domain.beyond(corners[:, used], x, errors, sides)

    def _beyond_a_tangent(self, corners: Any, homes: Floats) -> Mask:
        """The faces that lie wholly beyond a tangent of the domain near one of their vertices."""
        envelope, counts = self.envelope, np.diff(corners.indptr)
        if envelope.rank < envelope.dim or domain.is_implicit(self.frame):
            return np.zeros(len(counts), bool)
        x, errors = envelope.rough_corners(envelope.examples[corners.indices])
        face_of = np.arange(len(counts)).repeat(counts)
        cuts = np.flatnonzero(x[:, -1])
        feet, normals, levels = domain.float_cuts(self.frame, x[cuts, :-1], homes[face_of[cuts]])
        # Try each cut on every corner of its face.
        sizes = counts[face_of[cuts]]
        cut = np.arange(len(cuts)).repeat(sizes)
        tried = np.arange(len(cut)) + (corners.indptr[face_of[cuts] + 1] - np.cumsum(sizes))[cut]
        weights, normals = x[tried, -1:], normals[cut]
        with np.errstate(all="ignore"):
            steps = x[tried, :-1] - weights * feet[cut]
            doubts = errors[tried, :-1] + 1e-12 * np.abs(steps)
            values = weights[:, 0] * levels[cut] + (normals * steps + abs(normals) * doubts).sum(1)
        escapes = np.bincount(cut, ~(values < 0), len(cuts))
        return np.bincount(face_of[cuts], escapes == 0, len(counts)) > 0

    def _optimise(self, faces: list[list[int]]) -> list[bool]:
        """Look for a point of the domain on each face, which the rows at its corners describe."""
        frame, tight = self.frame, self.envelope.rows_at(itertools.chain(*faces))
        sites = frame.queries(frame.sites).values
        sites = sites[np.isfinite(sites).all(axis=1)]
        if not len(sites) or not frame.contains(sites.mean(axis=0)):
            sites = np.vstack([sites, frame.space.anchor.eta])
        found = []
        for face in progress("Meeting the domain", len(faces), iterable=faces):
            sets = [tight[corner] - {INFINITE} for corner in face]
            tied = frozenset.intersection(*sets)
            rows = self.envelope.lift.values[[*tied, *(frozenset.union(*sets) - tied)]]
            found.append(domain.meets(frame, rows, len(tied), sites))
        return found

    def _search(self, polyhedra: list[Polyhedron], homes: Any, bits: int) -> Mask:
        """Try the centre of each face; if it lies outside, cut it away and go on with the rest.

        A cut about halves a face, so one that outlasts half the bits only touches the domain.
        """
        meets, parts = np.zeros(len(polyhedra), bool), dict(enumerate(polyhedra))
        with precision(bits):
            for side in to_balls(domain.flat_sides(self.frame.space)):
                parts = _clipped(parts, parts, itertools.repeat(side), loosely=False)
            for _ in range(_MOST_FLOAT_CUTS if domain.is_implicit(self.frame) else bits // 2):
                if not len(faces := np.array([*parts], np.intp)):
                    break
                centres = np.array([part.centre() for part in parts.values()], dtype=object)
                meets[faces] = held = domain.holds(self.frame, centres, bits)
                if held.all():
                    break
                cuts = domain.ball_cuts(self.frame, centres[~held], homes[faces[~held]], bits)
                parts = _clipped(parts, faces[~held], cuts, loosely=True)
        return meets


def _clipped(
    parts: dict[int, Polyhedron], faces: Any, cuts: Any, *, loosely: bool
) -> dict[int, Polyhedron]:
    """What is left of some faces after one cut each."""
    left = ((f, parts[f].clip(cut, loosely=loosely)) for f, cut in zip(faces, cuts, strict=False))
    return {face: part for face, part in left if part is not None}
