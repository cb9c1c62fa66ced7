"""Arrangements with published cell counts, as (normals, offsets)."""

from itertools import combinations, product

import numpy as np


def differences(n, levels):
    unit = np.eye(n, dtype=int)
    pairs = list(combinations(range(n), 2))
    return [unit[i] - unit[j] for i, j in pairs for _ in levels], list(levels) * len(pairs)


def braid(n):
    return differences(n, [0])


def shi(n):
    return differences(n, [0, 1])


def linial(n):
    return differences(n, [1])


def resonance(n):
    return list(product([0, 1], repeat=n))[1:], None


def threshold(n):
    return [(1, *corner) for corner in product([0, 1], repeat=n)], None
