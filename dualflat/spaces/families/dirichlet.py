"""Dirichlet and beta distributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.runtime.errors import whole_number
from dualflat.spaces.family import Family
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas

if TYPE_CHECKING:
    from dualflat.spaces.chart import Chart


@dataclass(frozen=True)
class Dirichlet(Family):
    """Dirichlet distributions on `m` proportions, with parameters `alpha`. φ has no closed form.

    Examples
    --------
    >>> dualflat.Dirichlet(3)(alpha=[1, 1, 1]).eta.round(12).tolist()
    [-1.5, -1.5, -1.5]
    """

    m: int
    _scipy_name = "dirichlet"
    _affine = frozenset({"theta"})
    _cancels = True

    def __post_init__(self) -> None:
        whole_number(self.m, "m", least=2)

    def _state(self) -> Atlas:
        from sympy import Rational, log

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Total

        alpha, x = vector("alpha", self.m), vector("x", self.m)
        support = [x > 0, abs(Total(x) - 1) <= Rational(1, 10**6)]
        observation = Chart([x], support, eta=log(x), carrier=-Total(log(x)))
        return _atlas([alpha], [vector("theta", self.m)], [vector("eta", self.m)], observation)

    @property
    def _anchor(self) -> Sequence[float]:
        return [1] * self.m

    def _guess(self, coords: str, target: Array) -> Array:
        # With E = exp digamma(Σα), each α is E exp η plus an excess between 0 and 1/2, and the
        # excesses of all but the largest add up to about E times the margin.
        margin, spare = self.convert(target.T, "eta", "domain").T, (self.m - 1) / 2
        for _ in range(2):
            digamma = target + np.log(spare / margin)
            excess = np.where(digamma > -2.22, 0.5, -1 / (digamma + np.euler_gamma))
            spare = np.sort(excess, axis=0)[:-1].sum(axis=0)
        return np.where(digamma > -2.22, np.exp(digamma) + 0.5, excess)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        # Gamma draws in logarithms, since those of a small shape underflow.
        logs = np.log(random.gamma(params + 1)) - random.standard_exponential(params.shape) / params
        columns = np.moveaxis(logs, -1, 0).copy()  # Sums along short rows are slow.
        columns = np.exp(columns - columns.max(axis=0))
        return np.moveaxis(columns / columns.sum(axis=0), 0, -1).copy()

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"alpha": params}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["alpha"])


@dataclass(frozen=True)
class Beta(Dirichlet):
    """Beta distributions, with parameters `alpha` and `beta`. φ has no closed form.

    Examples
    --------
    >>> dualflat.Beta().statistics
    (log(x), log(1 - x))
    """

    m: int = field(default=2, init=False, repr=False)
    _scipy_name = "beta"

    def _state(self) -> Atlas:
        from sympy import log
        from sympy.codegen.cfunctions import log1p

        from dualflat.spaces.chart import Chart, scalars

        (x,) = scalars("x")
        logs = [log(x), log1p(-x)]
        observation = Chart([x], [x > 0, x < 1], eta=logs, carrier=-sum(logs))
        theta, eta = scalars("theta_1 theta_2"), scalars("eta_1 eta_2")
        return _atlas(scalars("alpha beta"), theta, eta, observation)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.beta(params[..., 0], params[..., 1])

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"a": params[..., 0], "b": params[..., 1]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["a"], given["b"])


def _atlas(alpha: list[Any], theta: list[Any], eta: list[Any], observation: Chart) -> Atlas:
    from sympy import Add, Mul, exp, loggamma
    from sympy.codegen.cfunctions import expm1

    from dualflat.spaces.chart import Chart
    from dualflat.spaces.numeric.functions import Others, Ramp, Rise, Total

    def add(terms: Any) -> Any:
        return Add(*map(Total, terms))

    def psi(at: list[Any]) -> Any:
        return add(map(loggamma, at)) - loggamma(add(at))

    def others(at: list[Any]) -> list[Any]:
        return at[::-1] if len(at) == 2 else [Others(*at)]

    def mean_logs(at: list[Any]) -> list[Any]:
        return [-Rise(0, a, rest, add(at)) for a, rest in zip(at, others(at), strict=True)]

    entropy = psi(alpha) - add((a - 1) * e for a, e in zip(alpha, mean_logs(alpha), strict=True))
    # 1 − Σ exp η, as a weighted mean of forms that each keep its digits if their own η is tiny.
    means, plain = [exp(e) for e in eta], 1 - add(map(exp, eta))
    forms = [-expm1(e) - rest for e, rest in zip(eta, others(means), strict=True)]
    margin = add(map(Mul, means, forms)) + plain * Ramp(plain)
    return Atlas(
        params=Chart(
            alpha, [a > 0 for a in alpha], theta=alpha, eta=mean_logs(alpha), entropy=entropy
        ),
        theta=Chart(theta, [t > 0 for t in theta], params=theta, psi=psi(theta)),
        eta=Chart(eta, [add(means) < 1], margins=margin),
        x=observation,
    )
