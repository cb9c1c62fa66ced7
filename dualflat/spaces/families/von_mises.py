"""Von Mises distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.family import Family
from dualflat.spaces.numeric.special import horner
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas

# Past this squared length of the mean, its rounding would show in the fitted concentration.
_TIGHT = 0.999


@dataclass(frozen=True)
class VonMises(Family):
    """Distributions of an angle in radians, with direction `mu` and concentration `kappa`.

    φ has no closed form. The parameters are polar coordinates of θ, so `mu` counts modulo 2π.

    Examples
    --------
    >>> dualflat.VonMises().statistics
    (cos(x), sin(x))
    """

    _scipy_name = "vonmises"
    _anchor = (0, 1)
    _cancels = True

    def _state(self) -> Atlas:
        from sympy import atan2, cos, log, pi, sin, sqrt

        from dualflat.spaces.chart import Chart, scalars
        from dualflat.spaces.numeric.functions import BesselRatio, LogBessel

        mu, kappa, t1, t2, e1, e2, x = scalars("mu kappa theta_1 theta_2 eta_1 eta_2 x")
        direction, square = [cos(mu), sin(mu)], t1**2 + t2**2
        length, psi = kappa * BesselRatio(kappa**2), log(2 * pi) + LogBessel(kappa**2)
        return Atlas(
            params=Chart(
                [mu, kappa],
                [kappa >= 0],
                theta=[kappa * part for part in direction],
                eta=[length * part for part in direction],
                psi=psi,
                phi=kappa * length - psi,
                entropy=psi - kappa * length,
            ),
            theta=Chart(
                [t1, t2],
                params=[atan2(t2, t1), sqrt(square)],
                eta=[t * BesselRatio(square) for t in (t1, t2)],
                psi=log(2 * pi) + LogBessel(square),
                phi=square * BesselRatio(square) - log(2 * pi) - LogBessel(square),
            ),
            eta=Chart([e1, e2], [e1**2 + e2**2 < 1]),
            x=Chart([x], eta=[cos(x), sin(x)], carrier=0),
        )

    def _guess(self, coords: str, target: Array) -> Array:
        square = np.square(target).sum(axis=0)
        return target * (2 - square) / np.where(square < 1, 1 - square, np.nan)

    def _fit(self, x: Array, groups: Groups) -> Array:
        mean = groups.mean(x, self.density._statistics)
        params, tight = self.convert(mean, "eta", "params"), np.square(mean).sum(axis=1) > _TIGHT
        if tight.any():
            direction = np.arctan2(mean[:, 1:], mean[:, :1])
            params[tight] = _concentrated(x, groups, direction)[tight]
        return params

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.vonmises(params[..., 0], params[..., 1])

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"loc": params[..., 0], "kappa": params[..., 1]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["loc"], given["kappa"])


def _concentrated(x: Array, groups: Groups, direction: Array) -> Array:
    """The fits of close angles, from their deviations and the asymptotic series of 1 − I₁/I₀."""
    turns = x - groups.spread(direction)
    shift, angles = groups.centred(np.arctan2(np.sin(turns), np.cos(turns)))
    sine, fall = groups.mean(np.sin(angles)), groups.mean(2 * np.sin(angles / 2) ** 2)
    shortfall = (fall * (2 - fall) - sine**2) / (1 + np.hypot(1 - fall, sine))
    kappa = 0.5 / shortfall
    for _ in range(4):
        kappa = horner((13 / 32, 25 / 128, 1 / 8, 1 / 8, 1 / 2), 1 / kappa) / shortfall
    return np.hstack([direction + (shift + np.arctan2(sine, 1 - fall)), kappa])
