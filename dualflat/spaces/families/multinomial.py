"""Multinomial distributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError, first_row, whole_number
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.densities.series import counting_law
from dualflat.spaces.families.binomial import Binomial
from dualflat.spaces.families.poisson import Poisson
from dualflat.spaces.family import Family
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas

# Probabilities may miss a sum of 1 by their rounding, but never by more than this.
_MOST_ROUNDING = 0.0201


@dataclass(frozen=True)
class Multinomial(Family):
    """The counts of `m` outcomes in `n` trials. The parameters are all m probabilities.

    The dimension is m − 1. Probabilities that miss a sum of 1 only by rounding are rescaled.

    Examples
    --------
    >>> dualflat.Multinomial(10, 3)(p=[0.2, 0.3, 0.5]).eta.tolist()
    [2.0, 3.0]
    """

    n: int
    m: int
    _discrete = True
    _scipy_name = "multinomial"
    _affine = frozenset({"eta"})

    def __post_init__(self) -> None:
        whole_number(self.n, "n")
        whole_number(self.m, "m", least=2)

    def _state(self) -> Atlas:
        from sympy import exp, log, loggamma
        from sympy.codegen.cfunctions import log1p

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Finite, Ramp, Total

        n, d = self.n, self.m - 1
        p, x = vector("p", d, 1), vector("x", d, 1)
        p_last, x_last = vector("p", 1, self.m), vector("x", 1, self.m)
        theta, eta = vector("theta", d), vector("eta", d)
        mass, rest, odds = Total(p) + p_last, Ramp(n - Total(eta)), Finite(1 + Total(exp(theta)))
        q, q_last, trials = p / mass, p_last / mass, Total(x) + x_last
        carrier = loggamma(n + 1, evaluate=False) - Total(loggamma(x + 1)) - loggamma(x_last + 1)
        carrier = carrier if n > 1 else 0
        return Atlas(
            params=Chart(
                [p, p_last],
                [p >= 0, p_last >= 0],
                theta=log(p / p_last),
                eta=n * q,
                psi=n * log1p(Total(p) / p_last),
                phi=n * (Total(q * log(q)) + q_last * log(q_last)),
            ),
            theta=Chart(
                [theta],
                params=[exp(theta) / odds, 1 / odds],
                eta=n * exp(theta) / odds,
                psi=n * log1p(Total(exp(theta))),
            ),
            eta=Chart(
                [eta],
                [eta >= 0, Total(eta) <= n],
                params=[eta / n, rest / n],
                theta=log(eta / rest),
                psi=n * log1p(Total(eta) / rest),
                phi=Total(eta * log(eta / n)) + rest * log(rest / n),
            ),
            x=Chart(
                [x, x_last],
                [trials >= n, trials <= n, x >= 0, x_last >= 0],
                eta=x,
                carrier=carrier,
                log_density=carrier + Total(x * log(q)) + x_last * log(q_last),
            ),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return [1 / self.m] * self.m

    @property
    def free(self) -> tuple[int, ...]:
        """All probabilities but the last."""
        return tuple(range(self.m - 1))

    def complete(self, values: Any) -> Array:
        """Append the last probability to an array of the others."""
        return np.concatenate([values, 1 - np.sum(values, axis=-1, keepdims=True)], axis=-1)

    def _read_params(self, values: Array) -> Array:
        mass = np.einsum("...i->...", values)
        off = np.abs(mass - 1) > self.m * 2.0**-52
        if not off.any():
            return values
        bad = np.zeros(mass.shape, dtype=bool)
        bad[off] = np.abs(mass[off] - 1) > _rounding(values[off])
        if bad.any():
            cause = f"the probabilities sum to {mass[bad][0]:.6g}, not 1. Counts go through fit"
            raise InputError("params", cause, first_row(bad))
        return values / np.where(off, mass, 1)[..., None]

    def _embedded(self, points: Points) -> Points:
        shares = points.values / points.values.sum(axis=-1, keepdims=True)
        return Points(Poisson(self.m), self.n * shares)

    def _stable_kl(self, p: Array, q: Array) -> Array:
        # Taking out the difference in mass rescales both sides without rounding them.
        mass, rise = p.sum(axis=0, keepdims=True), (q - p).sum(axis=0, keepdims=True)
        whole = stable.poisson_kl(p, q).sum(axis=0)
        excess = stable.poisson_kl(np.broadcast_to(mass, rise.shape), mass + rise, rise)[0]
        return np.where(excess <= 0.9 * whole, self.n * (whole - excess) / mass[0], np.nan)

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        chord = stable.length(stable.root_gap(p, q))
        return 4 * np.sqrt(self.n) * np.arcsin(chord / 2)

    def _fit(self, x: Array, groups: Groups) -> Array:
        counts = groups.mean(x)
        return counts / counts.sum(axis=1, keepdims=True)

    def _entropy(self, points: Points) -> Array:
        if self.n == 1:
            return 0.0 - points.phi
        from scipy.special import gammaln

        p = points.params
        counts, chances = counting_law(Binomial(self.n)(p), self.n * p * (1 - p), most=self.n)
        return (chances * gammaln(counts + 1)).sum(axis=(-2, -1)) - gammaln(self.n + 1) - points.phi

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.multinomial(self.n, params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"n": self.n, "p": params}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["p"])


def _rounding(rows: Array) -> Array:
    """How far each row's sum can be from 1 if its entries are rounded to the decimals they show."""
    half_units = np.zeros(rows.shape)
    for decimals in range(6, 1, -1):
        short = np.isclose(rows, rows.round(decimals), rtol=2e-7, atol=0) & (rows > 0)
        half_units[short] = 0.5 * 10.0**-decimals
    return np.minimum(half_units.sum(axis=1) + 1e-6, _MOST_ROUNDING)
