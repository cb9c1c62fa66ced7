"""The characteristic polynomial, by deletion and restriction.

Adding the hyperplanes in order, each one cuts as many cells as the earlier ones leave on it. So the
search restricts to a hyperplane, keeps the distinct earlier ones, and repeats. Its number of nodes
at depth i is the Whitney number bᵢ, and by Zaslavsky's theorem their sum is the number of cells.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from flint import fmpz_poly

from dualflat.polyhedral import modular
from dualflat.polyhedral.arrangement.flats import (
    UNLUCKY,
    mark_distinct,
    pivot_column,
    restrict,
    workspace,
)
from dualflat.polyhedral.arrangement.integers import (
    Row,
    directions,
    essential,
    independent_groups,
    minor_bits,
    pivot_columns,
)
from dualflat.polyhedral.arrangement.search import (
    BUDGET,
    FAILED,
    FINISHED,
    Indices,
    OtherPrimesNeeded,
    search,
    uncompiled_seconds,
    with_primes,
)
from dualflat.polyhedral.modular import Residues
from dualflat.runtime.compiler import choose, kernel
from dualflat.runtime.progress import progress


def most_cells(hyperplanes: int, rank: int) -> int:
    """The most cells that hyperplanes through one point can have: 2·Σ C(N − 1, i) over i < rank."""
    if not hyperplanes or not rank:
        return 1
    return 2 * sum(math.comb(hyperplanes - 1, i) for i in range(min(rank, hyperplanes)))


def seconds_a_cell(bits: int) -> float:
    """A rough time to count a cell of a degenerate arrangement whose minors have so many bits."""
    return 5e-9 * (2 + modular.words(bits))


def whitney_numbers(rows: Sequence[Row], limit: float = math.inf) -> list[int]:
    """The Whitney numbers b₀, …, b_rank of the hyperplanes ``row @ (x, 1) == 0``.

    The count stops early, with numbers that are too small, once their sum has passed `limit`.
    """
    rows = directions(row for row in rows if any(row[:-1]))
    product = fmpz_poly([1])
    for group in independent_groups([row[:-1] for row in rows]):
        product *= _of_factor([rows[index] for index in group], limit)
    return [int(number) for number in product.coeffs()]


def _of_factor(rows: list[Row], limit: float) -> fmpz_poly:
    last = len(rows[0]) - 1
    if last in pivot_columns(rows):
        at_infinity = (0,) * last + (1,)
        return fmpz_poly(_beside_first(essential([at_infinity, *rows]), limit))
    # The hyperplanes meet, so the cells on the two sides of the first one mirror each other.
    return fmpz_poly([1, 1]) * fmpz_poly(_beside_first(essential(rows), limit))


def _beside_first(rows: list[Row], limit: float) -> list[int]:
    """The Whitney numbers of a central arrangement's slice parallel to its first hyperplane."""
    rank = len(rows[0])
    known = [1, len(rows) - 1][:rank]
    if rank <= 2:
        return known
    bits = minor_bits(rows)
    seconds = uncompiled_seconds(most_cells(len(rows), rank) // 2, bits)
    walk = choose(_walk, seconds)
    if walk is not _walk and modular.words(bits) > 1:
        # What differs modulo one prime differs. In general position, that is all there is to prove.
        with suppress(OtherPrimesNeeded):
            return known + _deeper_numbers(rows, limit, walk, False, next(modular.word_primes(1)))
    run = partial(_deeper_numbers, rows, limit, walk, True)
    return known + with_primes(run, bits, walk is not _walk)


def _deeper_numbers(
    rows: list[Row], limit: float, walk: Callable[..., int], conclusive: bool, primes: Residues
) -> list[int]:
    """`conclusive` primes are enough to prove that two hyperplanes coincide."""
    root, rank = modular.residues(rows, primes), len(rows[0])

    def run(cursor: Indices, end: Indices, top: int) -> tuple[int, Indices]:
        table = np.empty((rank - 1, *root.shape), root.dtype)
        table[0], tally = root, np.zeros(rank - 2, np.int64)
        return walk(table, primes, conclusive, cursor, end, top, tally), tally

    total = np.zeros(rank - 2, dtype=object)
    with progress("Counting cells", unit=" nodes", unit_scale=True) as bar:
        for tally in search(run, rank, 2, len(rows)):
            total += tally.tolist()
            bar.update(int(tally.sum()))
            if total.sum() > limit:
                break
    return total.tolist()


@kernel
def _walk(
    table: Residues,
    primes: Residues,
    conclusive: bool,
    cursor: Indices,
    end: Indices,
    top: int,
    tally: Indices,
) -> int:
    """Add the number of nodes at depth i + 2 to ``tally[i]``. Row 0 is at infinity: no pivot."""
    marks, space = np.empty(table.shape[3], np.bool_), workspace(table)
    depth: Any = np.int64(0)  # A literal would have each callee compiled twice.
    work = 0
    while depth >= 0:
        pivot = cursor[depth]
        if pivot >= end[depth]:
            depth -= 1
            continue
        if work > BUDGET:
            return depth
        cursor[depth] += 1
        column = pivot_column(table, depth, pivot)
        if column == UNLUCKY:
            return FAILED
        restrict(table, primes, depth, pivot, column, pivot)
        count = mark_distinct(table, primes, depth + 1, pivot, marks, space)
        if count == UNLUCKY or (count < pivot and not conclusive):
            return FAILED
        if depth >= top:
            tally[depth] += count - 1
            cursor[depth + 1], end[depth + 1] = 2, count
            work += pivot * (len(primes) + 1) * (table.shape[2] - depth - 1)
        if depth + 1 < len(tally):
            depth += 1
            _keep_marked(table, depth, pivot, marks)
    return FINISHED


@kernel(_nrt=False)
def _keep_marked(table: Residues, depth: int, count: int, marks: Any) -> None:
    for q in range(table.shape[1]):
        for column in range(table.shape[2] - depth):
            entries, kept = table[depth, q, column], 0
            for row in range(count):
                entries[kept] = entries[row]
                kept += int(marks[row])
