"""Whether segments with both ends outside the set above the surface pass through it.

A tangent of the gap, or outside the domain one of a margin, rules out a stretch of the segment.
Trials close in on what is left, until one of them lies above the surface or nothing is left.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.diagrams.weighted.segments import Bounds, Segments
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

HIT, TOUCH, MISS, UNSURE = range(4)

_ON_SEGMENTS = np.array([0, 2.0**-8, 1 / 4, 1 / 2, 3 / 4, 1])
_ON_RAYS = np.array([0, 2.0**-6, 1 / 2, 2.0**4, 2.0**16, np.inf])
_BATCH = 256  # Evaluating so many floats costs little more than evaluating one.
_MOST_ROUNDS = 32


class Dips(NamedTuple):
    """Each segment's verdict; the t and the gap of a hit or touch; (k, 2) the t that are left."""

    verdicts: Indices
    t: Floats
    depths: Floats
    brackets: Floats


@np.errstate(all="ignore")
def dips(segments: Segments) -> Dips:
    """Search all the segments. Only exact ones can be found to touch."""
    limits = segments.limits[:, None]
    trials = np.minimum(np.where(limits > 1, _ON_RAYS, _ON_SEGMENTS * limits), limits)
    rows = np.arange(len(trials))
    zeros = np.zeros(len(rows))
    found = Dips(np.full(len(rows), UNSURE), zeros, zeros.copy(), np.zeros((len(rows), 2)))
    for _ in range(_MOST_ROUNDS if len(rows) else 0):
        bounds = segments.bounds(rows.repeat(trials.shape[1]), trials.ravel())
        bounds = Bounds._make(part.reshape(trials.shape) for part in bounds)
        every, sides = np.arange(len(rows))[:, None], _bracket(bounds)
        verdicts, going = _verdicts(bounds, trials, sides, segments)
        first = every[:, 0], (bounds.inside & (bounds.values < -bounds.noise)).argmax(axis=1)
        found.verdicts[rows], found.t[rows] = verdicts, trials[first]
        found.depths[rows] = bounds.values[first]
        found.brackets[rows] = ends = trials[every, sides]
        going &= ends[:, 1] - ends[:, 0] > 2.0**-44 * ends[:, 1]
        going &= (sides[:, 1] - sides[:, 0] < trials.shape[1] - 1) | segments.exact
        if not len(rows := rows[going]):
            break
        parts = 2 if segments.exact else int(np.clip(_BATCH / len(rows), 2, 32))
        trials = _between(ends[going], bounds.slopes[every, sides][going], parts)
    return found


def _bracket(bounds: Bounds) -> Indices:
    """(k, 2): the last trial where the function certainly falls, and the first where it rises."""
    unknown, last = np.isnan(bounds.slopes), bounds.slopes.shape[1] - 1
    before = unknown.cumprod(axis=1, dtype=bool)
    rises = (bounds.slopes > bounds.drift) | unknown & ~before
    falls = ((bounds.slopes < -bounds.drift) | before) & ~rises.cumsum(axis=1, dtype=bool)
    return np.column_stack(
        [(falls * np.arange(last + 1)).max(axis=1), np.where(rises.any(1), rises.argmax(1), last)]
    )


def _verdicts(
    bounds: Bounds, trials: Floats, sides: Indices, segments: Segments
) -> tuple[Indices, Mask]:
    """What the trials (k, m) show, and where more of them could show more."""
    values, slopes, noise, drift, inside = bounds
    room = values - noise
    rightward, leftward = (
        np.where(room > 0, room / np.maximum(drift + sign * slopes, 0), 0) for sign in (-1, 1)
    )
    covered = np.nan_to_num(rightward[:, :-1]) + np.nan_to_num(leftward[:, 1:]) >= np.diff(trials)
    places, (low, high) = np.arange(trials.shape[1] - 1), sides.T
    missed = (covered | (places < low[:, None]) | (places >= high[:, None])).all(axis=1)
    every = np.arange(len(trials))
    tied = (np.abs(values) <= noise).all(axis=1)
    if segments.exact:  # An end on the surface, where the segment is tangent, is no dip.
        flat = inside & (np.abs(values) <= noise) & (np.abs(slopes) <= drift)
        missed |= segments.whole & (flat[:, 0] & (trials[:, 0] == 0))
        missed |= segments.whole & (flat[:, -1] & (trials[:, -1] == 1))
        missed |= tied & ~inside.all(axis=1)
    else:
        missed &= (low < high) | (room[every, low] > 0) | segments.implicit
    hit = (inside & (values < -noise)).any(axis=1)
    verdicts = np.select([hit, missed, tied & segments.exact], [HIT, MISS, TOUCH], UNSURE)
    return verdicts, (verdicts == UNSURE) & ~tied


def _between(ends: Floats, slopes: Floats, parts: int) -> Floats:
    """Trials all over brackets (k, 2), and on both sides of where the slope should vanish."""
    low, high, shares = ends[:, :1], ends[:, 1:], np.arange(1, parts) / parts
    width = high - low
    wide = (high > 8 * low) & (low > 0)
    even = np.where(wide, low * (high / low) ** shares, low + width * shares)
    share = np.nan_to_num(slopes[:, :1] / (slopes[:, :1] - slopes[:, 1:]), nan=0.5)
    spread = (width / high).clip(2.0**-24, 2.0**-6) * [-1, 1]
    guesses = low + width * (share + spread).clip(2.0**-12, 1 - 2.0**-12)
    return np.sort(np.hstack([ends, even, guesses]), axis=1)
