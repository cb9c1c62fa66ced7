"""Geodesics, centroids, balls and distances."""

import numpy as np
from scipy import optimize

import dualflat
from benchmarks.harness import Seconds, job, timed
from benchmarks.jobs.spaces import SIZES, normal_kl, normals, positives
from dualflat import geometry

normal = dualflat.Normal()


def mixed(rows, weights):
    mean, square = weights @ rows[:, 0], weights @ (rows**2).sum(axis=1)
    return np.stack([mean, np.sqrt(square - mean**2)], axis=-1)


@job("geodesic", SIZES)
def _(n):
    rows, t = normals(2), np.linspace(0, 1, n)
    p, q = normal.points(rows)
    return {
        "dualflat": lambda: geometry.geodesic(p, q, t),
        "NumPy (cancels)": lambda: mixed(rows, np.column_stack([1 - t, t])),
    }


@job("centroid", SIZES)
def _(n):
    points = normal.points(rows := normals(n))
    return {
        "dualflat": lambda: geometry.centroid(points),
        "NumPy (cancels)": lambda: mixed(rows, np.full(n, 1 / n)),
    }


@job("centroid, geodesics and projection in 20 Euclidean dimensions", (20, 10_000, 100_000))
def _(n):
    space, (a, b) = dualflat.Euclidean(20), np.random.default_rng(0).normal(size=(2, n, 20))
    p, q, flat = space.points(a), space.points(b), geometry.Flat(space, b[:1], [1])
    return {
        "dualflat": lambda: (geometry.centroid(p), geometry.geodesic(p, q, 0.3), flat.project(p)),
        "NumPy": lambda: (
            a.mean(axis=0),
            0.7 * a + 0.3 * b,
            a - np.outer((a @ b[0] - 1) / (b[0] @ b[0]), b[0]),
        ),
    }


@job("decompose", SIZES)
def _(n):
    points = normal.points(normals(n))
    return {"dualflat": lambda: geometry.decompose(points[0], points)}


@job("jeffreys_centroid", SIZES)
def _(n):
    points = normal.points(rows := normals(n))

    def cost(c):
        return (normal_kl(c, rows) + normal_kl(rows, c)).mean()

    return {
        "dualflat": lambda: geometry.jeffreys_centroid(points),
        "minimize": lambda: optimize.minimize(cost, [0, 2], bounds=[(None, None), (1e-3, None)]),
    }


@job("enclosing_ball", (20, 10_000, 100_000))
def _(n):
    points = normal.points(rows := normals(n))
    inside = {"type": "ineq", "fun": lambda x: x[2] - normal_kl(rows, x[:2])}
    return {
        "dualflat": lambda: geometry.enclosing_ball(points),
        "SLSQP": lambda: optimize.minimize(lambda x: x[2], [0, 5, 9], constraints=inside),
    }


@job("chernoff, Poisson pairs", (20, 10_000, 100_000))
def _(n):
    a, b = positives(n, 2), positives(n, 2, 1)
    p, q = dualflat.Poisson(2).points(a), dualflat.Poisson(2).points(b)

    def negated(t, a, b):
        return (a**t * b ** (1 - t) - t * a - (1 - t) * b).sum()

    def loop():
        pairs = list(zip(a[:200], b[:200], strict=True))
        run = lambda: [optimize.minimize_scalar(negated, bounds=(0, 1), args=x) for x in pairs]  # noqa: E731
        return Seconds(timed(run)[0] * n / len(pairs))

    return {"dualflat": lambda: geometry.chernoff(p, q), "minimize_scalar, scaled from 200": loop}


@job("project onto a bisector", SIZES)
def _(n):
    points = normal.points(normals(n))
    flat = geometry.bisector(normal(0, 1), normal(1, 2))
    return {"dualflat": lambda: flat.project(points)}


@job("Ball.boundary", (64, 1000, 10_000))
def _(n):
    return {"dualflat": lambda: geometry.Ball(normal(0, 1), 0.5).boundary(n)}


@job("Ball.contains", SIZES)
def _(n):
    points, centre = normal.points(rows := normals(n)), np.array([0.0, 2.0])
    return {
        "dualflat": lambda: geometry.Ball(normal(*centre), 0.5).contains(points),
        "NumPy (cancels)": lambda: normal_kl(rows, centre) <= 0.5,
    }


@job("fisher_rao", SIZES)
def _(n):
    a, b = normals(n), normals(n, 1)
    p, q = normal.points(a), normal.points(b)

    def plain():
        gap = (a[:, 0] - b[:, 0]) ** 2 / 2 + (a[:, 1] - b[:, 1]) ** 2
        return np.sqrt(2) * np.arccosh(1 + gap / (2 * a[:, 1] * b[:, 1]))

    return {"dualflat": lambda: geometry.fisher_rao(p, q), "NumPy (cancels)": plain}
