"""Every kind of space, with random parameters and a textbook KL in mpmath.

A family joins all the laws by one line in FAMILIES.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import sympy

import dualflat


class Case(NamedTuple):
    make: Callable
    # One letter a parameter: r real, + positive, u in (0, 1), s a share of 1, a angle.
    kinds: str
    kl: Callable

    @property
    def space(self):
        return _made(self.make)

    def params(self, random, n, scale=1.0):
        """Rows of parameters. The scale stretches what can grow, and shrinks what cannot."""
        small = min(scale, 1 / scale)
        draw = {
            "r": lambda: random.normal(size=n) * scale,
            "+": lambda: random.uniform(0.5, 3, n) * scale,
            "u": lambda: random.uniform(0.1, 0.9, n) * small,
            "c": lambda: random.uniform(-0.4, 0.4, n) * scale,
            "s": lambda: random.uniform(0.2, 1, n),
            "a": lambda: random.uniform(-3, 3, n),
        }
        rows = np.column_stack([draw[kind]() for kind in self.kinds])
        if "s" in self.kinds:
            rows[:, 0] *= small
            rows /= rows.sum(axis=1, keepdims=True)
        return rows


@functools.cache
def _made(make):
    return make()


def normal_kl(p, q):
    return mp.log(q[1] / p[1]) + (p[1] ** 2 + (p[0] - q[0]) ** 2) / (2 * q[1] ** 2) - 0.5


def poisson_kl(p, q):
    return sum(a * mp.log(a / b) - a + b for a, b in zip(p, q, strict=True))


def exponential_kl(p, q):
    return sum(mp.log(b / a) + a / b - 1 for a, b in zip(p, q, strict=True))


def shares_kl(p, q):
    return sum(a / sum(p) * mp.log(a / sum(p) * sum(q) / b) for a, b in zip(p, q, strict=True))


def coin_kl(p, q):
    return shares_kl([p[0], 1 - p[0]], [q[0], 1 - q[0]])


def geometric_kl(p, q):
    return mp.log(p[0] / q[0]) + (1 - p[0]) / p[0] * mp.log((1 - p[0]) / (1 - q[0]))


def gamma_kl(p, q):
    (a, b), (c, d) = p, q
    shapes = (a - c) * mp.digamma(a) - mp.loggamma(a) + mp.loggamma(c)
    return shapes + c * mp.log(b / d) + a * (d - b) / b


def dirichlet_kl(p, q):
    return (mp.loggamma(sum(p)) - mp.loggamma(sum(q))) + sum(
        mp.loggamma(b) - mp.loggamma(a) + (a - b) * (mp.digamma(a) - mp.digamma(sum(p)))
        for a, b in zip(p, q, strict=True)
    )


def wald_kl(p, q):
    (m, s), (n, t) = p, q
    return (mp.log(s / t) + t / s - 1 + t * (m - n) ** 2 / (m * n**2)) / 2


def von_mises_kl(p, q):
    length = mp.besseli(1, p[1]) / mp.besseli(0, p[1])
    normaliser = mp.log(mp.besseli(0, q[1]) / mp.besseli(0, p[1]))
    return normaliser + length * (p[1] - q[1] * mp.cos(p[0] - q[0]))


def plane_normal_kl(p, q):
    a, b = (mp.matrix([[x[2], x[3]], [x[3], x[4]]]) for x in (p, q))
    shift, ratio = mp.matrix(p[:2]) - mp.matrix(q[:2]), b**-1 * a
    return (
        ratio[0, 0] + ratio[1, 1] - 2 + (shift.T * b**-1 * shift)[0] - mp.log(mp.det(ratio))
    ) / 2


def quartic_kl(p, q):
    """D(q‖p) of ψ = x⁴ + y⁴ + x² + xy + y²."""

    def psi(x, y):
        return x**4 + y**4 + x**2 + x * y + y**2

    slopes = [4 * p[0] ** 3 + 2 * p[0] + p[1], 4 * p[1] ** 3 + 2 * p[1] + p[0]]
    return psi(*q) - psi(*p) - sum(s * (b - a) for s, a, b in zip(slopes, p, q, strict=True))


x, y = sympy.symbols("x y")
COV = [2, 1, 3]

FAMILIES = {
    "euclidean": Case(
        lambda: dualflat.Euclidean(3),
        "rrr",
        lambda p, q: mp.norm(mp.matrix(p) - mp.matrix(q)) ** 2 / 2,
    ),
    "normal": Case(dualflat.Normal, "r+", normal_kl),
    "log-normal": Case(dualflat.LogNormal, "r+", normal_kl),
    "diagonal normal": Case(
        lambda: dualflat.DiagonalNormal(2),
        "rr++",
        lambda p, q: normal_kl(p[::2], q[::2]) + normal_kl(p[1::2], q[1::2]),
    ),
    "multivariate normal": Case(lambda: dualflat.MultivariateNormal(2), "rr+c+", plane_normal_kl),
    "fixed covariance": Case(
        lambda: dualflat.FixedCovarianceNormal([[2, 1], [1, 3]]),
        "rr",
        lambda p, q: plane_normal_kl(p + COV, q + COV),
    ),
    "poisson": Case(dualflat.Poisson, "+", poisson_kl),
    "poisson pair": Case(lambda: dualflat.Poisson(2), "++", poisson_kl),
    "exponential": Case(lambda: dualflat.Exponential(2), "++", exponential_kl),
    "rayleigh": Case(dualflat.Rayleigh, "+", lambda p, q: exponential_kl([p[0] ** 2], [q[0] ** 2])),
    "bernoulli": Case(dualflat.Bernoulli, "u", coin_kl),
    "binomial": Case(lambda: dualflat.Binomial(7), "u", lambda p, q: 7 * coin_kl(p, q)),
    "categorical": Case(lambda: dualflat.Categorical(3), "sss", shares_kl),
    "two outcomes": Case(lambda: dualflat.Categorical(2), "ss", shares_kl),
    "multinomial": Case(
        lambda: dualflat.Multinomial(5, 7), "s" * 7, lambda p, q: 5 * shares_kl(p, q)
    ),
    "geometric": Case(dualflat.Geometric, "u", geometric_kl),
    "negative binomial": Case(
        lambda: dualflat.NegativeBinomial(2.5), "u", lambda p, q: 2.5 * geometric_kl(p, q)
    ),
    "gamma": Case(dualflat.Gamma, "++", gamma_kl),
    "beta": Case(dualflat.Beta, "++", dirichlet_kl),
    "dirichlet": Case(lambda: dualflat.Dirichlet(3), "+++", dirichlet_kl),
    "inverse gaussian": Case(dualflat.InverseGaussian, "++", wald_kl),
    "fixed shape": Case(
        lambda: dualflat.InverseGaussian(shape=2), "+", lambda p, q: wald_kl([*p, 2], [*q, 2])
    ),
    "von mises": Case(dualflat.VonMises, "a+", von_mises_kl),
    "product": Case(
        lambda: dualflat.Gamma() * dualflat.Poisson(),
        "+++",
        lambda p, q: gamma_kl(p[:2], q[:2]) + poisson_kl(p[2:], q[2:]),
    ),
}
BARE = {
    "dual normal": Case(lambda: dualflat.Normal().dual, "r+", lambda p, q: normal_kl(q, p)),
    "dual gamma": Case(lambda: dualflat.Gamma().dual, "++", lambda p, q: gamma_kl(q, p)),
    "own psi": Case(
        lambda: dualflat.Space.from_potential(
            x**4 + y**4 + x**2 + x * y + y**2, [x, y], time_limit=0
        ),
        "rr",
        quartic_kl,
    ),
    "own phi": Case(
        lambda: dualflat.Space.from_potential(phi=x * sympy.log(x) + y * sympy.log(y), eta=[x, y]),
        "++",
        poisson_kl,
    ),
}
SPACES = FAMILIES | BARE


def true_kl(case, p, q):
    """KL between two rows of parameters, rounded from 80 digits."""
    with mp.workdps(80):
        return float(case.kl(*([mp.mpf(float(v)) for v in row] for row in (p, q))))
