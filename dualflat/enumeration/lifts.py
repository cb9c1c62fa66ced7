"""The exact lifts of points, whose partitions by affine functions are counted."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dualflat.polyhedral.cones import Configuration
from dualflat.runtime.errors import InputError, first_row
from dualflat.runtime.rationals import rational
from dualflat.spaces import Points


def lift_of_points(points: Points, with_phi: bool) -> Configuration:
    """The points at η, or at (η, φ), from their coordinates as they were given."""
    quantities = ("eta", "phi") if with_phi else ("eta",)
    for quantity in quantities:
        edge = np.flatnonzero(~points.interior)
        finite = np.isfinite(points[edge].get(quantity))
        if not finite.all():
            cause = f"lies on the edge of the domain, where {quantity} is infinite"
            raise InputError("points", cause, int(edge[np.ravel(first_row(~finite))[0]]))
    return Configuration(functools.partial(_columns, points, quantities))


def lift_of_rows(rows: Any) -> Configuration:
    """A table of exact numbers, or a function from a precision to a table of balls."""
    if callable(rows):
        return Configuration(rows)
    table = np.array(rows, dtype=object)
    if table.ndim != 2 or not table.size:
        raise InputError("rows", f"must be a table with one row a point, not shape {table.shape}")
    try:
        exact = np.frompyfunc(rational, 1, 1)(table)
    except (AttributeError, OverflowError, ValueError) as error:
        raise InputError("rows", f"must hold finite real numbers ({error})") from None
    return Configuration(functools.partial(_constant, exact))


def exact_values(points: Points, quantity: str, bits: int, decimal: bool = True) -> Any:
    """A quantity as rationals where its formula is rational, and as balls elsewhere."""
    values = points.rationals(quantity, decimal=decimal)
    return points.balls(quantity, bits, decimal=decimal) if values is None else values


def _columns(points: Points, quantities: tuple[str, ...], bits: int) -> Any:
    return np.column_stack([exact_values(points, quantity, bits) for quantity in quantities])


def _constant(table: Any, bits: int) -> Any:
    return table
