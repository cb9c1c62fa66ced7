"""Geometric and negative binomial distributions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from dualflat.spaces.densities.series import counting_entropy
from dualflat.spaces.family import Family, positive_number
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """The number of failures before success number `r`, with probability `p` at each trial.

    Examples
    --------
    >>> dualflat.NegativeBinomial(3)(p=0.25).eta.tolist()
    [9.0]
    """

    r: float
    _discrete = True
    _scipy_name = "nbinom"
    _anchor = (0.5,)
    _first: ClassVar[int] = 0

    def __post_init__(self) -> None:
        positive_number(self.r, "r")

    def _state(self) -> Atlas:
        from sympy import Rational, log, loggamma
        from sympy.codegen.cfunctions import expm1, log1p

        from dualflat.spaces.chart import Chart, scalars

        r, (p, theta, eta, x) = Rational(positive_number(self.r, "r")), scalars("p theta eta x")
        failures = x - self._first
        carrier = loggamma(failures + r) - loggamma(failures + 1)
        carrier -= 0 if r == 1 else loggamma(r, evaluate=False)
        return Atlas(
            params=Chart(
                [p],
                [p > 0, p <= 1],
                theta=log1p(-p),
                eta=r * (1 - p) / p,
                psi=-r * log(p),
                phi=r * (1 - p) * log1p(-p) / p + r * log(p),
            ),
            theta=Chart(
                [theta],
                [theta < 0],
                params=-expm1(theta),
                eta=r / expm1(-theta),
                psi=-r * log(-expm1(theta)),
            ),
            eta=Chart(
                [eta],
                [eta >= 0],
                params=r / (r + eta),
                theta=-log1p(r / eta),
                psi=r * log1p(eta / r),
                phi=-eta * log1p(r / eta) - r * log1p(eta / r),
            ),
            x=Chart([x], [x >= self._first], eta=failures, carrier=carrier),
        )

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return (self.r * stable.bernoulli_kl(p, q) / p)[0]

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        gap = stable.root_gap(1 - p, 1 - q, p - q) / (np.sqrt(p) * np.sqrt(q))
        return 2 * np.sqrt(self.r) * np.arcsinh(gap[0])

    def _entropy(self, points: Points) -> Array:
        if self.r == 1:
            return 0.0 - points.phi
        p = points.params[..., 0]
        return counting_entropy(points, self.r * (1 - p) / p**2, tail=1 / p)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.negative_binomial(self.r, params) + self._first

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"n": self.r, "p": params[..., 0]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["p"])


@dataclass(frozen=True)
class Geometric(NegativeBinomial):
    """The number of trials up to and including the first success, which has probability `p`.

    Examples
    --------
    >>> dualflat.Geometric().statistics
    (x - 1,)
    """

    r: float = field(default=1, init=False, repr=False)
    _scipy_name = "geom"
    _first = 1

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"p": params[..., 0]}
