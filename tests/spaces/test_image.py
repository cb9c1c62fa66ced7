"""The range of a gradient that has no closed inverse, and its points that floats cannot reach."""

import mpmath
import numpy as np
import pytest
import sympy
from scipy.spatial import ConvexHull
from sympy import besseli, cosh, exp, log, sqrt

import dualflat

s, t, u = sympy.symbols("s t u")


def space_of(psi, **options):
    return dualflat.Space.from_potential(psi, time_limit=0, **options)


def softplus(x):
    return log(1 + exp(x))


@pytest.mark.parametrize(
    ("psi", "margins"),
    [
        (cosh(s + t) + (s - t) ** 2, lambda x, y: []),
        (s * log(s) + t * log(t) + (s + t) * log(s + t), lambda x, y: []),
        (softplus(s) + softplus(t) + (s**2 + t**2) / 10**40, lambda x, y: []),
        (exp(s + t) + exp(s - t) + exp(s), lambda x, y: [x + y, x - y]),
        (log(exp(s) + exp(t)) + (s + t) ** 2, lambda x, y: [1 + x - y, 1 - x + y]),
        (1 / s + 1 / t + 1 / (s + t), lambda x, y: [-x, -y]),
        (log(besseli(0, sqrt(s**2 + t**2))), lambda x, y: [1 - x**2 - y**2]),
        (-(s**2) / (4 * t) - log(-t) / 2, lambda x, y: [y - x**2]),
    ],
    ids=range(8),
)
def test_a_polyhedron_or_a_quadric_is_stated(psi, margins):
    space = space_of(psi)
    assert space.image is not None
    assert {rule.gts - rule.lts for rule in space.domain("eta")} == {*margins(*space.eta)}


@pytest.mark.parametrize("symbols", [(s, t), (s, t, u)])
@pytest.mark.parametrize("seed", range(3))
def test_log_sum_exp_fills_the_hull_of_its_slopes(symbols, seed):
    random = np.random.default_rng(seed)
    slopes, eta = random.uniform(-2, 2, (6, len(symbols))), random.normal(size=(500, len(symbols)))
    slopes = slopes if len(symbols) == 2 else slopes.round(1)
    space, sides = space_of(log(sum(map(exp, slopes @ symbols)))), ConvexHull(slopes).equations
    assert len(space.domain("eta")) == len(sides)
    assert (space.contains(eta, "eta") == (eta @ sides[:, :-1].T < -sides[:, -1]).all(1)).all()


@pytest.mark.parametrize(
    ("psi", "inside", "outside"),
    [
        (-(s**0.999), [-0.9], [0.1]),  # So slow that it looks unbounded.
        (s**2 + abs(s - 1), [0.5], [2.5]),
        (s**2 + t**2 + sqrt(s**2 + t**2), [2, 0], [0.5, 0]),
        (log(besseli(0, sqrt(s**2 + t**2)) + exp(1.001 * s)), [1.0005, 0], [0, 1.0005]),
        (sqrt(1 + s**2 + t**2) + log(cosh(s)), [1.9, 0], [1.9, 0.9]),
    ],
    ids=range(5),
)
def test_any_other_range_is_left_to_the_iteration(psi, inside, outside):
    space = space_of(psi)
    assert not space.domain("eta")
    assert space.contains([inside, outside], "eta").tolist() == [True, False]


@pytest.mark.parametrize(
    ("psi", "eta", "theta"),
    [
        # The Hessian is singular to rounding.
        (
            cosh(s + t) + (s - t) ** 2,
            [1e30, 1.1e30],
            lambda x, y: [mpmath.asinh((x + y) / 2) / 2 + k * (x - y) / 8 for k in (1, -1)],
        ),
        # θ leaves the range of floats, both ways.
        (
            s * log(s) + t * log(t),
            [3000, -3000],
            lambda x, y: [mpmath.exp(x - 1), mpmath.exp(y - 1)],
        ),
    ],
    ids=range(2),
)
def test_balls_hold_a_root_that_floats_cannot_find(psi, eta, theta):
    found = space_of(psi).points(eta, "eta").balls("theta", 300)
    with mpmath.workprec(400):
        for ball, expected in zip(found, theta(*map(mpmath.mpf, eta)), strict=True):
            assert ball.rel_accuracy_bits() > 150
            assert mpmath.almosteq(
                mpmath.mpf(ball.mid().str(60, radius=False)) / expected, 1, 1e-45
            )


def test_a_closed_form_that_is_only_shown_keeps_its_domain():
    # Its inverse cancels, and π is no fraction.
    space = dualflat.Space.from_potential(sympy.pi * sqrt(1 + s**2) + cosh(t), time_limit=60)
    assert space._iterates("eta") and sympy.Tuple(*space.domain("eta")).has(sympy.pi)
    assert space.contains([[3.14, 9], [3.15, 0], [-3.15, 0]], "eta").tolist() == [
        True,
        False,
        False,
    ]
