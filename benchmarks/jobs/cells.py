"""Planar cells as polygons."""

import numpy as np
import shapely

import dualflat
from benchmarks.harness import job


def _uniform(n):
    return np.random.default_rng(0).uniform([-3, 0.3], [3, 3], (n, 2))


def _grid(n):
    side = np.arange(round(n**0.5)) * 0.1
    return np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)


def _clusters(n):
    random = np.random.default_rng(0)
    return random.random((20, 2))[random.integers(20, size=n)] + random.normal(0, 1e-4, (n, 2))


def _circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _beside_shapely(space, raw, coords, **options):
    """Shapely gets the same numbers as Euclidean sites, and does not even clip."""
    return {
        "dualflat": lambda: dualflat.voronoi(space.points(raw)).cells(None, coords, **options),
        "shapely.voronoi_polygons": lambda: shapely.voronoi_polygons(shapely.multipoints(raw)),
    }


@job("cells, Euclidean", [50, 20_000, 200_000], target=2.5, at=200_000)
def euclidean(n):
    return _beside_shapely(dualflat.Euclidean(2), _uniform(n), "eta")


@job("cells, normals in η", [50, 20_000, 200_000], target=2.5, at=200_000)
def normals_in_eta(n):
    return _beside_shapely(dualflat.Normal(), _uniform(n), "eta")


@job("cells, normals in (μ, σ)", [50, 2_000, 20_000])
def normals_in_params(n):
    return _beside_shapely(dualflat.Normal(), _uniform(n), "params")


@job("cells, normals in (μ, σ) at screen tolerance", [50])
def on_screen(n):
    return _beside_shapely(dualflat.Normal(), _uniform(n), "params", tolerance=1e-3)


@job("cells, gammas in (shape, rate)", [50, 1_000, 10_000])
def gammas(n):
    return _beside_shapely(dualflat.Gamma(), np.add(_uniform(n), [3.5, 0]), "params")


@job("cells, decimal grid", [49, 10_000, 100_000])
def grid(n):
    return _beside_shapely(dualflat.Euclidean(2), _grid(n), "eta")


@job("cells, tight clusters", [50, 10_000, 100_000])
def clusters(n):
    return _beside_shapely(dualflat.Euclidean(2), _clusters(n), "eta")


@job("cells, sites on a circle", [50, 300, 3_000])
def circle(n):
    return _beside_shapely(dualflat.Euclidean(2), _circle(n), "eta")


@job("cells, categoricals down to 10⁻¹², in θ", [50, 1_000, 10_000])
def tiny_probabilities(n):
    raw = 10 ** np.random.default_rng(0).uniform(-12, 0, (n, 3))
    sites = dualflat.Categorical(3).points(raw / raw.sum(axis=1, keepdims=True))
    return {"dualflat": lambda: dualflat.voronoi(sites).cells(None, "theta")}


@job("cells, in a disc", [50, 10_000, 100_000])
def in_a_disc(n):
    raw, disc = _uniform(n), shapely.Point(0, 1.5).buffer(1.5)

    def by_shapely():
        cells = shapely.voronoi_polygons(shapely.multipoints(raw), ordered=True)
        return shapely.intersection(shapely.get_parts(cells), disc)

    return {
        "dualflat": lambda: dualflat.voronoi(dualflat.Euclidean(2).points(raw)).cells(disc),
        "shapely.voronoi_polygons, intersection": by_shapely,
    }
