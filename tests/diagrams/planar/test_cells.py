import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.diagrams import planar
from tests.diagrams.planar.brute import (
    COORDS,
    KINDS,
    SPACES,
    assert_owners,
    assert_right,
    assert_tiling,
    costs,
    some_sites,
)

NORMAL = dualflat.Normal()
STAR = shapely.Polygon(
    [(-2, 0.1), (0, 1), (2, -0.5), (1, 2), (2.5, 3.5), (-1, 2.5)], [[(0, 1.5), (0.5, 1.5), (0, 2)]]
)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SPACES)
def test_cells_agree_with_brute_force_in_all_coordinates(name, kind):
    diagram = dualflat.voronoi(some_sites(name, 20), kind)
    for coords in COORDS:
        assert not shapely.is_empty(assert_right(diagram, None, coords, samples=100)).any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["normal", "poisson", "exponential", "categorical"])
def test_windows_may_be_far_larger_than_the_sites_and_the_domain(name, kind):
    diagram = dualflat.voronoi(some_sites(name, 12), kind)
    for coords in COORDS:
        for size in (30, 1e6):
            assert_right(diagram, (-size, -size, size, size), coords, samples=100)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "window",
    [
        STAR,
        STAR.union(shapely.box(4, 1, 5, 2)),
        (50, 1, 60, 2),
        (0, 1, 1e-9, 1 + 1e-9),
        (-1e-3, 0, 1e-3, 1e4),
    ],
)
def test_windows_may_have_any_shape_and_place(window, kind):
    assert_right(dualflat.voronoi(some_sites("normal", 200), kind), window)


@pytest.mark.parametrize("window", [None, (-1, 0.5, 1, 2), STAR])
@pytest.mark.parametrize(("kind", "coords"), [("dual", "eta"), ("primal", "theta")])
def test_many_straight_cells_agree_with_brute_force(window, kind, coords):
    if kind == "primal" and window is not None:
        window = shapely.transform(STAR if window is STAR else shapely.box(*window), lambda y: -y)
    assert_right(dualflat.voronoi(some_sites("normal", 800), kind), window, coords, samples=100)


@pytest.mark.parametrize("count", [3, 30, 600])
@pytest.mark.parametrize("bounds", [(-1.2, -1.2, 1.2, 1.2), (0.1, 0, 0.3, 1), (-1e6, -9, 1e6, 9)])
def test_a_box_cuts_the_same_cells_as_the_polygon_with_its_corners(count, bounds):
    diagram = dualflat.voronoi(some_sites("euclidean", count))
    cells, others = assert_right(diagram, bounds, samples=50), diagram.cells(shapely.box(*bounds))
    assert shapely.area(cells) == pytest.approx(shapely.area(others), rel=1e-9)


def test_a_hole_in_the_window_may_lie_within_one_cell():
    diagram = dualflat.voronoi(dualflat.Euclidean(2).points([[0, 0], [2, 0], [5, 0]]))
    window = shapely.box(-1, -1, 6, 1) - shapely.box(2, 0, 3, 0.5)
    assert shapely.area(diagram.cells(window)).tolist() == [4, 4.5, 5]


def test_a_window_outside_the_domain_has_empty_cells():
    diagram = dualflat.voronoi(some_sites("normal", 5))
    for window, coords in [((0, -2, 1, -1), "params"), ((5, 0, 6, 1), "eta")]:
        assert [cell.wkt for cell in diagram.cells(window, coords)] == ["POLYGON EMPTY"] * 5


def test_cells_fill_the_simplex_and_the_parabola():
    for kind in KINDS:
        cells = dualflat.voronoi(some_sites("categorical", 30), kind).cells((-1, -1, 2, 2))
        assert shapely.area(cells).sum() == pytest.approx(1 / 2, rel=1e-12)
        cells = dualflat.voronoi(some_sites("normal", 30), kind).cells((-3, -1, 3, 4), "eta")
        assert shapely.area(cells).sum() == pytest.approx(32 / 3, rel=3e-5)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5, 1e-7])
def test_a_curve_keeps_within_the_tolerance_of_its_closed_form(tolerance):
    # KL(x‖N(0, 1)) = KL(x‖N(0, 2)) on the half circle μ² + σ² = 8 log(2) / 3.
    diagram = dualflat.voronoi(NORMAL(mu=0, sigma=[1, 2]))
    ring = shapely.get_coordinates(diagram.cells((-2, 0, 2, 4), tolerance=tolerance)[0])
    middles = (ring[1:] + ring[:-1]) / 2
    gaps = np.sqrt(8 * np.log(2) / 3) - np.hypot(*middles[middles[:, 1] > 0].T)
    assert tolerance / 5 < np.abs(gaps).max() <= 4 * tolerance


@pytest.mark.parametrize("kind", KINDS)
def test_additive_weights_hide_and_displace_sites(kind):
    sites = some_sites("normal", 40)
    diagram = dualflat.voronoi(sites, kind, np.random.default_rng(0).uniform(0, 1, 40))
    for coords in COORDS:
        cells = assert_right(diagram, None, coords)
        assert len(diagram.hidden) and shapely.is_empty(cells[diagram.hidden]).all()


def test_farthest_site_and_higher_order_cells():
    sites = some_sites("normal", 12)
    assert_right(dualflat.voronoi(sites, farthest=True), (-9, 0, 9, 9))
    diagram, window = dualflat.voronoi(sites, order=2), shapely.box(-4, 0, 4, 4)
    cells, y = diagram.cells(window), some_sites("normal", 300, seed=1)
    assert_tiling(cells, window)
    assert_owners(cells, window, y.params, costs(diagram, y)[:, diagram.subsets].sum(2).argmin(1))


def test_a_slice_is_clipped_to_the_domain():
    diagram = dualflat.voronoi(dualflat.Poisson(3).points(np.random.default_rng(0).random((30, 3))))
    section, window = diagram.slice([0, 0, 1], [1, 0, -1], [0, 1, -1]), shapely.box(-1, -1, 2, 2)
    cells, y = section.cells(window), np.random.default_rng(1).dirichlet([1, 1, 1], 300)[:, :2]
    assert_tiling(cells, shapely.Polygon([(0, 0), (1, 0), (0, 1)]))
    assert_owners(cells, window, y, costs(diagram, section.points(y)).argmin(axis=1))


def test_an_angle_repeats_its_cells():
    sites = dualflat.VonMises()(mu=[-3, -1, 1, 2.5], kappa=2)
    for kind in KINDS:
        assert_right(dualflat.voronoi(sites, kind), (-7, 0, 7, 4))


def test_a_potential_on_a_disc_without_a_closed_dual():
    sites = some_sites("disc", 8)
    assert_right(dualflat.voronoi(sites), (-1.05, -1.05, 1.05, 1.05), samples=100)


@pytest.mark.parametrize("coords", ["params", "theta"])
def test_outlines_of_many_small_cells_keep_to_the_tolerance(coords):
    diagram = dualflat.voronoi(some_sites("normal", 2000))
    xy, offsets, owners = planar.outlines(diagram, None, coords, 5e-4)
    low, high = np.reshape(planar.default_window(diagram, coords), (2, 2))
    exact = shapely.transform(diagram.cells(None, coords), lambda y: (y - low) / (high - low))
    ring = np.repeat(np.arange(len(owners)), np.diff(offsets))
    drawn = shapely.linestrings((xy - low) / (high - low), indices=ring)
    # Where a curve meets the frame at a slant, the corner slides farther than the curve strays.
    inner = shapely.contains_properly(shapely.box(0, 0, 1, 1), exact)
    alone = (inner & (np.bincount(owners) == 1))[owners]
    gaps = shapely.hausdorff_distance(drawn[alone], shapely.boundary(exact[owners[alone]]))
    assert alone.sum() > 1900 and gaps.max() < 5e-4


@pytest.mark.parametrize("name", ["euclidean", "normal"])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 60)])
def test_outlines_enclose_the_areas_of_the_cells(name, weights):
    diagram = dualflat.voronoi(some_sites(name, 60), multiplicative=weights)
    xy, offsets, owners = planar.outlines(diagram)
    turns = np.r_[0, np.cumsum(xy[:-1, 0] * xy[1:, 1] - xy[1:, 0] * xy[:-1, 1])]
    areas = np.bincount(owners, turns[offsets[1:] - 1] - turns[offsets[:-1]], 60) / 2
    assert (np.diff(owners) >= 0).all()
    assert areas == pytest.approx(shapely.area(diagram.cells()), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": (0, 0, 1)}, "window: must be four finite numbers"),
        ({"window": (0, 0, np.nan, 1)}, "window: must be four finite numbers"),
        ({"window": (1, 0, 0, 1)}, "window: needs x0 < x1"),
        ({"window": (0, 0, 1e200, 1)}, "window: must lie within"),
        ({"window": shapely.Point(0, 1)}, "window: must be a polygon"),
        ({"window": shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])}, "Self-intersection"),
        ({"coords": "mu"}, "coords: must be one of"),
        ({"tolerance": 0}, "tolerance: must be a number from"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        dualflat.voronoi(some_sites("normal", 3)).cells(**options)


def test_other_dimensions_point_to_intervals_and_slices():
    for dim, way in [(1, "intervals"), (3, "slice")]:
        with pytest.raises(ValueError, match=way):
            dualflat.voronoi(dualflat.Euclidean(dim).points(np.eye(dim))).cells()


@given(
    sites=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12),
    corners=st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=3, max_size=6),
)
def test_windows_may_run_through_vertices_and_along_edges(sites, corners):
    window = shapely.multipoints(np.array(corners) / 2).convex_hull.union(shapely.box(1, 1, 2, 3))
    window = shapely.multipolygons([p for p in shapely.get_parts(window) if p.area])
    assert_right(dualflat.voronoi(dualflat.Euclidean(2).points(sites)), window, samples=50)


@given(
    name=st.sampled_from(["euclidean", "normal", "poisson", "exponential"]),
    kind=st.sampled_from(KINDS),
    coords=st.sampled_from(COORDS),
    steps=st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=15),
    scale=st.sampled_from([1e-9, 0.1, 1, 1e9]),
)
def test_lattice_sites_tile_at_every_scale(name, kind, coords, steps, scale):
    diagram = dualflat.voronoi(SPACES[name][0]().points(np.array(steps) * scale), kind)
    cells = assert_right(diagram, None, coords, samples=50)
    assert np.flatnonzero(shapely.is_empty(cells)).tolist() == diagram.hidden.tolist()
