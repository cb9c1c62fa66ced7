"""Sums over every outcome of a multinomial distribution."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from dualflat.divergences.integration.adaptive import Goal, Sums, joined, panel_sums
from dualflat.divergences.integration.integrand import Pairs
from dualflat.divergences.laws.law import Place
from dualflat.runtime.threads import blocks
from dualflat.spaces import Multinomial, Space
from dualflat.spaces.tracing import BLOCK

_MOST_NUMBERS = 4_000_000


def is_listable(space: Space) -> bool:
    """Whether the space is a multinomial with few enough outcomes to list."""
    if not isinstance(space, Multinomial):
        return False
    return (
        min(space.n, space.m) < 40
        and space.m * math.comb(space.n + space.m - 1, space.n) <= _MOST_NUMBERS
    )


def listed(space: Multinomial, pairs: Pairs, goal: Goal) -> Sums:
    """The sums of every pair."""
    slots = space.n + space.m - 1
    bars = np.array(list(combinations(range(slots), space.m - 1)), dtype=float)
    outcomes = np.diff(bars, prepend=-1, append=slots) - 1
    owners, parts = np.arange(pairs.count), []
    for block in blocks(len(outcomes), 4 * BLOCK // (pairs.count * space.m)):
        x = Place(np.zeros((pairs.count, space.m)), outcomes[block, None])
        ones = np.ones((1, block.stop - block.start))
        parts.append(panel_sums(pairs.terms(owners, x), 1.0, ones, goal.kind))
    return joined(parts).gathered(np.tile(owners, len(parts)), pairs.count)[0]
