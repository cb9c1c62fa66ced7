"""From a text file or a workbook to its cells."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click

from dualflat.cli.files.cells import CELL, MERGED, ROW, Cells, check_count

MOST_BYTES = 256 * 2**20
_SAMPLE = 8192
# With all encodings allowed, a short Western table can pass for Korean.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)""")


def read_sheets(path: str, sheet: str | None, decimal: str | None) -> Iterator[Cells]:
    """The cells of a text file, of standard input if `path` is "-", or of each sheet in turn."""
    with click.open_file(path, "rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    _check_size(len(data))
    if path.lower().endswith((".xlsx", ".xlsm")) or data.startswith(b"PK\x03\x04"):
        yield from _from_workbook(data, sheet)
    else:
        yield _from_text(_decoded(data), decimal)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds more than the limit of {MOST_BYTES >> 20} MB")


def _decoded(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=MOST_BYTES, include_encodings=_ENCODINGS)["encoding"]
    text = io.TextIOWrapper(io.BytesIO(data), found).read() if found else CELL
    if CELL in text or ROW in text:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252, nor an xlsx workbook")
    return text


def _from_text(text: str, decimal: str | None) -> Cells:
    import clevercsv

    delimiters = [mark for mark in (",", ";", "\t", "|", " ", "") if mark != decimal]
    sample = text.lstrip("\n")[: 2 * _SAMPLE]
    if len(sample) > _SAMPLE:
        sample = sample[: sample.find("\n", _SAMPLE)]
    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters) if sample else None
    delimiter = (dialect.delimiter or CELL) if dialect else delimiters[0]
    if '"' in text or delimiter == " ":  # Only then can a delimiter fail to end a cell.
        return Cells.of(ROW.join(_unquoted(text, delimiter)).encode(), delimiter)
    marks = bytes.maketrans(f"{delimiter}\n".encode(), (CELL + ROW).encode())
    return Cells.of(text.encode().translate(marks), delimiter)


def _unquoted(text: str, delimiter: str) -> list[str]:
    # The added empty line is the last row, unless an open quotation swallows it.
    lines = itertools.chain(io.StringIO(text), "\n")
    rows: list[str] = []
    try:
        rows += map(CELL.join, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        cause = f"cannot be read: {error}"
    else:
        if not rows.pop():
            return rows
        cause = "opens a quotation that is never closed"
    line = 1 + sum(1 + row.count("\n") for row in rows)
    raise ValueError(f"line {line} {cause}")


def _from_workbook(data: bytes, sheet: str | None) -> Iterator[Cells]:
    import zipfile

    import openpyxl  # Calamine is faster, but fills in a sheet up to its farthest stray cell.

    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(book.sheetnames)}")
        for page in book.worksheets if sheet is None else [book[sheet]]:
            text = ROW.join(_rows(page))
            yield Cells.of(text.encode(), None, page.title if len(book.worksheets) > 1 else None)
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # A damaged archive fails in whichever parser meets the damage.
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from None


def _rows(page: Any) -> Iterator[str]:
    page.reset_dimensions()  # Some programs declare a wrong size.
    count, merges = 0, _merges(page)
    carried: dict[int, tuple[str, int]] = {}  # By column, a merged cell's text and its last row.
    for row, values in enumerate(page.iter_rows(values_only=True), 1):
        cells = ["" if x is None else _date(x) if type(x) is datetime else str(x) for x in values]
        if merges and any(cells):
            carried = {column: merge for column, merge in carried.items() if row <= merge[1]}
            for column, (text, _) in carried.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text and text + MERGED
            carried |= {c: (cells[c], last) for c, last in merges.get(row, ()) if c < len(cells)}
        check_count(count := count + len(cells) + 1)
        yield CELL.join(cells)


def _date(value: datetime) -> str:
    return str(value).removesuffix(" 00:00:00")


def _merges(page: Any) -> dict[int, list[tuple[int, int]]]:
    """By their first row, the column and the last row of the cells that are merged downward."""
    from openpyxl.utils import column_index_from_string

    merges: dict[int, list[tuple[int, int]]] = {}
    with page._get_source() as source:  # Only its slow mode would have openpyxl list them.
        for letters, first, last in _MERGE.findall(source.read()):
            column = column_index_from_string(letters.decode()) - 1
            merges.setdefault(int(first), []).append((column, int(last)))
    return merges
