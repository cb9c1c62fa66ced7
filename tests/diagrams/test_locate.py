import numpy as np
import pytest
from scipy import stats

import dualflat
from tests.diagrams.exact_diagrams import PLANES, positive_points, ranking

NORMAL = dualflat.Normal()


@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("space", [*PLANES, dualflat.Poisson(5)], ids=repr)
def test_the_nearest_sites_match_brute_force_with_its_ties(space, offset, kind):
    random = np.random.default_rng(0)
    table = random.integers(1, 7, (60, space.dim)) / 2
    table[::2, 0] += offset
    sites, points = positive_points(space, table[:15]), positive_points(space, table[15:])
    diagram, expected = dualflat.voronoi(sites, kind), ranking(sites, points, kind)
    assert diagram.locate(points).tolist() == expected[:, 0].tolist()
    assert diagram.nearest(points, 15).tolist() == expected.tolist()
    farthest = dualflat.voronoi(sites, kind, farthest=True).nearest(points, 3)
    assert farthest.tolist() == ranking(sites, points, kind, sign=-1)[:, :3].tolist()


@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.parametrize("space", PLANES, ids=repr)
def test_clusters_too_tight_for_floats_match_brute_force(space, kind):
    random = np.random.default_rng(0)
    table = 1 + np.arange(120)[:, None] % 3 + 1e-11 * random.random((120, 2))
    sites, points = positive_points(space, table[:75]), positive_points(space, table[65:])
    diagram, expected = dualflat.voronoi(sites, kind), ranking(sites, points, kind)
    assert diagram.locate(points).tolist() == expected[:, 0].tolist()
    assert diagram.nearest(points, 3).tolist() == expected[:, :3].tolist()


def test_one_ulp_decides():
    diagram = dualflat.voronoi(dualflat.Euclidean(2).points([[1e9 + 2, 7], [1e9, 7], [0, 0]]))
    middle = 1e9 + 1
    x = [np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)]
    assert diagram.locate(np.c_[x, [1e12] * 3]).tolist() == [1, 0, 0]


def test_a_single_observation_goes_to_the_likeliest_site():
    mu, sigma, x = np.array([0, 1, 3]), np.array([1, 2, 0.5]), np.linspace(-5, 8, 40)
    expected = stats.norm(mu, sigma).logpdf(x[:, None]).argmax(axis=1)
    for shift in (0, 1e6):
        found = dualflat.voronoi(NORMAL(mu + shift, sigma)).locate(NORMAL(x + shift, 0))
        assert found.tolist() == expected.tolist()


def test_an_order_m_cell_holds_the_points_with_its_nearest_sites():
    random = np.random.default_rng(1)
    sites, points = (NORMAL.points(random.uniform(0.2, 3, (n, 2))) for n in (25, 60))
    diagram = dualflat.voronoi(sites, order=3)
    expected = np.sort(ranking(sites, points, "dual")[:, :3])
    assert np.array_equal(diagram.subsets[diagram.locate(points)], expected)
    assert np.array_equal(np.sort(diagram.nearest(points, 3)), expected)
    diagram.check()


def test_equal_multiplicative_weights_only_rescale_the_additive_ones():
    sites, points = dualflat.Euclidean(1)([0, 3]), [1.5, 2, 2.01]
    assert dualflat.voronoi(sites, multiplicative=[3, 3]).locate(points).tolist() == [0, 1, 1]
    assert dualflat.voronoi(sites, "dual", [0, 4.5], [3, 3]).locate(points).tolist() == [0, 0, 1]


def test_the_answer_has_the_shape_of_the_points():
    diagram = dualflat.voronoi(NORMAL(mu=[0, 5], sigma=1))
    assert diagram.locate(NORMAL(4, 1)) == diagram.locate([4, 1]) == 1
    assert diagram.locate(np.ones((3, 4, 2), np.float32)).shape == (3, 4)
    assert diagram.nearest(np.ones((3, 4, 2)), 2).shape == (3, 4, 2)
    assert diagram.locate(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sites: dualflat.voronoi(sites.params), "sites: must be Points"),
        (lambda sites: dualflat.voronoi(sites[:0]), "sites: must be a list of one or more"),
        (lambda sites: dualflat.voronoi(sites, "left"), "kind: must be one of"),
        (lambda sites: dualflat.voronoi(sites, additive=[0, np.nan]), "additive, row 1"),
        (lambda sites: dualflat.voronoi(sites, multiplicative=[0, 1]), "multiplicative, row 0"),
        (lambda sites: dualflat.voronoi(sites, order=3), "order: must be at most the 2"),
        (lambda sites: dualflat.voronoi(sites).locate([[0, 1], [0, -1]]), "points, row 1, sigma"),
        (lambda sites: dualflat.voronoi(sites).locate(PLANES[0]([0, 1])), "points: is in Euclid"),
        (lambda sites: dualflat.voronoi(sites).nearest(sites, 3), "m: must be at most the 2"),
        (lambda sites: dualflat.voronoi(sites).intervals(), "only a line has intervals"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(NORMAL(mu=[0, 5], sigma=1))


@pytest.mark.parametrize("far", [1e30, 1e100, 1e300])
def test_a_small_coordinate_decides_where_the_large_one_ties(far):
    for space in (dualflat.Euclidean(2), dualflat.Poisson(2)):
        diagram = dualflat.voronoi(space.points([[2, 1], [2, 5]]))
        assert diagram.locate([[far, 4], [far, 1]]).tolist() == [1, 0]
    mirrored = dualflat.voronoi(dualflat.Euclidean(2).points([[-1, 1], [1, 1]]))
    assert [mirrored.locate([x, 3]) for x in (1 / far, 0, -1 / far)] == [1, 0, 0]


def test_a_mean_that_the_lift_rounds_away_still_decides():
    assert dualflat.voronoi(NORMAL([0, 5], 1)).locate([[4, 1e100], [2, 1e100]]).tolist() == [1, 0]


def test_a_point_whose_lift_overflows_is_refused():
    diagram = dualflat.voronoi(dualflat.Poisson()([1, 4]))
    assert diagram.locate([700], coords="theta").tolist() == [1]
    with pytest.raises(ValueError, match=r"points.*row 1.*overflows"):
        diagram.locate([0, 1e9], coords="theta")


@pytest.mark.parametrize("count", [5, 100])
@pytest.mark.parametrize("outlier", [1, 10**8])
def test_a_long_table_among_few_sites_matches_integer_arithmetic(count, outlier):
    random, space = np.random.default_rng(0), dualflat.Euclidean(10)
    sites, table = (random.integers(-60, 60, (n, 10)) for n in (count, 30_000))
    table[::5000] *= outlier
    sites[1] = sites[0] + 2
    table[7::500] = sites[0] + 1
    expected = np.argsort((sites**2).sum(axis=1) - 2 * table @ sites.T, kind="stable")
    diagram, table = dualflat.voronoi(space.points(sites)), table.astype(float)
    assert np.array_equal(diagram.locate(table), expected[:, 0])
    assert np.array_equal(diagram.nearest(space.points(table), 3), expected[:, :3])
    table[29_000, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 29,?000"):
        diagram.locate(table)
