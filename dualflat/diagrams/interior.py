"""The part of an envelope that lies inside the domain: only that is the diagram."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams import domain, meeting
from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull import INFINITE, Envelope, Faces
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask, rounded
from dualflat.polyhedral.location import highest
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

_MOST_WAVES = 12
_RINGS = 3  # Of simplices in each wave: testing a few more costs less than another call.
_BATCH = 1 << 16  # Corners of faces that are tested together.


class _Outer(NamedTuple):
    """The simplices whose corner is a ray or lies outside, in order, and those corners."""

    simplices: Indices
    corners: Floats
    errors: Floats


class Interior:
    """Which corners and faces of an envelope meet the open domain.

    `plain` says that each site lies in its cell.
    """

    def __init__(self, envelope: Envelope, frame: Frame, *, plain: bool = False) -> None:
        self.envelope, self.frame, self.plain = envelope, frame, plain
        self.everywhere = not domain.inequalities(frame.space)

    @cached_property
    def vertices(self) -> Mask:
        """(corners,): which corners are points inside the domain."""
        inside = np.ones(len(self.envelope.examples), bool)
        outer = self._rays if self.everywhere else self._outer.simplices
        inside[self.envelope.corner_of[outer]] = False
        return inside

    def points(self, corners: Indices) -> Points:
        """Some of those vertices."""
        envelope = self.envelope
        x, errors = (part[:, :-1] for part in envelope.rough_corners(envelope.examples[corners]))
        return self.frame.points(
            x, errors, lambda rows: envelope.corner_balls(corners[rows])[:, :-1], envelope.lift.bits
        )

    @cached_property
    def pairs(self) -> Indices:
        """The rows i < j whose cells share a wall inside the domain."""
        # Strips that each hold their own site all reach into the domain.
        if self.everywhere or self.envelope.rank <= self.plain:
            return self.envelope.pairs()
        pairs, corners, counts = self._outer_walls()
        meets, unsure = np.zeros(len(pairs), bool), np.ones(len(pairs), bool)
        if self.plain and self.envelope.dim == 2 and len(pairs):
            meets, unsure = self._by_sites(pairs, corners.reshape(-1, 2))
        if unsure.any():
            meets[unsure] = self._meet(corners[unsure.repeat(counts)], counts[unsure])
        return self.envelope.pairs(without=pairs[~meets])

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
        corners = faces.corners[doubtful]
        places = self._outer.simplices.searchsorted(self.envelope.examples[corners.indices])
        kept[doubtful] = self._meet(places, np.diff(corners.indptr))
        return Faces(faces.rows[kept], faces.corners[kept])

    @property
    def _rays(self) -> Indices:
        simplices = self.envelope.simplices
        return np.flatnonzero(simplices.ravel() == INFINITE) // simplices.shape[1]

    @cached_property
    def _outer(self) -> _Outer:
        """Test every corner if that is cheap, or else search inward from the rays.

        From a vertex outside a convex set, edges lead to infinity without entering the set. So the
        search finds them all, and leaves the bulk of the vertices untouched.
        """
        envelope = self.envelope
        if envelope.is_sketched or len(envelope.simplices) < 4096:
            return self._outside(np.arange(len(envelope.simplices)))
        seen, front = np.zeros(len(envelope.simplices), bool), self._rays
        waves: list[_Outer] = []
        while len(front):
            rings = [front[~seen[front]]]
            for _ in range(_RINGS):
                seen[front] = True
                front = np.unique(envelope.adjacent[front])
                rings.append(front := front[~seen[front]])
            if len(waves) == _MOST_WAVES:
                rings[-1] = np.flatnonzero(~seen)
            seen[rings[-1]] = True
            waves.append(self._outside(np.concatenate(rings)))
            front = waves[-1].simplices
            front = front[~seen[envelope.adjacent[front]].all(axis=1)]
        simplices, corners, errors = map(np.concatenate, zip(*waves, strict=True))
        order = np.argsort(simplices)
        return _Outer(simplices[order], corners[order], errors[order])

    def _outside(self, simplices: Indices) -> _Outer:
        """Those of some simplices whose corner is no vertex inside the domain."""
        envelope = self.envelope
        x, errors = envelope.sketch(simplices)
        inside, outside = domain.sides(self.frame, x[:, :-1], errors[:, :-1])
        finite = x[:, -1] > 0
        if len(unsure := np.flatnonzero(finite & ~inside & ~outside)):
            balls = envelope.corner_balls(envelope.corner_of[simplices[unsure]])[:, :-1]
            inside[unsure] = domain.holds(self.frame, balls, envelope.lift.bits)
        outer = np.flatnonzero(~(inside & finite))
        return _Outer(
            simplices[outer], *(np.ascontiguousarray(part[outer]) for part in (x, errors))
        )

    def _outer_walls(self) -> tuple[Indices, Indices, Indices]:
        """The pairs of rows whose wall has no vertex inside, and its corners as `_meet` wants."""
        envelope, outer, count = self.envelope, self._outer.simplices, len(self.envelope.lift)
        first, second = np.array([*itertools.combinations(range(envelope.rank + 1), 2)]).T
        rows = envelope.simplices.take(outer, axis=0).T.astype(np.int64, order="C")
        left, right = rows[first], rows[second]
        keys = np.minimum(left, right) * count + np.maximum(left, right)  # Negative with INFINITE.
        # A pair goes on into each neighbouring simplex but the two opposite its own vertices.
        is_inner = np.ones(len(envelope.simplices), np.int8)
        is_inner[outer] = 0
        inner = is_inner.take(envelope.adjacent.take(outer, axis=0).T)
        reaches_in = inner.sum(axis=0, dtype=np.int16) > inner[first] + inner[second]
        places = np.flatnonzero(~reaches_in & (keys >= 0))
        places = places[np.argsort(keys.take(places))]
        if len(places):  # Those that reach in from another simplex go too.
            entering = np.append(np.sort(keys[reaches_in]), count**2)
            own = keys.take(places)
            places = places[entering[entering.searchsorted(own)] != own]
        keys = keys.take(places)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        pairs = np.column_stack(np.divmod(keys[starts], count))
        return pairs, places % len(outer), np.diff(starts, append=len(keys))

    def _by_sites(self, pairs: Indices, corners: Indices) -> tuple[Mask, Mask]:
        """Which walls of a plain planar diagram meet the domain, and which are left in doubt."""
        ends = (part.take(corners, axis=0) for part in self._outer[1:])
        meets, unsure = meeting.by_sites(self.frame, pairs, *ends)
        if len(rows := np.flatnonzero(unsure)):
            meets[rows], unsure[rows] = meeting.by_site_balls(
                self.frame, pairs[rows], self._balls(corners[rows]), self.envelope.lift.bits
            )
        return meets, unsure

    def _balls(self, corners: Indices) -> Any:
        """The corners at a table of places in `_outer`."""
        used, places = np.unique(corners, return_inverse=True)
        envelope = self.envelope
        return envelope.corner_balls(envelope.corner_of[self._outer.simplices[used]])[places]

    def _meet(self, corners: Indices, counts: Indices) -> Mask:
        """Whether faces with no vertex inside meet the domain.

        `corners` lists so many places in `_outer` for one face after another.
        """
        meets, starts = np.zeros(len(counts), bool), counts.cumsum() - counts
        rest = np.flatnonzero(~self._beyond_a_side(corners, starts))
        rest, done = rest[np.argsort(-counts[rest])], 0
        while done < len(rest):
            # Faces of about one size go together, padded by repeats of their last corners.
            faces = rest[done : done + 1 + _BATCH // counts[rest[done]]]
            done += len(faces)
            slots = np.minimum(np.arange(counts[faces[0]]), counts[faces, None] - 1)
            meets[faces] = self._decide(corners[starts[faces, None] + slots])
        return meets

    def _beyond_a_side(self, corners: Indices, starts: Indices) -> Mask:
        """The faces that lie wholly beyond a flat side of the domain."""
        sides = domain.flat_sides(self.frame.space)[:62]  # One bit each.
        if self.envelope.rank < self.envelope.dim or not len(sides) or not len(starts):
            return np.zeros(len(starts), bool)
        _, x, errors = self._outer
        with np.errstate(all="ignore"):
            beyond = x @ sides.T < -(errors + 1e-14 * np.abs(x)) @ np.abs(sides).T
        removed = beyond @ (1 << np.arange(len(sides)))
        return np.bitwise_and.reduceat(removed.take(corners), starts) > 0

    def _decide(self, corners: Indices) -> Mask:
        """`_meet` for a table of places in `_outer`: by floats if they can tell, else by balls."""
        envelope, frame, outer = self.envelope, self.frame, self._outer
        x, errors = outer.corners.take(corners, axis=0), outer.errors.take(corners, axis=0)
        with precision(2 * envelope.lift.bits):
            lines = np.concatenate([envelope.lineality, -envelope.lineality])
        if len(lines):
            x, errors = map(_with_lines, (x, errors), rounded(lines))
        meets, misses = meeting.by_floats(frame, x, errors)
        if len(unsure := np.flatnonzero(~meets & ~misses)):
            corners = corners[unsure]  # Padding is dear in balls.
            corners = corners[:, : (corners != corners[:, -1:]).sum(axis=1).max() + 1]
            balls = _with_lines(self._balls(corners), lines)
            # Often it is only the corners that floats got too roughly.
            meets[unsure], misses = meeting.by_floats(frame, *rounded(balls))
            if (left := ~meets[unsure] & ~misses).any():
                homes, bits = self._homes(corners[left]), envelope.lift.bits
                meets[unsure[left]] = meeting.by_balls(frame, balls[left], homes, bits)
        return meets

    def _homes(self, corners: Indices) -> Any:
        """A point near each of those faces, as balls: one of its sites, if each is in its cell."""
        if not self.plain:
            return np.tile(to_balls(self.frame.home), (len(corners), 1))
        first, last = self.envelope.simplices[self._outer.simplices[corners[:, [0, -1]].T]]
        shared = (first[..., None] == last[:, None]).any(axis=2)
        rows = first[np.arange(len(first)), ((first != INFINITE) * (1 + shared)).argmax(axis=1)]
        sites = self.frame.queries(self.frame.sites[rows])
        return midpoints(sites.balls(np.arange(len(rows)), self.envelope.lift.bits))


def _with_lines(corners: Any, lines: Any) -> Any:
    """The corners (m, k, d + 1) of some faces, and the directions that all faces have."""
    return np.concatenate([corners, np.tile(lines, (len(corners), 1, 1))], axis=1)
