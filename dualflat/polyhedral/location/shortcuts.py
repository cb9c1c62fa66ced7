"""Searches that need no compiler and do not try every function, for the problems that have one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from dualflat.polyhedral.hull.lift import ROUNDING, UNDERFLOW, Indices, Mask
from dualflat.polyhedral.hull.ordering import spatial_order
from dualflat.polyhedral.location.products import Problem, Products
from dualflat.runtime.threads import blocks, parallel_for, thread_count


@np.errstate(all="ignore")
def shortcut(problem: Problem, count: int) -> Callable[[Indices], Mask] | None:
    """One that beats products, if any. It fills a (q, count) array and says where it is certain."""
    (size, dim), rows = problem.points.shape, len(problem.functions)
    if dim == count == 1 and rows > 24 and size > 256:
        return partial(_on_line, problem)
    if rows > max(count, (64 << dim) * (count + 1) // count) and size > 512:
        slopes, heights = problem.functions[:, :-1], problem.functions[:, -1]
        squares = np.einsum("nd,nd->n", slopes, slopes) / 2
        if (stray := np.ptp(heights - squares)) < 1e-12 * (largest := squares.max()) < 1e200:
            return partial(_by_distance, problem, stray + (dim + 2) * ROUNDING * largest)
    return None


@np.errstate(all="ignore")
def _on_line(problem: Problem, best: Indices) -> Mask:
    """By slope, a function leads if it is past every earlier crossing and short of every later."""
    order = np.argsort(problem.functions[:, 0])
    functions, errors = problem.of(order)[:2]
    runs, rises = steps = np.diff(functions, axis=0).T
    blur, doubts = (errors[1:] + errors[:-1]).T + 4 * ROUNDING * np.abs(steps)
    crossings = rises / runs
    slack = 1.001 * (doubts + np.abs(crossings) * blur + UNDERFLOW) / (runs - blur).clip(0)
    starts = np.maximum.accumulate(np.append(-np.inf, crossings + slack))
    ends = np.minimum.accumulate(np.append(crossings - slack, np.inf)[::-1])[::-1]
    clear = np.empty(len(best), bool)

    @np.errstate(all="ignore")
    def fill(block: slice) -> None:
        x, error = problem.points[block, 0], problem.point_errors[block, 0]
        places = starts[1:].searchsorted(x)
        best[block, 0] = order.take(places)
        clear[block] = np.minimum(x - starts.take(places), ends.take(places) - x) > 2 * error

    parallel_for(fill, blocks(len(best), 1 << 15))
    return clear


def _by_distance(problem: Problem, stray: float, best: Indices) -> Mask:
    """Where each height is within `stray` of half its slope's square, the nearest slopes lead."""
    from scipy.spatial import KDTree

    slopes, (size, dim) = problem.functions[:, :-1], problem.points.shape
    products = Products(problem.at(slice(0)), 1)
    tree = KDTree(slopes, 16, compact_nodes=False, balanced_tree=False)
    clear, order = np.empty(size, bool), spatial_order(problem.points)

    @np.errstate(all="ignore")
    def fill(block: slice) -> None:
        part = problem.at(chosen := order[block])
        distances, found = tree.query(part.points, best.shape[1] + 1)
        costs = np.square(distances.T, order="C") / 2
        # The tree rounds its own sums at each of its levels.
        margin = products.margin(part) + stray + (dim + 4096) * ROUNDING * costs[-1]
        best[chosen] = found[:, :-1] % len(slopes)  # The tree finds nothing past an overflow.
        clear[chosen] = (costs[1:] - costs[:-1] > margin).all(axis=0)

    parallel_for(fill, blocks(size, min(max(size // thread_count() + 1, 2048), 1 << 14)))
    return clear
