"""Normal distributions with independent entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dualflat.runtime.errors import whole_number
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.family import Family, squeezed
from dualflat.spaces.numeric import stable
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class DiagonalNormal(Family):
    """d independent normals, with parameters mu_1..mu_d and then sigma_1..sigma_d.

    Examples
    --------
    >>> dualflat.DiagonalNormal(2)(mu=[0, 1], sigma=[1, 2]).eta.tolist()
    [0.0, 1.0, 1.0, 5.0]
    """

    d: int
    _scipy_name = "norm"

    def __post_init__(self) -> None:
        whole_number(self.d, "d")

    def _state(self) -> Atlas:
        from sympy import log, pi, sqrt

        from dualflat.spaces.chart import Chart, vector
        from dualflat.spaces.numeric.functions import Ramp, Total

        d = self.d
        mu, sigma, x = (vector(stem, d) for stem in ("mu", "sigma", "x"))
        t1, t2, e1, e2 = (
            vector(stem, d, first) for stem in ("theta", "eta") for first in (1, d + 1)
        )
        entropy = Total(log(sigma)) + d * (log(2 * pi) + 1) / 2
        y, support, log_slope = self._variate(x)
        # This form of the log density keeps its digits far from the origin.
        density = -Total((y - mu) ** 2 / sigma**2 / 2 + log(sigma) + log(2 * pi) / 2) + log_slope
        return Atlas(
            params=Chart(
                [mu, sigma],
                [sigma >= 0],
                theta=[mu / sigma**2, -1 / (2 * sigma**2)],
                eta=[mu, mu**2 + sigma**2],
                psi=Total(mu**2 / (2 * sigma**2) + log(sigma)) + d * log(2 * pi) / 2,
                phi=-entropy,
                entropy=entropy + self._log_jacobian(mu),
            ),
            theta=Chart(
                [t1, t2],
                [t2 < 0],
                params=[-t1 / (2 * t2), 1 / sqrt(-2 * t2)],
                psi=Total(-(t1**2) / (4 * t2) + log(-pi / t2) / 2),
            ),
            eta=Chart(
                [e1, e2],
                [e2 >= e1**2],
                params=[e1, sqrt(Ramp(e2 - e1**2))],
                phi=-Total(log(2 * pi * Ramp(e2 - e1**2)) + 1) / 2,
            ),
            x=Chart([x], support, eta=[y, y**2], carrier=log_slope, log_density=density),
        )

    def _variate(self, x: Any) -> tuple[Any, list[Any], Any]:
        """The function of an observation that is normal, its domain, and its log slope."""
        return x, [], 0

    def _log_jacobian(self, mu: Any) -> Any:
        """What that change of variable adds to the entropy."""
        return 0

    @property
    def _anchor(self) -> Sequence[float]:
        return [0] * self.d + [1] * self.d

    @property
    def location(self) -> tuple[int, ...]:
        """The means."""
        return tuple(range(self.d))

    def _stable_kl(self, p: Array, q: Array) -> Array:
        d = self.d
        return stable.normal_kl(p[:d] - q[:d], p[d:], q[d:]).sum(axis=0)

    def _log_affinity(self, p: Array, q: Array, alpha: float) -> tuple[Array, Array]:
        d = self.d
        square = np.square(q[d:] / p[d:])
        variance = alpha * square + (1 - alpha)  # In units of p's. Below 0 the integral diverges.
        shift = np.square((p[:d] - q[:d]) / p[d:]) / variance * (alpha * (alpha - 1) / 2)
        log = np.log(np.maximum(square, 1e-300))
        value = shift + (alpha * log - np.log(np.abs(variance))) / 2
        error = np.abs(shift) + (1 + abs(alpha)) * (np.abs(log) + 1)
        if not 0 < alpha < 1:
            error *= (abs(alpha) * square + abs(1 - alpha)) / np.abs(variance)
            value[variance < 0] = np.inf
        error[np.abs(log) > 600] = np.inf
        return value.sum(axis=0), error.sum(axis=0) * ((d + 8) * ROUNDING)

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        d = self.d
        return stable.length(stable.half_plane(p[:d] - q[:d], p[d:], q[d:]))

    def _fit(self, x: Array, groups: Groups) -> Array:
        mean, deviations = groups.centred(x)
        unit = 2.0 ** np.frexp(max(deviations.max(), -deviations.min()))[1]  # Squares overflow.
        deviations /= unit
        return np.hstack([mean, unit * np.sqrt(groups.mean(deviations, np.square))])

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        mu, sigma = params[..., : self.d], params[..., self.d :]
        return random.standard_normal(mu.shape) * sigma + mu

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"loc": squeezed(params[..., : self.d]), "scale": squeezed(params[..., self.d :])}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(*np.broadcast_arrays(given["loc"], given["scale"]))


@dataclass(frozen=True)
class Normal(DiagonalNormal):
    """Normal distributions, with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> dualflat.Normal().formula("theta", "params")
    (mu/sigma**2, -1/(2*sigma**2))
    """

    d: int = field(default=1, init=False, repr=False)
