"""Join the crossings on each bisector into arcs.

Round a bisector, crossings at which an arc starts alternate with those at which one ends. Which is
which is exact, but their angles are rounded, so close ones can come in the wrong order. No order
is wrong across a wide gap, and so everything is counted from the widest.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualflat.diagrams.tables import picked, spread
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

TURN = 2 * np.pi

_NARROW = 2.0**-14  # An angle that the errors of crossings cannot reach.


class Stops(NamedTuple):
    """For each crossing on each bisector: that, its angle, if an arc starts, and its point."""

    walls: Indices
    angles: Floats
    starts: Mask
    points: Indices


def paired(
    stops: Stops, are_arcs: Callable[[Indices, Floats, Mask], Mask]
) -> tuple[Indices, Floats, Indices]:
    """The bisector (a,), angles (a, 2) and points (a, 2) of each arc. Every bisector has stops.

    Where all the stops of some bisectors lie too close to tell, ``are_arcs(walls, spans, guesses)``
    says whether their widest gaps are arcs.
    """
    order = np.lexsort((stops.angles, stops.walls))
    walls, angles, starts, points = picked(stops, order)
    counts = np.bincount(walls)
    gaps, widest = _gaps(walls, angles, counts)
    # Starts less ends, so far, are one higher on the arcs than between them.
    levels = (2 * starts - 1).cumsum()
    lean = np.bincount(walls, gaps * np.sign(levels - levels[widest][walls]))
    on_arc = lean < 0
    if len(vague := np.flatnonzero(np.abs(lean) < _NARROW)):
        spans = angles[widest[vague], None] + gaps[widest[vague], None] * [0, 1]
        on_arc[vague] = are_arcs(vague, spans, on_arc[vague])

    late = np.arange(len(walls)) <= widest[walls]
    angles, order = angles + TURN * late, np.argsort(2 * walls + late, kind="stable")
    firsts, lasts = order[starts[order]], order[~starts[order]]
    # If the widest gap is an arc, each start goes with the next end, and the last with the first.
    walls, place = spread(counts // 2)
    turned = place + on_arc[walls] == counts[walls] // 2
    lasts = lasts[np.arange(len(walls)) + on_arc[walls] - turned * (counts[walls] // 2)]
    low, high = angles[firsts], angles[lasts] + TURN * turned
    spans = np.column_stack([low, np.maximum(low, high)]) - TURN * (low >= TURN)[:, None]
    return walls, spans, np.column_stack([points[firsts], points[lasts]])


def _gaps(walls: Indices, angles: Floats, counts: Indices) -> tuple[Floats, Indices]:
    """The angle from each stop to the next, and the stop before each bisector's widest gap."""
    firsts, lasts = counts.cumsum() - counts, counts.cumsum() - 1
    gaps, widest = np.diff(angles, append=0), np.zeros(len(counts), np.intp)
    gaps[lasts] = angles[firsts] + TURN - angles[lasts]
    rows = np.flatnonzero(gaps == np.maximum.reduceat(gaps, firsts)[walls])
    widest[walls[rows]] = rows
    return gaps, widest
