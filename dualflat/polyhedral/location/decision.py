"""The last floating-point step of the compiled search: rank a few candidates at one point."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Floats
from dualflat.polyhedral.location.boxes import Integers
from dualflat.polyhedral.location.products import Problem
from dualflat.runtime.compiler import kernel


class Leaders(NamedTuple):
    """Room to find the best few of many."""

    lows: Floats  # (count,) the largest lower bounds, falling.
    names: Integers  # (count,) whose they are.
    highs: Floats  # (n,) every upper bound.
    links: Integers  # (n,) the first contender of the last crowd that listed each function.
    crowd: int  # A point with more contenders than this is searched again, with all those linked.


@kernel
def decide(
    problem: Problem,
    point: int,
    candidates: Integers,
    leaders: Leaders,
    best: Integers,
    contenders: list[int],
) -> None:
    """Fill ``best[point]``, and list (point, function) for all contenders unless it is certain."""
    count, lows, highs = best.shape[1], leaders.lows, leaders.highs[: len(candidates)]
    for place in range(count):
        lows[place] = -np.inf
    for i in range(len(candidates)):
        value, slack = _value(problem, point, candidates[i])
        highs[i] = value + slack
        insert_sorted(lows, best[point], value - slack, candidates[i])
    rivals = 0
    for high in highs:
        rivals += not high < lows[-1]
    certain = rivals == count and lows[-1] > -np.inf
    for place in range(1, count if certain else 0):
        value, slack = _value(problem, point, best[point, place])
        certain &= value + slack < lows[place - 1]
    first, listed = -1, 0
    for i in range(0 if certain else len(candidates)):
        if not highs[i] < lows[-1]:
            first = candidates[i] if first < 0 else first
            if listed > leaders.crowd:
                if leaders.links[candidates[i]] == first:
                    continue
                leaders.links[candidates[i]] = first
            contenders.append(point)
            contenders.append(candidates[i])
            listed += 1


@kernel(_nrt=False, forceinline=True)
def insert_sorted(values: Floats, names: Integers, value: float, name: int) -> None:
    """Keep the largest values so far, in falling order, with their names beside them."""
    place = len(values) - 1
    if value > values[place]:
        while place > 0 and value > values[place - 1]:
            values[place], names[place] = values[place - 1], names[place - 1]
            place -= 1
        values[place], names[place] = value, name


@kernel(_nrt=False, forceinline=True)
def _value(problem: Problem, point: int, row: int) -> tuple[float, float]:
    """A function's value at a point, and a bound on its error."""
    functions, function_errors, points, point_errors = problem
    dim = points.shape[1]
    value, slack = -functions[row, dim], function_errors[row, dim] + UNDERFLOW
    size = abs(value)
    for k in range(dim):
        slope, x = functions[row, k], points[point, k]
        value += slope * x
        size += abs(slope * x)
        slack += function_errors[row, k] * (abs(x) + point_errors[point, k])
        slack += abs(slope) * point_errors[point, k]
    return value, slack + (dim + 1) * ROUNDING * size
