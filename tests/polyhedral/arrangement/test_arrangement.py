import math
import pickle
from fractions import Fraction
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from dualflat.polyhedral import modular
from dualflat.polyhedral.arrangement import Arrangement, cells, rays, whitney
from dualflat.runtime.compiler import compiled
from tests.polyhedral.arrangement import brute
from tests.polyhedral.arrangement.known import braid, linial, resonance, shi, threshold

HUGE = 10**40
PRIME = int(next(modular.word_primes(1))[0])


@pytest.fixture(params=["uncompiled", "compiled"])
def path(request, monkeypatch):
    pick = compiled if request.param == "compiled" else lambda function: function
    for module in whitney, rays, cells:
        monkeypatch.setattr(module, "choose", lambda function, seconds: pick(function))


@st.composite
def hyperplanes(draw, entries):
    dim = draw(st.integers(1, 4))
    last = draw(st.sampled_from([entries, st.just(0)]))
    rows = draw(st.lists(st.tuples(*[entries] * dim, last).filter(any), max_size=10 - dim))
    return [row[:-1] for row in rows], [row[-1] for row in rows], dim


def assert_points_lie_in_cells(arrangement):
    values = arrangement.points() @ arrangement.normals.T - arrangement.offsets
    assert np.all(values * arrangement.signs().astype(object) > 0)


def assert_matches_brute_force(normals, offsets, dim):
    arrangement = Arrangement(np.array(normals, dtype=object).reshape(-1, dim), offsets)
    expected = brute.sign_vectors(normals, offsets, dim)
    assert arrangement.count() == len(expected)
    assert arrangement.signs().tolist() == expected == [row.tolist() for row in arrangement]
    coefficients = brute.characteristic_coefficients(normals, offsets, dim)
    assert arrangement.characteristic_polynomial().all_coeffs() == coefficients
    assert_points_lie_in_cells(arrangement)


@pytest.mark.parametrize(
    "entries",
    [
        [0, 1, -1],
        [0, 1, Fraction(1, 3), Fraction(-2, 3), 2],
        [0, 1, HUGE, HUGE + 1, -HUGE],
        [0, 1, PRIME, PRIME + 1, -1],
    ],
    ids=["small", "fractions", "huge", "multiples of a modulus"],
)
@given(data=st.data())
def test_degenerate_arrangements_match_brute_force(path, entries, data):
    assert_matches_brute_force(*data.draw(hyperplanes(st.sampled_from(entries))))


def test_lines_that_meet_only_modulo_a_prime_do_not_meet(path):
    normals, offsets = [[1, 0], [0, 1], [1, 1], [1, PRIME], [1, -1]], [0, 0, PRIME, 0, PRIME**2]
    assert_matches_brute_force(normals, offsets, 2)


@pytest.mark.parametrize(
    ("family", "n", "count"),
    [(braid, n, math.factorial(n)) for n in range(2, 9)]
    + [(shi, n, (n + 1) ** (n - 1)) for n in range(2, 7)]
    + [(linial, *case) for case in enumerate([7, 36, 246, 2104, 21652], 3)]
    + [(resonance, *case) for case in enumerate([32, 370, 11292], 3)]
    + [(threshold, *case) for case in enumerate([104, 1882, 94572], 3)],
)
def test_published_counts_are_counted_and_listed(family, n, count):
    arrangement = Arrangement(*family(n))
    signs = arrangement.signs()
    assert arrangement.count() == len(signs) == len(set(map(bytes, signs))) == count


@pytest.mark.parametrize("threads", ["1", "3"])
def test_large_results_do_not_depend_on_the_threads(monkeypatch, threads):
    monkeypatch.setenv("DUALFLAT_THREADS", threads)
    arrangement = Arrangement(*resonance(6))
    assert arrangement.count() == len(arrangement.signs()) == 1066044


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.integers(-100, 101, shape),
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape),
        lambda rng, shape: rng.integers(-(10**18), 10**18, shape).astype(object) ** 3,
    ],
    ids=["integers", "floats", "floats of every size", "54 digits"],
)
def test_generic_hyperplanes_reach_the_maximum(draw):
    rows = draw(np.random.default_rng(1), (20, 6))
    arrangement = Arrangement(rows[:, :5], rows[:, 5])
    assert arrangement.count() == sum(math.comb(20, i) for i in range(6))
    assert arrangement.count_bounded() == math.comb(19, 5)
    assert len(arrangement.signs()) == arrangement.count()


def test_a_huge_change_of_coordinates_keeps_every_coincidence():
    normals = np.array(resonance(5)[0], dtype=object)
    change = np.random.default_rng(0).integers(1, 10**13, (5, 5)).astype(object) ** 3
    moved = Arrangement(normals @ change, normals @ change[0])
    assert moved.count() == 11292
    assert np.array_equal(moved.signs(), Arrangement(normals).signs())


def test_shi_polynomial_and_bounded_cells():
    normals, offsets = shi(5)
    t = sympy.Symbol("t")
    assert Arrangement(normals, offsets).characteristic_polynomial() == (t * (t - 5) ** 4).as_poly()
    assert Arrangement(normals, offsets).count_bounded() == 0
    assert Arrangement(np.array(normals)[:, 1:], offsets).count_bounded() == 4**4


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_short_decimals_count_as_written(dtype):
    normals, offsets = [[1, 0], [0, 1], [1, 1]], np.array([0.1, 0.2, 0.3], dtype)
    assert Arrangement(normals, offsets).count() == 6


@pytest.mark.parametrize(
    "container", [list, np.asfortranarray, pd.DataFrame, lambda rows: np.repeat(rows, 2, 0)[::2]]
)
def test_every_container_keeps_the_decimals_of_its_type(container):
    normals = np.array([[0.1, 1], [0.3, 3], [1, 0]], np.float32)
    assert Arrangement(container(normals)).count() == 4


def test_integers_beside_floats_are_not_rounded():
    rows = [[2**60, 1.0], [2**60 + 1, 1.0]]
    assert Arrangement(rows).count() == Arrangement(pd.DataFrame(rows)).count() == 4


def test_booleans_and_symbolic_rationals_are_numbers():
    assert Arrangement(np.eye(2, dtype=bool), [sympy.Rational(1, 3), Fraction(1, 2)]).count() == 4


def test_other_floats_are_not_snapped():
    assert Arrangement([[1, 0], [0, 1], [1, 1]], [0.1, 0.2, 0.1 + 0.2]).count() == 7


@pytest.mark.parametrize("count", [63, 64, 65, 130])
def test_signs_may_fill_several_words(path, count):
    slopes = np.arange(count)
    fan = Arrangement(np.c_[slopes % 2, 1 - slopes % 2], np.where(slopes % 2, slopes, slopes % 4))
    assert len(fan.signs()) == fan.count() == 3 * (count // 2 + 1)
    assert_points_lie_in_cells(fan)


def test_no_hyperplanes_leave_one_cell():
    empty = Arrangement(np.empty((0, 3)))
    assert (empty.count(), empty.count_bounded(), empty.rank) == (1, 0, 0)
    assert empty.signs().shape == (1, 0)
    assert empty.points().shape == (1, 3)


def test_a_list_too_large_for_memory_is_refused_but_streams():
    orthants = Arrangement(np.eye(70))
    assert orthants.count() == 2**70
    with pytest.raises(MemoryError, match="iterate"):
        orthants.signs()
    assert [row[-2:].tolist() for row in islice(orthants, 3)] == [[-1, -1], [-1, 1], [1, -1]]


def test_a_hopeless_list_is_refused_without_finishing_the_count():
    with pytest.raises(MemoryError, match="iterate"):
        Arrangement(*resonance(9)).signs()


def test_an_arrangement_pickles_and_keeps_its_own_copy():
    normals = np.array([[1, 0], [0, 1], [1, 1]], dtype=object)
    arrangement = Arrangement(normals, [0, 0, 1])
    normals[:] = 1
    assert pickle.loads(pickle.dumps(arrangement)).count() == 7
    assert arrangement.normals[0, 1] == 0


@pytest.mark.parametrize(
    ("normals", "offsets", "message"),
    [
        ([1, 2], None, "normals: needs shape"),
        ([[1, 2]], [1, 2], "offsets: needs 1 numbers"),
        ([[1, 2], [0, 0]], None, "normals, row 1: is zero"),
        ([[1, 2], [np.nan, 0]], None, "normals, row 1"),
        ([[1, 2], [1, 0]], [0, np.inf], "offsets, row 1"),
        ([[1, 2], ["1", 0]], None, "normals, row 1: must hold finite real"),
        ([[1, 2j]], None, "normals, row 0"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), None, "normals, row 1"),
        ([[1, 2], [1]], None, "normals"),
    ],
)
def test_bad_input_is_named(normals, offsets, message):
    with pytest.raises(ValueError, match=message):
        Arrangement(normals, offsets)


def test_a_stream_whose_vertices_cannot_fit_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr("dualflat.polyhedral.arrangement.rays.search", None)
    with pytest.raises(MemoryError, match="vertices alone"):
        next(iter(Arrangement(np.random.default_rng(0).normal(size=(300, 8)))))
