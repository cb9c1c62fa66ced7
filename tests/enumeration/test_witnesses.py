import itertools
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy

import dualflat
from dualflat.enumeration.census import TreeCensus
from dualflat.enumeration.generators.scene import Scene
from dualflat.enumeration.lifts import lift_of_points
from dualflat.polyhedral.cones import tree

GRID = np.array(list(itertools.product([1, 2, 3], repeat=2)))
RANDOM = np.random.default_rng(0).uniform(0.5, 3, (8, 2))
PLANE, NORMAL = dualflat.Euclidean(2), dualflat.Normal()
A, B = sympy.symbols("a b")

PLANAR = {
    "normal lattice": NORMAL.points(GRID),
    "Poisson lattice with zeros": dualflat.Poisson(2).points(GRID - 1),
    "exponential lattice": dualflat.Exponential(2).points(GRID),
    "categorical lattice": dualflat.Categorical(3).points(
        np.column_stack([GRID, 10 - GRID.sum(axis=1)]) / 10
    ),
    "rare outcomes": dualflat.Categorical(3).points(
        np.random.default_rng(0).dirichlet([0.2] * 3, 8)
    ),
    "timestamps": NORMAL.points(RANDOM + np.array([1.7e9, 0])),
    "gamma": dualflat.Gamma().points(RANDOM),
    "primal": NORMAL.points(RANDOM).dual,
    "collinear": dualflat.Poisson(2).points([[x, 2] for x in (1, 2, 3, 7, 8, 9)]),
}


def assert_witnessed(found, rows):
    """Check by the divergences themselves, with the classes numbered backwards."""
    for row in rows:
        labels = found.k - 1 - row
        diagram = found.witness(labels)
        costs = dualflat.divergence(diagram.sites[:, None], found.points)
        assert (diagram.multiplicative is None) == (found.weights != "both")
        assert (diagram.additive is None) == (found.weights is None)
        if found.weights == "both":
            costs = costs * diagram.multiplicative[:, None]
        if found.weights is not None:
            costs = costs + diagram.additive[:, None]
        assert np.array_equal(costs.argmin(axis=0), labels)
        assert np.array_equal(diagram.locate(found.points), labels)


@pytest.mark.parametrize("weights", [None, "additive", "both"])
@pytest.mark.parametrize("name", PLANAR)
def test_partitions_into_three_have_witnesses(name, weights):
    found = dualflat.partitions(PLANAR[name], 3, weights)
    rows = found.labels()
    assert found.count() == len(rows)
    assert_witnessed(found, rows[:: len(rows) // 12 + 1])


def poisson_kl(x, site):
    return sum(p * mpmath.log(p / q) - p + q for p, q in zip(x, site, strict=True))


def normal_kl(x, site):
    ratio = x[1] / site[1]
    return (ratio**2 + ((x[0] - site[0]) / site[1]) ** 2 - 1) / 2 - mpmath.log(ratio)


def params_of(sites):
    """The parameters of normal or Euclidean sites, from the coordinates that they are held in."""
    a, b = np.frompyfunc(mpmath.mpf, 1, 1)(sites.values).T
    if sites.space == NORMAL and sites.coords != "params":
        a, b = (a, (b - a**2) ** 0.5) if sites.coords == "eta" else (-a / b / 2, (-2 * b) ** -0.5)
    return np.column_stack([a, b])


def categorical_kl(x, site):
    return poisson_kl(x / x.sum(), site / site.sum())


SIXTHS = np.array([(i, j, 6 - i - j) for i in range(1, 5) for j in range(1, 6 - i)]) / 6


@pytest.mark.parametrize("weights", [None, "additive"])
@pytest.mark.parametrize(
    ("points", "kl"),
    [
        (dualflat.Categorical(3).points(SIXTHS), categorical_kl),
        (dualflat.Poisson(2).points(GRID + 1e9), poisson_kl),
        (dualflat.Poisson(2).points(GRID * 1e-9), poisson_kl),
    ],
)
def test_partitions_that_rest_on_the_last_bits_have_witnesses(points, kl, weights):
    found, exact = dualflat.partitions(points, 3, weights), np.frompyfunc(mpmath.mpf, 1, 1)
    for labels in found.labels()[::37]:
        diagram = found.witness(labels)
        additive = np.zeros(3) if weights is None else diagram.additive
        with mpmath.workdps(80):
            sites = exact(diagram.sites.values)
            costs = np.array([[kl(x, site) for site in sites] for x in exact(points.values)])
            assert np.array_equal((costs + additive).argmin(axis=1), labels)


TWO_GROUPS = RANDOM + [[0, 0], [1e6, 0]] * 4


@pytest.mark.parametrize(
    ("points", "weights"),
    [
        (NORMAL.points(TWO_GROUPS), None),
        (PLANE.points(TWO_GROUPS), None),
        (NORMAL.points(GRID * 2.0**-30 + 1), None),
        (NORMAL.points(GRID * 2.0**-30 + 1), "additive"),
    ],
)
def test_partitions_with_thin_cones_have_witnesses(points, weights):
    found, exact = dualflat.partitions(points, 3, weights), np.frompyfunc(mpmath.mpf, 1, 1)
    kl = normal_kl if points.space == NORMAL else lambda x, site: sum((x - site) ** 2) / 2
    for labels in found.labels()[::23]:
        diagram = found.witness(labels)
        additive = np.zeros(3) if weights is None else diagram.additive
        with mpmath.workdps(80):
            sites = params_of(diagram.sites)
            costs = np.array([[kl(x, site) for site in sites] for x in exact(points.values)])
            assert np.array_equal((costs + additive).argmin(axis=1), labels)


def test_a_bisector_that_misses_a_diagonal_by_a_rounding_has_a_witness():
    points = PLANE.points(np.array(list(itertools.product(range(1, 5), repeat=2))) / 12)
    labels = [0, 0, 0, 0, 0, 1, 1, 2, 1, 2, 2, 2, 1, 2, 2, 2]
    exact = np.frompyfunc(Fraction, 1, 1)
    sites = exact(dualflat.partitions(points, 3).witness(labels).sites.params)
    squares = ((exact(points.params)[:, None] - sites) ** 2).sum(axis=2)
    assert squares.argmin(axis=1).tolist() == labels


@pytest.mark.parametrize(
    ("space", "gap"), [(PLANE, 1e6), (dualflat.Poisson(2), 1e5), (NORMAL, 1e4)]
)
def test_four_classes_through_distant_groups_are_nearly_all_proved(space, gap):
    count = dualflat.partitions(
        space.points(RANDOM[:7] + np.resize([0, 0, gap, 0], (7, 2))), 4
    ).count()
    assert count.low > 0.9 * count.high


@pytest.mark.parametrize("space", [dualflat.Poisson(2), dualflat.Gamma(), NORMAL.dual])
def test_points_whose_divergences_cancel_in_floats_get_verified_generators(space):
    points = space.points(np.array([[0, 0], [5, 1], [2, 7], [3, 4], [9, 4], [6, 6]]) + 10**9)
    found = dualflat.partitions(points, 4)
    assert found.count() == dualflat.partitions(points, 4, "additive").count()
    assert pickle.loads(pickle.dumps(found._census(4))).count() == found.count()


def test_points_that_floats_cannot_tell_apart_have_no_witness():
    found = dualflat.partitions(PLANE.points(GRID.astype(object) + 10**40), 3)
    assert found.count() == 226
    assert found.witness(found.labels()[0]) is None


def test_the_proved_partitions_do_not_depend_on_whether_the_kernel_is_loaded(monkeypatch):
    points, lists = PLANE.points(np.linspace(0, 1, 7)[GRID + 1]), []
    for choose in (lambda kernel, seconds: kernel), (lambda kernel, seconds: None):
        monkeypatch.setattr(tree, "choose", choose)
        lists.append(dualflat.partitions(points, 4).undecided())
    assert len(lists[0])
    assert np.array_equal(*lists)


@pytest.mark.parametrize("k", [1, 2, 4, 6, 8])
def test_other_numbers_of_classes_have_witnesses(k):
    found = dualflat.partitions(NORMAL.points(RANDOM), k)
    rows = found.labels()
    assert_witnessed(found, rows[:: len(rows) // 12 + 1])


@pytest.mark.parametrize("name", PLANAR)
def test_the_search_finds_every_partition_that_the_theorem_for_three_classes_promises(name):
    points = PLANAR[name]
    searched = TreeCensus(lift_of_points(points, with_phi=False), 3, points, None).count()
    assert searched == dualflat.partitions(points, 3, "additive").count()


def test_a_potential_with_no_closed_dual_gets_verified_generators():
    psi = sympy.exp(A + B) - sympy.log(A) - sympy.log(B)
    points = dualflat.Space.from_potential(psi, (A, B), time_limit=0).points(RANDOM[:6])
    found = dualflat.partitions(points, 3)
    assert not found.needs_no_weights(3)
    assert found.count() == dualflat.partitions(points, 3, "additive").count()
    assert_witnessed(found, found.labels()[::10])


def test_an_impossible_partition_of_the_plane_is_never_proved():
    top, left = (
        np.array([[0, 4], [4, 12], [-4, 12]]),
        np.array([[-1, 3], [-1, -3], [-5, 12], [-5, -12]]),
    )
    points = PLANE.points(np.vstack([top, -top, left, -left]))
    labels = np.repeat(range(4), [3, 3, 4, 4])
    assert_witnessed(dualflat.partitions(points, 4, "additive"), [labels])
    found = dualflat.partitions(points, 4)
    assert found.witness(labels) is None
    undecided = found.undecided()
    assert (undecided == labels).all(axis=1).any()
    assert len(undecided) < 0.01 * dualflat.partitions(points, 4, "additive").count().high


def test_the_proved_and_the_undecided_make_up_the_additive_partitions():
    points = PLANE.points(np.random.default_rng(5).random((9, 2)))
    found = dualflat.partitions(points, 5)
    proved, undecided = found.labels().tolist(), found.undecided().tolist()
    assert (found.count().low, found.count().high) == (len(proved), len(proved + undecided))
    assert sorted(proved + undecided) == sorted(
        dualflat.partitions(points, 5, "additive").labels().tolist()
    )


def test_weighted_sites_lie_in_their_own_classes_where_they_can():
    found = dualflat.partitions(dualflat.Poisson()([1, 2, 3, 20, 21, 22]), 5, "additive")
    sites = found.witness([0, 1, 2, 2, 3, 4]).sites
    assert sites.params.ravel() == pytest.approx([1, 2, 11.5, 21, 22])


def test_verification_refuses_wrong_labels_ties_and_generators_outside_the_domain():
    points = dualflat.Exponential(2).points([[1, 2], [2, 1], [2, 2]])
    scene = Scene(points, lift_of_points(points, with_phi=False), np.arange(3))
    right, tied, outside = (
        [[-1, -0.5], [-0.6, -1]],
        [[-1, -0.5], [-0.5, -1]],
        [[-1, -0.5], [0.5, -1]],
    )
    theta = np.array([right, right, tied, tied, outside])
    labels = np.array([[0, 1, 0], [0, 1, 1], [0, 1, 0], [0, 1, 1], [0, 1, 0]])
    with np.errstate(invalid="ignore"):
        assert scene.verify(theta, labels).tolist() == [True, False, False, False, False]


def test_labels_that_no_diagram_gives_have_no_witness():
    found = dualflat.partitions(PLANE.points([[0, 0], [1, 1], [0, 1], [1, 0], [1, 0]]), 2)
    assert found.witness([0, 0, 1, 1, 1]) is None
    assert found.witness([0, 0, 0, 0, 1]) is None


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "needs 3 numbers"),
        ([0, 1, 2], "row 2"),
        ([0, 0.5, 1], "row 1"),
        ([1, 1, 1], "all 2"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=f"labels.*{message}"):
        dualflat.partitions(dualflat.Poisson()([1, 2, 3]), 2).witness(labels)
