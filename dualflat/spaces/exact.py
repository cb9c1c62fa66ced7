"""Points to more digits than a float has: the numbers as given, balls and rationals."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.rationals import as_rationals, precision, rational
from dualflat.spaces.coordinates import POTENTIALS
from dualflat.spaces.numeric.arithmetic import BALLS, RATIONALS, Arithmetic, Irrational, to_balls
from dualflat.spaces.numeric.traced import Traced

if TYPE_CHECKING:
    from dualflat.spaces.points import Points

# The columns in the user's own number types, kept when float64 would change an exact count.
Given = tuple[NDArray[Any], ...] | None


def as_given(values: Any) -> NDArray[Any]:
    """An array in which each number keeps its type, where NumPy would widen a mixed list."""
    array = np.asanyarray(values)
    if array.dtype.kind != "f" or not isinstance(values, list | tuple):
        return array
    numbers = values
    for _ in range(array.ndim - 1):
        numbers = list(chain.from_iterable(numbers))
    if ({np.float16, np.float32} & set(map(type, numbers))) - {array.dtype.type}:
        return np.array(numbers, dtype=object).reshape(array.shape)
    return array


def says_more(array: NDArray[Any]) -> bool:
    """Whether a count could tell the array from its float64 copy: float32, fractions, huge ints."""
    if array.dtype.kind in "iu":
        return array.size > 0 and max(int(array.max()), -int(array.min())) >= 10**12
    if array.dtype.kind == "O":
        return not any(isinstance(entry, str) for entry in array.flat)
    return array.dtype.kind == "f" and array.dtype != np.float64


def concatenated(parts: Sequence[Points]) -> Given:
    """The given columns of several lists of points, end to end."""
    if not any(part._given for part in parts):
        return None
    pieces = zip(*(part._given or part.values.T for part in parts), strict=True)
    return tuple(np.array(list(chain.from_iterable(column)), object) for column in pieces)


def balls(points: Points, quantity: str, bits: int, decimal: bool) -> NDArray[np.object_]:
    """See `Points.balls`."""
    with precision(bits):
        values = to_balls(_decimals(points) if decimal else points.values)
        return _evaluate(points, quantity, values, BALLS)


def rationals(points: Points, quantity: str, decimal: bool) -> NDArray[np.object_] | None:
    """See `Points.rationals`."""
    values = _decimals(points) if decimal else np.frompyfunc(rational, 1, 1)(points.values)
    try:
        return _evaluate(points, quantity, values, RATIONALS)
    except (Irrational, ZeroDivisionError):
        return None


def _decimals(points: Points) -> NDArray[np.object_]:
    columns = points._given or np.moveaxis(points.values, -1, 0)
    exact = [as_rationals(np.ravel(column)) for column in columns]
    return np.stack(exact, axis=-1).reshape(points.values.shape)


def _evaluate(points: Points, quantity: str, values: Any, arithmetic: Arithmetic) -> Any:
    columns = Traced(values.reshape(-1, values.shape[-1]).T)
    result = points.space._evaluate((quantity,), points.coords, columns, arithmetic)[0].value
    return result.T.reshape(points.shape + (len(result),) * (quantity not in POTENTIALS))
