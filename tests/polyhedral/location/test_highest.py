from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualflat.polyhedral.location import highest, ranking
from dualflat.runtime.compiler import compiled
from tests.polyhedral.hull.lifts import lift_of

SEARCHES = {
    "products": lambda function, seconds: function,
    "interpreted": lambda function, seconds: lambda *arguments: function(*arguments),
    "compiled": lambda function, seconds: compiled(function),
}


def ranked(search, rows, points, count):
    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        patch.setattr(ranking, "choose", SEARCHES[search])
        patch.setattr(ranking, "_pruning_pays", lambda *arguments: True)
        return highest(lift_of(rows), lift_of(points), count).reshape(len(points), count)


def brute_force(rows, points, count):
    return np.argsort(rows[:, -1] - points @ rows[:, :-1].T, axis=1, kind="stable")[:, :count]


@pytest.mark.parametrize("search", SEARCHES)
@given(
    dim=st.sampled_from([1, 2, 3, 9]),
    count=st.integers(1, 3),
    shift=st.sampled_from([0, 10**7, 10**15]),
    unit=st.sampled_from([1, Fraction(1, 3), Fraction(1, 10**60), 10**60]),
    seed=st.integers(0, 2**32),
)
def test_ties_go_to_the_lowest_row_at_any_place_and_scale(search, dim, count, shift, unit, seed):
    random = np.random.default_rng(seed)
    sites, points = (random.integers(6, size=(n, dim)).astype(object) for n in (13, 40))
    expected = brute_force(np.c_[2 * sites, (sites**2).sum(axis=1)], points, count)
    sites, points = (sites + shift) * unit, (points + shift) * unit
    rows = np.c_[2 * sites, (sites**2).sum(axis=1)]
    assert np.array_equal(ranked(search, rows, points, count), expected)


@pytest.mark.parametrize("search", ["products", "compiled"])
@pytest.mark.parametrize(("dim", "count"), [(1, 1), (2, 1), (2, 4), (3, 1), (12, 1)])
@pytest.mark.parametrize("layout", ["box", "curve", "one place"])
def test_many_points_match_integer_arithmetic(search, dim, count, layout):
    random = np.random.default_rng(dim)
    sites, points = (random.integers(-(10**4), 10**4, (n, dim)) for n in (700, 4000))
    if layout == "curve":
        points[:, -1] = points[:, 0] ** 2 // 10**4 + points[:, -1] // 100
    if layout == "one place":
        points[:] = points[0]
    rows = np.c_[2 * sites, (sites**2).sum(axis=1) + random.integers(10**5, size=len(sites))]
    assert np.array_equal(ranked(search, rows, points, count), brute_force(rows, points, count))


@pytest.mark.parametrize(("dim", "count"), [(1, 1), (1, 3), (2, 1), (2, 5)])
@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (0, Fraction(1, 3)), (10**7, 1)])
def test_the_shortcuts_leave_ties_and_repeats_to_exact_arithmetic(dim, count, shift, unit):
    random = np.random.default_rng(dim)
    sites, points = (random.integers(2000 // dim**4, size=(n, dim)) for n in (800, 600))
    expected = brute_force(np.c_[2 * sites, (sites**2).sum(axis=1)], points, count)
    sites, points = ((table.astype(object) + shift) * unit for table in (sites, points))
    rows = np.c_[sites, (sites**2).sum(axis=1) * Fraction(1, 2)]
    lift, queries = lift_of(rows), lift_of(points)
    problem = ranking.Problem(lift.values, lift.errors, queries.values, queries.errors)
    assert ranking.shortcut(problem, count) is not None
    assert np.array_equal(ranked("products", rows, points, count), expected)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("dim", "count"), [(1, 1), (2, 1), (2, 3), (9, 1)])
def test_far_clusters_are_not_settled_pair_by_pair(search, dim, count, monkeypatch):
    sites, points = np.random.default_rng(0).integers(10**4, size=(2, 3, 60, dim))
    expected = [
        60 * k + brute_force(np.c_[2 * s, (s**2).sum(axis=1)], x, count)
        for k, (s, x) in enumerate(zip(sites, points, strict=True))
    ]
    shifts = np.arange(1, 4).astype(object)[:, None, None] * 10**15
    sites, points = ((table + shifts).reshape(-1, dim) for table in (sites, points))
    settle, pairs = ranking.settle, []
    monkeypatch.setattr(ranking, "settle", lambda *given: (pairs.extend(given[2]), settle(*given)))
    found = ranked(search, np.c_[2 * sites, (sites**2).sum(axis=1)], points, count)
    assert np.array_equal(found, np.vstack(expected))
    assert len(pairs) < len(points)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_crowd_of_true_ties_goes_to_the_lowest_rows(search):
    corners = 2 * np.indices([2] * 5).reshape(5, -1).T - 1
    rows, points = np.c_[corners, np.ones(32, int)], np.zeros((40, 5), int)
    assert ranked(search, rows, points, 1).tolist() == [[0]] * 40
    assert ranked(search, rows, points, 3).tolist() == [[0, 1, 2]] * 40
