"""A table: its header, its rows, and messages that point into its file."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from dualflat.cli.files import numbers
from dualflat.cli.files.cells import Cells

# How many rows settle where the header is and which columns hold numbers.
LOOKAHEAD = 200
LABELS = ("label", "labels", "name", "names", "id", "site")
_UNIT = re.compile(r"(?<=.)[(\[（].*[)\]）]$")


def key(name: str) -> str:
    """A column's name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    """Rows of text, none of them past the `width`. `header` is None for bare numbers."""

    source: str
    header: list[str] | None
    cells: Cells
    width: int
    decimal: str | None

    def name(self, column: int) -> str:
        """A column's heading as typed, or else its number."""
        return (self.header[column] if self.header else "") or str(column + 1)

    def fault(self, cause: str, row: int | None = None, column: int | None = None) -> ValueError:
        """An error that names the file, the line and the column."""
        place = [self.source]
        if row is not None:
            place.append(f"line {self.cells.lines[row]} (data row {row + 1})")
        if column is not None:
            place.append(f"column {self.name(column)!r}")
        return ValueError(f"{', '.join(place)}: {cause}")

    def find(self, *names: str, unit: bool = True) -> int | None:
        """The column with the first of these names that there is. A `unit` may follow the name."""
        whole, bare = self._keys
        for name in names:
            found = whole.get(key(name), [])
            exact = [column for column in found if self.name(column) == name]
            if len(found) > 1 and len(exact) != 1:
                raise self.fault(f"{len(found)} columns are named {self.name(found[0])!r}")
            if found:
                return (exact or found)[0]
            if unit and len(found := bare.get(key(name), [])) == 1:
                return found[0]
        return None

    def has(self, name: str) -> bool:
        """Whether any column goes by this name, or by this number."""
        return self._numbered(name) is not None or any(key(name) in keys for keys in self._keys)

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
        for column in (self.find(name.strip()), self._numbered(name)):
            if column is not None:
                return column
        raise self.fault(f"there is no column {name!r}. {self.inventory()}")

    def _numbered(self, name: str) -> int | None:
        return int(name) - 1 if name.strip().isdecimal() and 1 <= int(name) <= self.width else None

    def inventory(self) -> str:
        """A sentence that lists the columns."""
        if not self.header:
            return f"It has {self.width} column{'s' * (self.width > 1)} and no header"
        return f"The columns are {', '.join(map(self.name, range(min(self.width, 30))))}"

    def rows(self) -> list[list[str]]:
        """The rows, filled up to the width."""
        return [row + [""] * (self.width - len(row)) for row in self.cells]

    def is_numeric(self, column: int) -> bool:
        """Whether a column starts with at least as many numbers as words."""
        cells = self.cells[:LOOKAHEAD].column(column)
        cells = [cell for cell in cells if cell.lower() not in numbers.MISSING]
        return 2 * sum(map(numbers.resembles_number, cells)) >= max(len(cells), 1)

    def complete_rows(self, columns: Sequence[int]) -> Table:
        """The table without the rows that lack a value in one of these columns."""
        kept = np.ones(len(self.cells), dtype=bool)
        for column in columns:
            kept &= [cell.lower() not in numbers.MISSING for cell in self.cells.column(column)]
        if not kept.any():
            raise self.fault("every row has an empty cell in the chosen columns")
        return replace(self, cells=self.cells[kept])

    def numbers(self, columns: Sequence[int]) -> Any:
        """The values of some columns, shape (rows, columns)."""
        return np.column_stack([self._column(column) for column in columns])

    @functools.cached_property
    def _mark(self) -> str | None:
        return self.decimal or numbers.decimal_mark(chain.from_iterable(self.cells))

    def _column(self, column: int) -> Any:
        cells = self.cells.column(column)
        joined = "\n".join(cells)
        # The usual case, at the speed of NumPy. Either mark could also group thousands.
        marks = "".join(mark for mark in ".,_" if mark in joined)
        usual = marks == "." and self.decimal != "," and self.cells.delimiter in (",", None)
        if usual or not marks or marks == self._mark:
            with suppress(ValueError):
                plain = cells if marks != "," else [cell.replace(",", ".") for cell in cells]
                if np.isfinite(values := np.array(plain, dtype=float)).all():
                    return values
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
        usual = "," if self.cells.delimiter == ";" else "."
        mark = "." if self.cells.delimiter is None and "." in cell else self._mark
        if mark is None and usual not in cell:
            cause = f"{cell!r} could be {min(possible):g} or {max(possible):g}"
            raise self.fault(f"{cause}. Say which mark is decimal with --decimal", row, column)
        return numbers.parse(cell, mark or usual) or 0.0
