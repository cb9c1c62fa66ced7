"""Exhaustive search, and costs in mpmath from textbook formulas."""

import functools
import itertools

import mpmath as mp
import numpy as np

import dualflat


def exhaustive(n, k, cost):
    """The least total of cost(rows) over all partitions of range(n) into k classes."""
    cost = functools.cache(cost)

    @functools.cache
    def best(rows, parts):
        if parts == 1:
            return cost(rows)
        firsts = (
            (rows[0], *others)
            for size in range(len(rows) - parts + 1)
            for others in itertools.combinations(rows[1:], size)
        )
        return min(
            cost(first) + best(tuple(r for r in rows if r not in first), parts - 1)
            for first in firsts
        )

    return best(tuple(range(n)), k)


def total(labels, cost):
    return sum(cost(tuple(np.flatnonzero(labels == j).tolist())) for j in np.unique(labels))


def plain_cost(points, objective, weights=None):
    """A cluster's cost by Lemma 2, or by adding up pairs, in floats. Not for awkward input."""
    w = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    if objective == "pairs":
        table = dualflat.divergence(points[:, None], points) * np.outer(w, w)
        return lambda rows: table[np.ix_(rows, rows)].sum()
    masks = (np.arange(1, 2 ** len(w))[:, None] >> np.arange(len(w)) & 1) * w
    masses = masks.sum(axis=1)
    phi = points.space.convert(masks @ points.eta / masses[:, None], "eta", "phi")
    costs = masks @ points.phi - masses * phi
    return lambda rows: costs[sum(1 << row for row in rows) - 1]


def _xlogx(x):
    return x * mp.log(x) if x else 0


# For each family, η from the parameters and φ from η.
FORMULAS = {
    "Euclidean": (lambda p: p, lambda e: sum(x * x for x in e) / 2),
    "Normal": (lambda p: [p[0], p[0] ** 2 + p[1] ** 2], lambda e: -mp.log(e[1] - e[0] ** 2) / 2),
    "Poisson": (lambda p: p, lambda e: sum(map(_xlogx, e))),
    "Exponential": (lambda p: p, lambda e: -sum(map(mp.log, e))),
    "Categorical": (lambda p: [x / sum(p) for x in p], lambda e: sum(map(_xlogx, e))),
}


def true_cost(points, objective="sum"):
    """A cluster's cost, rounded from 80 digits."""
    if objective == "pairs":
        return plain_cost(points, objective)
    to_eta, phi = FORMULAS[type(points.space).__name__]
    with mp.workdps(80):
        eta = [to_eta([mp.mpf(x) for x in row]) for row in points.params.tolist()]
        heights = [phi(row) for row in eta]

    @mp.workdps(80)
    def cost(rows):
        mean = [sum(column) / len(rows) for column in zip(*(eta[r] for r in rows), strict=True)]
        return float(sum(heights[r] for r in rows) - len(rows) * phi(mean))

    return cost


def awkward(name, n):
    """Points that plain floating point gets wrong, or that lie on an edge, or that tie."""
    random = np.random.default_rng(n)
    mu, sigma, half = random.uniform(-5, 5, n), random.uniform(0.5, 3, n), np.arange(n) % 2
    normal, plane, line = dualflat.Normal(), dualflat.Euclidean(2), dualflat.Euclidean(1)
    return {
        "timestamps": lambda: normal(1.7e9 + mu / 1000, sigma / 1000),
        "two groups of normals": lambda: normal(mu + 1.7e9 * half, sigma),
        "two groups in the plane": lambda: plane(np.c_[mu + 1e9 * half, sigma]),
        "two groups on a line": lambda: line(mu + 1e9 * half),
        "sigma of any size": lambda: normal(mu, 10 ** random.uniform(-4, 4, n)),
        "one sigma": lambda: normal(mu, 1),
        "one mu": lambda: normal(0, sigma),
        "large rates": lambda: dualflat.Poisson(2)(1e9 + 1e3 * np.c_[mu, sigma]),
        "large rates on a line": lambda: dualflat.Poisson()(1e9 + mu),
        "zero counts": lambda: dualflat.Poisson(2)(random.poisson([0.7, 6], (n, 2))),
        "zero counts on a line": lambda: dualflat.Poisson()(np.arange(n) // 2),
        "zero shares": lambda: dualflat.Categorical(3)(
            random.multinomial(8, [0.4, 0.45, 0.15], n) / 8
        ),
        "means of any size": lambda: dualflat.Exponential()(10 ** random.uniform(-9, 9, n)),
        "grid": lambda: plane(np.c_[np.arange(n) % 3, np.arange(n) // 3] / 10),
        "tiny": lambda: plane(np.c_[mu, sigma] * 1e-9),
    }[name]()


AWKWARD = [
    "timestamps", "two groups of normals", "two groups in the plane", "two groups on a line",
    "sigma of any size", "one sigma", "one mu", "large rates", "large rates on a line",
    "zero counts", "zero counts on a line", "zero shares", "means of any size", "grid", "tiny",
]  # fmt: skip
