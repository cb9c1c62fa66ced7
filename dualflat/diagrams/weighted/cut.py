"""The faces of an envelope over (x, z) that the surface z = φ(x) cuts: the weighted diagram.

A face is cut if it has points on both sides of the surface. Its corners and edges mostly show
that. If they do not, what the surface cuts from its span lies wholly inside it or wholly outside,
piece by piece, and one point of each piece decides.
"""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.weighted.corners import ABOVE, BELOW, ON, OUT, Corners, tangent_planes
from dualflat.diagrams.weighted.crossings import Crossings, by_balls, by_floats
from dualflat.diagrams.weighted.gaps import every, measure
from dualflat.diagrams.weighted.probes import probe
from dualflat.diagrams.weighted.roots import LOOSE
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.faces import Subsets, are_genuine, incidence, label_rows, subsets
from dualflat.polyhedral.hull.lift import Indices, Mask
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 14
_EXACT_BLOCK = 1 << 9


class Passages(NamedTuple):
    """Each crossing, once for every edge of the triangulation that it lies on.

    In the plane, that edge's `cells` (k, d + 1) go counter-clockwise round the crossing.
    """

    crossings: Indices
    cells: Indices


class _Level(NamedTuple):
    """Sets of cells (k, m): those with cut faces, which are true faces, and those only above."""

    cut: Indices
    genuine: Mask
    entered: Indices


class Cut:
    """An envelope in one more dimension than a surface, and their intersection."""

    def __init__(self, envelope: Envelope, surface: Surface) -> None:
        self.envelope, self.corners = envelope, Corners(envelope, surface)
        self.edges = edges = self.corners.edges()
        self._degenerate = len(envelope.examples) < len(envelope.simplices)
        distinct = originals = np.arange(len(edges.ends))
        if self._degenerate:
            labels = label_rows(edges.ends)[1]
            distinct = np.unique(labels, return_index=True)[1]
            originals = distinct[labels]
        self.crossings = self._cross(distinct)
        table = np.full((len(originals), 2), -1)
        table[self.crossings.edges, self.crossings.ends] = np.arange(len(self.crossings.edges))
        table = table.take(originals, axis=0)
        rows, ends = np.divmod(places := np.flatnonzero(table >= 0), 2)
        cells = edges.cells.take(rows, axis=0)
        cells[ends == 0] = cells[ends == 0, ::-1]
        self.passages = Passages(table.take(places), cells)
        self._missed = every(table < 0)
        self._levels: dict[int, _Level] = {}

    def faces(self, size: int) -> Indices:
        """(k, size): in order, the sets of 2 to d cells that span a face which is cut."""
        cut, genuine, _ = self._level(size)
        return cut[genuine]

    def around(self, members: Indices) -> Subsets:
        """Some sets of cells (k, m), in order, with the corners of their faces."""
        chosen = np.zeros(len(self.envelope.lift), bool)
        chosen[members[:, 0]] = True
        found = self._subsets(chosen, members.shape[1])
        return Subsets(members, found.corners[places(found.members, members)])

    def are_enclosed(self, walls: Indices) -> Mask:
        """Which pairs of cells (k, 2) have a face that lies over a bounded part of the domain."""
        envelope, enclosed = self.envelope, np.full(len(walls) + 1, self.corners.pointed)
        exposed = envelope.simplices[self.corners.sides[envelope.corner_of] == OUT]
        enclosed[places(walls, _parts(exposed, 2))] = False
        return enclosed[:-1]

    def rivals(self, faces: Subsets) -> Any:
        """(k, n) CSR array: the cells at the corners of faces. No other cell bounds those."""
        envelope, chosen = self.envelope, np.zeros(faces.corners.shape[1], bool)
        chosen[faces.corners.indices] = True
        rows = np.flatnonzero(chosen[envelope.corner_of])
        cells = envelope.simplices[rows]
        corners = envelope.corner_of[rows].repeat(cells.shape[1])[(finite := cells.ravel() >= 0)]
        shape = len(chosen), len(envelope.lift)
        return faces.corners @ incidence(corners, cells.ravel()[finite], shape)

    def _cross(self, which: Indices) -> Crossings:
        work = [which[rows] for rows in _shares(len(which)) or [slice(0)]]
        parts, unsure = zip(
            *parallel_map(lambda rows: by_floats(self.corners, self.edges, rows), work), strict=True
        )
        found, rest = list(parts), np.concatenate(unsure)
        with progress("Cutting edges exactly", len(rest)) as bar:
            for block in blocks(len(rest), _EXACT_BLOCK):
                found.append(by_balls(self.corners, self.edges, rest[block]))
                bar.update(block.stop - block.start)
        return Crossings.join(found)

    def _level(self, size: int) -> _Level:
        if size not in self._levels:
            self._levels[size] = self._find_level(size)
        return self._levels[size]

    def _find_level(self, size: int) -> _Level:
        plain, entering, bordering = self._evidence
        cut, entered = [_parts(plain, size)], [_parts(entering, size)]
        if size < self.corners.dim:
            smaller = self._level(size + 1)
            cut.append(_parts(smaller.cut, size))
            entered.append(_parts(smaller.entered, size))
        cut, entered = (label_rows(np.concatenate(sets))[0] for sets in (cut, entered))
        if size > self.envelope.rank + 1 or not self.envelope.rank:
            return _Level(cut, np.ones(len(cut), bool), entered)

        candidates = np.ones(len(self.envelope.lift), bool)
        if self.corners.dim == 2 and not self._degenerate:
            candidates = self._heads | self._lightest_exposed()
            candidates[entered[places(cut, entered) < 0]] = True
        found = self._subsets(candidates, size)
        unknown = ~_marked(found.members, cut) & ~every(~candidates[found.members])
        faces = Subsets(found.members[unknown], found.corners[unknown])
        is_cut, meets = self._judge(faces, _marked(faces.members, entered), _parts(bordering, size))
        if is_cut.any():
            cut = label_rows(np.concatenate([cut, faces.members[is_cut]]))[0]
        genuine = np.ones(len(cut), bool)
        if self._degenerate:
            true = are_genuine(found, self.envelope.simplices, self.envelope.corner_of)
            genuine = true[places(found.members, cut)]
        return _Level(cut, genuine, faces.members[meets & ~is_cut])

    def _judge(self, faces: Subsets, entered: Mask, bordering: Indices) -> tuple[Mask, Mask]:
        """Which faces without a plain crossing are cut, and which have points above the surface.

        `entered` says which have such points on their boundary.
        """
        sides = self.corners.sides[: faces.corners.shape[1]]
        above, below, exposed = (faces.corners @ (sides == side) for side in (ABOVE, BELOW, OUT))
        cut = entered & (below | _marked(faces.members, bordering))
        unsure = np.where(entered, exposed & ~cut, ~above & self._may_hold_piece(faces.members))
        unsure |= entered & ~cut & (not self.corners.pointed)
        meets, rows = entered.copy(), np.flatnonzero(unsure)
        rows = rows[~self._are_aloof(faces.corners[rows])] if len(rows) else rows

        def task(rows: Indices) -> tuple[Mask, Mask]:
            rivals = self.rivals(Subsets(members := faces.members[rows], faces.corners[rows]))
            return probe(
                self.corners.surface, members, entered[rows], ~exposed[rows] & whole, rivals
            )

        whole, work = self.corners.pointed, [rows[share] for share in _shares(len(rows))]
        for rows, answers in zip(work, parallel_map(task, work), strict=True):
            cut[rows], meets[rows] = answers
        return cut, meets

    @cached_property
    def _evidence(self) -> tuple[Indices, Indices, Indices]:
        """The cells of edges that cross the surface, else reach above it, or just touch it."""
        crossings, (rows, cells) = self.crossings, self.passages
        targets = self.edges.ends[crossings.edges, crossings.ends]
        touching = (crossings.grazing & (self.corners.sides[targets] != ON))[rows]
        plain = ((crossings.kinds != LOOSE) & ~crossings.grazing)[rows]
        resting = self._missed & (self.corners.sides[self.edges.ends[:, 0]] == ON)
        bordering = np.concatenate([cells[touching], self.edges.cells[resting]])
        return cells[plain], cells[~plain & ~touching], bordering

    @cached_property
    def _heads(self) -> Mask:
        """Which cells are the lightest of all that edges above the surface link them with."""
        from scipy.sparse.csgraph import connected_components

        weights, cells = self.corners.weights, np.concatenate(self._evidence[:2])
        firsts, others = cells[:, 0].repeat(cells.shape[1] - 1), cells[:, 1:].ravel()
        links = incidence(firsts, others, (len(weights),) * 2)
        count, groups = connected_components(links, directed=False)
        least = np.full(count, np.inf)
        np.minimum.at(least, groups, weights)
        return (weights == least[groups]) & (weights > weights.min())

    def _may_hold_piece(self, members: Indices) -> Mask:
        """Which faces may hold all of their span that lies above the surface.

        An upright face must then reach up for ever, as only those of the lightest cells do. Any
        other wall then closes off a cap, which holds its heavier cell and all that is linked with
        that, and nothing lighter.
        """
        weights = self.corners.weights[members]
        upright, lightest = every(weights == weights[:, :1]), self.corners.weights.min()
        heaviest = members[np.arange(len(members)), weights.argmax(axis=1)]
        capped = self._heads[heaviest] if members.shape[1] == 2 else True
        return np.where(upright, weights[:, 0] == lightest, capped)

    def _lightest_exposed(self) -> Mask:
        envelope, weights = self.envelope, self.corners.weights
        exposed = np.zeros(len(weights) + 1, bool)
        exposed[envelope.simplices[self.corners.sides[envelope.corner_of] == OUT]] = True
        lightest = weights == weights.min()
        return lightest & (exposed[:-1] | (not self.corners.pointed)) & (lightest.sum() > 1)

    def _subsets(self, cells: Mask, size: int) -> Subsets:
        """The sets of `size` cells in the simplices that have one of `cells`."""
        envelope = self.envelope
        rows = np.flatnonzero(~every(~np.append(cells, False)[envelope.simplices]))
        rows = np.append(rows, envelope.corner_of.argmax())  # For the full number of corners.
        return subsets(envelope.simplices[rows], envelope.corner_of[rows], size)

    @np.errstate(all="ignore")
    def _are_aloof(self, faces: Any) -> Mask:
        """Which faces, given by their corners, lie below the tangent plane over their middle."""
        corners, counts = self.corners, np.diff(faces.indptr)
        if not corners.pointed:
            return np.zeros(len(counts), bool)
        usable = ~np.isnan(corners.depths)
        middles = faces @ (corners.points * usable[:, None]) / (faces @ (1.0 * usable))[:, None]
        errors = np.zeros_like(middles)
        planes = tangent_planes(middles, errors, measure(corners.surface, middles, errors))
        heights = corners.heights(planes.repeat(counts, axis=0), faces.indices)
        return np.minimum.reduceat(heights, faces.indptr[:-1]) > 0


def _shares(count: int) -> list[slice]:
    """Equal blocks, in pairs once there is work for two threads."""
    parts = 2 * -(-count // (2 * _BLOCK)) if count > _BLOCK // 4 else 1
    return blocks(count, -(-count // parts))


def _parts(cells: Indices, size: int) -> Indices:
    """All the subsets of each row of `cells`, sorted, but for those with INFINITE."""
    slots = [*itertools.combinations(range(cells.shape[1]), size)]
    parts = (
        np.sort(cells, axis=1)[:, slots].reshape(-1, size) if slots else np.zeros((0, size), int)
    )
    return parts[parts[:, 0] != INFINITE].astype(np.intp)


def _marked(members: Indices, sets: Indices) -> Mask:
    marks = np.zeros(len(members) + 1, bool)
    marks[places(members, sets)] = True
    return marks[:-1]


def places(members: Indices, sets: Indices) -> Indices:
    """The place of each of some `sets` (k, m) among `members`, which are in order, or −1."""
    if not len(members) or not len(sets):
        return np.full(len(sets), -1)
    base = int(max(members.max(), sets.max())) + 1
    if base ** sets.shape[1] < 2**62:
        known, asked = (rows @ base ** np.arange(sets.shape[1])[::-1] for rows in (members, sets))
    else:
        known, asked = np.split(label_rows(np.concatenate([members, sets]))[1], [len(members)])
    found = np.searchsorted(known, asked).clip(max=len(known) - 1)
    return np.where(known[found] == asked, found, -1)
