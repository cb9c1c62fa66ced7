"""Programs against SymPy, on random expressions."""

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from dualflat.spaces.numeric.arithmetic import STEEPNESS
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent
from dualflat.spaces.numeric.translation import translate

x, y = sympy.symbols("x y", real=True)
LEAVES = [x, y, sympy.Rational(1, 3), sympy.Integer(4), sympy.pi]
JOINS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: -a / (2 * b**2 + 1),
    lambda a, b: a * sympy.log(b**2 + 2),
    lambda a, b: sympy.exp(sympy.sin(a)) / sympy.sqrt(b**2 + 3),
    lambda a, b: sympy.loggamma(a**2 + x**2) + sympy.polygamma(0, b**2 + y**2),
    lambda a, b: sympy.Piecewise((a, x < y), (b, True)),
]


def expression(random, depth):
    if not depth:
        return LEAVES[random.integers(len(LEAVES))]
    return JOINS[random.integers(len(JOINS))](*(expression(random, depth - 1) for _ in "ab"))


@given(st.integers(0, 2**32), st.sampled_from([0, 1e-9]))
def test_error_bounds_hold_and_tangents_are_the_derivatives(seed, blur):
    random = np.random.default_rng(seed)
    formula, true = expression(random, 2) + x * y, random.uniform(0.5, 2, (2, 1))
    assume(formula.free_symbols)  # A constant can have neither error nor tangent.
    rounded = true + blur * random.uniform(-0.9, 0.9, (2, 1))
    inputs = with_unit_tangent(rounded, np.full((2, 1), blur) if blur else 0.0)
    (result,) = Program(translate([x, y], [formula]))(
        [inputs.rows(np.s_[:1]), inputs.rows(np.s_[1:])]
    )
    at = {x: sympy.Float(true[0, 0], 40), y: sympy.Float(true[1, 0], 40)}
    assert abs(formula.subs(at).evalf(40) - result.value.item()) <= 2 * result.error.item()
    slopes = [float(formula.diff(symbol).subs(at)) for symbol in (x, y)]
    assert result.tangent.ravel() == pytest.approx(slopes, rel=1e-6, abs=1e-6)


def test_a_denominator_that_overflows_leaves_no_bound():
    with np.errstate(all="ignore"):
        (result,) = Program(translate([x], [sympy.exp(x) / sympy.cosh(x) ** 2]))(
            [Traced(np.array([[500.0]]), 0.0)]
        )
    assert not result.error < np.inf


def test_writing_into_a_result_does_not_change_the_next():
    program, inputs = Program(translate([x], [sympy.pi / 2])), [Traced(np.ones((1, 1)))]
    program(inputs)[0].value[...] = 0
    assert program(inputs)[0].value == np.pi / 2


@pytest.mark.parametrize("s", [1e-9, 0.3, 2.4, 2.6, 4, 30, 1e4, 1e9])
def test_the_bounds_on_the_slopes_of_bessel_functions_hold(s):
    def ratio(s):
        root = mpmath.sqrt(s)
        return mpmath.besseli(1, root) / (root * mpmath.besseli(0, root))

    with mpmath.workdps(60):
        value, slope = ratio(s), mpmath.diff(ratio, s)
    assert abs(slope) <= STEEPNESS["BesselRatio",][0](s, float(value))
    assert value / 2 <= STEEPNESS["LogBessel",][0](s, None)
