"""Choose a floating-point search, and settle what it leaves open in ball arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Indices, Lift
from dualflat.polyhedral.hull.ordering import spatial_order
from dualflat.polyhedral.location.doubts import close_up, crowds, settle
from dualflat.polyhedral.location.products import Problem, Products
from dualflat.polyhedral.location.pruning import Room, rank_by_pruning, splitting_helps
from dualflat.polyhedral.location.shortcuts import shortcut
from dualflat.runtime.compiler import choose
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map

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
    rows = lift.distinct if count == 1 else np.arange(len(lift))
    # Blocks of close points each concern few functions, which should lie close in memory.
    if many := min(len(rows), len(queries)) > _MANY_ROWS:
        rows = lift.in_spatial_order(rows)
    problem = Problem(lift.values, lift.errors, queries.values, queries.errors)
    best = settled = np.zeros((len(queries), count), np.int64)
    if many or len(rows) < len(lift):  # Then `best` counts places in `rows`, but ties go by row.
        problem, settled = problem.of(rows), np.full(best.shape, -1)
    crowd = count + _CROWD if zooms else len(lift)
    for points, places in _by_floats(problem, best, crowd):
        alone, groups = crowds(points, rivals := rows[places], crowd)
        settle(lift, queries, points[alone], rivals[alone], settled)
        for chosen, own in groups:
            settled[chosen] = own[_rank(*close_up(lift, own, queries, chosen), count, zooms - 1)]
    return best if settled is best else np.where(settled < 0, rows[best], settled)


def _by_floats(problem: Problem, best: Indices, crowd: int) -> Iterator[Indices]:
    """Fill `best`, and yield (2, k) arrays of the points in doubt and their contenders."""
    search, parts, threaded = _search(problem, best, crowd)

    def work(points: Indices | slice) -> Indices:
        places = best[points]
        which, rivals = np.reshape(search(problem.at(points), places), (-1, 2)).T.astype(np.int64)
        best[points] = places
        which = which + points.start if isinstance(points, slice) else points[which]
        return np.array([which, rivals])

    results: Any = (parallel_map if threaded else map)(work, parts)
    if threaded and len(parts) > 8:
        results = progress("Locating", len(parts), iterable=results)
    doubts, waiting = [], 0
    for part, found in zip(parts, results, strict=True):
        doubts.append(found)
        waiting += found.shape[1]
        if waiting > (0 if part is parts[-1] else _MOST_WAITING):
            yield np.concatenate(doubts, axis=1)
            doubts, waiting = [], 0


def _search(problem: Problem, best: Indices, crowd: int) -> tuple[Any, list[Any], bool]:
    """The quickest search, the parts of the points to give it, and whether threads would help."""
    (size, count), dim, rows = best.shape, problem.points.shape[1], len(problem.functions)
    seconds = 4e-10 * size * (rows * (1 + dim / 30) + 50) * (1 + count)  # By products.
    splits, quick = splitting_helps(dim, rows), shortcut(problem, count)
    prunes = (splits or count == 1) and _pruning_pays(problem, count, quick is not None)
    if prunes and (prune := choose(rank_by_pruning, seconds)) is not rank_by_pruning:

        def search(part: Problem, places: Any) -> list[int]:
            part = Problem(*(np.require(table, float, ["C", "W"]) for table in part))
            return prune(part, places, Room.of(part, count, crowd))

        most = _MOST_POINTS if splits else min(_MOST_POINTS, 2048 + 2**33 // (rows * dim))
        pieces = 2 * -(-size // (2 * most)) if seconds > 2e-2 and size > 1024 else 1
        parts = blocks(size, min(most, -(-size // pieces)))
        if splits and pieces > 1 and rows > _FEW_ROWS:  # A compact part meets fewer functions.
            order = spatial_order(problem.points)
            return search, [order[part] for part in parts], True
        return search, parts, True
    # A part can list every pair as in doubt.
    products, most = Products(problem, count), max(32, min(_MOST_PRODUCTS, _MOST_WAITING // rows))
    if quick is None:
        return products.rank, blocks(size, most), seconds > 0.2
    left = np.flatnonzero(~quick(best))
    return products.rank, [left[block] for block in blocks(len(left), most)], len(left) > size / 2


def _pruning_pays(problem: Problem, count: int, has_shortcut: bool) -> bool:
    """Whether the compiled search is the quickest, once it is loaded."""
    (size, dim), rows = problem.points.shape, len(problem.functions)
    if has_shortcut and (count > 1 or (dim == 1 and size < 2 * rows)):
        return False
    return size >= 128 and rows > (min(8 + dim, 28) if count == 1 else 200 * dim)
