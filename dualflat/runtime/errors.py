"""Errors that name the argument, the row and the cause, and the checks that raise them."""

from __future__ import annotations

import importlib
import operator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_BYTES = 2 << 30  # A list of results past this size is refused, in favour of its stream.


class InputError(ValueError):
    """Bad input, with the parts of its message kept so that a caller can point into a file.

    `row` counts from 0, and `column` is the name of a parameter or coordinate.
    """

    def __init__(
        self,
        argument: str,
        cause: str,
        row: int | tuple[int, ...] | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(argument, cause, row, column)
        self.argument, self.cause, self.row, self.column = argument, cause, row, column

    def __str__(self) -> str:
        row = None if self.row is None else f"row {self.row}"
        column = None if self.column == self.argument else self.column
        return f"{', '.join(filter(None, [self.argument, row, column]))}: {self.cause}"


def first_row(mask: NDArray[np.bool_] | np.bool_) -> Any:
    """The index of the first true entry: an int in one dimension, a tuple in more, None in none."""
    index = tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))
    return index[0] if len(index) == 1 else index or None


def real_array(values: ArrayLike, argument: str) -> NDArray[np.float64]:
    """A C-ordered float64 copy of any array-like of real numbers. Masked entries become NaN."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"got {array.dtype}")
        floats: Any = array.astype(np.float64, order="C")
        return np.asarray(floats.filled(np.nan) if hasattr(floats, "mask") else floats)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            argument, f"must be a rectangular array of real numbers ({error})"
        ) from None


def one_per_row(
    values: ArrayLike, length: int, argument: str, *, sign: str | None = None
) -> NDArray[np.float64]:
    """Check weights: `length` finite numbers, "positive" or "non-negative" if `sign` says so."""
    array = real_array(values, argument)
    if array.shape != (length,):
        raise InputError(
            argument, f"needs {length} numbers, one a row, but has shape {array.shape}"
        )
    checks = [("finite", np.isfinite(array))]
    if sign is not None:
        checks.append((sign, array > 0 if sign == "positive" else array >= 0))
    for need, good in checks:
        if not good.all():
            row = first_row(~good)
            raise InputError(argument, f"must be {need}, but is {array[row]}", row)
    return array


def common_shape(p: tuple[int, ...], q: tuple[int, ...]) -> tuple[int, ...]:
    """Check that the shapes of the arguments p and q broadcast, and give the result."""
    try:
        return p if p == q else np.broadcast_shapes(p, q)
    except ValueError:
        raise InputError("p, q", f"the shapes {p} and {q} do not broadcast") from None


def whole_number(value: Any, argument: str, least: int = 1, *, most: float = np.inf) -> int:
    """Check that `value` is an integer from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(argument, f"must be a whole number of at least {least}, but is {value!r}")
    if value > most:
        raise InputError(argument, f"must be at most {most:,}, but is {value:,}")
    return operator.index(value)


def one_of(value: Any, choices: tuple[Any, ...], argument: str) -> None:
    """Check that `value` is among `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(argument, f"must be one of {listed}, but is {value!r}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module}, which comes with dualflat's '{extra}' extra: "
            f"run pip install '.[{extra}]' in a checkout of dualflat",
            name=module,
        ) from error
