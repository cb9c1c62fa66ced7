"""Rank every function at every point by matrix products."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats, Indices


class Problem(NamedTuple):
    """Functions (n, d + 1) and points (q, d), each with its error bounds."""

    functions: Floats
    function_errors: Floats
    points: Floats
    point_errors: Floats

    def at(self, chosen: Indices | slice) -> Problem:
        """The same functions at some of the points."""
        return self._replace(points=self.points[chosen], point_errors=self.point_errors[chosen])

    def slack(self, *, each: bool = False) -> Floats:
        """A bound on the error of every value at each point, (q,), or of `each` value, (q, n)."""
        sizes = np.abs(self.functions)
        doubts = self.function_errors + sizes.shape[1] * ROUNDING * sizes
        sizes += self.function_errors
        if each:
            doubts, sizes = doubts.T, sizes.T
        else:
            doubts, sizes = doubts.max(axis=0), sizes.max(axis=0)
        moved = np.abs(self.points) @ doubts[:-1] + self.point_errors @ sizes[:-1]
        return moved + (doubts[-1] + UNDERFLOW)


def rank_by_products(problem: Problem, best: Indices, slack: Floats) -> Indices:
    """Fill `best`, (q, count), and list (point, function) for the contenders where in doubt."""
    lifted = np.full((len(best), problem.functions.shape[1]), -1.0)
    lifted[:, :-1] = problem.points
    count, rows = best.shape[1], np.arange(len(best))
    with np.errstate(all="ignore"):
        scores, clear, previous = lifted @ problem.functions.T, slack < 1e290, np.inf
        for place in range(count + 1):
            top = scores.argmax(axis=1)
            value = scores[rows, top]
            clear &= previous - value > 2 * slack
            if place < count:
                best[:, place], scores[rows, top], previous = top, -np.inf, value
        if not len(unclear := np.flatnonzero(~clear)):
            return unclear
        scores, slack = lifted[unclear] @ problem.functions.T, problem.at(unclear).slack(each=True)
        lows = np.where(np.isfinite(scores - slack), scores - slack, -np.inf)
        which, rivals = np.nonzero(~(scores + slack < np.partition(lows, -count)[:, -count, None]))
    return np.column_stack([unclear[which], rivals])
