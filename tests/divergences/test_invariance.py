import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import dualflat
from dualflat import f_divergence, pairwise
from dualflat.divergences import (
    NAMES,
    check_invariance,
    entropy_difference,
    l2_distance,
    pushforward,
)

X, Y = sympy.symbols("x y")
NORMAL = dualflat.Normal()
PAIR = NORMAL([0, 1], [1, 2])
PLANAR = dualflat.MultivariateNormal(2)([[0, 0], [1, 2]], [[[2, 1], [1, 2]], [[1, 0], [0, 3]]])


def test_the_mapped_density_is_the_textbook_one():
    moved = pickle.loads(pickle.dumps(pushforward(stats.norm(1, 2), sympy.exp(X))))
    y = np.array([-1, 0, 1e-9, 0.5, 30, 1e9])
    assert_allclose(moved.pdf(y), stats.lognorm(2, scale=np.e).pdf(y), rtol=1e-12)
    assert moved.support() == (0, np.inf)
    assert moved.entropy() == pytest.approx(stats.lognorm(2, scale=np.e).entropy(), rel=1e-8)
    assert f_divergence(moved, stats.lognorm(2, scale=np.e), "total_variation") < 1e-12


@pytest.mark.parametrize(
    "map",
    [
        (sympy.sinh(X),),
        (X**3,),
        (-X - X**3,),
        (sympy.tanh(X),),
        (1 / (1 + sympy.exp(-X)),),
        (np.arctan, np.tan, lambda x: 1 / (1 + x**2)),
        (lambda x: x + np.sin(x) / 2, None, lambda x: 1 + np.cos(x) / 2),
    ],
)
def test_theorem_1_on_the_line(map):
    p, q = (pushforward(point, *map) for point in PAIR)
    for name in ("kl", "bhattacharyya", "total_variation"):
        assert_allclose(f_divergence(p, q, name), f_divergence(*PAIR, name), rtol=1e-8)


@pytest.mark.parametrize("map", [sympy.log(X), 1 / X, sympy.sqrt(X), X / (1 + X)])
def test_theorem_1_for_a_matrix_on_the_half_line(map):
    gammas = dualflat.Gamma()([0.5, 2, 5], [1, 2, 1])
    assert_allclose(pairwise(pushforward(gammas, map)), pairwise(gammas), rtol=1e-8, atol=1e-14)


def swirl(rows, turn=0.01):
    angle = turn * np.square(rows).sum(axis=1)
    turned = (rows[:, 0] + 1j * rows[:, 1]) * np.exp(1j * angle)
    return np.column_stack([turned.real, turned.imag])


@pytest.mark.parametrize(
    "map",
    [
        ([sympy.sinh(X), Y + X**2],),
        ([sympy.exp(X), sympy.exp(X + Y)],),
        (swirl, lambda rows: swirl(rows, -0.01), lambda rows: np.ones(len(rows))),
    ],
)
def test_theorem_1_in_the_plane(map):
    p, q = (pushforward(point, *map) for point in PLANAR)
    assert_allclose(f_divergence(p, q, "kl"), 1.5, rtol=1e-8)
    assert_allclose(f_divergence(p, q, "squared_hellinger"), 0.265979, atol=5e-7)


@given(st.floats(-3, 3), st.floats(0.3, 3), st.floats(0.1, 2))
def test_theorem_1_for_random_pairs_and_maps(mu, sigma, rate):
    map = (
        lambda x: np.sinh(rate * x),
        lambda y: np.arcsinh(y) / rate,
        lambda x: rate * np.cosh(rate * x),
    )
    pair = NORMAL([0, mu], [1, sigma])
    found = f_divergence(*(pushforward(point, *map) for point in pair), "jeffreys")
    assert_allclose(found, f_divergence(*pair, "jeffreys"), rtol=1e-8, atol=1e-18)


@pytest.mark.parametrize("name", [*NAMES, X * sympy.log(X) ** 2])
def test_every_f_divergence_passes(name):
    report = check_invariance(name, alpha=0.3 if name in ("renyi", "alpha") else None, pairs=3)
    assert report
    assert report.trials == 15
    assert report.largest_change < 1e-8


def test_the_l2_distance_fails_under_a_change_of_unit():
    found = check_invariance(l2_distance).counterexample
    assert found.after == pytest.approx(found.before / 3**0.5, rel=1e-8)


def test_the_entropy_difference_fails_only_under_a_non_linear_map():
    assert check_invariance(entropy_difference, maps=[3 * X, 1 - X], pairs=2)
    report = check_invariance(entropy_difference)
    assert "sinh" in str(report)
    found = report.counterexample
    assert_allclose([found.before, found.after], [0.69315, 1.55448], atol=5e-6)


def test_a_measure_written_with_scipy():
    def overlap(p, q):
        return integrate.quad(lambda y: p.pdf(y) * q.pdf(y), *p.support())[0]

    assert not check_invariance(overlap)


@pytest.mark.parametrize(
    ("map", "words"),
    [
        ((X**2,), "forward: is not invertible"),
        ((sympy.log(X),), "forward: is not finite"),
        ((1 / X,), "monotone"),
        ((X + Y,), "forward: must be in 1 variables"),
        ((np.sinh,), "jacobian: is needed"),
        ((np.sinh, None, np.exp), "jacobian: is not the derivative"),
        ((np.sinh, np.sin, np.cosh), "inverse: does not undo"),
        (("sinh(x)",), "forward: must be a function"),
    ],
)
def test_a_bad_map_is_refused(map, words):
    with pytest.raises(ValueError, match=words):
        pushforward(NORMAL(0, 1), *map)
