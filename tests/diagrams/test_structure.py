import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import dualflat
from dualflat.diagrams import InvariantError, OutOfReachError, meeting
from dualflat.diagrams.approach import in_core, tangents_toward
from tests.diagrams.exact_diagrams import (
    PLANES,
    functions,
    planar_neighbours,
    positive_points,
    ranking,
)

KINDS = ["dual", "primal"]
EUCLIDEAN, NORMAL = PLANES[:2]


@st.composite
def planar_sites(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.integers(1, 11))
    steps, turns = np.arange(1.0, count + 1), np.arange(count) * 2 * np.pi / count
    layouts = {
        "random": random.uniform(0.1, 3, (count, 2)),
        "spread": 10 ** random.uniform(-3, 3, (count, 2)),
        "lattice": random.integers(1, 5, (count, 2)) * 1.0,
        "powers": 2.0 ** random.integers(-2, 2, (count, 2)),
        "row": np.c_[steps, np.ones(count)],
        "diagonal": np.c_[steps, steps] / 10,
        "circle": 2 + np.c_[np.cos(turns), np.sin(turns)],
    }
    table = layouts[draw(st.sampled_from(sorted(layouts)))]
    table[draw(st.sampled_from([slice(None), slice(1, None, 2)])), 0] += draw(
        st.sampled_from([0, 0, 1e3, 1e6])
    )
    return positive_points(
        draw(st.sampled_from(PLANES)), table * draw(st.sampled_from([1, 1, 1e-6, 1e6]))
    )


@pytest.mark.parametrize("kind", KINDS)
@given(sites=planar_sites())
def test_a_planar_diagram_matches_brute_force_and_keeps_its_invariants(sites, kind):
    diagram = dualflat.voronoi(sites, kind)
    assert diagram.neighbors.tolist() == planar_neighbours(sites, kind)
    assert len(diagram.vertices) == diagram.f_vector[0] == len(diagram.faces(0))
    diagram.check()


@pytest.mark.parametrize("kind", KINDS)
@given(sites=planar_sites(), farthest=st.booleans(), seed=st.integers(0, 9))
def test_additive_and_farthest_diagrams_match_brute_force(sites, kind, farthest, seed):
    additive = np.random.default_rng(seed).integers(0, 1 + seed % 3, len(sites)) / 2
    diagram = dualflat.voronoi(sites, kind, additive, farthest=farthest)
    expected = planar_neighbours(sites, kind, additive, -1 if farthest else 1)
    assert diagram.neighbors.tolist() == expected
    owners = ranking(sites, sites, kind, additive, -1 if farthest else 1)[:, 0]
    assert diagram.locate(sites).tolist() == owners.tolist()
    if expected:
        assert diagram.hidden.tolist() == sorted(set(range(len(sites))) - set(np.ravel(expected)))
    assert np.dot(diagram.f_vector, [1, -1, 1]) == 1


@given(
    sites=planar_sites(),
    kind=st.sampled_from(KINDS),
    order=st.integers(2, 5),
    weighted=st.booleans(),
)
def test_an_order_m_diagram_has_the_cells_of_all_subsets_that_win_somewhere(
    sites, kind, order, weighted
):
    sites = sites[:6]
    order, additive = min(order, len(sites)), np.arange(len(sites)) % 3 * float(weighted)
    if order > 1:
        diagram = dualflat.voronoi(sites, kind, additive, order=order)
        subsets = np.array([*itertools.combinations(range(len(sites)), order)])
        expected = planar_neighbours(sites, kind, additive, subsets=subsets)
        assert (
            diagram.subsets[diagram.neighbors].tolist()
            == subsets[np.array(expected, int).reshape(-1, 2)].tolist()
        )
        assert len(diagram.subsets) == max(1, len(np.unique(expected)))


@pytest.mark.parametrize("family", [dualflat.Poisson, lambda dim: dualflat.Categorical(dim + 1)])
@pytest.mark.parametrize("dim", [3, 12])
@pytest.mark.parametrize("flat", [False, True])
def test_walls_in_more_dimensions_are_those_that_a_linear_program_finds(family, dim, flat):
    space, table = family(dim), 10 ** np.random.default_rng(1).uniform(-1, 1, (10, dim))
    if flat:
        table[:, 2:] = 1
    sites = positive_points(space, table)
    rows = functions(sites, "dual").astype(float)
    sides = np.c_[-np.eye(dim), np.zeros(dim)]
    if isinstance(space, dualflat.Categorical):
        sides = np.r_[sides, np.ones((1, dim + 1))]
    expected, bounds = [], [(None, None)] * dim + [(None, 1)]
    for i, j in itertools.combinations(range(len(rows)), 2):
        limits, wall = np.r_[np.delete(rows, [i, j], 0) - rows[i], sides], rows[j] - rows[i]
        room, objective = np.c_[limits[:, :-1], np.ones(len(limits))], -np.eye(dim + 1)[-1]
        best = linprog(objective, room, limits[:, -1], [[*wall[:-1], 0]], wall[-1:], bounds)
        expected += [[i, j]] * (best.status == 0 and -best.fun > 1e-9)
    diagram = dualflat.voronoi(sites)
    assert diagram.neighbors.tolist() == expected
    assert diagram.faces(dim - 1) == list(map(tuple, expected))
    if dim == 3 or flat:
        diagram.check()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "space",
    [
        dualflat.Gamma(),
        dualflat.Beta(),
        dualflat.InverseGaussian(),
        dualflat.VonMises(),
        dualflat.DiagonalNormal(2),
        dualflat.Poisson() * dualflat.Normal(),
    ],
    ids=repr,
)
def test_other_families_keep_the_invariants(space, kind):
    table = np.exp(np.random.default_rng(2).uniform(-1.5, 1, (12, space.dim)))
    dualflat.voronoi(space.points(table), kind).check()


@pytest.mark.parametrize("kind", KINDS)
@given(sites=planar_sites(), seed=st.integers(0, 9))
def test_dimensions_in_which_all_sites_agree_change_no_neighbours(sites, kind, seed):
    if isinstance(sites.space, dualflat.Categorical):
        sites = NORMAL.points(sites.values[:, :2])
    additive = np.random.default_rng(seed).integers(0, 1 + seed % 3, len(sites)) / 2
    space = sites.space * dualflat.Exponential(3) * NORMAL
    padded = space.points(np.c_[sites.values, np.ones((len(sites), 5))])
    expected = planar_neighbours(sites, kind, additive)
    assert dualflat.voronoi(padded, kind, additive).neighbors.tolist() == expected


def test_close_sites_in_eight_dimensions_keep_their_walls():
    # So close, the primal cells are those of Euclidean points, far from the domain's edge.
    steps = np.random.default_rng(7).random((11, 8))
    found = dualflat.voronoi(dualflat.Exponential(8).points(1 + 1e-7 * steps), "primal").neighbors
    assert (
        found.tolist() == dualflat.voronoi(dualflat.Euclidean(8).points(steps)).neighbors.tolist()
    )


@pytest.mark.parametrize(("seed", "walls"), [(0, 37), (2, 24)])
def test_floats_settle_the_walls_of_normals_that_span_six_decades(seed, walls, monkeypatch):
    random = np.random.default_rng(seed)
    table = 10 ** random.uniform(-3, 3, (12, 5))
    table[:, 3] = random.uniform(-0.9, 0.9, 12) * np.sqrt(table[:, 2] * table[:, 4])
    monkeypatch.delattr(meeting, "by_balls")
    assert len(dualflat.voronoi(dualflat.MultivariateNormal(2).points(table)).neighbors) == walls


S, T = sympy.symbols("s t")
TWINS = {
    "simplex": (PLANES[4], sympy.log(1 + sympy.exp(S) + sympy.exp(T))),
    "quadrant": (PLANES[2], sympy.exp(S) + sympy.exp(T)),
    "parabola": (NORMAL, -(S**2) / (4 * T) - sympy.log(-T) / 2),
}


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("name", TWINS)
def test_a_potential_with_no_closed_inverse_still_has_its_domain(name, stated):
    twin, psi = TWINS[name]
    space, cut = dualflat.Space.from_potential(psi=psi, theta=[S, T], time_limit=0), 0
    space = space if stated else replace(space, image=None)
    for seed in range(6):
        theta = np.random.default_rng(seed).normal(0, 1 + seed / 2, (7, 2))
        theta[:, 1] = -(2 ** theta[:, 1]) if twin is NORMAL else theta[:, 1]
        diagram = dualflat.voronoi(space.points(theta), farthest=seed == 5)
        sites = twin.points(theta, "theta").to("params")
        expected = planar_neighbours(sites, "dual", sign=-1 if seed == 5 else 1)
        assert diagram.neighbors.tolist() == expected
        cut += len(diagram.envelope.pairs()) - len(expected)
    assert cut > 0


def test_the_core_of_an_unstated_domain_lies_inside_it():
    space = dualflat.Space.from_potential(psi=TWINS["simplex"][1], theta=[S, T], time_limit=0)
    space = replace(space, image=None)
    x = np.random.default_rng(0).uniform(-0.2, 1, (2000, 2))
    core = x[in_core(space, x, 0 * x)]
    assert np.allclose(core.mean(axis=0), space.anchor.eta, atol=0.1)
    assert core.min() > 0
    assert core.sum(axis=1).max() < 1


def test_a_domain_that_the_user_restricts_cuts_the_same_walls_without_a_closed_inverse():
    options = {"psi": S**2 + S * T + T**2, "theta": [S, T], "domain": [S > 0, T > 0]}
    theta = np.random.default_rng(1).uniform(0.1, 2, (9, 2)) ** 3
    closed, implicit = (
        dualflat.voronoi(dualflat.Space.from_potential(**options, time_limit=k).points(theta))
        for k in (9, 0)
    )
    assert (
        closed.neighbors.tolist() == implicit.neighbors.tolist() != closed.envelope.pairs().tolist()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_delaunay_ball_passes_through_its_sites_and_holds_no_other(kind):
    sites = NORMAL.points(np.random.default_rng(4).uniform([0, 0.2], [20, 2], (40, 2)))
    diagram = dualflat.voronoi(sites, kind)
    delaunay = diagram.delaunay
    assert 0 < delaunay.inside.sum() == len(diagram.vertices) < len(delaunay.simplices)
    pair = sites, delaunay.centres[:, None]
    table = dualflat.divergence(*(pair if kind == "dual" else pair[::-1]))
    touching = np.isclose(table, delaunay.radii[:, None], rtol=1e-8)
    assert np.array_equal(
        np.nonzero(touching)[1], np.sort(delaunay.simplices[delaunay.inside]).ravel()
    )
    assert (table > delaunay.radii[:, None])[~touching].all()
    assert diagram.faces(0) == [tuple(np.flatnonzero(row)) for row in touching]
    assert all(np.less_equal(diagram.f_vector, diagram.upper_bound))


def test_sites_on_the_moment_curve_reach_the_upper_bound():
    t = np.arange(1.0, 13)
    diagram = dualflat.voronoi(dualflat.Euclidean(3).points(np.c_[t, t**2, t**3]))
    assert diagram.f_vector[2:] == diagram.upper_bound[2:] == (66, 12)


@pytest.mark.parametrize("dim", [12, 200])
def test_a_hull_out_of_reach_is_refused_and_points_are_still_located(dim):
    sites = dualflat.Euclidean(dim).points(np.random.default_rng(5).random((3000, dim)))
    diagram = dualflat.voronoi(sites)
    with pytest.raises(OutOfReachError, match="Locating points"):
        _ = diagram.neighbors
    assert diagram.locate(sites[:50]).tolist() == list(range(50))
    assert diagram.hidden.size == 0


@pytest.mark.parametrize(
    "options", [{}, {"additive": [0, 1, 0, 2]}, {"farthest": True, "order": 2}]
)
def test_a_diagram_pickles_with_what_it_has_built(options):
    diagram = dualflat.voronoi(
        NORMAL(mu=[1e6, 1e6 + 1, 1e6 + 3, 1e6], sigma=[1, 2, 1, 3]), **options
    )
    pairs = diagram.neighbors.tolist()
    copy = pickle.loads(pickle.dumps(diagram))
    assert (repr(copy), copy.neighbors.tolist()) == (repr(diagram), pairs)
    assert np.array_equal(copy.vertices.params, diagram.vertices.params)


def test_a_diagram_of_strips_pickles():
    diagram = dualflat.voronoi(NORMAL(mu=[0, 1, 3, 7], sigma=1), additive=[0, 1, 0, 2])
    assert diagram.f_vector == pickle.loads(pickle.dumps(diagram)).f_vector


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("neighbors", lambda pairs: pairs[1:], "Euler"),
        ("neighbors", lambda pairs: pairs[::-1], "out of order"),
        ("hidden", lambda hidden: np.array([3]), "hidden site"),
        ("cells", lambda cells: lambda *arguments: cells(*arguments)[1:], "do not fill"),
    ],
)
def test_the_checker_notices_a_spoilt_diagram(name, spoil, message):
    diagram = dualflat.voronoi(EUCLIDEAN.points(np.random.default_rng(6).random((9, 2))))
    setattr(diagram, name, spoil(getattr(diagram, name)))
    with pytest.raises(InvariantError, match=message):
        diagram.check((0, 0, 1, 1))


def test_the_checker_notices_the_triangulation_of_other_sites():
    first, second = (
        dualflat.voronoi(EUCLIDEAN.points(np.random.default_rng(k).random((9, 2)))) for k in (0, 1)
    )
    first.envelope._hull = second.envelope._hull
    with pytest.raises(InvariantError, match="not convex"):
        first.check()


def test_a_domain_that_is_the_whole_plane_has_no_tangents():
    psi = sympy.cosh(S + T) + sympy.cosh(2 * S - T) + S**2 / 10
    space = dualflat.Space.from_potential(psi, [S, T], time_limit=0)
    targets = 1000 * np.random.default_rng(0).normal(size=(40, 2))
    assert np.isnan(tangents_toward(space, space.anchor.eta, targets)).all()
