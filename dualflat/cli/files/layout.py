"""Find the table in a file: its header, and its rows between any title, comments and totals."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress

import click
import numpy as np

from dualflat.cli.files import numbers
from dualflat.cli.files.cells import Cells
from dualflat.cli.files.sheets import read_sheets
from dualflat.cli.files.table import LABELS, LOOKAHEAD, Table, key

# Neither a label such as #1 nor a spreadsheet's error such as #DIV/0! starts a comment.
_COMMENT = re.compile(r"```|#(?!\d|N/A|[A-Z/0]+[!?]$)")


def read_table(
    path: str,
    expected: Collection[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    needed: Collection[str] = (),
) -> Table:
    """Read a table. A row that holds an `expected` or a `needed` name is preferred as its header.

    Of a workbook's sheets with numbers, the first with all the `needed` columns is preferred.
    """
    source = "standard input" if path == "-" else path
    names, best, rank = set(map(key, (*expected, *needed))), None, -1
    try:
        for cells in read_sheets(path, sheet, decimal):
            if (table := _table(source, cells, names, decimal)) is not None:
                has_numbers = any(map(numbers.is_number, chain(*cells[:LOOKAHEAD])))
                merit = has_numbers + 2 * (bool(needed) and all(map(table.has, needed)))
                best, rank = (table, merit) if merit > rank else (best, rank)
                if rank >= 1 + 2 * bool(needed):
                    break
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    if best is None:
        raise ValueError(f"{source}: it has no rows of numbers")
    if len(wide := np.flatnonzero(best.cells.sizes > best.width)):
        count = f"{best.width} column{'s' * (best.width > 1)}"
        hint = ". If commas are decimal marks, pass --decimal ," * (best.cells.delimiter == ",")
        cause = f"it has {best.cells.sizes[wide[0]]} cells, but the table has {count}{hint}"
        raise best.fault(cause, wide[0])
    return _without_total(best)


def _table(source: str, cells: Cells, expected: set[str], decimal: str | None) -> Table | None:
    """The table on one sheet, if it has any rows."""
    header, start = _layout(cells, expected)
    body = cells[start:]
    doubtful = np.flatnonzero(np.isin(body.initials(), list(b"#` \t")))
    marked = compress(doubtful.tolist(), map(_COMMENT.match, body[doubtful].column(0)))
    body = body.without([i for i in marked if not any(map(numbers.is_number, body.row(i)[1:]))])
    if not len(body):
        return None
    if header and cells.delimiter in (" ", "\t") and (body.sizes == len(header) + 1).all():
        header = ["", *header]  # R gives its row names no heading.
    width = len(header) if header else _commonest(body.sizes[:LOOKAHEAD].tolist())
    source += "" if cells.sheet is None else f", sheet {cells.sheet!r}"
    return Table(source, header, body, width, decimal)


def _without_total(table: Table) -> Table:
    """Drop a last row that is called a total, and is one."""
    last = table.cells.row(-1)
    if len(table.cells) == 1 or key(last[0]) not in ("total", "totals", "sum", "grandtotal"):
        return table
    rest = replace(table, cells=table.cells[:-1])
    for column, cell in enumerate(last):
        with suppress(ValueError):
            total = rest.complete_rows([column]).numbers([column]).sum()
            if any(math.isclose(value, total, rel_tol=1e-3) for value in numbers.readings(cell)):
                click.echo(f"Skipped the totals on line {table.cells.line(-1)}.", err=True)
                return rest
    return table


def _commonest(counts: list[int]) -> int:
    return max(counts, key=counts.count)


def _layout(cells: Cells, expected: set[str]) -> tuple[list[str] | None, int]:
    """The header, if any, and the first row of data. What stands above them is a title."""
    rows = list(cells[:LOOKAHEAD])
    counts = [sum(map(numbers.is_number, row)) for row in rows]
    if not any(counts):
        return (rows[0], 1) if rows else (None, 0)
    usual = _commonest([count for count in reversed(counts) if count])
    first = next(index for index, count in enumerate(counts) if count >= usual)
    if counts[first] == len(rows[first]) - 1 and key(rows[first][0]) in LABELS and not first:
        return rows[0], 1  # Such as "name, 2019, 2020".
    width = max(sum(map(bool, row)) for row in rows[first:])
    # "rate" above 1,5 and 2,5 heads one column of decimals; it is no title over two columns.
    split = cells.delimiter == "," and width == 2
    split = split and all(cell.lstrip("-").isdecimal() for row in rows[first:] for cell in row)

    def rank(index: int) -> tuple[bool, bool, bool, bool, int]:
        """Whether a row has an expected name, has only words, just fits, and could be a header."""
        row, adjacent = rows[index], index == first - 1
        names = [cell for cell in row if cell.lower() not in numbers.MISSING]
        wide = len(row) >= width and len(names) >= max(width - 1, min(width, 2))
        lone = split and adjacent and len(names) == 1 and " " not in names[0]
        possible = (wide or lone) and 2 * counts[index] < len(names)
        named = not counts[index] and not expected.isdisjoint(map(key, names))
        fits = possible and len(names) == width
        return named and (wide or adjacent), possible and not counts[index], fits, possible, index

    *reasons, index = max(map(rank, range(first)), default=(False, 0))
    if any(reasons):
        header = rows[index][rows[index][0] == "#" and len(rows[index]) > width :]
        return [header[0].lstrip("# "), *header[1:]], index + 1
    # With no header, a row as wide as the data is data, even if a cell of it is bad.
    return None, next((i for i in range(first) if counts[i] and len(rows[i]) >= width), first)
