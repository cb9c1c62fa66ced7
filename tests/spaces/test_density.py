"""The distributions behind the points, against scipy.stats and mpmath."""

import mpmath as mp
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import stats

import dualflat
from tests.spaces.registry import BARE, FAMILIES

every_family = pytest.mark.parametrize("case", FAMILIES.values(), ids=FAMILIES)


def one(case, seed=0):
    return case.space.points(case.params(np.random.default_rng(seed), 1))[0]


def scipy_log_density(frozen, x):
    if isinstance(frozen, list):
        return sum(
            scipy_log_density(part, column) for part, column in zip(frozen, x.T, strict=True)
        )
    if hasattr(frozen, "alpha"):
        return frozen.logpdf(x.T)
    value = frozen.logpmf(x) if hasattr(frozen, "logpmf") else frozen.logpdf(x)
    return value.reshape(len(x), -1).sum(axis=1)


@every_family
def test_log_density_and_entropy_agree_with_scipy(case):
    point = one(case)
    frozen, x = point.to_scipy(), point.sample(50, seed=0)
    assert_allclose(point.log_density(x), scipy_log_density(frozen, x), rtol=1e-10)
    parts = frozen if isinstance(frozen, list) else [frozen]
    assert point.entropy() == pytest.approx(sum(np.sum(p.entropy()) for p in parts), rel=1e-8)
    assert_allclose(case.space.from_scipy(frozen).params, point.params, rtol=1e-14)


@every_family
def test_the_density_is_the_exponential_of_its_symbolic_parts(case):
    space, point = case.space, one(case)
    x = point.sample(seed=1)
    where = dict(zip(space.density.symbols, np.atleast_1d(x).tolist(), strict=True))
    statistics = [float(f.subs(where)) for f in space.statistics]
    carrier = float(sympy.S(space.carrier).subs(where))
    assert point.log_density(x) == pytest.approx(carrier + point.theta @ statistics - point.psi)


@every_family
def test_samples_are_seeded_and_their_fit_finds_the_distribution(case):
    point, other = one(case), one(case, seed=5)
    x = point.sample(20_000, seed=3)
    assert (x == point.sample(20_000, seed=3)).all()
    fit = case.space.fit(x)
    assert_allclose(fit.eta, case.space.density.sufficient(x).mean(axis=0), rtol=1e-9)
    assert 2 * len(x) * dualflat.kl(fit, point) < stats.chi2(case.space.dim).isf(1e-5)
    ratio = point.log_density(x) - other.log_density(x)
    assert abs(ratio.mean() - dualflat.kl(point, other)) < 5 * stats.sem(ratio)


@every_family
def test_weights_repeat_observations_and_groups_separate_them(case):
    x = one(case).sample(90, seed=4)
    weights, groups = np.arange(90) % 4, np.array(["b", "a"] * 45)
    fits = case.space.fit(x, weights=weights, groups=groups)
    for fit, name in zip(fits, "ab", strict=True):
        repeated = np.repeat(x[groups == name], weights[groups == name], axis=0)
        assert_allclose(fit.params, case.space.fit(repeated).params, rtol=1e-9)


@pytest.mark.parametrize("case", BARE.values(), ids=BARE)
def test_a_bare_potential_says_that_it_has_no_density(case):
    for call in (lambda: case.space.fit([1, 2]), one(case).sample, one(case).entropy):
        with pytest.raises(ValueError, match="no density"):
            call()


def test_timestamps_keep_their_spread():
    fit = dualflat.Normal().fit(1.7e9 + np.array([-1.0, 1.0]))
    assert fit.params.tolist() == [1.7e9, 1.0]
    assert fit.log_density(1.7e9 + 1) == pytest.approx(stats.norm.logpdf(1), rel=1e-14)


def test_wide_counts_have_accurate_entropies_and_probabilities():
    rate = 1e12
    assert dualflat.Poisson()(rate).entropy() == pytest.approx(
        np.log(2 * np.pi * np.e * rate) / 2, rel=1e-10
    )
    assert dualflat.Poisson()(rate).log_density(rate) == pytest.approx(
        -np.log(2 * np.pi * rate) / 2, rel=1e-12
    )
    for point, frozen in [
        (dualflat.Poisson()(150), stats.poisson(150)),
        (dualflat.Binomial(3000)(0.93), stats.binom(3000, 0.93)),
        (dualflat.NegativeBinomial(0.5)(0.002), stats.nbinom(0.5, 0.002)),
    ]:
        assert point.entropy() == pytest.approx(
            stats.entropy(frozen.pmf(np.arange(40_000))), rel=1e-10
        )


def test_a_gamma_of_huge_shape_has_an_accurate_entropy():
    with mp.workdps(50):
        a = mp.mpf(10) ** 12
        expected = float(a + mp.loggamma(a) + (1 - a) * mp.digamma(a))
    assert dualflat.Gamma()(1e12, 1).entropy() == pytest.approx(expected, rel=1e-12)


def test_edges_and_impossible_observations_give_limits():
    assert dualflat.Bernoulli()([0, 1]).log_density(1).tolist() == [-np.inf, 0]
    assert dualflat.Poisson()(2).log_density([-1, 0.5]).tolist() == [-np.inf, -np.inf]
    assert dualflat.Normal()(0, 0).log_density([0, 1]).tolist() == [np.inf, -np.inf]
    assert dualflat.Poisson()(0).entropy() == dualflat.Binomial(4)(1).entropy() == 0
    assert dualflat.Normal().fit([0.1] * 3).params.tolist() == [0.1, 0]


def test_outcomes_are_tallied_by_group_however_many_kinds_there_are():
    random = np.random.default_rng(0)
    outcomes, weights = random.integers(50_000, size=400_000), random.random(400_000)
    groups = random.choice(["a", "b"], 400_000)
    fits = dualflat.Categorical(50_000).fit(outcomes, weights=weights, groups=groups)
    for fit, name in zip(fits, "ab", strict=True):
        expected = np.zeros(50_000)
        np.add.at(expected, outcomes[groups == name], weights[groups == name])
        np.testing.assert_allclose(fit.params, expected / expected.sum(), rtol=1e-12)


def test_categorical_fits_outcomes_and_counts():
    die = dualflat.Categorical(3)
    assert die.fit([0, 0, 1, 0]).params.tolist() == [0.75, 0.25, 0]
    assert_allclose(die.fit([[1, 2, 3], [1, 0, 3]]).params, [0.2, 0.2, 0.6])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dualflat.Poisson().fit([1, 2.5]), "row 1: 2.5 cannot be observed"),
        (lambda: dualflat.Gamma().fit([1, np.nan]), "row 1: nan is not finite"),
        (lambda: dualflat.Gamma().fit([0.3, 0.3, 2, 3], groups=list("aabb")), "in group 'a'"),
        (lambda: dualflat.Normal().fit([]), "n > 0"),
        (lambda: dualflat.Normal().fit([1, 2], weights=[0, 0]), "all zero"),
        (lambda: dualflat.Categorical(3).fit([3, 5, 2]), "counts as rows"),
        (lambda: dualflat.Gamma().from_scipy(stats.gamma(2, loc=1)), "its loc is 1"),
        (lambda: dualflat.Binomial(3).from_scipy(stats.binom(4, 0.5)), "its n is 4"),
        (lambda: dualflat.Normal().from_scipy(stats.cauchy()), "not a frozen scipy.stats.norm"),
    ],
)
def test_bad_observations_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_normal_fit_neither_overflows_nor_underflows(scale):
    fit = dualflat.Normal().fit([scale, 3 * scale], weights=[1e308, 1e308])
    assert_allclose(fit.params, [2 * scale, scale])


def test_a_gamma_fit_to_close_observations_keeps_its_digits():
    x = 10**6 + np.arange(5)
    with mp.workdps(50):
        gap = mp.log(10**6 + 2) - sum(mp.log(int(value)) for value in x) / 5
        shape = mp.findroot(lambda a: mp.log(a) - mp.digamma(a) - gap, (4e11, 6e11), "anderson")
    assert dualflat.Gamma().fit(x).params[0] == pytest.approx(float(shape), rel=1e-10)


@pytest.mark.parametrize("groups", [["a", None, "a"], [1, np.nan, 1]])
def test_a_missing_group_label_is_refused(groups):
    with pytest.raises(ValueError, match="groups, row 1"):
        dualflat.Normal().fit([1, 2, 3], groups=groups)


@pytest.mark.parametrize("d", [1, 3, 12])
def test_multivariate_normals_agree_with_matrix_algebra(d):
    random, space = np.random.default_rng(d), dualflat.MultivariateNormal(d)
    (m, n), roots = random.normal(size=(2, d)), random.normal(size=(2, d, 2 * d))
    a, b = roots @ roots.mT
    p, q, ratio = space(m, a), space(n, b), np.linalg.solve(b, a)
    twice = np.trace(ratio) - d + (m - n) @ np.linalg.solve(b, m - n) - np.linalg.slogdet(ratio)[1]
    assert p.shape == () and dualflat.kl(p, q) == pytest.approx(twice / 2, rel=1e-10)
    assert p.log_density(n) == pytest.approx(stats.multivariate_normal(m, a).logpdf(n))
    for coords in ("theta", "eta"):
        assert_allclose(space.points(p.get(coords), coords).params, p.params, rtol=1e-9)
    assert r"\psi" in space._repr_latex_()


def test_the_matrix_formulas_of_a_multivariate_normal_are_true():
    space = dualflat.MultivariateNormal(3)
    mean, cov = np.array([[1], [2], [-1]]), np.array([[2, 1, 0], [1, 3, 1], [0, 1, 2]])
    point, precision = space(mean[:, 0], cov), np.linalg.inv(cov)
    theta, eta = (precision @ mean, -precision / 2), (mean, cov + mean @ mean.T)
    known = dict(
        zip(["mu", "Sigma", "theta", "Theta", "eta", "H"], (mean, cov, *theta, *eta), strict=True)
    )

    def value(formula):
        at = {x: sympy.ImmutableMatrix(known[x.name]) for x in formula.free_symbols}
        return np.array(formula.subs(at).doit(), dtype=float)

    shown = space._summary()
    assert_allclose([value(shown["ψ(θ)"]), value(shown["φ(η)"])], [point.psi, point.phi])
    for title, expected in {"θ": theta, "θ(η)": theta, "η": eta, "η(θ)": eta}.items():
        assert_allclose(np.hstack(list(map(value, shown[title]))), np.hstack(expected), atol=1e-12)
