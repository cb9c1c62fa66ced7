"""A formula as a list of elementary steps: plain data, which runs without SymPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dualflat.spaces.numeric.traced import joined


class Step(NamedTuple):
    """One operation on earlier slots. `detail` holds a constant, an order, or a `Picker`."""

    name: str
    operands: tuple[int, ...] = ()
    detail: Any = ()


class Steps(NamedTuple):
    """The inputs fill the first slots, and each step one more. `outputs` are slots."""

    steps: list[Step]
    outputs: list[int]


class Picker:
    """Stacks blocks of rows that have these `widths`, and takes some `rows` of them."""

    def __init__(self, rows: Sequence[int], widths: Sequence[int]) -> None:
        index = np.array(rows)
        run = (np.diff(index) == 1).all()  # A slice saves a copy.
        self._index, self._widths = slice(rows[0], rows[-1] + 1) if run else index, widths

    def __call__(self, *parts: Any) -> Any:
        """The rows, from arrays (..., width, n)."""
        return (parts[0] if len(parts) == 1 else joined(parts, self._widths))[..., self._index, :]
