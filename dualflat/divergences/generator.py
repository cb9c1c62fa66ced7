"""A user's own g, carried to ratios at which it would overflow or cancel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from dualflat.divergences.kinds import NEAR, FDivergence
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

# The log ratios up to which g is tried, and the half-width of the fit around t = 1.
_REACHES = (640.0, 320.0, 160.0, 80.0, 40.0, 20.0, 10.0, 5.0)
_FIT = 1 / 8


class Generator(FDivergence):
    """The integral of q·g(p/q) for any function or SymPy expression g, convex or not."""

    smooth = False

    @np.errstate(all="ignore")
    def __init__(self, g: Any) -> None:
        self.name, self._g = _read(g)
        probes = np.exp(np.linspace(-3, 3, 25))
        if not np.isfinite(values := self._g(probes)).all():
            cause = (
                f"g must be finite for t > 0, but g({probes[~np.isfinite(values)][0]:.3g}) is not"
            )
            raise InputError("name", cause)
        self._size = np.abs(values[10:15]).max()
        # g and t·g(1/t) give the same divergence if they differ by a multiple of t − 1.
        gap = values - probes * values[::-1]
        line = gap[-1] * (probes - 1) / (probes[-1] - 1)
        self.symmetric = bool(np.abs(gap - line).max() <= 1e-12 * np.abs(values).max())
        self._slope, self._series = self._near_one()
        self._ends = [_End(lambda s, sign=sign: self._bounded(sign * s)) for sign in (-1, 1)]  # type: ignore[misc]

    def _near_one(self) -> tuple[float, Any]:
        """g′(1) and the Taylor coefficients after it, if g is smooth at 1 and vanishes there."""
        x = (1 + _FIT * np.cos(np.linspace(0, np.pi, 41))) - 1
        values = self._g(1 + x)
        fit = np.polynomial.Chebyshev.fit(x, values, 13)
        if self._g(np.ones(1))[0] or np.abs(fit(x) - values).max() > 1e-14 * self._size:
            return 0.0, None
        taylor = np.pad(fit.convert(kind=np.polynomial.Polynomial).coef, (0, 14))
        # Where g is flatter than a parabola, the fit's rounding would swamp it.
        return taylor[1], taylor[6:1:-1] if abs(taylor[2]) > 1e-3 * self._size else None

    def _bounded(self, r: Array) -> Array:
        """g(t) / max(t, 1) at t = exp(r)."""
        t = np.exp(r)
        return self._g(t) / np.maximum(t, 1)

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        low, high = self._ends
        within = np.clip(r, -low.reach, high.reach)
        shift, factor = np.zeros(r.shape), self._bounded(within)
        for end, distance in ((low, -r), (high, r)):
            if (far := distance > end.reach).any():
                shift[far], factor[far] = end.beyond(distance[far])
        if self._series is not None:
            # The tangent at 1 integrates to 0, but would cancel against the rest for close pairs.
            t = np.exp(within)
            factor -= self._slope * (t - 1) / np.maximum(t, 1) * np.exp(-shift)
            x = np.expm1(r[near := np.abs(r) < NEAR])
            factor[near] = x * x * np.polyval(self._series, x) / np.maximum(1 + x, 1)
        return shift, factor

    def doubt(self, r: Array) -> Array | None:
        """See `FDivergence.doubt`."""
        low, high = self._ends
        if not (low.misfit or high.misfit):
            return None
        doubt = np.where(r < -low.reach, low.misfit, np.where(r > high.reach, high.misfit, 0))
        return np.where(np.isinf(r), doubt * np.where(r < 0, low.bounded, high.bounded), doubt)

    def rounding(self, total: Array, mass: Array) -> Array:
        """See `FDivergence.rounding`."""
        return (
            super().rounding(total, mass) if self._series is not None else 4e-15 * self._size * mass
        )


class _End:
    """Continues h(s) past its `reach` as a + b·exp(κs), which includes constants and lines."""

    def __init__(self, h: Callable[[Array], Array]) -> None:
        for self.reach in _REACHES:
            values = h(self.reach * np.array([0.25, 0.5, 0.75, 1]))
            if (np.abs(values) < 1e300).all() and (
                values.all() or not values[1:].any() or self.reach < 50
            ):
                break
        self.last, steps = values[-1], np.diff(values)
        flat = abs(steps[2]) <= 1e-13 * abs(self.last)
        self.step = 0.0 if flat else steps[2]
        self.rate = -1.0 if flat else np.log(steps[2] / steps[1])
        self.misfit = 0.0
        if not flat and not abs(np.log(steps[1] / steps[0]) - self.rate) < 1e-9:
            self.misfit, self.rate = 1.0, np.nan_to_num(self.rate, nan=0, posinf=0, neginf=0)
        self.rate = 0.0 if abs(self.rate) < 1e-9 else self.rate
        self.bounded = self.rate < 0
        # A pure power keeps its relative accuracy only if its limit is exactly 0.
        self.rest = self.step / -np.expm1(-self.rate) if self.rate else 0.0
        self.level = self.last - self.rest
        self.level *= abs(self.level) > 1e-9 * abs(self.last)

    def beyond(self, s: Array) -> tuple[Array, Array]:
        """h(s) as exp(shift) · factor."""
        count = (s - self.reach) / (self.reach / 4)
        if not self.rate:
            return np.zeros(s.shape), self.last + self.step * count
        power = self.rate * count
        if self.rate < 0 and self.level:
            return np.zeros(s.shape), self.level + self.rest * np.exp(power)
        endless = power == np.inf
        factor = self.rest + (self.level * np.exp(-power) if self.level else np.zeros(s.shape))
        return np.where(endless, 0, np.maximum(power, -1e300)), np.where(
            endless, np.inf * self.rest, factor
        )


def _read(g: Any) -> tuple[str, Callable[[Array], Array]]:
    """A name for g, and g as a function of arrays."""
    if isinstance(g, sympy.Basic) and callable(g) and not g.is_Symbol:
        g = g(sympy.Symbol("t", positive=True))
    if isinstance(g, sympy.Expr):
        if len(g.free_symbols) != 1:
            raise InputError("name", f"g must have one symbol, but {g} has {len(g.free_symbols)}")
        name, g = (
            f"g = {g}",
            sympy.lambdify(list(g.free_symbols), g, ["scipy", "numpy"], cse=True, dummify=True),
        )
    else:
        name = getattr(g, "__name__", "g").replace("<lambda>", "g")
    return name, elementwise(g, 1)


def elementwise(function: Callable[..., Any], arity: int) -> Callable[..., Array]:
    """A function of arrays, from one that may take only single numbers."""

    def guarded(*numbers: float) -> float:
        try:
            return float(function(*numbers))
        except (OverflowError, ZeroDivisionError, ValueError):
            return np.nan

    try:
        takes_arrays = np.shape(function(*[np.array([[0.5, 2.0]])] * arity)) == (1, 2)
    except (TypeError, ValueError, AttributeError):
        takes_arrays = False
    if takes_arrays:
        return lambda *arrays: np.array(function(*arrays), dtype=float)
    return np.vectorize(guarded, otypes=[float])
