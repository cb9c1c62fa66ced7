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
        return Traced(*(part[..., rows, :] if np.ndim(part) else part for part in self))


def with_unit_tangent(value: Any, error: Any = None) -> Traced:
    """Start derivatives with respect to each row of `value`."""
    return Traced(value, error, np.eye(len(value), dtype=value.dtype)[:, :, None])


def stack(parts: Sequence[Traced], widths: Sequence[int], like: Traced) -> Traced:
    """Join blocks of rows into one array of full shape that tracks whatever `like` tracks."""
    if (
        len(parts) == 1
        and like.error is like.tangent is None
        and parts[0].value.shape == (widths[0], like.value.shape[1])
    ):
        return parts[0]
    stacked: list[Any] = []
    for field, model in enumerate(like):
        if model is None:
            stacked.append(None)
            continue
        shape = (*np.shape(model)[:-2], sum(widths), like.value.shape[1])
        array, start = np.empty(shape, like.value.dtype), 0
        for part, width in zip(parts, widths, strict=True):
            array[..., start : start + width, :] = 0 if part[field] is None else part[field]
            start += width
        stacked.append(array)
    return Traced(*stacked)


def total(x: Traced) -> Traced:
    """The sum over the rows."""
    if len(x.value) == 1:
        return x
    error = tangent = None
    if x.error is not None:
        rounding = (len(x.value) - 1) * ROUNDING * np.abs(x.value)
        error = (x.error + rounding).sum(axis=0, keepdims=True)
    if x.tangent is not None:
        tangent = x.tangent.sum(axis=1, keepdims=True)
    return Traced(x.value.sum(axis=0, keepdims=True), error, tangent)


def chain(value: Any, operands: Sequence[Traced], slopes: Sequence[Any], rounding: Any) -> Traced:
    """The chain rule for errors and tangents. A slope of None stands for 1."""
    error, tangent = rounding, None
    for operand, slope in zip(operands, slopes, strict=True):
        if error is not None and np.ndim(operand.error):
            error = error + (operand.error if slope is None else np.abs(slope) * operand.error)
        if operand.tangent is not None:
            term = operand.tangent if slope is None else operand.tangent * slope
            tangent = term if tangent is None else tangent + term
    return Traced(value, error, tangent)
