"""Diagrams and point location, each timed from the raw array."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import dualflat
from benchmarks.harness import Seconds, Unavailable, job

DRIVER = Path(__file__).parents[1] / "peers" / "regular_triangulation.cpp"
PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()


def uniform(count, dim=2, seed=0):
    return np.random.default_rng(seed).random((count, dim))


def normals(count, seed=0):
    return uniform(count, seed=seed) * [20, 2.5] + [-10, 0.5]


def grid(count, dim=2):
    return np.indices([round(count ** (1 / dim))] * dim).reshape(dim, -1).T * 0.1 + 1


def clusters(count):
    return uniform(20, seed=1)[np.arange(count) % 20] + 1e-6 * uniform(count)


def circle(count):
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


def shares(count, outcomes):
    return np.random.default_rng(0).dirichlet(np.ones(outcomes), count)


def diagram(space, table, **options):
    return dualflat.voronoi(space.points(table), **options)


def lifted(space, table):
    sites = space.points(table)
    return np.column_stack([sites.theta, sites.psi])


def convex_hull(space, table):
    from scipy.spatial import ConvexHull

    rows = lifted(space, table)
    return lambda: ConvexHull(rows)


def cgal(space, table):
    """The time that CGAL spends inserting, with neither the lift nor the list of neighbours."""

    def run():
        program = Path(tempfile.gettempdir()) / f"dualflat-cgal-{DRIVER.stat().st_mtime_ns}"
        if not program.exists():
            command = ["g++", "-O3", "-DNDEBUG", "-std=c++17", DRIVER, "-lgmp", "-lmpfr"]
            subprocess.run([*command, "-o", program], check=True)
        rows = lifted(space, table)
        rows[:, 2] = (rows[:, :2] ** 2).sum(axis=1) - 2 * rows[:, 2]
        answer = subprocess.run([program], input=rows.tobytes(), capture_output=True, check=True)
        return Seconds(answer.stdout.split()[0])

    if not Path("/usr/include/CGAL").exists():
        raise Unavailable("needs g++ and libcgal-dev")
    return {"CGAL": run}


def triangle(table):
    try:
        from triangle import delaunay
    except ImportError:
        return {}
    return {"Triangle": lambda: delaunay(table)}


def lower_facets(space, table):
    from scipy.spatial import ConvexHull

    hull = ConvexHull(lifted(space, table))
    lower = hull.equations[:, -2] < 0
    return hull.simplices[lower], hull.equations[lower]


def scipy_pairs(space, table):
    simplices = np.sort(lower_facets(space, table)[0]).astype(int)
    first, second = np.triu_indices(space.dim + 1, 1)
    keys = np.unique(simplices[:, first] * len(table) + simplices[:, second])
    return np.column_stack(np.divmod(keys, len(table)))


def scipy_vertices(space, table):
    planes = lower_facets(space, table)[1]
    eta = -planes[:, :2] / planes[:, 2:3]
    return space.convert(eta[space.contains(eta, "eta")], "eta", "params")


def recipe(space, table, *, wrong=False, most=10**5):
    """It is `wrong` where it loses sites, breaks or invents ties, or keeps walls outside."""
    name = "SciPy (wrong here)" if wrong else "SciPy"
    return {name: lambda: scipy_pairs(space, table)} if len(table) <= most else {}


def neighbours(space, table):
    return {"dualflat": lambda: diagram(space, table).neighbors}


@job("neighbors, Euclidean plane", [10**2, 3000, 10**5, 10**6], target=2, at=10**6)
def euclidean_plane(count):
    table = uniform(count)
    return neighbours(PLANE, table) | cgal(PLANE, table) | triangle(table) | recipe(PLANE, table)


@job("neighbors, normal distributions", [10**2, 3000, 10**5, 10**6], target=2, at=10**6)
def normal_plane(count):
    table = normals(count)
    return neighbours(NORMAL, table) | cgal(NORMAL, table) | recipe(NORMAL, table, wrong=True)


@job("neighbors, a potential with no closed inverse", [10**2, 3000, 30_000])
def own_plane(count):
    import sympy

    s, t = sympy.symbols("s t")
    psi = sympy.cosh(s) + sympy.cosh(t) + (s + t) ** 2 / 4
    space, table = dualflat.Space.from_potential(psi, [s, t], time_limit=0), uniform(count)
    return neighbours(space, table) | recipe(space, table)


@job("vertices, normal distributions", [10**2, 3000, 30_000])
def normal_vertices(count):
    table = normals(count)
    return {
        "dualflat": lambda: diagram(NORMAL, table).vertices,
        "SciPy": lambda: scipy_vertices(NORMAL, table),
    }


@job("neighbors, ten million sites", [10**7], target=1 / 15)
def ten_million(count):
    table = uniform(count)
    tenth = neighbours(PLANE, table[: count // 10])["dualflat"]
    return neighbours(PLANE, table) | {"ourselves on a tenth": tenth}


def awkward(name, space, make, *, wrong=True, most=100):
    @job(f"neighbors, {name}", [10**2, 10**4, 10**5])
    def setup(count):
        table = make(count)
        plain = recipe(space, table, wrong=wrong, most=most)  # Ties make Qhull quadratic.
        return neighbours(space, table) | cgal(space, table) | plain


awkward("grid", PLANE, grid)
awkward("Poisson grid", dualflat.Poisson(2), grid)
awkward("grid of normals", NORMAL, grid)
awkward("turned grid", PLANE, lambda n: grid(n) @ [[0.8, 0.6], [-0.6, 0.8]])
awkward("circle", PLANE, circle, most=0)  # Qhull raises.
awkward("tight clusters", PLANE, clusters)
awkward(
    "sorted", PLANE, lambda n: uniform(n)[np.argsort(uniform(n)[:, 0])], wrong=False, most=10**5
)
awkward("two far groups", NORMAL, lambda n: normals(n) + np.arange(n)[:, None] % 2 * [1e6, 0])


def solid(space, make, sizes):
    @job(f"neighbors, {space!r}", sizes, target=1 / 1.3, at=sizes[-1])
    def setup(count):
        table = make(count)
        # With a domain that has an edge, the recipe can keep walls that lie outside it.
        right = np.array_equal(scipy_pairs(space, table), diagram(space, table).neighbors)
        hull = {"ConvexHull": convex_hull(space, table)}
        return neighbours(space, table) | hull | recipe(space, table, wrong=not right)


solid(dualflat.Euclidean(3), lambda n: uniform(n, 3), [50, 2000, 20_000])
solid(dualflat.Poisson(3), lambda n: uniform(n, 3), [50, 2000, 20_000])
solid(dualflat.Euclidean(4), lambda n: uniform(n, 4), [50, 500, 5000])
solid(dualflat.Categorical(5), lambda n: shares(n, 5), [50, 500, 5000])
solid(dualflat.DiagonalNormal(2), lambda n: 0.3 + 2.7 * uniform(n, 4), [50, 500, 5000])


@job("locate among a hundredth as many normals", [10**3, 10**5, 10**6], target=2, at=10**6)
def locate_in_the_plane(count):
    from scipy.spatial import cKDTree

    sites, points = normals(count // 100), normals(count, seed=1)
    return {
        "dualflat": lambda: diagram(NORMAL, sites).locate(points),
        "cKDTree": lambda: cKDTree(sites).query(points),
        "cKDTree on all cores": lambda: cKDTree(sites).query(points, workers=-1),
    }


@job("locate among eight normals", [10**2, 10**4, 10**5])
def locate_among_few(count):
    sites, points = normals(8), normals(count, seed=1)

    def products():
        rows, (mu, sigma) = lifted(NORMAL, sites), points.T
        return (np.column_stack([mu, mu**2 + sigma**2]) @ rows[:, :2].T - rows[:, 2]).argmax(axis=1)

    return {"dualflat": lambda: diagram(NORMAL, sites).locate(points), "NumPy": products}


@job("locate among five sites in 10 dimensions", [10**3, 10**5, 10**6])
def locate_among_few_in_ten_dimensions(count):
    space, sites, points = dualflat.Euclidean(10), uniform(5, 10), uniform(count, 10, seed=1)
    return {
        "dualflat": lambda: diagram(space, sites).locate(points),
        "NumPy": lambda: (points @ sites.T - (sites**2).sum(axis=1) / 2).argmax(axis=1),
    }


@job("locate in 10 dimensions", [10**2, 10**4, 10**5], target=3, at=10**5)
def locate_in_ten_dimensions(count):
    space, sites, points = dualflat.Euclidean(10), uniform(count, 10), uniform(count, 10, seed=1)

    def products():
        rows = np.column_stack([sites, -(sites**2).sum(axis=1) / 2]).T.copy()
        x = np.column_stack([points, np.ones(count)])
        return [(x[start : start + 32] @ rows).argmax(axis=1) for start in range(0, count, 32)]

    return {"dualflat": lambda: diagram(space, sites).locate(points), "NumPy": products}


@job("nearest five among a tenth as many", [10**2, 10**4, 10**5])
def nearest(count):
    from scipy.spatial import cKDTree

    sites, points = uniform(count // 10), uniform(count, seed=1)
    return {
        "dualflat": lambda: diagram(PLANE, sites).nearest(points, 5),
        "cKDTree": lambda: cKDTree(sites).query(points, 5),
    }


@job("vertices and Delaunay balls", [10**2, 10**4, 10**5])
def balls(count):
    from scipy.spatial import Voronoi

    table = uniform(count)
    return {
        "dualflat": lambda: diagram(PLANE, table).delaunay.radii,
        "SciPy": lambda: Voronoi(table),
    }


@job("intervals", [10**2, 10**4, 10**5])
def intervals(count):
    space, table = dualflat.Poisson(), uniform(count, 1)

    def sort():
        rates = table[order := np.argsort(table[:, 0]), 0]
        return order, np.diff(rates) / np.diff(np.log(rates))

    name = "NumPy" if count < 10**5 else "NumPy (wrong here)"  # Some sites miss their intervals.
    return {"dualflat": lambda: diagram(space, table).intervals(), name: sort}


@job("volumes in three dimensions", [30, 300, 3000])
def volumes(count):
    from scipy.spatial import ConvexHull, Voronoi

    table = uniform(count, 3)

    def mirrored():
        images = [table + np.eye(3)[k] * 2 * (side - table) for k in range(3) for side in (0, 1)]
        cells = Voronoi(np.vstack([table, *images]))
        regions = (cells.regions[region] for region in cells.point_region[:count])
        return [ConvexHull(cells.vertices[region]).volume for region in regions]

    box = [0, 0, 0, 1, 1, 1]
    return {
        "dualflat": lambda: diagram(dualflat.Euclidean(3), table).volumes(box),
        "SciPy": mirrored,
    }


@job("slice of ten dimensions", [10**2, 10**3, 10**4])
def section(count):
    plane = np.full(10, 0.5), *np.eye(10)[:2]
    space, table = dualflat.Euclidean(10), uniform(count, 10)
    return {"dualflat": lambda: diagram(space, table).slice(*plane).cells((-1, -1, 1, 1))}


@job("f-vector in four dimensions", [20, 200, 2000])
def f_vector(count):
    return {"dualflat": lambda: diagram(dualflat.Euclidean(4), uniform(count, 4)).f_vector}


@job("farthest-site diagram", [10**2, 10**4, 10**5])
def farthest(count):
    from scipy.spatial import Voronoi

    table = uniform(count)
    return {
        "dualflat": lambda: diagram(PLANE, table, farthest=True).neighbors,
        "SciPy": lambda: Voronoi(table, furthest_site=True),
    }


@job("order-3 diagram", [20, 500, 5000])
def third_order(count):
    return {"dualflat": lambda: diagram(NORMAL, normals(count), order=3).neighbors}


@job("check", [20, 500, 5000])
def check(count):
    return {"dualflat": lambda: diagram(NORMAL, normals(count)).check()}


@job("faces, and one cell's half-spaces and vertices, in three dimensions", [30, 300, 3000])
def one_cell(count):
    def run():
        found = diagram(dualflat.Poisson(3), uniform(count, 3) + 1)
        return found.faces(1), found.halfspaces(0), found.cell_vertices(0, [1, 1, 1, 2, 2, 2])

    return {"dualflat": run}
