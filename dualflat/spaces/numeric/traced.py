"""Values that carry a bound on their rounding error, or their derivatives, through a formula."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dualflat.spaces.numeric.arithmetic import ROUNDING


class Traced(NamedTuple):
    """An array (width, n) with one column a point, and what is tracked beside it.

    `error` bounds the absolute error to first order, and is None if errors are not tracked.
    `tangent` has shape (directions, width, n), and is None for a constant. Both broadcast.
    """

    value: Any
    error: Any = None
    tangent: Any = None

    def rows(self, rows: Any) -> Traced:
        """Some of the coordinates."""
        value, error, tangent = self
        error = error[rows] if isinstance(error, np.ndarray) else error
        part = value[rows]
        # Sums across a few rows of a transposed array are slow.
        if len(part) > 1 and not (len(part) >= 8 and part.flags.f_contiguous):
            part = np.ascontiguousarray(part)
        return Traced(part, error, None if tangent is None else tangent[:, rows])


def with_unit_tangent(value: Any, error: Any = None) -> Traced:
    """Start derivatives with respect to each row of `value`."""
    return Traced(value, error, np.eye(len(value), dtype=value.dtype)[:, :, None])


def stack(parts: Sequence[Traced], widths: Sequence[int], like: Traced) -> Traced:
    """Join blocks of rows into one array of full shape that tracks whatever `like` tracks."""
    shape, dtype = (sum(widths), like.value.shape[1]), like.value.dtype
    values, errors, tangents = zip(*parts, strict=True) if parts else ((), (), ())
    return Traced(
        _filled(shape, dtype, values, widths),
        None if like.error is None else _filled(shape, dtype, errors, widths),
        None
        if like.tangent is None
        else _filled((len(like.tangent), *shape), dtype, tangents, widths),
    )


def joined(parts: Sequence[Any], widths: Sequence[int]) -> Any:
    """Blocks of rows (..., width, n) that broadcast, as one array. None stands for zeros."""
    arrays = [part for part in parts if part is not None]
    shape = *arrays[0].shape[:-2], sum(widths), min({x.shape[-1] for x in arrays} - {1}, default=1)
    return _filled(shape, arrays[0].dtype, parts, widths)


def _filled(shape: tuple[int, ...], dtype: Any, parts: Any, widths: Sequence[int]) -> Any:
    if len(parts) == 1 and getattr(parts[0], "shape", None) == shape:
        return parts[0]
    array, start = np.empty(shape, dtype), 0
    for part, width in zip(parts, widths, strict=True):
        array[..., start : start + width, :] = 0 if part is None else part
        start += width
    return array


def total(x: Traced) -> Traced:
    """The sum over the rows."""
    error = None if x.error is None else summing_error(x.value, x.error)
    return Traced(summed(x.value), error, None if x.tangent is None else summed(x.tangent))


def summed(x: Any) -> Any:
    """The sum over the rows of (..., width, n), which keeps its axis."""
    return x if x.shape[-2] == 1 else np.add.reduce(x, axis=-2, keepdims=True)


def summing_error(value: Any, error: Any) -> Any:
    """A bound on the error of ``summed(value)``, from those of the rows, or None for exact ones."""
    if len(value) == 1 and error is not None:
        return error
    rounding = (len(value) - 1) * ROUNDING * np.abs(value)
    return summed(rounding if error is None else rounding + error)
