"""Arrays with a row for each item, alone or side by side in a named tuple."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from dualflat.polyhedral.hull.faces import components
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

Table = TypeVar("Table", bound=tuple[Any, ...])


def picked(table: Table, which: Indices | Mask) -> Table:
    """Some rows of each array."""
    rows = which.nonzero()[0] if which.dtype == bool else which
    return type(table)(*[column.take(rows, axis=0) for column in table])


def joined(tables: Iterable[Table]) -> Table:
    """The rows of several tables, one table after another."""
    first, *others = tables
    return type(first)(*map(np.concatenate, zip(first, *others, strict=True)))


def spread(counts: Indices) -> tuple[Indices, Indices]:
    """For items with so many parts each, every part's item and its place within that item."""
    items = np.arange(len(counts)).repeat(counts)
    return items, np.arange(len(items)) - (counts.cumsum() - counts)[items]


def spans(items: Indices, count: int) -> Indices:
    """(count, 2): the first and last place of each item in a sorted list that holds them all."""
    sizes = np.bincount(items, minlength=count)
    stops = sizes.cumsum()
    return np.array([stops - sizes, stops - 1]).T


def every(flags: Mask) -> Mask:
    """``flags.all(axis=1)``, which NumPy does slowly on many short rows."""
    return np.logical_and.reduce(flags.T.copy())


def dot(first: Floats, second: Floats) -> Floats:
    """Inner products along the last axis."""
    return np.einsum("...i,...i->...", first, second)


def representatives(links: Indices, costs: Floats | Indices) -> Indices:
    """For each item, the cheapest of those that `links` (2, k) connect it with."""
    order = costs.argsort(kind="stable")
    ranks = order.argsort()
    return order[components(ranks[links], len(order))[ranks]]
