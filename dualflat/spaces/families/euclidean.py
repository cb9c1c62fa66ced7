"""Euclidean space."""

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
class Euclidean(Family):
    """Rᵈ with D(p‖q) = ‖p − q‖²/2. As distributions, its points are normals with unit covariance.

    Examples
    --------
    >>> dualflat.Euclidean(2).psi
    theta_1**2/2 + theta_2**2/2
    """

    d: int = 2
    _scipy_name = "norm"
    _affine = frozenset({"theta", "eta"})

    def __post_init__(self) -> None:
        whole_number(self.d, "d")

    def _state(self) -> Atlas:
        from sympy import Rational, log, pi

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Total

        x, theta, eta, y = (vector(stem, self.d) for stem in ("x", "theta", "eta", "y"))
        constant = self.d * log(2 * pi) / 2
        return Atlas(
            params=Chart([x], theta=x, eta=x, entropy=constant + Rational(self.d, 2)),
            theta=Chart([theta], params=theta, psi=Total(theta**2) / 2),
            eta=Chart([eta], params=eta, phi=Total(eta**2) / 2),
            x=Chart(
                [y],
                eta=y,
                carrier=-Total(y**2) / 2 - constant,
                log_density=-Total((y - x) ** 2) / 2 - constant,
            ),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return [0] * self.d

    @property
    def location(self) -> tuple[int, ...]:
        """Every coordinate."""
        return tuple(range(self.d))

    def _stable_kl(self, p: Array, q: Array) -> Array:
        return np.square(p - q).sum(axis=0) / 2

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        return stable.length(p - q)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.normal(params)

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"loc": squeezed(params)}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["loc"])
