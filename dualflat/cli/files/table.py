"""A table: its header, its rows, and messages that point into its file."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from dualflat.cli.files import numbers
from dualflat.cli.files.cells import Cells, read_cells

_LOOKAHEAD = 200


def key(name: str) -> str:
    """A column's name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    """Rows of text, all of one width. `header` is None for bare numbers."""

    source: str
    header: list[str] | None
    rows: list[list[str]]
    lines: list[int]
    delimiter: str | None
    decimal: str | None

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.rows[0])

    def name(self, column: int) -> str:
        """A column's heading as typed, or else its number."""
        return (self.header[column] if self.header else "") or str(column + 1)

    def fault(self, cause: str, row: int | None = None, column: int | None = None) -> ValueError:
        """An error that names the file, the line and the column."""
        place = [self.source]
        if row is not None:
            place.append(f"line {self.lines[row]} (data row {row + 1})")
        if column is not None:
            place.append(f"column {self.name(column)!r}")
        return ValueError(f"{', '.join(place)}: {cause}")

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that there is."""
        keys = [key(heading) for heading in self.header or ()]
        for name in names:
            found = [column for column, own in enumerate(keys) if own and own == key(name)]
            exact = [column for column in found if self.name(column) == name]
            if len(found) > 1 and len(exact) != 1:
                raise self.fault(f"{len(found)} columns are named {self.name(found[0])!r}")
            if found:
                return (exact or found)[0]
        return None

    def choose(self, name: str) -> int:
        """The column that an option names, by its heading or its number from 1."""
        if (column := self.find(name.strip())) is not None:
            return column
        if name.strip().isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise self.fault(f"there is no column {name!r}. {self.inventory()}")

    def inventory(self) -> str:
        """A sentence that lists the columns."""
        if not self.header:
            return f"It has {self.width} column{'s' * (self.width > 1)} and no header"
        return f"The columns are {', '.join(map(self.name, range(min(self.width, 30))))}"

    def text(self, column: int) -> list[str]:
        """The cells of one column."""
        return [row[column] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        """Whether a column starts with at least as many numbers as words."""
        cells = [
            row[column]
            for row in self.rows[:_LOOKAHEAD]
            if row[column].lower() not in numbers.MISSING
        ]
        return 2 * sum(map(numbers.is_number, cells)) >= max(len(cells), 1)

    def complete_rows(self, columns: Sequence[int]) -> Table:
        """The table without the rows that lack a value in one of these columns."""
        kept = [
            index
            for index, row in enumerate(self.rows)
            if not any(row[column].lower() in numbers.MISSING for column in columns)
        ]
        if not kept:
            raise self.fault("every row has an empty cell in the chosen columns")
        return replace(self, rows=[self.rows[i] for i in kept], lines=[self.lines[i] for i in kept])

    def numbers(self, columns: Sequence[int]) -> Any:
        """The values of some columns, shape (rows, columns)."""
        return np.column_stack([self._column(column) for column in columns])

    @functools.cached_property
    def _mark(self) -> str | None:
        return self.decimal or numbers.decimal_mark(chain.from_iterable(self.rows))

    def _column(self, column: int) -> Any:
        cells = self.text(column)
        if self.delimiter in (",", None) or self._mark == ".":
            try:  # The usual case, at the speed of NumPy.
                values = np.array(cells, dtype=float)
                if np.isfinite(values).all() and "_" not in "".join(cells) and self.decimal != ",":
                    return values
            except ValueError:
                pass
        return np.array([self._value(cell, row, column) for row, cell in enumerate(cells)])

    def _value(self, cell: str, row: int, column: int) -> float:
        possible = numbers.readings(cell)
        if len(possible) == 1:
            return possible.pop()
        if not possible:
            raise self.fault(
                f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty",
                row,
                column,
            )
        # Semicolons go with decimal commas, and all other separators with decimal points.
        usual = "," if self.delimiter == ";" else "."
        mark = "." if self.delimiter is None and "." in cell else self._mark
        if mark is None and usual not in cell:
            cause = f"{cell!r} could be {min(possible):g} or {max(possible):g}"
            raise self.fault(f"{cause}. Say which mark is decimal with --decimal", row, column)
        return numbers.parse(cell, mark or usual) or 0.0


def read_table(
    path: str, expected: Collection[str] = (), sheet: str | None = None, decimal: str | None = None
) -> Table:
    """Read a table. A row that holds one of the `expected` names is preferred as its header."""
    source = "standard input" if path == "-" else path
    try:
        cells = read_cells(path, sheet, decimal)
        header, start = _layout(cells, {key(name) for name in expected})
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    body = [i for i in range(start, len(cells.rows)) if not _is_comment(cells.rows[i])]
    rows, lines = [cells.rows[i] for i in body], [cells.lines[i] for i in body]
    if not rows:
        raise ValueError(f"{source}: it has no rows of numbers")

    table = Table(source, header, rows, lines, cells.delimiter, decimal)
    width = len(header) if header else Counter(map(len, rows)).most_common(1)[0][0]
    for index, row in enumerate(rows):
        if len(row) > width:
            cause = f"it has {len(row)} cells, but the table has {width} column{'s' * (width > 1)}"
            hint = ". If commas are decimal marks, pass --decimal ," * (cells.delimiter == ",")
            raise table.fault(cause + hint, index)
        row.extend([""] * (width - len(row)))
    return table


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(map(numbers.is_number, row[1:]))


def _layout(cells: Cells, expected: set[str]) -> tuple[list[str] | None, int]:
    """The header, if any, and the first row of data. What stands above them is a title."""
    rows = cells.rows[:_LOOKAHEAD]
    counts = [sum(map(numbers.is_number, row)) for row in rows]
    if not any(counts):
        return (rows[0], 1) if rows else (None, 0)
    usual = Counter(count for count in reversed(counts) if count).most_common(1)[0][0]
    first = next(index for index, count in enumerate(counts) if count >= usual)
    filled = max(sum(map(bool, row)) for row in rows[first:])

    def rank(index: int) -> tuple[bool, bool, bool, int]:
        names = [cell for cell in rows[index] if cell.lower() not in numbers.MISSING]
        named = bool(expected & set(map(key, names))) and not counts[index]
        # "rate" above 1,5 and 2,5 heads one column of decimals; it is no title over two columns.
        decimals = (
            cells.delimiter == ","
            and filled == 2
            and all(c.isdecimal() for r in rows[first:] for c in r)
        )
        lone = decimals and len(names) == 1 and " " not in names[0] and index == first - 1
        wide = len(names) >= max(filled - 1, min(filled, 2)) and len(rows[index]) >= filled
        fits = lone or (wide and 2 * counts[index] < len(names))
        return (
            named and (wide or lone or index == first - 1),
            fits and len(names) == filled,
            fits,
            index,
        )

    best = max(map(rank, range(first)), default=(False, False, False, 0))
    if any(best[:3]):
        header = rows[best[3]]
        header = header[1:] if header[0] == "#" and len(header) > filled else header
        return [header[0].lstrip("# "), *header[1:]], best[3] + 1
    # With no header, a row as wide as the data is data, even if a cell of it is bad.
    return None, next(
        i for i in range(first + 1) if i == first or (counts[i] and len(rows[i]) >= filled)
    )
