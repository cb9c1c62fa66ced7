"""Diagrams on a line."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import Floats, Indices
from dualflat.spaces import Points, Space


class Intervals(NamedTuple):
    """The pieces of a diagram on a line, from left to right.

    Attributes
    ----------
    cells : (k,) array
        The cell that each interval belongs to.
    bounds : (k, 2) array
        Its ends. The first and the last are the ends of the domain, which may be infinite.
    """

    cells: Indices
    bounds: Floats


def line_intervals(frame: Frame, cells: Indices, breaks: Points, coords: str) -> Intervals:
    """Intervals from their k cells and the k − 1 points between them, both by increasing x."""
    space = frame.sites.space
    column = space.free[0] if coords == "params" else 0
    step = 1 if _rises(space, coords, column) else -1
    low, high = _ends(space, coords)
    ends = np.r_[low, breaks.get(coords)[::step, column], high]
    return Intervals(cells[::step], np.column_stack([ends[:-1], ends[1:]]))


def _rises(space: Space, coords: str, column: int) -> bool:
    """Whether a coordinate grows with θ and η."""
    slope = space.trace(space.anchor.theta, "theta", (coords,), jacobian=True)[0].tangent
    return bool(slope[column, 0] > 0)


@functools.lru_cache(maxsize=64)
def _ends(space: Space, coords: str) -> tuple[float, float]:
    """The nearest floats outside the domain, by bisection on their places among all floats."""

    def number(place: int) -> float:
        return float(np.copysign(np.int64(abs(place)).view(np.float64), place))

    def place_of(value: float) -> int:
        return int(np.sign(value)) * int(np.float64(abs(value)).view(np.int64))

    ends = []
    for limit in (-np.inf, np.inf):
        start = space.anchor.get(coords)[space.free[0] if coords == "params" else 0]
        inner, outer = place_of(start), place_of(limit)
        while abs(outer - inner) > 1:
            trial = [number(middle := (inner + outer) // 2)]
            held = space.contains(space.complete(trial) if coords == "params" else trial, coords)
            inner, outer = (middle, outer) if held else (inner, middle)
        ends.append(number(outer))
    return ends[0], ends[1]
