"""Diagrams by brute force in mpmath, from formulas written out here."""

import itertools

import mpmath
import numpy as np
from mpmath import log, mpf

import dualflat

BITS = 1000
TINY = mpf(2) ** -500


def _normal(mu, sigma):
    return (
        [mu / sigma**2, -1 / (2 * sigma**2)],
        [mu, mu**2 + sigma**2],
        (mu / sigma) ** 2 / 2 + log(sigma),
    )


def _categorical(*p):
    p = [x / sum(p) for x in p]
    return [log(x / p[-1]) for x in p[:-1]], p[:-1], -log(p[-1])


# Each family gives θ, η and ψ.
FORMULAS = {
    "Euclidean": lambda *x: (x, x, sum(v * v for v in x) / 2),
    "Normal": _normal,
    "Poisson": lambda *x: ([log(v) for v in x], x, sum(x)),
    "Exponential": lambda *x: ([-1 / v for v in x], x, sum(log(v) for v in x)),
    "Categorical": _categorical,
}
# The planar domains, as rows (a, b, c) with a·x + b·y + c > 0. A normal's η also has y > x².
SIDES = {
    ("Normal", "primal"): [(0, -1, 0)],
    ("Poisson", "dual"): [(1, 0, 0), (0, 1, 0)],
    ("Exponential", "dual"): [(1, 0, 0), (0, 1, 0)],
    ("Exponential", "primal"): [(-1, 0, 0), (0, -1, 0)],
    ("Categorical", "dual"): [(1, 0, 0), (0, 1, 0), (-1, -1, 1)],
}
PLANES = [
    dualflat.Euclidean(2),
    dualflat.Normal(),
    dualflat.Poisson(2),
    dualflat.Exponential(2),
    dualflat.Categorical(3),
]


def positive_points(space, table):
    """Points from a table (n, d) of positive numbers."""
    if isinstance(space, dualflat.Categorical):
        table = np.c_[table, np.ones(len(table))]
        table /= table.sum(axis=1, keepdims=True)
    return space.points(table)


def lifted(points, kind):
    """Each point's slope, position and height."""
    for row in points.values.tolist():
        theta, eta, psi = FORMULAS[type(points.space).__name__](*map(mpf, row))
        yield (theta, eta, psi) if kind == "dual" else (eta, theta, mpmath.fdot(theta, eta) - psi)


def functions(sites, kind, additive=None, sign=1):
    weights = np.zeros(len(sites)) if additive is None else additive
    rows = [[*a, h + float(w)] for (a, _, h), w in zip(lifted(sites, kind), weights, strict=True)]
    return sign * np.array(rows)


@mpmath.workprec(BITS)
def ranking(sites, points, kind, additive=None, sign=1):
    """All the sites for each point, the nearest first and ties in order."""
    rows = functions(sites, kind, additive, sign)
    costs = np.array([[*(-v for v in x), 1] for _, x, _ in lifted(points, kind)]) @ rows.T
    rounded = np.frompyfunc(lambda x: int(mpmath.nint(x / TINY)), 1, 1)(costs - costs[:, :1])
    return np.argsort(rounded, axis=1, kind="stable")


@mpmath.workprec(BITS)
def planar_neighbours(sites, kind, additive=None, sign=1, subsets=None):
    """Cut each bisector down by every other cell and by the domain, and see if anything is left."""
    rows, case = functions(sites, kind, additive, sign), (type(sites.space).__name__, kind)
    rows = (rows if subsets is None else rows[subsets].sum(axis=1)) * [1, 1, -1]
    firsts = [i for i, row in enumerate(rows) if (abs(rows[:i] - row).sum(axis=1) > TINY).all()]
    found = []
    for i, j in itertools.combinations(firsts, 2):
        a, b, c = rows[i] - rows[j]
        if abs(a) + abs(b) < TINY:
            continue
        point, direction = np.array([-a * c, -b * c, a * a + b * b]) / (a * a + b * b), [b, -a, 0]
        sides = [rows[i] - rows[k] for k in firsts if k not in (i, j)]
        low, high = -mpmath.inf, mpmath.inf
        for number, side in enumerate([*sides, *SIDES.get(case, [])]):
            value, slope = point @ side, np.dot(direction, side)
            if abs(slope) > TINY:
                low, high = (
                    (max(low, -value / slope), high)
                    if slope > 0
                    else (low, min(high, -value / slope))
                )
            elif value < TINY and (
                value < -TINY or number >= len(sides) or not _between(side, a, b)
            ):
                high = -mpmath.inf
        if (
            low < high
            and high - low > TINY**0.5
            and (case != ("Normal", "dual") or _over_parabola(point, direction, low, high))
        ):
            found.append([i, j])
    return found


def _between(side, a, b):
    """Whether a third function that ties all along a bisector has a slope between the two."""
    return 0 < (side[0] * a + side[1] * b) / (a * a + b * b) < 1


def _over_parabola(point, direction, low, high):
    (x, y, _), (dx, dy, _) = point, direction
    best = (dy - 2 * x * dx) / (2 * dx**2) if abs(dx) > TINY else mpmath.sign(dy) / TINY**0.5
    t = min(max(best, low), high)
    return y + t * dy - (x + t * dx) ** 2 > TINY**0.5
