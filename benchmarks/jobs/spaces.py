"""Spaces: coordinates, divergences, fitting and sampling."""

import numpy as np
import sympy
from scipy import optimize, special, stats

import dualflat
from benchmarks.harness import Seconds, job, peer, timed

SIZES = (20, 100_000, 1_000_000)
SQUARES = (20, 2000, 6400)


def normals(n, seed=0, centre=0.0):
    random = np.random.default_rng(seed)
    return np.column_stack([centre + random.uniform(-10, 10, n), random.uniform(0.5, 3, n)])


def positives(n, d, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 20, (n, d))


def normal_kl(p, q):
    (m, s), (n, t) = np.moveaxis(p, -1, 0), np.moveaxis(q, -1, 0)
    return np.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5


def gamma_kl(p, q):
    (a, b), (c, d) = np.moveaxis(p, -1, 0), np.moveaxis(q, -1, 0)
    shapes = (a - c) * special.digamma(a) - special.gammaln(a) + special.gammaln(c)
    return shapes + c * np.log(b / d) + a * (d - b) / b


def own_space():
    x, y = sympy.symbols("x y")
    return dualflat.Space.from_potential(x**4 + y**4 + x**2 + x * y + y**2, [x, y], time_limit=0)


def matrix(space, p, q):
    return lambda: dualflat.pairwise(space.points(p), space.points(q), "kl")


@job("pairwise KL, normals", SQUARES, target=4, at=2000)
def _(n):
    p, q = normals(n), normals(n, 1)
    return {"dualflat": matrix(dualflat.Normal(), p, q), "NumPy": lambda: normal_kl(p[:, None], q)}


@job("pairwise KL, normals, beside efax", (2000,), target=2)
def _(n):
    efax, jax = peer("efax"), peer("jax")
    jax.config.update("jax_enable_x64", True)
    p, q = normals(n), normals(n, 1)

    @jax.jit
    def theirs(p, q):
        first = efax.NormalVP(p[:, :1], p[:, 1:] ** 2).to_exp()
        return first.kl_divergence(efax.NormalVP(q.T[:1], q.T[1:] ** 2).to_nat())

    assert np.allclose(theirs(p, q), normal_kl(p[:, None], q))
    return {
        "dualflat": matrix(dualflat.Normal(), p, q),
        "efax, jit, float64": lambda: theirs(p, q).block_until_ready(),
    }


@job("pairwise KL, normals near 1.7e9", SQUARES)
def _(n):
    p, q = normals(n, 0, 1.7e9), normals(n, 1, 1.7e9)
    return {"dualflat": matrix(dualflat.Normal(), p, q), "NumPy": lambda: normal_kl(p[:, None], q)}


@job("pairwise KL, 100 outcomes", SQUARES, target=20, at=2000)
def _(n):
    p, q = np.random.default_rng(0).dirichlet(np.ones(100), (2, n))
    rows = min(n, 100)

    def broadcast():
        seconds, _ = timed(lambda: special.rel_entr(p[:rows, None], q).sum(axis=-1))
        return Seconds(seconds * n / rows)

    return {
        "dualflat": matrix(dualflat.Categorical(100), p, q),
        "rel_entr, scaled from 100 rows": broadcast,
    }


@job("pairwise KL, gamma", SQUARES)
def _(n):
    p, q = positives(n, 2), positives(n, 2, 1)
    return {"dualflat": matrix(dualflat.Gamma(), p, q), "NumPy": lambda: gamma_kl(p[:, None], q)}


@job("pairwise KL, a tight cluster of gammas", (20, 2000))
def _(n):
    p, q = 3 + positives(n, 2) / 1e4, 3 + positives(n, 2, 1) / 1e4
    return {
        "dualflat": matrix(dualflat.Gamma(), p, q),
        "NumPy (cancels)": lambda: gamma_kl(p[:, None], q),
    }


@job("kl, normals of 12 variables", (1, 1000, 10_000))
def _(n):
    random, space = np.random.default_rng(0), dualflat.MultivariateNormal(12)
    (m, k), roots = random.normal(size=(2, n, 12)), random.normal(size=(2, n, 12, 24))
    a, b = roots @ roots.mT
    p, q = space(m, a), space(k, b)

    def plain():
        precision = np.linalg.inv(b)
        ratio, shift = precision @ a, np.vecdot(m - k, np.matvec(precision, m - k))
        return (np.linalg.trace(ratio) - 12 + shift - np.linalg.slogdet(ratio)[1]) / 2

    return {"dualflat": lambda: dualflat.kl(p, q), "NumPy (cancels)": plain}


@job("kl, normals", SIZES)
def _(n):
    a, b = normals(n), normals(n, 1)
    p, q = dualflat.Normal().points(a), dualflat.Normal().points(b)
    return {"dualflat": lambda: dualflat.kl(p, q), "NumPy (cancels)": lambda: normal_kl(a, b)}


@job("kl, gamma", SIZES)
def _(n):
    a, b = positives(n, 2), positives(n, 2, 1)
    p, q = dualflat.Gamma().points(a), dualflat.Gamma().points(b)
    return {"dualflat": lambda: dualflat.kl(p, q), "NumPy (cancels)": lambda: gamma_kl(a, b)}


@job("kl, beta", SIZES)
def _(n):
    a, b = positives(n, 2), positives(n, 2, 1)
    p, q = dualflat.Beta().points(a), dualflat.Beta().points(b)

    def plain():
        logs = special.digamma(a) - special.digamma(a[:, :1] + a[:, 1:])
        return special.betaln(*b.T) - special.betaln(*a.T) + np.vecdot(a - b, logs)

    return {"dualflat": lambda: dualflat.kl(p, q), "SciPy (cancels)": plain}


@job("metric, gamma", SIZES)
def _(n):
    points = dualflat.Gamma().points(rows := positives(n, 2))

    def plain():
        shape, rate = rows.T
        entries = [special.polygamma(1, shape), 1 / rate, 1 / rate, shape / rate**2]
        return np.stack(entries, axis=-1).reshape(n, 2, 2)

    return {"dualflat": lambda: points.metric, "SciPy": plain}


@job("concatenate and contains, normals", SIZES)
def _(n):
    space, rows = dualflat.Normal(), normals(n)
    points = space.points(rows)

    def plain():
        both = np.concatenate([rows, rows])
        return np.isfinite(both).all(axis=1) & (both[:, 1] > 0)

    return {
        "dualflat": lambda: space.contains(dualflat.Points.concatenate([points, points]).values),
        "NumPy": plain,
    }


@job("rationals and balls of η, normals", (20, 1000, 10_000))
def _(n):
    points = dualflat.Normal().points(normals(n))
    return {"dualflat": lambda: (points.rationals("eta"), points.balls("eta", 256))}


@job("to_scipy and from_scipy, gamma", SIZES)
def _(n):
    points = dualflat.Gamma().points(positives(n, 2))
    return {"dualflat": lambda: points.space.from_scipy(points.to_scipy())}


@job("every formula of Poisson(d)", (1, 8, 80))
def _(d):
    def run():
        space = dualflat.Poisson(d)
        return space.phi, space.metric, space.domain("eta"), space.statistics, space.carrier

    return {"dualflat": run}


@job("points and θ, normals", SIZES)
def _(n):
    a = normals(n)

    def plain():
        assert np.isfinite(a).all() and (a[:, 1] > 0).all()
        return np.column_stack([a[:, 0] / a[:, 1] ** 2, -0.5 / a[:, 1] ** 2])

    return {"dualflat": lambda: dualflat.Normal().points(a).theta, "NumPy": plain}


def inversion(space, eta, residual, start):
    def loop():
        some = eta[:500]
        seconds, _ = timed(lambda: [optimize.root(residual, start, args=(row,)) for row in some])
        return Seconds(seconds * len(eta) / len(some))

    return {"dualflat": lambda: space.points(eta, "eta").theta, "root, scaled from 500": loop}


@job("η to θ, gamma", SIZES, target=20, at=1_000_000)
def _(n):
    def residual(logs, eta):
        shape, rate = np.exp(logs)
        return special.digamma(shape) - logs[1] - eta[0], shape / rate - eta[1]

    gamma = dualflat.Gamma()
    return inversion(gamma, gamma.points(positives(n, 2)).eta, residual, [1, 1])


@job("η to θ, beta", SIZES, target=20, at=1_000_000)
def _(n):
    def residual(logs, eta):
        shapes = np.exp(logs)
        return special.digamma(shapes) - special.digamma(shapes.sum()) - eta

    beta = dualflat.Beta()
    return inversion(beta, beta.points(positives(n, 2)).eta, residual, [1, 1])


@job("η to θ, a user's potential", SIZES, target=20, at=1_000_000)
def _(n):
    eta = np.random.default_rng(0).normal(size=(n, 2)) * 20
    return inversion(own_space(), eta, lambda t, eta: 4 * t**3 + 2 * t + t[::-1] - eta, [1, 1])


@job("from_potential", ("softmax",))
def _(_):
    x, y = sympy.symbols("x y")
    psi = sympy.log(1 + sympy.exp(x) + sympy.exp(y))
    return {"dualflat": lambda: dualflat.Space.from_potential(psi, [x, y])}


@job("fit, gamma", SIZES)
def _(n):
    x = np.random.default_rng(0).gamma(3, size=n)
    return {
        "dualflat": lambda: dualflat.Gamma().fit(x),
        "SciPy": lambda: stats.gamma.fit(x, floc=0),
    }


@job("fit, 1,000 outcomes", SIZES)
def _(n):
    x = np.random.default_rng(0).integers(1000, size=n)
    return {
        "dualflat": lambda: dualflat.Categorical(1000).fit(x),
        "NumPy": lambda: np.bincount(x, minlength=1000) / n,
    }


@job("fit, normals in 10 groups", SIZES)
def _(n):
    x, groups = normals(n)[:, 0], np.arange(n) % 10
    return {
        "dualflat": lambda: dualflat.Normal().fit(x, groups=groups),
        "SciPy": lambda: [stats.norm.fit(x[groups == g]) for g in np.unique(groups)],
    }


@job("log_density, gamma", SIZES)
def _(n):
    x, point = np.random.default_rng(0).gamma(3, size=n), dualflat.Gamma()(3, 2)
    return {
        "dualflat": lambda: point.log_density(x),
        "SciPy": lambda: stats.gamma.logpdf(x, 3, scale=0.5),
    }


@job("sample, normal", SIZES)
def _(n):
    point = dualflat.Normal()(3, 2)
    return {
        "dualflat": lambda: point.sample(n, seed=0),
        "SciPy": lambda: stats.norm.rvs(3, 2, n, random_state=0),
    }


@job("entropy, Poisson", (20, 1000, 10_000))
def _(n):
    rates = positives(n, 1)[:, 0]
    return {
        "dualflat": lambda: dualflat.Poisson()(rates).entropy(),
        "SciPy": lambda: stats.poisson.entropy(rates),
    }


@job("θ, η and kl in every family, all told", (20, 2000, 20_000))
def _(n):
    from tests.spaces.registry import FAMILIES

    random = np.random.default_rng(0)
    tables = [(case.space, case.params(random, 2 * n)) for case in FAMILIES.values()]

    def run():
        for space, table in tables:
            p, q = space.points(table[:n]), space.points(table[n:])
            _ = p.theta, p.eta, dualflat.kl(p, q)
        return f"{len(tables)} spaces"

    return {"dualflat": run}
