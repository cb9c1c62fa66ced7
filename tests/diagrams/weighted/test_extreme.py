"""Multiplicative weights on sites that span many orders of magnitude."""

import numpy as np
import pytest

import dualflat
from tests.diagrams.planar.brute import AWKWARD, assert_right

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
