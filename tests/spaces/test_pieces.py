"""Formulas that are real on several pieces, of which a space can only have one."""

import numpy as np
import pytest
import sympy
from sympy import cos, log, pi, sin, sqrt, tan

import dualflat

s, t, u = sympy.symbols("s t u")


def space_of(psi, **options):
    return dualflat.Space.from_potential(psi, time_limit=0, **options)


@pytest.mark.parametrize(
    ("psi", "holds"),
    [
        (-log(s * t), lambda s, t: (s > 0) & (t > 0)),
        (s**2 + t**2 - sqrt(s * t), lambda s, t: (s > 0) & (t > 0)),
        (-log(s**2), lambda s: s > 0),
        (-log(s**2 - 1), lambda s: s > 1),
        (-log(s**2 - 2), lambda s: s > 2**0.5),
        (-log(s**2 - t**2), lambda s, t: s > abs(t)),
        (-log(s * t - 1), lambda s, t: (s * t > 1) & (s > 0)),
        (-log(s * t - u**2), lambda s, t, u: (s * t > u**2) & (s > 0)),
        (-log((s + t) ** 2 - 3 * (s - t) ** 2), lambda s, t: s + t > 3**0.5 * abs(s - t)),
        (-log(cos(s)), lambda s: abs(s) < np.pi / 2),
        (-log(cos(7 * s)), lambda s: abs(s) < np.pi / 14),
        (-log(sin(s)), lambda s: (s > 0) & (s < np.pi)),
        (tan(s) ** 2, lambda s: abs(s) < np.pi / 2),
        (t**2 - log(cos(2 * s + t)), lambda s, t: abs(2 * s + t) < np.pi / 2),
    ],
    ids=lambda x: str(x) if isinstance(x, sympy.Expr) else "",
)
def test_the_domain_is_one_convex_piece(psi, holds):
    space = space_of(psi)
    theta = np.random.default_rng(0).normal(0, 3, (2000, space.dim))
    assert (space.contains(theta) == holds(*theta.T)).all()
    points = space.points(theta[holds(*theta.T)][:40])
    assert np.allclose(space.convert(points.eta, "eta", "theta"), points.theta)
    assert dualflat.pairwise(points, points).min() >= 0


def test_another_piece_can_be_chosen():
    assert space_of(-log(s * t), domain=s < 0).contains([[-1, -2], [1, 2]]).tolist() == [1, 0]
    assert space_of(-log(cos(s)), domain=s > pi).contains([[0], [6], [13]]).tolist() == [0, 1, 0]


def test_a_zero_that_does_no_harm_leaves_the_domain_whole():
    assert space_of((s**2) ** sympy.Rational(3, 4)).contains([[-1], [1]]).all()


def test_pieces_that_nothing_tells_apart_are_refused_until_one_is_chosen():
    psi = -log(cos(s) + cos(t) - 1)
    with pytest.raises(ValueError, match=r"domain: is not convex.*choose one piece"):
        space_of(psi)
    assert space_of(psi, domain=s**2 + t**2 < 4).contains([[0, 1], [0, 7]]).tolist() == [1, 0]


def test_a_complex_root_of_a_cubic_is_passed_over():
    space = dualflat.Space.from_potential(log(sympy.cosh(s)) + t**4 + t**2, time_limit=10)
    assert np.allclose(space.points([np.tanh(2), 6], "eta").theta, [2, 1])


def test_a_periodic_inverse_does_not_repeat_the_dual_domain():
    psi = s * sympy.atan(s) - log(s**2 + 1) / 2 + 2 / t
    space = dualflat.Space.from_potential(psi, domain=s**2 + 1 > 0, time_limit=10)
    assert space.contains([[1.5, -1], [1.6, -1], [6.5, -1]], "eta").tolist() == [1, 0, 0]
    assert np.allclose(space.points([1.5, -2], "eta").theta, [np.tan(1.5), 1])
