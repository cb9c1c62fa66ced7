"""The laws of a dually flat space, on every space in the registry."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dualflat
from dualflat.spaces import divergence_matrix
from tests.spaces.registry import SPACES, true_kl

every_space = pytest.mark.parametrize("case", SPACES.values(), ids=SPACES)
COORDS = ("params", "theta", "eta")


def some(case, n=6, seed=0, scale=1.0):
    return case.space.points(case.params(np.random.default_rng(seed), n, scale))


def at(expression, symbols, row):
    return float(
        expression.xreplace(dict(zip(symbols, map(sympy.Float, row), strict=True))).evalf()
    )


@every_space
def test_each_coordinate_system_is_the_gradient_of_the_other_potential(case):
    space, point = case.space, some(case)[0]
    for potential, symbols, own, gradient, value in [
        (space.psi, space.theta, point.theta, point.eta, point.psi),
        (space.phi, space.eta, point.eta, point.theta, point.phi),
    ]:
        assert at(potential, symbols, own) == pytest.approx(value, rel=1e-10, abs=1e-12)
        slopes = [at(potential.diff(symbol), symbols, own) for symbol in symbols]
        assert_allclose(slopes, gradient, rtol=1e-9)


@every_space
def test_the_metric_is_the_hessian_of_psi_and_positive_definite(case):
    space, point = case.space, some(case)[0]
    hessian = sympy.hessian(space.psi, space.theta).row(0)
    for row in (hessian, space.metric.row(0)):
        assert_allclose([at(x, space.theta, point.theta) for x in row], point.metric[0], rtol=1e-9)
    assert np.linalg.eigvalsh(point.metric).min() > 0


@every_space
@given(seed=st.integers(0, 2**32))
def test_the_legendre_identity_and_round_trips_hold_from_all_coordinates(case, seed):
    points = some(case, seed=seed)
    assert_allclose(points.psi + points.phi, (points.theta * points.eta).sum(axis=1), atol=1e-11)
    for coords in ("theta", "eta"):
        again = case.space.points(points.get(coords), coords)
        for quantity in (*COORDS, "psi", "phi"):
            assert_allclose(again.get(quantity), points.get(quantity), rtol=1e-9, atol=1e-10)


@every_space
@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e5, 1e12])
def test_kl_has_ten_right_digits_at_every_scale_and_distance(case, scale):
    random = np.random.default_rng(1)
    p = case.params(random, 8, scale)
    gaps = np.array([1e-12, 1e-9, 1e-6, 1e-4, 1e-2, 4e-2])[:, None]
    q = p.copy()
    q[:6] *= 1 + gaps * random.uniform(-1, 1, q[:6].shape)
    q[6:] = np.vstack([case.params(random, 1, scale), case.params(random, 1, 1.0)])
    if "s" in case.kinds:
        q /= q.sum(axis=1, keepdims=True)
    expected = [true_kl(case, a, b) for a, b in zip(p, q, strict=True)]
    p, q = case.space.points(p), case.space.points(q)
    assert_allclose(dualflat.kl(p, q), expected, rtol=1e-10, atol=0)
    assert (dualflat.kl(p, p) == 0).all()


@every_space
@pytest.mark.parametrize("scale", [1, 1e6])
def test_the_matrix_is_as_accurate_as_single_pairs(case, scale):
    random = np.random.default_rng(2)
    p = case.params(random, 130, scale)
    q = np.vstack([p[:10], p[10:20] * (1 + 1e-9), case.params(random, 120, scale)])
    p, q = case.space.points(p), case.space.points(q)
    assert_allclose(divergence_matrix(p, q), dualflat.divergence(p[:, None], q), rtol=2e-10, atol=0)


@pytest.mark.parametrize("name", ["gamma", "dual gamma", "dirichlet", "von mises", "own psi"])
@pytest.mark.parametrize("width", [1e-4, 1e-8])
def test_the_matrix_of_tight_clusters_has_ten_right_digits(name, width):
    case, random = SPACES[name], np.random.default_rng(3)
    centres = np.vstack([case.params(random, 1, scale) for scale in (1, 1e5)])
    rows = np.tile(centres, (60, 1))
    rows *= 1 + width * random.normal(size=rows.shape)
    matrix = divergence_matrix(case.space.points(rows), case.space.points(rows))
    expected = [[true_kl(case, b, a) for b in rows[:12]] for a in rows[:4]]
    assert_allclose(matrix[:4, :12], expected, rtol=1e-10, atol=0)


@every_space
@pytest.mark.parametrize("coords", ["theta", "eta"])
def test_close_points_given_in_other_coordinates_follow_the_metric(case, coords):
    start = some(case, 1).get(coords)
    end = start * (1 + 1e-11)
    p, q = case.space.points(start, coords), case.space.points(end, coords)
    metric = p.metric[0] if coords == "theta" else np.linalg.inv(p.metric[0])
    step = (end - start)[0]
    assert dualflat.divergence(p, q)[0] == pytest.approx(step @ metric @ step / 2, rel=1e-8, abs=0)


@every_space
def test_error_bounds_and_balls_hold_the_true_values(case):
    points = some(case, 20, scale=50.0)
    for coords in COORDS:
        given = points.to(coords)
        quantities = ("theta", "eta", "psi", "phi")
        traced = case.space.trace(given.values, coords, quantities, error=0)
        for quantity, (value, error, _) in zip(quantities, traced, strict=True):
            balls = given.balls(quantity, 200)
            assert all(ball.rad() < 1e-30 * (1 + abs(ball)) for ball in balls.flat)
            assert (np.abs((balls - value).astype(float)) <= error).all()


@every_space
def test_the_dual_reverses_the_divergence(case):
    p, q = some(case), some(case, seed=1)
    assert case.space.dual.dual == case.space
    assert_allclose(p.dual.theta, p.eta)
    assert_allclose(dualflat.divergence(p.dual, q.dual), dualflat.divergence(q, p), rtol=1e-10)


@every_space
def test_spaces_and_points_pickle_after_use(case):
    points = some(case).to("eta")
    copy = pickle.loads(pickle.dumps(points))
    assert copy.space == case.space and hash(copy.space) == hash(case.space)
    assert (copy.theta == points.theta).all()


@every_space
def test_a_notebook_shows_the_formulas(case):
    assert sympy.latex(case.space.psi) in case.space._repr_latex_()


def test_an_implicit_phi_evaluates_to_any_precision_and_on_arrays():
    gamma = dualflat.Gamma()
    with mp.workdps(50):
        shape = mp.findroot(lambda a: mp.log(a) - mp.digamma(a) - mp.log(2), 1)
        expected = shape * mp.digamma(shape) - shape - mp.loggamma(shape)
        value = gamma.phi.subs(dict(zip(gamma.eta, (0, 2), strict=True))).evalf(40)
        assert abs(mp.mpf(str(value)) - expected) < 1e-38
    assert_allclose(sympy.lambdify(gamma.eta, gamma.phi)(np.zeros(2), 2.0), float(expected))
    curvature = sympy.hessian(gamma.phi, gamma.eta).subs(dict(zip(gamma.eta, (0, 2), strict=True)))
    metric = gamma.points([0, 2], "eta").metric
    assert_allclose(np.array(curvature.evalf(), dtype=float) @ metric, np.eye(2), atol=1e-12)


def test_two_implicit_potentials_are_not_confused():
    gamma, beta = dualflat.Gamma(), dualflat.Beta()
    where = dict(zip(gamma.eta, (-3, -1), strict=True))
    assert gamma.phi != beta.phi
    assert gamma.phi.subs(where).evalf() is sympy.nan
    assert float(beta.phi.subs(where)) == pytest.approx(beta.points([-3, -1], "eta").phi)


@every_space
def test_coordinates_that_are_said_to_be_affine_in_the_parameters_are_so(case):
    ends = some(case, 2)
    between = case.space.points([[0.3, 0.7]] @ ends.params)[0]
    for coords in case.space._affine:
        assert_allclose(between.get(coords), [0.3, 0.7] @ ends.get(coords), rtol=1e-12)
