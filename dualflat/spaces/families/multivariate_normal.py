"""Multivariate normal distributions with full covariance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError, first_row, real_array, whole_number
from dualflat.spaces.bregman.lifts import vouched
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.family import Family, squeezed
from dualflat.spaces.numeric import cholesky
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Atlas
from dualflat.spaces.sweep import positions, sweep

# Its dimension grows as d², and the work for one point as d³.
MOST_VARIABLES = 100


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
        if self.d == 1:  # A lone parameter has no axis of its own.
            mean, upper = squeezed(np.atleast_1d(mean)), upper[..., 0]
        return super().__call__(mean, upper)

    def _state(self) -> Atlas:
        from sympy import Gt, Rational, log, pi, symbols

        from dualflat.spaces.chart import Chart, Variable, pick, vector
        from dualflat.spaces.numeric.functions import Total

        d, (i, j) = self.d, np.triu_indices(self.d)
        names = [f"cov_{a + 1}_{b + 1}" for a, b in zip(i, j, strict=True)]
        mean, x, t1, e1 = (vector(stem, d, 1) for stem in ("mean", "x", "theta", "eta"))
        t2, e2 = (vector(stem, len(names), d + 1) for stem in ("theta", "eta"))
        cov = Variable(symbols(names, real=True))
        # θ pairs with each product xᵢxⱼ once, so an entry off the diagonal counts twice.
        weights = pick(i == j, -1, Rational(-1, 2))
        constant, half = d * log(2 * pi) / 2, Rational(d, 2)

        def outer(v: Any) -> Any:
            return pick(i, v) * pick(j, v)

        def by_moments(variables: list[Any], mean: Any, cov: Any, **formulas: Any) -> Chart:
            swept, pivots = sweep(d, cov, mean), sweep(d, cov, mean, invert=False).pivots
            entropy = Total(log(pivots)) / 2 + constant + half
            return Chart(
                variables,
                [Gt(pivots, 0, evaluate=False)],
                theta=[swept.solution, weights * swept.inverse],
                psi=swept.form / 2 + Total(log(swept.pivots)) / 2 + constant,
                phi=-entropy,
                entropy=entropy,
                **formulas,
            )

        back, residual = sweep(d, t2 / weights, t1), sweep(d, cov, x - mean, invert=False)
        log_volume = constant - Total(log(back.pivots)) / 2
        return Atlas(
            params=by_moments([mean, cov], mean, cov, eta=[mean, cov + outer(mean)]),
            eta=by_moments([e1, e2], e1, e2 - outer(e1), params=[e1, e2 - outer(e1)]),
            theta=Chart(
                [t1, t2],
                [Gt(back.pivots, 0, evaluate=False)],
                params=[back.solution, back.inverse],
                eta=[back.solution, back.inverse + outer(back.solution)],
                psi=back.form / 2 + log_volume,
                phi=-log_volume - half,
            ),
            x=Chart(
                [x],
                eta=[x, outer(x)],
                carrier=0,
                log_density=-(residual.form + Total(log(residual.pivots))) / 2 - constant,
            ),
        )

    def _summary(self) -> dict[str, Any]:
        from sympy import Determinant, MatrixSymbol, Rational, Trace, log, pi

        if self.d <= 2:
            return {}
        mu, t1, e1 = (MatrixSymbol(name, self.d, 1) for name in ("mu", "theta", "eta"))
        cov, t2, e2 = (MatrixSymbol(name, self.d, self.d) for name in ("Sigma", "Theta", "H"))
        det, half = Determinant, Rational(self.d, 2)
        return {
            "θ": (cov.I * mu, -cov.I / 2),
            "η": (mu, cov + mu * mu.T),
            "ψ(θ)": half * log(pi) - Trace(t1.T * t2.I * t1) / 4 - log(det(-t2)) / 2,
            "φ(η)": -half * (log(2 * pi) + 1) - log(det(e2 - e1 * e1.T)) / 2,
            "η(θ)": (-t2.I * t1 / 2, t2.I * t1 * t1.T * t2.I / 4 - t2.I / 2),
            "θ(η)": ((e2 - e1 * e1.T).I * e1, -(e2 - e1 * e1.T).I / 2),
        }

    def matrix(self, triangle: Any) -> Any:
        """Symmetric matrices (..., d, d) from upper triangles, such as ``params[..., d:]``."""
        return np.asarray(triangle)[..., positions(self.d)]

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

    def _closed_kl(self, p: Array, q: Array) -> Array:
        d, at = self.d, self.d + positions(self.d)
        return vouched(*cholesky.normal_kl(p[:d] - q[:d], p[at], q[at]))

    def _fit(self, x: Array, groups: Groups) -> Array:
        (mean, deviations), (i, j) = groups.centred(x), np.triu_indices(self.d)
        return np.hstack([mean, groups.mean(deviations, lambda rows: (rows.T[i] * rows.T[j]).T)])

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        mean, root = params[..., : self.d], np.linalg.cholesky(self.matrix(params[..., self.d :]))
        return mean + (root @ random.normal(size=(*mean.shape, 1)))[..., 0]

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"mean": params[: self.d], "cov": self.matrix(params[self.d :])}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(given["mean"], given["cov"])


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
    from sympy import factor, log, logcombine

    if formula.is_Relational:
        return formula.func(factor(formula.lhs), 0, evaluate=False)
    rational, logs = formula.as_independent(log, as_Add=True)
    constant, rational = rational.as_coeff_Add()
    joined = logcombine(2 * logs, force=True).replace(log, lambda x: log(factor(x)))
    return constant + factor(rational) + joined / 2
