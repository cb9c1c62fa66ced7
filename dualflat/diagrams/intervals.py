"""Diagrams on a line."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Lift
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.bisection import first_float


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


@np.errstate(all="ignore")
def sorted_line(frame: Frame, lift: Lift) -> tuple[Indices, Points]:
    """The cells of a plain diagram by increasing x, and the points between them.

    Every site has a cell, so their one coordinate sorts them, and no hull is needed.
    """
    sites, rows = frame.sites, lift.distinct
    cells = rows[np.argsort(sites.values[rows, 0])[:: _axis(sites.space, sites.coords)[1]]]
    values, errors = lift.values.take(cells, axis=0), lift.errors.take(cells, axis=0)
    (run, rise), (run_error, rise_error) = np.diff(values, axis=0).T, (errors[1:] + errors[:-1]).T
    x = rise / run
    doubts = (rise_error + np.abs(x) * run_error) / (run - run_error) + 2 * ROUNDING * np.abs(x)
    doubts[~(run > 2 * run_error)] = np.inf

    def balls(gaps: Indices) -> Any:
        with precision(lift.bits):
            steps = lift.balls(cells[gaps + 1], lift.bits) - lift.balls(cells[gaps], lift.bits)
            return steps[:, 1:] / steps[:, :1]

    return cells.astype(int), frame.points(x[:, None], doubts[:, None], balls, lift.bits)


def line_intervals(frame: Frame, cells: Indices, breaks: Points, coords: str) -> Intervals:
    """Intervals from their k cells and the k − 1 points between them, both by increasing x."""
    column, step, low, high = _axis(frame.sites.space, coords)
    ends = np.r_[low, breaks.get(coords)[::step, column], high]
    return Intervals(cells[::step], np.column_stack([ends[:-1], ends[1:]]))


@functools.lru_cache(maxsize=64)
def _axis(space: Space, coords: str) -> tuple[int, int, float, float]:
    """A coordinate's column, ±1 as it grows with θ and η, and the nearest floats outside."""
    column = space.free[0] if coords == "params" else 0
    slope = space.trace(space.anchor.theta, "theta", (coords,), jacobian=True)[0].tangent[column, 0]

    def is_outside(x: Floats) -> Any:
        trials = space.complete(x[:, None]) if coords == "params" else x[:, None]
        return ~space.contains(trials, coords)

    low, high = first_float(is_outside, space.anchor.get(coords)[column], [-np.inf, np.inf])
    return column, 1 if slope > 0 else -1, low, high
