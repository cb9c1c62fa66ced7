"""Single machine instructions for kernels, each with the same meaning uncompiled."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from dualflat.runtime.compiler import before_compiling


def fma(a: float, b: float, c: float) -> float:
    """``a * b + c`` with one rounding."""
    rounded = float(a) * float(b) + float(c)
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(rounded) else rounded


def popcount(word: Any) -> int:
    """The number of set bits in a 64-bit word."""
    return (int(word) % 2**64).bit_count()


def trailing_zeros(word: Any) -> int:
    """The position of the lowest set bit in a non-zero 64-bit word."""
    return (int(word) & -int(word)).bit_length() - 1


def _register() -> None:
    from numba import extending, types

    intrinsic: Any = extending.intrinsic
    overload = extending.overload

    @intrinsic
    def native_fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
        signature = types.float64(types.float64, types.float64, types.float64)
        return signature, lambda context, builder, _, args: builder.fma(*args)

    @intrinsic
    def native_popcount(typing: Any, word: Any) -> Any:
        return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(*args)

    @intrinsic
    def native_trailing_zeros(typing: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.cttz(*args, context.get_constant(types.boolean, False))

        return types.int64(types.uint64), generate

    overload(fma)(lambda a, b, c: lambda a, b, c: native_fma(a, b, c))
    overload(popcount)(lambda word: lambda word: native_popcount(word))
    overload(trailing_zeros)(lambda word: lambda word: native_trailing_zeros(word))


before_compiling(_register)
