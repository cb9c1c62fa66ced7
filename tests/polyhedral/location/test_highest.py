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
