"""Rank every function at every point by matrix products."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats, Indices
from dualflat.runtime.threads import blocks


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


def _rows(table: Floats, chosen: Indices | slice) -> Floats:
    return table[chosen] if isinstance(chosen, slice) else table.take(chosen, axis=0)


def rank_by_products(problem: Problem, best: Indices) -> Indices:
    """Fill `best`, (q, count), and list (point, function) for the contenders where in doubt."""
    columns, count = np.ascontiguousarray(problem.functions.T), best.shape[1]
    lifted = np.full((len(best), len(columns)), -1.0)
    lifted[:, :-1] = problem.points
    # Products this small stay in the cache, and the BLAS library starts no threads for them.
    share = max(4, 2**18 // columns.size)
    found = [np.empty((0, 2), np.int64)]
    with np.errstate(all="ignore"):
        sizes, errors = np.abs(columns), problem.function_errors.T
        bounds = np.array([errors + len(sizes) * ROUNDING * sizes, errors + sizes])
        values, margin = _leaders(lifted, columns, share, best), 2 * _slack(problem, bounds.max(2))
        clear = (values[:-1] - values[1:] > margin).all(axis=0) & (margin < 1e290)
        unclear = np.flatnonzero(~clear)
        for block in blocks(len(unclear), share):
            points = unclear[block]
            scores, slack = lifted[points] @ columns, _slack(problem.at(points), bounds)
            lows = np.where(np.isfinite(scores - slack), scores - slack, -np.inf)
            floors = np.partition(lows, -count)[:, -count, None]
            which, rivals = np.nonzero(~(scores + slack < floors))
            found.append(np.column_stack([points[which], rivals]))
    return np.concatenate(found)


def _leaders(lifted: Floats, columns: Floats, share: int, best: Indices) -> Floats:
    """Fill `best`, and give its values and the runner-up's, (count + 1, q)."""
    values = np.empty((best.shape[1] + 1, len(best)))
    starts = np.arange(min(share, len(best))) * columns.shape[1]
    for block in blocks(len(best), share):
        scores = lifted[block] @ columns
        for place, row in enumerate(values):
            top = scores.argmax(axis=1)
            row[block] = scores.take(spots := starts[: len(top)] + top)
            if place < best.shape[1]:
                best[block, place], scores.ravel()[spots] = top, -np.inf
    return values


def _slack(problem: Problem, bounds: Floats) -> Floats:
    """Error bounds at each point, from what each coordinate's size and error add to them."""
    doubts, sizes = bounds
    moved = np.abs(problem.points) @ doubts[:-1] + problem.point_errors @ sizes[:-1]
    return moved + (doubts[-1] + UNDERFLOW)
