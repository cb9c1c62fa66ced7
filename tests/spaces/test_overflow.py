"""Potentials whose formulas overflow on the way to ordinary values."""

import numpy as np
import pytest
import sympy
from scipy import spatial, special
from sympy import besseli, cosh, exp, log

import dualflat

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
}


def space_of(name):
    return dualflat.Space.from_potential(POTENTIALS[name][0], [s, t], time_limit=0)


@pytest.mark.parametrize("name", POTENTIALS)
def test_the_gradient_is_inverted_past_the_overflow(name):
    theta = np.array([[0.5, 2], [900, -1], [-3000, 5000], [720, 719]])
    eta = POTENTIALS[name][1](theta)
    assert np.allclose(space_of(name).points(eta, "eta").theta, theta, rtol=1e-7, atol=0)


def test_a_value_that_the_gradient_never_takes_is_still_refused():
    with pytest.raises(ValueError, match="outside the domain"):
        space_of("Bessel").points([[1.01, 0]], "eta")


@pytest.mark.parametrize("name", ["softplus", "log-sum-exp", "log cosh"])
def test_far_vertices_and_their_walls_are_kept(name):
    for seed in range(5):
        theta = np.random.default_rng(seed).uniform(-3, 3, (12, 2))
        theta[:3] = [-3, -4], [0, -4 + 1e-5], [3, -4]  # A flat triangle has a far vertex.
        heights = sympy.lambdify([s, t], POTENTIALS[name][0])(*theta.T)
        facets = (spatial.ConvexHull(np.column_stack([theta, heights])).equations[:, 2] < 0).sum()
        diagram = dualflat.voronoi(space_of(name).points(theta))
        assert (len(diagram.vertices), len(diagram.neighbors)) == (facets, facets + 11)
