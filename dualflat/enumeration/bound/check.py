"""`check_bound`: its input, and the bounds that the counts are set beside."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from dualflat.enumeration.bound.counter import Counter
from dualflat.enumeration.bound.samples import LAYOUTS, sample
from dualflat.enumeration.bound.table import BoundRow, BoundTable
from dualflat.polyhedral.arrangement import most_cells
from dualflat.runtime.errors import InputError, one_of, whole_number
from dualflat.runtime.progress import progress
from dualflat.spaces import Points, Space, common_space

MOST_POINTS = 10**5
MOST_GENERATORS = 20

_WEIGHTS = {None: "no weights", "additive": "additive weights", "both": "both kinds of weight"}


def check_bound(
    space: Space,
    k: int,
    sizes: Iterable[int],
    weights: str | None = None,
    *,
    points: str | Points = "random",
    seed: Any = 0,
    time_limit: float = 5.0,
) -> BoundTable:
    """Set the four counts of Voronoi partitions beside their bounds, for growing n.

    The verdict checks at each n that Voronoi partitions ≤ weighted partitions ≤ labellings ≤ cells
    ≤ 2·Σ C(N − 1, i) over i < r ≤ Lemma 4's sum, where N = n·C(k, 2) and r = (d + 1)(k − 1).

    Parameters
    ----------
    space : Space
    k : int
        The number of generators.
    sizes : iterable of int
        The numbers of points. Each row takes the first n points of one list.
    weights : {None, "additive", "both"}
        With both kinds of weight, d + 1 replaces d. The other two give the same counts, since the
        table holds the unweighted count beside the additive one.
    points : {"random", "convex", "grid"} or Points
        A layout in η, or your own points.
    seed : int or numpy.random.Generator
        For random points.
    time_limit : float
        A count that is estimated to need more seconds than this is left blank.

    Returns
    -------
    BoundTable

    Examples
    --------
    >>> table = dualflat.check_bound(dualflat.Normal(), 3, [4, 9], points="grid")
    >>> row = table.rows[-1]
    >>> row.voronoi, row.partitions, row.labellings, row.cells, table.holds
    (226, 226, 1527, 34758, True)
    """
    k, sizes = whole_number(k, "k", most=MOST_GENERATORS), _sorted_sizes(sizes)
    one_of(weights, tuple(_WEIGHTS), "weights")
    if not isinstance(time_limit, numbers.Real) or not time_limit > 0:
        raise InputError("time_limit", f"must be a positive number, but is {time_limit!r}")
    counter = Counter(_chosen_points(space, points, sizes[-1], seed), k, weights, time_limit)
    dim = space.dim + (weights == "both")
    rows = [
        BoundRow(n=n, **counter.counts(n), **_bounds(n, k, dim))
        for n in progress("Checking the bound", iterable=sizes, unit=" rows")
    ]
    layout = points if isinstance(points, str) else "given"
    title = f"{space!r}, {layout} points, k = {k}, {_WEIGHTS[weights]}"
    return BoundTable(tuple(rows), title, _headings(k, dim, weights))


def _exponents(k: int, dim: int) -> tuple[int, int]:
    """The sharper exponent, and Theorem 5's."""
    return max((dim + 1) * (k - 1) - 1, 0), (dim + 1) * k


def _bounds(n: int, k: int, dim: int) -> dict[str, int]:
    hyperplanes = n * math.comb(k, 2)
    sharper, theorem5 = _exponents(k, dim)
    return {
        "central": most_cells(hyperplanes, (dim + 1) * (k - 1)),
        "lemma4": sum(math.comb(hyperplanes, i) for i in range(theorem5 + 1)),
        "sharper": n**sharper,
        "theorem5": n**theorem5,
    }


def _headings(k: int, dim: int, weights: str | None) -> dict[str, str]:
    sharper, theorem5 = _exponents(k, dim)
    return {
        "voronoi": "Voronoi",
        "partitions": "weighted" if weights == "both" else "additive",
        "labellings": "labellings",
        "cells": "cells",
        "central": "2ΣC(N−1,i)",
        "lemma4": "Lemma 4",
        "sharper": f"n^{sharper}",
        "theorem5": f"n^{theorem5}",
    }


def _sorted_sizes(sizes: Iterable[int]) -> list[int]:
    given = sizes if np.iterable(sizes) else ()
    if not (checked := {whole_number(n, "sizes", most=MOST_POINTS) for n in given}):
        raise InputError("sizes", f"must list numbers of points, as range(4, 13) does: {sizes!r}")
    return sorted(checked)


def _chosen_points(space: Space, points: str | Points, count: int, seed: Any) -> Points:
    if not isinstance(space, Space):
        raise InputError("space", f"must be a space, such as dualflat.Normal(), but is {space!r}")
    if isinstance(points, str):
        one_of(points, LAYOUTS, "points")
        return sample(space, points, count, seed)
    common_space(space=space.anchor, points=points)
    if points.ndim != 1 or len(points) < count:
        raise InputError("points", f"needs a list of {count} points, but has shape {points.shape}")
    return points
