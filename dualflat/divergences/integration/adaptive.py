"""Split panels until their sums are accurate, for many integrals at once and in log space."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.divergences.integration.integrand import INFINITE, Terms
from dualflat.divergences.kinds import FDivergence, decay
from dualflat.divergences.laws.law import Rows
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array

# The rows of `Sums`.
VALUE, MASS_P, MASS_Q, DOUBT = range(4)
# The masses only steer and check, so they may be this much less accurate.
MASS_SLACK = 100
# A log height below which there is nothing.
NOTHING = -1e308
# Logarithms that agree to this relative size may differ by rounding alone.
BLUR = 1e-12
_ROUNDS = 120
_PANELS_AT_ONCE = 1024


class Sums(NamedTuple):
    """Sums exp(scale) · (total ± error), as arrays (4, n).

    The rows are the divergence's integral, the masses of p and q, and what is in doubt of the
    first however finely the panels are split.
    """

    scale: Array
    total: Array
    error: Array

    def take(self, index: Any) -> Sums:
        """Some of the columns."""
        return Sums(*(field[:, index] for field in self))

    def gathered(self, owner: Rows, count: int) -> tuple[Sums, Array]:
        """The columns added up by owner, and each column's weight in its sum."""
        index = (owner + count * np.arange(4)[:, None]).ravel()
        top = np.full(4 * count, NOTHING)
        np.maximum.at(top, index, self.scale.ravel())
        weight = decay(self.scale - top[index].reshape(4, -1))
        total, error = (np.bincount(index, (x * weight).ravel(), 4 * count) for x in self[1:])
        return Sums(*(x.reshape(4, count).astype(float) for x in (top, total, error))), weight

    def diverge(self, column: int, sign: float) -> None:
        """Make one integral infinite, unless `sign` is 0."""
        if sign:
            self.scale[VALUE, column], self.total[VALUE, column] = INFINITE, sign

    def relative(self, row: int) -> Array:
        """A row's total in the units of the first."""
        return np.exp(np.log(self.total[row]) + (self.scale[row] - self.scale[VALUE]))

    def uncertainty(self) -> Array:
        """The whole error of the first row, in its units."""
        return self.error[VALUE] + self.relative(DOUBT)


def joined(parts: list[Any]) -> Any:
    """Named tuples of arrays, joined along the last axis."""
    return type(parts[0])(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


class Goal(NamedTuple):
    """The relative accuracy wanted of a divergence's integral, and the panels it may take."""

    kind: FDivergence
    tolerance: float
    most_panels: int = 20_000

    def allowance(self, sums: Sums) -> Array:
        """The error that each of the first three rows may have."""
        size = np.abs(sums.scale[:DOUBT])
        share = np.maximum(
            self.tolerance * np.array([[1], [MASS_SLACK], [MASS_SLACK]]), 2e-15 * size
        )
        if self.kind.logarithmic:
            share[VALUE] *= np.maximum(1, size[VALUE] / 100)
        allowed = np.minimum(share, 0.1) * np.abs(sums.total[:DOUBT])
        mass = np.maximum(sums.relative(MASS_P), sums.relative(MASS_Q)).clip(0, 1e300)
        allowed[VALUE] += self.kind.rounding(np.abs(sums.total[VALUE]), mass)
        return allowed

    def is_met(self, sums: Sums) -> Any:
        """Which integrals are accurate enough, or infinite."""
        return (sums.uncertainty() <= self.allowance(sums)[VALUE]) | self.is_infinite(sums)

    def is_infinite(self, sums: Sums) -> Any:
        """Which integrals need no more work, since their divergence is past the largest float."""
        size = sums.scale[VALUE] + np.log(np.abs(sums.total[VALUE]))
        return size > (INFINITE / 2 if self.kind.logarithmic else 750)


class Panels(NamedTuple):
    """Intervals from `start` to `stop` on some line, each part of its `owner`'s integral."""

    owner: Rows
    line: Rows
    start: Array
    stop: Array

    def take(self, index: Any) -> Panels:
        """Some of the panels."""
        return Panels(*(field[index] for field in self))


# Gives the sums of some panels and where to split each, NaN if it cannot be split.
Rule = Callable[[Panels], tuple[Sums, Array]]


def integrate(rule: Rule, panels: Panels, count: int, goal: Goal) -> Sums:
    """The sums of `count` owners, as accurate as the goal asks or as effort allows."""
    sums, cut = _apply(rule, panels)
    result = sums.gathered(panels.owner, count)[0]
    for _ in range(_ROUNDS):
        totals, weight = sums.gathered(panels.owner, count)
        used = np.bincount(panels.owner, minlength=count)
        for field, update in zip(result, totals, strict=True):
            field[:, used > 0] = update[:, used > 0]

        allowed = goal.allowance(totals) / 2
        share = np.where(totals.error[:DOUBT] > allowed, allowed / used, np.inf)
        split = ((sums.error * weight)[:DOUBT] > share[:, panels.owner]).any(axis=0)
        # The error of the last row says how much higher a peak between the nodes may be.
        split |= (sums.error[DOUBT] > 0) & (
            sums.scale[VALUE] + sums.error[DOUBT] > totals.scale[VALUE, panels.owner] - 40
        )
        split &= (
            ~np.isnan(cut) & ((used < goal.most_panels) & ~goal.is_infinite(totals))[panels.owner]
        )
        if not split.any():
            break
        keep = ~split & (np.bincount(panels.owner[split], minlength=count) > 0)[panels.owner]
        parents = panels.take(split)
        halves = joined([parents._replace(stop=cut[split]), parents._replace(start=cut[split])])
        fresh, fresh_cut = _apply(rule, halves)
        panels, sums = joined([panels.take(keep), halves]), joined([sums.take(keep), fresh])
        cut = np.concatenate([cut[keep], fresh_cut])
    return result


def _apply(rule: Rule, panels: Panels) -> tuple[Sums, Array]:
    parts = [rule(panels.take(part)) for part in blocks(len(panels.owner), _PANELS_AT_ONCE)]
    if not parts:
        return Sums(*np.zeros((3, 4, 0))), np.zeros(0)
    return joined([sums for sums, _ in parts]), np.concatenate([cut for _, cut in parts])


def panel_sums(terms: Terms, measure: Any, functionals: Array, kind: FDivergence) -> Sums:
    """Sum the terms (nodes, n) times `measure`.

    The first of the `functionals` (k, nodes) gives the mean, and the others the last coefficients
    of the interpolating polynomial, which bound the error even at a jump or a kink.
    """
    scale, total, error = np.zeros((3, 4, terms.height.shape[1]))
    scale[DOUBT] = NOTHING
    for row, log in enumerate((terms.height, terms.log_p, terms.log_q, terms.doubt)):
        if log is None:
            continue
        scale[row] = np.maximum(log.max(axis=0), NOTHING)
        values = decay(log - scale[row])
        values *= measure
        if row == VALUE:
            values *= terms.factor
        moments = functionals @ values
        total[row] = moments[0]
        if row != DOUBT:
            error[row] = np.abs(moments[1:]).sum(axis=0)
            if (deep := np.abs(scale[row]) > 1 / BLUR).any():
                error[row, deep & (scale[row] - log.min(axis=0) < BLUR * np.abs(scale[row]))] = 0
    if kind.logarithmic:
        error[DOUBT] = _hidden_rise(terms.height)
    return Sums(scale, total, error)


def _hidden_rise(height: Array) -> Array:
    """How far a peak that the nodes do not resolve can rise above the highest of them."""
    top, columns = height.argmax(axis=0), np.arange(height.shape[1])
    inner = np.clip(top, 1, len(height) - 2)
    fall = height[top, columns] - np.minimum(height[inner - 1, columns], height[inner + 1, columns])
    steep = (top == inner) & (fall > 5 + BLUR * np.abs(height[top, columns])) & (fall < np.inf)
    return np.where(steep, 3 * fall, 0)
