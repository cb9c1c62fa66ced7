import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.enumeration import PaperArrangement

GRID = [[x, y] for x in range(3) for y in range(3)]


def euclidean(rows):
    return dualflat.Euclidean(len(rows[0])).points(rows)


def partitions_among(labellings, k):
    """The labellings that use all k classes and number them by first appearance."""
    return {tuple(row) for row in labellings.tolist() if list(dict.fromkeys(row)) == [*range(k)]}


@pytest.mark.parametrize(
    ("rows", "cells", "labellings", "partitions"),
    [
        ([[0], [1], [3], [7]], 216, 39, 3),
        (GRID, 34758, 1527, 226),
        (np.array(GRID) / 10 + 7, 34758, 1527, 226),
        (np.array(GRID) * 2.0**-30, 34758, 1527, 226),
        ([[x, x * x] for x in range(8)], 34350, 1347, 196),
    ],
    ids=["line", "grid", "decimal grid", "binary grid", "parabola"],
)
def test_cells_give_the_known_labellings_and_partitions(rows, cells, labellings, partitions):
    paper = PaperArrangement(euclidean(rows), 3)
    labels = paper.labels()
    distinct = np.unique(labels, axis=0)
    assert paper.count() == len(labels) == cells
    assert (len(distinct), len(partitions_among(distinct, 3))) == (labellings, partitions)


@pytest.mark.parametrize(("k", "weights", "width"), [(4, None, 2), (3, "both", 3)])
def test_a_cell_is_labelled_by_the_generators_at_its_point(k, weights, width):
    x = [0, 1, 3]
    paper = PaperArrangement(euclidean([[value] for value in x]), k, weights)
    assert paper.normals.shape == (3 * math.comb(k, 2), width * k)
    lift = np.array([[2 * v, v * v, -2] if weights else [v, -1] for v in x], dtype=object)
    heights = paper.points().reshape(-1, k, width) @ lift.T
    assert np.array_equal(heights.argmax(axis=1), paper.labels())


@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=6),
    k=st.integers(1, 3),
    weights=st.sampled_from(["additive", "both"]),
)
def test_the_fast_counter_finds_the_same_partitions(rows, k, weights):
    points = euclidean(rows)
    labellings = np.unique(PaperArrangement(points, k, weights).labels(), axis=0)
    found = dualflat.partitions(points, k, weights)
    assert found.labellings() == len(labellings)
    assert set(map(tuple, found.labels().tolist())) == partitions_among(labellings, k)


def test_random_normals_agree_with_the_fast_counter():
    points = dualflat.Normal().points(np.random.default_rng(0).uniform(1, 3, (9, 2)))
    labellings = np.unique(PaperArrangement(points, 3).labels(), axis=0)
    assert dualflat.partitions(points, 3, "additive").labellings() == len(labellings)


def test_an_irrational_lift_is_refused_and_not_rounded():
    with pytest.raises(ValueError, match="points: φ is not rational"):
        PaperArrangement(dualflat.Poisson()([2, 3, 5]), 3, "both")


def test_signs_of_another_arrangement_are_refused():
    with pytest.raises(ValueError, match="signs: needs 6 signs"):
        PaperArrangement(euclidean([[0], [1]]), 3).labels([1, -1])


def test_an_arrangement_too_large_to_write_down_is_refused():
    with pytest.raises(ValueError, match="past the limit"):
        PaperArrangement(dualflat.Poisson()([1, 2]), 2000)
