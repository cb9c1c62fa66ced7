"""Multiplicative weights on sites that span many orders of magnitude."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import shapely
import sympy

import dualflat
from dualflat.diagrams.planar import default_window
from tests.diagrams.planar.brute import AWKWARD, assert_owners, assert_right, costs
from tests.diagrams.weighted import circles
from tests.diagrams.weighted.brute import assert_vertices_tie, pairs, touching

WEIGHTS = {
    "alike": lambda random, n: random.uniform(0.5, 2, n),
    "whole": lambda random, n: random.integers(1, 3, n).astype(float),
    "wide": lambda random, n: 10 ** random.uniform(-3, 3, n),
}


@pytest.mark.parametrize(
    ("name", "kind", "count", "weights", "seed"),
    [
        ("tiny probabilities", "dual", 200, "whole", 32),
        ("two groups", "primal", 4, "wide", 46),
        ("wide sigmas", "dual", 200, "alike", 12),
        ("close sites", "dual", 8, "whole", 71),
        ("wide sigmas", "primal", 40, "alike", 372),
    ],
)
def test_cells_agree_with_brute_force(name, kind, count, weights, seed):
    random = np.random.default_rng(seed)
    random.integers(4, size=3)
    sites = AWKWARD[name](random, count)
    drawn = {key: draw(random, count) for key, draw in WEIGHTS.items()}
    diagram = dualflat.voronoi(sites, kind, multiplicative=drawn[weights])
    for coords in ["params", "theta"][: 1 + (name == "tiny probabilities")]:
        assert_right(diagram, None, coords)
    assert all(len(cells) == 3 for cells in diagram.faces(0))


def test_small_cells_in_far_groups_do_not_meet():
    sites = dualflat.Normal()(mu=[0.2, 1e6 + 9.01, -7.1, 1e6 + 8.97], sigma=[1.3, 1.56, 2.6, 1.52])
    diagram = dualflat.voronoi(sites, "primal", multiplicative=[1.32, 0.54, 1.63, 1.31])
    assert diagram.neighbors.tolist() == [[0, 1], [0, 2], [1, 3]]
    assert not len(diagram.vertices)
    assert_right(diagram)


def test_a_line_that_grazes_the_domain_keeps_both_its_vertices():
    random = np.random.default_rng(1)
    sites = AWKWARD["wide sigmas"](random, 12)
    diagram = dualflat.voronoi(sites, multiplicative=WEIGHTS["alike"](random, 12))
    assert [6, 10] in diagram.neighbors.tolist()
    assert_right(diagram)


def test_a_root_beside_the_edge_is_found_from_a_distant_centre():
    random = np.random.default_rng(0)
    sites = AWKWARD["wide sigmas"](random, 8)
    weights = [draw(random, 8) for draw in WEIGHTS.values()][-1]
    assert_right(dualflat.voronoi(sites, "primal", multiplicative=weights))


@pytest.mark.parametrize(
    ("name", "count", "seed"), [("wide sigmas", 8, 12), ("close sites", 24, 14)]
)
def test_no_cell_is_lost_among_walls_of_unlike_sizes(name, count, seed):
    random = np.random.default_rng(seed)
    sites, _ = AWKWARD[name](random, count), random.random(count)
    weights = 1 + (np.arange(count) // 2 + random.integers(2, size=count)) % 2
    assert_right(dualflat.voronoi(sites, multiplicative=weights))


def test_a_whole_arc_can_lie_within_a_tiny_angle_of_its_vertex():
    random = np.random.default_rng(52)
    sites = AWKWARD["wide sigmas"](random, 12)
    assert_right(dualflat.voronoi(sites, multiplicative=WEIGHTS["alike"](random, 12)))


@pytest.mark.parametrize(
    ("name", "kind", "count", "weights", "additive", "seed", "coords"),
    [
        ("wide sigmas", "dual", 12, "paired", False, 55, "params"),
        ("wide sigmas", "dual", 8, "alike", True, 70, "params"),
        ("close sites", "primal", 8, "paired", True, 593, "params"),
        ("close sites", "dual", 40, "paired", False, 5175, "params"),
        ("two groups", "primal", 8, "paired", False, 6081, "params"),
        ("tiny probabilities", "primal", 40, "barely", True, 5059, "params"),
        ("tiny probabilities", "primal", 8, "barely", False, 6253, "theta"),
        ("means near 1000", "dual", 40, "barely", False, 5492, "theta"),
    ],
)
def test_curves_are_followed_at_every_scale(name, kind, count, weights, additive, seed, coords):
    random, rows = np.random.default_rng(seed), np.arange(count)
    sites = AWKWARD[name](random, count)
    drawn = {
        "barely": 1 + 1e-12 * (rows % 2),
        "alike": WEIGHTS["alike"](random, count),
        "paired": 1 + (rows // 2 + random.integers(2, size=count)) % 2,
        "wide": WEIGHTS["wide"](random, count),
    }
    shifts = random.uniform(0, 0.3, count) if additive else None
    assert_right(dualflat.voronoi(sites, kind, shifts, drawn[weights]), None, coords, 100)


@pytest.mark.parametrize("width", [1e-4, 1e-10])
def test_clusters_have_the_structure_of_their_exact_circles(width):
    random = np.random.default_rng(0)
    sites = random.random((2, 2)).repeat(6, axis=0) + width * random.random((12, 2))
    weights = WEIGHTS["alike"](random, 12)
    diagram = dualflat.voronoi(dualflat.Euclidean(2).points(sites), multiplicative=weights)
    neighbors, vertices, f_vector = circles.structure(sites, [0] * 12, weights.tolist())
    assert (sorted(pairs(diagram)), sorted(diagram.faces(0))) == (neighbors, vertices)
    assert diagram.f_vector == f_vector


def test_dense_sites_on_a_line_keep_their_intervals():
    random, space = np.random.default_rng(0), dualflat.Exponential()
    sites = space.points(1 + 1e-3 * random.random(300))
    diagram = dualflat.voronoi(sites, multiplicative=WEIGHTS["alike"](random, 300))
    cells, bounds = diagram.intervals()
    middles = space.points(bounds[1:-1].mean(axis=1))
    assert (costs(diagram, middles).argmin(axis=1) == cells[1:-1]).all()
    assert not len(diagram.hidden)
    assert_vertices_tie(diagram)


def test_a_margin_that_is_not_concave_hides_no_cell():
    sites = dualflat.InverseGaussian().points([[3, 1], [2, 3], [1, 3], [2, 1]])
    diagram = dualflat.voronoi(sites, multiplicative=[3, 2, 3, 1])
    assert pairs(diagram) == {(0, 3), (1, 2), (1, 3), (2, 3)}
    assert_right(diagram)


def test_a_curve_that_passes_through_infinity_is_two_arcs():
    # The centre of Lemma 3 for sites 0 and 2 has θ₂ > 0, so their bisector is open toward σ = ∞.
    sites = dualflat.Normal()(mu=[0.515, 0.533, 2.103], sigma=[1.859, 1.529, 0.647])
    assert dualflat.voronoi(sites, multiplicative=[1.89, 1.897, 1.212]).f_vector == (2, 4, 3)


def test_a_slice_shows_cells_whose_sites_project_outside_the_domain():
    random = np.random.default_rng(1002)
    random.integers(4, size=3)
    sites = dualflat.DiagonalNormal(2).points(random.uniform(0.2, 3, (40, 4)))
    diagram = dualflat.voronoi(sites, multiplicative=random.uniform(1, 2, 40))
    origin, *others = sites.eta[:3]
    section, window = diagram.slice(origin, *(others - origin)), shapely.box(-1, -1, 1, 1)
    y = random.uniform(-1, 1, (400, 2))
    y = y[sites.space.contains(origin + y @ (others - origin), "eta")]
    owners = costs(diagram, section.points(y)).argmin(axis=1)
    assert_owners(section.cells(window), window, y, owners)


def test_a_slice_follows_a_wall_whose_cell_is_deepest_at_the_edge():
    random = np.random.default_rng(133)
    random.choice(2), random.choice(6)
    low, high = [0, 0.5, 0, 0.5], [4, 2, 4, 2]
    sites = dualflat.Product(dualflat.Normal(), dualflat.Normal()).points(
        random.uniform(low, high, (12, 4))
    )
    weights, shifts = 1 + 1e-12 * (np.arange(12) % 2), np.zeros(12)
    shifts[[4, 10]] = 1.315, 0.035
    diagram = dualflat.voronoi(sites, "primal", shifts, weights)
    origin = np.array([2.014, -0.904, 1.24, -0.226])
    axes = np.array([[-0.517, 0.667, -0.936, 0.078], [-1.357, 0.739, -0.382, -0.271]])
    section, window = diagram.slice(origin, *axes), shapely.box(-13, -5, 4, 7)
    y = random.uniform([-13, -5], [4, 7], (400, 2))
    y = y[sites.space.contains(origin + y @ axes, "theta")]
    owners = costs(diagram, section.points(y)).argmin(axis=1)
    assert 4 in owners
    assert_owners(section.cells(window), window, y, owners)
    assert_owners(pickle.loads(pickle.dumps(section)).cells(window), window, y, owners)


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_a_closed_form_that_is_only_shown_counts_as_an_iteration(kind):
    x, y = sympy.symbols("x y", real=True)
    cosh = dualflat.Space.from_potential(sympy.cosh(x), [x])
    both = dualflat.Space.from_potential(sympy.cosh(x) + sympy.cosh(y), [x, y])
    for space in both, cosh * dualflat.Poisson():
        sites = space.points([[-1, 1], [0.5, 2], [1, 0.5]])
        assert_right(dualflat.voronoi(sites, kind, multiplicative=[1, 2, 1]), None, "eta")


@pytest.mark.parametrize("scale", [1e-250, 1e200])
def test_a_common_factor_of_the_weights_changes_nothing(scale):
    sites = dualflat.Euclidean(2).points([[0, 0], [3, 0]])
    diagram = dualflat.voronoi(sites, additive=[scale] * 2, multiplicative=[scale, 4 * scale])
    assert diagram.f_vector == (0, 1, 2)
    assert diagram.cells((-9, -9, 9, 9))[1].area == pytest.approx(4 * np.pi, rel=1e-3)


def test_a_wall_that_shows_only_toward_a_corner_at_infinity_is_drawn():
    sites = dualflat.Exponential(2).points([[3, 1], [4, 1]])
    diagram = dualflat.voronoi(sites, "primal", [0, 0.97], [0.53, 0.519])
    assert costs(diagram, sites.space.points([[2.44, 0.0018]])).argmin() == 1
    assert shapely.contains_xy(diagram.cells((0, 0, 6, 6))[1], 2.44, 0.0018)


def test_the_least_additive_weight_breaks_a_tie():
    sites = dualflat.Poisson(2).points([[1, 2], [1, 2], [3, 1]])
    diagram = dualflat.voronoi(sites, additive=[1e-200, 0, 0], multiplicative=[1, 1, 2])
    assert diagram.hidden.tolist() == [0]


def test_a_nearly_straight_wall_keeps_its_root_beside_the_edge():
    means = [1.0336751870553158, 1.3665218022144288, 1.0337196230649552, 4.919123438321195]
    sites = dualflat.Exponential(2).points(np.column_stack([means, [2] * 4]))
    diagram = dualflat.voronoi(sites, multiplicative=1 + 1e-12 * np.array([1, 0, 1, 1]))
    assert shapely.contains_xy(diagram.cells((0, 0, 6, 6)), sites.params).all()


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("stated", [True, False])
def test_a_domain_that_only_iteration_knows_keeps_its_cells(bounded, stated):
    x, y = sympy.symbols("x y", real=True)
    term = (lambda t: sympy.log(1 + sympy.exp(t))) if bounded else sympy.cosh
    space = dualflat.Space.from_potential(term(x) + term(y) + term(x + y), [x, y], time_limit=0)
    space = space if stated else replace(space, image=None)
    random = np.random.default_rng(0)
    sites = space.points(random.uniform(-2, 2, (8, 2)))
    diagram = dualflat.voronoi(sites, multiplicative=random.uniform(1, 3, 8))
    assert touching(assert_right(diagram, samples=50)) <= pairs(diagram)
    assert_vertices_tie(diagram)


def test_a_vertex_is_found_from_a_corner_that_rounding_has_put_far_away():
    table = np.array([[2, 3], [3, 2], [3, 3]]) * (1 / 11)
    sites = dualflat.Categorical(3).points(np.c_[table, 1 - table.sum(axis=1)])
    diagram = dualflat.voronoi(sites, "primal", multiplicative=[1.5, 1, 1])
    (vertex,) = diagram.vertices.params
    costs = (sites.params * np.log(sites.params / vertex)).sum(axis=1) * [1.5, 1, 1]
    assert costs == pytest.approx(costs[0], rel=1e-8)
    assert shapely.contains_xy(diagram.cells((0, 0, 1, 1)), table).all()


def test_a_straight_wall_within_the_film_along_the_edge_is_not_drawn():
    sites = dualflat.Normal().points([[2, 2], [2, 4], [2, 5], [1, 5], [5, 5], [4, 3], [2, 5]])
    weights = [1, 0.5, 0, 1, 0.5, 1, 0.5], 1 + 1e-12 * (np.arange(7) < 5)
    weighted = dualflat.voronoi(sites, "dual", *weights).cells((0, 0, 6, 6))
    plain = dualflat.voronoi(sites, "dual", weights[0]).cells((0, 0, 6, 6))
    assert np.allclose(shapely.area(weighted), shapely.area(plain), rtol=0, atol=1e-3)


def test_a_straight_wall_is_not_drawn_back_from_a_buried_vertex():
    sites = dualflat.Exponential(2).points([[5, 2], [3, 4], [3, 3], [5, 2]])
    diagram = dualflat.voronoi(sites, "dual", [1, 0.5, 0, 1], [1 + 1e-6, 1, 1 + 1e-6, 1])
    assert shapely.area(diagram.cells((0, 0, 6, 6))) == pytest.approx([0, 0, 36, 0], abs=1e-3)


def test_no_tangent_is_drawn_back_from_where_a_wall_ends():
    angles = np.arange(120) * np.pi / 60
    sites = dualflat.Exponential(2).points(3 + 1.5 * np.c_[np.cos(angles), np.sin(angles)])
    weights = 1 + 1e-12 * np.random.default_rng(1).integers(2, size=120)
    diagram = dualflat.voronoi(sites, multiplicative=weights)
    assert touching(assert_right(diagram, (0, 0, 6, 6), samples=50)) <= pairs(diagram)


def test_a_vertex_counts_though_its_potential_overflows():
    # The three light cells meet where the second rate is about exp(1000).
    sites = dualflat.Poisson(2).points([[1, 1], [2, 1], [1, 1.001], [9, 9]])
    assert dualflat.voronoi(sites, "primal", [0, 0, 1, 0], [1, 1, 1, 2]).f_vector == (1, 4, 4)


@pytest.mark.parametrize(("depth", "counts"), [(1e-2, (1, 2)), (1e-5, (1, 2)), (-1e-5, (0, 1))])
def test_a_narrow_cap_on_a_curved_edge_is_found(depth, counts):
    s, t = sympy.symbols("s t", real=True)
    sites = dualflat.Space.from_potential(sympy.sqrt(1 + s**2 + t**2), [s, t]).points([[0.6, 0.8]])
    # η fills the unit disc, and D nears ψ + |θ| = √2 + 1 opposite the site.
    diagram = dualflat.voronoi(sites[[0, 0]], "dual", [0, 2**0.5 + 1 - depth], [2, 1])
    assert diagram.f_vector == (0, *counts)


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_an_interval_one_float_long_is_kept(kind):
    diagram = dualflat.voronoi(dualflat.Poisson()([1.1, 2.3, 3.7]), kind, None, [1, 1e60, 2])
    assert diagram.intervals().cells.tolist() == [0, 1, 0, 2, 0]
    assert not len(diagram.hidden)


def test_weights_may_span_a_hundred_decades_and_beyond_that_only_locate():
    sites = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    assert not len(dualflat.voronoi(sites, multiplicative=[1e-49, 1e50, 1]).hidden)
    diagram = dualflat.voronoi(sites, multiplicative=[1e-300, 1e300, 1])
    assert diagram.locate(sites).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"multiplicative, row 1: is over 1e\+100 times"):
        diagram.faces(1)


@pytest.mark.parametrize(
    ("name", "count", "weights", "seed", "coords", "zoom"),
    [
        ("wide sigmas", 8, "whole", 462, "theta", 1e8),
        ("two groups", 24, "alike", 682, "params", 1e3),
    ],
)
def test_curves_that_give_out_in_a_huge_window_go_on(name, count, weights, seed, coords, zoom):
    random = np.random.default_rng(seed)
    random.integers(3)
    sites = AWKWARD[name](random, count)
    drawn = {key: draw(random, count) for key, draw in WEIGHTS.items()}
    diagram = dualflat.voronoi(sites, multiplicative=drawn[weights])
    box = np.reshape(default_window(diagram, coords), (2, 2))
    assert_right(diagram, (box.mean(0) + zoom * (box - box.mean(0))).ravel(), coords, 60)


@pytest.mark.parametrize("space", [dualflat.Euclidean(2), dualflat.Normal(), dualflat.Poisson(2)])
@pytest.mark.parametrize("power", [-900, -450, -200, 200, 300, 450])
def test_a_change_of_unit_keeps_the_structure_or_is_refused(space, power):
    random = np.random.default_rng(0)
    table, weights = random.uniform(1, 3, (8, 2)), random.uniform(0.7, 1.4, 8)
    usual = dualflat.voronoi(space.points(table), multiplicative=weights)
    try:
        scaled = dualflat.voronoi(space.points(table * 2.0**power), multiplicative=weights)
        found = scaled.f_vector, scaled.neighbors.tolist()
    except ValueError as error:
        assert abs(power) > 200
        assert "escale" in str(error)
    else:
        assert found == (usual.f_vector, usual.neighbors.tolist())
