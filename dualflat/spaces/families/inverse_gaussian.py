"""Inverse Gaussian distributions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.family import Family, positive_number
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class InverseGaussian(Family):
    """Inverse Gaussian distributions, with parameters `mean` and `shape`.

    Given a `shape`, the family is the line on which only the mean varies.

    Examples
    --------
    >>> dualflat.InverseGaussian().dim, dualflat.InverseGaussian(shape=2).phi
    (2, 1/eta)
    """

    shape: float | None = None
    _scipy_name = "invgauss"
    regular = False  # ψ stays finite as the mean grows without bound.

    def __post_init__(self) -> None:
        if self.shape is not None:
            positive_number(self.shape, "shape")

    def _state(self) -> Atlas:
        from sympy import Ei, Rational, exp, log, pi, sqrt

        from dualflat.spaces.chart import Chart, scalars

        mean, free, t1, t2, e1, e2, x = scalars("mean shape theta_1 theta_2 eta_1 eta_2 x")
        shape = free if self.shape is None else Rational(positive_number(self.shape, "shape"))
        ratio, log_height = 2 * shape / mean, log(shape / (2 * pi * x**3)) / 2
        entropy = (log(2 * pi * mean**3 / shape) + 1) / 2 + 3 * exp(ratio) * Ei(-ratio) / 2
        density = log_height - shape * (x - mean) ** 2 / (2 * mean**2 * x)
        observation = functools.partial(Chart, [x], [x > 0], log_density=density)
        if self.shape is None:
            return Atlas(
                params=Chart(
                    [mean, shape],
                    [mean > 0, shape > 0],
                    theta=[-shape / (2 * mean**2), -shape / 2],
                    eta=[mean, 1 / mean + 1 / shape],
                    psi=-shape / mean - log(shape) / 2,
                    phi=(log(shape) - 1) / 2,
                    entropy=entropy,
                ),
                theta=Chart(
                    [t1, t2],
                    [t1 < 0, t2 < 0],
                    params=[sqrt(t2 / t1), -2 * t2],
                    psi=-2 * sqrt(t1 * t2) - log(-2 * t2) / 2,
                ),
                eta=Chart([e1, e2], [e1 > 0, e1 * e2 > 1], params=[e1, e1 / (e1 * e2 - 1)]),
                x=observation(eta=[x, 1 / x], carrier=-log(2 * pi * x**3) / 2),
            )
        theta, eta = scalars("theta eta")
        return Atlas(
            params=Chart(
                [mean],
                [mean > 0],
                theta=-shape / (2 * mean**2),
                eta=mean,
                psi=-shape / mean,
                entropy=entropy,
            ),
            theta=Chart(
                [theta],
                [theta < 0],
                params=sqrt(-shape / (2 * theta)),
                psi=-sqrt(-2 * shape * theta),
            ),
            eta=Chart([eta], [eta > 0], params=eta, phi=shape / (2 * eta)),
            x=observation(eta=x, carrier=log_height - shape / (2 * x)),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return (1, 1) if self.shape is None else (1,)

    def _both(self, columns: Array) -> tuple[Array, Any]:
        return columns[0], columns[1] if self.shape is None else self.shape

    def _stable_kl(self, p: Array, q: Array) -> Array:
        shift = self._both(q)[1] * np.square((p[0] - q[0]) / q[0]) / (2 * p[0])
        return shift + stable.exponential_kl(q[1], p[1]) / 2 if self.shape is None else shift

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        # In 2/√mean and 1/√shape, the metric is that of normal distributions.
        shift = 2 * stable.root_gap(p[0], q[0]) / (np.sqrt(p[0]) * np.sqrt(q[0]))
        if self.shape is not None:
            return shift * np.sqrt(self.shape)
        a, b = np.sqrt(p[1]), np.sqrt(q[1])
        return stable.half_plane(shift * a * b, a, b, stable.root_gap(p[1], q[1]))

    def _fit(self, x: Array, groups: Groups) -> Array:
        mean, deviations = groups.centred(x)
        if self.shape is not None:
            return mean
        return np.hstack([mean, mean**2 / groups.mean(deviations**2 / x)])

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.wald(*self._both(np.moveaxis(params, -1, 0)))

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        mean, shape = self._both(np.moveaxis(params, -1, 0))
        return {"mu": mean / shape, "scale": shape}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return (
            self(given["mu"] * given["scale"], given["scale"])
            if self.shape is None
            else self(given["mu"] * given["scale"])
        )
