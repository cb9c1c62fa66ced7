import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq
from hypothesis import given
from hypothesis import strategies as st

from dualflat.polyhedral.cones import Configuration, Tree, Wanted, driver, separate
from tests.polyhedral.cones.oracle import additive_partitions, is_separable, restricted_growth

SEARCHES = pytest.mark.parametrize("compiled", [False, True], ids=["programs", "cones"])


def configuration_of(points):
    rows = [[fmpq(*Fraction(x).as_integer_ratio()) for x in point] for point in points]
    return Configuration(lambda bits: rows)


def tree_of(configuration, k, compiled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tree, "_may_compile", lambda self, *_: compiled)
        return Tree(configuration, k)


def leaves_of(tree):
    blocks = tree.map(lambda leaves: leaves.labels.tolist(), Wanted(labels=True))
    return [tuple(row) for block in blocks for row in block]


def count_of(points, k, compiled=True):
    tree = tree_of(configuration_of(points), k, compiled)
    return sum(tree.map(lambda leaves: leaves.total, Wanted()))


def grid(side):
    return list(itertools.product(range(side), repeat=2))


@given(
    st.integers(2, 3).flatmap(
        lambda d: st.sets(st.tuples(*[st.integers(0, 2)] * d), min_size=5, max_size=6)
    ),
    st.integers(2, 4),
)
def test_both_searches_list_what_brute_force_does_on_degenerate_points(points, k):
    points = sorted(points)
    configuration = configuration_of(points)
    trees = [tree_of(configuration, k, compiled) for compiled in (False, True)]
    expected = sorted(additive_partitions([points[i] for i in trees[0].order], k))
    assert [leaves_of(tree) for tree in trees] == [expected, expected]


@pytest.mark.parametrize(
    "distort",
    [
        lambda x, y: (x / 3 + 0.1, y / 7),
        lambda x, y: (x * 10**25 + y % 2, y * 10**25 + (x == 1)),
        lambda x, y: (x + 10**9 * (y > 1), y + 10**9 * (y > 1)),
        lambda x, y: (2.0 ** (40 * x), 2.0 ** (-40 * y + x)),
        lambda x, y: (Fraction(x, x + y + 7), Fraction(y, x + y + 7)),
    ],
    ids=["rounded", "nudged", "two groups", "scales", "projective"],
)
def test_the_searches_agree_on_points_that_floats_cannot_tell_from_a_lattice(distort):
    configuration = configuration_of([distort(x, y) for x, y in grid(3)[:8]])
    programs, cones = (leaves_of(tree_of(configuration, 3, compiled)) for compiled in (False, True))
    assert programs == cones


@SEARCHES
def test_ties_among_irrational_points_are_found(compiled):
    def sheared(bits):
        return [[x * arb(2).sqrt() + y * arb.pi(), y * arb(3).log()] for x, y in grid(3)]

    assert len(leaves_of(tree_of(Configuration(sheared), 3, compiled))) == 226


@pytest.mark.parametrize(
    "number", [lambda x: fmpq(*(x / 3).as_integer_ratio()), lambda x: x * arb.pi()]
)
def test_a_search_that_leaves_its_threads_repeats_and_loses_no_leaf(number, monkeypatch):
    configuration = Configuration(lambda bits: [[number(x), number(y)] for x, y in grid(4)])
    expected = leaves_of(tree_of(configuration, 3, True))
    monkeypatch.setattr("dualflat.polyhedral.cones.tree._TASK_SECONDS", 1e-4)
    monkeypatch.setattr("dualflat.polyhedral.cones.tree._MOST_DOUBTS", 30)
    assert leaves_of(tree_of(configuration, 3, True)) == expected


def test_precision_rises_until_irrational_points_come_apart():
    def far(bits):
        return [[arb(2).sqrt() * 2**2000 + x, arb(y)] for x, y in grid(3)]

    assert len(leaves_of(tree_of(Configuration(far), 2, False))) == 28


@pytest.mark.parametrize(("side", "count"), list(enumerate([6, 28, 86, 200, 418, 748, 1282], 2)))
def test_a_grid_has_the_published_number_of_halves(side, count):
    assert count_of(grid(side), 2) == count


@pytest.mark.parametrize(("n", "k"), [(150, 2), (30, 3), (12, 4), (8, 5), (9, 7)])
def test_convex_position_gives_the_narayana_numbers(n, k):
    # The first has cones with more facets, and more points, than one word has bits.
    assert count_of([(t, t * t) for t in range(n)], k) == math.comb(n, k) * math.comb(n, k - 1) // n


@pytest.mark.parametrize(("n", "d"), [(300, 2), (40, 3), (14, 8)])
def test_general_position_gives_the_closed_form_for_two_classes(n, d):
    points = np.random.default_rng(n).random((n, d)).tolist()
    assert count_of(points, 2) == sum(math.comb(n - 1, i) for i in range(1, d + 1))


def test_a_walk_that_runs_out_of_room_repeats_and_loses_no_leaf(monkeypatch):
    configuration = configuration_of(grid(4))
    expected = leaves_of(tree_of(configuration, 3, True))
    monkeypatch.setattr(driver, "_FIRST_ROOM", 33)
    monkeypatch.setattr(driver, "_BLOCK_BYTES", 100)
    assert leaves_of(tree_of(configuration, 3, True)) == expected
    assert len(expected) == 2468


@SEARCHES
def test_the_costs_of_each_leaf_give_its_labels(compiled):
    tree = tree_of(configuration_of(grid(3)), 4, compiled)
    for leaves in tree.map(lambda leaves: leaves, Wanted(labels=True, costs=True)):
        values = leaves.costs @ tree.configuration.coordinates[tree.order].T
        assert np.array_equal(values.argmin(axis=1), leaves.labels)
        assert np.diff(np.sort(values, axis=1), axis=1)[:, 0].min() > 1e-9


def test_a_seed_gives_the_same_estimate_whichever_search_runs():
    trees = [tree_of(configuration_of(grid(4)), 3, compiled) for compiled in (False, True)]
    assert len({tree.sample(np.random.default_rng(0)) for tree in trees}) == 1


def test_a_labelling_is_decided_exactly_where_its_cone_is_thinner_than_rounding():
    points = [(0, 0), (1, 1 + Fraction(1, 10**30)), (2, 2), (3, 3), (0, 3)]
    configuration = configuration_of(points)
    for labels in restricted_growth(5, 2) + restricted_growth(5, 3):
        verdict = separate(configuration, np.arange(5), np.array(labels))
        assert (verdict.costs is not None) == is_separable(points, labels)


def test_equal_points_merge_and_a_plane_in_space_has_rank_two():
    configuration = configuration_of([(x, y, x - 2 * y) for x, y in grid(2) * 2])
    assert (len(configuration), configuration.rank) == (4, 2)
    assert configuration.point_of_row.tolist() == [0, 1, 2, 3] * 2
