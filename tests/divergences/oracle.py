"""Divergences in mpmath, from the textbook densities. Nothing here comes from the package."""

import mpmath as mp

GENERATORS = {
    "kl": lambda p, q: p * mp.log(p / q),
    "jeffreys": lambda p, q: (p - q) * mp.log(p / q),
    "squared_hellinger": lambda p, q: (mp.sqrt(p) - mp.sqrt(q)) ** 2 / 2,
    "total_variation": lambda p, q: abs(p - q) / 2,
    "pearson": lambda p, q: (p - q) ** 2 / q,
    "jensen_shannon": lambda p, q: (p * mp.log(2 * p / (p + q)) + q * mp.log(2 * q / (p + q))) / 2,
}
# The names and orders of the divergences that follow from ∫ pᵅq¹⁻ᵅ.
POWERS = [
    ("bhattacharyya", None),
    ("squared_hellinger", None),
    ("hellinger", None),
    ("pearson", None),
    ("renyi", 0.1),
    ("renyi", 1.5),
    ("alpha", 0.8),
    ("alpha", -0.5),
]
EVERY = [*POWERS, *((x, None) for x in ("kl", "jeffreys", "total_variation", "jensen_shannon"))]


def from_affinity(log_affinity, name, alpha):
    """A divergence from the function α -> log ∫ pᵅq¹⁻ᵅ."""
    a = mp.mpf(alpha or (2 if name == "pearson" else 0.5))
    log = log_affinity(a)
    if name in ("bhattacharyya", "renyi"):
        return -log if alpha is None else log / (a - 1)
    excess = mp.expm1(min(log, 1000))
    if name == "alpha":
        return excess / (a * (a - 1))
    return mp.sqrt(-excess) if name == "hellinger" else abs(excess)


def by_definition(total, name, alpha):
    """A divergence from `total(G)`, the sum or integral of G(p, q)."""
    if name in GENERATORS:
        return float(total(GENERATORS[name]))
    return float(
        from_affinity(lambda a: mp.log(total(lambda p, q: p**a * q ** (1 - a))), name, alpha)
    )


def normal(a, p, q):
    (m, s), (n, t) = p, q
    variance = a * t**2 + (1 - a) * s**2
    if variance <= 0:
        return mp.inf
    shift = a * (1 - a) * (m - n) ** 2 / (2 * variance)
    return mp.log(s ** (1 - a) * t**a / mp.sqrt(variance)) - shift


def poisson(a, p, q):
    return p[0] ** a * q[0] ** (1 - a) - a * p[0] - (1 - a) * q[0]


def bernoulli(a, p, q):
    return categorical(a, [p[0], 1 - p[0]], [q[0], 1 - q[0]])


def categorical(a, p, q):
    return mp.log(
        sum((x / sum(p)) ** a * (y / sum(q)) ** (1 - a) for x, y in zip(p, q, strict=True))
    )


def gamma(a, p, q):
    shape, rate = (a * x + (1 - a) * y for x, y in zip(p, q, strict=True))
    if min(shape, rate) <= 0:
        return mp.inf
    p_log, q_log = (k * mp.log(r) - mp.loggamma(k) for k, r in (p, q))
    return a * p_log + (1 - a) * q_log + mp.loggamma(shape) - shape * mp.log(rate)


def exponential(a, p, q):
    return gamma(a, [1, 1 / p[0]], [1, 1 / q[0]])


def geometric(a, p, q):
    ratio = (1 - p[0]) ** a * (1 - q[0]) ** (1 - a)
    return mp.log(p[0] ** a * q[0] ** (1 - a) / (1 - ratio)) if ratio < 1 else mp.inf


def inverse_gaussian(a, p, q):
    first, second = ([shape / mean**2, shape] for mean, shape in (p, q))
    mixed = [a * x + (1 - a) * y for x, y in zip(first, second, strict=True)]
    if min(mixed) <= 0:
        return mp.inf
    logs = [mp.sqrt(u * v) + mp.log(v) / 2 for u, v in (first, second, mixed)]
    return a * logs[0] + (1 - a) * logs[1] - logs[2]


def repeated(family, times):
    """The family of sums of so many draws."""
    return lambda a, p, q: times * family(a, p, q)


def independent(family):
    """The family of vectors with one parameter for each entry."""
    return lambda a, p, q: sum(family(a, [x], [y]) for x, y in zip(p, q, strict=True))


def rayleigh(a, p, q):
    return exponential(a, [p[0] ** 2], [q[0] ** 2])


def closed(family, p, q, name, alpha):
    """A divergence between two rows of parameters."""
    with mp.workdps(80):
        p, q = ([mp.mpf(float(x)) for x in row] for row in (p, q))
        return 0.0 if p == q else float(from_affinity(lambda a: family(a, p, q), name, alpha))
