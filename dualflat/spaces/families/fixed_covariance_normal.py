"""Multivariate normal distributions that share one covariance."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flint
import numpy as np

from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.rationals import rational
from dualflat.spaces.families.multivariate_normal import symmetric
from dualflat.spaces.family import Family
from dualflat.spaces.numeric import stable
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas


@dataclass(frozen=True)
class FixedCovarianceNormal(Family):
    """Normal distributions with the covariance matrix `cov`, and parameters `mean`.

    The divergence is half the squared Mahalanobis distance.

    Examples
    --------
    >>> space = dualflat.FixedCovarianceNormal([[4, 0], [0, 1]])
    >>> print(dualflat.kl(space([0, 0]), space([2, 0])))
    0.5
    """

    cov: Any
    _scipy_name = "multivariate_normal"
    _affine = frozenset({"theta", "eta"})

    def __post_init__(self) -> None:
        cov = np.atleast_2d(real_array(self.cov, "cov"))
        cov = symmetric(cov, len(cov))
        if cov.ndim != 2 or not np.isfinite(cov).all() or np.linalg.eigvalsh(cov)[0] <= 0:
            raise InputError("cov", "must be one finite, positive definite matrix")
        object.__setattr__(self, "cov", tuple(map(tuple, ((cov + cov.T) / 2).tolist())))

    def _state(self) -> Atlas:
        from sympy import Rational, log, pi

        from dualflat.spaces.chart import Chart, Variable, vector
        from dualflat.spaces.numeric.functions import Shared

        d = len(self.cov)
        exact = flint.fmpq_mat([[rational(entry) for entry in row] for row in self.cov])
        cov, precision = (
            np.array([[Rational(int(e.p), int(e.q)) for e in row] for row in matrix.tolist()])
            for matrix in (exact, exact.inv())
        )
        mean, theta, eta, x = (
            np.array([Variable([entry]) for entry in vector(stem, d).entries])
            for stem in ("mean", "theta", "eta", "x")
        )
        determinant = Rational(int(exact.det().p), int(exact.det().q))
        constant = (d * log(2 * pi) + log(determinant)) / 2

        def form(matrix: Any, v: Any) -> Any:
            return v @ (matrix @ v) / 2

        return Atlas(
            params=Chart(
                list(mean),
                theta=list(precision @ mean),
                eta=list(mean),
                psi=form(precision, mean),
                entropy=constant + Rational(d, 2),
            ),
            theta=Chart(list(theta), params=list(cov @ theta), psi=form(cov, theta)),
            eta=Chart(list(eta), params=list(eta), phi=form(precision, eta)),
            x=Chart(
                list(x),
                eta=list(x),
                carrier=-form(precision, x) - constant,
                log_density=-form(precision, np.array(list(map(Shared, x - mean)))) - constant,
            ),
        )

    @property
    def _anchor(self) -> Sequence[float]:
        return [0] * len(self.cov)

    @property
    def location(self) -> tuple[int, ...]:
        """The means."""
        return tuple(range(len(self.cov)))

    @functools.cached_property
    def _whitener(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.cov))

    def _whitened(self, shifts: Array) -> Array:
        return np.tensordot(self._whitener, shifts, 1)

    def _stable_kl(self, p: Array, q: Array) -> Array:
        value = np.square(self._whitened(p - q)).sum(axis=0) / 2
        # Factoring a nearly singular matrix loses digits; the general way keeps them.
        conditioning = (self._whitener**2 * np.diag(self.cov)).sum()
        return value if conditioning < 1e4 else np.full_like(value, np.nan)

    def _fisher_rao(self, p: Array, q: Array) -> Array:
        return stable.length(self._whitened(p - q))

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return params + random.normal(size=params.shape) @ np.linalg.cholesky(self.cov).T

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"mean": params, "cov": np.array(self.cov)}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self.points(given["mean"]).reshape(())
