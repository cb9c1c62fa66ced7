"""Run a space's formulas over arrays of any size, in blocks and on all cores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces.chart import POTENTIALS
from dualflat.spaces.numeric.arithmetic import FLOATS
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

# Numbers in one block of work: enough to hide Python's overhead, few enough to stay in the cache.
BLOCK = 1 << 16


def trace(
    space: Space, values: Any, coords: str, quantities: tuple[str, ...], error: Any, jacobian: bool
) -> list[Traced]:
    """See `Space.trace`."""
    values = np.asarray(values, dtype=float)
    rows = values.reshape(-1, values.shape[-1])
    errors = np.broadcast_to(error, values.shape).reshape(rows.shape) if np.any(error) else None
    results = [
        Traced(
            np.empty(shape := (len(rows), space._width(quantity, coords))),
            None if error is None else np.empty(shape),
            np.empty((*shape, rows.shape[1])) if jacobian else None,
        )
        for quantity in quantities
    ]

    @np.errstate(all="ignore")
    def fill(block: slice) -> None:
        columns = np.ascontiguousarray(rows[block].T)
        bound = None if error is None else 0.0 if errors is None else errors[block].T
        x = with_unit_tangent(columns, bound) if jacobian else Traced(columns, bound)
        parts = space._evaluate(quantities, coords, x, FLOATS)
        for result, part in zip(results, parts, strict=True):
            _store(result.value[block], part.value)
            if error is not None:
                _store(result.error[block], 2 * part.error)
            if jacobian:
                result.tangent[block] = part.tangent.T

    parallel_for(fill, blocks(len(rows), BLOCK // rows.shape[1] ** (1 + jacobian)))
    return [
        Traced(*(_reshaped(part, values.shape[:-1], quantity) for part in result))
        for quantity, result in zip(quantities, results, strict=True)
    ]


def _store(rows: Any, columns: Any) -> None:
    # NumPy would copy a narrow transpose in runs as short as its width.
    if len(columns) > 4:
        rows[...] = columns.T
    else:
        for index, column in enumerate(columns):
            rows[:, index] = column


def _reshaped(part: Any, shape: tuple[int, ...], quantity: str) -> Any:
    if part is None:
        return None
    return part.reshape(shape + part.shape[2 if quantity in POTENTIALS else 1 :])
