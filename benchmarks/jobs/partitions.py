"""Counting and listing Voronoi partitions, beside a search with one linear program a node."""

import functools
import itertools
import math
import os
import time
from pathlib import Path

import numpy as np
import sympy

import dualflat
from benchmarks.harness import Seconds, Unavailable, job

BASELINE = "linprog search, at its rate on 12 points"


def linprog_count(x, k):
    """What a user would write: extend each labelling by one point, and ask if it is feasible."""
    from scipy.optimize import linprog

    lifted = np.column_stack([(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))])

    def feasible(labels):
        rows = []
        for point, label in zip(lifted, labels, strict=False):
            for rival in set(range(k)) - {label}:
                row = np.zeros((k, len(point)))
                row[rival], row[label] = point, -point
                rows.append(row.ravel())
        return linprog(
            np.zeros(len(rows[0])), rows, -np.ones(len(rows)), bounds=(None, None)
        ).success

    def count(labels):
        used = max(labels) + 1
        if len(labels) == len(x):
            return int(used == k)
        children = ([*labels, label] for label in range(min(used + 1, k)))
        return sum(count(child) for child in children if feasible(child))

    return count([0])


def normals(n):
    random = np.random.default_rng(n)
    return dualflat.Normal()(mu=random.uniform(-3, 3, n), sigma=random.uniform(0.5, 3, n))


def uniform(space, n, low=1, high=20):
    return space.points(np.random.default_rng(n).uniform(low, high, (n, space.dim)))


def lattice(space, side):
    return space.points(list(itertools.product(range(1, side + 1), repeat=space.dim)))


def counter(points, k, weights="additive", expected=None):
    def run():
        count = dualflat.partitions(points, k, weights).count()
        assert expected is None or count == expected, count
        return f"{count:,} partitions"

    return run


def beside_linprog(points, k):
    @functools.cache
    def scaled():
        total = int(dualflat.partitions(points, k, "additive").count())
        start = time.perf_counter()
        found = linprog_count(points.eta[:12], k)
        return Seconds((time.perf_counter() - start) * total / found)

    return {"dualflat": counter(points, k), BASELINE: scaled}


@job("additive partitions of normals, k = 3", (10, 40, 60), target=5000, at=60)
def additive(n):
    return beside_linprog(normals(n), 3)


@job("additive partitions of planar points, k = 3", (60,), target=1000)
def planar(n):
    return beside_linprog(uniform(dualflat.Euclidean(2), n), 3)


@job("unweighted partitions, every witness found and verified", (10, 40, 60), target=0.2, at=60)
def verified(n):
    # As a user's potential the normal family is not known to be regular, so no theorem applies.
    a, b = sympy.symbols("a b")
    space = dualflat.Space.from_potential(-(a**2) / (4 * b) - sympy.log(-2 * b) / 2, (a, b))
    points = space.points(normals(n).theta)
    total = dualflat.partitions(points, 3, "additive").count()
    return {"dualflat": counter(points, 3, None, total), "our additive count": counter(points, 3)}


@job("unweighted partitions of normals, by the theorem", (60,), target=0.2)
def by_theorem(n):
    return {"dualflat": counter(normals(n), 3, None), "our additive count": counter(normals(n), 3)}


@job("additive partitions on two cores", (60,), target=1.7)
def two_cores(n):
    def on(threads):
        dualflat.set_threads(threads)
        return counter(normals(n), 3)()

    return {"dualflat": lambda: on(2), "one core": lambda: on(1)}


@job("partitions of the 48 vowels, k = 3", (48,))
def vowels(n):
    path = Path(os.environ.get("DUALFLAT_DATA", ""), "vowel-f2-normals.csv")
    if not path.exists():
        raise Unavailable(f"{path.name} is not in DUALFLAT_DATA")
    table = np.genfromtxt(path, delimiter=",", names=True)
    return {"dualflat": counter(dualflat.Normal()(table["mu"], table["sigma"]), 3, None, 419_378)}


@job("partitions, k = 2", (20, 600, 2000))
def halves(n):
    return {"dualflat": counter(normals(n), 2, None, math.comb(n, 2))}


@job("additive partitions, k = 4", (10, 15, 20))
def four(n):
    return {"dualflat": counter(normals(n), 4)}


@job("unweighted partitions, k = 4", (8, 10, 13))
def four_unweighted(n):
    return {"dualflat": counter(normals(n), 4, None)}


@job("additive partitions in convex position, k = 5", (8, 10, 12))
def five(n):
    points = dualflat.Euclidean(2).points([[t, t * t] for t in range(n)])
    return {"dualflat": counter(points, 5, expected=math.comb(n, 5) * math.comb(n, 4) // n)}


@job("additive partitions, k = n − 1", (10, 20, 30))
def all_but_one(n):
    return {"dualflat": counter(normals(n), n - 1, expected=math.comb(n, 2))}


@job("additive partitions, d = 3, k = 3", (10, 16, 24))
def in_space(n):
    return {"dualflat": counter(uniform(dualflat.Poisson(3), n), 3)}


@job("partitions of a lattice, k = 3", (3, 5, 7))
def on_lattice(side):
    return {"dualflat": counter(lattice(dualflat.Exponential(2), side), 3)}


@job("partitions of a Poisson lattice with both weights, k = 3", (3, 4))
def irrational(side):
    return {"dualflat": counter(lattice(dualflat.Poisson(2), side), 3, "both")}


@job("unweighted partitions on a line, k = 5", (10, 30, 50))
def on_line(n):
    return {"dualflat": counter(uniform(dualflat.Poisson(), n), 5, None)}


@job("list of partitions, k = 3", (10, 28, 48))
def listing(n):
    return {"dualflat": lambda: dualflat.partitions(normals(n), 3).labels()}


@job("undecided partitions of Poisson rates near 10⁹, k = 4", (6, 8, 10))
def undecided(n):
    points = uniform(dualflat.Poisson(2), n, 1e9, 1e9 + 20)
    return {"dualflat": lambda: f"{len(dualflat.partitions(points, 4).undecided())} undecided"}


@job("lifted_partitions of a moment curve, streamed, k = 2", (10, 50, 110))
def streamed(n):
    from dualflat.enumeration import lifted_partitions

    rows = [[t, t**2, t**3] for t in range(n)]
    return {
        "dualflat": lambda: f"{sum(map(len, lifted_partitions(rows, 2).blocks())):,} partitions"
    }


@job("labellings, k = 3", (10, 28, 48))
def labellings(n):
    return {"dualflat": lambda: dualflat.partitions(normals(n), 3).labellings()}


@job("estimate of partitions, k = 3", (10, 60, 600))
def estimate(n):
    return {"dualflat": lambda: str(dualflat.partitions(normals(n), 3).estimate())}


@job("witness of a partition, k = 3", (10, 100, 1000))
def witness(n):
    points = normals(n)
    labels = dualflat.voronoi(points[:3]).locate(points)
    found = dualflat.partitions(points, 3)
    return {"dualflat": lambda: found.witness(labels).sites}


@job("witness of a partition through two groups 10⁶ apart, k = 3", (10, 30, 100))
def thin_witness(n):
    points = normals(n).shifted(1e6 * (np.arange(n)[:, None] % 2))
    labels = (normals(n).params[:, 0] > 0) + np.arange(n) % 2
    found = dualflat.partitions(points, 3)
    return {"dualflat": lambda: found.witness(labels).sites}
