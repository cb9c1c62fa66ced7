"""Planar cells as polygons."""

import numpy as np
import shapely
from scipy.spatial import HalfspaceIntersection, Voronoi

import dualflat
from benchmarks.harness import job
from dualflat.diagrams.planar import default_window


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


def _by_voronoi(raw, window):
    """The same Euclidean polygons from SciPy. Four far sites close the outer cells."""
    far = raw.mean(axis=0) + 4 * np.ptp(raw, axis=0).max() * np.array(
        [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    )
    found = Voronoi(np.vstack([raw, far]))
    rings = (found.vertices[found.regions[region]] for region in found.point_region[:-4])
    return shapely.intersection([shapely.Polygon(ring) for ring in rings], window)


def _by_halfspaces(raw, window, coords):
    """The same polygons of normals from SciPy, one cell at a time in η."""
    mu, variance = raw[:, 0], raw[:, 1] ** 2
    eta, psi = np.c_[mu, mu**2 + variance], (mu**2 / variance + np.log(variance)) / 2
    rows, (x0, y0, x1, y1) = np.c_[mu / variance, -1 / variance / 2, -psi], window.bounds
    top = y1 if coords == "eta" else y1**2 + max(x0**2, x1**2)
    box = [[-1, 0, x0], [1, 0, -x1], [0, -1, min(y0, 0)], [0, 1, -top]]
    cells = []
    for site, row in enumerate(rows):
        corners = HalfspaceIntersection(np.r_[np.delete(rows, site, 0) - row, box], eta[site])
        cells.append(shapely.MultiPoint(corners.intersections).convex_hull)
    x = np.linspace(x0, x1, 300)
    cells = shapely.intersection(cells, shapely.Polygon([*np.c_[x, x**2], (x1, top), (x0, top)]))
    if coords == "params":
        cells = shapely.transform(
            shapely.segmentize(cells, (x1 - x0) / 300),
            lambda y: np.c_[y[:, 0], np.sqrt(np.abs(y[:, 1] - y[:, 0] ** 2))],
        )
    return shapely.intersection(shapely.make_valid(cells), window)


def _beside_scipy(space, raw, coords):
    """SciPy is given the window that we choose."""
    window = shapely.box(*default_window(dualflat.voronoi(space.points(raw)), coords))
    ours = {"dualflat": lambda: dualflat.voronoi(space.points(raw)).cells(None, coords)}
    if space == dualflat.Normal():
        return ours | {"SciPy's HalfspaceIntersection": lambda: _by_halfspaces(raw, window, coords)}
    return ours | {"SciPy's Voronoi, clipped": lambda: _by_voronoi(raw, window)}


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


def _register(name, space, layout, coords, sizes):
    job(f"cells beside SciPy, {name}", sizes)(lambda n: _beside_scipy(space, layout(n), coords))


_register("Euclidean", dualflat.Euclidean(2), _uniform, "eta", [10, 30, 100, 1_000, 30_000])
_register("decimal grid", dualflat.Euclidean(2), _grid, "eta", [9, 100, 1_000])
_register("tight clusters", dualflat.Euclidean(2), _clusters, "eta", [10, 100, 1_000])
_register("sites on a circle", dualflat.Euclidean(2), _circle, "eta", [10, 100, 1_000])
_register("normals in η", dualflat.Normal(), _uniform, "eta", [10, 100, 1_000])
_register("normals in (μ, σ)", dualflat.Normal(), _uniform, "params", [10, 100, 1_000])
