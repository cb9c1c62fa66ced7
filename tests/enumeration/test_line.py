import itertools

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from tests.enumeration.test_witnesses import assert_witnessed
from tests.polyhedral.cones.oracle import has_nonnegative_solution

T = sympy.Symbol("t")


def gaps_of(rows):
    return sorted(tuple(np.flatnonzero(np.diff(row)).tolist()) for row in rows)


def has_midpoints_in(x, gaps):
    """Whether rising generators on the Euclidean line have their midpoints inside these gaps."""
    unit = np.eye(len(gaps) + 2, dtype=int)
    rows = [unit[-1]]
    for j, gap in enumerate(gaps):
        twice = unit[j] + unit[j + 1]
        rows += [
            unit[j + 1] - unit[j],
            twice - 2 * x[gap] * unit[-1],
            2 * x[gap + 1] * unit[-1] - twice,
        ]
    matrix = [*np.transpose(rows).tolist(), [1] * len(rows)]
    return not has_nonnegative_solution(matrix, [0] * len(unit) + [1])


def found_on_a_mesh(points, k, mesh):
    """The choices of gaps that generators from a fine mesh can give."""
    theta, psi, x = mesh.theta[:, 0], mesh.psi, points.eta[:, 0]
    with np.errstate(invalid="ignore"):
        bisectors = (psi[:, None] - psi) / (theta[:, None] - theta)
    steps = [
        (low < bisectors) & (bisectors < high) & (theta[:, None] < theta)
        for low, high in itertools.pairwise(x)
    ]
    found = []
    for gaps in itertools.combinations(range(len(x) - 1), k - 1):
        reached = np.ones(len(mesh), bool)
        for gap in gaps:
            reached = steps[gap][reached].any(axis=0)
        found += [gaps] * bool(reached.any())
    return found


@pytest.mark.parametrize(
    ("space", "values", "labels"),
    [
        (dualflat.Euclidean(1), [1, 2, 3, 7, 8, 9], [0, 1, 2, 2, 3, 4]),
        (dualflat.Poisson(), [1, 2, 3, 20, 21, 22], [0, 1, 2, 2, 3, 4]),
        (dualflat.InverseGaussian(shape=1), [8, 9, 10, 100, 101], [0, 1, 2, 2, 3]),
    ],
)
def test_the_impossible_partitions_of_a_line_are_ruled_out(space, values, labels):
    points, k = space.points(values), max(labels) + 1
    found = dualflat.partitions(points, k)
    assert (
        found.count()
        == len(found.labels())
        < int(dualflat.partitions(points, k, "additive").count())
    )
    assert labels not in found.labels().tolist()
    assert found.witness(labels) is None
    assert not len(found.undecided())
    assert_witnessed(found, found)


@given(st.sets(st.integers(0, 14), min_size=7, max_size=8), st.integers(5, 7))
def test_the_euclidean_line_agrees_with_linear_programming_ties_included(values, k):
    x = sorted(values)
    expected = [
        gaps
        for gaps in itertools.combinations(range(len(x) - 1), k - 1)
        if has_midpoints_in(x, gaps)
    ]
    found = dualflat.partitions(dualflat.Euclidean(1).points(x), k)
    assert gaps_of(found) == expected
    assert found.count() == len(expected)


@pytest.mark.parametrize("k", [3, 4, 5, 6])
@pytest.mark.parametrize(
    ("space", "values", "mesh"),
    [
        (dualflat.Poisson(), [0, 1, 2, 3, 20, 21, 22, 50], np.geomspace(1e-4, 300, 1200)),
        (dualflat.Exponential(), [1, 2, 3, 20, 25, 30, 90, 99], np.geomspace(0.01, 1e4, 1200)),
        (
            dualflat.Bernoulli(),
            [0, 0.1, 0.15, 0.2, 0.7, 0.75, 0.8, 1],
            np.linspace(0.001, 0.999, 1200),
        ),
        (
            dualflat.InverseGaussian(shape=2),
            [4, 5, 6, 30, 33, 36, 99],
            np.geomspace(0.1, 1e4, 1200),
        ),
        (dualflat.Poisson().dual, [1, 1.2, 1.4, 20, 24, 28, 99], np.geomspace(1e-3, 1e3, 1200)),
        (
            dualflat.Space.from_potential(T**2, [T], domain=[T > 0, T < 10]),
            [1, 2, 3, 6, 7, 8, 9.5],
            np.linspace(0.01, 9.99, 1200),
        ),
    ],
    ids=["Poisson", "exponential", "Bernoulli", "inverse Gaussian", "dual", "bounded"],
)
def test_no_partition_of_a_line_is_missed_and_each_has_a_witness(space, values, mesh, k):
    points = space.points(values)
    found = dualflat.partitions(points, k)
    assert found.count() == len(found.labels())
    sure = set(found_on_a_mesh(points, k, space.points(mesh)))
    assert sure <= set(gaps_of(found))
    assert_witnessed(found, [row for row in found if gaps_of([row])[0] not in sure])


def test_evenly_spaced_points_can_pair_any_two_neighbours():
    assert dualflat.partitions(dualflat.Euclidean(1).points(np.arange(120)), 119).count() == 119


def test_the_order_of_the_points_does_not_matter():
    values = np.array([8, 100, 9, 101, 10, 9])
    space = dualflat.InverseGaussian(shape=1)
    counts = {
        dualflat.partitions(space.points(x), 4).count()
        for x in (values, values[::-1], np.sort(values))
    }
    assert counts == {3}
