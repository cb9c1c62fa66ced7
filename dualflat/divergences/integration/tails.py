"""What lies beyond a ray's end, where floats cannot go: a remainder, or a divergent integral."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.divergences.integration.adaptive import (
    DOUBT,
    NOTHING,
    VALUE,
    Goal,
    Panels,
    Sums,
    integrate,
)
from dualflat.divergences.integration.integrand import INFINITE, Terms, weigh
from dualflat.divergences.integration.rays import OCTAVE
from dualflat.divergences.integration.rules import smooth_rule
from dualflat.divergences.laws.law import Rows
from dualflat.spaces.points import Array

# Where a tail is looked at, counted from the end of its ray.
RUNGS = -OCTAVE * np.arange(4)[:, None]
# A power law that has not died out by the last of these never will.
_BREAKS = np.array([0, *8.0 ** np.arange(10)])


def is_power_law(terms: Terms) -> Any:
    """Whether both densities, given at the `RUNGS`, follow powers of the distance."""
    if terms.ratio is None:
        return np.zeros(terms.height.shape[1], dtype=bool)
    logs = np.array([terms.log_p, terms.log_q])
    fits = np.abs(_basis(RUNGS[3]) @ _solver(0) @ logs[:, :3] - logs[:, 3:])[:, 0] < 1e-6
    fits &= np.abs(logs[:, 0] - 2 * logs[:, 1] + logs[:, 2]) < 1
    return (fits | (logs == -np.inf).all(axis=1)).all(axis=0) & is_known(terms).all(axis=0)


def is_known(terms: Terms) -> Any:
    """Where neither density was lost."""
    return np.ones(terms.height.shape, dtype=bool) if terms.lost is None else ~terms.lost


def is_divergent(terms: Terms) -> Any:
    """Whether an integrand, given with dx/du at the `RUNGS`, has stopped falling for good."""
    logs = terms.logs()[VALUE]
    slope, earlier = (logs[0] - logs[1]) / OCTAVE, (logs[1] - logs[2]) / OCTAVE
    steady = (slope > -1e-9) & (slope >= earlier - 1e-6 * (1 + np.abs(earlier)))
    # Far below 0, logarithms look level because their changes are rounded away.
    return steady & is_known(terms).all(axis=0) & (logs[0] > -1e4)


def remainders(terms: Terms, goal: Goal) -> Sums:
    """The sums beyond the last rung, from terms at the `RUNGS` that include dx/du."""
    sums = _geometric(terms)
    if (columns := np.flatnonzero(is_power_law(terms))).size and goal.kind.invariant:
        logs = np.array([terms.log_p, terms.log_q, terms.ratio])[..., columns]
        first, second = (_power_law(logs, rung, goal) for rung in (0, 1))
        change = second.total[VALUE] * np.exp(second.scale[VALUE] - first.scale[VALUE])
        first.error[VALUE] += np.abs(change - first.total[VALUE])
        for field, update in zip(sums, first, strict=True):
            field[:, columns] = update
    return sums


def _basis(u: Array) -> Array:
    """log(density) is a + b·u, and then a term in the distance or in its reciprocal."""
    return np.stack([np.ones(u.shape), u, np.exp(-u)], axis=-1)


def _solver(rung: int) -> Any:
    return np.linalg.inv(_basis(RUNGS[rung : rung + 3, 0]))


def _power_law(logs: Array, rung: int, goal: Goal) -> Sums:
    """Integrate the divergence of the two power laws through three rungs."""
    coefficients = _solver(rung) @ (logs[:, rung : rung + 3] - logs[:, :1])
    count = logs.shape[2]

    def function(lines: Rows, u: Array) -> tuple[Terms, Any]:
        change = np.einsum("knb,sbn->skn", _basis(u), coefficients[..., lines])
        log_p, log_q, ratio = logs[:, :1, lines] + np.nan_to_num(change)
        return weigh(goal.kind, log_p, log_q, ratio), 1.0

    lines = np.repeat(np.arange(count), len(_BREAKS) - 1)
    panels = Panels(lines, lines, np.tile(_BREAKS[:-1], count), np.tile(_BREAKS[1:], count))
    sums = integrate(
        smooth_rule(function, goal.kind), panels, count, goal._replace(most_panels=200)
    )
    last = function(np.arange(count), np.full((1, count), _BREAKS[-1]))[0].logs()[:, 0]
    sums.scale[VALUE, (last[VALUE] > -500) & (last[1:] < -50).all(axis=0)] = INFINITE
    sums.error[VALUE, (last[1:] >= -50).any(axis=0)] = np.inf
    return sums


def _geometric(terms: Terms) -> Sums:
    """Carry on each sum at its last rate of decay, with an error from how that rate changes."""
    logs = terms.logs()
    slope, earlier = (logs[:, 0] - logs[:, 1]) / OCTAVE, (logs[:, 1] - logs[:, 2]) / OCTAVE
    scale, total, error = np.zeros((3, 4, logs.shape[2]))
    scale[:DOUBT], scale[DOUBT] = np.maximum(logs[:, 0], NOTHING), NOTHING
    total[:DOUBT] = np.where(slope < 0, -1 / slope, 0)
    bend = np.abs(slope - earlier) / (OCTAVE * slope**2)
    error[:DOUBT] = np.where(slope < 0, total[:DOUBT] * np.fmin(2 * bend, 1), 1e30)

    divergent = is_divergent(terms)
    scale[VALUE, divergent], total[VALUE, divergent], error[VALUE, divergent] = INFINITE, 1, 0
    total[VALUE] *= np.sign(terms.factor[0])
    if terms.doubt is not None:
        scale[DOUBT], total[DOUBT] = np.maximum(terms.doubt[0], NOTHING), np.abs(total[VALUE])
    return Sums(scale, total, error)
