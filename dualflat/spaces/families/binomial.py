"""Bernoulli and binomial distributions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dualflat.runtime.errors import whole_number
from dualflat.spaces.densities.series import counting_entropy
from dualflat.spaces.family import Family
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class Binomial(Family):
    """The number of successes in `n` trials, each with probability `p`.

    Examples
    --------
    >>> dualflat.Binomial(10)(p=0.3).eta.tolist()
    [3.0]
    """

    n: int
    _discrete = True
    _scipy_name = "binom"
    _affine = frozenset({"eta"})
    _anchor = (0.5,)

    def __post_init__(self) -> None:
        whole_number(self.n, "n")

    def _state(self) -> Atlas:
        from sympy import exp, log, loggamma
        from sympy.codegen.cfunctions import log1p

        from dualflat.spaces.chart import Chart, scalars

        n, (p, theta, eta, x) = self.n, scalars("p theta eta x")
        carrier = (
            loggamma(n + 1, evaluate=False) - loggamma(x + 1) - loggamma(n - x + 1) if n > 1 else 0
        )
        return Atlas(
            params=Chart(
                [p],
                [p >= 0, p <= 1],
                theta=log(p / (1 - p)),
                eta=n * p,
                psi=-n * log1p(-p),
                phi=n * (p * log(p) + (1 - p) * log1p(-p)),
            ),
            theta=Chart([theta], params=1 / (1 + exp(-theta)), psi=n * log1p(exp(theta))),
            eta=Chart([eta], [eta >= 0, eta <= n], params=eta / n),
            x=Chart(
                [x],
                [x >= 0, x <= n],
                eta=x,
                carrier=carrier,
                log_density=carrier + x * log(p) + (n - x) * log1p(-p),
            ),
        )

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return self.n * stable.bernoulli_kl(p, q)[0]

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        chord = np.hypot(stable.root_gap(p, q), stable.root_gap(1 - p, 1 - q, p - q))[0]
        return 4 * np.sqrt(self.n) * np.arcsin(chord / 2)

    def _entropy(self, points: Points) -> Array:
        if self.n == 1:
            return 0.0 - points.phi
        p = np.minimum(points.params[..., 0], 1 - points.params[..., 0])
        return counting_entropy(self(p), self.n * p * (1 - p), most=self.n)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.binomial(self.n, params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"n": self.n, "p": params[..., 0]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["p"])


@dataclass(frozen=True)
class Bernoulli(Binomial):
    """A coin that shows 1 with probability `p`.

    Examples
    --------
    >>> coin = dualflat.Bernoulli()
    >>> print(dualflat.kl(coin(1), coin(0.5)).round(6))
    0.693147
    """

    n: int = field(default=1, init=False, repr=False)
    _scipy_name = "bernoulli"

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"p": params[..., 0]}
