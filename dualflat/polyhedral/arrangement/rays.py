"""The rays of a central arrangement, each known by its exact sign on every hyperplane.

The search reaches each flat once, through the first hyperplanes that cut it out. Bareiss's
elimination keeps every entry a minor, so on a line the one column left holds the signs.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from flint import fmpz_mat
from numpy.typing import NDArray

from dualflat.polyhedral import modular
from dualflat.polyhedral.arrangement.flats import (
    UNLUCKY,
    mark_distinct,
    pivot_column,
    restrict,
    workspace,
)
from dualflat.polyhedral.arrangement.integers import Row, minor_bits
from dualflat.polyhedral.arrangement.search import (
    BUDGET,
    FAILED,
    FINISHED,
    Indices,
    search,
    uncompiled_seconds,
    with_primes,
)
from dualflat.polyhedral.bits import Bits, pack
from dualflat.polyhedral.modular import Residues, cross, inverse, write_signs
from dualflat.runtime.compiler import choose, kernel
from dualflat.runtime.errors import MOST_BYTES
from dualflat.runtime.progress import progress

_LOOKS = 15
_TOO_LARGE = (
    f"listing these cells needs over {MOST_BYTES >> 30} GB for the vertices alone; "
    "count() needs none of that"
)


def find_rays(rows: Sequence[Row]) -> Bits:
    """For each ray, the sets of rows that are negative and positive on it: (rays, 2, words).

    The columns of `rows` must be independent.
    """
    rank = len(rows[0])
    if rank == 1:
        lines = _sides(np.array([[(entry > 0) - (entry < 0) for (entry,) in rows]]))
    else:
        lines = _find_lines(rows)
    return np.concatenate([lines, lines[:, ::-1]])


def _sides(signs: NDArray[Any]) -> Bits:
    return np.stack([pack(signs < 0), pack(signs > 0)], axis=1)


def _find_lines(rows: Sequence[Row]) -> Bits:
    count, rank, bits = len(rows), len(rows[0]), minor_bits(rows)
    room = MOST_BYTES // (32 * -(-count // 64))
    if math.comb(count, rank - 1) > room and _fewest_lines(rows) > room:
        raise MemoryError(_TOO_LARGE)
    walk = choose(_walk, uncompiled_seconds(count * math.comb(count + 1, rank - 1), bits))
    return with_primes(partial(_lines_modulo, rows, walk), bits, walk is not _walk)


def _fewest_lines(rows: Sequence[Row]) -> int:
    """A low estimate of the number of lines, from how many rows vanish on some random ones."""
    matrix, size, random = fmpz_mat(rows), len(rows[0]) - 1, np.random.default_rng(0)

    def look() -> int:
        chosen = random.choice(len(rows), size, replace=False)
        basis, nullity = fmpz_mat([rows[i] for i in chosen]).nullspace()
        values = matrix * fmpz_mat([row[:1] for row in basis.tolist()])
        through = sum(not value for value in values.entries())
        return math.comb(len(rows), size) // math.comb(through, size) if nullity == 1 else 0

    return statistics.median_low(look() for _ in range(_LOOKS)) // 2


def _lines_modulo(rows: Sequence[Row], walk: Callable[..., Any], primes: Residues) -> Bits:
    count, rank = len(rows), len(rows[0])
    root, inverses = modular.residues(rows, primes), modular.mixed_radix_inverses(primes)

    def run(cursor: Indices, end: Indices, top: int) -> tuple[int, Bits]:
        table = np.empty((rank, len(primes), rank, count + 1), root.dtype)
        table[0, :, :, :count] = root
        signs = np.empty((BUDGET // (count * len(primes)) + 1, count), np.int8)
        depth, found = walk(table, primes, inverses, cursor, end, top, signs)
        return depth, _sides(signs[:found])

    blocks, size = [], 0
    with progress("Finding vertices", unit=" vertices", unit_scale=True) as bar:
        for block in search(run, rank, 0, count - rank + 2):
            blocks.append(block)
            bar.update(len(block))
            if (size := size + 2 * block.nbytes) > MOST_BYTES:
                raise MemoryError(_TOO_LARGE)
    return np.concatenate(blocks)


@kernel
def _walk(
    table: Residues,
    primes: Residues,
    inverses: Residues,
    cursor: Indices,
    end: Indices,
    top: int,
    signs: NDArray[np.int8],
) -> tuple[int, int]:
    """Fill `signs` with one row a line. Returns the depth reached and the number of lines."""
    rank, count = table.shape[2], signs.shape[1]
    marks, space = np.empty((rank, count), np.bool_), workspace(table)
    scales = np.empty((rank, len(primes)), table.dtype)
    for q in range(len(primes)):
        scales[0, q] = 1
    depth: Any = np.int64(0)  # A literal would have each callee compiled twice.
    steps = found = 0
    if mark_distinct(table, primes, depth, count, marks[0], space) == UNLUCKY:
        return FAILED, 0
    while depth >= 0:
        pivot = cursor[depth]
        if pivot >= end[depth]:
            depth -= 1
            continue
        if steps == len(signs):
            return depth, found
        cursor[depth] += 1
        if not marks[depth, pivot]:
            continue
        column = pivot_column(table, depth, pivot)
        if column == UNLUCKY:
            return FAILED, 0
        _scale_into_spare_row(table, primes, depth, pivot, scales[depth])
        restrict(table, primes, depth, count, column, count)
        steps += int(depth >= top)
        if depth == rank - 2:
            write_signs(table[depth + 1], primes, inverses, signs[found])
            found += 1
            continue
        for q in range(len(primes)):
            scales[depth + 1, q] = inverse(table[depth, q, column, pivot], primes[q])
        depth += 1
        if mark_distinct(table, primes, depth, count, marks[depth], space) == UNLUCKY:
            return FAILED, 0
        if depth > top:
            cursor[depth], end[depth] = pivot + 1, count - rank + depth + 2
    return FINISHED, found


@kernel(_nrt=False)
def _scale_into_spare_row(
    table: Residues, primes: Residues, depth: int, pivot: int, scales: Residues
) -> None:
    """Copy the pivot's row, divided by the previous pivot: that division is Bareiss's."""
    for q in range(len(primes)):
        for column in range(table.shape[2] - depth):
            entries = table[depth, q, column]
            entries[-1] = cross(entries[pivot], scales[q], 0, 0, primes[q])
