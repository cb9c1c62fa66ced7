"""Rayleigh distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.spaces.family import Family
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class Rayleigh(Family):
    """Rayleigh distributions, with scale `sigma`.

    Examples
    --------
    >>> dualflat.Rayleigh().formula("eta", "params")
    (2*sigma**2,)
    """

    _scipy_name = "rayleigh"
    _anchor = (1,)

    def _state(self) -> Atlas:
        from sympy import EulerGamma, log, sqrt

        from dualflat.spaces.chart import Chart, scalars

        sigma, theta, eta, x = scalars("sigma theta eta x")
        return Atlas(
            params=Chart(
                [sigma],
                [sigma >= 0],
                theta=-1 / (2 * sigma**2),
                eta=2 * sigma**2,
                entropy=1 + log(sigma / sqrt(2)) + EulerGamma / 2,
            ),
            theta=Chart([theta], [theta < 0], params=1 / sqrt(-2 * theta), psi=-log(-2 * theta)),
            eta=Chart([eta], [eta >= 0], params=sqrt(eta / 2), phi=-log(eta / 2) - 1),
            x=Chart([x], [x > 0], eta=x**2, carrier=log(x)),
        )

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return 2 * stable.normal_kl(0, p, q)[0]

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        return 2 * stable.log_gap(p, q)[0]

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.rayleigh(params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"scale": params[..., 0]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["scale"])
