"""Diagrams of users' potentials, far out where floats cannot invert the gradient."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from sympy import cosh, exp, log

import dualflat
from tests.diagrams import exact_diagrams

s, t = sympy.symbols("s t")
# Each with the sides of its gradient's range.
POTENTIALS = {
    "cosh": (cosh(s + t) + (s - t) ** 2, []),
    "exp": (exp(s + t) + exp(s - t) + exp(s), [(1, 1, 0), (1, -1, 0)]),
    "log-sum-exp": (log(exp(s) + exp(t)) + (s + t) ** 2 / 2, [(1, -1, 1), (-1, 1, 1)]),
}


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    ("name", "reach", "seed"), [("cosh", 40, 1), ("exp", 12, 1), ("log-sum-exp", 40, 4)]
)
def test_walls_are_kept_where_the_hessian_is_singular(name, reach, seed, stated, monkeypatch):
    psi, sides = POTENTIALS[name]
    height = sympy.lambdify([s, t], psi, "mpmath")
    monkeypatch.setitem(exact_diagrams.FORMULAS, "Potential", lambda *x: (x, None, height(*x)))
    monkeypatch.setitem(exact_diagrams.SIDES, ("Potential", "dual"), sides)
    theta = np.random.default_rng(seed).uniform(-reach, reach, (8, 2))
    theta[:3] = reach * np.array([[-1, -1.3], [0, -1.3 + 10.0**-seed], [1, -1.3]])
    space = dualflat.Space.from_potential(psi, [s, t], time_limit=0)
    sites = (space if stated else replace(space, image=None)).points(theta)
    diagram = dualflat.voronoi(sites, additive=(shifts := np.arange(8) / 1e9))
    assert diagram.neighbors.tolist() == exact_diagrams.planar_neighbours(sites, "dual", shifts)
    assert np.isfinite(diagram.vertices.theta).all()
    if not sides:
        assert len(diagram.vertices) == len(diagram.neighbors) - 7


def test_a_vertex_is_kept_though_its_parameter_underflows():
    psi = s * log(s) + t * log(t) + (s + t) * log(s + t)
    space = dualflat.Space.from_potential(psi, [s, t], time_limit=0)
    # The range is the whole plane, so three sites that are not in line have a vertex.
    diagram = dualflat.voronoi(space.points([[1, 2], [2, 2 + 1e-4], [3, 2]]))
    assert diagram.f_vector == (1, 3, 3)
    assert diagram.vertices.params[0, 1] == 0
