"""Divergences that cancel in floats, from lifts that are centred, or have two floats a number.

Ball arithmetic is then needed once a point, and not once a pair.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks
from dualflat.spaces import accuracy
from dualflat.spaces.bregman.lifts import TOLERANCE, Lift
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array, Points
from dualflat.spaces.tracing import BLOCK

_BITS = 192
# Two heads of this many bits have an exact product.
_HEAD = 26


@np.errstate(all="ignore")
def doubled_divergence(p: Points, q: Points, i: Any, j: Any) -> Array:
    """D(p[i]‖q[j]) for arrays of indices, with NaN where it still cancels."""
    result = np.zeros(len(i))
    # Equal points need no lift, and a matrix of points against themselves has many.
    apart = np.full(len(i), p.coords != q.coords)
    for a, b in zip(p.values.T, q.values.T, strict=False):
        apart |= a[i] != b[j]
    if apart.any():
        (p, i), (q, j) = _used(p, i[apart]), _used(q, j[apart])
        left, right = map(_split, _factors(p, q, 0, 0))
        parts = blocks(len(i), BLOCK // len(left[0]))
        result[apart] = np.concatenate(
            [_dot(left.take(i[part], axis=-1), right.take(j[part], axis=-1)) for part in parts]
        )
    return result


@np.errstate(all="ignore")
def centred_lifts(p: Points, q: Points, i: int, j: int) -> tuple[Lift, Lift]:
    """Lifts in a frame where they are as small as the points are close to p[i] and q[j]."""
    left, right = _factors(p, q, i, j)

    def rounded(balls: Any) -> tuple[Array, Array]:
        value, radius = balls.astype(float), np.frompyfunc(arb.rad, 1, 1)(balls).astype(float)
        return value, radius + (len(left) + 2) * ROUNDING * np.abs(value) + 1e-300

    def lift(vector: Any, height: Any) -> Lift:
        values, errors = zip(rounded(vector), rounded(height), strict=True)
        return Lift(*values, *errors)

    with precision(_BITS):
        return lift(-left[:-2], left[-2]), lift(right[:-2], right[-1])


def _used(points: Points, index: Any) -> tuple[Points, Any]:
    """The points that `index` names, and the same index into those."""
    used = np.zeros(len(points), dtype=bool)
    used[index] = True
    return points[used], (np.cumsum(used) - 1)[index]


def _factors(p: Points, q: Points, i: int, j: int) -> tuple[Any, Any]:
    """Balls (d + 2, points) whose columns' dot products are the divergences."""
    with precision(_BITS):
        theta, psi = accuracy.lift((p, None), ("theta", "psi"))
        eta, phi = accuracy.lift((q, None), ("eta", "phi"))
        # Any origins a for θ and b for η will do. Those of a pair in doubt cancel least.
        origins = theta[:, i], eta[:, j]
        a, b = (np.nan_to_num(x.astype(float), posinf=0, neginf=0) for x in origins)
        theta, eta = theta - a[:, None], eta - b[:, None]
        psi, phi = psi - b @ theta, phi - a @ (eta + b[:, None])
        level = np.nan_to_num(float(psi[0, i]), posinf=0, neginf=0)
        left = np.vstack([-theta, psi - level, np.full(len(p), arb(1))])
        return left, np.vstack([eta, np.full(len(q), arb(1)), phi + level])


def _split(balls: Any) -> Array:
    """Heads, tails and sizes. A size bounds the number, and 2⁷⁹ times the error of head + tail."""
    fractions, exponents = np.frexp(balls.astype(float))
    heads = np.ldexp(np.rint(fractions * 2**_HEAD), exponents - _HEAD)
    with precision(_BITS):
        tails = balls - heads
        radii = np.frompyfunc(arb.rad, 1, 1)(tails)
    sizes = np.abs(heads) + (radii.astype(float) + 1e-300) * 2**_HEAD / ROUNDING
    return np.array([heads, tails.astype(float), sizes])


def _dot(left: Array, right: Array) -> Array:
    """Add the heads' exact products without rounding, and then the small terms in floats."""
    (a, a_tail, a_size), (b, b_tail, b_size) = left, right
    total, *products = a * b
    small = (a * b_tail + a_tail * (b + b_tail)).sum(axis=0)
    for product in products:
        before, total = total, total + product
        added = total - before
        small += (before - (total - added)) + (product - added)
    error = (a_size * b_size).sum(axis=0) * (2 * len(a) + 10) * ROUNDING / 2**_HEAD + 1e-300
    total += small
    return np.where(error < TOLERANCE * total, total, np.nan)
