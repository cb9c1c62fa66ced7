"""Choose a floating-point search, and settle what it leaves open in ball arithmetic."""

from __future__ import annotations

import functools
import heapq
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.hull.ordering import spatial_order
from dualflat.polyhedral.hull.predicates import gather
from dualflat.polyhedral.location.products import Problem, rank_by_products
from dualflat.polyhedral.location.pruning import Room, rank_by_pruning, splitting_helps
from dualflat.runtime.compiler import choose
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, parallel_map

_FEW_POINTS = 32
_MANY_ROWS = 1 << 15
_MOST_POINTS = 1 << 17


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
    visits = np.arange(len(queries))
    parts = [lift.values, lift.errors, queries.values, queries.errors]
    if len(rows) > _MANY_ROWS and len(queries) > _MANY_ROWS:
        # Blocks of close points each concern few functions, and those lie close in memory.
        rows, visits = lift.in_spatial_order(rows), spatial_order(queries.values)
        parts = [*map(gather, parts, [rows, rows, visits, visits])]
    elif len(rows) < len(lift):
        parts[:2] = lift.values[rows], lift.errors[rows]
    problem = Problem(*(np.require(part, float, ["C", "W"]) for part in parts))
    places, best = (np.zeros((len(queries), count), np.int64) for _ in range(2))
    search, size = _search(problem, places)
    spans = blocks(len(queries), size)
    large = len(rows) * len(queries) > 1 << 21
    results = zip(spans, (parallel_map if large else map)(search, spans), strict=True)
    for span, found in progress("Locating", len(spans), iterable=results) if spans[8:] else results:
        best[visits[span]] = rows[places[span]]
        if len(found):
            points, rivals = np.reshape(found, (-1, 2)).T
            _settle(lift, queries, visits[span][points], rows[rivals], best)
    return best[:, 0] if count == 1 else best


def _search(problem: Problem, best: Any) -> tuple[Callable[[slice], Any], int]:
    """The quickest search of a block of the points, and how many points a block should have."""
    (size, dim), rows, count = problem.points.shape, len(problem.functions), best.shape[1]
    seconds = 4e-10 * size * (rows * (1 + dim / 30) + 50) * (1 + count)  # By products.
    splits = splitting_helps(dim, rows)
    if size >= _FEW_POINTS and (splits or count == 1):
        prune = choose(rank_by_pruning, seconds)
        if prune is not rank_by_pruning:
            most = _MOST_POINTS if splits else min(_MOST_POINTS, 2048 + 2**33 // (rows * dim))
            parts = 2 * -(-size // (2 * most)) if seconds > 2e-3 and size > 1024 else 1

            def search(span: slice) -> Any:
                return prune(part := problem.at(span), best[span], Room.of(part, count))

            return search, -(-size // parts)
    with np.errstate(all="ignore"):
        slack = problem.slack()
    # Products this small stay in the cache, and the BLAS library starts no threads for them.
    share = max(4, 2**18 // (rows * (dim + 1)))
    return lambda span: rank_by_products(problem.at(span), best[span], slack[span]), share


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
    places = [
        heapq.nlargest(best.shape[1], range(*span), key) for span in itertools.pairwise([0, *ends])
    ]
    best[distinct[~alone]] = rivals[places]


def _balls(lift: Lift, rows: Indices, bits: int) -> Any:
    distinct, back = np.unique(rows, return_inverse=True)
    return np.array(lift.balls(distinct, bits), dtype=object)[back]
