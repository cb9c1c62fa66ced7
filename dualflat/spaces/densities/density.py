"""The distributions behind a space's points."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, first_row, real_array
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.points import Array, Points

if TYPE_CHECKING:
    from dualflat.spaces.space import Space


class Density(ABC):
    """Densities exp(C(x) + θ·F(x) − ψ(θ)), one for each point of `space`.

    Attributes
    ----------
    names : tuple of str
        The entries of one observation x.
    discrete : tuple of bool
        Which entries of an observation are whole numbers.
    """

    space: Space
    names: tuple[str, ...]
    discrete: tuple[bool, ...]

    @property
    def width(self) -> int:
        """The numbers in one observation. With one, arrays of observations have no last axis."""
        return len(self.discrete)

    @property
    @abstractmethod
    def symbols(self) -> tuple[Any, ...]:
        """The entries of one observation x, as SymPy symbols."""

    @functools.cached_property
    def statistics(self) -> tuple[Any, ...]:
        """F(x), as SymPy expressions."""
        return self._formula("eta")

    @functools.cached_property
    def carrier(self) -> Any:
        """C(x), as a SymPy expression."""
        return sum(self._formula("carrier"))

    @functools.cached_property
    def support(self) -> tuple[Any, ...]:
        """The SymPy inequalities that an observation satisfies."""
        return self._formula("domain")

    @abstractmethod
    def _formula(self, quantity: str) -> tuple[Any, ...]:
        """The entries of "eta" or "domain" in `symbols`, or the terms of "carrier"."""

    @abstractmethod
    def _supported(self, x: Array) -> NDArray[np.bool_]:
        """Which rows of (..., width) can be observed."""

    @abstractmethod
    def _statistics(self, x: Array) -> Array:
        """F at the rows of (n, width)."""

    @abstractmethod
    def _fit(self, x: Array, groups: Groups) -> Array:
        """The parameters of each group, not finite where there is no maximum."""

    @abstractmethod
    def _log_density(self, points: Points, x: Array) -> Array:
        """The log density of n points at n rows that are in the support."""

    @abstractmethod
    def sample(self, params: Array, random: np.random.Generator) -> NDArray[Any]:
        """One draw for each row of parameters."""

    @abstractmethod
    def entropy(self, points: Points) -> Array:
        """See `Points.entropy`."""

    @abstractmethod
    def to_scipy(self, points: Points) -> Any:
        """See `Points.to_scipy`."""

    @abstractmethod
    def from_scipy(self, distribution: Any) -> Points:
        """See `Space.from_scipy`."""

    def read(self, observations: Any) -> Array:
        """A list of observations as a checked array (n, width)."""
        return self._checked(real_array(observations, "observations"))

    def _checked(self, x: Array) -> Array:
        x = x[:, None] if self.width == 1 and x.ndim == 1 else x
        if x.ndim != 2 or x.shape[1] != self.width or not len(x):
            need = "(n,)" if self.width == 1 else f"(n, {self.width})"
            raise InputError("observations", f"need the shape {need} with n > 0, not {x.shape}")
        if not (finite := np.isfinite(x)).all():
            self._refuse(x, finite.all(axis=1), lambda: "is not finite")
        self._refuse(x, self._supported(x), self._describe_support)
        return x

    def sufficient(self, observations: Any) -> Array:
        """F(x) for a list of observations, shape (n, d). Its mean is η of the fit."""
        return self._statistics(self.read(observations))

    def fit(self, observations: Any, weights: Any, groups: Any) -> Points:
        """See `Space.fit`."""
        x = self._checked(_unchanged(observations))
        grouped = Groups(len(x), weights, groups)
        with np.errstate(all="ignore"):
            params = self._fit(x, grouped)
        try:
            fits = self.space.points(params)
        except InputError as error:
            cause = f"vary too little{grouped.describe(error.row)} for a fit in {self.space!r}"
            raise InputError("observations", f"{cause}: the likelihood has no maximum") from None
        return fits[0] if groups is None else fits

    def log_density(self, points: Points, observations: Any) -> Array:
        """See `Points.log_density`."""
        x = _unchanged(observations)
        x = x[..., None] if self.width == 1 else x
        try:
            shape = np.broadcast_shapes(points.shape, x.shape[:-1])
            if x.shape[-1:] != (self.width,):
                raise ValueError
        except ValueError:
            cause = f"need {self.width} numbers each, and a shape that broadcasts to {points.shape}"
            raise InputError("observations", f"{cause}, not {np.shape(observations)}") from None
        inside = self._supported(x)
        if not (finite := np.isfinite(x)).all():
            if (missing := np.isnan(x)).any():
                raise InputError("observations", "is NaN", first_row(missing.any(axis=-1)))
            inside = inside & finite.all(axis=-1)
        points, x = (
            points.to("params").broadcast_to(shape),
            np.broadcast_to(x, (*shape, self.width)),
        )
        if inside.all():
            flat = self._log_density(points.reshape(-1), x.reshape(-1, self.width))
            return flat.reshape(shape)[()]
        result, inside = np.full(shape, -np.inf), np.broadcast_to(inside, shape)
        result[inside] = self._log_density(points[inside], x[inside])
        return result[()]

    def _describe_support(self) -> str:
        whole = "whole numbers" + ("" if all(self.discrete) else " for its counts")
        needs = [whole] * any(self.discrete) + [str(rule) for rule in self.support[:4]]
        return f"cannot be observed in {self.space!r}, which needs {', '.join(needs)}"

    @staticmethod
    def _refuse(x: Array, good: Any, cause: Callable[[], str]) -> None:
        if not good.all():
            row = first_row(~good)
            raise InputError("observations", f"{x[row].squeeze().tolist()} {cause()}", row)


def _unchanged(observations: Any) -> Array:
    """The observations as floats. An array that needs no conversion is not copied, but guarded."""
    ready = type(observations) is np.ndarray and observations.dtype == np.float64
    if ready and observations.flags.c_contiguous:
        return np.broadcast_to(observations, observations.shape)
    return real_array(observations, "observations")
