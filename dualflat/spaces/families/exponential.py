"""Exponential distributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import whole_number
from dualflat.spaces.family import Family, squeezed
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class Exponential(Family):
    """d independent exponential distributions, with parameters `mean`.

    Its divergence is that of Itakura and Saito.

    Examples
    --------
    >>> dualflat.Exponential().phi
    -log(eta) - 1
    """

    d: int = 1
    _scipy_name = "expon"
    _affine = frozenset({"eta"})

    def __post_init__(self) -> None:
        whole_number(self.d, "d")

    def _state(self) -> Atlas:
        from sympy import log

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Total

        mean, theta, eta, x = (vector(stem, self.d) for stem in ("mean", "theta", "eta", "x"))
        psi = Total(log(mean))
        return Atlas(
            params=Chart(
                [mean], [mean >= 0], theta=-1 / mean, eta=mean, psi=psi, entropy=psi + self.d
            ),
            theta=Chart([theta], [theta < 0], params=-1 / theta, psi=-Total(log(-theta))),
            eta=Chart([eta], [eta >= 0], params=eta, phi=-Total(log(eta)) - self.d),
            x=Chart([x], [x >= 0], eta=x, carrier=0),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return [1] * self.d

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return stable.exponential_kl(p, q).sum(axis=0)

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        return stable.length(stable.log_gap(p, q))

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.exponential(params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"scale": squeezed(params)}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["scale"])
