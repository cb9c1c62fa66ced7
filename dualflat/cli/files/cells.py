"""Read a text file or a spreadsheet as numbered rows of text."""

from __future__ import annotations

import csv
import io
import unicodedata
import zipfile
from typing import NamedTuple

import click

from dualflat.cli.files.numbers import is_number

MOST_BYTES = 256 * 2**20
MOST_CELLS = 50_000_000
_SAMPLE = 8192


class Cells(NamedTuple):
    """The rows that hold anything, the line that each starts on, and what separates their cells."""

    rows: list[list[str]]
    lines: list[int]
    delimiter: str | None


def read_cells(path: str, sheet: str | None, decimal: str | None) -> Cells:
    """The cells of a file, or of standard input if `path` is "-"."""
    with click.open_file(path, "rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    _check_size(len(data))
    if path.lower().endswith((".xlsx", ".xlsm")) or data.startswith(b"PK\x03\x04"):
        return _from_workbook(data, sheet)
    return _from_text(data, decimal)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds more than the limit of {MOST_BYTES >> 20} MB")


def _from_text(data: bytes, decimal: str | None) -> Cells:
    import charset_normalizer
    import clevercsv

    # With all encodings allowed, a short Western table can pass for Korean.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if match is None or "\0" in str(match):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252, nor an xlsx workbook")
    text = io.StringIO(str(match).removeprefix("\ufeff"), newline=None).read()
    delimiters = [mark for mark in (",", ";", "\t", "|", " ", "") if mark != decimal]
    sample = text.lstrip("\n")
    sample = (
        sample if len(sample) <= _SAMPLE else sample[: sample.find("\n", _SAMPLE)][: 8 * _SAMPLE]
    )
    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters) if sample else None
    delimiter = (dialect.delimiter or "\0") if dialect else delimiters[0]
    if text.count(delimiter) + text.count("\n") > MOST_CELLS:
        raise ValueError(f"it holds more than the limit of {MOST_CELLS:,} cells")

    return _split(text, delimiter)


def _split(text: str, delimiter: str) -> Cells:
    # The added empty line is the last row, unless an open quotation swallows it.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
    cells, line = Cells([], [], delimiter), 1
    try:
        for row in reader:
            _keep(cells, row, line)
            start, line = line, reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read: {error}") from None
    if row:
        raise ValueError(f"line {start} opens a quotation that is never closed")
    return cells


def _from_workbook(data: bytes, sheet: str | None) -> Cells:
    import openpyxl

    count = 0
    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(book.sheetnames)}")
        for page in book.worksheets if sheet is None else [book[sheet]]:
            cells = Cells([], [], None)
            page.reset_dimensions()  # Some programs declare a wrong size.
            for line, values in enumerate(page.iter_rows(values_only=True), start=1):
                if (count := count + len(values) + 1) > MOST_CELLS:
                    raise ValueError(f"it holds more than the limit of {MOST_CELLS:,} cells")
                _keep(cells, ["" if value is None else str(value) for value in values], line)
            if any(is_number(cell) for row in cells.rows for cell in row):
                return cells
    except ValueError:
        raise
    except Exception as error:  # A damaged archive fails in whichever parser meets the damage.
        raise ValueError(f"it is not a readable xlsx workbook ({error})") from None
    raise ValueError("it has no rows of numbers")


def _keep(cells: Cells, row: list[str], line: int) -> None:
    row = [unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " ")) for cell in row]
    while row and not row[-1]:
        row.pop()
    if row:
        cells.rows.append(row)
        cells.lines.append(line)
