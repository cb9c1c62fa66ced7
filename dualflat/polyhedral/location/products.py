"""Rank every function at every point by matrix products."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats, Indices, Mask
from dualflat.runtime.blas import SMALL_PRODUCT, small_products
from dualflat.runtime.threads import blocks

_FEW = 128  # Along shorter rows than this, `argmax` spends its time on starting and stopping.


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
    """The search that suits any functions. It tries float32 if that settles most of a sample."""

    def __init__(self, problem: Problem, count: int) -> None:
        self._columns, self._errors = (part.T.copy() for part in problem[:2])
        self._largest = np.abs(self._columns).max(axis=1), self._errors.max(axis=1)
        (width, rows), size, sizes = self._columns.shape, len(problem.points), self._largest[0]
        self._share = max(
            16, SMALL_PRODUCT // (rows * width if rows < _FEW else max(rows, _FEW * width))
        )
        self._rounded = self._columns
        # Within these sizes, float32 overflows only where the margin is vast too.
        if size > 512 and rows > 64 and sizes.min() > 1e-12 and sizes.max() < 1e12:
            self._rounded = self._columns.astype(np.float32)
            sample = problem.at(np.arange(64) * (size // 64))
            if self._lead(sample, np.empty((64, count), np.intp)).sum() < 63:
                self._rounded = self._columns

    @np.errstate(all="ignore")
    def rank(self, part: Problem, best: Indices) -> Indices:
        """Fill `best`, (q, count), and list (point, function) for the contenders where in doubt."""
        rough = self._rounded is self._columns
        unclear = np.flatnonzero(~self._lead(part, best, rough))
        if rough and len(unclear):
            places = best[unclear]
            clear = self._lead(part.at(unclear), places)
            best[unclear], unclear = places, unclear[~clear]
        found, count = [np.empty((0, 2), np.int64)], best.shape[1]
        for points in (unclear[block] for block in blocks(len(unclear), self._share)):
            scores = small_products(_lifted((some := part.at(points)).points, float), self._columns)
            slack = _slack(some, np.abs(self._columns), self._errors, ROUNDING)
            lows = np.where(np.isfinite(scores - slack), scores - slack, -np.inf)
            floors = np.partition(lows, -count)[:, -count, None]
            which, rivals = np.nonzero(~(scores + slack < floors))
            found.append(np.column_stack([points[which], rivals]))
        return np.concatenate(found)

    def margin(self, part: Problem, rounding: float = ROUNDING) -> Floats:
        """At each point, a bound on the error in the difference of any two functions."""
        return 2 * _slack(part, *self._largest, rounding)

    @np.errstate(all="ignore")
    def _lead(self, part: Problem, best: Indices, rough: bool = False) -> Mask:
        """Fill `best`, and say where each leader is ahead of the next by the margin.

        A `rough` margin is that of one point which is farther out than any of them.
        """
        columns, kind = self._rounded, np.finfo(self._rounded.dtype)
        bounded = Problem(*part[:2], *map(_above, part[2:])) if rough else part
        margin = self.margin(bounded, float(kind.eps))
        margin = np.where(margin < kind.max / 1e21, margin, np.nan).astype(kind.dtype)
        clear, margin = np.empty(len(best), bool), np.broadcast_to(margin, len(best))
        few = columns.shape[1] < _FEW
        # With few functions, subtracting their heights is quicker than copying the points.
        points = part.points if rough and few else _lifted(part.points, kind.dtype)
        leaders = _down_columns if few else _along_rows
        for block in blocks(len(best), self._share):
            clear[block] = leaders(columns, points[block], margin[block], best[block])
        return clear


def _above(table: Floats) -> Floats:
    """One row whose entries are at least as large as any in the table."""
    return np.full((1, table.shape[1]), np.maximum(table.max(initial=0), -table.min(initial=0)))


def _along_rows(columns: Floats, lifted: Floats, margin: Floats, best: Indices) -> Any:
    """Rank with a row of scores for each point."""
    scores, values = small_products(lifted, columns), np.empty((best.shape[1] + 1, len(best)))
    starts = np.arange(0, scores.size, scores.shape[1])
    for place, row in enumerate(values):
        top = scores.argmax(axis=1)
        row[:] = scores.take(spots := starts + top)
        if place < best.shape[1]:
            best[:, place], scores.ravel()[spots] = top, -np.inf
    return (values[:-1] - values[1:] > margin).all(axis=0)


def _down_columns(columns: Floats, lifted: Floats, margin: Floats, best: Indices) -> Mask:
    """Rank with a row of scores for each function. The points may lack their last column."""
    scores, clear = columns[: lifted.shape[1]].T @ lifted.T, np.ones(len(best), bool)
    if lifted.shape[1] < len(columns):
        scores -= columns[-1, :, None]
    names = np.arange(len(scores), dtype=np.uint8)[:, None]
    for place in range(best.shape[1]):
        if place:
            scores.ravel()[best[:, place - 1] * len(best) + np.arange(len(best))] = -np.inf
        close = (scores >= scores.max(axis=0) - margin).view(np.uint8)
        clear &= close.sum(axis=0, dtype=np.uint8) == 1
        best[:, place] = (close * names).max(axis=0)
    return clear


def _lifted(points: Floats, kind: Any) -> Floats:
    """Rows (x, −1). NumPy fills a narrow table faster if its columns are contiguous."""
    size, dim = points.shape
    lifted = np.full((size, dim + 1), -1, kind, order="F" if dim < 16 else "C")
    lifted[:, :-1] = points
    return lifted


def _rows(table: Floats, chosen: Indices | slice) -> Floats:
    return table[chosen] if isinstance(chosen, slice) else table.take(chosen, axis=0)


def _slack(part: Problem, sizes: Floats, errors: Floats, rounding: float) -> Floats:
    """Error bounds at each point, for functions whose coefficients have such sizes and errors."""
    doubts = errors + (len(sizes) + 1) * rounding * sizes
    slack = np.dot(np.abs(part.points), doubts[:-1]) + (doubts[-1] + UNDERFLOW)
    return slack + np.dot(part.point_errors, (errors + sizes)[:-1])
