import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

import dualflat
from dualflat.clustering.local import lloyd, tiles
from tests.clustering.oracle import AWKWARD, awkward, plain_cost, total, true_cost
from tests.spaces.registry import SPACES

PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()


def use_step(name, monkeypatch):
    monkeypatch.setattr(lloyd, "_FEWEST_POINTS", 0)
    monkeypatch.setattr(lloyd, "_TILED", 0 if name == "tiles" else np.inf)
    monkeypatch.setattr(lloyd, "_SCREENED", np.inf if name == "products" else 0)


@pytest.fixture(params=["products", "screening", "tiles"])
def any_step(request, monkeypatch):
    use_step(request.param, monkeypatch)


def check_fixed_point(result):
    points, centroids = result.points, result.centroids
    if result.kind == "primal":
        points, centroids = points.dual, centroids.dual
    table = dualflat.divergence(centroids, points[:, None])
    own = table[np.arange(len(points)), result.labels]
    weights = np.ones(len(points)) if result.weights is None else result.weights
    assert result.stopped == "converged"
    assert result.sizes.all()
    assert (own <= table.min(axis=1) * (1 + 1e-6)).all()
    assert result.cost == pytest.approx(weights @ own, rel=1e-6)


@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.parametrize("name", SPACES)
def test_every_space_ends_at_a_fixed_point(name, kind):
    case, random = SPACES[name], np.random.default_rng(0)
    points, weights = case.space.points(case.params(random, 40)), random.uniform(0.5, 2, 40)
    result = dualflat.kmeans(points, 3, weights=weights, kind=kind, restarts=2)
    check_fixed_point(result)
    coords = "eta" if kind == "dual" else "theta"
    for j, centroid in enumerate(result.centroids):
        mean = np.average(points.get(coords), axis=0, weights=weights * (result.labels == j))
        assert centroid.get(coords) == pytest.approx(mean, rel=1e-9)
    assert (result.lower_bound, result.optimal) == (0, False)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_input_keeps_its_digits(name, any_step):
    points = awkward(name, 150)
    result = dualflat.kmeans(points, 5, restarts=2)
    check_fixed_point(result)
    assert result.cost == pytest.approx(total(result.labels, true_cost(points)), rel=1e-10)


@pytest.mark.parametrize("name", ["zero counts", "zero counts on a line", "zero shares"])
def test_zeros_work_on_the_primal_side_too(name):
    check_fixed_point(dualflat.kmeans(awkward(name, 40), 4, kind="primal", restarts=2))


def test_a_count_that_is_always_zero_changes_nothing(any_step):
    counts = np.random.default_rng(0).poisson([2, 5], (200, 2))
    narrow, wide = dualflat.Poisson(2)(counts), dualflat.Poisson(3)(np.c_[counts, np.zeros(200)])
    assert dualflat.kmeans(wide, 4).cost == pytest.approx(dualflat.kmeans(narrow, 4).cost)


@pytest.mark.parametrize("d", [1, 2, 3, 50])
def test_the_same_start_takes_the_steps_of_scikit_learn(d, any_step):
    random = np.random.default_rng(d)
    rows, weights = random.normal(size=(3000, d)), random.uniform(0.5, 2, 3000)
    points = dualflat.Euclidean(d).points(rows)
    result = dualflat.kmeans(points, 7, start=points[:7], steps=5, weights=weights)
    peer = KMeans(7, init=rows[:7], n_init=1, max_iter=5, tol=0).fit(rows, sample_weight=weights)
    assert result.stopped == "step limit"
    assert result.centroids.params == pytest.approx(peer.cluster_centers_, abs=1e-12)


@pytest.mark.parametrize("scale", [1e-40, 1e-21, 1, 1e19, 1e40])
@pytest.mark.parametrize("family", ["Euclidean", "Poisson", "Exponential"])
def test_single_precision_decides_no_label(family, scale, monkeypatch):
    random = np.random.default_rng(0)
    rows = random.random((600, 9)) + 100 * (np.arange(600) % 2)[:, None]
    points, results = getattr(dualflat, family)(9).points(rows * scale), []
    for name in ("products", "screening"):
        use_step(name, monkeypatch)
        results.append(dualflat.kmeans(points, 8, start=points[:8]).labels.tolist())
    assert results[0] == results[1]


def test_a_centroid_reaches_the_edge_exactly_when_points_leave_it(any_step):
    random = np.random.default_rng(0)
    rates = np.c_[random.gamma(3, size=500), random.random(500) * (np.arange(500) < 250)]
    rates[250:, 0] += 40
    points = dualflat.Poisson(2)(rates)
    start = dualflat.Poisson(2)([[0.2, 0.5], [3, 0.5]])
    result = dualflat.kmeans(points, 2, start=start, weights=random.random(500))
    assert result.centroids.params[1, 1] == 0


def test_the_kernels_mean_the_same_uncompiled(monkeypatch):
    points = awkward("one sigma", 200)
    expected = dualflat.kmeans(points, 5, start=points[:5], steps=2)
    use_step("tiles", monkeypatch)
    monkeypatch.setattr(tiles, "compiled", lambda kernel: kernel)
    result = dualflat.kmeans(points, 5, start=points[:5], steps=2)
    assert result.labels.tolist() == expected.labels.tolist()


def test_the_seed_fixes_the_result_whatever_the_threads(any_step, monkeypatch):
    monkeypatch.setattr(tiles, "_TASK", 1 << 18)
    points, results = NORMAL(*np.random.default_rng(0).integers(1, 200, (2, 40_000))), []
    for threads, seed in [("1", 3), ("4", 3), ("4", 4)]:
        monkeypatch.setenv("DUALFLAT_THREADS", threads)
        result = dualflat.kmeans(points, 30, seed, restarts=2, steps=10)
        results.append((result.cost, result.labels.tobytes()))
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("objective", ["sum", "pairs"])
@pytest.mark.parametrize("steps", [1, 300])
def test_no_cluster_is_left_empty(objective, steps, any_step):
    points = PLANE([[0, 0]] * 5 + [[1, 0], [2, 0], [9, 0], [9, 0]])
    start = PLANE([[1, 0], [1, 0], [100, 0], [200, 0]])
    result = dualflat.kmeans(points, 4, objective=objective, start=start, steps=steps)
    assert result.sizes.all()
    assert result.k == 4


def test_seeds_find_small_distant_groups():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [2000, 5, 5, 5, 5, 5])
    points = dualflat.Poisson()(100 * 4.0**groups + random.random(len(groups)))
    assert dualflat.kmeans(points, 6, restarts=1).labels.tolist() == groups.tolist()


def test_restarts_keep_the_best():
    points = PLANE(np.random.default_rng(0).random((200, 2)))
    singles = [dualflat.kmeans(points, 9, seed, restarts=1).cost for seed in range(9)]
    assert dualflat.kmeans(points, 9, restarts=40).cost < np.median(singles)


@pytest.mark.parametrize("step", [None, "screening", "tiles"])
def test_memory_does_not_grow_with_n_times_k(step, monkeypatch):
    if step:
        use_step(step, monkeypatch)
    monkeypatch.setenv("DUALFLAT_THREADS", "1")  # Each thread has a block of its own.
    points = PLANE(np.random.default_rng(0).random((20_000, 2)))
    dualflat.kmeans(points, 2, restarts=1, steps=1)
    tracemalloc.start()
    dualflat.kmeans(points, 500, start=points[:500], steps=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500 / 2


@given(st.integers(0, 1000), st.sampled_from(["one sigma", "two groups of normals", "zero counts"]))
def test_no_single_move_improves_a_local_optimum_of_pairs(seed, name):
    points, weights = awkward(name, 14), np.random.default_rng(seed).uniform(0.5, 2, 14)
    result = dualflat.kmeans(points, 3, seed, objective="pairs", weights=weights, restarts=1)
    cost = plain_cost(points, "pairs", weights)
    assert result.cost == pytest.approx(total(result.labels, cost), rel=1e-10)
    for row, label in np.ndindex(14, 3):
        moved = np.where(np.arange(14) == row, label, result.labels)
        assert total(moved, cost) >= result.cost * (1 - 1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 3}, "k: is 3, more than the 2 distinct points"),
        ({"k": 2, "start": PLANE([[0, 0]])}, "start: needs k = 2 points"),
        ({"k": 1, "start": NORMAL([0], 1)}, "start: is in Normal"),
        ({"k": 1, "start": PLANE([[0, 0]]), "restarts": 2}, "restarts: cannot be combined"),
        ({"k": 2, "steps": 0}, "steps: must be a whole number"),
        ({"k": 2, "restarts": 10**9}, "restarts: must be at most"),
        ({"k": 2, "kind": "left"}, "kind: must be one of"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dualflat.kmeans(PLANE([[0, 0]] * 500 + [[1, 1]]), **arguments)
