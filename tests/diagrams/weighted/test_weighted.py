import itertools
import pickle

import numpy as np
import pytest
import shapely

import dualflat
from tests.diagrams.planar.brute import (
    AWKWARD,
    COORDS,
    KINDS,
    SPACES,
    assert_owners,
    assert_right,
    assert_tiling,
    costs,
    some_sites,
)
from tests.diagrams.weighted.brute import assert_vertices_tie, pairs, touching, weighted

PLANE = dualflat.Euclidean(2)
WIDE = (-20, -20, 20, 20)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SPACES)
def test_cells_and_structure_agree_with_brute_force(name, kind):
    for additive, systems in [(0, ["params"]), (0.3, ["theta", "eta"])]:
        diagram = weighted(some_sites(name, 12), kind, additive)
        assert_vertices_tie(diagram)
        points = some_sites(name, 100, seed=1)
        assert (diagram.locate(points) == costs(diagram, points).argmin(axis=1)).all()
        for coords in systems:
            cells = assert_right(diagram, None, coords, samples=100)
            assert shapely.is_empty(cells[diagram.hidden]).all()
            assert touching(cells) <= pairs(diagram)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_sites_keep_their_cells(name, kind):
    diagram = weighted(AWKWARD[name](np.random.default_rng(0), 40), kind)
    assert not len(diagram.hidden)
    assert not shapely.is_empty(assert_right(diagram, samples=100)).any()


@pytest.mark.parametrize("additive", [0, 0.1])
@pytest.mark.parametrize("name", ["euclidean", "categorical"])
def test_neighbours_and_hidden_sites_are_those_of_the_whole_picture(name, additive):
    for seed in range(3):
        diagram = weighted(some_sites(name, 25, seed), additive=additive, seed=seed)
        cells = diagram.cells((-1e3, -1e3, 1e3, 1e3) if name == "euclidean" else (0, 0, 1, 1))
        assert touching(cells) == pairs(diagram)
        assert np.flatnonzero(shapely.is_empty(cells)).tolist() == diagram.hidden.tolist()


def test_the_counts_of_faces_obey_eulers_relation():
    diagram = weighted(some_sites("euclidean", 100))
    cells = diagram.cells((-1e3, -1e3, 1e3, 1e3))
    vertices, arcs, _ = diagram.f_vector
    pieces = shapely.get_parts(cells)
    holes = shapely.get_rings(pieces).size - pieces.size  # One for each component of the arcs.
    loops = arcs - 3 * vertices // 2
    assert vertices + loops - arcs + len(pieces) == 1 + holes
    assert all(np.less_equal(diagram.f_vector, diagram.upper_bound))


@pytest.mark.parametrize("weight", [1.5, 4, 1e6, 1e16])
def test_two_sites_give_the_circle_of_apollonius(weight):
    diagram = dualflat.voronoi(PLANE.points([[3, 0], [0, 0]]), multiplicative=[1, weight])
    outer, disc = diagram.cells(WIDE)
    centre, radius = -3 / (weight - 1), 3 * weight**0.5 / (weight - 1)
    ring = shapely.get_coordinates(disc)
    assert np.hypot(ring[:, 0] - centre, ring[:, 1]) == pytest.approx(radius, rel=1e-12)
    assert disc.area == pytest.approx(np.pi * radius**2, rel=1e-2)
    assert (len(outer.interiors), diagram.f_vector) == (1, (0, 1, 2))


def test_a_disc_cuts_a_strip_in_two():
    sites = PLANE.points([[0, 0], [-2, 0], [2, 0], [0, 0]])
    diagram = dualflat.voronoi(sites, additive=[0, 0, 0, -2], multiplicative=[1, 1, 1, 2])
    assert shapely.get_num_geometries(assert_right(diagram, WIDE)).tolist() == [2, 1, 1, 1]
    assert diagram.f_vector == (4, 8, 4)


def test_discs_across_strips_have_quadratic_size():
    steps = np.arange(1, 16)
    sites = np.vstack([np.outer(steps, [0, 0.01]), np.outer(steps, [1, 0])])
    diagram = dualflat.voronoi(PLANE.points(sites), multiplicative=np.r_[steps**0, 16 * steps**2])
    assert diagram.f_vector[0] == 2 * 14 * 15
    assert_right(diagram, (-1, -1, 16, 1))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["euclidean", "normal", "poisson"])
def test_straight_and_nearly_straight_edges_lie_beside_curved_ones(name, kind):
    sites = some_sites(name, 5)
    for coords in COORDS:
        assert_right(dualflat.voronoi(sites, kind, None, [1.5, 1, 1, 1, 1]), None, coords, 100)
    sites = some_sites(name, 20)
    nearly = dualflat.voronoi(sites, kind, None, 1 + 1e-12 * (np.arange(20) % 2))
    plain = dualflat.voronoi(sites, kind)
    assert pairs(plain) <= pairs(nearly)
    areas = shapely.area(plain.cells())
    assert shapely.area(assert_right(nearly)) == pytest.approx(areas, abs=1e-4 * areas.sum())


def test_equal_weights_give_the_unweighted_diagram():
    sites = some_sites("normal", 20)
    cells = dualflat.voronoi(sites, multiplicative=[3] * 20).cells()
    assert shapely.equals_exact(cells, dualflat.voronoi(sites).cells(), 0).all()


@pytest.mark.parametrize("name", ["euclidean", "normal", "poisson"])
def test_of_equal_sites_the_lightest_has_the_cell(name):
    sites = some_sites(name, 3)[[0, 0, 0, 1, 2]]
    diagram = dualflat.voronoi(sites, multiplicative=[2, 1, 3, 1.5, 0.7])
    assert diagram.hidden.tolist() == [0, 2]
    assert shapely.is_empty(assert_right(diagram)).tolist() == [True, False, True, False, False]
    assert dualflat.voronoi(sites[:2], multiplicative=[2, 1]).hidden.tolist() == [0]


def test_on_a_line_too_the_lightest_of_equal_sites_has_the_cell():
    diagram = dualflat.voronoi(dualflat.Euclidean(1).points([1, 3, 1]), multiplicative=[3, 1, 1])
    assert (diagram.intervals().cells.tolist(), diagram.hidden.tolist()) == ([2, 1], [0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mean", [0, 1.7e9])
def test_a_copy_that_is_barely_heavier_is_hidden(kind, mean):
    sites = dualflat.Normal()(mu=mean + np.array([1, 1, 1, 1]), sigma=[3, 2, 2, 1])
    diagram = dualflat.voronoi(sites, kind, multiplicative=1 + 1e-12 * np.array([1, 1, 0, 1]))
    assert diagram.hidden.tolist() == [1]
    assert shapely.is_empty(assert_right(diagram)).tolist() == [False, True, False, False]


@pytest.mark.parametrize("seed", [1, 23])
def test_a_grid_of_timestamps_with_barely_heavier_copies_tiles(seed):
    random = np.random.default_rng(seed)
    sites = dualflat.Normal().points(random.integers(1, 4, (30, 2)) + np.array([1.7e9, 0]))
    diagram = dualflat.voronoi(sites, multiplicative=1 + 1e-12 * random.integers(2, size=30))
    assert np.count_nonzero(shapely.area(assert_right(diagram))) == 30 - len(diagram.hidden) == 9


def test_equal_sites_with_both_weights_give_rings():
    sites = PLANE.points([[0, 0]] * 3)
    diagram = dualflat.voronoi(sites, additive=[0, 0.5, 2.5], multiplicative=[3, 2, 1])
    areas = shapely.area(assert_right(diagram, (-3, -3, 3, 3)))
    assert areas == pytest.approx([np.pi, 3 * np.pi, 36 - 4 * np.pi], rel=1e-4)
    assert diagram.neighbors.tolist() == [[0, 1], [1, 2]]


def test_a_vertex_far_closer_to_the_edge_than_eta_can_tell():
    # Between the two heavy sites, the light one wins only once −log σ outweighs its handicap.
    sites = dualflat.Normal()(mu=[-1, 1, 0], sigma=1)
    diagram = dualflat.voronoi(sites, additive=[0, 0, 100], multiplicative=[2, 2, 1])
    assert diagram.neighbors.tolist() == [[0, 1], [0, 2], [1, 2]]
    lowest = diagram.vertices.params[diagram.vertices.params[:, 1].argmin()]
    assert lowest[1] == pytest.approx(np.exp(-99.5), rel=1e-9, abs=0)


def test_the_domain_can_cut_a_closed_curve_into_arcs():
    sites = dualflat.Categorical(3).points([[1 / 3] * 3] * 2)
    for handicap, counts in [(0.2, (0, 1, 2)), (1.09, (0, 3, 2)), (1.1, (0, 0, 1))]:
        diagram = dualflat.voronoi(sites, additive=[0, handicap], multiplicative=[2, 1])
        assert diagram.f_vector == counts  # D is at most log 3 = 1.0986, at the corners.
        cell = assert_right(diagram, (0, 0, 1, 1))[1]
        assert np.count_nonzero(shapely.area(shapely.get_parts(cell))) == counts[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "space", [dualflat.Euclidean(1), dualflat.Poisson(), dualflat.Exponential()]
)
def test_a_line_has_intervals(space, kind):
    diagram = weighted(space.points(np.random.default_rng(0).uniform(0.5, 9, 15)), kind, 0.05)
    cells, bounds = diagram.intervals()
    x = np.geomspace(1e-3, 1e3, 2000)
    found = cells[np.searchsorted(bounds[1:, 0], x)]
    assert (found == costs(diagram, space.points(x)).argmin(axis=1)).all()
    assert len(cells) <= 2 * 15 - 1 and set(cells) | set(diagram.hidden) == set(range(15))
    assert_vertices_tie(diagram)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "space", [dualflat.Euclidean(3), dualflat.Poisson(3), dualflat.Euclidean(4)]
)
def test_slices_show_neighbours_in_more_dimensions(space, kind):
    random = np.random.default_rng(0)
    diagram = weighted(space.points(random.uniform(1, 3, (14, space.dim))), kind)
    assert_vertices_tie(diagram)
    assert all(np.less_equal(diagram.f_vector, diagram.upper_bound))
    window, y = shapely.box(-0.4, -0.4, 0.4, 0.4), random.uniform(-0.4, 0.4, (200, 2))
    for origin in diagram.sites[:3]:
        section = diagram.slice(origin, *random.uniform(-1, 1, (2, space.dim)))
        cells = section.cells(window)
        assert_tiling(cells, window)
        assert_owners(cells, window, y, costs(diagram, section.points(y)).argmin(axis=1))
        assert touching(cells) <= pairs(diagram)


def test_spheres_meet_in_circles_without_vertices():
    sites = dualflat.Euclidean(3).points([[0, 0, 0], [1, 0.1, 0], [1, -0.1, 0], [-9, 0, 0]])
    diagram = dualflat.voronoi(sites, multiplicative=[1, 4, 4, 100])
    assert diagram.neighbors.tolist() == [[0, 1], [0, 2], [0, 3], [1, 2]]
    assert (diagram.f_vector, diagram.faces(1)) == ((0, 1, 4, 4), [(0, 1, 2)])


def test_in_space_the_f_vector_counts_sets_of_cells():
    # The heavy site's cell pierces the slab of site 0, and leaves a rim on each of its sides.
    sites = dualflat.Euclidean(3).points([[0, 0, 0], [-2, 0, 0], [2, 0, 0], [0, 0, 0]])
    diagram = dualflat.voronoi(sites, additive=[0, 0, 0, -2], multiplicative=[1, 1, 1, 2])
    assert diagram.faces(1) == [(0, 1, 3), (0, 2, 3)]
    assert diagram.f_vector == (0, *(len(diagram.faces(dim)) for dim in (1, 2)), 4) == (0, 2, 5, 4)


def test_vertices_are_all_the_triple_points_that_no_site_beats():
    diagram = weighted(some_sites("euclidean", 12), additive=0.05)
    p, w, a = diagram.sites.params, diagram.multiplicative, diagram.additive
    rows = np.column_stack([w / 2, -w[:, None] * p, w * (p**2).sum(axis=1) / 2 + a])
    expected = []
    for triple in itertools.combinations(range(12), 3):
        # Two equations, linear in (|x|², x): solve for x as base + |x|² step.
        system = np.diff(rows[[*triple]], axis=0)
        step, base = np.linalg.solve(system[:, 1:3], -system[:, ::3]).T
        squares = np.roots([step @ step, 2 * step @ base - 1, base @ base])
        for x in base + squares[np.isreal(squares)].real[:, None] * step:
            if (rows @ [x @ x, *x, 1]).argmin() in triple:
                expected.append(x.tolist())
    assert sorted(diagram.vertices.params.tolist()) == pytest.approx(np.array(sorted(expected)))


def test_a_diagram_pickles_and_checks_itself():
    diagram = weighted(some_sites("normal", 10))
    diagram.check()
    assert shapely.equals_exact(
        pickle.loads(pickle.dumps(diagram)).cells(), diagram.cells(), 0
    ).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 0, 2], "row 1: must be positive"),
        ([1, 2, np.inf], "row 2: must be finite"),
        ([1, 2], "needs 3"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=f"multiplicative.*{message}"):
        dualflat.voronoi(some_sites("normal", 3), multiplicative=weights)


def test_curved_cells_refuse_what_only_polyhedra_have():
    diagram = weighted(some_sites("euclidean", 5))
    for ask in (
        lambda: diagram.delaunay,
        lambda: diagram.halfspaces(0),
        lambda: diagram.volumes((0, 0, 1, 1)),
        lambda: diagram.cell_vertices(0, (0, 0, 1, 1)),
    ):
        with pytest.raises(ValueError, match="multiplicative weights"):
            ask()
