import pickle

import numpy as np
import pytest
import sympy
from scipy import stats
from sklearn.mixture import GaussianMixture

import dualflat
from dualflat.clustering import fit_mixture, fractional_clustering
from tests.spaces.registry import FAMILIES

NORMAL = dualflat.Normal()


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_reaches_the_likelihood_of_the_truth(name):
    case, random = FAMILIES[name], np.random.default_rng(4)
    candidates = case.space.points(case.params(random, 20))
    truth = candidates[[0, dualflat.kl(candidates[0], candidates).argmax()]]
    x = truth[np.arange(200) % 2].sample(seed=random)
    mixture = fit_mixture(case.space, x, 2, restarts=2, steps=60)
    true_density = np.exp(truth[:, None].log_density(x)).mean(axis=0)
    assert mixture.log_likelihood >= np.log(true_density).sum()
    assert mixture.log_likelihood == pytest.approx(mixture.log_density(x).sum(), rel=1e-12)
    assert mixture.proportions.sum() == pytest.approx(1)


def test_full_covariances_match_scikit_learn():
    random = np.random.default_rng(0)
    x = np.r_[random.normal(size=(300, 2)) @ [[1, 0.5], [0, 1]], random.normal(3, 0.7, (200, 2))]
    mixture = fit_mixture(dualflat.MultivariateNormal(2), x, 2)
    peer = GaussianMixture(2, reg_covar=0, tol=1e-12, max_iter=1000, random_state=0).fit(x)
    order = np.argsort(peer.means_[:, 0])
    assert mixture.stopped == "converged"
    assert mixture.log_likelihood == pytest.approx(500 * peer.score(x), rel=1e-9)
    assert mixture.responsibilities(x) == pytest.approx(peer.predict_proba(x)[:, order], abs=1e-4)


def test_the_density_is_that_of_scipy_and_weights_are_counts():
    values, counts = np.arange(12), [9, 20, 14, 5, 2, 3, 6, 9, 11, 8, 4, 0]
    mixture = fit_mixture(dualflat.Poisson(), values, 2, weights=counts)
    density = stats.poisson(mixture.components.params).pmf(values).T @ mixture.proportions
    assert mixture.log_likelihood == pytest.approx(counts @ np.log(density))
    repeated = fit_mixture(dualflat.Poisson(), np.repeat(values, counts), 2)
    assert repeated.log_likelihood == mixture.log_likelihood


def test_groups_far_from_the_origin_and_from_each_other_keep_their_digits():
    x = np.random.default_rng(0).normal(np.arange(300) % 3 * 6).round(2)
    near = fit_mixture(NORMAL, x, 3)
    far = fit_mixture(NORMAL, x + 1.7e9, 3)
    assert far.components.params - [1.7e9, 0] == pytest.approx(near.components.params, abs=1e-4)

    apart = fit_mixture(NORMAL, np.r_[x[::3], 1.7e9 + x[::3]], 2)
    assert apart.components.params[:, 1] == pytest.approx(x[::3].std(), rel=1e-6)


def test_scales_that_differ_by_powers_of_ten_are_told_apart():
    means = np.array([1e-4, 1, 1e4, 1e8])
    mixture = fit_mixture(
        dualflat.Exponential(), np.random.default_rng(0).exponential(means.repeat(200)), 4
    )
    assert mixture.components.params.ravel() == pytest.approx(means, rel=0.2)


def test_excess_zeros_get_a_component_at_the_edge():
    x = np.r_[np.zeros(100), np.random.default_rng(0).poisson(30, 100)]
    mixture = fit_mixture(dualflat.Poisson(), x, 2)
    assert mixture.components.params.ravel() == pytest.approx([0, x[100:].mean()], abs=0.01)


def test_an_observation_that_no_component_allows_is_named():
    mixture = fit_mixture(dualflat.Poisson(2), [[0, 1], [0, 2], [0, 30]], 2)
    assert mixture.log_density([[1, 1]]).tolist() == [-np.inf]
    with pytest.raises(ValueError, match="observations, row 1: has probability 0"):
        mixture.predict([[0, 1], [1, 1]])


def test_f_divergences_take_a_fitted_mixture():
    mixture = fit_mixture(NORMAL, [-1, 1, 99, 101], 2)
    assert isinstance(mixture, dualflat.clustering.FittedMixture)
    assert dualflat.f_divergence(NORMAL(0, 1), mixture, "kl") == pytest.approx(np.log(2))
    table = dualflat.pairwise([mixture, NORMAL(0, 1)], None, "total_variation")
    assert table == pytest.approx(np.array([[0, 0.5], [0.5, 0]]))


def test_samples_follow_the_mixture_and_it_pickles():
    mixture = pickle.loads(pickle.dumps(fit_mixture(NORMAL, [0, 1, 2, 100, 102], 2)))
    assert (mixture.sample(4000, seed=0) > 50).mean() == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("space", [NORMAL, dualflat.Gamma()])
def test_a_collapse_is_never_passed_off_as_a_fit(space):
    with pytest.raises(ValueError, match="observations: do not support k = 2"):
        fit_mixture(space, [1, 1, 1, 5, 5], 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_covariance_that_is_flat_but_for_rounding_counts_as_a_collapse(seed):
    x = np.random.default_rng(seed).normal([[0, 0], [0, 0], [9, 9], [9, 9]])
    with pytest.raises(ValueError, match="observations: do not support k = 2"):
        fit_mixture(dualflat.MultivariateNormal(2), x, 2)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="k: is 3, more than the 2 distinct observations"):
        fit_mixture(dualflat.Poisson(), [1, 1, 2], 3)
    with pytest.raises(ValueError, match="observations, row 1"):
        fit_mixture(dualflat.Poisson(), [1, -1, 2], 2)
    t = sympy.Symbol("t")
    with pytest.raises(ValueError, match="bare potential"):
        fit_mixture(dualflat.Space.from_potential(t**2, [t]), [1, 2], 2)


@pytest.mark.parametrize(
    ("n", "arguments", "message"),
    [
        (9, {"k": 2, "restarts": 10**9}, "restarts: must be at most 100,000"),
        (9000, {"k": 6000}, "k: must be at most 5,000"),
        (100_000, {"k": 2000}, "k: must be at most 1,000"),
    ],
)
def test_absurd_sizes_are_refused_at_once(n, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(dualflat.Normal(), np.arange(n), **arguments)
    with pytest.raises(ValueError, match=message):
        fractional_clustering(dualflat.Poisson()(np.arange(n)), w=np.sqrt, **arguments)
