"""The cells of a table, kept as one run of bytes until a row or a column is asked for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

MOST_CELLS = 50_000_000
MOST_COLUMNS = 250_000
# No cell holds these characters, so they can stand between cells and between rows.
CELL, ROW = "\0", "\1"
# It ends each copy of a merged cell, and is stripped like a space.
MERGED = "\x1f"

_BLOCK = 8192  # So many cells fit in the processor's cache.


@dataclass(frozen=True)
class Cells:
    """The rows that hold anything, each up to its last cell that does.

    Cell k lies in `data` between the separators at ``bounds[k]`` and ``bounds[k + 1]``, and row i
    is ``sizes[i]`` cells from ``starts[i]`` on. A workbook has no `delimiter`, and its `sheet` is
    named if there are several.
    """

    data: Any
    bounds: Any
    starts: Any
    sizes: Any
    delimiter: str | None
    sheet: str | None

    @classmethod
    def of(cls, text: bytes, delimiter: str | None, sheet: str | None = None) -> Cells:
        """Find the cells in UTF-8 that is separated by `CELL` and `ROW`."""
        text = b"\1%b\1" % (text if text.isascii() else text.replace("\u00a0".encode(), b" "))
        if re.search(rb"\x01(?<=[\0 \t]\x01)", text):  # Backwards, blank ends are quick to find.
            text = re.sub(rb"\x01[\0 \t]+", b"\1", text[::-1])[::-1]
        data = np.frombuffer(text, np.uint8)
        separates = data <= ord(ROW)
        check_count(int(np.count_nonzero(separates)))
        bounds = np.flatnonzero(separates)
        breaks = np.flatnonzero(data[bounds] == ord(ROW))
        cells = cls(data, bounds, breaks[:-1], np.diff(breaks), delimiter, sheet)
        if cells.sizes.max() > MOST_COLUMNS:
            line = cells.line(int(cells.sizes.argmax()))
            raise ValueError(f"line {line} is past the limit of {MOST_COLUMNS:,} cells")
        return cells.without(np.flatnonzero(cells.initials() == ord(ROW)))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Cells:
        return replace(self, starts=self.starts[rows], sizes=self.sizes[rows])

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.row, range(len(self)))

    def without(self, rows: Any) -> Cells:
        """All the rows but these."""
        kept = np.ones(len(self), dtype=bool)
        kept[rows] = False
        return self[kept] if len(rows) else self

    def line(self, index: int) -> int:
        """The line on which a row starts. In a text file, a quoted cell can take several."""
        before = self.data[: self.bounds[self.starts[index]] + 1].tobytes()
        return before.count(ROW.encode()) + (before.count(b"\n") if self.delimiter else 0)

    def row(self, index: int) -> list[str]:
        """The cells of one row."""
        start, end = self.bounds[self.starts[index] + [0, self.sizes[index]]]
        return split(self.data[start + 1 : end].tobytes().decode())

    def column(self, index: int) -> list[str]:
        """One cell of each row."""
        return split(CELL.join(self.blocks([index]))) if len(self) else []

    def blocks(self, columns: Sequence[int]) -> Iterator[str]:
        """The cells of some columns, row after row, as a few texts to `split`."""
        step = max(_BLOCK // len(columns), 1)
        for row in range(0, len(self), step):
            start, end = self[row : row + step]._spans(columns)
            lengths = end - start
            places = np.repeat(end - lengths.cumsum(), lengths)
            places += np.arange(len(places))
            yield self.data.take(places[1:]).tobytes().decode().replace(ROW, CELL)

    def initials(self) -> Any:
        """The first byte of each row."""
        return self.data[1:].take(self.bounds.take(self.starts))

    def finals(self, column: int) -> Any:
        """The last byte of each cell in a column. That of an empty cell is a separator."""
        return self.data[self._spans([column])[1] - 1]

    def _spans(self, columns: Sequence[int]) -> tuple[Any, Any]:
        """Where cells lie, each with the separator before it. Those past a row's end are empty."""
        starts, sizes, wanted = self.starts[:, None], self.sizes[:, None], np.asarray(columns)
        start, end = (self.bounds.take(starts + np.minimum(c, sizes)) for c in (wanted, wanted + 1))
        return start.ravel(), np.maximum(end, start + 1).ravel()


def split(text: str) -> list[str]:
    """Cells without their padding, and with each accent joined to its letter."""
    return list(map(str.strip, unicodedata.normalize("NFC", text).split(CELL)))


def check_count(cells: int) -> None:
    """Refuse a table of too many cells."""
    if cells > MOST_CELLS:
        raise ValueError(f"it holds more than the limit of {MOST_CELLS:,} cells")
