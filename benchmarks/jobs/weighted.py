"""Diagrams with multiplicative weights."""

import numpy as np
from scipy.spatial import ConvexHull

import dualflat
from benchmarks.harness import Seconds, job, timed
from dualflat.diagrams.planar import outlines

SIZES = [50, 10_000, 100_000]
SPACES = {"Euclidean": dualflat.Euclidean(2), "normals": dualflat.Normal()}


def _problem(space, n):
    """A function that makes a new diagram from the raw arrays, and the rows of its lift."""
    random = np.random.default_rng(0)
    raw, weights = random.uniform(0.3, 3, (n, space.dim)), random.uniform(0.5, 2, n)
    sites = space.points(raw)
    lift = weights[:, None] * np.column_stack([sites.theta, -np.ones(n), sites.psi])
    return lambda: dualflat.voronoi(space.points(raw), multiplicative=weights), lift


def _structure(diagram):
    return diagram.neighbors, diagram.vertices, diagram.hidden


def _register(name, space):
    @job(f"weighted structure, {name}", SIZES, target=1 / 3, at=10_000)
    def structure(n):
        make, lift = _problem(space, n)
        return {"dualflat": lambda: _structure(make()), "bare ConvexHull": lambda: ConvexHull(lift)}

    @job(f"weighted cells, {name}", SIZES[: 2 + (name == "Euclidean")], target=1 / 10, at=10_000)
    def cells(n):
        make, lift = _problem(space, n)
        return {"dualflat": lambda: make().cells(), "bare ConvexHull": lambda: ConvexHull(lift)}

    @job(f"weighted locate of 10⁵ points, {name}", SIZES, target=10, at=10_000)
    def locate(n):
        make, lift = _problem(space, n)
        raw = np.random.default_rng(1).uniform(0.3, 3, (100_000, 2))

        def brute_force():
            points = space.points(raw[: len(raw) // 20])
            rows = np.column_stack([points.eta, points.phi, -np.ones(len(points))])
            return [(block @ lift.T).argmax(axis=1) for block in np.array_split(rows, 100)]

        return {
            "dualflat": lambda: make().locate(raw),
            "NumPy, a twentieth scaled up": lambda: Seconds(20 * timed(brute_force)[0]),
        }


for _name, _space in SPACES.items():
    _register(_name, _space)


@job("weighted structure, Poisson in 3 dimensions", [50, 300, 3_000])
def in_space(n):
    make, lift = _problem(dualflat.Poisson(3), n)
    return {"dualflat": lambda: _structure(make()), "bare ConvexHull": lambda: ConvexHull(lift)}


@job("weighted intervals, exponentials", SIZES)
def on_a_line(n):
    make, lift = _problem(dualflat.Exponential(), n)
    return {"dualflat": lambda: make().intervals(), "bare ConvexHull": lambda: ConvexHull(lift)}


@job("weighted outlines for the screen, normals", [50])
def for_the_screen(n):
    make, lift = _problem(dualflat.Normal(), n)
    return {
        "dualflat": lambda: outlines(make(), tolerance=1.5e-3),
        "bare ConvexHull": lambda: ConvexHull(lift),
    }


@job("weighted cells, gamma (no closed φ)", [50, 1_000])
def by_iteration(n):
    make, lift = _problem(dualflat.Gamma(), n)
    return {"dualflat": lambda: make().cells(), "bare ConvexHull": lambda: ConvexHull(lift)}


@job("WeightedBisector of two normals, with its shape", [1])
def bisector(_):
    p, q = dualflat.Normal()([0, 1], [1, 2])
    return {"dualflat": lambda: dualflat.WeightedBisector(p, q, multiplicative=[1, 2]).shape}


@job("weighted structure of 10⁴ harder sites", ["gammas", "rates near 10⁹", "weights 10⁻³ to 10³"])
def harder(name):
    random = np.random.default_rng(0)
    raw, weights = random.uniform(0.3, 3, (10_000, 2)), random.uniform(0.5, 2, 10_000)
    space, table, weights = {
        "gammas": (dualflat.Gamma(), raw, weights),
        "rates near 10⁹": (dualflat.Poisson(2), 1e9 + 3e4 * raw, weights),
        "weights 10⁻³ to 10³": (dualflat.Normal(), raw, 10 ** random.uniform(-3, 3, 10_000)),
    }[name]

    def run():
        return _structure(dualflat.voronoi(space.points(table), multiplicative=weights))

    return {"dualflat": run}
