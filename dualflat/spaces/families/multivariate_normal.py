"""Multivariate normal distributions with full covariance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from sympy import Rational, log, pi

from dualflat.runtime.errors import InputError, first_row, real_array, whole_number
from dualflat.spaces.chart import Chart, scalars
from dualflat.spaces.density import Groups
from dualflat.spaces.family import Family
from dualflat.spaces.numeric.functions import Shared
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas

# Its formulas take d³ steps to write down.
MOST_VARIABLES = 40


@dataclass(frozen=True)
class MultivariateNormal(Family):
    """Normal distributions on Rᵈ. The dimension is d(d + 3)/2.

    The parameters are mean_1..mean_d and then the covariance's upper triangle, row by row.

    Examples
    --------
    >>> normal = dualflat.MultivariateNormal(2)
    >>> p = normal(mean=[0, 0], cov=[[2, 1], [1, 2]])
    >>> print(dualflat.kl(p, normal(mean=[1, 2], cov=[[1, 0], [0, 3]])).round(12))
    1.5
    """

    d: int
    _scipy_name = "multivariate_normal"

    def __post_init__(self) -> None:
        if whole_number(self.d, "d") > MOST_VARIABLES:
            cause = f"is {self.d}, past the limit of {MOST_VARIABLES}. Use DiagonalNormal"
            raise InputError("d", cause)

    def __call__(self, mean: Any, cov: Any) -> Points:  # type: ignore[override]
        """Points from means (..., d) and covariance matrices (..., d, d)."""
        upper = symmetric(cov, self.d)[(..., *np.triu_indices(self.d))]
        return super().__call__(mean, upper if self.d > 1 else upper[..., 0])

    def _state(self) -> Atlas:
        d, upper = self.d, np.triu_indices(self.d)
        pairs = [f"cov_{i + 1}_{j + 1}" for i, j in zip(*upper, strict=True)]
        params = _numbered("mean", d) + scalars(" ".join(pairs))
        theta, eta = (_numbered(stem, len(params)) for stem in ("theta", "eta"))
        x = np.array(_numbered("x", d))
        # θ pairs with each product xᵢxⱼ once, so an entry off the diagonal counts twice.
        weights = np.where(upper[0] == upper[1], Rational(-1, 2), -1)
        constant = d * log(2 * pi) / 2

        def moments(mean: Any, cov: Any) -> list[Any]:
            return [*mean, *(cov + np.outer(mean, mean))[upper]]

        def from_moments(mean: Any, cov: Any) -> tuple[list[Any], Any, dict[str, Any]]:
            pivots, precision = _invert(cov)
            log_volume = sum(map(log, pivots)) / 2 + constant
            return (
                pivots,
                precision,
                {
                    "theta": [*precision @ mean, *(weights * precision[upper])],
                    "psi": mean @ (precision @ mean) / 2 + log_volume,
                    "phi": -log_volume - Rational(d, 2),
                },
            )

        mean, first = np.array(params[:d]), np.array(eta[:d])
        pivots, precision, formulas = from_moments(mean, self.matrix(params[d:]))
        density = formulas["phi"] + Rational(d, 2) - (x - mean) @ (precision @ (x - mean)) / 2
        formulas |= {"eta": moments(mean, self.matrix(params[d:])), "entropy": -formulas["phi"]}
        by_params = Chart(params, _positive(pivots), **formulas)

        cov = self.matrix(eta[d:]) - np.outer(first, first)
        pivots, _, formulas = from_moments(first, cov)
        by_eta = Chart(eta, _positive(pivots), params=[*first, *cov[upper]], **formulas)

        pivots, cov = _invert(self.matrix(np.array(theta[d:]) / weights))
        mean, log_volume = cov @ np.array(theta[:d]), constant - sum(map(log, pivots)) / 2
        by_theta = Chart(
            theta,
            _positive(pivots),
            params=[*mean, *cov[upper]],
            eta=moments(mean, cov),
            psi=mean @ np.array(theta[:d]) / 2 + log_volume,
            phi=-log_volume - Rational(d, 2),
        )
        observation = Chart(list(x), eta=moments(x, 0), carrier=0, log_density=density)
        return Atlas(by_params, by_theta, by_eta, x=observation)

    def matrix(self, triangle: Any) -> Any:
        """Symmetric matrices (..., d, d) from upper triangles, such as ``params[..., d:]``."""
        index = np.zeros((self.d, self.d), dtype=int)
        index[np.triu_indices(self.d)] = np.arange(self.d * (self.d + 1) // 2)
        return np.asarray(triangle)[..., np.maximum(index, index.T)]

    @property
    def _anchor(self) -> Sequence[float]:
        return [0] * self.d + np.eye(self.d)[np.triu_indices(self.d)].tolist()

    @property
    def location(self) -> tuple[int, ...]:
        """The means."""
        return tuple(range(self.d))

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        entries = super()._formula(quantity, coords)
        return tuple(map(_tidied, entries)) if self.d <= 2 else entries

    def _condition(self, coords: str, row: int) -> Any:
        return "a positive definite covariance"

    def _fit(self, x: Array, groups: Groups) -> Array:
        (mean, deviations), (i, j) = groups.centred(x), np.triu_indices(self.d)
        return np.hstack([mean, groups.mean(deviations[:, i] * deviations[:, j])])

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        mean, root = params[..., : self.d], np.linalg.cholesky(self.matrix(params[..., self.d :]))
        return mean + (root @ random.normal(size=(*mean.shape, 1)))[..., 0]

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"mean": params[: self.d], "cov": self.matrix(params[self.d :])}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["mean"] if self.d > 1 else given["mean"][0], given["cov"])


def symmetric(cov: Any, d: int) -> Array:
    """Check that `cov` holds d × d matrices that are symmetric up to rounding."""
    cov = real_array(cov, "cov")
    if cov.shape[-2:] != (d, d):
        raise InputError("cov", f"needs the shape (..., {d}, {d}), not {cov.shape}")
    scale = np.sqrt(np.abs(np.einsum("...ii,...jj->...ij", cov, cov)))
    if (lopsided := np.abs(cov - cov.mT) > 1e-7 * scale).any():
        raise InputError("cov", "must be symmetric", first_row(lopsided.any(axis=(-2, -1))))
    return cov


def _tidied(formula: Any) -> Any:
    """Cancel the nested fractions that the sweeps leave, and join the pivots into a determinant."""
    if formula.is_Relational:
        return formula.func(sympy.factor(formula.lhs), 0, evaluate=False)
    rational, logs = formula.as_independent(sympy.log, as_Add=True)
    constant, rational = rational.as_coeff_Add()
    joined = sympy.logcombine(2 * logs, force=True).replace(log, lambda x: log(sympy.factor(x)))
    return constant + sympy.factor(rational) + joined / 2


def _numbered(stem: str, count: int) -> list[Any]:
    return scalars(" ".join(f"{stem}_{index + 1}" for index in range(count)))


def _positive(pivots: list[Any]) -> list[Any]:
    return [sympy.Gt(pivot, 0, evaluate=False) for pivot in pivots]


def _invert(matrix: Any) -> tuple[list[Any], Any]:
    """The pivots and the inverse of a symmetric matrix, by sweeps that share subexpressions."""
    matrix, pivots = matrix.copy(), []
    for k in range(len(matrix)):
        pivots.append(matrix[k, k])
        column, scaled = matrix[k].copy(), [Shared(entry / matrix[k, k]) for entry in matrix[k]]
        for i, j in zip(*np.triu_indices(len(matrix)), strict=True):
            if k not in (i, j):
                matrix[i, j] = matrix[j, i] = Shared(matrix[i, j] - column[i] * scaled[j])
        matrix[k], matrix[:, k] = scaled, scaled
        matrix[k, k] = Shared(-1 / pivots[-1])
    return pivots, -matrix
