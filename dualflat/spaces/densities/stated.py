"""The density of a family, run from the formulas in its atlas."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError
from dualflat.runtime.memory import remembered
from dualflat.spaces import accuracy
from dualflat.spaces.densities.density import Density
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, Arithmetic, to_balls
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.steps import Steps
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array, Points
from dualflat.spaces.tracing import in_blocks

if TYPE_CHECKING:
    from dualflat.spaces.family import Family


class FamilyDensity(Density):
    """Its chart `x` states the support, the statistics and the carrier."""

    space: Family

    def __init__(self, family: Family) -> None:
        self.space, self._outline = family, family._programs.outlines["x"]
        self.names = self._outline.names
        self.discrete = (family._discrete,) * len(self.names)

    @property
    def symbols(self) -> tuple[Any, ...]:
        """The entries of one observation x, as SymPy symbols."""
        return self.space.symbols("x")

    def _formula(self, quantity: str) -> tuple[Any, ...]:
        return self.space._formula(quantity, "x")

    def _supported(self, x: Array) -> NDArray[np.bool_]:
        good: Any = np.ones(x.size // self.width, dtype=bool)
        for margin, closed in zip(self._columns(x, "domain"), self._outline.closed, strict=True):
            good &= margin >= 0 if closed else margin > 0
        if self.space._discrete and not (whole := x == np.floor(x)).all():
            good &= whole.all(axis=-1).ravel()
        return good.reshape(x.shape[:-1])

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

        repeated = not points.values.strides[0]

        def fill(block: slice) -> None:
            error = 0.0 if self.space._cancels or self.space._discrete else None
            own = points.values[:1] if repeated else points.values[block]
            params, rows = (Traced(a.T.copy(), error) for a in (own, x[block]))
            value, bound, _ = self._run(params, rows, FLOATS)
            if bound is not None:
                value = np.where(bound > 1e-11 * (1 + np.abs(value)), np.nan, value)
            result[block] = value[0]

        in_blocks(fill, *points.values.shape)
        if (rows := np.flatnonzero(np.isnan(result))).size:
            result[rows] = accuracy.settle(self._in_balls, points[rows], extra=x[rows])[0]
        return result

    def _in_balls(self, points: accuracy.Lifted, x: Array) -> Any:
        (params,) = accuracy.lift(points, ("params",))
        return self._run(Traced(params), Traced(to_balls(x.T)), BALLS).value

    def _run(self, params: Traced, x: Traced, arithmetic: Arithmetic) -> Traced:
        inputs = self.space._programs.outlines["params"].split(params) + self._outline.split(x)
        return self._program(inputs, arithmetic)[0]

    @functools.cached_property
    def _program(self) -> Program:
        return Program(_log_density_steps(self.space))

    def sample(self, params: Array, random: np.random.Generator) -> NDArray[Any]:
        """One draw for each row of parameters."""
        draws = np.asarray(self.space._sample(random, params))
        return draws.reshape(params.shape[:-1] + (self.width,) * (self.width > 1))[()]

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
            given = frozen_arguments(distribution)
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


def frozen_arguments(frozen: Any) -> dict[str, Any]:
    """The shapes, loc and scale of a frozen ``scipy.stats`` distribution, in order."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), *_DEFAULTS]
    given = _DEFAULTS | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return {name: given[name] for name in names}


@remembered
def _log_density_steps(family: Family) -> Steps:
    from dualflat.spaces.numeric.translation import translate

    atlas: Any = family._atlas
    params, x = atlas.charts["params"], atlas.charts["x"]
    formula = x.formulas.get("log_density") or [
        x.formulas["carrier"][0]
        + atlas.pairing(x.formulas["eta"], "params")
        - atlas.expressions("psi", "params")[0]
    ]
    return translate(params.variables + x.variables, formula)
