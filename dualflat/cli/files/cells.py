"""Read a text file or a spreadsheet as numbered rows of text."""

from __future__ import annotations

import csv
import io
import itertools
import unicodedata
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np

MOST_BYTES = 256 * 2**20
MOST_CELLS = 50_000_000
MOST_COLUMNS = 250_000
_SAMPLE = 8192
# With all encodings allowed, a short Western table can pass for Korean.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

Numbered = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Cells:
    """The rows that hold anything. Row i starts on `lines[i]`, and is a run of `values`.

    A workbook has no `delimiter`, and its `sheet` is named if there are several.
    """

    values: Any
    starts: Any
    sizes: Any
    lines: Any
    delimiter: str | None
    sheet: str | None

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> Cells:
        return replace(
            self, starts=self.starts[rows], sizes=self.sizes[rows], lines=self.lines[rows]
        )

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.row, range(len(self)))

    def row(self, index: int) -> list[str]:
        """One row, up to its last cell that holds anything."""
        return self.values[self.starts[index] :][: self.sizes[index]].tolist()

    def column(self, index: int) -> list[str]:
        """One cell of each row."""
        cells = self.values.take(self.starts + index, mode="clip")
        return np.where(index < self.sizes, cells, "").tolist()


def read_sheets(path: str, sheet: str | None, decimal: str | None) -> Iterator[Cells]:
    """The cells of a text file, of standard input if `path` is "-", or of each sheet in turn."""
    with click.open_file(path, "rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    _check_size(len(data))
    if path.lower().endswith((".xlsx", ".xlsm")) or data.startswith(b"PK\x03\x04"):
        return _from_workbook(data, sheet)
    return iter([_from_text(data, decimal)])


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds more than the limit of {MOST_BYTES >> 20} MB")


def _check_count(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"it holds more than the limit of {MOST_CELLS:,} cells")


def _from_text(data: bytes, decimal: str | None) -> Cells:
    import chardet
    import clevercsv

    found = chardet.detect(data, max_bytes=MOST_BYTES, include_encodings=_ENCODINGS)["encoding"]
    stream = io.TextIOWrapper(io.BytesIO(data), found or "ascii")
    if found is None or "\0" in (text := stream.read()):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252, nor an xlsx workbook")
    delimiters = [mark for mark in (",", ";", "\t", "|", " ", "") if mark != decimal]
    sample = text.lstrip("\n")[: 8 * _SAMPLE]
    if len(sample) > _SAMPLE:
        sample = sample[: sample.find("\n", _SAMPLE)]
    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters) if sample else None
    delimiter = (dialect.delimiter or "\0") if dialect else delimiters[0]
    _check_count(text.count(delimiter) + text.count("\n"))
    stream.seek(0)
    return _gathered(_split(stream, delimiter), delimiter, None)


def _split(lines: Iterable[str], delimiter: str) -> Numbered:
    # The added empty line is the last row, unless an open quotation swallows it.
    reader = csv.reader(itertools.chain(lines, "\n"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            start, line = line, reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read: {error}") from None
    if row:
        raise ValueError(f"line {start} opens a quotation that is never closed")


def _from_workbook(data: bytes, sheet: str | None) -> Iterator[Cells]:
    import openpyxl

    count = 0

    def rows(page: Any) -> Numbered:
        nonlocal count
        page.reset_dimensions()  # Some programs declare a wrong size.
        for line, values in enumerate(page.iter_rows(values_only=True), start=1):
            _check_count(count := count + len(values) + 1)
            yield line, ["" if value is None else str(value) for value in values]

    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(book.sheetnames)}")
        for page in book.worksheets if sheet is None else [book[sheet]]:
            yield _gathered(rows(page), None, page.title if len(book.worksheets) > 1 else None)
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # A damaged archive fails in whichever parser meets the damage.
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from None


def _gathered(rows: Numbered, delimiter: str | None, sheet: str | None) -> Cells:
    values: list[str] = []
    lengths, lines = array("q"), array("q")
    for line, row in rows:
        while row and not row[-1].strip():
            row.pop()
        if row:
            values += row
            lengths.append(len(row))
            lines.append(line)
    sizes = np.array(lengths, dtype=int)
    if sizes.max(initial=0) > MOST_COLUMNS:
        raise ValueError(
            f"line {lines[sizes.argmax()]} is past the limit of {MOST_COLUMNS:,} cells"
        )
    tidy = str.strip if all(map(str.isascii, values)) else _tidied
    cells = np.fromiter(map(tidy, values), object, len(values))
    return Cells(cells, sizes.cumsum() - sizes, sizes, np.array(lines), delimiter, sheet)


def _tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " "))
