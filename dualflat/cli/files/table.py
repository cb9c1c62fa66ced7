"""A table: its header, its rows, and messages that point into its file."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from dualflat.cli.files import numbers
from dualflat.cli.files.cells import CELL, MERGED, Cells, split
from dualflat.runtime.errors import InputError

# How many rows settle where the header is and which columns hold numbers.
LOOKAHEAD = 200
LABELS = ("label", "labels", "name", "names", "id", "site")
UNIT = re.compile(r"(?<=.)[(\[（].*[)\]）]$")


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
            place.append(f"line {self.cells.line(row)} (data row {row + 1})")
        if column is not None:
            place.append(f"column {self.name(column)!r}")
        return ValueError(f"{', '.join(place)}: {cause}")

    @contextmanager
    def located(self, columns: dict[Any, int], groups: list[str] | None = None) -> Iterator[None]:
        """Point errors about a row at its line and one of the `columns`, or at its group."""
        try:
            yield
        except InputError as error:
            if not isinstance(error.row, int):
                raise
            if groups:
                raise self.fault(f"the fit to {groups[error.row]!r}: {error.cause}") from None
            plain = error.column in columns or error.argument in ("params", "theta", "eta", "sites")
            cause = error.cause if plain else f"{error.argument}: {error.cause}"
            raise self.fault(cause, error.row, columns.get(error.column)) from None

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
                bare.setdefault(key(UNIT.sub("", heading)), []).append(column)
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

    def first_cells(self, column: int) -> list[str]:
        """The top of a column."""
        return [row[column] if column < len(row) else "" for row in self._top]

    @functools.cached_property
    def _top(self) -> list[list[str]]:
        return list(self.cells[:LOOKAHEAD])

    def is_numeric(self, column: int) -> bool:
        """Whether a column starts with at least as many numbers as words."""
        cells = [cell for cell in self.first_cells(column) if cell.lower() not in numbers.MISSING]
        return 2 * sum(map(numbers.resembles_number, cells)) >= max(len(cells), 1)

    def complete_rows(self, columns: Sequence[int]) -> Table:
        """The table without the rows that lack a value of their own in one of these columns."""
        kept = self.cells
        for column in columns:
            finals = kept.finals(column)  # No word for a missing value ends in a digit.
            doubtful = np.flatnonzero((finals < ord("0")) | (finals > ord("9")))
            missing = [cell.lower() in numbers.MISSING for cell in kept[doubtful].column(column)]
            kept = kept.without(
                doubtful[(finals[doubtful] == ord(MERGED)) | np.array(missing, bool)]
            )
        if not len(kept):
            names = " or ".join(map(self.name, columns))
            raise self.fault(f"every row has an empty cell in {names}")
        return replace(self, cells=kept)

    def numbers(self, columns: Sequence[int]) -> Any:
        """The values of some columns, shape (rows, columns)."""
        blocks = list(self.cells.blocks(columns))
        marks = "".join(mark for mark in ".," if any(mark in block for block in blocks))
        mark = self.decimal or self._decimal_mark(marks)
        values, done = np.empty(len(self.cells) * len(columns)), 0
        for block in blocks:
            if (found := _plain_numbers(block, mark)) is None:
                found = [self._value(x, mark, columns, i) for i, x in enumerate(split(block), done)]
            values[done : (done := done + len(found))] = found
        return values.reshape(-1, len(columns))

    def _decimal_mark(self, marks: str) -> str | None:
        """The decimal mark for columns that hold these marks, or None if nothing settles it."""
        if not marks or (marks == "." and self.cells.delimiter in (",", None)):
            return "."
        marked = (x for x in self.cells.blocks(range(self.width)) if "." in x or "," in x)
        told = numbers.decimal_mark(cell for block in islice(marked, 4) for cell in split(block))
        # Semicolons go with decimal commas, and all other separators with decimal points.
        usual = "," if self.cells.delimiter == ";" else "."
        return told or (usual if marks == usual else None)

    def _value(self, cell: str, mark: str | None, columns: Sequence[int], index: int) -> float:
        """A number however it is written. Its `index` runs through the columns, row after row."""
        mark = "." if self.cells.delimiter is None and "." in cell else mark
        if mark and (value := numbers.parse(cell, mark)) is not None:
            return value
        if len(possible := numbers.readings(cell)) == 1:
            return possible.pop()
        cause = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
        if possible:
            cause = f"{cell!r} could be {min(possible):g} or {max(possible):g}"
            cause += ". Say which mark is decimal with --decimal"
        raise self.fault(cause, index // len(columns), columns[index % len(columns)])


def _plain_numbers(block: str, mark: str | None) -> Any:
    """Cells that NumPy can read with this decimal mark, or else None."""
    if block.strip() and "\n" not in block and (mark == "." or "." not in block):
        with suppress(ValueError):
            line = block.replace(",", ".") if mark == "," else block
            values = np.loadtxt([line], delimiter=CELL, comments=None, ndmin=1)
            return values if np.isfinite(values).all() else None
    return None
