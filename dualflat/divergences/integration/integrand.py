"""The integrand of a divergence between two laws, beside their two densities."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.divergences.kinds import FDivergence
from dualflat.divergences.laws.gaussians import Gaussians
from dualflat.divergences.laws.law import UNDERFLOW, Landmarks, Law, Place, Rows
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, kl
from dualflat.spaces.points import Array

# A log height that stands for an infinite integrand.
INFINITE = 1e308
# Below this KL, the difference of two log densities has lost too many digits.
_CLOSE = 1e-4


class Terms(NamedTuple):
    """The integrand exp(height) · factor at some nodes, with log p, log q and log(p/q).

    `doubt` is the logarithm of its absolute error, or None if that is mere rounding. `lost`
    marks the nodes at which a density was out of floating-point range, if there are any.
    """

    height: Array
    factor: Array
    log_p: Array
    log_q: Array
    ratio: Array | None = None
    doubt: Array | None = None
    lost: Any = None

    def logs(self) -> Array:
        """The logarithms of the integrand's size, of p and of q, stacked."""
        return np.array([self.height + np.log(np.abs(self.factor)), self.log_p, self.log_q])

    def times_exp(self, log: Array) -> Terms:
        """The terms after a change of variable."""
        height, log_p, log_q = (x + log for x in (self.height, self.log_p, self.log_q))
        doubt = None if self.doubt is None else self.doubt + log
        return Terms(height, self.factor, log_p, log_q, self.ratio, doubt, self.lost)


def weigh(kind: FDivergence, log_p: Array, log_q: Array, ratio: Array | None = None) -> Terms:
    """The terms for known densities."""
    ratio = log_p - log_q if ratio is None else ratio
    if (empty := np.isnan(ratio)).any():
        ratio = np.where(empty, 0.0, ratio)
    height, factor = kind.integrand(log_p, log_q, ratio)
    if (infinite := np.isinf(factor)).any():
        height = np.where(infinite, INFINITE, height)
        factor = np.where(infinite, np.sign(factor), factor)
    doubt = kind.doubt(ratio)
    if doubt is not None:
        doubt = doubt + np.maximum(log_p, log_q)
    return Terms(height, factor, log_p, log_q, ratio, doubt)


class Pairs:
    """The pairs (p[i], q[j]) of two laws. `points` are the same laws, if they share a space."""

    def __init__(
        self,
        kind: FDivergence,
        laws: tuple[Law, Law],
        rows: tuple[Rows, Rows],
        points: tuple[Points, Points] | None,
    ) -> None:
        self.kind, self.laws, self.rows = kind, laws, rows
        self.count = len(rows[0])
        self._close = (
            None if points is None else _ClosePairs(points[0][rows[0]], points[1][rows[1]])
        )

    def landmarks(self, pairs: Rows, given: Place | None = None) -> Landmarks:
        """Those of both laws."""
        sides = zip(self.laws, self.rows, strict=True)
        return Landmarks.join([law.landmarks(rows[pairs], given) for law, rows in sides])

    def terms(self, pairs: Rows, x: Place) -> Terms:
        """The terms at nodes (nodes, n), for n pairs."""
        sides = zip(self.laws, self.rows, strict=True)
        log_p, log_q = (law.log_density(rows[pairs], x) for law, rows in sides)
        ratio = log_p - log_q
        if self._close is not None:
            self._close.sharpen(pairs, x, ratio)
        if not np.isnan(ratio).any() or not (lost := np.isnan(log_p) | np.isnan(log_q)).any():
            return weigh(self.kind, log_p, log_q, ratio)

        # Lost densities get their highest possible value, and the lowest shows what that risks.
        logs = [np.where(np.isnan(log), UNDERFLOW, log) for log in (log_p, log_q)]
        terms = weigh(self.kind, logs[0], logs[1], np.where(lost, logs[0] - logs[1], ratio))
        lowest = (
            np.where(np.isnan(log[lost]), law.depth, log[lost])
            for law, log in zip(self.laws, (log_p, log_q), strict=True)
        )
        one, other = terms.logs()[0][lost], weigh(self.kind, *lowest).logs()[0]
        doubt = np.full(lost.shape, -np.inf) if terms.doubt is None else terms.doubt
        change = np.maximum(one, other) + np.log(-np.expm1(-np.abs(one - other)))
        doubt[lost] = np.fmax(change, -np.inf)
        return terms._replace(doubt=doubt, lost=lost)


class _ClosePairs:
    """log(p/q) = (θₚ − θ_q)·(F(x) − η_q) − KL(q‖p), which does not cancel for close pairs."""

    def __init__(self, p: Points, q: Points) -> None:
        gap = kl(q, p)
        chosen = np.flatnonzero((gap < _CLOSE) & (gap > 0))
        if chosen.size:
            chosen = chosen[p[chosen].interior & q[chosen].interior]
        self.slot = np.full(len(p), -1)
        self.slot[chosen] = np.arange(len(chosen))
        if not chosen.size:
            return
        p, q, self.gap = p[chosen], q[chosen], gap[chosen]
        self.density = p.space.density
        self.centre: Any = np.zeros((len(p), 1))
        if p.coords == q.coords == "params" and (gaussians := Gaussians.of(q)):
            self.centre = gaussians.mean
            p, q = p.shifted(-self.centre), q.shifted(-self.centre)
        with precision(192):
            self.step = (p.balls("theta", 192) - q.balls("theta", 192)).astype(float)
        self.eta = q.eta

    def sharpen(self, pairs: Rows, x: Place, ratio: Array) -> None:
        """Replace the finite log ratios of the close pairs."""
        slot = self.slot[pairs]
        if (slot < 0).all() or not (chosen := np.isfinite(ratio) & (slot >= 0)).any():
            return
        own = np.broadcast_to(slot, ratio.shape)[chosen]
        statistics = self.density.sufficient(x.about(self.centre[slot])[chosen])
        sharp = np.einsum("ni,ni->n", self.step[own], statistics - self.eta[own]) - self.gap[own]
        ratio[chosen] = np.where(np.isfinite(sharp), sharp, ratio[chosen])
