"""Rank every function at every point by matrix products."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats, Indices, Mask
from dualflat.runtime.threads import blocks

_FEW = 100  # Along shorter rows than this, `argmax` spends its time on starting and stopping.


class Problem(NamedTuple):
    """Functions (n, d + 1) and points (q, d), each with its error bounds."""

    functions: Floats
    function_errors: Floats
    points: Floats
    point_errors: Floats

    def of(self, rows: Indices) -> Problem:
        """Some of the functions at the same points."""
        return Problem(_rows(self.functions, rows), _rows(self.function_errors, rows), *self[2:])

    def at(self, chosen: Indices | slice) -> Problem:
        """The same functions at some of the points."""
        return Problem(*self[:2], _rows(self.points, chosen), _rows(self.point_errors, chosen))


class Products:
    """The search that suits any functions, at points that are given later."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem) -> None:
        self._columns, self._errors = (part.T.copy() for part in problem[:2])
        self._largest = _bounds(np.abs(self._columns).max(axis=1), self._errors.max(axis=1))
        # Products this small stay in the cache, and the BLAS library starts no threads for them.
        self._share = max(16, 2**18 // self._columns.size)

    @np.errstate(all="ignore")
    def rank(self, part: Problem, best: Indices) -> Indices:
        """Fill `best`, (q, count), and list (point, function) for the contenders where in doubt."""
        margin, lifted = self.margin(part), np.full((len(self._columns), len(best)), -1.0)
        lifted[:-1], clear = part.points.T, margin < 1e290
        leaders = self._down_columns if self._columns.shape[1] < _FEW else self._along_rows
        for block in blocks(len(best), self._share):
            clear[block] &= leaders(lifted[:, block], margin[block], best[block])
        found, unclear, count = [np.empty((0, 2), np.int64)], np.flatnonzero(~clear), best.shape[1]
        for points in (unclear[block] for block in blocks(len(unclear), self._share)):
            scores, slack = lifted.T[points] @ self._columns, _slack(part.at(points), self._each)
            lows = np.where(np.isfinite(scores - slack), scores - slack, -np.inf)
            floors = np.partition(lows, -count)[:, -count, None]
            which, rivals = np.nonzero(~(scores + slack < floors))
            found.append(np.column_stack([points[which], rivals]))
        return np.concatenate(found)

    def margin(self, part: Problem) -> Floats:
        """At each point, a bound on the error in the difference of any two functions."""
        return 2 * _slack(part, self._largest)

    @cached_property
    def _each(self) -> Floats:
        return _bounds(np.abs(self._columns), self._errors)

    def _along_rows(self, lifted: Floats, margin: Floats, best: Indices) -> Mask:
        """Fill `best`, and say where each leader is ahead of the next by the margin."""
        scores, values = lifted.T @ self._columns, np.empty((best.shape[1] + 1, len(best)))
        starts = np.arange(0, scores.size, scores.shape[1])
        for place, row in enumerate(values):
            top = scores.argmax(axis=1)
            row[:] = scores.take(spots := starts + top)
            if place < best.shape[1]:
                best[:, place], scores.ravel()[spots] = top, -np.inf
        return (values[:-1] - values[1:] > margin).all(axis=0)

    def _down_columns(self, lifted: Floats, margin: Floats, best: Indices) -> Mask:
        """The same with a row of scores for each function."""
        scores, clear = self._columns.T @ lifted, np.ones(len(best), bool)
        names = np.arange(len(scores), dtype=np.uint8)[:, None]
        for place in range(best.shape[1]):
            if place:
                scores.ravel()[best[:, place - 1] * len(best) + np.arange(len(best))] = -np.inf
            close = (scores >= scores.max(axis=0) - margin).view(np.uint8)
            clear &= close.sum(axis=0, dtype=np.uint8) == 1
            best[:, place] = (close * names).max(axis=0)
        return clear


def _rows(table: Floats, chosen: Indices | slice) -> Floats:
    return table[chosen] if isinstance(chosen, slice) else table.take(chosen, axis=0)


def _bounds(sizes: Floats, errors: Floats) -> Floats:
    """What each coordinate's size, and its error, add to the error of a value."""
    return np.array([errors + (len(sizes) + 1) * ROUNDING * sizes, errors + sizes])


def _slack(part: Problem, bounds: Floats) -> Floats:
    doubts, sizes = bounds
    moved = np.dot(np.abs(part.points), doubts[:-1]) + np.dot(part.point_errors, sizes[:-1])
    return moved + (doubts[-1] + UNDERFLOW)
