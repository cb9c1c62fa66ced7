"""Exponential families: stated spaces whose points are distributions."""

from __future__ import annotations

import functools
from abc import abstractmethod
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from dualflat.runtime.errors import InputError, real_array
from dualflat.spaces import accuracy
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.densities.stated import FamilyDensity
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Stated

# The bound on a fit's relative error past which it is computed again.
_FIT = 1e-7


class Family(Stated):
    """An exponential family.

    Its atlas has a fourth chart, `x`, for one observation. That chart's domain is the support, and
    it states the statistics as `eta`, the `carrier`, and optionally a `log_density` that cancels
    less than C + θ·F − ψ. The chart of parameters states the `entropy`.
    """

    _discrete: ClassVar[bool] = False
    _scipy_name: ClassVar[str]
    regular = True

    @abstractmethod
    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        """One draw for each row of `params`."""

    @abstractmethod
    def _to_scipy(self, params: Array) -> dict[str, Any]:
        """SciPy's arguments for these parameters."""

    @abstractmethod
    def _from_scipy(self, given: dict[str, Any]) -> Points:
        """The points for SciPy's arguments. Those it ignores are checked by converting back."""

    def _fit(self, x: Array, groups: Groups) -> Array:
        """The parameters at the mean of the statistics."""
        mean = groups.mean(x, self.density._statistics)
        if not self._iterates("eta"):
            return self.convert(mean, "eta", "params")
        params, error, _ = self.trace(mean, "eta", ("params",), error=ROUNDING * np.abs(mean))[0]
        # Close observations have their mean so near the edge that its rounding shows in the fit.
        for group in np.flatnonzero(~(error.max(axis=1) <= _FIT * np.abs(params).max(axis=1))):
            params[group] = self._fit_in_balls(*groups.members(x, group))
        return params

    def _fit_in_balls(self, x: Array, weights: Array) -> Any:
        if (x == x[0]).all():
            return np.nan

        def compute(_: Any) -> Any:
            (statistics,) = self._evaluate(("eta",), "x", Traced(to_balls(x.T)), BALLS)
            mean = statistics.value @ weights / to_balls(weights).sum()
            return self._evaluate(("params",), "eta", Traced(mean[:, None]), BALLS)[0].value

        return refine.rounded(compute, 1)[:, 0]

    def _entropy(self, points: Points) -> Array:
        return accuracy.derive(points.to("params"), "entropy")[..., 0]

    @functools.cached_property
    def density(self) -> FamilyDensity:
        """The distributions behind the points: observations, statistics, fitting and sampling."""
        return _shared_density(self)

    def _width(self, quantity: str, coords: str) -> int:
        return 1 if quantity == "entropy" else super()._width(quantity, coords)


# Equal families share it, as they do their atlas.
_shared_density = functools.lru_cache(maxsize=256)(FamilyDensity)


def squeezed(array: Array) -> Array:
    """Drop the last axis if it has one entry, as scalar observations do."""
    return array[..., 0] if array.shape[-1] == 1 else array


def positive_number(value: Any, argument: str) -> Fraction:
    """Check a family's fixed parameter, and give it as the fraction that it is exactly."""
    number = real_array(value, argument)
    if number.ndim or not 0 < number < np.inf:
        raise InputError(argument, f"must be one positive, finite number, but is {value!r}")
    return Fraction(float(number))
