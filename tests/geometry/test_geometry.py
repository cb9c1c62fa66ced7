"""The geometry's defining identities on every space, and its values against plain optimisers."""

import math
from itertools import combinations

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import dualflat
from dualflat import divergence, geometry
from tests.spaces.registry import SPACES

every_space = pytest.mark.parametrize("case", SPACES.values(), ids=SPACES)
both_kinds = pytest.mark.parametrize("kind", ["dual", "primal"])
STRAIGHT = {"dual": "eta", "primal": "theta"}
normal, die = dualflat.Normal(), dualflat.Categorical(3)


def some(case, n, seed=0):
    return case.space.points(case.params(np.random.default_rng(seed), n))


def from_centre(centre, x, kind):
    return divergence(centre, x) if kind == "dual" else divergence(x, centre)


@every_space
@both_kinds
def test_geodesics_are_straight_and_centroids_obey_the_lemmas(case, kind):
    points, weights, t = some(case, 5), np.arange(1.0, 6), np.linspace(0, 1, 5)[:, None]
    straight = points.get(STRAIGHT[kind])
    path = geometry.geodesic(points[0], points[1], t[:, 0], kind=kind)
    assert_allclose(path.get(STRAIGHT[kind]), (1 - t) * straight[0] + t * straight[1], rtol=1e-9)

    p = some(case, 3, seed=1)
    parts = geometry.decompose(p, points, weights=weights, kind=kind)
    assert_allclose(parts.total, from_centre(p[:, None], points, kind) @ weights, rtol=1e-9)
    potential = "phi" if kind == "dual" else "psi"
    gap = weights @ points.get(potential) - weights.sum() * parts.centroid.get(potential)
    assert parts.spread == pytest.approx(gap, rel=1e-9)


@every_space
@both_kinds
def test_projection_onto_a_geodesic_obeys_pythagoras(case, kind):
    points = some(case, 6)
    line = geometry.Flat.through(points[:2], kind=kind)
    near = geometry.geodesic(points[2:], geometry.centroid(points[:2], kind=kind), 0.8)
    feet = line.project(near)
    assert line.dim == 1
    assert_allclose(feet.get(STRAIGHT[kind]) @ line.normals.T - line.offsets, 0, atol=1e-9)
    legs = from_centre(near, feet, kind) + from_centre(feet, points[0], kind)
    assert_allclose(legs, from_centre(near, points[0], kind), rtol=1e-8)


@every_space
@both_kinds
def test_points_of_a_bisector_are_equally_far_from_both(case, kind):
    p, q = some(case, 2)
    x = geometry.bisector(p, q, kind=kind).project(geometry.geodesic(p, q, [0.3, 0.6]))
    assert_allclose(from_centre(p, x, kind), from_centre(q, x, kind), rtol=1e-8)


@every_space
@both_kinds
def test_the_enclosing_ball_meets_its_lower_bound(case, kind):
    points = some(case, 30)
    ball = geometry.enclosing_ball(points, kind=kind)
    assert ball.contains(points).all() and len(ball.support) <= case.space.dim + 1
    assert_allclose(ball.divergence(points[ball.support]), ball.radius, rtol=1e-9)
    # Every centre is at least the support's spread away from one of its points.
    potential = points[ball.support].get("phi" if kind == "dual" else "psi")
    mean = case.space.points(
        ball.weights @ points[ball.support].get(STRAIGHT[kind]), STRAIGHT[kind]
    )
    spread = ball.weights @ potential - np.sum(mean.phi if kind == "dual" else mean.psi)
    assert spread == pytest.approx(ball.radius, rel=1e-9) == ball.lower_bound


@every_space
def test_the_chernoff_information_is_the_greatest_skewed_jensen_gap(case):
    p, q = some(case, 2)

    def negated(alpha):
        between = case.space.points([alpha * p.theta + (1 - alpha) * q.theta], "theta")
        return between.psi[0] - alpha * p.psi - (1 - alpha) * q.psi

    best = optimize.minimize_scalar(negated, bounds=(0, 1), options={"xatol": 1e-9})
    found = geometry.chernoff(p, q)
    assert found.information == pytest.approx(-best.fun, rel=1e-8)
    assert found.alpha == pytest.approx(best.x, abs=1e-5)


@every_space
def test_no_nearby_point_beats_the_jeffreys_centroid(case):
    points = some(case, 6)
    centre = geometry.jeffreys_centroid(points)
    nudges = 1 + 1e-5 * np.random.default_rng(0).normal(size=(40, case.space.dim))
    rivals = case.space.points(np.vstack([centre.theta, centre.theta * nudges]), "theta")[:, None]
    costs = (divergence(rivals, points) + divergence(points, rivals)).sum(axis=1)
    assert costs[0] <= costs.min() * (1 + 1e-14)


@every_space
def test_fisher_rao_is_the_metric_nearby_and_a_shortest_length_far_away(case):
    p, q = some(case, 2)
    if not case.space._fisher_rao:
        with pytest.raises(ValueError, match="no closed form"):
            geometry.fisher_rao(p, q)
        return
    path = geometry.geodesic(p, q, np.linspace(0, 1, 2001))
    steps = geometry.fisher_rao(path[:-1], path[1:])
    both_ways = divergence(path[:-1], path[1:]) + divergence(path[1:], path[:-1])
    assert_allclose(steps**2, both_ways, rtol=1e-4)
    assert geometry.fisher_rao(p, q) <= steps.sum() * (1 + 1e-9)
    if case.space.dim == 1:
        assert geometry.fisher_rao(p, q) == pytest.approx(steps.sum(), rel=1e-9)


def test_fisher_rao_matches_textbook_values():
    hyperbolic = np.sqrt(2) * np.arccosh(1 + (9 / 2 + 1) / (2 * 2))
    assert geometry.fisher_rao(normal(0, 1), normal(3, 2)) == pytest.approx(hyperbolic)
    tiny = geometry.fisher_rao(normal(0, 1e-200), normal(1, 1e-200))
    assert tiny == pytest.approx(np.sqrt(8) * np.log(1e200 / np.sqrt(2)))
    assert geometry.fisher_rao(die([1, 0, 0]), die([0, 0.5, 0.5])) == pytest.approx(np.pi)
    assert geometry.fisher_rao(normal(0, 0), normal([0, 1], 0)).tolist() == [0, np.inf]


@both_kinds
@pytest.mark.parametrize(
    "centre", [normal(1.7e9, 2), dualflat.Gamma()(3, 2), die([0.2, 0.3, 0.5])], ids=repr
)
def test_a_circle_is_at_its_radius(centre, kind):
    ball = geometry.Ball(centre, 0.05, kind=kind)
    assert_allclose(from_centre(centre, ball.boundary(16), kind), 0.05, rtol=2e-6)


def test_a_ball_stops_at_the_edge_of_the_domain():
    ball = geometry.Ball(dualflat.Poisson()(1), 2)
    assert ball.boundary().params[0, 0] < 1e-15
    assert_allclose(ball.circle().params, [[np.exp(1 + special.lambertw(1 / np.e).real)]])
    up = geometry.Ball(normal(5, 1), 0.1).boundary([[0, 1]])
    assert up.params[0, 0] == pytest.approx(5) and up.params[0, 1] > 1


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=8))
def test_the_enclosing_disc_of_lattice_points_matches_brute_force(rows):
    xy = np.array(rows, dtype=float)
    centres = [xy[0], *((a + b) / 2 for a, b in combinations(xy, 2))]
    for a, b, c in combinations(xy, 3):
        if abs(np.linalg.det([b - a, c - a])) > 0.5:
            centres.append(
                np.linalg.solve([b - a, c - a], [(b @ b - a @ a) / 2, (c @ c - a @ a) / 2])
            )
    best = min(((xy - centre) ** 2).sum(axis=1).max() / 2 for centre in centres)
    ball = geometry.enclosing_ball(dualflat.Euclidean(2).points(xy))
    assert ball.radius == pytest.approx(best, rel=1e-9, abs=1e-20)


def test_the_jeffreys_centroid_of_rates_is_a_lambert_function():
    rates = np.array([0.01, 3, 500])
    mean, geometric = rates.mean(), stats.gmean(rates)
    expected = mean / special.lambertw(np.e * mean / geometric).real
    assert_allclose(
        geometry.jeffreys_centroid(dualflat.Poisson()(rates)).params, expected, rtol=1e-11
    )


def test_the_chernoff_information_matches_an_integral():
    def log_overlap(a):
        density = lambda x: stats.norm.pdf(x) ** a * stats.norm.pdf(x, 1, 2) ** (1 - a)  # noqa: E731
        return np.log(integrate.quad(density, -30, 30)[0])

    best = optimize.minimize_scalar(log_overlap, bounds=(0, 1))
    for mu in (0, 1.7e9):
        assert geometry.chernoff(normal(mu, 1), normal(mu + 1, 2)).information == pytest.approx(
            -best.fun, rel=1e-8
        )


def test_timestamps_have_the_geometry_of_small_numbers():
    rows = np.array([[0, 1], [3, 2], [-2, 0.5], [1, 4]])
    near, far = normal.points(rows), normal.points(rows + np.array([2**31, 0]))
    for find in (
        geometry.centroid,
        geometry.jeffreys_centroid,
        lambda x: geometry.centroid(x, kind="primal"),
        lambda x: geometry.enclosing_ball(x).centre,
        lambda x: geometry.bisector(x[0], x[1]).project(x[2]),
        lambda x: geometry.Flat.through(x[:2], kind="primal").project(x[2]),
    ):
        assert_allclose(find(far).params - [2**31, 0], find(near).params, atol=1e-6)


def test_a_centroid_keeps_its_digits_where_eta_has_lost_them():
    shapes = dualflat.Gamma()([1e12, 3e12], [1e12, 3e12])
    with mp.workdps(60):
        gap = sum(mp.log(a) - mp.digamma(a) for a in (mp.mpf(1e12), mp.mpf(3e12))) / 2
        expected = mp.findroot(lambda a: (mp.log(a) - mp.digamma(a)) / gap - 1, 1.5e12, tol=1e-40)
    assert_allclose(geometry.centroid(shapes).params, float(expected), rtol=1e-12)


def test_edges_of_the_domain_give_limits():
    left, right = die([[0.5, 0.5, 0], [0.2, 0.2, 0.6]])
    assert_allclose(
        geometry.geodesic(left, right, [1e-4, 1], kind="primal").params,
        [[0.5, 0.5, 0], right.params],
        atol=1e-15,
    )
    assert geometry.chernoff(left, right).information == pytest.approx(-np.log(0.4))
    assert geometry.chernoff(die([1, 0, 0]), die([0, 1, 0])).information == np.inf
    assert geometry.enclosing_ball(die(np.eye(3))).radius == pytest.approx(np.log(3))
    assert geometry.enclosing_ball(die(np.eye(3)[:2])).radius == pytest.approx(np.log(2))
    assert geometry.centroid(normal([1, 3], 0)).params.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geometry.geodesic(normal(0, 1), normal(0, 2), [0, -1]), "t, row 1: .* outside"),
        (lambda: geometry.centroid(normal([0, 1], 1), weights=[1, -1]), "weights, row 1"),
        (lambda: geometry.centroid(normal(0, 1), kind="left"), "kind: must be one of"),
        (lambda: geometry.Ball(normal(0, 1), -1), "radius"),
        (lambda: geometry.bisector(normal(0, 1), normal(0, 1)), "same point"),
        (lambda: geometry.Flat(normal, [[0, 1]], [-1]).project(normal(0, 1)), "no nearest point"),
        (lambda: geometry.Flat(normal, [[0, 1], [0, 2]], [1, 1]), "contradict"),
        (lambda: geometry.enclosing_ball(normal([0, 1], [1, 0])), "row 1: is on an edge"),
        (lambda: geometry.jeffreys_centroid(die([[1, 0, 0], [0, 1, 0]])), "row 0: is on the edge"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@every_space
def test_points_spread_over_many_scales_are_enclosed_tightly(case):
    random = np.random.default_rng(0)
    points = case.space.points([case.params(random, 1, 10**e)[0] for e in np.linspace(-4, 4, 12)])
    ball = geometry.enclosing_ball(points)
    assert ball.lower_bound == pytest.approx(ball.radius, rel=1e-8)


@pytest.mark.parametrize("noise", [0, 1e-10, 1e-9, 1e-7])
def test_points_almost_on_a_sphere_are_enclosed_by_it(noise):
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 3))
    rows *= (1 + noise * random.normal(size=(200, 1))) / np.linalg.norm(rows, axis=1)[:, None]
    ball = geometry.enclosing_ball(dualflat.Euclidean(3).points(rows))
    assert ball.lower_bound == pytest.approx(ball.radius, rel=2e-8)
    assert ball.radius == pytest.approx(0.5, rel=2e-8 + 10 * noise)


def test_coins_that_never_agree_have_infinite_chernoff_information():
    assert geometry.chernoff(*dualflat.Bernoulli()([0, 1])).information == np.inf


@pytest.mark.parametrize("centre", [0, 1e3, 1e9])
def test_a_long_geodesic_keeps_its_digits_far_from_the_origin(centre):
    t = np.linspace(0, 1, 5001)
    path = geometry.geodesic(*dualflat.Normal()([centre, centre + 4], [1, 2]), t)
    expected = np.column_stack([centre + 4 * t, np.sqrt(1 + 3 * t + 16 * t * (1 - t))])
    assert_allclose(path.params, expected, rtol=1e-12)


def test_empty_arrays_and_lists_of_one_keep_their_shapes():
    none, one = normal([], 1), normal([0], 1)
    assert (
        geometry.geodesic(none, one, 0.5).shape == geometry.chernoff(none, one).alpha.shape == (0,)
    )
    assert geometry.geodesic(one, one, [[0.2], [0.5]]).shape == (2, 1)


def test_a_geodesic_names_times_that_do_not_broadcast():
    normal = dualflat.Normal()
    with pytest.raises(ValueError, match="t: the shape"):
        geometry.geodesic(normal([0, 1], 1), normal(1, 2), [0, 0.5, 1])


def test_the_centroid_of_many_timestamps_is_right_to_the_last_digit():
    times = 1.7e9 + np.random.default_rng(0).normal(size=200_000)
    exact = math.fsum(times - 1.7e9) / len(times) + 1.7e9
    assert geometry.centroid(dualflat.Euclidean(1)(times)).params[0] == exact
    assert geometry.centroid(dualflat.Euclidean(1)([-1.5e308, 1.5e308])).params[0] == 0


@both_kinds
def test_projection_with_a_fixed_covariance_is_generalised_least_squares(kind):
    random = np.random.default_rng(0)
    root, (spanning, outside) = random.normal(size=(4, 4)), random.normal(size=(2, 3, 4))
    space = dualflat.FixedCovarianceNormal(root @ root.T)
    flat = geometry.Flat.through(space.points(spanning), kind=kind)
    sides = (spanning[1:] - spanning[0]).T
    shares = np.linalg.pinv(np.linalg.solve(root, sides)) @ np.linalg.inv(root)
    feet = spanning[0] + (outside - spanning[0]) @ (sides @ shares).T
    assert_allclose(flat.project(space.points(outside)).params, feet)


@pytest.mark.parametrize("n", [3, 7, 49, 1000])
def test_the_mean_of_certain_coins_is_certain(n):
    coins, weights = dualflat.Bernoulli()(np.ones(n)), np.random.default_rng(n).random(n)
    assert geometry.centroid(coins, weights=weights).params == 1
    assert (geometry.geodesic(coins, coins, weights).params == 1).all()
