"""Choose a floating-point search, and settle what it leaves open in ball arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Floats, Indices, Lift
from dualflat.polyhedral.hull.ordering import spatial_order
from dualflat.polyhedral.location.doubts import close_up, crowds, settle
from dualflat.polyhedral.location.products import Problem, rank_by_products
from dualflat.polyhedral.location.pruning import Room, rank_by_pruning, splitting_helps
from dualflat.runtime.compiler import choose
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map

_FEW_POINTS = 32
_FEW_ROWS = 1 << 10
_MANY_ROWS = 1 << 15
_MOST_POINTS = 1 << 17
_MOST_PRODUCTS = 1 << 14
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
    problem = Problem(lift.values, lift.errors, queries.values, queries.errors)
    # Blocks of close points each concern few functions, which should lie close in memory.
    many = min(len(rows), len(queries)) > _MANY_ROWS
    if many or len(rows) < len(lift):
        rows = lift.in_spatial_order(rows) if many else rows
        problem = problem.of(rows)
    problem = Problem(*(np.require(part, float, ["C", "W"]) for part in problem))
    search, parts = _search(problem, best.shape[1], crowd, many)

    def work(points: Indices | slice) -> Indices:
        part = problem.at(points)
        places = np.zeros((len(part.points), best.shape[1]), np.int64)
        found = np.reshape(search(part, places), (-1, 2)).astype(np.int64)
        best[points] = rows[places]
        which = found[:, 0] + points.start if isinstance(points, slice) else points[found[:, 0]]
        return np.stack([which, rows[found[:, 1]]])

    large = len(rows) * len(queries) > 1 << 21
    results: Any = (parallel_map if large else map)(work, parts)
    if len(parts) > 8:
        results = progress("Locating", len(parts), iterable=results)
    doubts, waiting = [], 0
    for part, found in zip(parts, results, strict=True):
        doubts.append(found)
        waiting += found.shape[1]
        if waiting > (0 if part is parts[-1] else _MOST_WAITING):
            yield np.concatenate(doubts, axis=1)
            doubts, waiting = [], 0


def _search(
    problem: Problem, count: int, crowd: int, many: bool
) -> tuple[Callable[[Problem, Any], Any], list[Any]]:
    """The quickest search, and the parts of the points to give it one at a time."""
    (size, dim), rows = problem.points.shape, len(problem.functions)
    seconds = 4e-10 * size * (rows * (1 + dim / 30) + 50) * (1 + count)  # By products.
    splits = splitting_helps(dim, rows)
    if size >= _FEW_POINTS and (splits or count == 1):
        prune = choose(rank_by_pruning, seconds)
        if prune is not rank_by_pruning:
            most = _MOST_POINTS if splits else min(_MOST_POINTS, 2048 + 2**33 // (rows * dim))
            pieces = 2 * -(-size // (2 * most)) if seconds > 2e-3 and size > 1024 else 1
            parts: list[Any] = blocks(size, -(-size // pieces))
            if splits and pieces > 1 and rows > _FEW_ROWS:
                parts = _regions(problem.points, parts, many)
            return lambda part, best: prune(part, best, Room.of(part, count, crowd)), parts
    # A part can list every pair as in doubt.
    return rank_by_products, blocks(size, max(32, min(_MOST_PRODUCTS, _MOST_WAITING // rows)))


def _regions(points: Floats, spans: list[slice], many: bool) -> list[Indices]:
    """The points in groups of the spans' sizes: compact patches if `many`, or else slabs."""
    if many:
        order = spatial_order(points)
    else:
        order = np.argpartition(points[:, 0], [span.start for span in spans[1:]])
    return [order[span] for span in spans]
