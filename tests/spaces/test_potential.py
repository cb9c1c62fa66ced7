"""Users' own potentials."""

import re
import time

import numpy as np
import pytest
import sympy
from flint import fmpq
from numpy.testing import assert_allclose
from scipy import special
from sympy import exp, log

import dualflat

x, y = sympy.symbols("x y")
from_potential = dualflat.Space.from_potential


def test_softplus_has_the_entropy_as_its_dual_and_does_not_overflow():
    space = from_potential(psi=log(1 + exp(x)), theta=[x], time_limit=60)
    (eta,) = space.eta
    assert space.theta == space.params == (x,)
    assert sympy.expand(space.phi - eta * log(eta) - (1 - eta) * log(1 - eta)) == 0
    far = space([800, -800, 40])
    assert far.psi.tolist() == [800, 0, 40] and far.eta[:2].tolist() == [[1], [0]]
    assert_allclose(far.metric.ravel(), [0, 0, np.exp(-40)], rtol=1e-12)


@pytest.mark.parametrize("time_limit", [0, 60])
@pytest.mark.parametrize(
    ("psi", "inside", "outside"),
    [
        (-log(-x), [1e-12, 1, 1e12], [-1]),
        (exp(x), [1e-100, 1, 1e100], [-1]),
        (1 / x, [-1e-6, -1e6], [1]),
        (-sympy.sqrt(x), [-1e-6, -1e6], [1]),
        (log(1 + exp(x)), [1e-9, 0.5, 1 - 1e-6], [-0.1, 1.1]),
        (sympy.cosh(x), [-1e8, 0, 1e8], []),
        (x**4, [-1e9, 0, 1e-9, 3], []),
        (-log(x - 1000) - log(1001 - x), [-50, 0, 50], []),
    ],
    ids=str,
)
def test_the_gradient_is_inverted_across_its_range_and_nowhere_else(
    psi, inside, outside, time_limit
):
    space = from_potential(psi=psi, theta=x, time_limit=time_limit)
    theta = space.points(inside, "eta").theta[:, 0]
    assert_allclose(sympy.lambdify(x, psi.diff(x))(theta), inside, rtol=1e-9, atol=1e-15)
    for eta in outside:
        with pytest.raises(ValueError, match="eta, row 0"):
            space.points([eta], "eta")


@pytest.mark.parametrize(
    "psi", [x**3 + y**2, (x + y) ** 2, log(exp(x) + exp(y)), x**2, x**4 - x**2 / 100 + y**2]
)
def test_a_potential_that_is_not_strictly_convex_is_refused_with_a_point(psi):
    with pytest.raises(ValueError, match="not strictly convex") as caught:
        from_potential(psi=psi, theta=[x, y])
    point = dict(
        zip((x, y), map(sympy.Rational, re.findall(r"= ([^,]+)", str(caught.value))), strict=True)
    )
    hessian = np.array(sympy.hessian(psi, [x, y]).subs(point).evalf(40), dtype=float)
    assert np.linalg.eigvalsh(hessian)[0] < 1e-15


def test_a_domain_can_make_a_potential_convex():
    space = from_potential(psi=x**3, theta=[x], domain=x > 0)
    assert_allclose(space.points([3], "eta").theta, [[1]])
    with pytest.raises(ValueError, match="x > 0"):
        space(-1)


def test_an_edge_that_the_domain_admits_gives_limits():
    space = from_potential(phi=x * log(x) - x, eta=[x], domain=x >= 0)
    assert dualflat.kl(space(0), space(2)) == 2


def test_the_search_for_a_closed_form_is_abandoned_at_the_time_limit(monkeypatch):
    def endless(*args, **kwargs):
        while time.monotonic() < give_up:
            sympy.Symbol("z").as_coeff_Mul()
        raise AssertionError("not interrupted")

    give_up = time.monotonic() + 60
    monkeypatch.setattr(sympy, "solve", endless)
    space = from_potential(psi=exp(x), theta=[x], time_limit=0.01)
    assert_allclose(space.points([np.e], "eta").theta, [[1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"psi": "x**2", "theta": [x]}, "must be a SymPy expression"),
        ({"psi": x**2 + y**2, "theta": [x]}, "holds y"),
        ({"psi": x**2, "phi": x**2}, "exactly one"),
        ({"psi": sympy.zeta(x), "theta": [x]}, "cannot be evaluated"),
        ({"psi": x**2, "theta": [x], "domain": [x > 1, x < 0]}, "no point was found"),
    ],
)
def test_a_bad_definition_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_potential(**arguments)


def test_a_root_with_a_coordinate_at_zero_is_found():
    space = from_potential(psi=x**4 + sympy.cosh(y) + y**4, theta=[x, y], time_limit=0)
    assert space.points([[0, 0], [4, 0]], "eta").theta.tolist() == [[0, 0], [1, 0]]
    assert space.points([0, 3], "eta").theta[0] == 0


@pytest.mark.parametrize("psi", [x**2 - abs(x), sympy.Min(x**2, (x - 1) ** 2)])
def test_a_concave_kink_is_refused(psi):
    with pytest.raises(ValueError, match="slope falls on the way from x = "):
        from_potential(psi, [x])


@pytest.mark.parametrize("size", [1e4, 1e6, 1e8, 1e12])
def test_newton_reaches_roots_close_to_a_curved_edge(size):
    disc = from_potential(-log(1 - x**2 - y**2), [x, y], time_limit=0)
    eta = size * np.random.default_rng(0).normal(size=(200, 2))
    expected = eta / (1 + np.sqrt(1 + (eta**2).sum(axis=1, keepdims=True)))
    assert_allclose(disc.points(eta, "eta").theta, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("size", [1e2, 1e4, 1e6])
def test_newton_keeps_clear_of_an_edge_where_the_potential_is_finite(size):
    bowl = from_potential(-sympy.sqrt(1 - x**2 - y**2), [x, y], time_limit=0)
    eta = size * np.random.default_rng(0).normal(size=(60, 2))
    expected = eta / np.sqrt(1 + (eta**2).sum(axis=1, keepdims=True))
    assert_allclose(bowl.points(eta, "eta").theta, expected, rtol=0, atol=1e-10)


def test_newton_does_not_leap_to_where_the_potential_is_flat():
    space = from_potential(log(1 + exp(9 * x) + exp(y) + exp(x - 7 * y)), [x, y], time_limit=0)
    theta, slopes = np.random.default_rng(0).uniform(-2, 2, (100, 2)), [[0, 9, 0, 1], [0, 0, 1, -7]]
    eta = special.softmax(theta @ slopes, axis=1) @ np.transpose(slopes)
    assert_allclose(space.convert(eta, "eta", "theta"), theta, atol=1e-5)


def test_newton_reaches_a_root_hundreds_of_decades_toward_a_wall():
    space = from_potential(x * log(x) + y * log(y) - log(x + y), [x, y], time_limit=0)
    theta = np.array([[1e-280, 3], [1e20, 1e-200], [1e-100, 1e100]])
    eta = np.log(theta) + 1 - 1 / theta.sum(axis=1, keepdims=True)
    assert_allclose(space.convert(eta, "eta", "theta"), theta, rtol=1e-11)


def test_the_logarithm_of_gamma_functions_does_not_overflow():
    space = from_potential(log(sympy.beta(x, y)), [x, y], time_limit=0)
    assert_allclose(space.points([300, 400]).eta, dualflat.Beta()(300, 400).eta)


def huber(t):
    return sympy.Piecewise((t**2 / 2, abs(t) <= 1), (abs(t) - sympy.Rational(1, 2), True))


def test_a_piecewise_potential_follows_its_pieces_across_the_seams():
    space = from_potential(huber(x) + huber(y) + (x**2 + y**2) / 8, [x, y])
    theta = np.array([[0.5, -3], [1, -1], [0, 7], [1 + 2**-30, 0]])
    points = space.points(theta)
    assert_allclose(points.psi, (special.huber(1, theta) + theta**2 / 8).sum(axis=1), rtol=1e-15)
    assert_allclose(space.points(np.clip(theta, -1, 1) + theta / 4, "eta").theta, theta, atol=1e-15)
    assert_allclose(points.metric[0], np.diag([1.25, 0.25]))
    assert points[0].rationals("eta").tolist() == [fmpq(5, 8), fmpq(-7, 4)]
    # One step h on each side of the seam: the curvature is 5/4 before it and 1/4 after.
    for h in (2.0**-8, 2.0**-30):
        across = dualflat.divergence(space(1 + h, 0), space(1 - h, 0))
        assert across == pytest.approx(2 * h * h, rel=1e-10, abs=0)


def test_a_piece_restricts_the_domain_only_where_it_applies():
    pieces = ((x - 1) ** 2 / 2, x < 1), (x * log(x) - x + 1, x < 5)
    space = from_potential(sympy.Piecewise(*pieces))
    assert space.contains([[-3], [2], [6]]).tolist() == [True, True, False]
    assert_allclose(space.points([-4, 1], "eta").theta, [[-3], [np.e]])


@pytest.mark.parametrize(
    ("psi", "message"),
    [
        (huber(x), "Hessian is singular"),
        (
            sympy.Piecewise((x**2, x < 1), (x**2 + 1e-6, True)),
            "it jumps on the way from x = 0.9999",
        ),
        (sympy.Piecewise((x**2, x < 1), (x**2 - (x - 1) / 1000, True)), "slope falls"),
        (sympy.Piecewise((0, sympy.Eq(x, 0)), (x * log(x), True)), "other than an inequality"),
        (x**2 + sympy.sin(10**300 * x), "negative eigenvalue"),
        (x**2 * 10**616, "too large for floating point"),
    ],
    ids=range(6),
)
def test_flat_pieces_bad_seams_and_overflows_are_refused(psi, message):
    with pytest.raises(ValueError, match=message):
        from_potential(psi)


def test_waiting_for_the_processor_does_not_count_against_the_time_limit(monkeypatch):
    solve = sympy.solve
    from_potential(exp(x))
    monkeypatch.setattr(sympy, "solve", lambda *a, **k: time.sleep(0.6) or solve(*a, **k))
    assert from_potential(exp(x), time_limit=0.5).phi.has(log)


def test_the_time_limit_stops_a_polynomial_of_huge_degree():
    space = from_potential(exp(0.123456789 * x) + exp(x), time_limit=0.3)
    assert_allclose(space.points([1.123456789], "eta").theta, 0, atol=1e-15)


def test_a_space_with_a_closed_dual_is_not_taken_for_one_without():
    s, t = sympy.symbols("s t")
    closed, iterated = (
        dualflat.Space.from_potential(sympy.exp(s) + sympy.exp(t), [s, t], time_limit=limit)
        for limit in (10, 0)
    )
    assert closed != iterated
    assert (closed.phi.has(log), iterated.phi.has(log)) == (True, False)
    with pytest.raises(ValueError, match="closed forms"):
        dualflat.kl(closed(0, 0), iterated(0, 0))
