from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import squareform

import dualflat
from dualflat import f_divergence, pairwise
from dualflat.divergences import fused, screen
from tests.divergences import oracle

NORMAL = dualflat.Normal()
FAMILIES = {
    "normal": (NORMAL, oracle.normal, [[0.3, 1.1], [1e8, 2], [-40, 1e-3]]),
    "poisson": (dualflat.Poisson(), oracle.poisson, [[2.5], [1e9], [1e-9]]),
    "exponential": (dualflat.Exponential(), oracle.exponential, [[0.7], [1e-30], [1e30]]),
    "bernoulli": (dualflat.Bernoulli(), oracle.bernoulli, [[0.3], [1e-12], [1 - 1e-6]]),
    "geometric": (dualflat.Geometric(), oracle.geometric, [[0.3], [1e-9], [0.999]]),
    "gamma": (dualflat.Gamma(), oracle.gamma, [[2, 3], [1e-3, 1], [1e6, 1e3]]),
    "poissons": (
        dualflat.Poisson(2),
        oracle.independent(oracle.poisson),
        [[2, 30], [1e9, 1], [1e-9, 1e-8]],
    ),
    "exponentials": (
        dualflat.Exponential(2),
        oracle.independent(oracle.exponential),
        [[1, 2], [1e-9, 3], [1e9, 1e9]],
    ),
    "rayleigh": (dualflat.Rayleigh(), oracle.rayleigh, [[0.7], [1e-9], [1e9]]),
    "binomial": (
        dualflat.Binomial(40),
        oracle.repeated(oracle.bernoulli, 40),
        [[0.3], [1e-12], [1 - 1e-9]],
    ),
    "waits": (
        dualflat.NegativeBinomial(90),
        oracle.repeated(oracle.geometric, 90),
        [[0.3], [1e-9], [0.999]],
    ),
    "wald": (dualflat.InverseGaussian(), oracle.inverse_gaussian, [[2, 3], [1e-6, 1], [1e6, 1e-3]]),
}


def spread(centres, count, seed=0):
    """Parameters from 1e-12 to a factor of 20 below the centres."""
    random = np.random.default_rng(seed)
    rows = np.array(centres)[np.arange(count) % len(centres)]
    steps = 10 ** random.uniform(-12, 0.5, (count, 1)) * random.random(rows.shape)
    return rows * np.exp(-steps)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("name", "alpha"), oracle.POWERS)
def test_small_and_large_jobs_agree_with_mpmath(family, name, alpha):
    space, affinity, centres = FAMILIES[family]
    rows = spread(centres, 72)
    points = space.points(rows)
    i, j = np.random.default_rng(1).integers(72, size=(2, 60))
    j[:45] = (i[:45] + 3 * j[:45]) % 72
    expected = [
        oracle.closed(affinity, rows[a], rows[b], name, alpha) for a, b in zip(i, j, strict=True)
    ]
    assert_allclose(f_divergence(points[i], points[j], name, alpha=alpha), expected, rtol=1e-10)
    assert_allclose(pairwise(points, None, name, alpha=alpha)[i, j], expected, rtol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("name", "alpha"), [*oracle.POWERS, ("renyi", 0.01), ("renyi", 8), ("alpha", -1)]
)
def test_pairs_at_every_distance_agree_with_mpmath(family, name, alpha):
    space, affinity, centres = FAMILIES[family]
    steps = np.geomspace(1e-7, 5, 60)[:, None] * np.linspace(1, 0.7, len(centres[0]))
    rows = np.vstack([centres[0], centres[0] * np.exp(-steps)])
    found = pairwise(space.points(rows), None, name, alpha=alpha)
    for order, values in ((1, found[0]), (-1, found[:, 0])):
        expected = [oracle.closed(affinity, *[rows[0], row][::order], name, alpha) for row in rows]
        assert_allclose(values, expected, rtol=1e-10)
    assert not np.signbit(found).any()


@pytest.mark.parametrize(
    "space", [dualflat.Poisson(), dualflat.Poisson(2), NORMAL, dualflat.Gamma()]
)
@pytest.mark.parametrize("large", [1, screen._LARGE])
def test_a_symmetric_matrix_of_several_tiles_is_whole(space, large, monkeypatch):
    monkeypatch.setattr(screen, "_LARGE", large)
    rows = np.random.default_rng(0).uniform(1, 3, (600, space.dim))
    rows[5::40] = spread(rows[:1], 15)
    found = pairwise(space.points(rows), name="hellinger")
    assert_array_equal(found, found.T)
    assert_allclose(
        found, pairwise(space.points(rows), space.points(rows), "hellinger"), rtol=2e-10
    )


@pytest.mark.parametrize(("name", "alpha"), oracle.POWERS)
@pytest.mark.parametrize("width", [1, 300])
def test_a_screened_matrix_equals_its_rows(name, alpha, width):
    random = np.random.default_rng(2)
    points = NORMAL(random.normal(0, width, 150), np.exp(random.normal(0, 1, 150)))
    rows = [
        f_divergence(points[k : k + 10, None], points, name, alpha=alpha) for k in range(0, 150, 10)
    ]
    assert_allclose(pairwise(points, points, name, alpha=alpha), np.vstack(rows), rtol=1e-10)


@pytest.mark.parametrize(("name", "alpha"), oracle.POWERS)
def test_probability_vectors_agree_with_mpmath(name, alpha):
    rows = spread([[0.2, 0.3, 0.5], [1e-12, 0.5, 0.5]], 80)
    rows /= rows.sum(axis=1, keepdims=True)
    expected = [oracle.closed(oracle.categorical, rows[0], row, name, alpha) for row in rows]
    for given_as in (
        rows,
        dualflat.Categorical(3).points(rows),
        dualflat.Multinomial(1, 3).points(rows),
    ):
        assert_allclose(pairwise(given_as, None, name, alpha=alpha)[0], expected, rtol=1e-10)


@pytest.mark.parametrize(
    "space",
    [
        NORMAL,
        dualflat.Exponential(),
        dualflat.InverseGaussian(),
        dualflat.FixedCovarianceNormal([[0.3, 0.1], [0.1, 0.7]]),
    ],
)
def test_the_compiled_loop_equals_the_careful_path(space, monkeypatch):
    monkeypatch.setattr(screen, "_LARGE", 1)
    assert fused.fused(space)
    rows = np.exp(np.random.default_rng(4).normal(0, 1.5, (80, space.dim)))
    rows[:20] = spread(rows[-1:], 20)
    rows[20, -1] *= space not in (NORMAL, dualflat.Exponential())  # on the edge, where there is one
    points = space.points(rows)
    for name, alpha in oracle.POWERS:
        flat = f_divergence(*(points[i.ravel()] for i in np.indices((80, 80))), name, alpha=alpha)
        assert_allclose(pairwise(points, None, name, alpha=alpha).ravel(), flat, rtol=1e-10)


@pytest.mark.parametrize("centre", [0, 1e6])
def test_pearson_keeps_its_digits_where_it_is_about_to_diverge(centre):
    random = np.random.default_rng(0)
    room, sigma = 10 ** random.uniform(-8, -1, 300), random.uniform(0.5, 3, 300)
    mu = centre + sigma * np.sqrt(room * random.uniform(0, 600, 300))
    rows = np.c_[mu, sigma * np.sqrt(2 - room), sigma]

    @mp.workdps(60)
    def pearson(m, s, t):
        gap = 2 * mp.mpf(t) ** 2 - mp.mpf(s) ** 2
        return float(
            mp.mpf(t) ** 2 / s / mp.sqrt(gap) * mp.exp((mp.mpf(m) - centre) ** 2 / gap) - 1
        )

    normal = dualflat.Normal()
    found = dualflat.f_divergence(normal(mu, rows[:, 1]), normal(centre, sigma), "pearson")
    assert found == pytest.approx([pearson(*row) for row in rows.tolist()], rel=1e-10)


def test_pearson_is_finite_up_to_the_last_float_before_it_diverges():
    narrow = np.random.default_rng(0).uniform(1, 2, 200)
    wide = narrow * 2**0.5
    finite = [Fraction(s) ** 2 < 2 * Fraction(t) ** 2 for s, t in zip(wide, narrow, strict=True)]
    found = f_divergence(NORMAL(0, wide), NORMAL(0, narrow), "pearson")
    assert np.isfinite(found).tolist() == finite


@pytest.mark.parametrize("name", ["kl", "jeffreys", "total_variation", "jensen_shannon", "pearson"])
def test_pairs_of_vectors_equal_the_entries_of_their_matrix(name):
    rows = spread([[0.2, 0.3, 0.5], [1e-12, 0.5, 0.5], [0, 0.9, 0.1]], 30)
    rows /= rows.sum(axis=1, keepdims=True)
    i, j = np.indices((30, 30))
    assert_allclose(f_divergence(rows[i], rows[j], name), pairwise(rows, None, name), rtol=1e-10)


def test_the_published_values_for_two_bivariate_normals():
    p = stats.multivariate_normal([0, 0], [[2, 1], [1, 2]])
    q = stats.multivariate_normal([1, 2], [1, 3])
    found = [f_divergence(p, q, name) for name in ("kl", "bhattacharyya", "squared_hellinger")]
    assert_allclose(found, [1.5, 0.309218, 0.265979], atol=5e-7)


def test_wide_gaussians_have_a_closed_form():
    random = np.random.default_rng(0)
    a, b = (np.cov(random.normal(size=(60, 200))) for _ in range(2))
    mean = random.normal(size=60)
    p, q = stats.multivariate_normal(mean, a), stats.multivariate_normal(cov=b)
    ratio = np.linalg.solve(b, a)
    expected = np.trace(ratio) - 60 + mean @ np.linalg.solve(b, mean) - np.linalg.slogdet(ratio)[1]
    result = f_divergence(p, q, full_output=True)
    assert result.method == "closed form"
    assert result.value == pytest.approx(expected / 2, rel=1e-10)
    assert f_divergence(p, p, "hellinger") == 0


@pytest.mark.parametrize(("name", "alpha"), oracle.POWERS)
def test_a_users_potential_has_the_same_closed_forms(name, alpha):
    t = sympy.Symbol("t")
    space = dualflat.Space.from_potential(psi=-sympy.log(-t), theta=[t])
    rates = spread([[3.0]], 70)
    expected = [oracle.closed(oracle.gamma, [1, *rates[0]], [1, *r], name, alpha) for r in rates]
    assert_allclose(
        pairwise(space.points(-rates), None, name, alpha=alpha)[0], expected, rtol=1e-10
    )


def test_jeffreys_adds_both_directions():
    points = NORMAL.points(spread([[0.3, 1.1], [1e8, 2]], 200))
    one_way = dualflat.kl(points[:, None], points)
    assert_allclose(pairwise(points), one_way, rtol=1e-10)
    assert_allclose(pairwise(points, name="jeffreys"), one_way + one_way.T, rtol=1e-10)


def test_edges_of_the_domain_give_limits():
    poisson, coin = dualflat.Poisson(), dualflat.Bernoulli()
    assert_allclose(f_divergence(poisson(0), poisson([0, 3]), "bhattacharyya"), [0, 1.5])
    assert_allclose(f_divergence(poisson(0), poisson(3), "renyi", alpha=0.001), 3)
    assert_allclose(pairwise(poisson([0, 3]), name="pearson"), [[0, np.expm1(3)], [np.inf, 0]])
    assert_allclose(f_divergence(coin(1), coin([0, 0.25, 1]), "squared_hellinger"), [1, 0.5, 0])
    coins = dualflat.Binomial(1000)([0.3, 1])
    assert_allclose(f_divergence(*coins, "renyi", alpha=0.01), -10 * np.log(0.3) / 0.99)
    for name in ("hellinger", "total_variation"):
        assert_allclose(f_divergence(NORMAL(0, 0), NORMAL([0, 1, 0], [0, 0, 1]), name), [0, 1, 1])
    assert_allclose(pairwise([[0.5, 0.5, 0], [0.333] * 3]), [[0, np.log(1.5)], [np.inf, 0]])


def test_a_large_matrix_with_points_on_the_edge():
    rates = np.arange(100.0)
    expected = (np.sqrt(rates[:, None]) - np.sqrt(rates)) ** 2 / 2
    assert_allclose(pairwise(dualflat.Poisson()(rates), name="bhattacharyya"), expected, rtol=1e-10)
    assert not np.isnan(pairwise(dualflat.Poisson()(rates), name="pearson")).any()


def test_a_mixture_exactly_on_the_edge():
    exponential, wald = dualflat.Exponential(), dualflat.InverseGaussian()
    assert f_divergence(exponential(6), exponential(3), "pearson") == np.inf
    # Here p²/q decays only as x^(−3/2), and its integral is 2e/√3.
    assert f_divergence(wald(2, 2), wald(1, 1), "pearson") == pytest.approx(2 * np.e / 3**0.5 - 1)


def test_results_do_not_depend_on_the_threads(monkeypatch):
    random = np.random.default_rng(3)
    points = NORMAL(random.normal(size=900), random.uniform(1, 2, 900))
    results = []
    for threads in "12":
        monkeypatch.setenv("DUALFLAT_THREADS", threads)
        results.append(
            (pairwise(points, name="hellinger"), pairwise(points[:60], name="jensen_shannon"))
        )
    for one, two in zip(*results, strict=True):
        assert_array_equal(one, two)


@given(st.lists(st.tuples(st.floats(-50, 50), st.floats(0.01, 100)), min_size=3, max_size=3))
def test_the_classical_inequalities_hold(rows):
    points = NORMAL.points(rows)
    names = ("hellinger", "total_variation", "kl", "pearson")
    hellinger, variation, kl, pearson = (pairwise(points, name=name) for name in names)
    slack = 1 + 1e-8
    assert hellinger[0, 2] <= (hellinger[0, 1] + hellinger[1, 2]) * slack
    assert (hellinger**2 <= variation * slack).all()
    assert (variation <= np.sqrt(kl / 2) * slack + 1e-14).all()
    assert (kl <= np.log1p(pearson) * slack).all()


@pytest.mark.parametrize("name", ["hellinger", "bhattacharyya", "jeffreys", "jensen_shannon"])
@pytest.mark.parametrize("space", [dualflat.Euclidean(2), dualflat.Normal(), dualflat.Gamma()])
def test_a_symmetric_matrix_goes_straight_into_scipys_clustering(space, name):
    count = 6 if name == "jensen_shannon" else 300
    points = space.points(np.random.default_rng(0).uniform(0.5, 3, (count, 2)))
    i, j = np.triu_indices(count, 1)
    condensed = squareform(dualflat.pairwise(points, name=name))
    assert np.allclose(condensed, dualflat.f_divergence(points[i], points[j], name), 1e-8, 0)


@pytest.mark.parametrize("alpha", [1e-9, 0.001, 0.01, 0.999])
@pytest.mark.parametrize("coords", ["params", "eta"])
def test_extreme_orders_reach_the_limit_at_a_sure_success(alpha, coords):
    space = dualflat.Binomial(10)
    fair, sure = (space.points(space(p).get(coords), coords=coords) for p in (0.3, 1))
    # Only the outcome 10 is common to both.
    for p, q, power in [(fair, sure, alpha), (sure, fair, 1 - alpha)]:
        expected = power * 10 * np.log(0.3) / (alpha - 1)
        assert dualflat.f_divergence(p, q, "renyi", alpha=alpha) == pytest.approx(expected, 1e-12)
