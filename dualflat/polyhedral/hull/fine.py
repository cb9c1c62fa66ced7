"""Numbers that settle nearly every sign which floats leave open, at a few times their cost.

Each is held twice. A pair of floats gives about 100 bits, with an error bound. A residue is the
same formula worked out modulo a prime, where a logarithm or the like counts as an unknown. The pair
shows that a determinant is not zero; the residue shows that it cancels term by term, as in a grid.
The functions serve arrays here and single numbers in kernels.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from dualflat.runtime.compiler import kernel
from dualflat.runtime.rationals import precision

FINE_ROUNDING = 2.0**-100  # Of one product or quotient of pairs.
PRIME = 0xD1B54A32D192F9  # Of 56 bits, with no pattern that data might share.

_BITS = 160
_LEAST = 2.0**-1040  # The second float of a pair may underflow.
_LEAST_EXPONENT = -1073

Pair = tuple[Any, Any]


@kernel(_nrt=False, forceinline=True)
def exact_sum(a: Any, b: Any) -> Pair:
    """The rounded sum of two floats, and what it lacks."""
    total = a + b
    added = total - a
    return total, (a - (total - added)) + (b - added)


@kernel(_nrt=False, forceinline=True)
def minus(a: Pair, b: Pair) -> Pair:
    """The difference of two pairs. Only their second floats are rounded."""
    head, tail = exact_sum(a[0], -b[0])
    return exact_sum(head, tail + (a[1] - b[1]))


@kernel(_nrt=False, forceinline=True)
def times(a: Pair, b: Pair) -> Pair:
    """The product of two pairs, by Dekker's method: halves of floats multiply exactly."""
    a_high, b_high, head = a[0] * 134217729.0, b[0] * 134217729.0, a[0] * b[0]
    a_high, b_high = a_high - (a_high - a[0]), b_high - (b_high - b[0])
    a_low, b_low = a[0] - a_high, b[0] - b_high
    tail = a_high * b_high - head + a_high * b_low + a_low * b_high + a_low * b_low
    tail += a[0] * b[1] + a[1] * b[0]
    total = head + tail
    return total, tail - (total - head)


@kernel(_nrt=False, forceinline=True)
def over(a: Pair, b: Pair) -> Pair:
    """The quotient of two pairs."""
    first = a[0] / b[0]
    return exact_sum(first, minus(a, times((first, 0.0), b))[0] / b[0])


@kernel(_nrt=False, forceinline=True)
def times_modulo(a: Any, b: Any) -> Any:
    """The product of two residues. Floats give the quotient nearly, so the overflows cancel."""
    rest = a * b - np.int64(a * (b * (1 / PRIME))) * PRIME
    return rest - rest // PRIME * PRIME


@dataclass(frozen=True, slots=True)
class Fine:
    """A vector of such numbers. Arithmetic broadcasts, and gives NaN where it fails."""

    pair: Pair
    error: Any
    residue: Any

    @classmethod
    def of(cls, values: Any) -> Fine:
        """Floats, exactly."""
        fractions, exponents = np.frexp(values := np.array(values, float, ndmin=1))
        powers = _powers_of_two().take(exponents - _LEAST_EXPONENT, mode="clip")
        return cls((values, 0.0), 0.0, times_modulo((fractions * 2.0**53).astype(np.int64), powers))

    @classmethod
    def called(cls, name: str, function: Callable[..., Any], *arguments: Fine) -> Fine:
        """A function of balls, which is called once for each distinct argument."""
        residue = np.array([zlib.crc32(name.encode())])
        for argument in arguments:
            residue = _scrambled(residue + argument.residue)
        _, first, places = np.unique(residue, return_index=True, return_inverse=True)
        with precision(_BITS):
            columns = [argument._balls(first) for argument in arguments]
            balls = [*map(function, *columns)] if columns else [function()]
            heads = [float(ball) for ball in balls]
            rests = [ball - head for ball, head in zip(balls, heads, strict=True)]
            parts = np.array([heads, [*map(float, rests)], [float(x.rad()) for x in rests]])
        head, tail, radius = parts.take(places, axis=1)
        return cls((head, tail), 2 * radius + FINE_ROUNDING * np.abs(head), residue)

    def log(self) -> Fine:
        """The logarithm, from that of a close round number and a short series."""
        fractions, exponents = np.frexp(head := self.pair[0])
        near = np.ldexp(np.rint(fractions * 256), exponents - 8)
        base = Fine.called("log", arb.log, Fine.of(near))
        u = over(minus(self.pair, (near, 0.0)), minus(self.pair, (-near, 0.0)))
        square = times(u, u)
        # 15 atanh(u) / u, in which floats are enough from the fourth term on, as |u| < 2⁻⁹.
        series = exact_sum(3.0, square[0] * (15 / 7 + square[0] * (15 / 9 + square[0] * 15 / 11)))
        for coefficient in (5.0, 15.0):
            series = minus(times(series, square), (-coefficient, 0.0))
        pair = minus(base.pair, over(times(series, u), (-7.5, 0.0)))
        error = base.error + self.error / (head - self.error).clip(0) + _LEAST / head
        error += 8 * FINE_ROUNDING * (np.abs(pair[0]) + np.abs(u[0]))
        return Fine(pair, error, _scrambled(self.residue))

    def __abs__(self) -> Any:
        """The sizes alone, as floats."""
        return np.abs(self.pair[0])

    def __neg__(self) -> Fine:
        return Fine((-self.pair[0], -self.pair[1]), self.error, -self.residue)

    def __add__(self, other: Fine) -> Fine:
        return self - -other

    def __radd__(self, start: float) -> Fine:
        """For sums that start from a plain zero."""
        return Fine.of(start) + self

    def __sub__(self, other: Fine) -> Fine:
        pair = minus(self.pair, other.pair)
        rounding = (np.abs(self.pair[1]) + np.abs(other.pair[1])) * 2.0**-51
        error = self.error + other.error + rounding + FINE_ROUNDING * np.abs(pair[0])
        return Fine(pair, error, (self.residue - other.residue) % PRIME)

    def __mul__(self, other: Fine) -> Fine:
        pair, sizes = times(self.pair, other.pair), (abs(self), abs(other))
        error = (sizes[0] + self.error) * other.error + sizes[1] * self.error
        error += FINE_ROUNDING * np.abs(pair[0]) + np.where(np.minimum(*sizes), _LEAST, 0.0)
        return Fine(pair, error, times_modulo(self.residue, other.residue))

    def __truediv__(self, other: Fine) -> Fine:
        pair, least = over(self.pair, other.pair), (abs(other) - other.error).clip(0)
        underflow = np.where(self.pair[0], _LEAST, 0.0)
        error = (self.error + underflow + np.abs(pair[0]) * other.error) / least + underflow
        error += FINE_ROUNDING * np.abs(pair[0])
        return Fine(pair, error, times_modulo(self.residue, _inverses(other.residue)))

    def _balls(self, chosen: Any) -> list[Any]:
        parts = np.broadcast_arrays(*self.pair, self.error)
        heads, tails, errors = (part.take(chosen, mode="wrap").tolist() for part in parts)
        return [
            arb(tail, error) + head for head, tail, error in zip(heads, tails, errors, strict=True)
        ]


def _scrambled(residues: Any) -> Any:
    """The value of an unknown: it obeys no law but that equal arguments give equal results."""
    words = (residues % PRIME + 1).view(np.uint64)
    for _ in range(3):
        words = (words ^ words >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    return (words % np.uint64(PRIME)).view(np.int64)


def _inverses(residues: Any) -> Any:
    """Modular inverses, each two from that of their product. Zero raises a ValueError."""
    if len(residues) <= 8:
        return np.array([pow(residue, -1, PRIME) for residue in residues.tolist()])
    halves = np.append(residues, np.ones(len(residues) % 2, np.int64)).reshape(2, -1)
    return times_modulo(halves[::-1], _inverses(times_modulo(*halves))).ravel()[: len(residues)]


@functools.cache
def _powers_of_two() -> Any:
    """The residue of the last place of a float, for each exponent that `frexp` gives."""
    residues = [pow(2, _LEAST_EXPONENT - 53, PRIME)]
    for _ in range(1024 - _LEAST_EXPONENT):
        residues.append(2 * residues[-1] % PRIME)
    return np.array(residues)
