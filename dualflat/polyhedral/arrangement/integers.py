"""Exact linear algebra on the rows of an arrangement, held as tuples of Python integers."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence

from flint import fmpz_mat

from dualflat.runtime.rationals import primitive

Row = tuple[int, ...]


def directions(rows: Iterable[Row]) -> list[Row]:
    """The first of each class of primitive rows that are equal up to sign."""
    return list(dict.fromkeys(max(row, tuple(-entry for entry in row)) for row in rows))


def pivot_columns(rows: Sequence[Row]) -> list[int]:
    """The first columns that span all the others."""
    return [support[0] for support in _echelon_supports(fmpz_mat(rows))] if rows else []


def essential(rows: Sequence[Row]) -> list[Row]:
    """Rows with the same signs and dependencies, but independent and primitive columns."""
    columns = [primitive([row[column] for row in rows]) for column in pivot_columns(rows)]
    return list(zip(*columns, strict=True))


def independent_groups(rows: Sequence[Row]) -> list[list[int]]:
    """The finest split of the indices of non-zero rows into groups whose spans are independent."""
    groups: list[set[int]] = []
    for support in _echelon_supports(fmpz_mat(rows).transpose()) if rows else []:
        touched = [group for group in groups if not group.isdisjoint(support)]
        groups = [group for group in groups if group not in touched]
        groups.append(set(support).union(*touched))
    return [sorted(group) for group in groups]


def minor_bits(rows: Sequence[Row]) -> int:
    """A number of bits that holds every minor and its sign, by Hadamard's inequality."""
    rank = len(rows[0])
    squares = [[entry * entry for entry in row] for row in rows]
    by_rows = heapq.nlargest(rank, map(sum, squares))
    by_columns = [sum(heapq.nlargest(rank, column)) for column in zip(*squares, strict=True)]
    return min(math.prod(by_rows), math.prod(by_columns)).bit_length() // 2 + 2


def _echelon_supports(matrix: fmpz_mat) -> list[list[int]]:
    echelon, _, rank = matrix.rref()
    return [[j for j, entry in enumerate(row) if entry] for row in echelon.tolist()[:rank]]
