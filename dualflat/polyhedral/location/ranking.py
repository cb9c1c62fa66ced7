"""Choose a floating-point search, and settle what it leaves open in ball arithmetic."""

from __future__ import annotations

import functools
import heapq
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.location.products import Problem, rank_by_products
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks


def highest(lift: Lift, queries: Lift, count: int = 1) -> Indices:
    """The functions with the largest true values at each point. A tie goes to the lowest row.

    Parameters
    ----------
    lift : Lift
        n functions on R^d.
    queries : Lift
        q points, with d columns.
    count : int
        How many functions to give, at most n.

    Returns
    -------
    (q,) array if `count` is 1; else (q, count), the largest first.
    """
    rows = lift.distinct if count == 1 else np.arange(len(lift))
    chosen = slice(None) if len(rows) == len(lift) else rows
    problem = Problem(lift.values[chosen], lift.errors[chosen], queries.values, queries.errors)
    best = np.empty((len(queries), count), np.intp)
    for block in blocks(len(queries), (1 << 17) // len(rows)):
        ranking = rank_by_products(problem.at(block), count)
        best[block] = rows[ranking.best]
        if len(ranking.contenders):
            points, rivals = ranking.contenders.T
            _settle(lift, queries, points + block.start, rows[rivals], best)
    return best[:, 0] if count == 1 else best


def _settle(lift: Lift, queries: Lift, points: Indices, rivals: Indices, best: Indices) -> None:
    """Rank the rivals at each point by their true values, into `best`."""
    order = np.lexsort([rivals, points])
    points, rivals = points[order], rivals[order]
    distinct, starts, sizes = np.unique(points, return_index=True, return_counts=True)
    alone = sizes == 1
    best[distinct[alone], 0] = rivals[starts[alone]]
    if alone.all():
        return
    points, rivals = points[~alone.repeat(sizes)], rivals[~alone.repeat(sizes)]
    bits = max(lift.bits, queries.bits) + 64
    functions, lifted = _balls(lift, rivals, bits), _balls(queries, points, bits)
    with precision(bits):
        values = ((functions[:, :-1] * lifted).sum(axis=1) - functions[:, -1]).tolist()
    # Balls compare as greater or less only for certain, and the sort is stable.
    key = functools.cmp_to_key(lambda i, j: (values[i] > values[j]) - (values[i] < values[j]))
    ends = np.cumsum(sizes[~alone]).tolist()
    places = [heapq.nlargest(best.shape[1], range(*span), key) for span in zip([0, *ends], ends)]
    best[distinct[~alone]] = rivals[places]


def _balls(lift: Lift, rows: Indices, bits: int) -> Any:
    distinct, back = np.unique(rows, return_inverse=True)
    return np.array(lift.balls(distinct, bits), dtype=object)[back]
