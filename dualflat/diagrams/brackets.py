"""Searches along many lines at once. Few lines get many trials a round, which cost no more."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.rationals import midpoints

BATCH = 1024  # Evaluating so many points costs little more than evaluating one.
_RUNGS = np.array([0.25, 1, 4, 32, 2.0**10, 2.0**20, 2.0**40])
_LADDER = np.r_[-_RUNGS[::-1], 0, _RUNGS]
_MOST_ZOOMS = 48
_MOST_SECANTS = 40


def last_good(
    is_good: Callable[..., Mask], good: Floats, bad: Floats, bits: int, batch: int = BATCH
) -> tuple[Floats, Floats]:
    """Narrow brackets by `bits` bits round the first failure on the way from `good` to `bad`.

    ``is_good(rows, u)`` tests the parameters `u` of the brackets `rows`.
    """
    count = len(good)
    step = min(max((batch // max(count, 1)).bit_length() - 1, 1), 6)
    shares, rows = np.arange(2**step + 1) / 2**step, np.arange(count)
    passed, repeated = np.zeros((count, 2**step), bool), rows.repeat(2**step - 1)
    for _ in range(0, bits if count else 0, step):
        trials = good[:, None] + (bad - good)[:, None] * shares
        trials[:, -1] = bad
        passed[:, :-1] = is_good(repeated, trials[:, 1:-1].ravel()).reshape(count, -1)
        last = passed.argmin(axis=1)
        good, bad = trials[rows, last], trials[rows, last + 1]
    return good, bad


def secant(function: Callable[[Any], Any], first: Any, second: Any, enough: Any) -> Any:
    """Roots by the secant rule, until its steps are small `enough`. Balls keep only midpoints."""
    plain = midpoints if first.dtype == object else np.asarray
    before, going = function(first), np.ones(len(first), bool)
    for _ in range(_MOST_SECANTS):
        value = function(second)
        step = plain(value * (second - first) / (value - before))
        going &= np.isfinite(step.astype(float))
        first, before, second = second, value, np.where(going, plain(second - step), second)
        if not (going := going & (np.abs(step) > enough)).any():
            break
    return second


@np.errstate(all="ignore")
def lowest(evaluate: Callable[[Indices, Floats], tuple[Floats, Floats]], enough: Floats) -> Floats:
    """For convex functions of t, a small t where each is below `enough`, or else about its least.

    ``evaluate(rows, t)`` gives their values, which are NaN outside their domains, and a depth that
    grows toward the domain. The least is found to a share of its own size, so its sign is right.
    """
    found, rows = np.zeros(len(enough)), np.arange(len(enough))
    trials = np.tile(_LADDER, (len(rows), 1))
    for _ in range(_MOST_ZOOMS):
        if not len(rows):
            break
        values, depths = (
            x.reshape(trials.shape) for x in evaluate(rows.repeat(trials.shape[1]), trials.ravel())
        )
        passing, entered = values < enough[rows, None], ~np.isnan(np.fmin.reduce(values, axis=1))
        values = np.where(entered[:, None], values, -depths)
        values[np.isnan(values)] = np.inf
        passed = np.logical_or.reduce(passing, axis=1)
        best = np.where(
            passed, np.where(passing, np.abs(trials), np.inf).argmin(1), values.argmin(1)
        )
        every = np.arange(len(rows))
        found[rows] = trials[every, best]
        around = (best[:, None] + [-1, 0, 1]).clip(0, trials.shape[1] - 1)
        t, g = trials[every[:, None], around], values[every[:, None], around]
        going = ~passed & ~_settled(t, g) & (np.abs(found[rows]) < _RUNGS[-1]) & (g[:, 1] < np.inf)
        rows, trials = rows[going], _between(t[going])
    return found


def _settled(t: Floats, g: Floats) -> Mask:
    """Whether convexity leaves little room below the middle of three points (k, 3)."""
    left, right = np.diff(t, axis=1).T
    room = np.maximum((g[:, 0] - g[:, 1]) * right / left, (g[:, 2] - g[:, 1]) * left / right)
    return (room <= np.abs(g[:, 1]) / 4) | (left + right <= 2.0**-44 * np.abs(t[:, 1]))


def _between(t: Floats) -> Floats:
    """Finer trials round the middle of three (k, 3), evenly spread on a scale like the ladder's."""
    parts = int(np.clip(BATCH / 4 / max(len(t), 1), 3, 16))
    u, shares = np.arcsinh(t), np.arange(parts) / parts
    halves = u[:, :2, None] + np.diff(u, axis=1)[..., None] * shares
    return np.sinh(np.column_stack([halves.reshape(len(t), 2 * parts), u[:, 2]]))
