import numpy as np
import pytest
import shapely

import dualflat
from dualflat.diagrams import planar
from tests.diagrams.planar.brute import AWKWARD, COORDS, KINDS, assert_owners, assert_right, costs

PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()


def assert_sites_in_their_cells(diagram, window=None, coords="params"):
    cells = assert_right(diagram, window, coords, samples=100)
    assert shapely.intersects_xy(cells, diagram.sites.get(coords)[:, :2]).all()
    return cells


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", AWKWARD)
def test_every_site_keeps_its_cell(name, kind):
    assert_sites_in_their_cells(
        dualflat.voronoi(AWKWARD[name](np.random.default_rng(0), 200), kind)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("far", [1e6, 1e9])
def test_each_of_two_far_groups_is_drawn_right_close_up(far, kind):
    random = np.random.default_rng(0)
    mu = random.uniform(-10, 10, 100) + far * (np.arange(100) % 2)
    diagram = dualflat.voronoi(NORMAL(mu=mu, sigma=random.uniform(0.5, 3, 100)), kind)
    for centre in (0, far):
        assert_right(diagram, (centre - 12, 0, centre + 12, 4))


@pytest.mark.parametrize("kind", KINDS)
def test_coordinates_that_lose_the_cells_are_refused(kind):
    diagram = dualflat.voronoi(AWKWARD["timestamps"](np.random.default_rng(0), 100), kind)
    for draw in (planar.cells, planar.outlines):
        with pytest.raises(ValueError, match='in "eta": use coords="params"'):
            draw(diagram, coords="eta")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_sites_on_a_line_have_strips(count, kind):
    diagram = dualflat.voronoi(NORMAL(mu=np.arange(count), sigma=1), kind)
    for coords in COORDS:
        assert_sites_in_their_cells(diagram, None, coords)


def test_sites_on_a_line_but_for_rounding_have_strips():
    x = np.arange(30) * 0.1
    assert_sites_in_their_cells(dualflat.voronoi(PLANE.points(np.column_stack([x, x / 3 + 0.7]))))


def test_the_first_of_repeated_sites_has_the_cell():
    cells = dualflat.voronoi(PLANE.points([[0, 0], [2, 0], [0, 0]])).cells((0, 0, 4, 1))
    assert shapely.area(cells).tolist() == [1, 3, 0]


@pytest.mark.parametrize("spacing", [1, 0.1, 2.0**-30])
@pytest.mark.parametrize("rim", [0.5, -0.5, -1])
def test_a_grid_has_squares_even_where_the_window_runs_along_edges(spacing, rim):
    grid = np.stack(np.meshgrid(range(12), range(12)), axis=-1).reshape(-1, 2)
    window = np.array([-rim, -rim, 11 + rim, 11 + rim])
    cells = assert_right(dualflat.voronoi(PLANE.points(grid * spacing)), window * spacing)
    sides = (grid + 0.5).clip(*window[::2]) - (grid - 0.5).clip(*window[::2])
    assert shapely.area(cells) / spacing**2 == pytest.approx(sides.prod(axis=1), abs=1e-12)
    assert (shapely.get_num_coordinates(cells[((grid > 1) & (grid < 10)).all(axis=1)]) == 5).all()


@pytest.mark.parametrize("count", [*range(4, 21), 500])
def test_sites_on_a_circle_share_one_vertex(count):
    angles = 2 * np.pi * np.arange(count) / count
    diagram = dualflat.voronoi(PLANE.points(np.column_stack([np.cos(angles), np.sin(angles)])))
    corners = shapely.get_coordinates(assert_sites_in_their_cells(diagram, (-2, -2, 2, 2)))
    assert len(np.unique(corners[np.hypot(*corners.T) < 1], axis=0)) == 1


def test_sites_on_the_edge_of_the_domain():
    simplex = dualflat.Categorical(3).points([[1, 0, 0], [0.5, 0.5, 0], [0.2, 0.3, 0.5], [0, 0, 1]])
    for sites in (simplex, dualflat.Poisson(2).points([[0, 0], [0, 2], [3, 1], [1, 4]])):
        for coords in COORDS:
            assert_right(dualflat.voronoi(sites, "primal"), (-2, -2, 4, 4), coords)


def test_an_edge_that_returns_from_along_a_shore_is_kept():
    # Between far groups, a bisector passes through σ = 10⁶, which is next to θ₂ = 0.
    sites = NORMAL(mu=[-8, 999994, -2, 999995, -4], sigma=[2.65, 2.52, 3, 2.67, 2.15])
    assert_right(dualflat.voronoi(sites), None, "theta")


@pytest.mark.parametrize("seed", range(3))
def test_edges_closer_than_the_tolerance_misname_no_wide_cell(seed):
    diagram = dualflat.voronoi(AWKWARD["timestamps"](np.random.default_rng(seed), 200))
    assert_right(diagram, (-1e9, -3, 7e9, 0), "theta")


def test_curves_go_on_through_a_window_far_past_what_floats_follow():
    sites = NORMAL(mu=[0.34, 0.58, 0.12, -0.38, -0.2], sigma=[10, 1.2, 1.4e-4, 6e-4, 0.86])
    diagram, window = dualflat.voronoi(sites), shapely.box(-7e15, -2e16, 7e15, 0)
    y = np.random.default_rng(0).uniform(*np.reshape(window.bounds, (2, 2)), (300, 2))
    owners = costs(diagram, NORMAL.points(y, "theta")).argmin(axis=1)
    assert_owners(diagram.cells(window, "theta"), window, y, owners)


@pytest.mark.parametrize("size", [2, 1e6])
def test_tiny_cells_in_a_corner_of_the_simplex_survive_wide_windows(size):
    diagram = dualflat.voronoi(AWKWARD["tiny probabilities"](np.random.default_rng(0), 200))
    assert_sites_in_their_cells(diagram, (-size, -size, size, size))


def test_tiny_probabilities_are_followed_far_out_in_theta():
    sites = AWKWARD["tiny probabilities"](np.random.default_rng(0), 30)
    assert_right(dualflat.voronoi(sites), (-60, -60, 60, 60), "theta")


def test_an_edge_is_kept_though_floats_give_out_before_it_leaves_the_shore():
    sites = NORMAL(mu=[-8, 999994, -2, 999995, -4], sigma=[2.65, 2.52, 3, 2.67, 2.15])
    diagram, window = dualflat.voronoi(sites), shapely.box(-7e14, -6e8, 7e14, 0)
    y = np.random.default_rng(0).uniform(*np.reshape(window.bounds, (2, 2)), (300, 2))
    owners = costs(diagram, NORMAL.points(y, "theta")).argmin(axis=1)
    assert_owners(diagram.cells(window, "theta"), window, y, owners)
