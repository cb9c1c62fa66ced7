"""Run a space's formulas over arrays of any size, in blocks that stay in the cache."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces.coordinates import POTENTIALS
from dualflat.spaces.numeric.arithmetic import FLOATS
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

T = TypeVar("T")

# Numbers in one block of work: enough to hide Python's overhead, few enough to stay in the cache.
BLOCK = 1 << 16
# Blocks that take fewer seconds lose more in handing over the GIL than a second thread gains.
_WORTH_THREADS = 1e-3


def in_blocks(work: Callable[[slice], T], length: int, width: float) -> list[T]:
    """``work(rows)`` for blocks of `length` rows of `width` numbers, with no float warnings."""

    def quiet(rows: slice) -> T:
        with np.errstate(all="ignore"):
            return work(rows)

    if length * width <= BLOCK:
        return [quiet(slice(0, length))]
    keep_temporaries(16 * BLOCK)
    first, *rest = blocks(length, int(BLOCK / width))
    start = time.perf_counter()
    result = quiet(first)
    slow = time.perf_counter() - start > _WORTH_THREADS
    return [result, *(parallel_map if slow else map)(quiet, rest)]


@functools.cache
def keep_temporaries(size: int) -> None:
    """Free an array of `size` floats, after which glibc keeps smaller ones in its heap.

    Otherwise it hands the temporaries back after every block, and page faults triple the time.
    """
    np.empty(size)


def trace(
    space: Space, values: Any, coords: str, quantities: tuple[str, ...], error: Any, jacobian: bool
) -> list[Traced]:
    """See `Space.trace`."""
    values = np.asarray(values, dtype=float)
    rows, shape = values.reshape(-1, values.shape[-1]), values.shape[:-1]
    errors = None if error is None else _errors(error, values.shape)
    results = []
    for quantity in quantities:
        size = len(rows), space._width(quantity, coords)
        bounds = None if error is None else np.empty(size)
        results.append(
            (np.empty(size), bounds, np.empty((*size, rows.shape[1])) if jacobian else None)
        )

    def fill(block: slice) -> None:
        columns = rows[block].T
        bound = None if error is None else 0.0 if errors is None else errors[block].T.copy()
        x = with_unit_tangent(columns, bound) if jacobian else Traced(columns, bound)
        parts = space._evaluate(quantities, coords, x, FLOATS)
        for (value, bounds, tangent), part in zip(results, parts, strict=True):
            store(value[block], part.value)
            if bounds is not None:
                store(bounds[block], part.error + part.error)
            if tangent is not None:
                tangent[block] = part.tangent.T

    if len(rows):
        in_blocks(fill, len(rows), rows.shape[1] ** (1 + jacobian))
    return [
        Traced(
            *[x if x is None else x.reshape(shape + x.shape[1 + (q in POTENTIALS) :]) for x in r]
        )
        for q, r in zip(quantities, results, strict=True)
    ]


def contains(space: Space, values: Any, coords: str) -> Any:
    """See `Space.contains`."""
    values = np.asarray(values, dtype=float)
    rows = values.reshape(-1, values.shape[-1])

    def inside(block: slice) -> Any:
        part = rows[block]
        (margins,) = space._evaluate(("domain",), coords, Traced(part.T), FLOATS)
        positive, finite = margins.value > 0, np.isfinite(part)
        if positive.all() and finite.all():
            return np.ones(len(part), dtype=bool)
        good = np.ascontiguousarray(positive).all(axis=0)
        return good if finite.all() else good & finite.all(axis=1)

    found = np.concatenate(in_blocks(inside, *rows.shape)) if len(rows) else np.ones(0, bool)
    return found.reshape(values.shape[:-1])[()]


def store(rows: Any, columns: Any) -> None:
    """``rows[...] = columns.T``, which NumPy would copy in runs as short as a row."""
    if len(columns) > 4 or len(rows) < 128:
        rows[...] = columns.T
    else:
        for index, column in enumerate(columns):
            rows[:, index] = column


def _errors(error: Any, shape: tuple[int, ...]) -> Any:
    """The errors as rows, or None if the values are exact."""
    error = np.asarray(error, dtype=float)
    if not error.ndim and not error:
        return None
    return (error if error.shape == shape else np.broadcast_to(error, shape)).reshape(-1, shape[-1])
