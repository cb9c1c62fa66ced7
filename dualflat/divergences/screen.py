"""Many log affinities at once: the plain formula tile by tile, noting where it may cancel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.divergences import affinity
from dualflat.divergences.affinity import OVERFLOW
from dualflat.divergences.fused import fused
from dualflat.divergences.kinds import Hellinger, Power
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points, Space
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.family import Family
from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING, Arithmetic
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK, keep_temporaries

Tile = tuple[slice, ...]

# The pairs from which a matrix is worth a compiled loop.
_LARGE = 4_000_000
# A bound on the relative error of a mixture's θ, and so of its distance from the domain's edge.
_MIXING = 8 * ROUNDING
# NumPy's expm1 is fast up to here.
_LARGEST = 700


def _function(name: str, arity: int) -> Any:
    # Outside the domain only the margins count. A NaN would be slow, and look like a doubt.
    function = FLOATS.function(name, arity)
    return (lambda x: function(y := np.abs(x), out=y)) if name in ("log", "sqrt") else function


_LENIENT = Arithmetic(FLOATS.constant, _function)


def can_screen(space: Space, kind: Power) -> bool:
    """Whether the errors at two points bound the error at their mixture. See `_Screen`."""
    return bool(space._stable_kl) or (isinstance(space, Family) and 0 < kind.alpha < 1)


def screened(p: Points, q: Points, kind: Power, result: Array, upper: bool) -> Any:
    """Fill the result for points with as many axes, and give the flat indices of those in doubt."""
    large = result.size >= _LARGE and is_outer(p.shape, q.shape)
    loop = fused(p.space) if large and p.space._stable_kl and p.space.dim <= 2 else None
    screen = _Fused(p, q, kind, loop, result) if loop else _Screen(p, q, kind)
    keep_temporaries(60 * BLOCK)
    tile = max(1, 8 * BLOCK // (result[0].size * max(2, p.space.dim)))
    # Special functions are slow enough for far shorter tasks to be worth a thread.
    tile, tiles = (tile, 2) if affinity.is_elementary(p.space) else (tile // 4 + 1, 1)

    def fill(parts: list[slice]) -> Any:
        return np.concatenate([fill_rows(screen.fill, result, upper, rows) for rows in parts])

    parts = blocks(len(result), tile)
    return np.concatenate(list(parallel_map(fill, (parts[x] for x in blocks(len(parts), tiles)))))


@np.errstate(all="ignore")
def fill_rows(fill: Callable[[Tile, Array], Any], result: Array, upper: bool, rows: slice) -> Any:
    """Have ``fill(tile, out)`` write some rows, and give the flat indices of what it doubts."""
    np.setbufsize(256)  # Longer buffers make NumPy copy the operands that it broadcasts.
    tile = (rows, slice(rows.start if upper else 0, None))[: result.ndim]
    doubtful = np.flatnonzero(fill(tile, out := result[tile]))
    if not upper:
        return doubtful + rows.start * result[0].size
    i, j = np.divmod(doubtful, out.shape[1])
    return (i * len(result) + j)[i <= j] + rows.start * (len(result) + 1)


def is_outer(p_shape: tuple[int, ...], q_shape: tuple[int, ...]) -> bool:
    """Whether the shapes are a column and a row."""
    return p_shape[1:] == (1,) and q_shape[:-1] in ((), (1,)) and bool(q_shape)


def cut(array: Any, tile: Tile) -> Any:
    """The part of an array or of points that broadcasts to a tile."""
    return array[
        tuple(x if n > 1 else slice(None) for x, n in zip(tile, array.shape, strict=False))
    ]


class _Screen:
    """Bounds the error by that at the two ends, which holds for the catalogue's potentials.

    Between two points ψ is no worse conditioned than at them. Beyond them, the error of an
    elementary one grows by the factor by which the mixture has come closer to the domain's edge.
    """

    @np.errstate(all="ignore")
    def __init__(self, p: Points, q: Points, kind: Power) -> None:
        self.space, self.kind = p.space, kind
        centre = p.middle if affinity.can_shift(p, q) else None
        self.shares = affinity.shares(p, q, kind.alpha, centre)
        self.thetas = [np.moveaxis(share.theta, -1, 0).copy() for share in self.shares]
        # For each point, the least log affinity that its error leaves accurate.
        weights = np.repeat([kind.alpha, 1 - kind.alpha], [p.size, q.size])[:, None]
        theta, _, theta_error, psi_error = (
            np.vstack([a.reshape(p.size, -1), b.reshape(q.size, -1)])
            for a, b in zip(*self.shares, strict=True)
        )
        eta, psi, margin = p.space.trace(
            theta / weights, "theta", ("eta", "psi", "domain"), error=0
        )
        error = psi_error[:, 0] + np.abs(weights[:, 0]) * psi.error
        error += np.vecdot(np.abs(eta.value), theta_error + ROUNDING * np.abs(theta))
        first, second = np.split(error / TOLERANCE, [p.size])
        self.least = first.reshape(p.shape), second.reshape(q.shape)
        # Near the edge the two margins cancel, so either of them gives the scale. One bound for
        # nearly all of q then leaves a threshold for each point of p, which is cheap to apply.
        self.margins = abs(kind.alpha) * margin.value[: p.size].T.reshape(-1, *p.shape)
        known = np.nan_to_num(self.least[1], nan=0, posinf=0)
        rank = known.size * 99 // 100
        self.usual = min(known.max(), 16 * np.partition(known.ravel(), rank)[rank])

    def fill(self, tile: Tile, out: Array) -> Any:
        """Write a tile of the result, and say which entries are in doubt."""
        first, second = (cut(x, (slice(None), *tile)) for x in self.thetas)
        between = 0 < self.kind.alpha < 1
        quantities = ("psi",) if between else ("psi", "domain")
        theta = Traced((first + second).reshape(len(first), -1))
        psi, *margins = self.space._evaluate(quantities, "theta", theta, _LENIENT)
        value = psi.value.reshape(out.shape)
        for share in self.shares:
            value -= cut(share.psi, tile)
        if not between:
            return ~self._beyond(value, margins[0].value.reshape(-1, *out.shape), tile, out)
        trusted = (value < -cut(self.least[0], tile)) & (value < -cut(self.least[1], tile))
        self.kind.from_affinity(value, out)
        return ~trusted

    def _beyond(self, value: Array, margins: Array, tile: Tile, out: Array) -> Any:
        least = cut(self.least[0], tile) + self.usual
        largest = np.inf if self.kind.logarithmic else _LARGEST
        # An exponential needs the absolute accuracy of what it is taken of, unless it overflows.
        size = value if self.kind.logarithmic else np.clip(value, 0, 1)
        room = _MIXING / TOLERANCE * (1 if self.kind.logarithmic else _LARGEST)
        finite = (value < largest) & (size > least)
        overflows = value > largest + (OVERFLOW - _LARGEST) + least
        outside = np.zeros(out.shape, dtype=bool)
        for margin, scales in zip(margins, self.margins, strict=True):
            scale = cut(scales, tile)
            blur = 1e-9 * (least + 1) * scale
            outside |= margin < -blur
            overflows &= margin > blur
            finite &= margin > room * scale
            finite &= np.multiply(margin, size, out=margin) > least * scale
        np.clip(value, 1e-300, largest, out=value)
        np.divide(self.kind.from_affinity(value, value), finite, out=out)
        return (finite | outside | overflows) & (out > 0) & (cut(self.least[1], tile) <= self.usual)


class _Fused(_Screen):
    """The same bounds in a compiled loop, for a column of p and a row of q."""

    @np.errstate(all="ignore")
    def __init__(self, p: Points, q: Points, kind: Power, loop: Any, result: Array) -> None:
        super().__init__(p, q, kind)
        self.result = result  # Whole rows of it are contiguous, as the loop needs for its speed.
        self.loop, self.rows, self.columns = loop, np.ones((p.size, 6)), np.zeros((4, q.size))
        sides = zip((self.rows.T, self.columns), self.thetas, self.shares, self.least, strict=True)
        for table, theta, share, least in sides:
            table[: len(theta)] = theta.reshape(len(theta), -1)
            table[2:4] = share.psi.ravel(), least.ravel()
        self.rows[:, 4 : 4 + len(self.margins)] = 1 / self.margins.reshape(-1, p.size).T

    def fill(self, tile: Tile, out: Array) -> Any:
        """See `_Screen.fill`."""
        kind = self.kind
        mixing = 0.0 if 0 < kind.alpha < 1 else _MIXING / TOLERANCE
        factor = kind.weight / (kind.alpha - 1) / (1 if kind.logarithmic else kind.alpha)
        link = not kind.logarithmic, isinstance(kind, Hellinger)
        self.loop(
            self.rows[tile[0]],
            self.columns,
            self.result[tile[0]],
            tile[1].start,
            mixing,
            factor,
            *link,
        )
        return ~(out > 0)
