"""Gamma distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.spaces.bregman.lifts import vouched
from dualflat.spaces.family import Family
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class Gamma(Family):
    """Gamma distributions, with parameters `shape` and `rate`. φ has no closed form.

    Examples
    --------
    >>> gamma = dualflat.Gamma()
    >>> gamma.psi, gamma.phi
    (-theta_1*log(-theta_2) + loggamma(theta_1), phi(eta_1, eta_2))
    """

    _scipy_name = "gamma"
    _affine = frozenset({"theta"})
    _anchor = (1, 1)
    _cancels = True

    def _state(self) -> Atlas:
        from sympy import log, loggamma, polygamma

        from dualflat.spaces.chart import Chart, scalars

        shape, rate, t1, t2, e1, e2, x = scalars("shape rate theta_1 theta_2 eta_1 eta_2 x")
        digamma = polygamma(0, shape)
        phi = shape * digamma - shape - loggamma(shape)
        # With the carrier −log x, θ₁ is the shape itself, and a tiny shape keeps its digits.
        return Atlas(
            params=Chart(
                [shape, rate],
                [shape > 0, rate > 0],
                theta=[shape, -rate],
                eta=[digamma - log(rate), shape / rate],
                phi=phi,
                entropy=digamma - log(rate) - phi,
            ),
            theta=Chart(
                [t1, t2], [t1 > 0, t2 < 0], params=[t1, -t2], psi=loggamma(t1) - t1 * log(-t2)
            ),
            eta=Chart([e1, e2], [e2 > 0, e1 < log(e2)]),
            x=Chart([x], [x > 0], eta=[log(x), x], carrier=-log(x)),
        )

    def _guess(self, coords: str, target: Array) -> Array:
        from scipy.special import digamma

        shape = first = _rough_shape(np.log(target[1]) - target[0])
        # The approximation errs alike at the root and near it, so each round gains two digits.
        for _ in range(4):
            near = np.minimum(shape, 1e4)
            shape = first * near / _rough_shape(np.log(near) - digamma(near))
        return np.array([shape, -shape / target[1]])

    def _closed_kl(self, p: Array, q: Array) -> Array:
        from scipy.special import digamma, gammaln

        (a, b), (c, d) = p, q
        terms: Any = (
            (a - c) * digamma(a),
            gammaln(c),
            -gammaln(a),
            c * np.log(b / d),
            (d - b) / b * a,
        )
        # Each special function may also err by some roundings of 1.
        size = sum(map(np.abs, terms)) + np.abs(a - c) + c + 2
        return vouched(sum(terms[1:], terms[0]), 16 * ROUNDING * size)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return random.gamma(params[..., 0], 1 / params[..., 1])

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"a": params[..., 0], "scale": 1 / params[..., 1]}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["a"], 1 / given["scale"])


def _rough_shape(gap: Array) -> Array:
    """Minka's approximation to the root of log a − digamma(a) = gap, within 1.5 %."""
    excess = gap - 3
    far = np.abs(excess) + np.sqrt(excess * excess + 24 * gap)
    return np.where(excess < 0, far / (12 * gap), 2 / far)
