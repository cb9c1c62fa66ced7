"""Find points of the sets where cells tie, and ask whether the diagram shows them."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.tables import every
from dualflat.diagrams.weighted.descent import descend
from dualflat.diagrams.weighted.fans import TILT, Fans, centred
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.roots import LOOSE
from dualflat.diagrams.weighted.samples import are_cramped, sampled
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.threads import blocks

_HEADINGS = 12  # For each dimension.
_BLOCK = 1 << 12


def probe(
    surface: Surface, cells: Indices, entered: Mask, enclosed: Mask, rivals: Any
) -> tuple[Mask, Mask]:
    """Which faces are cut, and which have points above the surface, if no smaller face is cut.

    Unless its boundary has `entered` the set above the surface, a face holds all or none of what
    its span has there, and one point decides. If it is also `enclosed`, that settles the cut.
    """
    flats, rows = Flats(surface, cells), np.arange(len(cells))
    centres, least = descend(flats)
    upright, noise = flats.rows[:, -2] == 0, flats.noise(rows, centres)
    deep, slight = least < -noise, np.zeros(len(rows), bool)
    if len(vague := np.flatnonzero((np.abs(least) <= noise) & ~upright)):
        slight[vague] = flats.dip_exactly(vague, centres[vague])
    meets, asked = entered.copy(), np.flatnonzero((deep | slight) & ~entered & ~upright)
    meets[asked] = are_shown(flats, asked, centres[asked], rivals[asked])
    cut = meets & ~entered & (enclosed | slight)
    if len(wide := np.flatnonzero((meets | upright) & deep & ~enclosed)):
        cut[_surveyed(centred(flats, centres, least), wide, rivals)] = True
    if cells.shape[1] == 2 and len(rows := np.flatnonzero(are_cramped(surface, cells) & ~upright)):
        above, below, beyond, elsewhere = sampled(surface, flats.cells[rows], rivals[rows])
        meets[rows] = entered[rows] | above | meets[rows] & ~elsewhere
        cut[rows] = meets[rows] & (cut[rows] | below | beyond & ~entered[rows])
    return cut, meets | cut


def _surveyed(fans: Fans, which: Indices, rivals: Any) -> Indices:
    """Those of some flats that show a root on rays all round and toward their landmarks.

    A zero set that is straight, or that no ray misses, is in one piece, and one root decides.
    """
    dim = fans.axes.shape[1]
    headings = np.random.default_rng(0).normal(size=(_HEADINGS * dim, dim))
    headings = np.vstack([headings, np.vstack([np.eye(dim), -np.eye(dim)]) + TILT * headings[0]])
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    owners, to_landmarks = fans.landmarks(which)
    rays = np.append(which.repeat(len(headings)), which[owners])
    headings = np.vstack([np.tile(headings, (len(which), 1)), to_landmarks])
    shots = fans.shoot(rays, fans.aim(rays, headings))
    loose = shots.kinds() == LOOSE
    broken = (np.bincount(rays, loose, len(fans.depths)) > 0) & (fans.flats.rows[:, -2] > 0)
    asked = np.flatnonzero(~loose)
    firsts = asked[np.unique(rays[asked], return_index=True)[1]]
    asked = np.union1d(firsts, asked[broken[rays[asked]]])
    return rays[asked][are_shown(fans.flats, rays[asked], shots.x[asked], rivals[rays[asked]])]


def are_shown(flats: Flats, which: Indices, x: Floats, rivals: Any) -> Mask:
    """Whether points lie in the faces of the flats `which`. Their `rivals` are a CSR array."""
    shown = np.ones(len(which), bool)
    for block in blocks(len(which), _BLOCK):
        points, others = rivals[block].nonzero()
        points = points + block.start
        kept = every(flats.cells[which[points]] != others[:, None])
        if len(points := points[kept]):
            shown[points[flats.are_beaten(which[points], x[points], others[kept])]] = False
    return shown
