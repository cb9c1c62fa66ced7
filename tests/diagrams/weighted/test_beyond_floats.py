"""Weighted diagrams with parts that float64 cannot follow."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise

import mpmath
import numpy as np
import pytest
import sympy
from scipy import special

import dualflat
from dualflat.diagrams.weighted import cut
from tests.diagrams.planar.brute import assert_right
from tests.diagrams.weighted import circles
from tests.diagrams.weighted.brute import assert_vertices_tie, pairs, touching

s, t = sympy.symbols("s t")
MIX = np.array([[1, 1], [1, -1]])


def drawn(seed, reach):
    """Seven θ that stay exact when they are mixed, and both kinds of weight."""
    random = np.random.default_rng(seed)
    theta = np.round(random.uniform(-reach, reach, (7, 2)) * 1024) / 1024
    weights = random.uniform(1, 2, 7)
    return theta, random.uniform(0, 1, 7) * (seed % 2), weights


def potential(psi):
    return dualflat.Space.from_potential(psi, [s, t], time_limit=0)


@pytest.mark.parametrize("size", [1e-50, 1e-120])
@pytest.mark.parametrize(
    ("space", "root"),
    [
        (dualflat.Poisson(2), np.eye(2)),
        (dualflat.VonMises(), np.eye(2)),
        (dualflat.Categorical(3), np.linalg.cholesky([[2, -1], [-1, 2]])),
    ],
)
def test_sites_close_to_zero_have_the_circles_of_the_metric_there(space, root, size):
    random = np.random.default_rng(0)
    theta, weights = random.uniform(-1, 1, (6, 2)), random.uniform(1, 2, 6)
    neighbors, _, f_vector = circles.structure(theta @ root, [0] * 6, weights.tolist())
    diagram = dualflat.voronoi(space.points(size * theta, "theta"), multiplicative=weights)
    assert (sorted(pairs(diagram)), diagram.f_vector) == (neighbors, f_vector)


def test_sites_whose_divergences_underflow_are_refused():
    sites = dualflat.Poisson(2).points(1e-170 * np.eye(3, 2), "theta")
    with pytest.raises(ValueError, match="divergences below 1e-280"):
        dualflat.voronoi(sites, multiplicative=[1, 2, 3]).faces(1)


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize(("seed", "pair"), [(1, (0, 2)), (1, (2, 4)), (9, (2, 6)), (12, (4, 5))])
def test_a_wall_within_a_rounding_of_the_edge_is_found(seed, pair, own):
    theta, shifts, weights = drawn(seed, 20)
    logs = np.frompyfunc(mpmath.mpf, 1, 1)(theta @ MIX)
    exp, (heavy, light) = np.frompyfunc(mpmath.exp, 1, 1), sorted(pair, key=lambda k: -weights[k])

    def costs(x):
        return weights * (exp(logs) - exp(x) * (1 + logs - x)).sum(axis=1) + shifts

    def crosses(way):
        """Whether a ray from Lemma 3's centre goes straight from the one cell into the other."""
        low, high = mpmath.mpf(0), mpmath.mpf(300)
        for _ in range(30):
            table = costs(centre + way * (middle := (low + high) / 2))
            low, high = (middle, high) if table[heavy] < table[light] else (low, middle)
        return [costs(centre + way * x).argmin() for x in (low, high)] == [heavy, light]

    with mpmath.workprec(400):
        centre = (weights[[heavy, light]] * [1, -1]) @ logs[[heavy, light]]
        centre /= weights[heavy] - weights[light]
        angles = np.arange(60) * 37 * np.pi / 30 + 0.01
        assert any(map(crosses, np.c_[np.cos(angles), np.sin(angles)]))
    sites = dualflat.Poisson(2).points(theta @ MIX, "theta")
    sites = potential(sympy.exp(s + t) + sympy.exp(s - t)).points(theta) if own else sites
    assert pair in pairs(dualflat.voronoi(sites, "dual", shifts, weights))


@pytest.mark.parametrize("seed", range(3))
def test_mixed_coordinates_keep_the_structure_of_their_closed_form(seed):
    theta, *weights = drawn(seed, 6)
    mixed = potential(sympy.log(1 + sympy.exp(s + t)) + (s - t) ** 2 / 2).points(theta)
    closed = (dualflat.Bernoulli() * dualflat.Euclidean(1)).points(theta @ MIX, "theta")
    found, expected = (dualflat.voronoi(sites, "dual", *weights) for sites in (mixed, closed))
    assert (found.f_vector, pairs(found)) == (expected.f_vector, pairs(expected))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_vertex_just_past_a_kink_ties(seed):
    theta, *weights = drawn(seed, 30)
    sites = potential(sympy.log(1 + sympy.exp(s) + sympy.exp(t))).points(theta)
    assert_vertices_tie(dualflat.voronoi(sites, "primal", *weights))


def walls_at_infinity(slopes):
    """The pairs of cells that meet there, if costs grow by `slopes` (n, 3) in three sectors."""
    for a, b in combinations(np.frompyfunc(Fraction, 1, 1)(slopes).T, 2):
        ties = [(a[i] - a[j]) / (a[i] - a[j] - b[i] + b[j]) for i, j in combinations(range(7), 2)]
        cuts = sorted([0, 1, *(tie for tie in ties if 0 < tie < 1)])
        owners = [(a + (b - a) * (x + y) / 2).argmin() for x, y in pairwise(cuts)]
        yield from (tuple(sorted(pair)) for pair in pairwise(owners) if pair[0] != pair[1])


def assert_arcs_match_their_tips(diagram, slopes):
    """An arc is closed, or has two. Not all vertices have parameters that floats hold."""
    tips, vertices = Counter(walls_at_infinity(slopes)), diagram.structure.vertices
    for cells in vertices.cells[vertices.genuine].tolil().rows:
        tips.update(combinations(cells, 2))
    assert set(tips) <= pairs(diagram)
    assert diagram.f_vector[1] == sum(max(tips[pair] / 2, 1) for pair in pairs(diagram))


@pytest.mark.parametrize("reach", [8, 15, 30])
def test_arcs_that_run_to_infinity_in_narrow_angles_count_once(reach):
    for seed in range(32):
        theta, shifts, weights = drawn(seed, reach)
        sites = dualflat.Categorical(3).points(theta, "theta")
        slopes = weights[:, None] * special.softmax(np.c_[theta, np.zeros(7)], axis=1)
        assert_arcs_match_their_tips(dualflat.voronoi(sites, "primal", shifts, weights), slopes)


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_arcs_that_run_to_infinity_along_the_edge_count_once(kind):
    for seed in range(100):
        logs, shifts, weights = drawn(seed, 1)
        diagram = dualflat.voronoi(
            dualflat.Exponential(2).points(np.exp(logs)), kind, shifts, weights
        )
        # Costs grow with either coordinate, and with the logarithm of the distance to the edge.
        slopes = np.c_[np.exp(-logs if kind == "dual" else logs), np.ones(7)]
        assert_arcs_match_their_tips(diagram, weights[:, None] * slopes)


@pytest.mark.parametrize("seed", range(4))
def test_a_site_with_a_zero_rate_has_its_primal_cell(seed):
    random = np.random.default_rng(seed)
    rates, weights = random.uniform(0.2, 5, (6, 2)), random.uniform(1, 2, 6)
    rates[0, 0] = rates[1, 1] = 0
    diagram = dualflat.voronoi(dualflat.Poisson(2).points(rates), "primal", None, weights)
    assert touching(assert_right(diagram, (0, 0, 6, 6), samples=50)) <= pairs(diagram)
    assert_vertices_tie(diagram)


def test_pairs_of_floats_place_the_vertices_of_large_rates(monkeypatch):
    random, by_balls, left = np.random.default_rng(0), cut.by_balls, []
    monkeypatch.setattr(cut, "by_balls", lambda *a: left.extend(a[-1]) or by_balls(*a))
    rates, weights = 1e9 + 1e5 * random.random((100, 2)), random.uniform(1, 2, 100)
    diagram = dualflat.voronoi(dualflat.Poisson(2).points(rates), multiplicative=weights)
    assert len(diagram.vertices) > 10 * len(left)
    exact, log = np.frompyfunc(mpmath.mpf, 1, 1), np.frompyfunc(mpmath.log, 1, 1)
    cells, x = np.array(diagram.faces(0)), exact(diagram.vertices.params[:, None])
    with mpmath.workdps(40):
        costs = (rates[cells] - x + x * log(x / rates[cells])).sum(axis=2) * weights[cells]
    assert np.allclose(costs.astype(float), costs[:, :1].astype(float), rtol=1e-6, atol=0)
