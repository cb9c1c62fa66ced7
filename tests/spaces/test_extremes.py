"""Input at which a plain formula loses its digits, and the seams between the ways round that."""

import mpmath as mp
import numpy as np
import pytest
from flint import fmpq
from numpy.testing import assert_allclose
from scipy import stats

import dualflat
from dualflat.spaces import divergence_matrix
from tests.spaces.registry import SPACES, true_kl


@pytest.mark.parametrize("case", SPACES.values(), ids=SPACES)
def test_kl_has_ten_right_digits_at_each_distance_among_many_pairs(case):
    random = np.random.default_rng(4)
    p, q = case.params(random, 600), case.params(random, 600)
    gaps = np.geomspace(1e-6, 0.3, 24)[:, None]
    q[:24] = p[:24] * (1 + gaps * random.uniform(-0.3, 0.3, p[:24].shape))
    if "s" in case.kinds:
        q /= q.sum(axis=1, keepdims=True)
    found = dualflat.kl(case.space.points(p), case.space.points(q))
    expected = [true_kl(case, a, b) for a, b in zip(p[:30], q[:30], strict=True)]
    assert_allclose(found[:30], expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize("name", ["poisson", "rayleigh", "normal", "exponential"])
def test_kl_is_right_from_the_smallest_floats_to_the_largest(name):
    case, sizes = SPACES[name], np.array([5e-324, 1e-200, 1e-20, 1, 1.003, 1e20, 1e200, 1e308])
    rows = np.tile(sizes[:, None], len(case.kinds))
    found = dualflat.kl(case.space.points(rows)[:, None], case.space.points(rows))
    expected = [[true_kl(case, a, b) for b in rows] for a in rows]
    assert_allclose(found, expected, rtol=1e-10, atol=1e-320)


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(("least", "gap"), [(1, 1), (1, 1e-3), (1, 1e-9), (1e-8, 1), (1e-8, 1e-3)])
def test_kl_of_full_covariances_survives_close_and_nearly_singular_ones(least, gap, copies):
    random, space = np.random.default_rng(5), dualflat.MultivariateNormal(5)
    root = np.linalg.qr(random.normal(size=(5, 5)))[0] * np.sqrt(np.geomspace(least, 1, 5))
    other = root @ (np.eye(5) + gap * random.normal(size=(5, 5)) / 4)
    a, b = (np.triu(r @ r.T) + np.triu(r @ r.T, 1).T for r in (root, other))
    mean = gap * root @ random.normal(size=5)
    with mp.workdps(60):
        precision, shift = mp.matrix(b) ** -1, mp.matrix(mean)
        ratio = precision * mp.matrix(a)
        trace = sum(ratio[i, i] - 1 for i in range(5))
        expected = float(trace + (shift.T * precision * shift)[0] - mp.log(mp.det(ratio))) / 2
    found = dualflat.kl(space(np.tile(mean, (copies, 1)), a), space(np.zeros(5), b))
    assert_allclose(found, expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize("name", ["gamma", "dual gamma", "von mises", "own psi"])
def test_the_matrix_of_one_cluster_and_an_outlier_has_ten_right_digits(name):
    case, random = SPACES[name], np.random.default_rng(6)
    rows = case.params(random, 1) * (1 + 1e-6 * random.normal(size=(130, 2)))
    rows[0] *= 2
    matrix = divergence_matrix(case.space.points(rows), case.space.points(rows))
    expected = [[true_kl(case, b, a) for b in rows[:10]] for a in rows[:4]]
    assert_allclose(matrix[:4, :10], expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize(
    "alpha",
    [[1e12, 1], [1e-3, 1e18], [1e-14, 2], [3, 1e15, 1e-6], [7e7, 4e-3, 2e9], [1e-9, 1e-9, 1e-2]],
    ids=str,
)
def test_dirichlet_parameters_of_very_different_size_come_back_from_eta(alpha):
    space = dualflat.Beta() if len(alpha) == 2 else dualflat.Dirichlet(3)
    with mp.workdps(80):
        eta = [float(mp.digamma(a) - mp.digamma(mp.fsum(alpha))) for a in alpha]
    assert_allclose(space.points(alpha).eta, eta, rtol=1e-12)
    # Two large parameters leave η only so many digits for their common scale.
    inherent = 1e-12 * max(1, sorted(alpha)[-2])
    point = space.points(eta, "eta")
    assert_allclose(point.params, alpha, rtol=inherent)
    assert point.phi == pytest.approx(space.points(alpha).phi, rel=10 * inherent)


@pytest.mark.parametrize("spread", [0.3, 0.03, 1e-4, 1e-7, 1e-12])
def test_a_von_mises_fit_keeps_its_digits_however_close_the_angles_are(spread):
    angles = 2 + spread * np.random.default_rng(7).normal(size=20)
    with mp.workdps(80):
        mean = mp.fsum(mp.expj(x) for x in angles) / 20
        rest = 1 - abs(mean)
        root = mp.findroot(
            lambda k: (1 - mp.besseli(1, k / rest) / mp.besseli(0, k / rest)) / rest - 1, 0.5
        )
        expected = [float(mp.arg(mean)), float(root / rest)]
    assert_allclose(dualflat.VonMises().fit(angles).params, expected, rtol=1e-11)


@pytest.mark.parametrize("kappa", [0, 0.05, 0.2, 30, 2000])
def test_the_von_mises_metric_is_the_variance_of_the_cosine(kappa):
    with mp.workdps(40):
        ratios = [mp.besseli(n, kappa) / mp.besseli(0, kappa) for n in (1, 2)]
        variance = float((1 + ratios[1]) / 2 - ratios[0] ** 2)
    assert dualflat.VonMises()(0, kappa).metric[0, 0] == pytest.approx(variance, rel=1e-11)


def test_odds_whose_sum_overflows_still_give_probabilities():
    point = dualflat.Categorical(3).points([709.5, 709.5], "theta")
    assert_allclose(point.params, [0.5, 0.5, 0], atol=1e-300)


def test_each_number_of_a_mixed_list_counts_as_the_decimal_that_it_prints_as():
    plane, narrow = dualflat.Euclidean(2), np.float32([0.1, 0.3])
    expected = [[fmpq(1, 10), fmpq(3, 10)], [fmpq(1, 5), fmpq(7, 10)]]
    for points in (
        plane.points([narrow, [0.2, 0.7]]),
        plane.points([(narrow[0], 0.3), np.array([0.2, 0.7])]),
        plane([narrow[0], 0.2], [narrow[1], 0.7]),
        plane.points({"x_1": [narrow[0], 0.2], "x_2": [0.3, 0.7]}),
    ):
        assert points.rationals("eta", decimal=True).tolist() == expected


@pytest.mark.parametrize("labels", [[0, 3, 7], [-5, 0, 10**9]])
def test_grouped_fits_of_many_blocks_match_scipy(labels):
    random = np.random.default_rng(8)
    x, groups = random.gamma(3, size=150_000), random.choice(labels, 150_000)
    fits = [stats.gamma.fit(x[groups == label], floc=0) for label in labels]
    expected = [[shape, 1 / scale] for shape, _, scale in fits]
    assert_allclose(dualflat.Gamma().fit(x, groups=groups).params, expected, rtol=1e-9)


@pytest.mark.parametrize("bits", [64, 256, 300, 1000])
def test_an_inverted_gradient_is_enclosed_at_every_precision(bits):
    angles, beta = np.arange(12) * np.pi / 6, dualflat.Beta()
    table = 2 + np.c_[np.cos(angles), np.sin(angles)]
    balls = beta.points(beta.points(table).eta, "eta").balls("params", bits)
    assert np.allclose(balls.astype(float), table, rtol=1e-12)
