"""Formulas for the inverse of a symmetric matrix, in one vector step for each pivot."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Swept(NamedTuple):
    """The pivots of A, the number vᵀA⁻¹v, the vector A⁻¹v, and the upper triangle of A⁻¹."""

    pivots: Any
    form: Any
    solution: Any = None
    inverse: Any = None


@functools.cache
def positions(d: int) -> NDArray[np.intp]:
    """Where each entry of a symmetric matrix lies in its upper triangle, taken row by row."""
    index = np.zeros((d, d), dtype=np.intp)
    index[np.triu_indices(d)] = np.arange(d * (d + 1) // 2)
    return np.maximum(index, index.T)


def sweep(d: int, triangle: Any, v: Any, invert: bool = True) -> Swept:
    """Sweep out the d × d matrix A, given by its upper triangle, from [[A, v], [vᵀ, 0]].

    That leaves [[−A⁻¹, A⁻¹v], [vᵀA⁻¹, −vᵀA⁻¹v]]. Unless `invert`, swept rows are dropped, which
    is plain elimination.
    """
    from dualflat.spaces.chart import pick

    # The entries are kept in any order, and `at` says where each one is.
    entries, pivots = pick(None, triangle, v, 0), []
    at = np.pad(positions(d), (0, 1))
    at[d] = at[:, d] = d * (d + 1) // 2 + np.arange(d + 1)
    for k in range(d):
        rest = np.delete(np.arange(d + 1), k) if invert else np.arange(k + 1, d + 1)
        i, j = np.triu_indices(len(rest))
        pivots.append(pick([at[k, k]], entries))
        scaled = pick(at[k, rest], entries) / pivots[k]
        change = pick(at[k, rest[i]], entries) * pick(j, scaled)
        updated = pick(at[rest[i], rest[j]], entries) - change
        entries = pick(None, updated, scaled, -1 / pivots[k]) if invert else updated
        at[np.ix_(rest, rest)] = positions(len(rest))
        at[k, rest] = at[rest, k] = len(i) + np.arange(len(rest))
        at[k, k] = len(i) + len(rest)
    swept = Swept(pick(None, *pivots), -pick([at[d, d]], entries))
    if not invert:
        return swept
    upper = at[np.triu_indices(d)]
    return swept._replace(solution=pick(at[d, :d], entries), inverse=-pick(upper, entries))
