"""The unscented and variational approximations for Gaussian mixtures."""

from __future__ import annotations

import numpy as np

from dualflat.divergences.integration.integrand import weigh
from dualflat.divergences.kinds import FDivergence, Jeffreys, Power
from dualflat.divergences.laws.blend import Blend
from dualflat.divergences.laws.gaussians import Gaussians
from dualflat.divergences.laws.law import Law, Place
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

APPROXIMATIONS = ("unscented", "variational")


@np.errstate(all="ignore")
def approximate(p: Law, q: Law, kind: FDivergence, method: str) -> Array:
    """One of the `APPROXIMATIONS` of the divergence between two mixtures."""
    first, second = _Components(p, "p", method), _Components(q, "q", method)
    kl = _unscented_kl if method == "unscented" else _variational_kl
    if isinstance(kind, Jeffreys):
        return np.maximum(kl(first, second) + kl(second, first), 0)
    if isinstance(kind, Power) and kind.alpha in (0, 1):
        return np.maximum(kl(first, second) if kind.alpha else kl(second, first), 0)
    if method == "variational":
        raise InputError("method", f"'variational' serves kl and jeffreys, not {kind.name}")
    total = np.zeros(())
    for side in (first, second):
        x, weights = side.sigma_points()
        terms = weigh(kind, first.log_density(x), second.log_density(x))
        total += (
            np.exp(terms.height - np.logaddexp(terms.log_p, terms.log_q)) * terms.factor
        ) @ weights
    return kind.finish(0.0, total)


class _Components:
    """The weights, means and Cholesky factors of one Gaussian mixture."""

    def __init__(self, law: Law, argument: str, method: str) -> None:
        self.law = law
        members = law.members if isinstance(law, Blend) else [(law, 0)]
        gaussians = [
            (part, row)
            for part, row in members
            if type(part) is Gaussians and not part.degenerate[row]
        ]
        if law.size != 1 or len(gaussians) < len(members):
            raise InputError(argument, f"must be one Gaussian mixture for the method {method!r}")
        self.weights = law.weights if isinstance(law, Blend) else np.ones(1)
        self.means = np.array([part.mean[row] for part, row in gaussians])
        self.roots = np.array([part.factors(row) for part, row in gaussians])

    def log_density(self, x: Place) -> Array:
        return self.law.log_density(np.zeros(1, dtype=int), x)[0]

    def sigma_points(self) -> tuple[Place, Array]:
        """2d points a component, √d deviations along its principal axes, and their weights."""
        d = self.law.width
        axes, lengths, _ = np.linalg.svd(self.roots)
        steps = np.sqrt(d) * (axes * lengths[:, None]).mT
        offsets = np.concatenate([steps, -steps], axis=1).reshape(1, -1, d)
        return Place(np.repeat(self.means, 2 * d, axis=0), offsets), np.repeat(
            self.weights, 2 * d
        ) / (2 * d)

    def log_overlap(self, other: _Components) -> Array:
        """For each component a, log Σ_b w_b exp(−KL(a‖b)) over the other's components b."""
        from scipy.special import logsumexp

        whitening, kls = np.linalg.inv(other.roots), []
        for mean, root in zip(self.means, self.roots, strict=True):
            spread = whitening @ root
            shift = np.einsum("bij,bj->bi", whitening, mean - other.means)
            squares = np.square(spread).sum(axis=(1, 2)) + np.square(shift).sum(axis=1)
            kls.append((squares - len(mean)) / 2 - np.log(np.einsum("bii->bi", spread)).sum(axis=1))
        return logsumexp(np.log(other.weights) - kls, axis=1)


def _unscented_kl(p: _Components, q: _Components) -> Array:
    """Goldberger, Gordon and Greenspan's: the mean of log(p/q) over the sigma points of p."""
    x, weights = p.sigma_points()
    return (p.log_density(x) - q.log_density(x)) @ weights


def _variational_kl(p: _Components, q: _Components) -> Array:
    """Hershey and Olsen's: the difference of two lower bounds on expected log densities."""
    return (p.log_overlap(p) - p.log_overlap(q)) @ p.weights
