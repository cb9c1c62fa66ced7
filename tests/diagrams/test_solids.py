"""Cells on a line and in three or more dimensions."""

import numpy as np
import pytest
import shapely
from scipy.spatial import ConvexHull, HalfspaceIntersection

import dualflat
from dualflat.polyhedral.hull import qhull
from tests.diagrams.exact_diagrams import functions, positive_points

RANDOM = np.random.default_rng(0)
SPACE = dualflat.Euclidean(3)


@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.parametrize("coords", ["params", "theta", "eta"])
@pytest.mark.parametrize(
    "space", [dualflat.Poisson(), dualflat.Geometric(), dualflat.Bernoulli()], ids=repr
)
def test_intervals_end_where_two_sites_are_equally_far(space, coords, kind):
    sites = space.points([0.5, 0.1, 0.9, 0.1, 0.3])
    cells, bounds = dualflat.voronoi(sites, kind).intervals(coords)
    assert (np.diff(sites.get(coords)[cells, 0]) > 0).all()
    assert sorted(cells) == [0, 1, 2, 4]
    assert np.array_equal(bounds[1:, 0], bounds[:-1, 1])
    breaks = space.points(bounds[1:, 0], coords)
    order = 1 if kind == "dual" else -1
    left, right = (
        dualflat.divergence(*(sites[c], breaks)[::order]) for c in (cells[:-1], cells[1:])
    )
    assert np.allclose(left, right, rtol=1e-9)


def test_close_rates_on_a_line_get_their_logarithmic_means_without_qhull(monkeypatch):
    monkeypatch.delattr(qhull, "qhull_mesh")
    rates = 3 + 1e-4 * np.random.default_rng(3).random(500)
    cells, bounds = dualflat.voronoi(dualflat.Poisson()(rates)).intervals()
    assert np.array_equal(cells, np.argsort(rates))
    gaps = np.diff(rates[cells])
    assert np.allclose(bounds[1:, 0], gaps / np.log1p(gaps / rates[cells[:-1]]), rtol=1e-9, atol=0)


def test_intervals_reach_the_ends_of_the_domain():
    assert dualflat.voronoi(dualflat.Bernoulli()(0.3)).intervals().bounds.tolist() == [[0, 1]]
    weighted = dualflat.voronoi(dualflat.Poisson()([1, 4]), additive=[9, 0]).intervals()
    assert (weighted.cells.tolist(), weighted.bounds.tolist()) == ([1], [[0, np.inf]])
    far = dualflat.voronoi(dualflat.Euclidean(1)([1e9 + 1, 1e9])).intervals()
    assert far.bounds.tolist() == [[-np.inf, 1e9 + 0.5], [1e9 + 0.5, np.inf]]


@pytest.mark.parametrize(("space", "count"), [(SPACE, 60), (dualflat.Poisson(4), 12)], ids=str)
def test_cells_in_a_box_match_scipys_intersection_of_half_spaces(space, count):
    sites, dim = space.points(np.random.default_rng(1).uniform(1, 2, (count, space.dim))), space.dim
    diagram, box = dualflat.voronoi(sites), [1] * dim + [2] * dim
    rows, volumes = functions(sites, "dual").astype(float), diagram.volumes(box)
    walls = np.r_[np.c_[-np.eye(dim), np.ones(dim)], np.c_[np.eye(dim), np.full(dim, -2)]]
    for cell in range(0, count, 3):
        others = (np.delete(rows, cell, 0) - rows[cell]) * np.r_[np.ones(dim), -1]
        corners = HalfspaceIntersection(np.r_[others, walls], sites.eta[cell]).intersections
        found = diagram.cell_vertices(cell, box)
        assert sorted(found.round(9).tolist()) == sorted(corners.round(9).tolist())
        assert volumes[cell] == pytest.approx(ConvexHull(corners).volume, rel=1e-9)
        normals, offsets = diagram.halfspaces(cell)
        assert np.flatnonzero((sites.eta @ normals.T <= offsets).all(axis=1)).tolist() == [cell]
        assert (found @ normals.T <= offsets + 1e-12).all()
    assert volumes.sum() == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 2, 1), (4, 1, 1), (1, 1, 1)])
@pytest.mark.parametrize("offset", [0, 5e8])
def test_the_cells_of_a_grid_are_unit_cubes(shape, offset):
    diagram = dualflat.voronoi(SPACE.points(np.indices(shape).reshape(3, -1).T + offset + 0.5))
    box = np.r_[0, 0, 0, shape] + offset
    assert np.allclose(diagram.volumes(box), 1, rtol=1e-12)
    assert (diagram.cell_vertices(0, box) - offset).tolist() == np.indices((2, 2, 2)).reshape(
        3, -1
    ).T.tolist()
    assert np.flatnonzero(diagram.volumes(np.r_[0, 0, 0, 1, 1, 1] + offset)).tolist() == [0]


@pytest.mark.parametrize("reach", [1, 1e6, 1e15])
def test_long_slanted_cells_keep_their_digits(reach):
    # Strips of height 2.5, which cross the box from side to side.
    sites = dualflat.Euclidean(2).points([[-k, 2 * k] for k in range(5)])
    volumes = dualflat.voronoi(sites).volumes([-reach, -reach - 20, reach, reach + 20])
    assert volumes[1:-1] == pytest.approx(5 * reach, rel=1e-12)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_few_cells_fill_a_box_in_six_dimensions(count):
    sites = dualflat.Euclidean(6).points(np.eye(count, 6) / 2)
    volumes = dualflat.voronoi(sites).volumes([-1] * 6 + [1] * 6)
    assert volumes.sum() == pytest.approx(64, rel=1e-12)
    assert volumes[0] == pytest.approx(volumes[1], rel=1e-12)


@pytest.mark.parametrize("scale", [1e-40, 1, 1e40])
def test_a_slanted_wall_cuts_a_corner_off_a_box_in_seven_dimensions(scale):
    sites = dualflat.Euclidean(7).points(np.outer([0, scale / 7], np.ones(7)))
    vertices = dualflat.voronoi(sites).cell_vertices(0, [0] * 7 + [scale] * 7)
    assert vertices / scale == pytest.approx(np.eye(8, 7)[::-1] / 2, rel=1e-15, abs=0)


def test_cells_whose_vertices_lie_very_far_out_fill_the_box():
    counts = np.random.default_rng(226).integers(1, 4, (9, 4))
    sites = positive_points(dualflat.Categorical(5), counts / 2)
    volumes = dualflat.voronoi(sites, "primal").volumes([0.25, 0, 0.25, 0, 0.5, 1, 0.625, 0.75])
    assert volumes.sum() == pytest.approx(0.25 * 0.375 * 0.75, rel=1e-12)


def test_a_box_is_cut_by_flat_sides_of_the_domain_and_refused_at_curved_ones():
    diagram = dualflat.voronoi(
        positive_points(dualflat.Categorical(4), RANDOM.uniform(0.2, 3, (8, 3)))
    )
    assert diagram.volumes([-1, 0, 0, 1, 1, 1]).sum() == pytest.approx(1 / 6)
    assert not diagram.volumes([2, 2, 2, 3, 3, 3]).any()
    diagram = dualflat.voronoi(
        dualflat.DiagonalNormal(2).points(RANDOM.uniform(0.5, 1, (6, 4)) + np.array([10, 0, 0, 0]))
    )
    assert diagram.volumes([10, 0, 121, 1, 11, 1, 123, 4]).sum() == pytest.approx(6)
    with pytest.raises(ValueError, match="box: crosses a curved edge"):
        diagram.volumes([10, 0, 100, 0, 11, 1, 123, 4])
    with pytest.raises(ValueError, match="box: needs 8 numbers"):
        diagram.volumes([0, 1])


@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.parametrize(("space", "offset"), [(SPACE, 1e7), (dualflat.Poisson(12), 0)], ids=str)
def test_a_slice_shows_the_cells_that_hold_its_points(space, offset, kind):
    random = np.random.default_rng(2)
    sites = space.points(random.uniform(1, 2, (200, space.dim)) + offset)
    diagram = dualflat.voronoi(sites, kind)
    section = diagram.slice(sites[0], *random.uniform(-0.4, 0.4, (2, space.dim)))
    cells, trials = section.cells((-1, -1, 1, 1)), random.uniform(-1, 1, (200, 2))
    assert shapely.area(cells).sum() == pytest.approx(4)
    assert shapely.contains_xy(cells[diagram.locate(section.points(trials))], *trials.T).all()


def test_of_two_mirror_images_the_first_has_the_cell_in_the_mirror():
    diagram = dualflat.voronoi(SPACE.points([[4, 0, 0], [0, 0, 1], [0, 0, -1]]))
    cells = diagram.slice([0, 0, 0], [1, 0, 0], [0, 1, 0]).cells((0, 0, 4, 1))
    assert shapely.area(cells).tolist() == [2.125, 1.875, 0]
    with pytest.raises(ValueError, match="must span a plane"):
        diagram.slice([0, 0, 0], [1, 2, 0], [2, 4, 0])
