"""Kernels that step from a flat to its intersection with one more hyperplane.

``table[depth, prime, column, row]`` holds each hyperplane's equation on the flat at that depth of
a search. Each step down uses up one column.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.modular import Residues, cross, inverse
from dualflat.runtime.compiler import kernel

# Returned when a prime divides a number that must be inverted. Other primes will do.
UNLUCKY = -1

_HASH_BASE = 0x9E3779B97F4B


@kernel(_nrt=False)
def pivot_column(table: Residues, depth: int, row: int) -> int:
    """A column in which no residue of the row is zero."""
    for column in range(table.shape[2] - depth):
        usable = True
        for q in range(table.shape[1]):
            usable &= table[depth, q, column, row] != 0
        if usable:
            return column
    return UNLUCKY


@kernel(_nrt=False)
def restrict(
    table: Residues, primes: Residues, depth: int, pivot: int, column: int, count: int
) -> None:
    """Write the first `count` rows one level down, with `column` eliminated by the row `pivot`."""
    for q in range(len(primes)):
        prime, leading = primes[q], table[depth, q, column]
        lead = leading[pivot]
        for kept in range(table.shape[2] - depth - 1):
            source = table[depth, q, kept if kept < column else kept + 1]
            target, entry = table[depth + 1, q, kept], source[pivot]
            for row in range(count):
                target[row] = cross(lead, source[row], entry, leading[row], prime)


@kernel
def workspace(table: Residues) -> tuple[Residues, NDArray[np.int64]]:
    """The scratch arrays of `mark_distinct`."""
    return np.empty((3, table.shape[3]), table.dtype), np.empty(4 * table.shape[3], np.int64)


@kernel(_nrt=False)
def mark_distinct(
    table: Residues, primes: Residues, depth: int, count: int, marks: NDArray[np.bool_], space: Any
) -> int:
    """Mark the first row of each distinct hyperplane on a flat, and return their number."""
    scratch, slots = space
    if not _hash_rows(table, primes[0], depth, count, scratch):
        return UNLUCKY
    size = 2
    while size < 2 * count:
        size *= 2
    for slot in range(size):
        slots[slot] = -1
    distinct = 0
    for row in range(count):
        marks[row] = False
        if scratch[1, row] == 0:
            continue
        slot = scratch[0, row] & (size - 1)
        while slots[slot] >= 0 and not (
            scratch[0, slots[slot]] == scratch[0, row]
            and _parallel(table, primes, depth, slots[slot], row)
        ):
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], marks[row] = row, True
            distinct += 1
    return distinct


@kernel(_nrt=False, forceinline=True)
def _hash_rows(table: Residues, prime: int, depth: int, count: int, scratch: Residues) -> bool:
    """Give parallel rows equal keys in ``scratch[0]``, and zero rows a zero in ``scratch[1]``.

    A key is a linear form in the row over its leading entry. One inversion serves all the rows.
    """
    keys, leads, products = scratch[0], scratch[1], scratch[2]
    product = 1
    for row in range(count):
        key, lead = 0, 0
        for column in range(table.shape[2] - depth):
            entry = table[depth, 0, column, row]
            key = cross(key, _HASH_BASE, entry, _HASH_BASE, prime)
            lead = entry if lead == 0 else lead
        keys[row], leads[row], products[row] = key, lead, product
        if lead != 0:
            product = cross(product, lead, 0, 0, prime)
        elif not _vanishes(table, depth, row):
            return False
    product = inverse(product, prime)
    for row in range(count - 1, -1, -1):
        if leads[row] != 0:
            keys[row] = cross(cross(keys[row], products[row], 0, 0, prime), product, 0, 0, prime)
            product = cross(product, leads[row], 0, 0, prime)
    return True


@kernel(_nrt=False, forceinline=True)
def _vanishes(table: Residues, depth: int, row: int) -> bool:
    for q in range(table.shape[1]):
        for column in range(table.shape[2] - depth):
            if table[depth, q, column, row] != 0:
                return False
    return True


@kernel(_nrt=False, forceinline=True)
def _parallel(table: Residues, primes: Residues, depth: int, first: int, second: int) -> bool:
    width = table.shape[2] - depth
    for q in range(len(primes)):
        lead = 0
        while lead < width - 1 and table[depth, q, lead, first] == 0:
            lead += 1
        a, b = table[depth, q, lead, first], table[depth, q, lead, second]
        for column in range(width):
            x, y = table[depth, q, column, first], table[depth, q, column, second]
            if column != lead and cross(a, y, b, x, primes[q]) != 0:
                return False
    return True
