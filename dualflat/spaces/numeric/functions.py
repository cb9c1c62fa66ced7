"""SymPy functions that the families' formulas need."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import sympy


class Total(sympy.Function):
    """The sum of an expression over the entries of the vector variables in it.

    With it a formula has one size, however many dimensions its space has.
    """


class Others(sympy.Function):
    """For each entry of a vector, the sum of the other entries, which does not cancel."""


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

    __slots__ = ("rows", "widths")
    rows: list[int]
    widths: tuple[int, ...]

    def __new__(cls, rows: Any, parts: Any, widths: Any) -> Picked:
        """Stand for the `rows` of the `parts`, which have these `widths`."""
        self: Any = super().__new__(cls, tuple(map(sympy.S, parts)))
        self.rows, self.widths = np.array(rows, dtype=int).tolist(), tuple(widths)
        return self


class Ramp(sympy.Function):
    """A quantity that only rounding can make negative, held at zero if it does."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative inside the domain."""
        return sympy.S.One


class Finite(sympy.Function):
    """A denominator that is NaN if it overflows, so that the quotient does not pass for 0."""

    fdiff = Ramp.fdiff


class Rise(sympy.Function):
    """polygamma(n, s) − polygamma(n, a) of n, a, r and s = a + r, with its digits for a tiny r."""

    def fdiff(self, argindex: int = 2) -> Any:
        """A partial derivative. Those in a and r account for s."""
        n, a, r, s = self.args
        return (Rise(n + 1, a, r, s), sympy.polygamma(n + 1, s), sympy.S.Zero)[argindex - 2]


class LogBessel(sympy.Function):
    """log I₀(√s). In terms of s it is smooth at 0, and it does not overflow."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative."""
        return BesselRatio(self.args[0]) / 2


class BesselRatio(sympy.Function):
    """I₁(√s) / (√s I₀(√s))."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative."""
        return BesselSlope(self.args[0], self)


class BesselSlope(sympy.Function):
    """The derivative of `BesselRatio`, from its argument and its value."""
