"""Check polygons against divergences, with no use of the hull."""

import numpy as np
import shapely
import sympy

import dualflat
from dualflat.diagrams import planar

KINDS, COORDS = ("dual", "primal"), ("params", "theta", "eta")


def box(*bounds):
    """Sites spread evenly over a box of parameters."""
    return lambda random, n: random.uniform(bounds[:2], bounds[2:], (n, 2))


_s, _t = sympy.symbols("s t", real=True)

# How to make each planar space, and the parameters of some of its points.
SPACES = {
    "euclidean": (dualflat.Euclidean, box(-1, -1, 1, 1)),
    "normal": (dualflat.Normal, box(-3, 0.3, 3, 3)),
    "poisson": (lambda: dualflat.Poisson(2), box(0.1, 0.1, 9, 9)),
    "exponential": (lambda: dualflat.Exponential(2), box(0.1, 0.1, 5, 5)),
    "categorical": (lambda: dualflat.Categorical(3), lambda r, n: r.dirichlet([1, 1, 1], n)),
    "gamma": (dualflat.Gamma, box(0.5, 0.5, 6, 4)),
    "inverse gaussian": (dualflat.InverseGaussian, box(0.5, 0.5, 4, 4)),
    "von mises": (dualflat.VonMises, box(-3, 0.3, 3, 4)),
    "quartic": (
        lambda: dualflat.Space.from_potential(
            (_s**4 + _t**4) / 4 + _s**2 + _s * _t + _t**2, [_s, _t], time_limit=0
        ),
        box(-1, -1, 1, 1),
    ),
}


_DISC = (
    lambda: dualflat.Space.from_potential(-sympy.log(1 - _s**2 - _t**2), [_s, _t], time_limit=0),
    box(-0.6, -0.6, 0.6, 0.6),
)


def _normals(mu, sigma):
    return lambda r, n: dualflat.Normal()(mu=r.uniform(-10, 10, n) + mu(n), sigma=sigma(r, n))


def _near(centre):
    return _normals(lambda n: centre, lambda r, n: r.uniform(0.5, 3, n))


def _tiny_probabilities(random, n):
    p = 10 ** random.uniform(-12, 0, (n, 3))
    return dualflat.Categorical(3).points(p / p.sum(axis=1, keepdims=True))


def _close_pairs(random, n):
    sites = random.random((n // 4, 1, 2)) + 1e-10 * random.random((n // 4, 4, 2))
    return dualflat.Normal().points(np.add(sites.reshape(-1, 2), [0, 0.5]))


AWKWARD = {
    "means near 1000": _near(1e3),
    "timestamps": _near(1.7e9),
    "two groups": _normals(lambda n: np.arange(n) % 2 * 1e6, lambda r, n: r.uniform(0.5, 3, n)),
    "wide sigmas": _normals(lambda n: 0, lambda r, n: 10 ** r.uniform(-4, 4, n)),
    "map": lambda r, n: dualflat.Euclidean(2).points(r.normal([5e5, 4.6e6], 3, (n, 2))),
    "unlike axes": lambda r, n: dualflat.Euclidean(2).points(r.random((n, 2)) * [1e-6, 1e6]),
    "large rates": lambda r, n: dualflat.Poisson(2).points(1e9 + r.uniform(-1e5, 1e5, (n, 2))),
    "tiny probabilities": _tiny_probabilities,
    "close sites": _close_pairs,
}


def some_sites(name, n, seed=0):
    make, draw = _DISC if name == "disc" else SPACES[name]
    return make().points(draw(np.random.default_rng(seed), n))


def costs(diagram, points):
    """(points, sites): what the diagram minimises."""
    pair = diagram.sites[None], points[:, None]
    table = dualflat.divergence(*(pair if diagram.kind == "dual" else pair[::-1]))
    table = table * (1 if diagram.multiplicative is None else diagram.multiplicative)
    table = table + (0 if diagram.additive is None else diagram.additive)
    return -table if diagram.farthest else table


def inside_points(space, y, coords):
    """Which rows of y lie in the domain, and those as points."""
    values = space.complete(y) if coords == "params" else y
    inside = space.contains(values, coords)
    return inside, space.points(values[inside], coords)


def assert_tiling(cells, region, tolerance=1e-9):
    assert shapely.is_valid(cells).all()
    assert shapely.coverage_is_valid(cells[~shapely.is_empty(cells)])
    assert abs(shapely.area(cells).sum() - region.area) <= tolerance * region.envelope.area


def assert_owners(cells, window, y, owners, tolerance=1e-5):
    """Each point lies in its owner's polygon, or within the tolerance of it."""
    low, high = np.reshape(window.bounds, (2, 2))
    missed = ~shapely.intersects_xy(cells[owners], y)
    near = shapely.transform(cells[owners[missed]], lambda p: (p - low) / (high - low))
    gaps = shapely.distance(near, shapely.points((y[missed] - low) / (high - low)))
    gaps = np.where(np.isnan(gaps), np.inf, gaps)
    assert (gaps <= tolerance).all(), (y[missed][gaps.argmax()], gaps.max())


def assert_right(diagram, window=None, coords="params", samples=300):
    """The cells tile the window, and agree with brute force at random points and beside edges."""
    cells = diagram.cells(window, coords)
    window = planar.default_window(diagram, coords) if window is None else window
    window = window if isinstance(window, shapely.Geometry) else shapely.box(*window)
    assert len(cells) == len(diagram.sites)
    low, high = np.reshape(window.bounds, (2, 2))
    region = planar.visible_region(diagram, window, coords)
    assert_tiling(cells, region, 1e-9 if len(shapely.get_coordinates(region)) < 12 else 1e-4)

    random = np.random.default_rng(0)
    y = random.uniform(low, high, (samples, 2))
    if len(corners := shapely.get_coordinates(cells)):
        picks = random.integers(len(corners) - 1, size=samples)
        jolts = random.normal(size=(samples, 2)) * 3e-5 * (high - low)
        y = np.vstack([y, corners[picks] / 2 + corners[picks + 1] / 2 + jolts])
    y = y[shapely.contains_xy(window, y)]
    # A cell may be missing where it is a film along the domain's edge, thinner than the tolerance.
    for step in np.vstack([np.diag(high - low), np.diag(low - high)]) * 1e-5:
        y = y[inside_points(diagram.sites.space, y + step, coords)[0]]
    inside, points = inside_points(diagram.sites.space, y, coords)
    if inside.any():
        table = costs(diagram, points)
        best = np.sort(np.column_stack([table, np.full(len(table), np.inf)]), axis=1)
        known = best[:, 0] + 1e-9 * abs(best[:, 0]) < best[:, 1]  # Far out, they all round alike.
        assert_owners(cells, window, y[inside][known], table[known].argmin(axis=1))
    return cells
