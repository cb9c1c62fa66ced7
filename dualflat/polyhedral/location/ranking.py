"""Choose a floating-point search, and settle what it leaves open in ball arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.hull.ordering import spatial_order
from dualflat.polyhedral.hull.predicates import gather
from dualflat.polyhedral.location.doubts import close_up, crowds, settle
from dualflat.polyhedral.location.products import Problem, rank_by_products
from dualflat.polyhedral.location.pruning import Room, rank_by_pruning, splitting_helps
from dualflat.runtime.compiler import choose
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map

_FEW_POINTS = 32
_MANY_ROWS = 1 << 15
_MOST_POINTS = 1 << 17
_MOST_WAITING = 1 << 21
_CROWD = 8
_MOST_ZOOMS = 4  # True ties stay crowded however close the view.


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
    best = _rank(lift, queries, count, _MOST_ZOOMS)
    return best[:, 0] if count == 1 else best


def _rank(lift: Lift, queries: Lift, count: int, zooms: int) -> Indices:
    """Search by floats, again close up wherever many functions contend, and at last by balls."""
    crowd = count + _CROWD if zooms else len(lift)
    best = np.empty((len(queries), count), np.int64)
    for points, rivals in _by_floats(lift, queries, crowd, best):
        alone, groups = crowds(points, rivals, crowd)
        settle(lift, queries, points[alone], rivals[alone], best)
        for chosen, rows in groups:
            best[chosen] = rows[_rank(*close_up(lift, rows, queries, chosen), count, zooms - 1)]
    return best


def _by_floats(lift: Lift, queries: Lift, crowd: int, best: Indices) -> Iterator[Indices]:
    """Fill `best`, and yield (2, k) arrays of the points in doubt and their contenders."""
    rows = lift.distinct if best.shape[1] == 1 else np.arange(len(lift))
    visits = np.arange(len(queries))
    parts = [lift.values, lift.errors, queries.values, queries.errors]
    if len(rows) > _MANY_ROWS and len(queries) > _MANY_ROWS:
        # Blocks of close points each concern few functions, and those lie close in memory.
        rows, visits = lift.in_spatial_order(rows), spatial_order(queries.values)
        parts = [*map(gather, parts, [rows, rows, visits, visits])]
    elif len(rows) < len(lift):
        parts[:2] = lift.values[rows], lift.errors[rows]
    problem = Problem(*(np.require(part, float, ["C", "W"]) for part in parts))
    places = np.zeros_like(best)
    search, size = _search(problem, places, crowd)
    spans = blocks(len(queries), size)
    large = len(rows) * len(queries) > 1 << 21
    results: Any = (parallel_map if large else map)(search, spans)
    if len(spans) > 8:
        results = progress("Locating", len(spans), iterable=results)
    doubts, waiting = [], 0
    for span, found in zip(spans, results, strict=True):
        best[visits[span]] = rows[places[span]]
        if len(found):
            points, rivals = np.reshape(found, (-1, 2)).T
            doubts.append([visits[span][points], rows[rivals]])
            waiting += len(points)
        if waiting > (0 if span is spans[-1] else _MOST_WAITING):
            yield np.concatenate(doubts, axis=1)
            doubts, waiting = [], 0


def _search(problem: Problem, best: Any, crowd: int) -> tuple[Callable[[slice], Any], int]:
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
                return prune(part := problem.at(span), best[span], Room.of(part, count, crowd))

            return search, -(-size // parts)
    with np.errstate(all="ignore"):
        slack = problem.slack()
    # Products this small stay in the cache, and the BLAS library starts no threads for them.
    share = max(4, 2**18 // (rows * (dim + 1)))
    return lambda span: rank_by_products(problem.at(span), best[span], slack[span]), share
