import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

import dualflat
from dualflat import f_divergence, pairwise
from dualflat.divergences import Mixture, resolve

NORMAL = dualflat.Normal()
ROWS = np.array([[0.5, 0.25, 0.25], [0.125, 0.375, 0.5], [1, 0, 0]])


def test_every_container_gives_the_same_matrix():
    frozen = ROWS.copy()
    frozen.flags.writeable = False
    forms = [
        ROWS.tolist(),
        ROWS.astype("f4"),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, 1)[:, ::2],
    ]
    for form in [*forms, frozen, pd.DataFrame(ROWS)]:
        assert_array_equal(
            pairwise(form, name="jensen_shannon"), pairwise(ROWS, name="jensen_shannon")
        )
        assert_array_equal(form, frozen)


def test_large_matrices_of_vectors_with_zeros_agree_with_scipy():
    rows = np.random.default_rng(0).poisson(3, (90, 6)).astype(float)
    rows /= rows.sum(axis=1, keepdims=True)
    kl = stats.entropy(rows[:, None], rows, axis=-1)
    assert_allclose(pairwise(rows), kl, atol=1e-14)
    assert_allclose(pairwise(rows, name="jeffreys"), kl + kl.T, atol=1e-14)
    assert_allclose(
        pairwise(rows, name="jensen_shannon"), cdist(rows, rows, "jensenshannon") ** 2, atol=1e-14
    )
    assert_allclose(
        pairwise(rows, name="total_variation"), cdist(rows, rows, "cityblock") / 2, atol=1e-14
    )
    assert_allclose(
        pairwise(rows, name="hellinger"), cdist(rows**0.5, rows**0.5) / 2**0.5, atol=1e-14
    )


def test_shapes_follow_broadcasting():
    assert isinstance(f_divergence(NORMAL(0, 1), NORMAL(1, 1), "total_variation"), float)
    assert isinstance(f_divergence([1, 0], [0.5, 0.5]), float)
    grid = NORMAL(np.zeros((2, 1, 3)), 1)
    for name in ("hellinger", "jensen_shannon"):
        assert f_divergence(grid, NORMAL([[1], [2]], 1), name).shape == (2, 2, 3)
        assert pairwise(NORMAL([], 1), NORMAL([1, 2], 1), name).shape == (0, 2)
        assert pairwise(NORMAL(0, 1), name=name).tolist() == [[0]]


def test_symmetry_is_known():
    t = sympy.Symbol("t")
    assert all(resolve(g).symmetric for g in ("hellinger", "jeffreys", (t - 1) * sympy.log(t)))
    assert not any(resolve(g).symmetric for g in ("kl", "pearson", t * sympy.log(t)))


def test_mixtures_and_results_pickle():
    p = pickle.loads(pickle.dumps(Mixture([0.5, 0.5], [NORMAL(0, 1), stats.t(5)])))
    result = f_divergence(p, NORMAL(0, 1), full_output=True)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize(
    ("p", "q", "options", "words"),
    [
        ([0.3, 0.3], [0.5, 0.5], {}, "p: the probabilities sum to 0.6"),
        ([0.5, 0.5], [[0.5, 0.5], [np.nan, 1]], {}, "q, row 1: .* nan"),
        ([1.5, -0.5], [0.5, 0.5], {}, "p: .* -0.5"),
        ([0.5, 0.5], [0.5, 0.25, 0.25], {}, "q: .* 3 outcomes"),
        (NORMAL([0, 1], 1), NORMAL([0, 1, 2], 1), {}, "do not broadcast"),
        (NORMAL(0, 1), dualflat.Poisson()(1), {}, "q: .* different space"),
        (NORMAL(0, 1), dualflat.Exponential()(1), {}, "q: .* different space"),
        (stats.norm(), stats.multivariate_normal([0, 0]), {}, "q: .* 2 numbers"),
        (stats.norm(0, [1, -1]), stats.norm(), {}, "p, row 1: .* domain"),
        ([stats.norm(), stats.t(3), stats.t(np.nan)], stats.norm(), {}, "p, row 2: .* domain"),
        (stats.gamma, stats.norm(), {}, "p: needs its parameters"),
        ("normal", stats.norm(), {}, "p: must be Points"),
        ([1, 0], [1, 0], {"name": "t*log(t)"}, "name: must be one of"),
        ([1, 0], [1, 0], {"name": "renyi"}, "alpha: must be one number"),
        ([1, 0], [1, 0], {"alpha": 2}, "alpha: is only for"),
        ([1, 0], [1, 0], {"name": lambda t: np.log(t - 1)}, "g must be finite"),
        ([1, 0], [1, 0], {"tolerance": 0}, "tolerance"),
        (stats.t(3), stats.norm(), {"method": "unscented"}, "p: must be one Gaussian mixture"),
    ],
)
def test_bad_input_is_named(p, q, options, words):
    with pytest.raises(ValueError, match=words):
        f_divergence(p, q, **options)
