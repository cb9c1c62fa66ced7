"""Sites and windows that span more than floats can follow, checked in many digits."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
import shapely
import sympy

import dualflat
from dualflat.diagrams.planar import drawing, fans, overlay, rings
from tests.diagrams.planar.brute import (
    AWKWARD,
    KINDS,
    assert_owners,
    assert_right,
    assert_tiling,
    some_sites,
)

PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()


def normal_costs(sites, kind, y, coords):
    first, second = map(mpmath.mpf, y)
    point = (first, second**2) if coords == "params" else (-first / second / 2, -1 / second / 2)
    for mu, sigma in sites.tolist():
        site = mpmath.mpf(mu), mpmath.mpf(sigma) ** 2
        p, q = (point, site) if kind == "dual" else (site, point)
        yield mpmath.log(q[1] / p[1]) + (p[1] + (p[0] - q[0]) ** 2) / q[1]


def categorical_costs(sites, kind, y, coords):
    odds = [mpmath.exp(y[0]), mpmath.exp(y[1]), 1]
    for row in sites.tolist():
        total = mpmath.fsum(row)
        yield -mpmath.fdot(odds, [mpmath.log(p / total) for p in row])


def assert_exact(diagram, window, coords, costs):
    """Points just off the polygons' edges, the long ones too, lie in their true cells."""
    cells, random = diagram.cells(window, coords), np.random.default_rng(0)
    assert shapely.is_valid(cells).all() and shapely.coverage_is_valid(cells)
    assert shapely.intersects_xy(cells, diagram.sites.get(coords)[:, :2]).all()
    box, size = shapely.box(*window), np.subtract(window[2:], window[:2])
    lines = random.choice(shapely.boundary(cells), 150)
    y = shapely.line_interpolate_point(lines, random.random(150), normalized=True)
    y = shapely.get_coordinates(y) + random.choice([-2e-5, 2e-5], (150, 2)) * size
    y = y[shapely.contains_xy(box, y)]
    with mpmath.workdps(120):
        tables = [list(costs(diagram.sites.params, diagram.kind, point, coords)) for point in y]
    assert len(y) > 30
    assert_owners(cells, box, y, np.array([row.index(min(row)) for row in tables]))


@pytest.mark.parametrize("far", [1e6, 1e9])
@pytest.mark.parametrize("size", [1, 1e6])
def test_two_far_groups_have_their_cells_in_theta(far, size):
    random = np.random.default_rng(3)
    mu = random.uniform(-10, 10, 16) + far * (np.arange(16) % 2)
    diagram = dualflat.voronoi(NORMAL(mu=mu, sigma=random.uniform(0.5, 3, 16)))
    assert_exact(diagram, (-size * far, -3 * size, 5 * size * far, 0), "theta", normal_costs)


@pytest.mark.parametrize("size", [1e7, 1e10, 1e14])
def test_primal_normals_are_followed_to_any_sigma(size):
    diagram = dualflat.voronoi(some_sites("normal", 12), "primal")
    assert_exact(diagram, (-(size**2), 0, size**2, size), "params", normal_costs)


@pytest.mark.parametrize("size", [50, 400, 1e9])
def test_categoricals_are_followed_to_any_probability(size):
    diagram = dualflat.voronoi(AWKWARD["tiny probabilities"](np.random.default_rng(1), 12))
    assert_exact(diagram, (-size, -size, size, size), "theta", categorical_costs)


def test_timestamps_have_their_cells_in_theta():
    diagram = dualflat.voronoi(AWKWARD["timestamps"](np.random.default_rng(0), 30))
    assert_exact(diagram, (-1e9, -3, 8e9, 0), "theta", normal_costs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["euclidean", "normal", "poisson", "exponential", "categorical"])
def test_sites_stay_in_their_cells_in_a_window_a_billion_times_their_extent(name, kind):
    diagram = dualflat.voronoi(some_sites(name, 6), kind)
    for coords in ("theta", "eta"):
        cells = assert_right(diagram, (-3e9, -2e9, 4e9, 5e9), coords, samples=40)
        assert shapely.intersects_xy(cells, diagram.sites.get(coords)).all()


def test_a_domain_that_is_a_speck_in_the_window_keeps_its_shape():
    cells = dualflat.voronoi(some_sites("disc", 3), "primal").cells((-1e9, -1e9, 1e9, 1e9))
    assert shapely.area(cells).sum() == pytest.approx(np.pi, rel=1e-4)


def test_an_iteration_goes_as_far_as_the_window():
    assert_right(dualflat.voronoi(some_sites("quartic", 8)), (-1e4, -1e4, 1e4, 1e4), samples=60)


def test_a_window_whose_lifts_overflow_has_its_cell():
    diagram = dualflat.voronoi(dualflat.Poisson(2).points([[1, 9], [5, 2], [3, 3]]))
    assert shapely.area(diagram.cells((900, 0, 901, 1), "theta")).tolist() == [0, 1, 0]


def test_a_cluster_close_up_is_resolved_to_the_last_bits():
    sites = NORMAL.points(1 + 1e-10 * np.random.default_rng(0).random((200, 2)))
    for kind in KINDS:
        cells = dualflat.voronoi(sites, kind).cells()
        assert shapely.coverage_is_valid(cells) and shapely.intersects_xy(cells, sites.params).all()


@pytest.mark.parametrize(("centre", "radius"), [(0, 1), ((2, 3), 1), ((5e5, 4.6e6), 5)])
@pytest.mark.parametrize("window", [None, "disc"])
def test_many_sites_on_a_circle_need_no_overlay(monkeypatch, centre, radius, window):
    monkeypatch.delattr(drawing, "fill_in")  # It is quadratic for long, slanted edges.
    angles = 2 * np.pi * np.arange(1000) / 1000
    sites = radius * np.column_stack([np.cos(angles), np.sin(angles)]) + centre
    window = window and shapely.Point(sites.mean(axis=0)).buffer(2 * radius)
    cells = dualflat.voronoi(PLANE.points(sites)).cells(window)
    area = window.area if window else (2.4 * radius) ** 2
    assert shapely.is_valid(cells).all() and shapely.contains_xy(cells, sites).all()
    assert shapely.area(cells).sum() == pytest.approx(area, rel=1e-7)


@pytest.mark.parametrize("name", ["euclidean", "normal"])
def test_the_overlay_alone_makes_the_same_cells(monkeypatch, name):
    diagram = dualflat.voronoi(some_sites(name, 30))
    joined = diagram.cells()
    monkeypatch.setattr(fans, "boxed", lambda rings, window: None)
    monkeypatch.setattr(drawing, "polygons", lambda rings: (rings.owners, None))
    assert shapely.area(assert_right(diagram)) == pytest.approx(shapely.area(joined), abs=1e-3)


def test_lines_within_rounding_of_each_other_are_snapped():
    ends = np.random.default_rng(0).integers(4, size=(60, 2, 2)) * 2.0**-52 + [[1, 1], [1.5, 1.25]]
    noded = overlay._noded(ends.reshape(-1, 2), np.arange(60).repeat(2))
    assert shapely.get_num_geometries(noded) < 10


@pytest.mark.parametrize(("seed", "fixed"), [(3, 0.1), (7, 0.25), (15, 2 / 11)])
def test_cells_that_all_meet_in_a_corner_of_the_domain_keep_their_sites(seed, fixed):
    p = np.random.default_rng(seed).uniform(0.1, 0.45, 200)
    table = np.roll(np.c_[np.full(200, fixed), p, 1 - fixed - p], seed // 4 % 3, axis=1)
    cells = dualflat.voronoi(dualflat.Categorical(3).points(table)).cells((0, 0, 1, 1))
    assert_tiling(cells, shapely.Polygon([(0, 0), (1, 0), (0, 1)]))
    assert shapely.contains_xy(cells, table[:, :2]).all()


def test_weights_that_leave_sites_a_sliver_of_rounding_still_tile():
    for seed in range(12):
        random = np.random.default_rng(seed)
        sites, shifts = random.integers(1, 6, (300, 2)) * 1e-9, random.integers(3, size=300) * 5e-19
        cells = dualflat.voronoi(PLANE.points(sites), additive=shifts).cells((0, 0, 6e-9, 6e-9))
        assert_tiling(cells, shapely.box(0, 0, 6e-9, 6e-9))


def test_weighted_polygons_that_locate_contradicts_are_renamed_or_refused(monkeypatch):
    diagram = dualflat.voronoi(PLANE.points([[0, 0], [2, 0], [4, 0]]), multiplicative=[1, 1.1, 1.2])
    true_chains, areas = drawing.chains, shapely.area(diagram.cells((-1, 1, 5, 2)))

    def mislabelled(*arguments):
        found = true_chains(*arguments)
        return found._replace(sides=(found.sides + 1) % 3)

    monkeypatch.setattr(drawing, "chains", mislabelled)
    assert shapely.area(diagram.cells((-1, 1, 5, 2))) == pytest.approx(areas)
    monkeypatch.setattr(drawing, "chains", lambda *given: true_chains(*given).pick(np.arange(1)))
    with pytest.raises(ValueError, match="cannot follow the boundary of cell"):
        diagram.cells((-1, 1, 5, 2))


@pytest.mark.parametrize("seed", [19, 28, 53])
def test_a_face_one_float_wide_along_the_frame_is_kept(seed):
    table = np.c_[1 + np.random.default_rng(seed).integers(0, 4, (9, 2)) * 2.0**-52, np.ones(9)]
    cells = dualflat.voronoi(dualflat.Categorical(3).points(table / table.sum(1)[:, None])).cells()
    assert_tiling(cells, shapely.box(*shapely.total_bounds(cells)))


@pytest.mark.parametrize(
    ("ys", "window"),
    [([0, 1e-25, -1e-25], (-5, -1, -3, 1)), ([0.3, 0.3, 0.1 + 0.2], (-5e4, 0, -3e4, 1))],
)
def test_a_cell_that_is_almost_a_half_plane_fills_a_window_deep_inside_it(ys, window):
    diagram = dualflat.voronoi(PLANE.points(np.c_[[0, 1, 1], ys]))
    assert shapely.area(diagram.cells(window)).tolist() == [shapely.box(*window).area, 0, 0]


@pytest.mark.parametrize("stated", [True, False])
def test_cells_fill_a_domain_that_is_only_the_range_of_a_gradient(stated):
    s, t = sympy.symbols("s t")
    psi = sum(sympy.log(1 + sympy.exp(z)) for z in (s, t, s + t))
    space = dualflat.Space.from_potential(psi, [s, t], time_limit=0)
    space = space if stated else replace(space, image=None)
    sites = space.points(np.random.default_rng(0).uniform(-2, 2, (8, 2)))
    cells = dualflat.voronoi(sites).cells((-0.5, -0.5, 2.5, 2.5), "eta")
    # The gradient's range is the sum of three segments, a hexagon of area 3.
    assert shapely.area(cells).sum() == pytest.approx(3, rel=1e-4)
    assert shapely.contains_xy(cells, sites.eta).all()


@pytest.mark.parametrize("reach", [1, 3, 10, 300])
def test_a_nearly_straight_weighted_wall_far_from_the_origin_is_drawn_in_theta(reach):
    mu = [100001.26247518529, 100000.31281116774, 99999.08283464605]
    sites = NORMAL(mu, [1.996137253604705, 1.40017100487829, 1.1696942701589876])
    weights = [-0.31635159, -0.00973205, 0.53160514], [1, 1 + 1e-12, 1]
    centre, half = np.array([49093, -0.245]), reach * np.array([28795, 0.144])
    window = (*(centre - half), *(centre + half))
    weighted = dualflat.voronoi(sites, "dual", *weights).cells(window, "theta")
    plain = dualflat.voronoi(sites, "dual", weights[0]).cells(window, "theta")
    assert np.allclose(shapely.area(weighted), shapely.area(plain), rtol=0, atol=1e-4 * half.prod())


def test_rings_that_cross_give_no_polygon_and_spare_the_other_cells():
    crossing = shapely.linearrings(
        [[[3, 7], [8, 2], [1, 5]], [[6, 6], [5, 6], [8, 8]], [[8, 7], [6, 8], [0, 0]]]
    )
    apart = [shapely.box(0, 0, 1, 1).exterior, shapely.box(2, 0, 3, 1).exterior]
    linework = np.array([shapely.multilinestrings(part) for part in (apart, crossing)])
    whole, twisted = rings._enclosed(linework)
    assert whole.area == 2
    assert twisted is None or not twisted.is_valid
