"""A user's own g, carried to ratios at which it would overflow or cancel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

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
            factor -= self._slope * (t - 1) / np.maximum(t, 1) * np.exp(-np.maximum(shift, -700))
            x = np.expm1(r[near := np.abs(r) < NEAR])
            factor[near] = x * x * np.polyval(self._series, x) / np.maximum(1 + x, 1)
        return shift, factor

    def doubt(self, r: Array) -> Array | None:
        """See `FDivergence.doubt`."""
        low, high = self._ends
        if not (low.misfit or high.misfit):
            return None
        doubt = np.full(r.shape, -np.inf)
        for end, distance in ((low, -r), (high, r)):
            if end.misfit and (far := distance > end.reach).any():
                shift, factor = end.beyond(distance[far])
                change = shift + np.log(
                    np.abs(factor - end.last * np.exp(-np.maximum(shift, -700)))
                )
                doubt[far] = np.where(np.isinf(factor), -np.inf, change)
        return doubt

    def rounding(self, total: Array, mass: Array) -> Array:
        """See `FDivergence.rounding`."""
        return (
            super().rounding(total, mass) if self._series is not None else 4e-15 * self._size * mass
        )


class _End:
    """Continues h(s) past its `reach`, as a + b·exp(κs) or as a polynomial of degree up to two.

    If h follows neither, it is a `misfit`, and what the continuation adds is in doubt.
    """

    def __init__(self, h: Callable[[Array], Array]) -> None:
        for reach in _REACHES:
            values = h(reach * np.array([0.25, 0.5, 0.75, 1]))
            underflows = values[1:].any() and not values.all() and reach > 50
            if (np.abs(values) < 1e300).all() and not underflows:
                break
        self.reach, self.last = reach, values[-1]
        noise = 1e-12 * abs(self.last)
        steps, bends = np.diff(values), np.diff(values, 2)
        self.step, self.bend = (x[-1] * (abs(x[-1]) > noise) for x in (steps, bends))
        self.rate, self.misfit = 0.0, False
        if self.step and not abs(bends[1] - bends[0]) <= noise:
            earlier, rate = np.log(steps[1:] / steps[:-1])
            self.misfit = not abs(rate - earlier) < 1e-9
            self.rate = rate if np.isfinite(rate) else 0.0

    def beyond(self, s: Array) -> tuple[Array, Array]:
        """h(s) as exp(shift) · factor."""
        count, zero = (s - self.reach) / (self.reach / 4), np.zeros(s.shape)
        if not self.step:
            return zero, zero + self.last
        if not self.rate:
            slope = self.step + (self.bend * (count + 1) / 2 if self.bend else 0)
            return zero, self.last + count * slope
        power, rest = self.rate * count, self.step / -np.expm1(-self.rate)
        # A pure power keeps its relative accuracy only if its constant is exactly 0.
        level = (self.last - rest) * (abs(self.last - rest) > 1e-9 * abs(self.last))
        if self.rate < 0 and level:
            return zero, level + rest * np.exp(power)
        endless, factor = power == np.inf, rest + level * np.exp(-np.abs(power))
        return np.where(endless, 0, power), np.where(endless, np.inf * rest, factor)


def is_formula(g: Any) -> bool:
    """Whether this is a SymPy expression, told without importing SymPy."""
    return hasattr(g, "as_expr") and not isinstance(g, type)


def _read(g: Any) -> tuple[str, Callable[[Array], Array]]:
    """A name for g, and g as a function of arrays."""
    if not is_formula(g):
        return getattr(g, "__name__", "g").replace("<lambda>", "g"), elementwise(g, 1)
    import sympy

    if callable(g) and not g.is_Symbol:
        g = g(sympy.Symbol("t", positive=True))
    if len(g.free_symbols) != 1:
        raise InputError("name", f"g must have one symbol, but {g} has {len(g.free_symbols)}")
    function = sympy.lambdify(list(g.free_symbols), g, ["scipy", "numpy"], cse=True, dummify=True)
    return f"g = {g}", elementwise(function, 1)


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
