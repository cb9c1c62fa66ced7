"""The named f-divergences, each as an integrand that neither overflows nor cancels."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError, real_array
from dualflat.spaces.points import Array

# Stands in for an infinite log ratio, so that 0 · r is 0.
_HUGE = 1e300
_FLOOR = np.exp(-700.0)
# Below this log ratio the integrands are summed as series.
NEAR = 1e-3
# The error to expect in the difference of two log densities.
ROUNDED_RATIO = 1e-14


class FDivergence(ABC):
    """One f-divergence: a function of the integral of q·g(p/q).

    Attributes
    ----------
    name : str
        For titles and tables.
    symmetric : bool
        Whether p and q can be exchanged.
    """

    name: str
    symmetric: bool
    # Whether the integrand is smooth where p = q.
    smooth: bool = True
    # Whether the divergence is a logarithm of the integral, which may then be beyond floats.
    logarithmic: bool = False
    # Whether the integrand has the form q·g(p/q).
    invariant: bool = True

    @abstractmethod
    def terms(self, r: Array) -> tuple[Any, Array]:
        """Write q·g(p/q) as max(p, q) · exp(shift) · factor, given r = log(p/q)."""

    def integrand(self, log_p: Array, log_q: Array, r: Array) -> tuple[Array, Array]:
        """Write q·g(p/q) as exp(height) · factor."""
        shift, factor = self.terms(r)
        height = np.maximum(log_p, log_q)
        return (height + shift if np.ndim(shift) else height), factor

    def rounding(self, total: Array, mass: Array) -> Array:
        """The error of the integral that comes from rounding two nearly equal log densities."""
        return ROUNDED_RATIO * np.sqrt(total * mass)

    def doubt(self, r: Array) -> Array | None:
        """The logarithm of the error of `terms`, if that is anywhere above rounding."""
        return None

    def finish(self, scale: Any, total: Array) -> Array:
        """The divergence, from the integral exp(scale) · total."""
        return unscaled(scale, total)


@dataclass(frozen=True)
class Power(FDivergence):
    """`weight` times the α-divergence (∫ pᵅq¹⁻ᵅ − 1) / (α(α − 1)), which is KL at α = 1."""

    name: str
    alpha: float
    weight: float = 1.0

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        """Whether p and q can be exchanged."""
        return self.alpha == 0.5

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        alpha, r = (self.alpha, r) if self.alpha >= 0.5 else (1 - self.alpha, -r)
        rate, ratio = alpha - 1, np.clip(r, -_HUGE / alpha, _HUGE / alpha)
        # The integrand is (p·((p/q)^rate − 1)/rate − (p − q)) / α.
        lift = np.maximum(rate * ratio, 0)
        height = np.minimum(ratio, 0) + lift
        shift = np.maximum(height, 0) if rate > 0 else 0.0
        growth = np.copysign(saturation(np.abs(rate * ratio)) / rate, ratio) if rate else ratio
        difference = np.copysign(saturation(np.abs(ratio)), ratio)
        factor = (decay(height - shift) * growth - decay(-shift) * difference) / alpha
        if (near := np.abs(ratio) < NEAR / alpha).any():
            x = ratio[near]
            series = [
                sum(alpha**j for j in range(k - 1)) / math.factorial(k) for k in range(6, 1, -1)
            ]
            factor[near] = x * x * np.polyval(series, x) * np.exp(-max(alpha, 1) * np.maximum(x, 0))
        if rate >= 0 and (singular := r == np.inf).any():
            shift, factor = np.where(singular, 0.0, shift), np.where(singular, np.inf, factor)
        return shift, factor

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`."""
        most = 1 / (self.alpha * (1 - self.alpha)) if 0 < self.alpha < 1 else np.inf
        return self.weight * np.clip(unscaled(scale, total), 0, most)

    def from_affinity(self, log_affinity: Array, out: Array | None = None) -> Array:
        """The divergence from log ∫ pᵅq¹⁻ᵅ."""
        return self.from_excess(np.expm1(log_affinity, out=out))

    def from_excess(self, excess: Array) -> Array:
        """The divergence from ∫ pᵅq¹⁻ᵅ − 1, which it overwrites. Not for a `logarithmic` one."""
        return np.multiply(excess, self.weight / (self.alpha * (self.alpha - 1)), out=excess)


class Hellinger(Power):
    """The square root of a `Power`."""

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`."""
        return np.sqrt(super().finish(scale, total))

    def from_excess(self, excess: Array) -> Array:
        """See `Power.from_excess`."""
        return np.sqrt(super().from_excess(excess), out=excess)


class Renyi(Power):
    """`weight` times log ∫ pᵅq¹⁻ᵅ / (α − 1)."""

    logarithmic = True

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`. For distant pairs this loses digits, and `Affinity` serves."""
        excess = self.alpha * (self.alpha - 1) * np.maximum(total, 0)
        if self.alpha > 1:
            return self.from_affinity(np.logaddexp(0, scale + np.log(excess)))
        return self.from_affinity(np.log1p(np.maximum(unscaled(scale, excess), -1)))

    def from_affinity(self, log_affinity: Array, out: Array | None = None) -> Array:
        """See `Power.from_affinity`."""
        return np.multiply(log_affinity, self.weight / (self.alpha - 1), out=out)

    def is_distant(self, value: Array) -> Any:
        """Which values belong to an affinity below one half."""
        return value * (1 - self.alpha) / self.weight > np.log(2)


class Affinity(FDivergence):
    """A Rényi divergence of order below 1 from ∫ pᵅq¹⁻ᵅ itself, for distant pairs."""

    logarithmic = True

    def __init__(self, renyi: Renyi) -> None:
        self.name, self.symmetric, self._renyi = renyi.name, renyi.symmetric, renyi

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        return np.where(r > 0, self._renyi.alpha - 1, self._renyi.alpha) * r, np.ones(r.shape)

    def rounding(self, total: Array, mass: Array) -> Array:
        """None to speak of."""
        return ROUNDED_RATIO * total

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`."""
        return self._renyi.from_affinity(scale + np.log(total))


class Jeffreys(FDivergence):
    """KL in both directions, added."""

    name, symmetric = "jeffreys", True

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        return 0.0, np.abs(r) * saturation(np.abs(r))


class TotalVariation(FDivergence):
    """Half the integral of abs(p − q)."""

    name, symmetric, smooth = "total_variation", True, False

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        return 0.0, saturation(np.abs(r)) / 2

    def rounding(self, total: Array, mass: Array) -> Array:
        """See `FDivergence.rounding`."""
        return ROUNDED_RATIO * mass

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`."""
        return np.clip(unscaled(scale, total), 0, 1)


class JensenShannon(FDivergence):
    """The mean KL from p and from q to their even mixture."""

    name, symmetric = "jensen_shannon", True

    def terms(self, r: Array) -> tuple[Any, Array]:
        """See `FDivergence.terms`."""
        gap = np.clip(np.abs(r), 0, 50)
        half = np.expm1(-gap) / 2
        factor = -(1 + half) * np.log1p(half) - (half + 0.5) * gap
        if (near := gap < NEAR).any():
            square = gap[near] ** 2
            factor[near] = (1 + half[near]) * square * (1 - square / 8) / 8
        return 0.0, factor

    def finish(self, scale: Any, total: Array) -> Array:
        """See `FDivergence.finish`."""
        return np.clip(unscaled(scale, total), 0, np.log(2))


def measured(
    kind: FDivergence, attempt: Callable[[FDivergence, Any], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Values and errors from ``attempt(kind, rows)``, run again where an `Affinity` is needed."""
    value, error = attempt(kind, slice(None))
    if isinstance(kind, Renyi) and (distant := kind.is_distant(value)).any():
        value[distant], error[distant] = attempt(Affinity(kind), distant)
    return value, error


def decay(x: Any) -> Any:
    """exp(x) for x ≤ 0, and 0 in the range where NumPy's underflows slowly."""
    return np.exp(np.clip(x, -700, 0)) - _FLOOR


def saturation(x: Array) -> Array:
    """1 − exp(−x) for x ≥ 0."""
    return -np.expm1(-x)


def unscaled(scale: Any, total: Array) -> Array:
    """exp(scale) · total, where either may be far out of range by itself."""
    half = np.exp(np.divide(scale, 2))
    return np.where((total == 0) | np.isinf(total), total, total * half * half)


_FIXED = {
    kind.name: kind
    for kind in (
        Power("kl", 1.0),
        Jeffreys(),
        Renyi("bhattacharyya", 0.5, 0.5),
        Power("squared_hellinger", 0.5, 0.25),
        Hellinger("hellinger", 0.5, 0.25),
        TotalVariation(),
        Power("pearson", 2.0, 2.0),
        JensenShannon(),
    )
}
WITH_ORDER = ("renyi", "alpha")
NAMES = (*_FIXED, *WITH_ORDER)
MOST_ORDER = 1e6


def named(name: str, alpha: Any) -> FDivergence:
    """The divergence of one of `NAMES`. Those `WITH_ORDER` take `alpha`."""
    if name in _FIXED:
        return _FIXED[name]
    order = real_array(np.nan if alpha is None else alpha, "alpha")
    least = 0 if name == "renyi" else -MOST_ORDER
    if order.ndim or not least < order < MOST_ORDER:
        cause = f"must be one number between {least:g} and {MOST_ORDER:g} for {name!r}"
        raise InputError("alpha", f"{cause}, but is {alpha!r}")
    family = Renyi if name == "renyi" and order != 1 else Power
    return family(f"{name}({order:g})", float(order))
