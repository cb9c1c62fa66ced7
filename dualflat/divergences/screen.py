"""Many log affinities at once: the plain formula tile by tile, with NaN where it may have cancelled."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.divergences import affinity
from dualflat.divergences.affinity import OVERFLOW, Share
from dualflat.divergences.kinds import Power
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING, Arithmetic
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array
from dualflat.spaces.space import BLOCK

_TILES = 8
# A bound on the relative error of a mixture's θ, and so of its distance from the domain's edge.
_MIXING = 8 * ROUNDING


def _function(name: str, arity: int) -> Any:
    # NumPy is slow to say that a logarithm is NaN, and such entries are discarded anyway.
    return (lambda x: np.log(np.abs(x))) if name == "log" else FLOATS.function(name, arity)


_LENIENT = Arithmetic(FLOATS.constant, _function)


def screened(p: Points, q: Points, kind: Power) -> tuple[Array, Any]:
    """The divergences of points with equally many axes, and the flat indices of those in doubt."""
    screen = (_PerPoint if p.space._stable_kl else _PerPair)(p, q, kind)
    result = np.empty(np.broadcast_shapes(p.shape, q.shape))
    width = result[0].size
    tile = max(1, 2 * BLOCK // (width * max(2, p.space.dim)))

    @np.errstate(all="ignore")
    def fill(rows: slice) -> Any:
        np.setbufsize(256)  # Longer buffers make NumPy copy operands that it broadcasts.
        doubtful = []
        for start in range(rows.start, rows.stop, tile):
            part = slice(start, min(start + tile, rows.stop))
            doubtful.append(np.flatnonzero(~screen.fill(part, result[part])) + start * width)
        return np.concatenate(doubtful)

    return result, np.concatenate(list(parallel_map(fill, blocks(len(result), _TILES * tile))))


def _cut(array: Array, rows: slice) -> Array:
    return array[rows] if len(array) > 1 else array


class _PerPair:
    """Bounds the error by following it through ψ at every mixture."""

    def __init__(self, p: Points, q: Points, kind: Power) -> None:
        self.p, self.kind = p, kind
        self.shares = affinity.shares(
            p, q, kind.alpha, p.middle if affinity.can_shift(p, q) else None
        )

    def fill(self, rows: slice, out: Array) -> Any:
        """Write some rows of the result, and say which entries can be trusted."""
        first, second = (Share(*(_cut(part, rows) for part in share)) for share in self.shares)
        value = affinity.traced(self.p.space, first, second, self.kind)
        self.kind.from_affinity(value, out)
        return ~np.isnan(value)


class _PerPoint(_PerPair):
    """Bounds the error by that at the two ends, which holds for the elementary potentials.

    Between two points ψ is no worse conditioned than at them. Beyond them the error grows by the
    factor by which the mixture has come closer to the domain's edge.
    """

    @np.errstate(all="ignore")
    def __init__(self, p: Points, q: Points, kind: Power) -> None:
        super().__init__(p, q, kind)
        self.thetas = [
            [column.copy() for column in np.moveaxis(x.theta, -1, 0)] for x in self.shares
        ]
        self.least, margins = [], []
        for share, weight in zip(self.shares, (kind.alpha, 1 - kind.alpha), strict=True):
            eta, psi, margin = p.space.trace(
                share.theta / weight, "theta", ("eta", "psi", "domain"), error=0
            )
            error = share.psi_error + abs(weight) * psi.error
            error += np.einsum("...i,...i->...", np.abs(eta.value), share.theta_error)
            self.least.append(error / TOLERANCE)
            margins.append(np.moveaxis(margin.value, -1, 0))
        # The margins of the point that the mixture lies beyond.
        self.closeness = [
            1 / np.abs(max(kind.alpha, 1 - kind.alpha) * m) for m in margins[kind.alpha < 0]
        ]
        self.worst = np.max(np.nan_to_num(self.least[1], nan=0, posinf=0))

    def fill(self, rows: slice, out: Array) -> Any:
        """See `_PerPair.fill`."""
        theta = np.empty((self.p.space.dim, *out.shape))
        for column, first, second in zip(theta, *self.thetas, strict=True):
            np.add(_cut(first, rows), _cut(second, rows), out=column)
        between = 0 < self.kind.alpha < 1
        psi, *margins = self.p.space._evaluate(
            ("psi",) if between else ("psi", "domain"),
            "theta",
            Traced(theta.reshape(len(theta), -1)),
            _LENIENT,
        )
        value = psi.value.reshape(out.shape)
        for share in self.shares:
            value -= _cut(share.psi, rows)
        least = [_cut(bound, rows) for bound in self.least]
        if not between:
            return self._beyond(value, margins[0].value.reshape(-1, *out.shape), least, rows, out)
        trusted = (value < -least[0]) & (value < -least[1])
        self.kind.from_affinity(value, out)
        return trusted

    def _beyond(self, value: Array, margins: Array, least: Any, rows: slice, out: Array) -> Any:
        room: Any = np.float64(1)
        for index, (margin, closeness) in enumerate(zip(margins, self.closeness, strict=True)):
            margin *= _cut(closeness, rows)
            room = np.minimum(room, margin, out=margin) if index else margin
        infinite = room < -_MIXING
        if not self.kind.logarithmic:
            certain = room > 1e-9 * (least[0] + self.worst + 1)
            infinite = infinite | ((value > OVERFLOW + 1) & certain)
            slack = np.clip(value, 0, 1)
            slack *= room
            slack -= value * (_MIXING / TOLERANCE)
            finite = value < 700
        else:
            slack = (room - _MIXING / TOLERANCE) * value
            finite = value < np.inf
        finite &= (slack > least[0]) & (slack > least[1]) & (room > 0)
        np.clip(value, 1e-300, np.inf if self.kind.logarithmic else 700, out=value)
        np.divide(self.kind.from_affinity(value, value), finite, out=out)
        return (finite | infinite) & ~np.isnan(out) & (least[0] < np.inf) & (least[1] < np.inf)
