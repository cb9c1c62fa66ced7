"""A table: its header, its rows, and messages that point into its file."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import numpy as np

from dualflat.cli.files import numbers

# How many rows settle where the header is and which columns hold numbers.
LOOKAHEAD = 200
LABELS = ("label", "labels", "name", "names", "id", "site")
_UNIT = re.compile(r"\s[(\[].*[)\]]$")


def key(name: str) -> str:
    """A column's name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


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
        """The column with the first of these names that there is, with or without a unit."""
        for name, keys in product(names, self._keys):
            found = keys.get(key(name), [])
            exact = [column for column in found if self.name(column) == name]
            if len(found) > 1 and len(exact) != 1:
                raise self.fault(f"{len(found)} columns are named {self.name(found[0])!r}")
            if found:
                return (exact or found)[0]
        return None

    @functools.cached_property
    def _keys(self) -> tuple[dict[str, list[int]], ...]:
        """The columns by their whole headings, and by their headings without a unit."""
        whole: dict[str, list[int]] = {}
        bare: dict[str, list[int]] = {}
        for column, heading in enumerate(self.header or ()):
            if key(heading):
                whole.setdefault(key(heading), []).append(column)
                bare.setdefault(key(_UNIT.sub("", heading)), []).append(column)
        return whole, bare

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
            for row in self.rows[:LOOKAHEAD]
            if row[column].lower() not in numbers.MISSING
        ]
        return 2 * sum(map(numbers.resembles_number, cells)) >= max(len(cells), 1)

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
