"""Rank a diagram's cells or sites at the user's points."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.polyhedral.hull import Lift
from dualflat.polyhedral.hull.lift import Floats, Indices
from dualflat.polyhedral.location import highest
from dualflat.runtime.errors import InputError
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points, Space, common_space, divergence
from dualflat.spaces.tracing import BLOCK, in_blocks

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram

# Among so few functions, reading and lifting the points is much of the work. Each block of them
# is then ranked while it is still in the cache.
_FEW_ROWS = 128


def rank(diagram: Diagram, lift: Lift, given: Any, coords: str, count: int) -> Indices:
    """The `count` highest rows of one of the diagram's lifts at each point, shape (..., count)."""
    space = diagram.sites.space
    if isinstance(given, Points):
        common_space(sites=diagram.sites, points=given)
    table = given.values if isinstance(given, Points) else given
    plain = type(table) is np.ndarray and table.dtype == float and table.ndim == 2
    if plain and len(lift) <= _FEW_ROWS and table.size > BLOCK:
        best = np.empty((len(table), count), np.intp)

        def fill(rows: slice) -> None:
            points = _as_points(space, given[rows], coords)
            best[rows] = _rank(diagram, lift, points, count)

        with suppress(InputError):  # It is raised again below, with its row in the whole table.
            in_blocks(fill, len(table), table.shape[1] / 4)
            return best
    return _rank(diagram, lift, _as_points(space, given, coords), count)


def _rank(diagram: Diagram, lift: Lift, points: Points, count: int) -> Indices:
    listed = points if points.ndim == 1 else points.reshape(points.size)
    queries = _lifted(diagram, listed)
    if np.isfinite(queries.values).all():
        return highest(lift, queries, count).reshape(*points.shape, count)
    # On the edge of the domain a lift can be infinite, but the divergence still has its limit.
    finite = np.isfinite(queries.values).all(axis=1)
    best, edge = np.empty((len(listed), count), np.intp), np.flatnonzero(~finite)
    if (inside := listed[edge].interior).any():
        cause = "lies so far out that its lift overflows: rescale the sites and the points"
        raise InputError("points", cause, int(edge[inside.argmax()]))
    best[finite] = highest(lift, _lifted(diagram, listed[finite]), count).reshape(-1, count)
    for block in blocks(len(edge), 2**20 // len(lift)):
        table = costs(diagram, listed[edge[block], None], np.arange(len(diagram.sites)))
        if lift is not diagram.site_lift:
            table = table[:, diagram.subsets].sum(axis=2)
        best[edge[block]] = np.argsort(table, axis=1, kind="stable")[:, :count]
    return best.reshape(*points.shape, count)


def costs(diagram: Diagram, points: Points, sites: Indices) -> Floats:
    """What the diagram minimises, straight from the divergence. The arguments broadcast."""
    pair = diagram.sites[sites], points
    values = np.asarray(divergence(*(pair if diagram.kind == "dual" else pair[::-1])))
    if diagram.multiplicative is not None:
        values = values * diagram.multiplicative[sites]
    if diagram.additive is not None:
        values = values + diagram.additive[sites]
    return -values if diagram.farthest else values


def _lifted(diagram: Diagram, points: Points) -> Lift:
    queries = diagram._queries(points)
    queries.keys = points.values  # A lift can round away a coordinate that still decides.
    return queries


def _as_points(space: Space, given: Any, coords: str) -> Points:
    try:
        return given if isinstance(given, Points) else space.points(given, coords)
    except InputError as error:
        argument = "coords" if error.argument == "coords" else "points"
        raise InputError(argument, error.cause, error.row, error.column) from None
