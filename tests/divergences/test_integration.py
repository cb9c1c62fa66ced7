import math

import mpmath as mp
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import dualflat
from dualflat import f_divergence, pairwise
from dualflat.divergences import AccuracyError, Mixture
from tests.divergences import oracle

NORMAL = dualflat.Normal()
T = sympy.Symbol("t")


@pytest.mark.parametrize(("name", "alpha"), oracle.EVERY)
def test_quadrature_agrees_with_mpmath(name, alpha):
    def p(x):
        return 2 / (mp.pi * (1 + x**2) ** 2)

    def q(x):
        return 3 / (4 * (1 + (x - 1) ** 2) ** 2.5)

    crossings = [
        mp.findroot(lambda x: p(x) - q(x), ends, solver="anderson") for ends in [(0, 1), (2, 5)]
    ]
    cuts = [-mp.inf, *crossings, mp.inf]
    expected = oracle.by_definition(lambda g: mp.quad(lambda x: g(p(x), q(x)), cuts), name, alpha)
    first, second = stats.t(3, scale=3**-0.5), stats.t(4, loc=1, scale=0.5)
    result = f_divergence(first, second, name, alpha=alpha, full_output=True)
    assert result.method == "quadrature"
    assert abs(result.value - expected) <= result.error <= 1e-8 * expected


@pytest.mark.parametrize(("name", "alpha"), oracle.EVERY)
def test_sums_agree_with_mpmath(name, alpha):
    def total(g):
        return mp.fsum(
            g((k + 1) / mp.mpf(2) ** (k + 2), mp.mpf(0.55) ** k * 0.45) for k in range(900)
        )

    found = f_divergence(stats.nbinom(2, 0.5), stats.geom(0.45, loc=-1), name, alpha=alpha)
    assert found == pytest.approx(oracle.by_definition(total, name, alpha), rel=1e-9)


HARD = {
    "close": (NORMAL(0, 1), NORMAL(1e-11, 1 + 1e-11)),
    "far from the origin": (NORMAL(1e12, 1), NORMAL(1e12 + 1, 1)),
    "narrow peaks far apart": (NORMAL(0, 1e-6), NORMAL(1e6, 3e-6)),
    "a peak of p²/q beyond both": (NORMAL(0, 1), NORMAL(30, 1.2)),
    "narrow inside wide": (NORMAL(0, 1e-4), NORMAL(3, 1e4)),
    "mass below the least float": (stats.gamma(0.01), stats.gamma(0.015, scale=2)),
    "mass within rounding of 1": (stats.beta(0.1, 0.1), stats.beta(0.15, 0.05)),
    "barely divergent at an edge": (stats.beta(0.5, 2), stats.beta(1, 2)),
    "barely divergent in the tail": (stats.expon(scale=2), stats.expon()),
    "many decades": (stats.lognorm(10), stats.lognorm(9)),
    "across the circle's seam": (stats.vonmises(500, 3.1), stats.vonmises(400, -3.1)),
    "no counts": (stats.poisson(0), stats.poisson(5)),
    "wide counts": (stats.geom(1e-9), stats.geom(1.5e-9)),
    "distant counts": (stats.binom(1000, 0.1), stats.binom(1000, 0.9)),
    "multinomial": (stats.multinomial(5, [0.2, 0.3, 0.5]), stats.multinomial(5, [0.1, 0.3, 0.6])),
    "a count and a number": tuple((dualflat.Poisson() * NORMAL).points([[1, 0, 1], [3, 1, 1.2]])),
    "a quadrant": tuple(dualflat.Exponential(2)([[1, 2], [1.5, 1.5]])),
}


@pytest.mark.parametrize("case", HARD)
def test_integration_reproduces_the_closed_forms(case):
    for name, alpha in [("kl", None), ("bhattacharyya", None), ("pearson", None), ("renyi", 1.5)]:
        found = f_divergence(*HARD[case], name, alpha=alpha, method="quadrature")
        assert_allclose(found, f_divergence(*HARD[case], name, alpha=alpha), rtol=2e-9)


def test_total_variation_of_normals_at_every_distance():
    gaps = 10.0 ** np.arange(-12, 4)
    found = f_divergence(NORMAL(0, 1), NORMAL(gaps, 1), "total_variation")
    assert_allclose(found, special.erf(gaps / 8**0.5), rtol=1e-9)


def test_total_variation_in_the_plane():
    p, q = dualflat.DiagonalNormal(2)(mu=[0, 0], sigma=[[1, 1], [2, 2]])
    square = 8 * np.log(4) / 3  # of the radius at which the densities are equal
    expected = np.exp(-square / 8) - np.exp(-square / 2)
    assert f_divergence(p, q, "total_variation") == pytest.approx(expected, rel=2e-9)


@pytest.mark.parametrize(
    ("p", "q", "name", "expected"),
    [
        (stats.uniform(0, 1), stats.uniform(0, 2), "kl", np.log(2)),
        (stats.uniform(0, 2), stats.uniform(0, 1), "kl", np.inf),
        (stats.uniform(0.1, 0.2), stats.uniform(0, 0.3), "kl", np.log(1.5)),
        (stats.uniform(0, 1), stats.uniform(2, 2), "bhattacharyya", np.inf),
        (stats.uniform(0, 1), stats.uniform(2, 2), "jensen_shannon", np.log(2)),
        (stats.expon(1e9), stats.norm(1e9), "kl", np.log(2 * np.pi) / 2),
        (stats.norm(), stats.expon(), "kl", np.inf),
        (stats.norm(), stats.poisson(1), "total_variation", 1),
        (stats.cauchy(), stats.cauchy(1, 2), "kl", np.log(1.25)),
        (stats.cauchy(), stats.norm(), "kl", np.inf),
        (stats.cauchy(), stats.laplace(), "kl", np.inf),
        (stats.t(2), stats.norm(), "kl", np.inf),
        (stats.t(2.05), stats.norm(), "kl", 20.5 + np.log(2 * np.pi) / 2 - stats.t(2.05).entropy()),
        (stats.pareto(0.01), stats.pareto(0.02), "kl", 1 - np.log(2)),
        (stats.pareto(0.01), stats.pareto(0.02), "total_variation", 0.25),
        (stats.norm(), stats.gumbel_r(), "kl", np.exp(0.5) - stats.norm().entropy()),
        (stats.zipf(2), stats.geom(0.5), "kl", np.inf),
        (
            stats.zipf(3),
            stats.zipf(2),
            "pearson",
            float(mp.zeta(4) * mp.zeta(2) / mp.zeta(3) ** 2 - 1),
        ),
        ([0.5, 0.5], stats.poisson(1), "kl", 1 - np.log(2)),
        (stats.binom(2, 0.5), [0.25, 0.25, 0.5], "kl", np.log(2) / 4),
        (stats.rv_discrete(values=([0.5, 2], [0.5, 0.5])), [0, 0, 1], "total_variation", 0.5),
        (stats.Uniform(a=0, b=1), stats.Normal(), "kl", 1 / 6 + np.log(2 * np.pi) / 2),
        (stats.uniform(0, 3), stats.rv_histogram(([1, 0, 3.0], [0, 1, 2, 3.0])), "kl", np.inf),
        (stats.multivariate_t([0, 0], df=3), stats.multivariate_normal([0, 0]), "kl", 4 / 3),
    ],
)
def test_supports_and_tails(p, q, name, expected):
    assert_allclose(f_divergence(p, q, name), expected, rtol=2e-9)


def test_arrays_of_random_variables_broadcast():
    found = f_divergence(stats.Uniform(a=0, b=[[1], [2]]), stats.uniform(0, [2, 4, 8]))
    assert_allclose(found, np.log([[2, 4, 8], [1, 2, 4]]), atol=1e-12)


class Unnormalised(stats.rv_continuous):
    def _pdf(self, x):
        return 0.9 * np.exp(-x)

    def _ppf(self, level):
        return -np.log1p(-level)


@pytest.mark.parametrize(
    ("p", "q", "words"),
    [
        (Unnormalised(a=0), stats.expon(scale=2), "total probability of 0.9 for p"),
        (stats.t(3), stats.hypsecant(), "out of floating-point range"),
        (stats.norm(0, 30), stats.gumbel_r(), "out of floating-point range"),
        (stats.norm(0, 1e7), stats.hypsecant(), "out of floating-point range"),
    ],
)
def test_a_missed_tolerance_raises(p, q, words):
    with pytest.raises(AccuracyError, match=words):
        f_divergence(p, q)


def chi_square(t):
    return (t - 1) ** 2


def stretched(variance):
    """Gaussians in 13 dimensions, one of them wider along a diagonal."""
    wide = np.eye(13) + (variance - 1) / 13
    return Mixture([0.9, 0.1], [stats.multivariate_normal(cov=c) for c in (np.eye(13), wide)])


@pytest.mark.parametrize(
    ("p", "q", "name"),
    [
        (stats.logistic(), stats.gumbel_r(), "kl"),
        (stats.expon(), stats.gompertz(1), "kl"),
        (stats.cauchy(5, 2), stats.hypsecant(1, 3), "jeffreys"),
        (stats.halfcauchy(), stats.rice(1), "kl"),
        (stats.laplace(0, 2), stats.hypsecant(), "pearson"),
        (stats.multivariate_t([0] * 3, df=2), stats.multivariate_normal([0] * 3), "kl"),
        (stats.multivariate_t([0] * 3, df=30), stats.multivariate_normal([0] * 3), "pearson"),
        (stretched(2.1), stretched(1), "pearson"),
        (dualflat.Dirichlet(3)([1, 2, 2]), dualflat.Dirichlet(3)([2, 2, 2]), chi_square),
        (dualflat.Exponential(3)([2, 1, 1]), dualflat.Exponential(3)([1, 1, 1]), chi_square),
    ],
)
def test_an_integral_that_diverges_out_of_reach_of_any_sum_is_infinite(p, q, name):
    assert f_divergence(p, q, name) == np.inf


@pytest.mark.parametrize(
    "space", [dualflat.Poisson(3), dualflat.Exponential(3), dualflat.Dirichlet(3)], ids=repr
)
def test_a_finite_integral_in_three_dimensions_is_not_taken_for_divergent(space):
    p, q = space([2.2, 2, 2]), space([2, 2, 2])
    assert_allclose(f_divergence(p, q, chi_square), f_divergence(p, q, "pearson"), rtol=2e-2)


@pytest.mark.parametrize(
    ("g", "name", "factor"),
    [
        (T * sympy.log(T), "kl", 1),
        (sympy.Lambda(T, (T - 1) ** 2), "pearson", 1),
        (lambda t: (t - 1) * math.log(t), "jeffreys", 1),
        (lambda t: (np.sqrt(t) - 1) ** 2, "squared_hellinger", 2),
        (lambda t: t - 1 if t > 1 else 0, "total_variation", 1),
    ],
)
def test_a_users_g_matches_the_named_divergence(g, name, factor):
    others = NORMAL([1e-5 if name == "total_variation" else 1e-10, 1, 100], [1, 2, 1])
    for p, q in [(NORMAL(0, 1), others), ([0.5, 0.5, 0], [[0, 0.5, 0.5], [0.2, 0.3, 0.5]])]:
        assert_allclose(f_divergence(p, q, g), factor * f_divergence(p, q, name), rtol=1e-8)


def test_a_g_that_is_not_convex_or_zero_at_one():
    assert_allclose(f_divergence(NORMAL(0, 1), NORMAL(40, 1), np.sqrt), np.exp(-200), rtol=1e-8)
    squared_log = f_divergence(NORMAL(0, 1), NORMAL(100, 1), lambda t: np.log(t) ** 2)
    assert_allclose(squared_log, 5000**2 + 100**2, rtol=1e-8)


def test_mixtures_with_narrow_peaks_far_apart():
    p, q = (Mixture(w, NORMAL([0, 1e6], 1e-3)) for w in ([0.5, 0.5], [0.25, 0.75]))
    for name, alpha in oracle.EVERY:
        expected = f_divergence([0.5, 0.5], [0.25, 0.75], name, alpha=alpha)
        assert_allclose(f_divergence(p, q, name, alpha=alpha), expected, rtol=2e-9)


def test_the_closest_of_several_gaps_sets_the_bhattacharyya_distance():
    p, q = (
        Mixture([0.5, 0.5], NORMAL([0, 100], [0.01, 0.001])),
        Mixture([0.5, 0.5], NORMAL([4, 103.9], [0.01, 0.014])),
    )
    nearest = oracle.closed(oracle.normal, [100, 0.001], [103.9, 0.014], "bhattacharyya", None)
    assert_allclose(f_divergence(p, q, "bhattacharyya"), nearest + np.log(2), rtol=1e-9)


def test_scipys_mixtures_reveal_a_light_narrow_peak():
    parts = [stats.Normal(mu=0, sigma=1), stats.Normal(mu=1e4, sigma=1e-3)]
    p = stats.Mixture(parts, weights=[0.99, 0.01])
    assert_allclose(f_divergence(p, stats.norm(), "total_variation"), 0.01, rtol=1e-8)


def test_a_matrix_of_mixed_distributions():
    items = [stats.t(4), NORMAL(0, 1), stats.logistic(1), stats.t(9, 1), stats.norm(1, 2)]
    result = pairwise(items, name="squared_hellinger", full_output=True)
    assert result.method == "closed form, quadrature"
    pdfs = [x.to_scipy().pdf if isinstance(x, dualflat.Points) else x.pdf for x in items]
    x = np.sinh(np.linspace(-9, 9, 4001))
    roots = np.sqrt([pdf(x) * np.hypot(1, x) for pdf in pdfs])
    assert_allclose(
        result.value, 1 - integrate.trapezoid(roots[:, None] * roots, dx=18 / 4000), atol=1e-10
    )
    assert_allclose(
        f_divergence(items, items[::-1], "squared_hellinger"), np.diag(result.value[:, ::-1])
    )


@pytest.mark.parametrize(
    "points",
    [
        dualflat.DiagonalNormal(8)(mu=[[0] * 8, [0.3] * 8], sigma=[[1] * 8, [1.2] * 8]),
        dualflat.Dirichlet(3)([[2, 3, 4], [3, 3, 3]]),
        dualflat.Poisson(3)([[1, 2, 3], [2, 2, 2]]),
        dualflat.Multinomial(30, 3)([[0.2, 0.3, 0.5], [0.3, 0.3, 0.4]]),
    ],
)
def test_quasi_monte_carlo_is_seeded_and_within_its_error(points):
    first, again, other = (
        f_divergence(*points, "hellinger", method="qmc", seed=seed, full_output=True)
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert abs(first.value - f_divergence(*points, "hellinger")) < first.error < 1e-2 * first.value


def test_the_approximations_for_gaussian_mixtures():
    plane = dualflat.MultivariateNormal(2)
    a, b = plane([[0, 0], [50, 0]], [[2, 1], [1, 2]]), plane([[1, 2], [51, 2]], [[1, 0], [0, 3]])
    p, q = Mixture([0.5, 0.5], a), Mixture([0.25, 0.75], b)
    # Both are exact for matched components that lie far apart.
    for method in ("unscented", "variational", None):
        result = f_divergence(p, q, method=method, full_output=True)
        assert result.value == pytest.approx(1.5 + np.log(4 / 3) / 2, rel=1e-8)
        assert np.isinf(result.error) == (method is not None)

    p, q = Mixture([0.5, 0.5], NORMAL([-1, 1], 1)), NORMAL(0, 1)
    variational = f_divergence(p, NORMAL(3, 1), method="variational")
    assert_allclose(variational, np.log((1 + np.exp(-2)) / 2) + (8 + 2) / 2)
    assert_allclose(f_divergence(p, q, method="unscented"), np.log(np.cosh(2)) / 2 - 0.5)
    rough = f_divergence(p, q, "hellinger", method="unscented")
    assert rough == pytest.approx(f_divergence(p, q, "hellinger"), rel=0.3)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_scikit_learns_mixtures(covariance):
    from sklearn.mixture import GaussianMixture

    data = np.random.default_rng(0).gamma(2, size=(2, 200, 3))
    p, q = (
        GaussianMixture(2, covariance_type=covariance, init_params="random", random_state=0).fit(x)
        for x in data * [[[1]], [[1.5]]]
    )
    draws = p.sample(100_000)[0]
    assert f_divergence(p, q) == pytest.approx(p.score(draws) - q.score(draws), rel=0.04)


def test_close_categoricals_keep_their_digits_in_any_coordinates():
    p, q = dualflat.Categorical(2).points([[0], [1e-12]], "theta")
    assert_allclose(f_divergence(p, q, "total_variation"), 1e-12 / 4, rtol=1e-9)


def test_gaps_between_components_and_a_vector_of_shapes():
    parts = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)])
    assert_allclose(pairwise([parts, stats.uniform(0, 3)]), [[0, np.log(1.5)], [np.inf, 0]])
    assert f_divergence(stats.poisson_binom([0.5, 0.5]), [0.25, 0.5, 0.25]) < 1e-30


@pytest.mark.parametrize(
    "space", [NORMAL, dualflat.DiagonalNormal(2), dualflat.Poisson(2), dualflat.DiagonalNormal(3)]
)
def test_equal_distributions_give_exactly_zero(space):
    for name in ("jensen_shannon", "total_variation", T * sympy.log(T)):
        assert f_divergence(space.anchor, space.anchor, name) == 0
    assert dualflat.divergences.l2_distance(space.anchor, space.anchor) == 0
