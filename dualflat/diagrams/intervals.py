"""Diagrams on a line."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Lift
from dualflat.runtime.rationals import precision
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
    inner, outer = _places(space.anchor.get(coords)[[column] * 2]), _places([-np.inf, np.inf])
    for _ in range(64):  # Bisect the places among all floats.
        middle = inner // 2 + outer // 2 + (inner & outer & 1)
        trials = _places(middle).view(float)[:, None]
        held = space.contains(space.complete(trials) if coords == "params" else trials, coords)
        inner, outer = np.where(held, middle, inner), np.where(held, outer, middle)
    low, high = _places(outer).view(float)
    return column, 1 if slope > 0 else -1, low, high


def _places(numbers: ArrayLike) -> Indices:
    """The ranks of floats, counted from zero; or of such ranks, the floats' bits."""
    bits = np.asarray(numbers).view(np.int64)
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
