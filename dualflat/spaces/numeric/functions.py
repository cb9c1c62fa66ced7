"""SymPy functions that the families' formulas need."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy.codegen.cfunctions import log1p


class Total(sympy.Function):
    """The sum of an expression over the entries of the vector variables in it.

    With it a formula has one size, however many dimensions its space has.
    """


class Shared(sympy.Symbol):
    """An intermediate result. SymPy sees a symbol, so long chains of them stay cheap to build."""

    __slots__ = ("definition",)
    _numbers = itertools.count()
    definition: Any

    def __new__(cls, definition: Any) -> Shared:
        """Stand for `definition`."""
        self = sympy.Symbol.__xnew__(cls, f"shared_{next(cls._numbers):09}")
        self.definition = definition
        return self


class Picked(Shared):
    """Chosen rows of some vector expressions, which are stacked first."""

    __slots__ = ("index", "rows", "widths")
    index: Any  # The rows as a slice if they are a run, which saves a copy.
    rows: NDArray[np.intp]
    widths: tuple[int, ...]

    def __new__(cls, rows: Any, parts: Any, widths: Any) -> Picked:
        """Stand for the `rows` of the `parts`, which have these `widths`."""
        self: Any = super().__new__(cls, tuple(map(sympy.S, parts)))
        self.rows, self.widths = np.array(rows, dtype=np.intp), tuple(widths)
        run = (np.diff(self.rows) == 1).all()
        self.index = slice(self.rows[0], self.rows[-1] + 1) if run else self.rows
        return self


class Ramp(sympy.Function):
    """A quantity that only rounding can make negative, held at zero if it does."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative inside the domain."""
        return sympy.S.One


class XLogY(sympy.Function):
    """x log y, which is 0 at x = y = 0."""

    def fdiff(self, argindex: int = 1) -> Any:
        """A partial derivative."""
        x, y = self.args
        return sympy.log(y) if argindex == 1 else x / y


class XLog1pY(sympy.Function):
    """x log(1 + y), which is 0 at x = 0, y = −1."""

    def fdiff(self, argindex: int = 1) -> Any:
        """A partial derivative."""
        x, y = self.args
        return log1p(y) if argindex == 1 else x / (1 + y)


class LogBessel(sympy.Function):
    """log I₀(√s). In terms of s it is smooth at 0, and it does not overflow."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative."""
        return BesselRatio(1, self.args[0]) / 2


class BesselRatio(sympy.Function):
    """Iₙ(√s) / (√sⁿ I₀(√s)), as a function of n and s."""

    def fdiff(self, argindex: int = 2) -> Any:
        """The derivative in s."""
        n, s = self.args
        return (BesselRatio(n + 1, s) - BesselRatio(1, s) * self) / 2
