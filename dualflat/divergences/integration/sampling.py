"""Randomised quasi-Monte Carlo, with half of the points drawn from each law."""

from __future__ import annotations

import numpy as np

from dualflat.divergences.integration import probes
from dualflat.divergences.integration.adaptive import DOUBT, NOTHING, VALUE, Goal, Sums, joined
from dualflat.divergences.integration.integrand import Pairs
from dualflat.divergences.kinds import decay
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array

_REPLICATES = 16
# Student's t for 99.5 % with 15 degrees of freedom.
_CONFIDENCE = 3.29
_FIRST, _MOST = 2**9, 2**17
_BITS = 30
_NUMBERS_AT_ONCE = 2**17


def sample(pairs: Pairs, goal: Goal, seed: int) -> Sums:
    """The sums of every pair. Each pair sees the same points, whatever else is in the batch."""
    from scipy.stats import qmc

    width, random = pairs.laws[0].width + 1, np.random.default_rng(seed)
    sequence = qmc.Sobol(width, bits=_BITS, rng=random)
    shifts = random.integers(2**_BITS, size=(_REPLICATES, 1, width))
    parts: list[list[_Batch]] = [[] for _ in range(pairs.count)]
    sums, todo = Sums(*np.zeros((3, 4, pairs.count))), np.arange(pairs.count)
    while todo.size and sequence.num_generated < _MOST:
        digits = (sequence.random(max(_FIRST, sequence.num_generated)) * 2**_BITS).astype(int)
        for block in blocks(len(digits), _NUMBERS_AT_ONCE // (_REPLICATES * width)):
            # Each replicate is the same net under its own random digital shift.
            cube = ((digits[block] ^ shifts).reshape(-1, width) + 0.5) / 2**_BITS
            for pair in todo.tolist():
                parts[pair] += [_batch(pairs, pair, side, cube) for side in (0, 1)]
        fresh = joined([_pooled(parts[pair], sequence.num_generated) for pair in todo])
        for field, update in zip(sums, fresh, strict=True):
            field[:, todo] = update
        if sequence.num_generated == _FIRST:  # A divergence far out need not show in the draws.
            for pair, is_met in enumerate(goal.is_met(sums)):
                sums.diverge(
                    pair,
                    probes.in_space(pairs, pair, 1) if is_met else probes.in_space(pairs, pair),
                )
        todo = todo[~goal.is_met(sums.take(todo))]
    return sums


# A log scale, and in its units each replicate's sum, the largest term and the sum of the doubts.
_Batch = tuple[float, Array, float, float]


def _batch(pairs: Pairs, pair: int, side: int, cube: Array) -> _Batch:
    """Terms over p + q, at draws from one of the two."""
    x = pairs.laws[side].draw(pairs.rows[side][pair], cube)
    terms = pairs.terms(np.full(len(cube), pair), x)
    terms = terms.times_exp(-np.logaddexp(terms.log_p, terms.log_q))
    scale = np.maximum(terms.height.max(), NOTHING)
    values = (decay(terms.height - scale) * terms.factor).reshape(_REPLICATES, -1)
    doubt = 0.0 if terms.doubt is None else np.exp(terms.doubt - scale).sum()
    return scale, values.sum(axis=1), np.abs(values).max(), doubt


def _pooled(batches: list[_Batch], points: int) -> Sums:
    scales, totals, largest, doubts = (np.array(field) for field in zip(*batches, strict=True))
    weights = decay(scales - scales.max()) / points
    means = weights @ totals
    error = _CONFIDENCE * means.std(ddof=1) / np.sqrt(_REPLICATES)
    # A heavy tail shows as one term that carries much of the sum, before it shows in the spread.
    error = np.maximum(error, 10 * (weights * largest).max() / _REPLICATES)
    sums = Sums(np.zeros((4, 1)), np.ones((4, 1)), np.zeros((4, 1)))
    sums.scale[[VALUE, DOUBT]], sums.error[VALUE] = scales.max(), error
    sums.total[VALUE], sums.total[DOUBT] = means.mean(), weights @ doubts / _REPLICATES
    return sums
