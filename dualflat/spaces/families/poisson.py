"""Poisson distributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import whole_number
from dualflat.spaces.densities.series import counting_entropy
from dualflat.spaces.family import Family, squeezed
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class Poisson(Family):
    """d independent Poisson counts, with parameters `rate`.

    Examples
    --------
    >>> dualflat.Poisson(2).psi
    exp(theta_1) + exp(theta_2)
    """

    d: int = 1
    _discrete = True
    _scipy_name = "poisson"
    _affine = frozenset({"eta"})

    def __post_init__(self) -> None:
        whole_number(self.d, "d")

    def _state(self) -> Atlas:
        from sympy import exp, log, loggamma

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Total

        rate, theta, eta, x = (vector(stem, self.d) for stem in ("rate", "theta", "eta", "x"))
        return Atlas(
            params=Chart([rate], [rate >= 0], theta=log(rate), eta=rate, psi=Total(rate)),
            theta=Chart([theta], params=exp(theta), psi=Total(exp(theta))),
            eta=Chart([eta], [eta >= 0], params=eta, phi=Total(eta * log(eta) - eta)),
            x=Chart([x], [x >= 0], eta=x, carrier=-Total(loggamma(x + 1))),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return [1] * self.d

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return stable.poisson_kl(p, q).sum(axis=0)

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        return 2 * stable.length(stable.root_gap(p, q))

    def _entropy(self, points: Points) -> Array:
        rates = Poisson()(points.params)
        return counting_entropy(rates, rates.params[..., 0]).sum(axis=-1)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.poisson(params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"mu": squeezed(params)}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["mu"])
