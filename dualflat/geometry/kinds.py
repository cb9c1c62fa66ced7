"""Checks that all the geometry shares. The primal kind is the dual kind of the dual space."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError, first_row, one_of, one_per_row
from dualflat.spaces import Points, common_space
from dualflat.spaces.points import Array


def facing(points: Points, kind: str) -> Points:
    """The points in the space where `kind` is the dual kind. Doing it twice gives them back."""
    one_of(kind, ("dual", "primal"), "kind")
    return points if kind == "dual" else points.dual


def single(point: Points, argument: str) -> Points:
    """Check that there is one point, and give it with the shape ()."""
    common_space(**{argument: point})
    if point.size != 1:
        raise InputError(argument, f"must be one point, but has the shape {point.shape}")
    return point.reshape(())


def paired(p: Points, q: Points, shape: tuple[int, ...]) -> Points:
    """Two rows of points: p and q, broadcast to `shape` and flattened."""
    coords = p.coords if p.coords == q.coords else "params"
    values = np.empty((2, *shape, len(p.space.names(coords))))
    values[0], values[1] = p.to(coords).values, q.to(coords).values
    return Points(p.space, values.reshape(2, -1, values.shape[-1]), coords)


def weighted(points: Points, weights: Any) -> tuple[Points, Array]:
    """Check a list of points and their weights, which are 1 by default."""
    common_space(points=points)
    if points.ndim > 1 or not points.size:
        raise InputError("points", f"must be a list of points, but has the shape {points.shape}")
    points = points if points.ndim else points.reshape(1)
    if weights is None:
        return points, np.broadcast_to(1.0, points.size)
    checked = one_per_row(weights, points.size, "weights", sign="non-negative")
    if not checked.any():
        raise InputError("weights", "are all zero")
    return points, checked


def require_interior(points: Points, argument: str, reason: str) -> None:
    """Refuse points on the edge of the domain."""
    if not (inside := points.interior).all():
        raise InputError(
            argument, f"is on the edge of the domain, where {reason}", first_row(~inside)
        )
