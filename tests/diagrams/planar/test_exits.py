from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import dualflat
from dualflat.diagrams.exits import closeness
from dualflat.diagrams.tables import representatives
from dualflat.runtime.rationals import precision
from dualflat.spaces.numeric.arithmetic import to_balls
from tests.diagrams.planar.brute import some_sites


@pytest.mark.parametrize("name", ["normal", "categorical", "gamma", "inverse gaussian"])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_lines_leave_the_domain_where_their_closeness_says(name, scale):
    sites = some_sites(name, 30)
    x, steps = sites.eta, scale * np.random.default_rng(0).normal(size=(30, 2))
    found = closeness(sites.space, x, steps)
    ways, leaving = steps / np.where(found, found, scale / 1e9)[:, None], found > 0
    assert leaving.any() and sites.space.contains(x + (1 - 1e-11) * ways, "eta").all()
    assert not sites.space.contains(x + (1 + 1e-11) * ways, "eta")[leaving].any()
    with precision(300):
        exact = closeness(sites.space, to_balls(x[:4]), to_balls(steps[:4]), 300)
    assert exact.astype(float) == pytest.approx(found[:4], rel=1e-11, abs=0)


def test_balls_find_an_exit_to_their_own_precision():
    with precision(400):
        x, steps = to_balls(np.array([[1.0, 2.0]])), to_balls(np.array([[0.0, -3.0]]))
        for space in dualflat.Normal(), dualflat.InverseGaussian():
            assert abs(closeness(space, x, steps, 400)[0] - 3) < 1e-80


@given(links=st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=30))
def test_each_item_is_represented_by_the_cheapest_that_it_is_linked_with(links):
    links, costs = np.array(links, int).reshape(-1, 2).T, np.random.default_rng(0).random(20)
    groups = connected_components(coo_array((np.ones(links.shape[1]), links), (20, 20)), False)[1]
    expected = np.where(groups == groups[:, None], costs, np.inf).argmin(axis=1)
    assert representatives(links, costs).tolist() == expected.tolist()


S, T = sympy.symbols("s t", real=True)
STRIP = sympy.log(sympy.cosh(S)) + sympy.log(sympy.cosh(T)) + (S + T) ** 2 / 100  # |η₁ − η₂| < 2
QUADRILATERAL = sympy.log(1 + sympy.exp(S) + sympy.exp(T) + sympy.exp(2 * S + T))


@pytest.mark.parametrize(("psi", "reach"), [(STRIP, 2), (QUADRILATERAL, 20)])
def test_no_gradient_is_beyond_the_fence(psi, reach):
    space = replace(dualflat.Space.from_potential(psi, [S, T], time_limit=0), image=None)
    theta = np.random.default_rng(0).uniform(-reach, reach, (500, 2))
    eta = space.convert(theta, "theta", "eta")
    steps = eta - space.anchor.eta
    assert closeness(space, eta - steps, steps).max() < 1 + 1e-9


@pytest.mark.parametrize("vertex", [(-5.5, -5.4), (-2.9, -3.1), (-5.6, -4.4)])
def test_steps_that_give_out_do_not_put_a_vertex_outside(vertex):
    space = replace(dualflat.Space.from_potential(STRIP, [S, T], time_limit=0), image=None)
    sites = space.points(np.eye(3, 2))
    psi = np.log(np.cosh(sites.theta)).sum(axis=1) + sites.theta.sum(axis=1) ** 2 / 100
    assert dualflat.voronoi(sites, additive=sites.theta @ vertex - psi).f_vector == (1, 3, 3)
