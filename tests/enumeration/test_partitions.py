import io
import itertools
import math
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tqdm import tqdm

import dualflat
from dualflat.enumeration import Count, census, lifted_partitions
from tests.polyhedral.cones.oracle import additive_partitions

PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()
GRID = np.array(list(itertools.product(range(3), repeat=2)))
NORMALS = [[-22, 14], [-23, 2], [17, 14], [-1, 4], [5, 19], [6, 23], [12, 24],
           [-29, 15], [-1, 21], [-22, 9], [-6, 4], [25, 13]]  # fmt: skip
SPATIAL = [[0, 1, 19], [17, 6, 8], [4, 2, 17], [13, 1, 4], [11, 18, 19], [4, 12, 0],
           [3, 4, 8], [6, 14, 9], [6, 18, 12], [13, 14, 6]]  # fmt: skip
SCATTER = [[11, 3], [3, 1], [9, 2], [5, 0], [0, 10], [0, 5], [5, 1], [7, 8], [11, 2]]
REPEATS = [[7, 0], [1, 4], [6, 7], [5, 0], [3, 6], [4, 1], [5, 0], [5, 0]]

small_sets = st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=6)


def normals(n):
    random = np.random.default_rng(n)
    return NORMAL(mu=random.uniform(-3, 3, n), sigma=random.uniform(0.5, 3, n))


def count(points, k, weights="additive"):
    return dualflat.partitions(points, k, weights).count()


@pytest.mark.parametrize(
    ("points", "k", "weights", "expected"),
    [
        (PLANE.points(GRID), 3, "additive", 226),
        (PLANE.points(GRID), 4, "additive", 708),
        (dualflat.Euclidean(3).points(list(itertools.product([0, 1], repeat=3))), 3, None, 438),
        (dualflat.Euclidean(3).points(SPATIAL), 3, "additive", 2675),
        (NORMAL.points(NORMALS), 3, None, 1319),
        (PLANE.points([[t, 2 * t + 1] for t in range(7)]), 3, "additive", 15),
        (PLANE.points(SCATTER), 2, "both", 91),
        (PLANE.points(REPEATS), 3, "both", 84),
        (dualflat.Poisson(2).points(list(itertools.product([2, 3, 5], repeat=2))), 2, "both", 80),
    ],
)
def test_known_counts(points, k, weights, expected):
    found = dualflat.partitions(points, k, weights)
    assert found.count() == expected
    assert len(np.unique(found.labels(), axis=0)) == expected


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (dualflat.Euclidean(1).points([0, 1, 3, 7]), 39),
        (PLANE.points(GRID), 1527),
        (PLANE.points([[t, t * t] for t in range(8)]), 1347),
    ],
)
def test_known_numbers_of_labellings(points, expected):
    assert dualflat.partitions(points, 3, "additive").labellings() == expected


@given(small_sets, st.integers(1, 4), st.sampled_from(["additive", "both"]))
def test_the_list_is_that_of_brute_force(values, k, weights):
    lift = [(x, y, x * x + y * y)[: 2 if weights == "additive" else 3] for x, y in values]
    rows = dualflat.partitions(PLANE.points(values), k, weights).labels().tolist()
    assert sorted(map(tuple, rows)) == sorted(additive_partitions(lift, k))


@given(small_sets, st.integers(2, 4), st.randoms())
def test_the_count_survives_a_permutation_and_an_affine_map(values, k, random):
    moved = np.array(random.sample(values, len(values))) @ [[2, 1], [7, 4]] + 5
    assert count(dualflat.Poisson(2).points(moved), k) == count(PLANE.points(values), k)


@pytest.mark.parametrize(
    "values",
    [
        (GRID / 10 + [0.7, 1234.5]).round(1),
        (GRID / 10 + 0.7).round(1).astype(np.float32),
        GRID * 2.0**-30 + 1024,
        np.asfortranarray(GRID + 10**15),
    ],
)
def test_a_grid_has_the_same_count_at_any_spacing_and_place(values):
    assert count(PLANE.points(values), 3) == 226


def test_long_decimals_count_as_their_binary_values_and_nothing_is_snapped():
    values = [[0, 0], [1, 1 / 3], [2, 2 / 3], [3, 1]]
    exact = [[Fraction(x) for x in row] for row in values]
    assert count(PLANE.points(values), 2) == len(additive_partitions(exact, 2)) > 3


def test_normals_far_from_the_origin_keep_their_count():
    assert count(NORMAL.points(np.add(NORMALS, [1.7e9, 0])), 3) == 1319


@pytest.mark.parametrize("weights", [None, "additive", "both"])
def test_one_class_all_singletons_and_too_many_classes(weights):
    points = PLANE.points(GRID)
    assert [count(points, k, weights) for k in (1, 9, 10, 10**6)] == [1, 1, 0, 0]
    assert count(points[[0, 1, 1]], 3, weights) == 0
    assert dualflat.partitions(points, 10, weights).labels().shape == (0, 9)
    assert dualflat.partitions(points, 9, weights).labels().tolist() == [list(range(9))]


def test_all_but_one_singleton_leaves_any_pair():
    assert count(normals(16), 15) == math.comb(16, 2)


def test_a_line_is_counted_without_being_listed():
    assert count(dualflat.Poisson()(np.arange(1000)), 40) == math.comb(999, 39)


def test_the_stream_and_the_list_have_one_order_on_any_number_of_threads(monkeypatch):
    lists = []
    for threads in "13":
        monkeypatch.setenv("DUALFLAT_THREADS", threads)
        lists.append(dualflat.partitions(normals(36), 3).labels())
    assert np.array_equal(*lists)
    assert np.array_equal(list(dualflat.partitions(normals(36), 3)), lists[0])
    assert (np.diff(np.maximum.accumulate(lists[0], axis=1), prepend=-1) <= 1).all()


def test_a_list_that_cannot_fit_is_refused_but_streams_in_little_memory():
    found = dualflat.partitions(normals(300), 3)
    with pytest.raises(MemoryError, match="stream"):
        found.labels()
    tracemalloc.start()
    rows = sum(map(len, itertools.islice(found.blocks(), 300)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows * 300 > 2 * peak


def test_a_list_is_refused_although_most_samples_of_its_size_fall_short():
    points = PLANE.points(np.random.default_rng(0).random((30, 2)))
    with pytest.raises(MemoryError, match="stream"):
        dualflat.partitions(points, 6, "additive").labels()


def test_the_estimate_is_unbiased():
    found = dualflat.partitions(normals(36), 3)
    estimates = [found.estimate(seed) for seed in range(8)]
    error = math.hypot(*(estimate.error for estimate in estimates)) / 8
    assert abs(np.mean([estimate.value for estimate in estimates]) - int(found.count())) < 4 * error
    assert 0 < error < 0.05 * int(found.count())
    assert found.estimate(0) == estimates[0]


def test_a_long_count_shows_the_time_left(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(census, "_PATIENCE", 0)
    monkeypatch.setattr(
        census, "progress", lambda name, **options: tqdm(file=screen, mininterval=0)
    )
    count(normals(36), 3)
    assert "%|" in screen.getvalue()


def test_ctrl_c_stops_a_long_count():
    count(normals(36), 3)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        count(normals(400), 3)
    signal.signal(signal.SIGALRM, previous)
    assert time.process_time() - start < 20


def test_ten_points_never_wait_for_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    points = f"dualflat.Euclidean(3).points({SPATIAL})"
    script = f"import dualflat; print(dualflat.partitions({points}, 3).count())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2675\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_any_lift_can_be_partitioned():
    rows = [[t, Fraction(1, t), 1] for t in (1, 2, 3, 4, 4, 5)]
    assert {tuple(row) for row in lifted_partitions(rows, 3)} == additive_partitions(rows, 3)


def test_results_pickle():
    found = dualflat.partitions(dualflat.Gamma().points(GRID + 1), 3, "both")
    expected = found.labels()
    assert np.array_equal(pickle.loads(pickle.dumps(found)).labels(), expected)


def test_a_count_equals_an_integer_only_when_its_ends_agree():
    assert Count(3, 3) == 3 == int(Count(3, 3))
    assert np.int64(3) == Count(3, 3) in {3}
    assert Count(3, 5) not in (3, 4, 5)
    assert f"{Count(3, 5000):,}" == "between 3 and 5,000"
    with pytest.raises(ValueError, match="between 3 and 5"):
        int(Count(3, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dualflat.partitions(GRID, 2), "points: must be Points"),
        (lambda: dualflat.partitions(PLANE.points(GRID)[:0], 2), "points: must be a non-empty"),
        (lambda: dualflat.partitions(PLANE.points(GRID), 0), "k: must be a whole number"),
        (lambda: dualflat.partitions(PLANE.points(GRID), 2, "all"), "weights: must be one of"),
        (lambda: dualflat.partitions(PLANE.points(GRID), 2, executor=4), "executor: must be"),
        (lambda: dualflat.partitions(NORMAL([0, 1], [1, 0]), 2, "both"), "row 1: .* infinite"),
        (lambda: lifted_partitions([[0, math.nan]], 2), "rows: must hold finite"),
        (lambda: lifted_partitions([1, 2], 2), "rows: must be a table"),
    ],
)
def test_bad_input_names_the_argument_and_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
