"""SymPy functions for a Legendre transform that has no closed form."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from flint import arb

from dualflat.runtime.rationals import precision
from dualflat.spaces.coordinates import SWAPPED
from dualflat.spaces.numeric.arithmetic import BALLS
from dualflat.spaces.numeric.traced import Traced

if TYPE_CHECKING:
    from dualflat.spaces.space import Space


def implicit_formula(space: Space, quantity: str, coords: str) -> tuple[Any, ...]:
    """A quantity in the chart `coords`, through functions that evaluate and differentiate."""
    other = SWAPPED[coords]
    potential, inverse = _functions(space, coords)
    if quantity == potential.__name__:
        return (potential(*space.symbols(coords)),)
    calls = [function(*space.symbols(coords)) for function in inverse]
    replacements = dict(zip(space.symbols(other), calls, strict=True))
    return tuple(entry.xreplace(replacements) for entry in space._formula(quantity, other))


@functools.lru_cache(maxsize=256)
def _functions(space: Space, coords: str) -> tuple[Any, list[Any]]:
    other = SWAPPED[coords]

    @functools.cache
    def inverse_hessian() -> Any:
        hessian = sympy.Matrix(space._formula(coords, other)).jacobian(space.symbols(other))
        return hessian.LUsolve(sympy.eye(space.dim))

    def curvature(row: int, column: int, arguments: Any) -> Any:
        at = {x: f(*arguments) for x, f in zip(space.symbols(other), inverse, strict=True)}
        return inverse_hessian()[row, column].xreplace(at)

    inverse = [
        _function(space, coords, other, row, name, functools.partial(curvature, row))
        for row, name in enumerate(space.names(other))
    ]
    name = "phi" if coords == "eta" else "psi"
    potential = _function(space, coords, name, 0, name, lambda i, at: inverse[i](*at))
    return potential, inverse


def _function(space: Space, coords: str, quantity: str, row: int, name: str, slope: Any) -> Any:
    def on_arrays(*columns: Any) -> Any:
        values = np.stack(np.broadcast_arrays(*columns), axis=-1)
        return space.convert(values, coords, quantity).reshape(*values.shape[:-1], -1)[..., row][()]

    def evalf(self: Any, bits: int) -> Any:
        if not all(argument.is_number for argument in self.args):
            return None
        digits = math.ceil(bits * math.log10(2)) + 30
        with precision(4 * digits):
            x = np.array([[arb(str(argument.evalf(digits)))] for argument in self.args], object)
            ball = space._evaluate((quantity,), coords, Traced(x), BALLS)[0].value[row, 0]
            text = ball.mid().str(digits, radius=False)
        return sympy.Float(text, precision=bits) if ball.is_finite() else sympy.nan

    members = {
        "_imp_": staticmethod(on_arrays),  # lambdify looks here
        "_eval_evalf": evalf,
        "fdiff": lambda self, argindex=1: slope(argindex - 1, self.args),
        # SymPy's cache tells classes apart by name, and two spaces both have a φ.
        "_hashable_content": lambda self: (*self.args, sympy.Integer(id(type(self)))),
        "is_real": True,
    }
    return type(name, (sympy.Function,), members)
