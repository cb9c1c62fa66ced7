"""Distributions of one number: SciPy's frozen ones and random variables, and lists of atoms."""

from __future__ import annotations

import functools
from abc import abstractmethod
from typing import Any

import numpy as np

from dualflat.divergences.laws.law import OVERFLOWED, Landmarks, Law, Place, Rows, drawn, mark_lost
from dualflat.runtime.errors import InputError, first_row
from dualflat.spaces.points import Array


class Univariate(Law):
    """`loc + scale · z` for a standard variable z that is supported from `low` to `high`."""

    loc: Array
    scale: Array
    low: Array
    high: Array

    @abstractmethod
    def _log_density(self, rows: Rows, z: Array) -> Array:
        """That of z, shape (nodes, n)."""

    @abstractmethod
    def _quantiles(self, rows: Rows, levels: Array) -> Array:
        """Those of z, shape (levels, n)."""

    def check(self, argument: str) -> None:
        """Refuse parameters that SciPy would answer with NaN."""
        good = (self.low <= self.high) & np.isfinite(self.loc + self.scale) & (self.scale > 0)
        if not good.all():
            row = first_row(~good.reshape(self.shape))
            raise InputError(argument, "has parameters outside its distribution's domain", row)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        z = x.about(self.loc[rows, None])[..., 0] / self.scale[rows]
        inside = (z >= self.low[rows]) & (z <= self.high[rows])
        log = self._log_density(rows, np.where(inside, z, self._centre[0][rows]))
        return mark_lost(log - np.log(self.scale[rows]), inside)

    @functools.cached_property
    def _centre(self) -> tuple[Array, Array]:
        """The median of z and a spread, which is 0 if the density is singular there."""
        rows = np.arange(self.size)
        lower, median, upper = self._quantiles(rows, np.array([0.25, 0.5, 0.75]))
        regular = np.isfinite(self._log_density(rows, median[None])[0])
        return median, np.where(regular, (upper - lower) / 1.35, 0)

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        median, spread = self._centre
        offset = np.column_stack([self.low, median, self.high])[rows] * self.scale[rows, None]
        scale = (spread * self.scale)[rows, None] * [0, 1, 0]
        return Landmarks.of(self.loc[rows, None], offset, scale, np.abs(offset))

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        return drawn(self._quantiles(np.array([row]), cube[:, 0]) * self.scale[row], self.loc[row])


class Frozen(Univariate):
    """A distribution such as ``stats.t``, with its shapes and then loc and scale as `arguments`."""

    def __init__(self, family: Any, arguments: list[Any]) -> None:
        from scipy import stats

        columns = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in arguments))
        self.family, self.shape = family, columns[0].shape
        self.columns = columns
        *self.shapes, self.loc, self.scale = (column.ravel() for column in columns)
        self.discrete = (isinstance(family, stats.rv_discrete),)
        self.low, self.high = (np.broadcast_to(x, self.size) for x in family.support(*self.shapes))
        parent, method = (
            (stats.rv_discrete, "_logpmf") if self.discrete[0] else (stats.rv_continuous, "_logpdf")
        )
        if getattr(type(family), method) is not getattr(parent, method):
            self.depth = OVERFLOWED

    def _log_density(self, rows: Rows, z: Array) -> Array:
        if self.family.name == "laplace":  # SciPy takes the logarithm of the density.
            return -np.abs(z) - np.log(2)
        log = self.family.logpmf if self.discrete[0] else self.family.logpdf
        return log(z, *(shape[rows] for shape in self.shapes))

    def _quantiles(self, rows: Rows, levels: Array) -> Array:
        values = self.family.ppf(levels[:, None], *(shape[rows] for shape in self.shapes))
        return np.broadcast_to(values, (len(levels), len(rows)))


class Circular(Frozen):
    """Von Mises distributions on [−π, π]. SciPy repeats their density along the whole line."""

    def __init__(self, family: Any, arguments: list[Any]) -> None:
        super().__init__(family, arguments)
        self.direction = np.angle(np.exp(1j * self.loc / self.scale))
        self.loc, self.high = np.zeros(self.size), np.full(self.size, np.pi)
        self.low = -self.high

    @property
    def _centre(self) -> tuple[Array, Array]:
        return self.direction, 1 / np.sqrt(1 + self.shapes[0])

    def _log_density(self, rows: Rows, z: Array) -> Array:
        return super()._log_density(rows, z - self.direction[rows])

    def _quantiles(self, rows: Rows, levels: Array) -> Array:
        return np.angle(np.exp(1j * (super()._quantiles(rows, levels) + self.direction[rows])))


class Histogram(Frozen):
    """A ``stats.rv_histogram``, whose empty bins really have no mass."""

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        return np.fmax(super().log_density(rows, x), -np.inf)


class Variable(Univariate):
    """One of the newer random variables, such as ``stats.Uniform(a=0, b=1)``."""

    depth = OVERFLOWED

    def __init__(self, variable: Any) -> None:
        low, high = np.broadcast_arrays(*variable.support())
        self.variable, self.shape = variable, low.shape
        self.low, self.high = low.astype(float).ravel(), high.astype(float).ravel()
        self.loc, self.scale = np.zeros(self.size), np.ones(self.size)
        self.discrete = (any(c.__name__ == "DiscreteDistribution" for c in type(variable).mro()),)

    def _log_density(self, rows: Rows, z: Array) -> Array:
        # A variable cannot be indexed, so each column is put under its own distribution.
        order = np.argsort(rows, kind="stable")
        rank = np.empty(len(rows), dtype=int)
        rank[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        table = np.full((len(z), rank.max(initial=0) + 1, self.size), np.nan)
        table[:, rank, rows] = z
        log = self.variable.logpmf if self.discrete[0] else self.variable.logpdf
        return log(table.reshape(-1, *self.shape)).reshape(table.shape)[:, rank, rows]

    def _quantiles(self, rows: Rows, levels: Array) -> Array:
        values = self.variable.icdf(levels.reshape(-1, *(1,) * len(self.shape)))
        return values.reshape(len(levels), -1)[:, rows]


class Atoms(Law):
    """Probabilities (..., m) on m increasing `values`."""

    discrete = (True,)

    def __init__(self, values: Array, probabilities: Array) -> None:
        self.values, self.shape = values, probabilities.shape[:-1]
        self.probabilities = probabilities.reshape(-1, len(values))

    def chances(self, rows: Rows, x: Array) -> Array:
        """The probabilities of any numbers."""
        index = np.minimum(np.searchsorted(self.values, x), len(self.values) - 1)
        return np.where(self.values[index] == x, self.probabilities[rows, index], 0.0)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        return np.log(self.chances(rows, x.about()[..., 0]))

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """One in each run of 32 integers that holds an atom: such runs are summed in full."""
        return Landmarks.of(np.zeros((len(rows), 1)), np.unique(self.values // 32 * 32), 0.0)

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        return drawn(
            self.values[np.searchsorted(np.cumsum(self.probabilities[row])[:-1], cube[:, :1])]
        )


class Vectors(Atoms):
    """Probabilities (..., m) of the outcomes 0 to m − 1."""

    def __init__(self, probabilities: Array) -> None:
        super().__init__(np.arange(probabilities.shape[-1], dtype=float), probabilities)


def frozen_law(family: Any, arguments: list[Any]) -> Frozen:
    """The law of a SciPy distribution with these shapes, loc and scale."""
    from scipy import stats

    if isinstance(family, stats.rv_histogram):
        return Histogram(family, arguments)
    return (Circular if family.name == "vonmises" else Frozen)(family, arguments)
