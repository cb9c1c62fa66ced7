"""Exact numbers: reading arrays as rationals, and the working precision of ball arithmetic."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import flint
import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.threads import alone

DECIMAL_DIGITS = 12

_precision_lock = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work on ``flint.arb`` balls with this many bits. FLINT has one setting for all threads."""
    with _precision_lock, flint.ctx.workprec(bits), alone():
        yield


def midpoints(balls: Any) -> Any:
    """The midpoints of an array of balls or plain numbers, as balls with no radius."""
    return np.frompyfunc(lambda ball: flint.arb(ball).mid(), 1, 1)(balls)


def balls_around(middles: Any, radii: Any) -> Any:
    """An array of balls from their midpoints and radii."""
    return np.frompyfunc(flint.arb, 2, 1)(middles, radii)


def as_rationals(array: NDArray[Any]) -> NDArray[np.object_]:
    """Finite numbers as an array of ``flint.fmpq``, read column by column.

    The floats of a column count as decimals if they all print, in their own type, with at most 12
    significant digits. Otherwise they count as their binary values. A vector is one column.
    """
    columns = (
        array.reshape(-1, array.shape[-1]).T if array.ndim > 1 and array.size else [array.flat]
    )
    rows = np.array([_column(list(column)) for column in columns], dtype=object)
    return rows.T.reshape(array.shape)


def rational(number: Any) -> flint.fmpq:
    """The exact value of an integer, a fraction, a decimal or a float."""
    if hasattr(number, "numerator"):
        return flint.fmpq(int(number.numerator), int(number.denominator))
    return flint.fmpq(*number.as_integer_ratio())


def primitive(values: Sequence[Any]) -> tuple[int, ...]:
    """The shortest positive multiple of some rationals that is all integers."""
    scale = math.lcm(*(int(value.denominator) for value in values))
    row = [int(value.numerator) * (scale // int(value.denominator)) for value in values]
    divisor = math.gcd(*row) or 1
    return tuple(entry // divisor for entry in row)


def _column(numbers: list[Any]) -> list[flint.fmpq]:
    printed = list(numbers)
    for row, number in enumerate(numbers):
        if isinstance(number, float | np.floating):
            digits = np.format_float_scientific(number, trim="-")
            printed[row] = Decimal(digits)
            if len(printed[row].as_tuple().digits) > DECIMAL_DIGITS:
                return [rational(number) for number in numbers]
    return [rational(number) for number in printed]
