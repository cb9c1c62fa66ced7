"""Where the edges of an envelope over (x, z) meet the surface z = φ(x)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.tables import every, joined
from dualflat.diagrams.weighted.corners import ON, Corners
from dualflat.diagrams.weighted.crossings import Crossings, by_balls, by_floats
from dualflat.polyhedral.hull import Envelope
from dualflat.polyhedral.hull.faces import label_rows
from dualflat.polyhedral.hull.lift import Indices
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


class Cut:
    """An envelope in one more dimension than a surface, and the crossings of its edges.

    Attributes
    ----------
    corners, edges, crossings, passages
    degenerate : bool
        Whether some corners have several simplices.
    at_corner : (k,) array
        For each crossing, the corner on the surface that it lies at, or −1.
    resting : (r, d + 1) array
        The cells of the edges that go down from such a corner, and stay below the surface.
    """

    def __init__(self, envelope: Envelope, surface: Surface) -> None:
        self.envelope, self.corners = envelope, Corners(envelope, surface)
        self.edges = edges = self.corners.edges()
        self.degenerate = len(envelope.examples) < len(envelope.simplices)
        distinct = originals = np.arange(len(edges.ends))
        if self.degenerate:
            labels = label_rows(edges.ends)[1]
            distinct = np.unique(labels, return_index=True)[1]
            originals = distinct[labels]
        self.crossings = crossings = self._cross(distinct)
        targets = edges.ends[crossings.edges, crossings.ends]
        self.at_corner = np.where(self.corners.sides[targets] == ON, targets, -1)

        table = np.full((len(originals), 2), -1)
        table[crossings.edges, crossings.ends] = np.arange(len(targets))
        table = table.take(originals, axis=0)
        rows, ends = np.divmod(places := np.flatnonzero(table >= 0), 2)
        cells = edges.cells.take(rows, axis=0)
        cells[ends == 0] = cells[ends == 0, ::-1]
        self.passages = Passages(table.take(places), cells)
        self.resting = edges.cells[every(table < 0) & (self.corners.sides[edges.ends[:, 0]] == ON)]

    def _cross(self, which: Indices) -> Crossings:
        work = [which[rows] for rows in shares(len(which)) or [slice(0)]]
        parts, unsure = zip(
            *parallel_map(lambda rows: by_floats(self.corners, self.edges, rows), work), strict=True
        )
        found, rest = list(parts), np.concatenate(unsure)
        with progress("Cutting edges exactly", len(rest)) as bar:
            for block in blocks(len(rest), _EXACT_BLOCK):
                found.append(by_balls(self.corners, self.edges, rest[block]))
                bar.update(block.stop - block.start)
        return joined(found)


def shares(count: int) -> list[slice]:
    """Equal blocks, in pairs once there is work for two threads."""
    parts = 2 * -(-count // (2 * _BLOCK)) if count > _BLOCK // 4 else 1
    return blocks(count, -(-count // parts))
