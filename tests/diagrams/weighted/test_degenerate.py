"""Tangencies, curves through one point and near misses, which exact signs must tell apart."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from tests.diagrams.planar.brute import KINDS, SPACES, assert_right
from tests.diagrams.weighted import circles
from tests.diagrams.weighted.brute import pairs, touching

PLANE = dualflat.Euclidean(2)
LATTICES = st.lists(st.tuples(*[st.integers(1, 4)] * 3, st.integers(0, 1)), min_size=2, max_size=10)


def assert_structure(sites, additive, multiplicative):
    diagram = dualflat.voronoi(PLANE.points(sites), "dual", additive, multiplicative)
    neighbors, vertices, f_vector = circles.structure(
        diagram.sites.params, diagram.additive.tolist(), diagram.multiplicative.tolist()
    )
    assert sorted(pairs(diagram)) == neighbors
    assert (sorted(diagram.faces(0)), diagram.f_vector) == (vertices, f_vector)
    return diagram


@given(rows=LATTICES, step=st.sampled_from([1, 0.1, 2.0**-30]), offset=st.sampled_from([0, 1e9]))
def test_lattices_have_the_structure_of_their_exact_circles(rows, step, offset):
    table = np.array(rows[:7], float)
    assert_structure(step * (table[:, :2] + offset), step**2 * table[:, 3], table[:, 2])


def test_tangent_circles_are_no_neighbours():
    # The discs round ±2 with radius 2 touch at the origin.
    sites = PLANE.points([[0, 0], [-1, 0], [1, 0]])
    diagram = dualflat.voronoi(sites, additive=[1, 0, 0], multiplicative=[1, 2, 2])
    cells = assert_right(diagram, (-5, -5, 5, 5))
    assert shapely.area(cells[1:]) == pytest.approx(4 * np.pi, rel=1e-4)
    assert diagram.neighbors.tolist() == [[0, 1], [0, 2]]
    assert diagram.vertices.params == pytest.approx(np.zeros((1, 2)), abs=1e-6)


@pytest.mark.parametrize(("change", "f_vector"), [(1, (2, 3, 3)), (-1, (0, 2, 3))])
def test_one_rounding_makes_tangent_circles_cross_or_part(change, f_vector):
    sites, additive = [[0, 0], [-1, 0], [1, 0]], [1 + change * 2.0**-52, 0, 0]
    diagram = assert_structure(sites, additive, [1, 2, 2])
    assert diagram.f_vector == f_vector
    assert shapely.area(assert_right(diagram, (-5, -5, 5, 5))[1:]) == pytest.approx(4 * np.pi, 1e-4)


@pytest.mark.parametrize(("shift", "walls"), [(1e-40, 1), (0, 0), (-1e-40, 0)])
@pytest.mark.parametrize("name", ["euclidean", "normal", "poisson", "gamma"])
def test_a_heavier_copy_has_a_cell_if_it_is_favoured_at_all(name, shift, walls):
    sites = SPACES[name][0]().points([[1.5, 2.5]] * 2)
    diagram = dualflat.voronoi(sites, additive=[shift, 0], multiplicative=[1, 2])
    assert (len(diagram.neighbors), len(diagram.hidden)) == (walls, 1 - walls)


def test_many_curves_through_one_point_make_one_vertex():
    sites = np.array([[5, 0], [3, 4], [-4, 3], [-10, 0], [-6, -8], [0, -5], [16, -12]]) / 4
    sites[3:5] /= 2
    weights = np.array([4, 5, 4, 6, 4, 7, 1])
    diagram = assert_structure(sites, 20 - weights * (sites**2).sum(axis=1) / 2, weights)
    (central,) = np.flatnonzero(np.hypot(*diagram.vertices.params.T) < 1e-3)
    assert len(diagram.faces(0)[central]) > 4
    assert touching(assert_right(diagram, (-1e2, -1e2, 1e2, 1e2))) == pairs(diagram)


@pytest.mark.parametrize("count", [4, 7, 12])
def test_curves_that_miss_one_point_by_rounding_still_tile(count):
    angles, radii = 2 * np.pi * np.arange(count) / count, 1 + np.arange(count) % 3 / 64
    sites = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    diagram = assert_structure(sites, np.zeros(count), radii**-2)
    assert touching(assert_right(diagram, (-1e4, -1e4, 1e4, 1e4))) <= pairs(diagram)
    assert_right(diagram, (-2, -2, 2, 2))


@pytest.mark.parametrize(("change", "vertices"), [(-1, 0), (0, 1), (1, 2)])
def test_curves_of_normals_touch_exactly(change, vertices):
    # On the axis the heavy sites cost 1 + 2 f(σ) and the light one a + f(σ), with f least at 0.
    sites = dualflat.Normal()(mu=[-1, 1, 0], sigma=1)
    diagram = dualflat.voronoi(sites, "dual", [0, 0, 1 + change * 2.0**-52], [2, 2, 1])
    assert ((0, 1) in pairs(diagram)) == (change > 0)
    assert diagram.vertices.params == pytest.approx(np.tile([0, 1], (vertices, 1)), abs=1e-7)
    assert touching(assert_right(diagram, (-5, 0, 5, 5))) <= pairs(diagram)


@given(
    name=st.sampled_from(["euclidean", "normal", "poisson", "exponential"]),
    kind=st.sampled_from(KINDS),
    rows=LATTICES,
)
def test_lattice_sites_with_whole_weights_tile(name, kind, rows):
    table = np.array(rows, float)
    diagram = dualflat.voronoi(
        SPACES[name][0]().points(table[:, :2]), kind, table[:, 3], table[:, 2]
    )
    cells = assert_right(diagram, (0, 0, 6, 6), samples=50)
    assert touching(cells) <= pairs(diagram)


@pytest.mark.parametrize("weight", [3, 4])
def test_a_circle_that_touches_a_straight_wall_keeps_its_cell(weight):
    sites = dualflat.Euclidean(2).points([[2, 3], [3, 2], [4, 2], [4, 4]])
    diagram = dualflat.voronoi(sites, additive=[0, 1, 1, 1], multiplicative=[1, 1, 2, weight])
    assert_right(diagram, (0, 0, 6, 6))
    assert pairs(diagram) == {(0, 1), (0, 3), (1, 2), (1, 3), (2, 3)}


def test_wedges_that_meet_within_rounding_keep_their_sites():
    angles = 2 * np.pi * np.arange(150) / 150
    sites = 3 + 1.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    weights = 1 + 1e-12 * np.random.default_rng(0).integers(2, size=150)
    diagram = dualflat.voronoi(PLANE.points(sites), multiplicative=weights)
    assert shapely.intersects_xy(assert_right(diagram, (-500, -500, 700, 600)), *sites.T).all()


@pytest.mark.parametrize("space", [dualflat.Euclidean(2), dualflat.Normal(), dualflat.Gamma()])
@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_a_tie_in_the_very_middle_of_the_window_does_not_take_it(space, kind):
    diagram = dualflat.voronoi(space.points([[2, 3], [2, 3]]), kind, multiplicative=[2, 1])
    assert diagram.hidden.tolist() == [0]
    assert [cell.area for cell in diagram.cells((1, 2, 3, 4))] == [0, 4]
