import contextlib
import itertools
import json
import pickle
import time
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.clustering import enumerated_clustering
from dualflat.clustering.exact import dolls, optimal, search
from dualflat.clustering.exact.descent import descend
from dualflat.runtime import progress
from tests.clustering.oracle import AWKWARD, awkward, exhaustive, plain_cost, total, true_cost
from tests.spaces.registry import SPACES

PLANE, LINE, NORMAL = dualflat.Euclidean(2), dualflat.Euclidean(1), dualflat.Normal()
LABELS = "branch and bound on the labels"


@contextlib.contextmanager
def as_if_large():
    """Give a small sample to the methods that are meant for large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimal, "_SUITABLE", {2: range(99), 3: range(99)})
        patch.setattr(optimal, "_POINTS_AN_AXIS", 0)
        yield


@contextlib.contextmanager
def from_a_bad_start():
    """Leave it to the exact search to find the optimum, as well as to prove it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimal, "_guess", lambda s: s.offer(np.arange(len(s.sample)) % s.k))
        yield


def check_optimum(result, cost, n, k):
    best = exhaustive(n, k, cost)
    assert result.optimal
    assert result.stopped == "proved"
    assert result.sizes.all()
    assert result.cost == pytest.approx(total(result.labels, cost), rel=1e-10, abs=0)
    assert result.cost == pytest.approx(best, rel=1e-9, abs=0)
    assert result.lower_bound <= best * (1 + 1e-12)


@pytest.mark.parametrize("objective", ["sum", "pairs"])
@pytest.mark.parametrize("name", SPACES)
def test_every_space_agrees_with_exhaustive_search(name, objective):
    case, random = SPACES[name], np.random.default_rng(1)
    points = case.space.points(case.params(random, 7))[[0, 1, 2, 3, 4, 5, 6, 2]]
    weights = random.uniform(0.5, 3, 8)
    cost = plain_cost(points, objective, weights)
    with from_a_bad_start():
        check_optimum(
            dualflat.optimal_clustering(points, 3, objective, weights=weights), cost, 8, 3
        )
        with as_if_large():
            result = dualflat.optimal_clustering(points, 2, objective, weights=weights)
    check_optimum(result, cost, 8, 2)
    assert result.method != LABELS or case.space.dim > 3


@pytest.mark.parametrize("objective", ["sum", "pairs"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_input_gets_the_true_optimum(name, objective):
    points = awkward(name, 9)
    cost = true_cost(points, objective)
    for sizing in (contextlib.nullcontext, as_if_large):
        with sizing():
            check_optimum(dualflat.optimal_clustering(points, 4, objective), cost, 9, 4)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=5, max_size=8),
    st.integers(2, 3),
    st.sampled_from(["sum", "pairs"]),
)
def test_all_methods_agree_on_ties_and_repeats(rows, k, objective):
    points = PLANE([*rows, (0, 0), (0, 3), (3, 0)][-9:])
    cost = plain_cost(points, objective)
    with from_a_bad_start():
        results = [dualflat.optimal_clustering(points, k, objective)]
        with as_if_large():
            results.append(dualflat.optimal_clustering(points, k, objective))
    for result in [*results, enumerated_clustering(points, k, objective)]:
        check_optimum(result, cost, len(points), k)


@pytest.mark.parametrize(
    ("objective", "n", "k"), [("sum", 14, 3), ("sum", 60, 2), ("pairs", 13, 2)]
)
def test_enumeration_confirms_branch_and_bound(objective, n, k):
    points = NORMAL(*np.random.default_rng(n).uniform(0.5, 4, (2, n)))
    found = dualflat.optimal_clustering(points, k, objective)
    listed = enumerated_clustering(points, k, objective)
    assert found.method != LABELS
    assert found.optimal
    assert listed.optimal
    assert found.labels.tolist() == listed.labels.tolist()


@pytest.mark.parametrize("objective", ["sum", "pairs"])
def test_both_kinds_of_branching_agree_past_exhaustive_search(objective, monkeypatch):
    points = dualflat.Poisson(2)(np.random.default_rng(5).uniform(1, 9, (28, 2)))
    monkeypatch.setattr(search, "_ROOM", 50)
    with from_a_bad_start():
        first = dualflat.optimal_clustering(points, 4, objective)
    monkeypatch.setattr(optimal, "_SUITABLE", {})
    monkeypatch.setattr(optimal, "_MOST_AXES", 0)
    second = dualflat.optimal_clustering(points, 4, objective)
    assert first.method != second.method == LABELS
    assert first.optimal
    assert first.labels.tolist() == second.labels.tolist()


def test_many_equal_optima_are_proved():
    angles = np.arange(24) * np.pi / 12
    result = dualflat.optimal_clustering(PLANE(np.c_[np.cos(angles), np.sin(angles)]), 4)
    chord = np.sin(np.pi / 4) / (6 * np.sin(np.pi / 24))
    assert result.optimal
    assert result.cost == pytest.approx(12 * (1 - chord**2), rel=1e-12)


@pytest.mark.parametrize("solve", [dualflat.optimal_clustering, enumerated_clustering])
def test_the_optima_that_break_theorem_4_are_found(solve):
    result = solve(dualflat.Exponential()([1, 4, 5, 20]), 2, "pairs")
    assert result.labels.tolist() == [0, 0, 1, 1]
    assert result.cost == pytest.approx(9 / 2, rel=1e-12)

    rows = [(1, 5)] * 10 + [(50, 1), (8, 25)] + [(100, 60)] * 10 + [(4, 100), (20, 5)]
    result = solve(dualflat.Exponential(2)(rows), 2, "pairs")
    assert result.labels.tolist() == [0] * 12 + [1] * 12
    assert result.cost == pytest.approx(20401 / 20, rel=1e-12)
    assert result.diagram is None


def test_new_points_follow_the_affine_rule():
    random = np.random.default_rng(0)
    points, new = (NORMAL(*random.uniform(0.5, 4, (2, n))) for n in (20, 300))
    result, values = dualflat.optimal_clustering(points, 3, "pairs"), []
    for part in (points[result.labels == j] for j in range(3)):
        theta, eta = part.theta.mean(axis=0), part.eta.mean(axis=0)
        spread = ((part.theta - theta) * (part.eta - eta)).sum()
        values.append(len(part) * ((new.theta - theta) * (new.eta - eta)).sum(axis=1) + spread)
    assert result.predict(new).tolist() == np.argmin(values, axis=0).tolist()
    assert result.predict(points).tolist() == result.labels.tolist()


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_the_diagram_of_the_centroids_gives_the_clusters(kind):
    points = NORMAL(*np.random.default_rng(2).uniform(0.5, 4, (2, 80)))
    result = dualflat.optimal_clustering(points, 4, kind=kind)
    pair = (result.centroids[result.labels], points)[:: 1 if kind == "dual" else -1]
    assert result.cost == pytest.approx(dualflat.divergence(*pair).sum(), rel=1e-12)
    assert result.diagram.locate(points).tolist() == result.labels.tolist()
    assert result.predict(points).tolist() == result.labels.tolist()


def test_a_centroid_on_the_edge_has_no_diagram_but_still_predicts():
    poisson = dualflat.Poisson()
    result = dualflat.optimal_clustering(poisson([0, 0, 9, 11]), 2)
    assert result.centroids.params.tolist() == [[0], [10]]
    assert result.diagram is None
    assert result.predict(poisson([0, 0.1])).tolist() == [0, 1]


def test_a_zero_count_draws_a_primal_centroid_to_the_edge():
    result = dualflat.optimal_clustering(dualflat.Poisson()([0, 0.5, 16, 25]), 2, kind="primal")
    assert result.centroids.params.ravel() == pytest.approx([0, 20])
    assert result.cost == pytest.approx(0.5 + 1)
    assert result.optimal


def test_a_point_at_infinite_divergence_is_alone_or_refused():
    points = NORMAL([0, 1, 2, 3], [1, 0, 1, 1])
    assert dualflat.optimal_clustering(points, 2).sizes.tolist() == [1, 3]
    with pytest.raises(ValueError, match=r"points, row 1: is on the edge.*k = 1"):
        dualflat.optimal_clustering(points, 1)
    with pytest.raises(ValueError, match=r"points, row 0: is on the edge.*k = 2"):
        dualflat.optimal_clustering(dualflat.Poisson(2)([[0, 1], [1, 0], [1, 1]]), 2, "pairs")
    with pytest.raises(ValueError, match=r"row 1.*Use optimal_clustering"):
        enumerated_clustering(points, 2, "pairs")


def test_weights_count_as_repeats_and_zero_as_absence():
    points, counts = PLANE(np.random.default_rng(3).random((20, 2))), np.arange(20) % 4
    weighted = dualflat.optimal_clustering(points, 3, weights=counts)
    repeated = dualflat.optimal_clustering(points[np.repeat(np.arange(20), counts)], 3)
    assert weighted.cost == pytest.approx(repeated.cost, rel=1e-12)
    assert weighted.labels.tolist() == repeated.predict(points).tolist()


@pytest.mark.parametrize("solve", [dualflat.optimal_clustering, enumerated_clustering])
def test_one_cluster_and_one_for_each_point_are_optimal(solve):
    points = dualflat.Gamma()([1, 2, 2, 3], 1)
    assert solve(points, 1).optimal
    each = solve(points, 3)
    assert (each.cost, each.gap, each.optimal, each.labels.tolist()) == (0, 0, True, [0, 1, 1, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 4}, "k: is 4, more than the 3 distinct points"),
        ({"k": 3, "weights": [1, 1, 1, 0]}, "k: is 3, more than the 2 distinct points"),
        ({"k": 0}, "k: must be a whole number"),
        ({"k": 2, "objective": "max"}, "objective: must be one of"),
        ({"k": 2, "time_limit": -1}, "time_limit: must be a number of seconds"),
        ({"k": 2, "weights": [1, -1, 1, 1]}, "weights, row 1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dualflat.optimal_clustering(LINE([1, 1, 2, 3]), **arguments)


HARD = [(2, 400, 12, "sum"), (8, 60, 3, "sum"), (2, 200, 5, "pairs"), (1, 20_000, 40, "sum")]


LONG_STARTS = [(2, 40_000, 200, "sum"), (2, 50_000, 20, "pairs"), (2, 500, 490, "pairs")]


@pytest.mark.parametrize(("d", "n", "k", "objective"), HARD + LONG_STARTS)
@pytest.mark.parametrize("limit", [0, 0.02])
def test_the_time_limit_leaves_a_clustering_and_its_gap(d, n, k, objective, limit):
    points = dualflat.Euclidean(d).points(np.random.default_rng(0).random((n, d)))
    start = time.process_time()
    result = dualflat.optimal_clustering(points, k, objective, limit)
    assert time.process_time() - start < 3
    assert (result.stopped, result.optimal) == ("time limit", False)
    assert 0 <= result.lower_bound < result.cost
    assert result.sizes.all()


@pytest.mark.parametrize(
    ("d", "n", "objective"), [(2, 60, "sum"), (8, 14, "sum"), (2, 40, "pairs"), (1, 3000, "sum")]
)
def test_ctrl_c_at_any_moment_leaves_a_valid_bound(d, n, objective, monkeypatch):
    points = dualflat.Euclidean(d).points(np.random.default_rng(0).random((n, d)))
    best, bounds = dualflat.optimal_clustering(points, 3, objective).cost, []
    for moment in (4**power for power in itertools.count()):
        ticks = itertools.count()

        def clock(ticks=ticks, moment=moment):
            if next(ticks) == moment:
                raise KeyboardInterrupt
            return 0

        monkeypatch.setattr(optimal, "time", SimpleNamespace(monotonic=clock))
        with from_a_bad_start():
            result = dualflat.optimal_clustering(points, 3, objective)
        assert result.lower_bound <= best <= result.cost * (1 + 1e-12)
        if result.stopped != "interrupted":
            break
        bounds.append(result.lower_bound)
    assert bounds == sorted(bounds)
    assert bounds[-1] > 0


def test_ctrl_c_before_a_first_local_optimum_leaves_a_clustering(monkeypatch):
    monkeypatch.setattr(optimal, "_choose_method", Mock(side_effect=KeyboardInterrupt))
    result = dualflat.optimal_clustering(awkward("grid", 9), 3)
    assert (result.stopped, result.lower_bound) == ("interrupted", 0)
    assert result.cost == pytest.approx(dualflat.kmeans(result.points, 3).cost)


def test_a_sample_past_the_size_limit_gets_the_bound_of_its_parts(monkeypatch):
    points = dualflat.Euclidean(8).points(np.random.default_rng(0).random((24, 8)))
    best = dualflat.optimal_clustering(points, 2).cost
    monkeypatch.setattr(dolls, "MOST_POINTS", 12)
    result = dualflat.optimal_clustering(points, 2)
    assert (result.stopped, result.optimal) == ("size limit", False)
    assert best / 2 < result.lower_bound < best


def test_clusters_finer_than_their_own_floats_are_not_called_optimal_falsely():
    steps = np.random.default_rng(0).integers(0, 40, (14, 2))
    points = PLANE(np.r_[2.0**52 + steps, [[0, 0]]])
    result, best = (
        dualflat.optimal_clustering(points, 3),
        dualflat.optimal_clustering(PLANE(steps), 2),
    )
    assert result.lower_bound <= best.cost <= result.cost * (1 + 1e-12)
    assert result.optimal == (result.stopped == "proved")


@pytest.mark.parametrize("objective", ["sum", "pairs"])
@pytest.mark.parametrize("family", ["Poisson", "Exponential"])
@pytest.mark.parametrize("k", [1, 3])
def test_rounding_a_centroid_adds_nothing_to_the_cost(family, k, objective):
    steps = np.random.default_rng(0).integers(0, 9, (7, 2))
    points = getattr(dualflat, family)(2)(1e-4 * (1 + 1e-14 * steps))
    result = dualflat.optimal_clustering(points, k, objective)
    best = exhaustive(7, k, true_cost(points, objective))
    assert result.optimal
    assert result.cost == pytest.approx(best, rel=1e-10, abs=0)


def test_a_few_points_are_proved_where_boxes_of_centroids_are_too_coarse():
    points = dualflat.Exponential(2)(1 + 1e-10 * np.random.default_rng(0).random((16, 2)))
    assert dualflat.optimal_clustering(points, 2).optimal


def test_the_descent_finds_the_least_of_a_convex_function():
    scales = np.geomspace(1e-2, 1e2, 8)
    x = descend(lambda x: (scales @ np.cosh(x - 3), scales * np.sinh(x - 3)), np.zeros(8), 500)
    assert x == pytest.approx(3, abs=1e-3)


def test_a_watched_run_shows_its_gap(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_watched", lambda: True)
    points = dualflat.Euclidean(8).points(np.random.default_rng(0).random((60, 8)))
    dualflat.optimal_clustering(points, 3, time_limit=1.4)
    assert "gap 0." in capsys.readouterr().err


def test_a_result_prints_pickles_and_goes_to_json():
    result = dualflat.optimal_clustering(LINE([0, 1, 5, 7]), 2)
    assert str(result).startswith("4 points in 2 clusters, by dynamic programming: proved optimal")
    assert pickle.loads(pickle.dumps(result)).labels.tolist() == [0, 0, 1, 1]
    assert json.loads(json.dumps(result.to_dict()))["centroids"] == [[0.5], [6]]


def test_a_search_that_can_prove_nothing_ends_without_a_time_limit(monkeypatch):
    monkeypatch.setattr("dualflat.clustering.exact.optimal._CONSOLATION", 0.2)
    points = dualflat.Euclidean(6).points(np.random.default_rng(0).random((3000, 6)))
    result = dualflat.optimal_clustering(points, 12)
    assert result.stopped == "size limit"
    assert result.lower_bound < result.cost
