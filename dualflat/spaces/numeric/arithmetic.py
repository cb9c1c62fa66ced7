"""The three kinds of number that a formula can run on: floats, balls and rationals."""

from __future__ import annotations

import decimal
import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq

from dualflat.runtime.rationals import rational
from dualflat.spaces.numeric import special
from dualflat.spaces.numeric.special import scipy_special

ROUNDING = 2.0**-53
_NAMED = {
    "pi": ("3.141592653589793238462643383", arb.pi),
    "E": ("2.718281828459045235360287471", arb.const_e),
    "EulerGamma": ("0.5772156649015328606065120901", arb.const_euler),
}


class Function(NamedTuple):
    """A SymPy function on float arrays and on one ball.

    The float form errs by at most `ulps` roundings of ``abs(value) + floor(*arguments)``.
    """

    floats: Callable[..., Any]
    ball: Callable[..., Any]
    ulps: float = 2
    floor: Callable[..., Any] | None = None


def _one(*_: Any) -> float:
    return 1.0


def _select(strict: bool, margin: Any, a: Any, b: Any) -> Any:
    """One piece of a formula, for a rational or a ball. A ball across the seam takes both."""
    if margin > 0 or (margin == 0 and not strict):
        return a
    return b if margin <= 0 else arb(a).union(b)


def _ball_polygamma(order: int, x: arb) -> arb:
    if order == 0:
        return x.digamma()
    return (-1) ** (order + 1) * arb.fac_ui(order) * arb(order + 1).zeta(x)


def _ball_bessel(order: int, s: arb) -> arb:
    return (s / 4).hypgeom_0f1(order + 1, regularized=True) / 2**order


def _ball_besseli(order: Any, x: arb) -> arb:
    """FLINT's own can take seconds over one wide ball. It only serves round 0, where ** fails."""
    return x**order * _ball_bessel(order, x * x) if x != 0 else x.bessel_i(order)


FUNCTIONS = {
    "Abs": Function(np.abs, abs, 0),
    "BesselRatio": Function(
        special.bessel_ratio, lambda s: _ball_bessel(1, s) / _ball_bessel(0, s), 32
    ),
    "BesselSlope": Function(
        special.bessel_slope, lambda s, r: (_ball_bessel(2, s) / _ball_bessel(0, s) - r * r) / 2
    ),
    "Ei": Function(scipy_special("expi"), arb.ei, 64),
    "Finite": Function(lambda x: x + (x - x), lambda x: x, 0),
    "LambertW": Function(lambda x: scipy_special("lambertw")(x).real, arb.lambertw, 64),
    "LogBessel": Function(special.log_bessel, lambda s: _ball_bessel(0, s).log(), 16, _one),
    "Pow": Function(np.power, lambda x, y: x**y),
    "Ramp": Function(lambda x: np.maximum(x, 0), lambda x: x if x > 0 else x.max(0), 0),
    "Rise": Function(
        special.rise,
        lambda n, a, _, s: _ball_polygamma(n, s) - _ball_polygamma(n, a),
        16,
        special.rise_floor,
    ),
    "TimesLog": Function(special.times_log, lambda x, log: x if x == 0 else x * log),
    "Where": Function(special.select, _select),
    "atan2": Function(np.arctan2, arb.atan2, 4),
    "besseli": Function(scipy_special("iv"), _ball_besseli, 256),
    "erf": Function(scipy_special("erf"), arb.erf, 8),
    "erfc": Function(scipy_special("erfc"), arb.erfc, 1024),
    "gamma": Function(scipy_special("gamma"), arb.gamma, 1024),
    "loggamma": Function(scipy_special("gammaln"), arb.lgamma, 8, _one),
    "polygamma": Function(special.polygamma, _ball_polygamma, 8, _one),
    "sign": Function(np.sign, arb.sgn, 0),
    "sqrt": Function(np.sqrt, arb.sqrt, 1),
}
for _name in ("exp", "expm1", "log", "log1p"):
    FUNCTIONS[_name] = Function(getattr(np, _name), getattr(arb, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    FUNCTIONS[_name] = Function(getattr(np, _name), getattr(arb, _name), 8)
    FUNCTIONS["a" + _name] = Function(getattr(np, "arc" + _name), getattr(arb, "a" + _name), 8)

# Bounds on the partial derivatives, from the arguments and the value, where those are slow.
STEEPNESS: dict[tuple[Any, ...], list[Callable[..., Any]]] = {
    ("BesselRatio",): [lambda s, value: value / np.maximum(2 * s, 5)],
    ("LogBessel",): [lambda s, _: 0.5 / np.sqrt(np.maximum(s, 4))],
    ("loggamma",): [lambda x, _: np.abs(np.log(x)) + 1 / x],
    ("polygamma", 0): [lambda x, _: (1 + 1 / x) / x],
    ("Rise", 0): [
        lambda a, r, s, value: 2 * value / a,
        lambda a, r, s, _: (1 + 1 / s) / s,
        lambda a, r, s, _: (r >= special.SHORT * a) * (1 + 1 / s) / s,
    ],
}


class Arithmetic(NamedTuple):
    """How to make a constant, given as a fraction or by name, and how to call a function.

    Sums and products are the arrays' own.
    """

    constant: Callable[[Fraction | str], Any]
    function: Callable[[str, int], Callable[..., Any]]


class Irrational(ArithmeticError):
    """A formula has no value in the rationals."""


def _cell(number: Any) -> Any:
    return np.full((1, 1), number, dtype=object)


def floats(kind: type) -> Arithmetic:
    """The arithmetic of ``np.float64``, or of longer floats."""

    def constant(number: Fraction | str) -> Any:
        if isinstance(number, str):
            return np.full((1, 1), kind(_NAMED[number][0]))
        return np.full((1, 1), kind(str(decimal.Context(40).divide(*number.as_integer_ratio()))))

    return Arithmetic(constant, lambda name, _: FUNCTIONS[name].floats)


def _ball_constant(number: Fraction | str) -> Any:
    return _cell(_NAMED[number][1]() if isinstance(number, str) else arb(rational(number)))


@functools.cache
def _ball_function(name: str, arity: int) -> Callable[..., Any]:
    return np.frompyfunc(FUNCTIONS[name].ball, arity, 1)


def _rational_constant(number: Fraction | str) -> Any:
    if isinstance(number, str):
        raise Irrational(number)
    return _cell(rational(number))


_RATIONAL: dict[str, Callable[..., Any]] = {
    "Abs": abs,
    "Ramp": lambda x: max(x, fmpq(0)),
    "Where": _select,
    "sign": lambda x: fmpq((x > 0) - (x < 0)),
}


def _rational_function(name: str, arity: int) -> Callable[..., Any]:
    if name not in _RATIONAL:
        raise Irrational(name)
    return np.frompyfunc(_RATIONAL[name], arity, 1)


FLOATS = floats(np.float64)
BALLS = Arithmetic(_ball_constant, _ball_function)
RATIONALS = Arithmetic(_rational_constant, _rational_function)

to_balls: Any = np.frompyfunc(arb, 1, 1)
