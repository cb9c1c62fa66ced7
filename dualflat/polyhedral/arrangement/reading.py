"""Check the coefficients of an arrangement, and read them as fractions."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.runtime.errors import InputError, first_row
from dualflat.runtime.rationals import as_rationals


def read_hyperplanes(
    normals: ArrayLike, offsets: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Read-only arrays of fractions, with shapes (n, d) and (n,)."""
    normals = _entries(normals)
    if normals.ndim != 2 or not normals.shape[1]:
        raise InputError("normals", f"needs shape (hyperplanes, d), but has shape {normals.shape}")
    count = len(normals)
    offsets = _entries([0] * count if offsets is None else offsets)
    if offsets.shape != (count,):
        raise InputError(
            "offsets", f"needs {count} numbers, one a hyperplane, but has shape {offsets.shape}"
        )
    normals, offsets = _fractions(normals, "normals"), _fractions(offsets, "offsets")
    if (everywhere := ~(normals.any(axis=1) | offsets.astype(bool))).any():
        cause = "is zero and so is its offset, which holds everywhere; leave the row out"
        raise InputError("normals", cause, first_row(everywhere))
    return normals, offsets


def _entries(values: Any) -> NDArray[Any]:
    """An array of objects that keep their types: a common one would round or lengthen them."""
    if hasattr(values, "columns"):
        return np.array([list(np.asarray(values[name])) for name in values.columns], object).T
    if isinstance(values, list | tuple):
        return np.array([list(row) if getattr(row, "ndim", 0) else row for row in values], object)
    array = np.asanyarray(values, dtype=None if hasattr(values, "__array__") else object)
    return np.fromiter(array.flat, object).reshape(array.shape)


def _fractions(entries: NDArray[Any], argument: str) -> NDArray[Any]:
    for index, entry in np.ndenumerate(entries):
        if isinstance(entry, np.bool_):
            entries[index] = int(entry)
        elif not hasattr(entry, "numerator") and not (
            hasattr(entry, "as_integer_ratio") and entry == entry and abs(entry) != math.inf
        ):
            raise InputError(argument, f"must hold finite real numbers, not {entry!r}", index[0])
    exact = np.frompyfunc(lambda x: Fraction(int(x.p), int(x.q)), 1, 1)(as_rationals(entries))
    exact.flags.writeable = False
    return exact
