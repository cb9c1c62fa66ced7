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

    def doubts(self) -> Floats:
        """Each coefficient's error, with its share in the rounding of a function's value."""
        return self.function_errors + self.functions.shape[1] * ROUNDING * np.abs(self.functions)


class Ranking(NamedTuple):
    """The (q, count) best functions, and (point, function) contenders where floats cannot tell."""

    best: Indices
    contenders: Indices


def rank_by_products(problem: Problem, count: int) -> Ranking:
    """Try one error bound for all the functions, and then a bound for each where that fails."""
    functions, _, points, point_errors = problem
    lifted = np.full((len(points), functions.shape[1]), -1.0)
    lifted[:, :-1] = points
    doubts, sizes = problem.doubts(), np.abs(functions[:, :-1]) + problem.function_errors[:, :-1]
    rows = np.arange(len(points))
    best = np.empty((len(points), count), np.intp)
    with np.errstate(all="ignore"):
        slack = np.abs(lifted) @ doubts.max(axis=0) + point_errors @ sizes.max(axis=0) + UNDERFLOW
        scores, clear, previous = lifted @ functions.T, slack < np.inf, np.inf
        for place in range(count + 1):
            top = scores.argmax(axis=1)
            value = scores[rows, top]
            clear &= previous - value > 2 * slack
            if place < count:
                best[:, place], scores[rows, top], previous = top, -np.inf, value
        if not len(unclear := np.flatnonzero(~clear)):
            return Ranking(best, np.empty((0, 2), np.intp))
        scores = lifted[unclear] @ functions.T
        slack = np.abs(lifted[unclear]) @ doubts.T + point_errors[unclear] @ sizes.T + UNDERFLOW
        floor = np.partition(np.nan_to_num(scores - slack, nan=-np.inf), -count)[:, -count, None]
        which, rivals = np.nonzero(~(scores + slack < floor))
    return Ranking(best, np.column_stack([unclear[which], rivals]))
