import itertools
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import mpmath as mp
import numpy as np
import pytest
from scipy import spatial

import dualflat
from dualflat.diagrams import domain
from tests.diagrams.exact_diagrams import PLANES, planar_neighbours, positive_points

EUCLIDEAN, NORMAL, POISSON, EXPONENTIAL, CATEGORICAL = PLANES
RANDOM = np.random.default_rng(0)
UNIT = RANDOM.integers(2**20, size=(300, 2)) / 2**20  # Few bits, so that a shift is exact.
NEAR_ZERO = UNIT * [20, 2.5] + [-10, 0.5]
HALF = np.arange(300)[:, None] % 2
HARD = {
    "means near 1,000": NORMAL.points(NEAR_ZERO + np.array([1e3, 0])),
    "timestamps": NORMAL.points(NEAR_ZERO + np.array([1.7e9, 0])),
    "two groups": NORMAL.points(NEAR_ZERO + HALF * [1e6, 0]),
    "zero and timestamps": NORMAL.points(NEAR_ZERO + HALF * [1.7e9, 0]),
    "wide sigmas": NORMAL(UNIT[:, 0], 10 ** (8 * UNIT[:, 1] - 4)),
    "map": EUCLIDEAN.points(10 * UNIT + [5e5, 4.6e6]),
    "large rates": POISSON.points(1e9 + 1e5 * UNIT),
    "tiny probabilities": positive_points(CATEGORICAL, 10 ** (-12 * UNIT)),
    "close means": EXPONENTIAL.points(1e9 + UNIT),
    "halving": EUCLIDEAN.points(UNIT * 2.0 ** -np.arange(300)[:, None]),
}

pytestmark = pytest.mark.parametrize("kind", ["dual", "primal"])


@pytest.mark.parametrize("name", HARD)
def test_no_site_is_lost(name, kind):
    diagram, everyone = dualflat.voronoi(HARD[name], kind), list(range(300))
    assert np.unique(diagram.neighbors).tolist() == diagram.locate(HARD[name]).tolist() == everyone
    assert diagram.envelope.is_convex()
    assert len(diagram.vertices) - len(diagram.neighbors) + 300 == 1
    few = HARD[name][:14]
    assert dualflat.voronoi(few, kind).neighbors.tolist() == planar_neighbours(few, kind)


@pytest.mark.parametrize("offset", [1e3, 1e5, 1.7e9])
def test_a_shift_of_the_means_moves_the_vertices_and_nothing_else(offset, kind):
    shift = np.array([offset, 0])
    home, away = (dualflat.voronoi(NORMAL.points(NEAR_ZERO + k * shift), kind) for k in (0, 1))
    assert np.array_equal(home.neighbors, away.neighbors)
    here, there = (
        d.vertices.params[sorted(range(d.f_vector[0]), key=d.faces(0).__getitem__)]
        for d in (home, away)
    )
    assert np.allclose(here[:, 1], there[:, 1], rtol=1e-8, atol=0)
    assert np.allclose(here[:, 0], there[:, 0] - offset, rtol=1e-8, atol=3e-7)


@pytest.mark.parametrize("space", PLANES[:4], ids=repr)
def test_scaling_keeps_the_neighbours(space, kind):
    found = [dualflat.voronoi(space.points((UNIT[:60] + 0.1) * k), kind) for k in (1, 1e-9, 1e9)]
    assert found[0].neighbors.tolist() == found[1].neighbors.tolist() == found[2].neighbors.tolist()


@pytest.mark.parametrize("space", [EUCLIDEAN, POISSON, EXPONENTIAL], ids=repr)
def test_four_cells_of_a_grid_meet_at_one_vertex(space, kind):
    diagram = dualflat.voronoi(space.points(np.indices((6, 5)).reshape(2, -1).T * 0.1 + 0.3), kind)
    assert diagram.f_vector == (20, 49, 30)
    assert {len(face) for face in diagram.faces(0)} == {4}


def test_twelve_sites_on_a_circle_share_one_vertex(kind):
    ring = [(x, y) for x in range(-5, 6) for y in range(-5, 6) if x * x + y * y == 25]
    diagram = dualflat.voronoi(EUCLIDEAN.points(ring), kind)
    assert (diagram.vertices.params.tolist(), diagram.f_vector) == ([[0, 0]], (1, 12, 12))
    assert len(diagram.delaunay.simplices) == 10


def test_an_edge_between_two_very_distant_vertices_is_kept(kind):
    steps, additive = np.arange(1, 6) / 10, np.arange(5) % 2 / 2
    sites = EXPONENTIAL.points(np.c_[1000 + steps, steps])
    expected = planar_neighbours(sites, kind, additive)
    assert dualflat.voronoi(sites, kind, additive).neighbors.tolist() == expected


def test_threads_that_need_different_precisions_do_not_disturb_each_other(kind):
    def build(sites):
        diagram = dualflat.voronoi(sites[:40], kind)
        return diagram.neighbors.tolist(), diagram.vertices.values.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, HARD.values())) == list(map(build, HARD.values()))


def test_heights_that_underflow_lose_nothing(kind):
    first, second = (
        dualflat.voronoi(EUCLIDEAN.points(UNIT[:20] * 2.0**k), kind) for k in (0, -900)
    )
    assert first.neighbors.tolist() == second.neighbors.tolist()


@pytest.mark.parametrize("dim", [1, 2, 3, 40])
def test_a_few_sites_are_all_neighbours(dim, kind):
    for count in {1, 2, min(dim + 1, 25)}:
        sites = dualflat.Euclidean(dim).points(np.random.default_rng(count).random((count, dim)))
        diagram = dualflat.voronoi(sites, kind)
        assert len(diagram.neighbors) == count * (count - 1) // 2
        assert len(diagram.vertices) == len(diagram.delaunay.simplices) == (count == dim + 1)


def test_the_first_copy_of_a_site_has_the_cell(kind):
    diagram = dualflat.voronoi(NORMAL(mu=[1, 0.0, 1, 2, -0.0, 1], sigma=[1, 2, 1, 1, 2, 1]), kind)
    assert diagram.hidden.tolist() == [2, 4, 5]
    assert diagram.locate(diagram.sites).tolist() == [0, 1, 0, 3, 1, 0]
    assert set(diagram.neighbors.ravel()) == {0, 1, 3}


def test_a_site_on_the_edge_has_a_cell_or_an_error_with_the_way_out(kind):
    sites = CATEGORICAL([[0.2, 0.3, 0.5], [0.5, 0.5, 0], [0, 0, 1], [0.6, 0.2, 0.2]])
    if kind == "dual":
        with pytest.raises(ValueError, match=r'sites, row 1: .*p_3 = 0.0 .*kind="primal"'):
            dualflat.voronoi(sites, kind)
    else:
        diagram = dualflat.voronoi(sites, kind)
        assert (
            np.unique(diagram.neighbors).tolist() == diagram.locate(sites).tolist() == [0, 1, 2, 3]
        )
    with pytest.raises(ValueError, match=r"sites, row 1: mu = 3.0, sigma = 0.0 .*Move it inside"):
        dualflat.voronoi(NORMAL(mu=[0, 3], sigma=[1, 0]), kind)


@pytest.mark.parametrize("coords", ["theta", "eta"])
@pytest.mark.parametrize("mean", [0, 500])
def test_sites_may_come_in_any_coordinates(coords, mean, kind):
    sites = NORMAL.points(NEAR_ZERO[:40] + np.array([mean, 0]))
    first, second = dualflat.voronoi(sites, kind), dualflat.voronoi(sites.to(coords), kind)
    assert np.array_equal(first.neighbors, second.neighbors)
    assert second.locate(sites.get(coords), coords=coords).tolist() == list(range(40))


@pytest.mark.parametrize("seed", [49, 64, 94])
def test_an_edge_that_barely_enters_the_domain_is_kept(seed, kind):
    sites = NORMAL.points(10 ** (8 * np.random.default_rng(seed).random((4, 2)) - 4))
    assert dualflat.voronoi(sites, kind).neighbors.tolist() == planar_neighbours(sites, kind)


def test_flat_sites_whose_cells_meet_a_rounding_from_the_edge_keep_every_wall(kind):
    sites = positive_points(dualflat.Categorical(4), np.array([[17, 9, 9], [3, 2, 2], [1, 1, 1]]))
    _, lines, walls, cells = dualflat.voronoi(sites, kind).f_vector
    assert (cells, walls - lines) == (3, 2)


def test_sites_a_few_roundings_apart_are_not_taken_for_ties(kind):
    close = 1 + np.random.default_rng(1).integers(4, size=(25, 4)) * 2.0**-52
    for space in (dualflat.Exponential(4), dualflat.Categorical(5)):
        dualflat.voronoi(positive_points(space, close), kind).check()
    weighted = dualflat.voronoi(NORMAL(1 + np.array([3, 0, 1]) * 2.0**-52, 1), kind, [1, 2, 1])
    assert [0, 2] in weighted.neighbors.tolist()


@pytest.mark.parametrize("options", [{}, {"farthest": True}, {"order": 2}], ids=str)
def test_a_weight_breaks_a_tie_however_small_it_is(options, kind):
    square = dualflat.Euclidean(2).points([[1, 1], [1, 2], [2, 1], [2, 2]])
    small, tiny = (dualflat.voronoi(square, kind, [a, 0, 0, 0], **options) for a in (1e-3, 1e-90))
    assert tiny.f_vector == small.f_vector != dualflat.voronoi(square, kind, **options).f_vector


def test_walls_are_kept_where_the_axes_of_the_domain_differ_vastly_in_scale(kind):
    table = 10 ** (-12 * np.random.default_rng(0).random((60, 2)))
    plain, scaled = (
        dualflat.voronoi(dualflat.Normal().points(table * s), kind) for s in (1, 2.0**257)
    )
    assert scaled.neighbors.tolist() == plain.neighbors.tolist()


def test_a_grid_of_normals_over_many_decades_needs_few_tangents(kind):
    sites = dualflat.Normal().points(2.0 ** (8 * np.indices((6, 6)).reshape(2, -1).T - 20))
    with mock.patch.object(domain, "ball_cuts", wraps=domain.ball_cuts) as cuts:
        assert dualflat.voronoi(sites, kind).neighbors.tolist() == planar_neighbours(sites, kind)
    assert cuts.call_count < 10


@pytest.mark.parametrize("scale", [1e-20, 1e-30, 1e-100, 1e-300])
def test_sites_all_but_at_the_origin_of_theta_have_the_euclidean_neighbours(scale, kind):
    table = np.random.default_rng(0).normal(size=(12, 2))
    starts, ends = spatial.Delaunay(table).vertex_neighbor_vertices
    pairs = zip(np.repeat(range(12), np.diff(starts)).tolist(), ends.tolist(), strict=True)
    diagram = dualflat.voronoi(dualflat.Poisson(2).points(table * scale, "theta"), kind)
    assert diagram.neighbors.tolist() == sorted([i, j] for i, j in pairs if i < j)


@pytest.mark.parametrize("scale", [1e-40, 1e-200])
@pytest.mark.parametrize("space", [dualflat.Euclidean(2), dualflat.Normal()])
def test_a_grid_that_is_narrow_by_many_decades_keeps_its_walls(space, scale, kind):
    grid = np.array([[x, y] for x in (1, 2, 4, 7) for y in (1, 2, 3)])
    walls = [[i, i + 1] for i in range(12) if i % 3 < 2] + [[i, i + 3] for i in range(9)]
    assert dualflat.voronoi(space.points(grid * [scale, 1]), kind).neighbors.tolist() == sorted(
        walls
    )


def test_the_intervals_of_rates_an_ulp_apart_end_at_their_means(kind):
    rates = np.array([7, 1e9, np.nextafter(1e9, 2e9), 0.5, 7, 3])
    cells, bounds = dualflat.voronoi(dualflat.Poisson()(rates), kind).intervals()
    assert cells.tolist() == [3, 5, 0, 1, 2]
    with mp.workdps(60):
        ends = [(mp.mpf(a), mp.mpf(b)) for a, b in itertools.pairwise(rates[cells])]
        logarithmic = [(b - a) / mp.log(b / a) for a, b in ends]
        identric = [mp.exp((b * mp.log(b) - a * mp.log(a)) / (b - a) - 1) for a, b in ends]
    means = np.array(logarithmic if kind == "dual" else identric, dtype=float)
    assert np.allclose(bounds[1:, 0], means, rtol=1e-12, atol=0)
