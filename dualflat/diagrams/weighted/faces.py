"""The faces of an envelope that the surface cuts: those of the weighted diagram.

A face is cut if it has points on both sides of the surface. Its corners and edges mostly show
that. If they do not, what the surface cuts from its span lies wholly inside it or wholly outside,
piece by piece, and one point of each piece decides.
"""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.tables import every, representatives
from dualflat.diagrams.weighted.corners import ABOVE, BELOW, OUT
from dualflat.diagrams.weighted.cut import Cut, shares
from dualflat.diagrams.weighted.probes import probe
from dualflat.diagrams.weighted.roots import LOOSE
from dualflat.polyhedral.hull import INFINITE
from dualflat.polyhedral.hull.faces import Subsets, are_genuine, incidence, label_rows, subsets
from dualflat.polyhedral.hull.lift import Indices, Mask
from dualflat.runtime.threads import parallel_map


class _Level(NamedTuple):
    """The sets of m cells whose faces are `cut`, and which of those are `genuine` faces.

    Other faces that have points above the surface are `entered`.
    """

    cut: Indices
    genuine: Mask
    entered: Indices


class Faces:
    """The faces of a cut, found from the smallest up."""

    def __init__(self, cut: Cut) -> None:
        self.cut, self._envelope, self._corners = cut, cut.envelope, cut.corners
        self._levels: dict[int, _Level] = {}
        rows, cells = cut.passages
        grazing, touching = cut.crossings.grazing, cut.crossings.grazing & (cut.at_corner < 0)
        plain, touching = ((cut.crossings.kinds != LOOSE) & ~grazing)[rows], touching[rows]
        # The cells of edges that cross the surface, that else reach above it, and that touch it.
        self._crossing, self._entering = cells.compress(plain, axis=0), cells[~plain & ~touching]
        self._touching = np.concatenate([cells[touching], cut.resting])

    def of_size(self, size: int) -> Indices:
        """(k, size): in order, the sets of 2 to d cells that span a face which is cut."""
        cut, genuine, _ = self._level(size)
        return cut.compress(genuine, axis=0)

    def with_corners(self, members: Indices) -> Subsets:
        """Some sets of cells (k, m), in order, with the corners of their faces."""
        chosen = np.zeros(len(self._corners.weights), bool)
        chosen[members[:, 0]] = True
        found = self._subsets(chosen, members.shape[1])
        return Subsets(members, found.corners[places(found.members, members)])

    def are_enclosed(self, walls: Indices) -> Mask:
        """Which pairs of cells (k, 2) have a face that lies over a bounded part of the domain."""
        return ~_marked(walls, _parts(self._exposed, 2)) & self._corners.pointed

    def rivals(self, faces: Any) -> Any:
        """From CSR arrays of faces' corners, one of the cells there. No other cell bounds them."""
        envelope, chosen = self._envelope, np.zeros(faces.shape[1], bool)
        chosen[faces.indices] = True
        chosen &= ~self._corners.rays[: len(chosen)]  # Each side of a face has a finite corner.
        rows = np.flatnonzero(chosen[envelope.corner_of])
        cells = envelope.simplices[rows]
        corners, finite = envelope.corner_of[rows].repeat(cells.shape[1]), cells.ravel() != INFINITE
        shape = len(chosen), len(envelope.lift)
        return faces @ incidence(corners[finite], cells.ravel()[finite], shape)

    def _level(self, size: int) -> _Level:
        if size not in self._levels:
            self._levels[size] = self._find_level(size)
        return self._levels[size]

    def _find_level(self, size: int) -> _Level:
        crossing, entering, envelope = [self._crossing], [self._entering], self._envelope
        if size < self._corners.dim:
            crossing.append(self._level(size + 1).cut)
            entering.append(self._level(size + 1).entered)
        cut, entered = (
            label_rows(np.concatenate([_parts(cells, size) for cells in sets]))[0]
            for sets in (crossing, entering)
        )
        if size > envelope.rank + 1 or not envelope.rank:
            return _Level(cut, np.ones(len(cut), bool), entered)

        suspects = self._suspects(entered[places(cut, entered) < 0])
        if not suspects.any():
            return _Level(cut, np.ones(len(cut), bool), entered[:0])
        found = self._subsets(suspects, size)
        unknown = ~_marked(found.members, cut) & ~every(~suspects[found.members])
        faces = Subsets(found.members[unknown], found.corners[unknown])
        is_cut, meets = self._judge(faces, _marked(faces.members, entered))
        if is_cut.any():
            cut = label_rows(np.concatenate([cut, faces.members[is_cut]]))[0]
        genuine = np.ones(len(cut), bool)
        if self.cut.degenerate:
            genuine = are_genuine(found, envelope.simplices, envelope.corner_of)
            genuine = genuine[places(found.members, cut)]
        return _Level(cut, genuine, faces.members[meets & ~is_cut])

    def _suspects(self, entered: Indices) -> Mask:
        """Cells among which every face that is still in question has one. In the plane, few."""
        weights = self._corners.weights
        if self._corners.dim > 2 or self.cut.degenerate or not self._corners.pointed:
            return np.ones(len(weights), bool)
        exposed, lightest = np.zeros(len(weights) + 1, bool), weights == weights.min()
        exposed[self._exposed] = lightest.sum() > 1
        suspects = self._heads | lightest & exposed[:-1]
        suspects[entered] = True
        return suspects

    def _judge(self, faces: Subsets, entered: Mask) -> tuple[Mask, Mask]:
        """Which faces without a plain crossing are cut, and which have points above the surface.

        `entered` says which have such points on their boundary.
        """
        corners, members = self._corners, faces.members
        sides = corners.sides[: faces.corners.shape[1]]
        above, below, exposed = (faces.corners @ (sides == side) for side in (ABOVE, BELOW, OUT))
        exposed |= not corners.pointed
        cut = entered & (below | _marked(members, _parts(self._touching, members.shape[1])))
        unsure = np.where(entered, exposed & ~cut, ~above & self._may_hold_piece(members))
        meets, unsure = entered.copy(), np.flatnonzero(unsure)
        if len(unsure) and corners.pointed:
            unsure = unsure[~corners.are_aloof(faces.corners[unsure])]

        def task(rows: Indices) -> tuple[Mask, Mask]:
            rivals = self.rivals(faces.corners[rows])
            return probe(corners.surface, members[rows], entered[rows], ~exposed[rows], rivals)

        work = [unsure[share] for share in shares(len(unsure))]
        for rows, answers in zip(work, parallel_map(task, work), strict=True):
            cut[rows], meets[rows] = answers
        return cut, meets

    def _may_hold_piece(self, members: Indices) -> Mask:
        """Which faces may hold all of their span that lies above the surface.

        An upright face must then reach up for ever, as only those of the lightest cells do. Any
        other wall then closes off a cap, which holds its heavier cell and all that is linked with
        that, and nothing lighter.
        """
        weights = self._corners.weights[members]
        upright, lightest = every(weights == weights[:, :1]), self._corners.weights.min()
        heaviest = members[np.arange(len(members)), weights.argmax(axis=1)]
        capped = self._heads[heaviest] if members.shape[1] == 2 else True
        return np.where(upright, weights[:, 0] == lightest, capped)

    @cached_property
    def _heads(self) -> Mask:
        """Which cells are the lightest of all that edges above the surface link them with."""
        weights, cells = self._corners.weights, np.concatenate([self._crossing, self._entering])
        firsts, others = cells[:, 0].repeat(cells.shape[1] - 1), cells[:, 1:].ravel()
        least = weights[representatives(np.array([firsts, others]), weights)]
        return (weights == least) & (weights > weights.min())

    @cached_property
    def _exposed(self) -> Indices:
        """The simplices whose corners lie outside the domain or at infinity."""
        envelope = self._envelope
        return envelope.simplices[self._corners.sides[envelope.corner_of] == OUT]

    def _subsets(self, cells: Mask, size: int) -> Subsets:
        """The sets of `size` cells in the simplices that have one of `cells`."""
        envelope = self._envelope
        rows = np.flatnonzero(~every(~np.append(cells, False)[envelope.simplices]))
        rows = np.append(rows, envelope.corner_of.argmax())  # For the full number of corners.
        return subsets(envelope.simplices[rows], envelope.corner_of[rows], size)


def _parts(cells: Indices, size: int) -> Indices:
    """All the subsets of each row of `cells`, sorted, but for those with INFINITE."""
    slots = [*itertools.combinations(range(cells.shape[1]), size)]
    parts = np.sort(cells, axis=1).take(np.array(slots, int), axis=1).reshape(-1, size)
    return parts.compress(parts[:, 0] != INFINITE, axis=0).astype(np.intp)


def _marked(members: Indices, sets: Indices) -> Mask:
    marks = np.zeros(len(members) + 1, bool)
    marks[places(members, sets)] = True
    return marks[:-1]


def places(members: Indices, sets: Indices) -> Indices:
    """The place of each of some `sets` (k, m) among `members`, which are in order, or −1."""
    if not len(members) or not len(sets):
        return np.full(len(sets), -1)
    base = int(max(members.max(), sets.max())) + 1
    known: Indices
    asked: Indices
    if base ** sets.shape[1] < 2**62:
        known, asked = (rows @ base ** np.arange(sets.shape[1])[::-1] for rows in (members, sets))
    else:
        known, asked = np.split(label_rows(np.concatenate([members, sets]))[1], [len(members)])
    found = np.searchsorted(known, asked).clip(max=len(known) - 1)
    return np.where(known[found] == asked, found, -1)
