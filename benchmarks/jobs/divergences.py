"""f-divergences: closed forms beside KL and NumPy, and integrals beside loops over SciPy's quad."""

import math
import time

import numpy as np
import sympy
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist

import dualflat
from benchmarks.harness import Seconds, job
from dualflat import divergences, f_divergence, pairwise


def normals(count, seed=0):
    random = np.random.default_rng(seed)
    return dualflat.Normal()(random.normal(0, 2, count), random.uniform(0.5, 3, count))


def plain_log_affinity(p, q, alpha):
    (m, s), (n, t) = p.params.T[:, :, None], q.params.T
    variance = alpha * t**2 + (1 - alpha) * s**2
    with np.errstate(all="ignore"):
        scales = np.log(s ** (1 - alpha) * t**alpha / np.sqrt(variance))
        return np.where(
            variance > 0, scales - alpha * (1 - alpha) * (m - n) ** 2 / (2 * variance), np.inf
        )


def plain_jeffreys(p, q):
    (m, s), (n, t) = p.params.T[:, :, None], q.params.T
    return ((s**2 - t**2) ** 2 + (m - n) ** 2 * (s**2 + t**2)) / (2 * s**2 * t**2)


PLAIN = {
    ("jeffreys", None): plain_jeffreys,
    ("bhattacharyya", None): lambda p, q: -plain_log_affinity(p, q, 0.5),
    ("squared_hellinger", None): lambda p, q: -np.expm1(plain_log_affinity(p, q, 0.5)),
    ("hellinger", None): lambda p, q: np.sqrt(-np.expm1(plain_log_affinity(p, q, 0.5))),
    ("pearson", None): lambda p, q: np.expm1(plain_log_affinity(p, q, 2)),
    ("renyi", 2): lambda p, q: plain_log_affinity(p, q, 2),
    ("alpha", 0.3): lambda p, q: np.expm1(plain_log_affinity(p, q, 0.3)) / -0.21,
}


def register_closed_form(name, alpha):
    @job(f"pairwise {name}, n × n normals", [20, 2000, 6000], target=1 / 3, at=2000)
    def setup(count):
        p, q = normals(count), normals(count, 1)
        return {
            "dualflat": lambda: pairwise(p, q, name, alpha=alpha),
            "pairwise KL": lambda: pairwise(p, q),
            "NumPy": np.errstate(all="ignore")(lambda: PLAIN[name, alpha](p, q)),
        }


for key in PLAIN:
    register_closed_form(*key)


def register_family(title, space, plain):
    def setup(count, outer):
        a, b = np.random.default_rng(0).uniform(0.05, 0.95, (2, count))
        p, q, compare = space(a), space(b), pairwise if outer else f_divergence
        return {
            "dualflat": lambda: compare(p, q, "bhattacharyya"),
            "NumPy, which cancels": lambda: plain(a[:, None] if outer else a, b),
        }

    job(f"pairwise bhattacharyya, n × n {title}", [20, 600, 2000])(lambda n: setup(n, True))
    job(f"bhattacharyya, n pairs of {title}", [20, 100_000, 10**6])(lambda n: setup(n, False))


register_family("Poissons", dualflat.Poisson(), lambda a, b: (a**0.5 - b**0.5) ** 2 / 2)
register_family(
    "exponentials", dualflat.Exponential(), lambda a, b: np.log((a + b) / (2 * a**0.5 * b**0.5))
)
register_family(
    "coins",
    dualflat.Bernoulli(),
    lambda a, b: -np.log(a**0.5 * b**0.5 + (1 - a) ** 0.5 * (1 - b) ** 0.5),
)


@job("pairwise bhattacharyya, n × n gammas", [20, 600, 2000])
def gammas(count):
    params = np.random.default_rng(0).uniform(0.5, 8, (count, 2))
    points = dualflat.Gamma().points(params)

    def psi(theta):
        return special.gammaln(theta[..., 0]) - theta[..., 0] * np.log(theta[..., 1])

    return {
        "dualflat": lambda: pairwise(points, name="bhattacharyya"),
        "NumPy": lambda: (
            (psi(params)[:, None] + psi(params)) / 2 - psi((params[:, None] + params) / 2)
        ),
    }


@job("pairwise bhattacharyya, n × n normals in 3-D", [20, 200, 600])
def gaussians(count):
    random = np.random.default_rng(0)
    mean, root = random.normal(size=(count, 3)), random.normal(size=(count, 3, 8))
    cov = root @ root.mT
    points = dualflat.MultivariateNormal(3)(mean, cov)

    def plain():
        middle, gap = (cov[:, None] + cov) / 2, (mean[:, None] - mean)[..., None]
        own = np.linalg.slogdet(cov)[1]
        shift = (gap * np.linalg.solve(middle, gap)).sum(axis=(2, 3)) / 8
        return shift + np.linalg.slogdet(middle)[1] / 2 - (own[:, None] + own) / 4

    return {"dualflat": lambda: pairwise(points, name="bhattacharyya"), "NumPy": plain}


def register_vectors(name, plain, sizes):
    @job(f"pairwise {name}, n × n vectors of 50", sizes)
    def setup(count):
        p, q = np.random.default_rng(0).dirichlet(np.ones(50), (2, count))
        return {"dualflat": lambda: pairwise(p, q, name), "SciPy": lambda: plain(p, q)}


register_vectors("hellinger", lambda p, q: cdist(p**0.5, q**0.5) / 2**0.5, [20, 600, 2000])
register_vectors("kl", lambda p, q: stats.entropy(p[:, None], q, axis=-1), [20, 200, 600])
register_vectors("jensen_shannon", lambda p, q: cdist(p, q, "jensenshannon") ** 2, [20, 200, 600])
register_vectors("total_variation", lambda p, q: cdist(p, q, "cityblock") / 2, [20, 600, 2000])


@job("bhattacharyya, n pairs of normals", [20, 100_000, 10**6])
def paired_normals(count):
    p, q = normals(count), normals(count, 1)

    def plain():
        (m, s), (n, t) = p.params.T, q.params.T
        total = s**2 + t**2
        return (m - n) ** 2 / (4 * total) + np.log(total / (2 * s * t)) / 2

    return {"dualflat": lambda: f_divergence(p, q, "bhattacharyya"), "NumPy, which cancels": plain}


def register_paired_vectors(name, plain):
    @job(f"{name}, n pairs of vectors of 50", [20, 10_000, 100_000])
    def setup(count):
        p, q = np.random.default_rng(0).dirichlet(np.ones(50), (2, count))
        return {"dualflat": lambda: f_divergence(p, q, name), "SciPy": lambda: plain(p, q)}


register_paired_vectors("kl", lambda p, q: special.rel_entr(p, q).sum(axis=1))
register_paired_vectors("hellinger", lambda p, q: np.linalg.norm(p**0.5 - q**0.5, axis=1) / 2**0.5)
register_paired_vectors("total_variation", lambda p, q: np.abs(p - q).sum(axis=1) / 2)


def looped(integrand, rows, most):
    """A loop over quad on the first `most` rows, scaled to all of them."""

    def run():
        start = time.perf_counter()
        for row in rows[:most].tolist():
            integrate.quad(integrand, -np.inf, np.inf, tuple(row), epsabs=0, epsrel=1e-9, limit=200)
        return Seconds((time.perf_counter() - start) * len(rows) / len(rows[:most]))

    return run


def jensen_shannon(p, q):
    return sum(x * math.log(2 * x / (p + q)) for x in (p, q) if x > 1e-300) / 2


def bell(x, mu, sigma):
    return math.exp(-(((x - mu) / sigma) ** 2) / 2) / (sigma * 2.5066282746310002)


def register_quadrature(name, term):
    @job(f"{name} by quadrature, n pairs of normals", [10, 2000, 20000], target=20, at=2000)
    def setup(count):
        p, q = normals(count), normals(count, 1)
        rows, pdf = np.hstack([p.params, q.params]), stats.norm.pdf
        return {
            "dualflat": lambda: f_divergence(p, q, name),
            "quad over stats.norm.pdf (scaled from 10)": looped(
                lambda x, a, b, c, d: term(pdf(x, a, b), pdf(x, c, d)), rows, 10
            ),
            "quad over math.exp (scaled from 300)": looped(
                lambda x, a, b, c, d: term(bell(x, a, b), bell(x, c, d)), rows, 300
            ),
        }


register_quadrature("jensen_shannon", jensen_shannon)
register_quadrature("total_variation", lambda p, q: abs(p - q) / 2)


@job("kl by quadrature, n pairs of t and logistic", [1, 1000, 10000], target=20, at=1000)
def across_families(count):
    rows = np.random.default_rng(0).uniform([3, -2], [20, 2], (count, 2))

    def term(x, df, loc):
        log = stats.t.logpdf(x, df)
        return math.exp(log) * (log - stats.logistic.logpdf(x, loc))

    p, q = stats.t(rows[:, 0]), stats.logistic(rows[:, 1])
    return {"dualflat": lambda: f_divergence(p, q), "quad (scaled from 10)": looped(term, rows, 10)}


@job("l2_distance and entropy_difference, n pairs of gammas", [1, 100, 1000])
def other_measures(count):
    p, q = map(dualflat.Gamma().points, np.random.default_rng(0).uniform(1, 8, (2, count, 2)))
    return {
        "dualflat": lambda: (divergences.l2_distance(p, q), divergences.entropy_difference(p, q))
    }


@job("kl between two Mixtures of n normals, by each method", [2, 20, 200])
def approximations(count):
    p, q = (divergences.Mixture(np.full(count, 1 / count), normals(count, seed)) for seed in (0, 1))
    methods = None, "unscented", "variational"
    return {"dualflat": lambda: [f_divergence(p, q, method=method) for method in methods]}


@job("kl between two mixtures of 8 Gaussians in d dimensions", [3, 13, 40])
def mixtures(width):
    from sklearn.mixture import GaussianMixture

    data = np.random.default_rng(0).gamma(2, size=(2, 2000, width)) * [[[1]], [[1.5]]]
    p, q = (GaussianMixture(8, max_iter=500, random_state=0).fit(x) for x in data)

    def sampled():
        draws = p.sample(100_000)[0]
        return p.score(draws) - q.score(draws)

    return {"dualflat": lambda: f_divergence(p, q), "100,000 draws in scikit-learn": sampled}


@job("pushforward and kl, in d dimensions", [1, 2, 3])
def pushed(width):
    x, y, z = sympy.symbols("x y z")
    forward = [sympy.sinh(x), y + x**2, z - x * y][:width]
    pair = dualflat.DiagonalNormal(width).points(
        [[0] * width + [1] * width, [1] * width + [2] * width]
    )
    return {"dualflat": lambda: f_divergence(*(divergences.pushforward(p, forward) for p in pair))}


@job("check_invariance, n pairs", [1, 4, 40])
def invariance(count):
    return {"dualflat": lambda: divergences.check_invariance("hellinger", pairs=count)}
