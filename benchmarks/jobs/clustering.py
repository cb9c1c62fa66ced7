"""Exact clustering, k-means, Problem 3 and mixtures."""

import csv
import itertools
import os
import time
from pathlib import Path

import numpy as np

import dualflat
from benchmarks.harness import Seconds, Unavailable, job, peer
from dualflat.clustering import enumerated_clustering, fit_mixture, fractional_clustering
from tests.spaces.registry import SPACES

TIME_LIMIT = float(os.environ.get("DUALFLAT_TIME_LIMIT", 3))
# With Gurobi, on their machine.
PUBLISHED = {("gr666", 2): 2905, ("gr666", 4): 3516, ("pr299", 2): 61, ("pr299", 4): 89}


def data_file(name):
    path = Path(os.environ.get("DUALFLAT_DATA", "")) / "clustering" / f"{name}.csv"
    if not path.is_file():
        raise Unavailable(f"needs clustering/{name}.csv in DUALFLAT_DATA")
    return path


def data_set(name):
    if name == "iris":
        from sklearn.datasets import load_iris

        return dualflat.Euclidean(4).points(load_iris().data)
    return dualflat.Euclidean(2).points(np.loadtxt(data_file(name), delimiter=","))


def random_points(name, n):
    return SPACES[name].space.points(SPACES[name].params(np.random.default_rng(0), n))


def proving(points, k, objective="sum"):
    def run():
        result = dualflat.optimal_clustering(points, k, objective)
        assert result.optimal

    return run


@job(
    "optimal_clustering, published instances",
    [f"{name} k={k}" for name, k in PUBLISHED],
    target=200,
)
def published_instances(size):
    name, k = size.split(" k=")
    return {
        "dualflat": proving(data_set(name), int(k)),
        "Sudoso and Aloise (published)": lambda: Seconds(PUBLISHED[name, int(k)]),
    }


@job("optimal_clustering, within a minute", ["gr666 k=5", "ruspini k=5", "ruspini k=6"], target=1)
def within_a_minute(size):
    name, k = size.split(" k=")
    return {"dualflat": proving(data_set(name), int(k)), "the limit": lambda: Seconds(60)}


@job(
    f"optimal_clustering, optima.csv at {TIME_LIMIT:g} s each",
    ["ruspini", "gr202", "gr666", "iris"],
)
def known_optima(name):
    points = data_set(name)
    with data_file("optima").open() as file:
        rows = [row for row in csv.DictReader(file) if row["dataset"] == name]

    def solve(k, listed):
        start = time.perf_counter()
        result = dualflat.optimal_clustering(points, k, time_limit=TIME_LIMIT)
        seconds = time.perf_counter() - start
        assert 2 * result.lower_bound <= listed * (1 + 1e-8)
        assert 2 * result.cost <= listed * (1 + 1e-8) or not result.optimal
        outcome = f"{seconds:.2f} s" if result.optimal else f"gap {result.gap:.0e}"
        better = f" (cheaper: {2 * result.cost:.10g})" * (2 * result.cost < listed * (1 - 1e-8))
        return f"k={k} {outcome}{better}"

    return {
        "dualflat": lambda: ", ".join(solve(int(r["k"]), float(r["sum_of_squares"])) for r in rows)
    }


@job("optimal_clustering, normals, k=3", [20, 800, 8000], target=1, at=800)
def normals(n):
    limit = {"the limit": lambda: Seconds(10)} if n == 800 else {}
    return {"dualflat": proving(random_points("normal", n), 3)} | limit


@job("optimal_clustering, 200 points, k=4", ["categorical", "gamma", "own psi", "euclidean"])
def other_spaces(name):
    return {"dualflat": proving(random_points(name, 200), 4)}


@job("optimal_clustering, pairs of normals, k=3", [9, 200, 2000])
def pairs(n):
    points = random_points("normal", n)

    def every_labelling():
        table = dualflat.divergence(points[:, None], points)
        labels = np.array(list(itertools.product(range(3), repeat=n)))
        return ((labels[:, :, None] == labels[:, None]) * table).sum(axis=(1, 2)).min()

    return {"dualflat": proving(points, 3, "pairs")} | (
        {"NumPy": every_labelling} if n < 10 else {}
    )


@np.errstate(all="ignore")
def textbook_program(x, k):
    """The least cost by the O(kn²) dynamic program."""
    ordered = np.sort(x)
    count, total, square = (np.append(0, np.cumsum(ordered**power)) for power in range(3))
    costs = square - square[:, None] - (total - total[:, None]) ** 2 / (count - count[:, None])
    costs[count <= count[:, None]] = np.inf
    best = costs[0]
    for _ in range(k - 1):
        best = (best[:, None] + costs).min(axis=0)
    return best[-1] / 2


@job("optimal_clustering on a line, k=10", [1000, 10**5, 10**6], target=2, at=10**6)
def on_a_line(n):
    ckmeans, x = peer("ckmeans"), np.random.default_rng(0).normal(size=n)
    return {
        "dualflat": proving(dualflat.Euclidean(1)(x), 10),
        "ckmeans": lambda: ckmeans.ckmeans(x, 10),
    } | ({"NumPy": lambda: textbook_program(x, 10)} if n <= 1000 else {})


@job("optimal_clustering on a line of 20,000 Poisson rates, k", [3, 30, 200])
def many_intervals(k):
    ckmeans, x = peer("ckmeans"), np.random.default_rng(0).gamma(2, 9, 20_000)
    return {
        "dualflat": proving(dualflat.Poisson()(x), k),
        "ckmeans, as Euclidean": lambda: ckmeans.ckmeans(x, k),
    }


@job("enumerated_clustering, normals, k=3", [10, 20, 30])
def enumerated(n):
    points = random_points("normal", n)
    return {"dualflat": lambda: enumerated_clustering(points, 3).method}


def thirty_steps(points):
    from sklearn.cluster import KMeans

    rows = np.array(points.params)
    model = KMeans(32, init=rows[:32], n_init=1, max_iter=30, tol=0)
    return {
        "dualflat": lambda: dualflat.kmeans(points, 32, start=points[:32], steps=30),
        "scikit-learn": lambda: model.fit(rows),
    }


@job("kmeans, 10⁶ planar points, k=32, 30 steps", ["Euclidean", "Normal"], target=2)
def planar_steps(name):
    rows = np.random.default_rng(0).uniform([-3, 0.5], [3, 3], (10**6, 2))
    return thirty_steps(getattr(dualflat, name)().points(rows))


@job("kmeans, 50 dimensions, k=32, 30 steps", [20_000, 200_000], target=1)
def wide_steps(n):
    return thirty_steps(
        dualflat.Euclidean(50).points(np.random.default_rng(0).normal(size=(n, 50)))
    )


@job("kmeans, 10 dimensions, k=32, 30 steps", [300, 3000, 30_000])
def middling_steps(n):
    from scipy.cluster.vq import kmeans2

    rows = np.random.default_rng(0).random((n, 10))
    plain = {"kmeans2": lambda: kmeans2(rows, rows[:32], 30, minit="matrix")}
    return thirty_steps(dualflat.Euclidean(10).points(rows)) | plain


def plain_lloyd(points, k, restarts):
    """What a user would write, with random starts."""
    eta, phi, random, costs = points.eta, points.phi, np.random.default_rng(0), []
    for _ in range(restarts):
        centres, labels = points[random.choice(len(eta), k, replace=False)], None
        for _ in range(300):
            table = centres.psi - eta @ centres.theta.T
            before, labels = labels, table.argmin(axis=1)
            if np.array_equal(before, labels):
                break
            sums = np.column_stack([np.bincount(labels, column, k) for column in eta.T])
            centres = points.space.points(sums / np.bincount(labels, minlength=k)[:, None], "eta")
        costs.append((table.min(axis=1) + phi).sum())
    return min(costs)


@job("kmeans, Poisson pairs, k=5, 10 restarts", [50, 5000, 50_000])
def seeded_kmeans(n):
    points = random_points("poisson pair", n)
    return {
        "dualflat": lambda: dualflat.kmeans(points, 5),
        "NumPy": lambda: plain_lloyd(points, 5, 10),
    }


@job("kmeans, pairs of normals, k=5", [50, 5000, 50_000])
def local_pairs(n):
    points = random_points("normal", n)
    return {"dualflat": lambda: dualflat.kmeans(points, 5, objective="pairs")}


@job("Clustering.predict, gammas, k=8", [50, 10_000, 100_000])
def predicting(n):
    points = random_points("gamma", n)
    found = dualflat.kmeans(points[:50], 8)
    theta, psi = found.centroids.theta, found.centroids.psi
    return {
        "dualflat": lambda: found.predict(points),
        "NumPy": lambda: (
            points.space.convert(points.values, "params", "eta") @ theta.T - psi
        ).argmax(axis=1),
    }


@job("BregmanKMeans.fit, clustered points in 10 dimensions, k=8", [100, 10_000, 100_000])
def estimator(n):
    from sklearn.cluster import KMeans

    from dualflat.clustering.estimators import BregmanKMeans

    random = np.random.default_rng(0)
    x = random.normal(random.normal(0, 2, (8, 10))[np.arange(n) % 8])
    return {
        "dualflat": lambda: BregmanKMeans(8, restarts=10).fit(x),
        "scikit-learn": lambda: KMeans(8, n_init=10, tol=0, random_state=0).fit(x),
    }


@job("OptimalClustering.fit, clustered points in the plane, k=3", [20, 200, 2000])
def exact_estimator(n):
    from dualflat.clustering.estimators import OptimalClustering

    x = np.random.default_rng(0).normal(np.array([[0, 0], [3, 0], [0, 4]])[np.arange(n) % 3])
    return {"dualflat": lambda: OptimalClustering(3).fit(x)}


@job("fractional_clustering, normals, k=3", [20, 1000, 10_000])
def fractional(n):
    points = random_points("normal", n)
    return {"dualflat": lambda: fractional_clustering(points, 3, np.square).stopped}


@job("fit_mixture, planar normals, k=3, 4 restarts", [200, 10_000, 100_000])
def normal_mixture(n):
    from sklearn.mixture import GaussianMixture

    x = np.random.default_rng(0).normal(np.array([[0, 0], [3, 0], [0, 4]])[np.arange(n) % 3])
    model = GaussianMixture(3, n_init=4, tol=1e-10, max_iter=1000, random_state=0)
    return {
        "dualflat": lambda: fit_mixture(dualflat.MultivariateNormal(2), x, 3).stopped,
        "scikit-learn": lambda: model.fit(x),
    }


@job("fit_mixture, gammas, k=2", [200, 10_000, 100_000])
def gamma_mixture(n):
    x = np.random.default_rng(0).gamma(np.array([2, 12])[np.arange(n) % 2])
    return {"dualflat": lambda: fit_mixture(dualflat.Gamma(), x, 2).stopped}


@job("FittedMixture.sample and responsibilities, normals, k=2", [100, 100_000, 10**6])
def using_a_mixture(n):
    from scipy import stats

    found = fit_mixture(dualflat.Normal(), [1, 2, 3, 5, 7, 9], 2)
    (mu, sigma), shares = found.components.params.T, found.proportions

    def plain():
        random = np.random.default_rng(0)
        chosen = random.choice(2, n, p=shares)
        joint = shares * stats.norm.pdf(
            random.normal(mu[chosen], sigma[chosen])[:, None], mu, sigma
        )
        return joint / joint.sum(axis=1, keepdims=True)

    return {"dualflat": lambda: found.responsibilities(found.sample(n, seed=0)), "SciPy": plain}
