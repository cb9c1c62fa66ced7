"""Potentials whose formulas overflow on the way to ordinary values."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb
from scipy import spatial, special
from scipy.special import ive
from sympy import besseli, cosh, exp, log

import dualflat
from dualflat.spaces.numeric.arithmetic import FUNCTIONS

s, t = sympy.symbols("s t")
# Each with its gradient in a form that does not overflow.
POTENTIALS = {
    "softplus": (
        log(1 + exp(s)) + log(1 + exp(t)) + (s**2 + t**2) / 200,
        lambda x: special.expit(x) + x / 100,
    ),
    "log-sum-exp": (
        log(exp(s) + exp(t)) + (s**2 + t**2) / 2,
        lambda x: special.softmax(x, axis=1) + x,
    ),
    "log cosh": (log(cosh(s)) + log(cosh(t)) + (s**2 + t**2) / 20, lambda x: np.tanh(x) + x / 10),
    "Bessel": (log(besseli(0, s)) + log(besseli(0, t)), lambda x: special.i1e(x) / special.i0e(x)),
    "Bessel 2": (
        sum(log(besseli(0, x) + besseli(2, x) / 2) + x**2 / 200 for x in (s, t)),
        lambda x: (5 * ive(1, x) + ive(3, x)) / (4 * ive(0, x) + 2 * ive(2, x)) + x / 100,
    ),
}


def space_of(name):
    return dualflat.Space.from_potential(POTENTIALS[name][0], [s, t], time_limit=0)


@pytest.mark.parametrize("name", POTENTIALS)
def test_the_gradient_is_inverted_past_the_overflow(name):
    theta = np.array([[0.5, 2], [900, -1], [-3000, 5000], [720, 719]])
    eta = POTENTIALS[name][1](theta)
    assert np.allclose(space_of(name).points(eta, "eta").theta, theta, rtol=1e-7, atol=0)


def test_a_value_that_the_gradient_never_takes_is_still_refused():
    with pytest.raises(ValueError, match="must satisfy 1 - eta_1 > 0"):
        space_of("Bessel").points([[1.01, 0]], "eta")
    with pytest.raises(ValueError, match="outside the domain"):
        replace(space_of("Bessel"), image=None).points([[1.01, 0]], "eta")


@pytest.mark.parametrize("order", [1, 2, -0.25])
@pytest.mark.parametrize(("middle", "radius"), [(3, 0), (900, 0), (1e6, 1e-3)])
def test_a_bessel_function_in_balls_holds_its_value(order, middle, radius):
    ball = FUNCTIONS["besseli"].ball(arb(order), arb(middle, radius))
    assert ball.rel_accuracy_bits() > 8
    with mpmath.workdps(40):
        assert ball.overlaps(arb(str(mpmath.besseli(order, middle))))


def test_a_bessel_function_of_a_ball_round_zero_is_small():
    assert abs(FUNCTIONS["besseli"].ball(arb(1), arb(0, 1e-30))) < 1e-29


@pytest.mark.parametrize("name", ["softplus", "log-sum-exp", "log cosh", "Bessel 2"])
def test_far_vertices_and_their_walls_are_kept(name):
    for seed in range(5):
        theta = np.random.default_rng(seed).uniform(-3, 3, (12, 2))
        theta[:3] = [-3, -4], [0, -4 + 1e-5], [3, -4]  # A flat triangle has a far vertex.
        heights = sympy.lambdify([s, t], POTENTIALS[name][0])(*theta.T)
        facets = (spatial.ConvexHull(np.column_stack([theta, heights])).equations[:, 2] < 0).sum()
        diagram = dualflat.voronoi(space_of(name).points(theta))
        assert (len(diagram.vertices), len(diagram.neighbors)) == (facets, facets + 11)
