"""The result of `check_bound`: counts beside bounds, their slopes, and the verdict."""

from __future__ import annotations

import math
import statistics
from dataclasses import asdict, dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import one_of

# The columns that the verdict compares, from the smallest to the largest.
_CHAIN = ("voronoi", "partitions", "labellings", "cells", "central", "lemma4")


@dataclass(frozen=True)
class BoundRow:
    """The counts and the bounds for n points. A count that was out of reach is None.

    Attributes
    ----------
    n : int
    voronoi, voronoi_high : int or None
        Partitions that unweighted generators are proved to give, and those not ruled out.
    partitions : int or None
        Partitions with additive weights, or with both kinds of weight.
    labellings : int or None
        Maps from the points to the generators, with empty classes allowed.
    cells : int or None
        Cells of the paper's arrangement of N = n·C(k, 2) hyperplanes.
    central : int
        2·Σ C(N − 1, i) over i < r = (d + 1)(k − 1): the most cells at that rank.
    lemma4 : int
        Σ C(N, i) over i ≤ (d + 1)k.
    sharper, theorem5 : int
        The bare powers n^(r − 1) and n^((d + 1)k).
    blanks : dict
        Why each missing count is missing.
    """

    n: int
    voronoi: int | None
    voronoi_high: int | None
    partitions: int | None
    labellings: int | None
    cells: int | None
    central: int
    lemma4: int
    sharper: int
    theorem5: int
    blanks: dict[str, str]

    @property
    def holds(self) -> bool:
        """Whether the known counts, `central` and `lemma4` are in rising order."""
        known = [value for column in _CHAIN if (value := getattr(self, column)) is not None]
        return all(small <= large for small, large in pairwise(known))


@dataclass(frozen=True, repr=False)
class BoundTable:
    """Counts beside their bounds for growing n. It prints as a table.

    Attributes
    ----------
    rows : tuple of BoundRow
    title : str
        The space, the points, k and the weights.
    headings : dict
        A short label for each column: the four counts, and then the four bounds.

    Examples
    --------
    >>> table = dualflat.check_bound(dualflat.Euclidean(1), 2, [2, 4, 8])
    >>> table.series("labellings")
    (array([2., 4., 8.]), array([ 4.,  8., 16.]))
    >>> table.holds, round(table.slopes["labellings"], 6), table.records()[2]["partitions"]
    (True, 1.0, 7)
    """

    rows: tuple[BoundRow, ...]
    title: str
    headings: dict[str, str]

    def series(self, column: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The sizes and the values of a column for a log-log plot: no blanks, and no zeros."""
        pairs = [pair for pair in self._positive(column) if pair[1].bit_length() < 1024]
        sizes, values = np.array(pairs, dtype=float).reshape(-1, 2).T
        return sizes, values

    @property
    def slopes(self) -> dict[str, float | None]:
        """Each column's least-squares slope on log-log axes, or None with under two values."""
        return {column: _slope(self._positive(column)) for column in self.headings}

    @property
    def holds(self) -> bool:
        """Whether every row holds. Slopes and bare powers hide constants, and play no part."""
        return all(row.holds for row in self.rows)

    @property
    def verdict(self) -> str:
        """A sentence that says what was checked, and how it came out."""
        chain = " ≤ ".join(self.headings[column] for column in _CHAIN)
        if not self.holds:
            return f"FAILS at n = {_listed([row for row in self.rows if not row.holds])}: {chain}."
        counted = [r for r in self.rows if any(getattr(r, c) is not None for c in _CHAIN[:4])]
        if not counted:
            return "Not checked: every count is blank."
        where = "every n" if len(counted) == len(self.rows) else f"n = {_listed(counted)}"
        blanks = " Blank counts are not checked." if any(row.blanks for row in self.rows) else ""
        return f"Holds at {where}: {chain}.{blanks}"

    def records(self) -> list[dict[str, Any]]:
        """One flat dictionary a row, for `csv.DictWriter` or a data frame."""
        return [
            asdict(row)
            | {"blanks": "; ".join(map(": ".join, row.blanks.items())), "holds": row.holds}
            for row in self.rows
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        names = ("title", "headings", "slopes", "holds", "verdict")
        return {name: getattr(self, name) for name in names} | {"rows": self.records()}

    def __repr__(self) -> str:
        slopes = ["" if slope is None else f"{slope:.2f}" for slope in self.slopes.values()]
        grid = [
            ["n", *self.headings.values()],
            *(
                [str(row.n), *(_entry(row, column) for column in self.headings)]
                for row in self.rows
            ),
            ["slope", *slopes],
        ]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)).rstrip() for line in grid]
        return "\n".join([self.title, *lines, *self._notes(), self.verdict])

    def _positive(self, column: str) -> list[tuple[int, int]]:
        one_of(column, (*self.headings, "voronoi_high"), "column")
        return [(row.n, value) for row in self.rows if (value := getattr(row, column))]

    def _notes(self) -> list[str]:
        columns: dict[str, list[str]] = {}
        for column, heading in self.headings.items():
            if at := [row for row in self.rows if column in row.blanks]:
                note = f"blank at n = {_listed(at)}: {at[0].blanks[column]}."
                columns.setdefault(note, []).append(heading)
        notes = [f"{', '.join(headings)} {note}" for note, headings in columns.items()]
        if any(row.voronoi != row.voronoi_high for row in self.rows):
            notes.append("A range runs from the partitions proved to those not ruled out.")
        return notes


def _slope(pairs: list[tuple[int, int]]) -> float | None:
    sizes, values = [math.log(n) for n, _ in pairs], [math.log(value) for _, value in pairs]
    return statistics.linear_regression(sizes, values).slope if len(pairs) > 1 else None


def _entry(row: BoundRow, column: str) -> str:
    value = getattr(row, column)
    if value is None:
        return ""
    if column == "voronoi" and value != row.voronoi_high:
        return f"{value:,}–{row.voronoi_high:,}"
    # Counts are shown in full. Long bounds are rounded here, and exact in the rows.
    return f"{value:,}" if column in _CHAIN[:4] or value < 10**9 else f"{Decimal(value):.2e}"


def _listed(rows: list[BoundRow]) -> str:
    return ", ".join(str(row.n) for row in rows)
