"""Qhull with its check, the planar kernel and the general one, against each other."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.polyhedral.hull import Envelope, growth, proof, qhull, solver, triangulation
from dualflat.polyhedral.hull.exact import digit_sign
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.polyhedral.hull.predicates import side_of_plane
from dualflat.polyhedral.hull.table import Table
from dualflat.runtime.compiler import compiled
from tests.polyhedral.hull.lifts import determinant, lift_of, paraboloid

RANDOM = np.random.default_rng(0)
ANGLES = np.arange(400) * (2 * np.pi / 400)
PLANAR = {
    "random": paraboloid(RANDOM.random((1500, 2))),
    "hidden": RANDOM.random((1500, 3)),
    "weighted": [
        [x, y, z + RANDOM.random() / 500] for x, y, z in paraboloid(RANDOM.random((1500, 2)))
    ],
    "grid": paraboloid(np.indices((30, 30)).reshape(2, -1).T * 0.1),
    "repeats": paraboloid(RANDOM.integers(20, size=(900, 2))),
    "circle": paraboloid(np.c_[np.cos(ANGLES), np.sin(ANGLES)]),
    "clusters": paraboloid(RANDOM.random((3, 2)).repeat(200, 0) + RANDOM.random((600, 2)) * 1e-9),
}


# The other versions share all their parts with these, and would only keep the compiler busy.
COMPILED = {f"insert_planar_{version}" for version in ("hasty", "balls", "digits")}
COMPILED |= {"insert_rows_balls", "_bend_balls"}


@pytest.fixture
def always_compiled(monkeypatch):
    def choose(function, seconds):
        return compiled(function) if function.__name__ in COMPILED else function

    monkeypatch.setattr(solver, "choose", choose)


def structure(rows):
    envelope = Envelope(lift_of(rows))
    assert envelope.is_convex()
    return envelope.pairs().tolist(), envelope.hidden.tolist(), len(envelope.examples)


@pytest.mark.parametrize("name", PLANAR)
@pytest.mark.usefixtures("always_compiled")
def test_the_three_builders_agree_in_the_plane(name, monkeypatch):
    expected = structure(PLANAR[name])
    monkeypatch.setattr(growth, "LARGE_PLANAR", 0)
    monkeypatch.setattr(growth, "SHARE", 100)
    assert structure(PLANAR[name]) == expected
    monkeypatch.setattr(growth, "grow_planar", growth.grow)
    assert structure(PLANAR[name]) == expected


@pytest.mark.usefixtures("always_compiled")
def test_the_planar_mesh_does_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(growth, "LARGE_PLANAR", 0)
    monkeypatch.setattr(growth, "SHARE", 100)
    meshes = []
    for threads in ("1", "4"):
        monkeypatch.setenv("DUALFLAT_THREADS", threads)
        meshes.append(Envelope(lift_of(PLANAR["grid"])).simplices)
    assert np.array_equal(*meshes)


@pytest.mark.parametrize("shape", [(7, 6, 5), (4, 3, 3, 3)])
@pytest.mark.usefixtures("always_compiled")
def test_a_grid_in_more_dimensions_has_one_vertex_a_box(shape):
    grid = np.indices(shape).reshape(len(shape), -1).T
    pairs, hidden, corners = structure(paraboloid(grid * 0.1))
    apart = np.abs(grid[:, None] - grid).sum(axis=2)
    assert (pairs, hidden) == (np.argwhere(np.triu(apart == 1)).tolist(), [])
    assert corners == np.prod(np.subtract(shape, 1)) + 2 * len(shape)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("fault", ["loses rows", "moves rows"])
def test_a_wrong_answer_from_qhull_is_repaired(dim, fault, monkeypatch):
    rows = paraboloid(np.random.default_rng(dim).random((25, dim)))
    expected, honest = structure(rows), qhull.qhull_mesh

    def faulty(values):
        if fault == "loses rows":
            return [honest(values[:-8])]
        return [honest(values + np.random.default_rng(0).normal(0, 0.03, values.shape))]

    monkeypatch.setattr(triangulation, "proposals", faulty)
    assert structure(rows) == expected


@pytest.mark.parametrize("space", [dualflat.Euclidean(2), dualflat.Poisson(2), dualflat.Normal()])
def test_qhull_alone_builds_a_small_grid(space, monkeypatch):
    monkeypatch.delattr(growth, "grow_planar")
    sites = space.points(np.indices((9, 8)).reshape(2, -1).T * 0.1 + 1)
    assert len(dualflat.voronoi(sites).envelope.pairs()) == 9 * 7 + 8 * 8


def test_a_surface_that_winds_twice_fails_the_check(monkeypatch):
    # A pentagram of triangles around a centre is convex at every ridge.
    turns = np.arange(5) * (4 * np.pi / 5)
    rows = [*np.c_[np.cos(turns), np.sin(turns), np.ones(5)].tolist(), [0, 0, 0]]
    simplices = [sorted([i, (i + 1) % 5, apex])[::-1] for apex in (5, -1) for i in range(5)]
    adjacent = [
        [next(t for t, u in enumerate(simplices) if set(s) & set(u) == set(s) - {v}) for v in s]
        for s in simplices
    ]
    mesh = Mesh(np.array(simplices), np.array(adjacent))
    rows = Table(lift_of(rows), None, [0, 1, 2])
    assert proof.proved(rows, mesh) is None
    monkeypatch.setattr(proof, "_covered_once", lambda *arguments: True)
    assert proof.proved(rows, mesh) is not None


@given(size=st.integers(1, 4), seed=st.integers(0, 2**32), nudge=st.integers(-1, 1))
def test_every_kind_of_arithmetic_finds_the_sign_of_a_nearly_singular_matrix(size, seed, nudge):
    random = np.random.default_rng(seed)
    rows = random.integers(-(2**60), 2**60, (size + 1, size)).astype(object)
    rows[-1] = rows[0] + random.integers(-3, 4, size) @ (rows[:-1] - rows[0])
    rows[-1, -1] += nudge
    expected = np.sign(determinant(rows[1:] - rows[0]))
    asked, ids = Table(lift_of(rows), None, range(size)), np.arange(size + 1)
    assert asked.signs(ids[None]) == expected
    assert asked.exact.sign(ids.tolist()) == expected
    asked.digits.load()
    assert digit_sign(asked.digits.digits(), ids, size) == expected


def test_a_term_that_overflows_does_not_decide_a_sign():
    # The three terms of the determinant are 2, −1.5 and −1.5, times 10³⁰⁸.
    rows = np.array([[1, 0, 2], [0, 1, -1.5], [-1, -1, -1.5], [0, 0, 0]]) * [1e100, 1e100, 1e108]
    asked, ids = Table(lift_of(rows.tolist()), None, range(3)), np.arange(4)
    with np.errstate(over="ignore"):
        assert side_of_plane(asked.oracle(None), *ids) in (0, 1)
    for order in itertools.permutations(ids):
        assert asked.signs(np.array([order])) == asked.exact.sign([*order])


UNIT = RANDOM.random((1600, 2))
GRID = np.indices((40, 40)).reshape(2, -1).T * 0.1 + 0.3
BEYOND_FLOATS = {
    "grid": (dualflat.Euclidean(2), GRID),
    "turned grid": (dualflat.Euclidean(2), GRID @ [[0.8, 0.6], [-0.6, 0.8]]),
    "Poisson grid": (dualflat.Poisson(2), GRID),
    "grid of normals": (dualflat.Normal(), GRID + np.array([1e9, 0])),
    "clusters": (dualflat.Gamma(), 1 + UNIT[:4].repeat(100, axis=0) + 1e-9 * UNIT[:400]),
    "far groups": (dualflat.Normal(), 0.5 + UNIT + np.arange(1600)[:, None] % 2 * [1.7e9, 0]),
}


@pytest.mark.parametrize("name", BEYOND_FLOATS)
@pytest.mark.parametrize("kind", ["dual", "primal"])
@pytest.mark.usefixtures("always_compiled")
def test_fine_rows_give_the_hull_that_long_integers_confirm(name, kind, monkeypatch):
    space, table = BEYOND_FLOATS[name]
    monkeypatch.setattr(growth, "LARGE_PLANAR", 0)
    monkeypatch.setattr(growth, "SHARE", 300)
    envelope = dualflat.voronoi(space.points(table), kind).envelope
    assert not len(envelope.hidden)
    assert envelope.is_convex()  # Uncompiled, and so by integers alone.


def test_a_large_planar_diagram_never_calls_qhull(monkeypatch):
    monkeypatch.delattr(qhull, "qhull_mesh")
    points = np.random.default_rng(0).random((150_000, 2))
    envelope = dualflat.voronoi(dualflat.Euclidean(2).points(points)).envelope
    assert envelope.is_convex()
    assert len(envelope.simplices) == 2 * len(points) - 2
