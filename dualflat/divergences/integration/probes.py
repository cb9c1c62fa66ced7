"""Look far out along single rays, for a divergent integral that no sum can reveal.

An integrand that has stopped falling along a ray through a random point has done so on a set of
rays with positive measure, so its integral is infinite.
"""

from __future__ import annotations

import itertools

import numpy as np

from dualflat.divergences.affinity import OVERFLOW
from dualflat.divergences.integration import tails
from dualflat.divergences.integration.integrand import INFINITE, Pairs, Terms, weigh
from dualflat.divergences.integration.rays import FARTHEST, OCTAVE
from dualflat.divergences.kinds import FDivergence
from dualflat.divergences.laws.law import UNDERFLOW, Place
from dualflat.spaces.points import Array

_DRAWS, _CANDIDATES = 4, 64
# The distances from a landmark, in logarithms, at which a density that gets lost is followed.
_LADDER = np.arange(-FARTHEST / 4, FARTHEST, OCTAVE / 4)
# How many times its last change the rate of such a density's decay may yet change.
_DRIFT = 16


def in_space(pairs: Pairs, pair: int, rounds: int = 40) -> float:
    """The sign of a divergent integral in any dimension, or 0 if no ray shows one.

    The rays scale one coordinate of a draw towards 0 or infinity, or all towards infinity. The
    last kind is turned, in each of some `rounds`, to where the integrand is highest.
    """
    width, random = pairs.laws[0].width, np.random.default_rng(0)
    cube = random.random((_DRAWS, width + 1))
    sides = zip(pairs.laws, pairs.rows, strict=True)
    draws = np.vstack([law.draw(rows[pair], cube).about()[0] for law, rows in sides])
    powers = np.vstack([np.ones(width), np.eye(width), -np.eye(width)])
    starts, powers = np.tile(draws, (len(powers), 1)), np.repeat(powers, len(draws), axis=0)
    spread = draws.std(axis=0)
    for turn in range(rounds):
        terms = _at_rungs(pairs, pair, starts, powers)
        # So far out, a density of 0 may be a formula's failure. Draws find a true one.
        if (divergent := tails.is_divergent(terms) & (terms.height[0] < INFINITE / 2)).any():
            return float(np.sign(terms.factor[0, divergent.argmax()]))
        if not turn:
            starts, terms = starts[: len(draws)], _at_rungs(pairs, pair, draws, np.ones(width))
        # The larger density sets the scale of a height, whatever the length of the ray's start.
        rise = terms.logs()[0, 0] / np.abs(np.maximum(terms.log_p[0], terms.log_q[0]))
        starts = starts[np.fmax(rise, -np.inf).argmax()] * np.ones((_CANDIDATES, 1))
        lengths = 4.0 ** random.uniform(-3, 1, (_CANDIDATES - 1, 1))
        starts[1:] += spread * lengths * random.normal(size=starts[1:].shape)
        powers = np.ones(width)
    return 0.0


def _at_rungs(pairs: Pairs, pair: int, starts: Array, powers: Array) -> Terms:
    """The terms, with dx/du, on the rays ``starts · exp(u · powers)`` at `tails.RUNGS`."""
    logs = (FARTHEST + tails.RUNGS[..., None]) * powers * (starts != 0)
    x = starts * np.exp2(np.round(logs / OCTAVE))
    if not pairs.laws[0].planar:  # The observations have a fixed sum.
        x /= x.sum(axis=-1, keepdims=True)
        logs = np.minimum(logs, 0)
    terms = pairs.terms(np.full(len(starts), pair), Place(np.zeros(starts.shape), x))
    return terms.times_exp(np.where(logs.any(axis=-1), logs.sum(axis=-1), -np.inf))


def past_the_floats(pairs: Pairs, pair: int) -> float:
    """The sign of a divergent integral on the line where a density is lost, or else 0.

    The density's decay is continued, both a little faster and a little slower than it was last
    seen to go. The integral counts as divergent only if it is so either way.
    """
    marks = pairs.landmarks(np.array([pair]))
    centre = np.nanmedian((marks.base + marks.offset)[marks.scale > 0]) * np.ones((1, 1))
    for side in (-1, 1):
        x = Place(centre, side * np.exp(_LADDER)[:, None, None])
        sides = zip(pairs.laws, pairs.rows, strict=True)
        logs = [law.log_density(rows[[pair]], x)[:, 0] for law, rows in sides]
        signs = {
            _final_sign(pairs.kind, *ends) for ends in itertools.product(*map(_continued, logs))
        }
        if signs in ({1}, {-1}):
            return signs.pop()
    return 0.0


def _continued(log: Array) -> list[tuple[Array, Array]]:
    """Ways to go on past the last known log density: its values, and the logarithms of their size.

    Either the log density or that logarithm grows as a power of the distance, whichever fits best.
    """
    depth, last = np.log(np.maximum(-log, 1)), np.isnan(log).argmax() - 1
    last -= UNDERFLOW < log[last] < UNDERFLOW + 40  # A subnormal density has few digits.
    if last < 3:
        return [(log, depth)]
    steps = np.diff([-log[last - 3 : last + 1], depth[last - 3 : last + 1]])
    ratios = steps[:, 1:] / steps[:, :-1]
    drifts = np.abs(ratios[:, 1] - ratios[:, 0])
    doubly = int(drifts[1] < drifts[0] and ratios[1, 1] > 1.05)
    ways = []
    for ratio in ratios[doubly, 1] + _DRIFT * drifts[doubly] * np.array([-1, 1]):
        rise = steps[doubly, -1] * np.cumsum(ratio ** np.arange(1, len(log) - last))
        far = depth[last] + rise if doubly else np.log(rise - log[last])
        ways.append((np.append(log[: last + 1], -np.exp(far)), np.append(depth[: last + 1], far)))
    return ways


def _final_sign(kind: FDivergence, p: tuple[Array, Array], q: tuple[Array, Array]) -> float:
    """The sign of an integrand that overflows, or has not fallen as far as it is accurate."""
    # A logarithm of the integral stays finite long after the integral has overflowed.
    least, most = (-1e40, np.inf) if kind.logarithmic else (-1e7, OVERFLOW)
    top, depth = np.maximum(p, q)
    # Beyond these log ratios, the integrand goes on as a power of the log ratio.
    near, far = (weigh(kind, *np.maximum([p[0], q[0]], -x)) for x in (1e50, 1e100))
    power = (far.logs()[0] - near.logs()[0]) / np.log(1e50)
    heights = far.logs()[0] + _LADDER + np.nan_to_num(power * np.maximum(depth - np.log(1e100), 0))
    if not (accurate := np.flatnonzero(top > least)).size:
        return 0.0
    last = accurate[-1]
    rises = heights[last] > heights[last - 4] - 1e-9 > -1e4 and np.isfinite(top[last:][:2]).all()
    return float(np.sign(far.factor[last])) if rises or heights[accurate].max() > most else 0.0
