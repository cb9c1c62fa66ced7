"""Exponential families: stated spaces whose points are distributions."""

from __future__ import annotations

import functools
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import sympy
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, real_array
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces import accuracy
from dualflat.spaces.density import Density, Groups
from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, ROUNDING, Arithmetic, to_balls
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array, Points
from dualflat.spaces.stated import Stated
from dualflat.spaces.tracing import BLOCK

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
        mean = groups.mean(self.density._statistics(x))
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
        return FamilyDensity(self)

    def _width(self, quantity: str, coords: str) -> int:
        return 1 if quantity == "entropy" else super()._width(quantity, coords)


class FamilyDensity(Density):
    """The density of a family, run from the formulas in its atlas."""

    space: Family

    def __init__(self, family: Family) -> None:
        self.space, self._chart = family, family._atlas.charts["x"]
        self.symbols = self._chart.symbols
        self.discrete = (family._discrete,) * len(self.symbols)
        self.statistics = family._formula("eta", "x")
        (self.carrier,) = family._formula("carrier", "x")
        self.support = family._formula("domain", "x")

    def _supported(self, x: Array) -> NDArray[np.bool_]:
        good: Any = np.ones(x.size // self.width, dtype=bool)
        for margin, closed in zip(self._columns(x, "domain"), self._chart.closed, strict=True):
            good &= margin >= 0 if closed else margin > 0
        good = good.reshape(x.shape[:-1])
        return good & (x == np.floor(x)).all(axis=-1) if self.space._discrete else good

    def _statistics(self, x: Array) -> Array:
        return self._columns(x, "eta").T

    @np.errstate(all="ignore")
    def _columns(self, x: Array, quantity: str) -> Array:
        columns = Traced(x.reshape(-1, self.width).T)
        return self.space._evaluate((quantity,), "x", columns, FLOATS)[0].value

    def _fit(self, x: Array, groups: Groups) -> Array:
        return self.space._fit(x, groups)

    def _log_density(self, points: Points, x: Array) -> Array:
        result = np.empty(len(x))

        @np.errstate(all="ignore")
        def fill(block: slice) -> None:
            error = 0.0 if self.space._cancels or self.space._discrete else None
            params, rows = (Traced(a[block].T.copy(), error) for a in (points.values, x))
            value, bound, _ = self._run(params, rows, FLOATS)
            if bound is not None:
                value = np.where(bound > 1e-11 * (1 + np.abs(value)), np.nan, value)
            result[block] = value[0]

        parallel_for(fill, blocks(len(x), BLOCK // points.values.shape[1]))
        if (rows := np.flatnonzero(np.isnan(result))).size:
            result[rows] = accuracy.settle(self._in_balls, points[rows], extra=x[rows])[0]
        return result

    def _in_balls(self, points: accuracy.Lifted, x: Array) -> Any:
        (params,) = accuracy.lift(points, ("params",))
        return self._run(Traced(params), Traced(to_balls(x.T)), BALLS).value

    def _run(self, params: Traced, x: Traced, arithmetic: Arithmetic) -> Traced:
        inputs = self.space._atlas.charts["params"].split(params) + self._chart.split(x)
        return _log_density_program(self.space._atlas)(inputs, arithmetic)[0]

    def sample(self, points: Points, random: np.random.Generator) -> NDArray[Any]:
        """One draw for each point."""
        draws = np.asarray(self.space._sample(random, points.params))
        return draws.reshape(points.shape + (self.width,) * (self.width > 1))[()]

    def entropy(self, points: Points) -> Array:
        """See `Points.entropy`."""
        return self.space._entropy(points)[()]

    def to_scipy(self, points: Points) -> Any:
        """See `Points.to_scipy`."""
        from scipy import stats

        name = self.space._scipy_name
        if points.ndim and name in ("multivariate_normal", "dirichlet"):
            raise InputError(
                "points", f"scipy.stats.{name} holds one distribution: index one point"
            )
        return getattr(stats, name)(**self.space._to_scipy(points.params))

    def from_scipy(self, distribution: Any) -> Points:
        """See `Space.from_scipy`."""
        family, name = self.space, self.space._scipy_name
        wrong = f"is not a frozen scipy.stats.{name} that lies in {family!r}"
        if getattr(getattr(distribution, "dist", None), "name", None) == name:
            order = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
            given = (
                _DEFAULTS | dict(zip(order, distribution.args, strict=False)) | distribution.kwds
            )
        elif type(distribution).__name__ == f"{name}_frozen":
            keys = family._to_scipy(family.anchor.params)
            given = _DEFAULTS | {key: getattr(distribution, key) for key in keys}
        else:
            raise InputError("distribution", wrong)
        points = family._from_scipy({key: np.asarray(value) for key, value in given.items()})
        for key, value in (_DEFAULTS | family._to_scipy(points.params)).items():
            if not np.allclose(value, given[key], rtol=1e-12, atol=0):
                raise InputError("distribution", f"{wrong}: its {key} is {given[key]}")
        return points


_DEFAULTS = {"loc": 0, "scale": 1}


@functools.lru_cache(maxsize=256)
def _log_density_program(atlas: Any) -> Program:
    params, x = atlas.charts["params"], atlas.charts["x"]
    formula = x.formulas.get("log_density") or [
        x.formulas["carrier"][0]
        + atlas.pairing(x.formulas["eta"], "params")
        - atlas.expressions("psi", "params")[0]
    ]
    return Program(params.variables + x.variables, formula)


def squeezed(array: Array) -> Array:
    """Drop the last axis if it has one entry, as scalar observations do."""
    return array[..., 0] if array.shape[-1] == 1 else array


def positive_number(value: Any, argument: str) -> Any:
    """Check a family's fixed parameter, and give it as the SymPy rational that it is exactly."""
    number = real_array(value, argument)
    if number.ndim or not 0 < number < np.inf:
        raise InputError(argument, f"must be one positive, finite number, but is {value!r}")
    return sympy.Rational(float(number))
