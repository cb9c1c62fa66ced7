"""Find the table in a file: its header, and its rows between any title, comments and totals."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import click

from dualflat.cli.files import numbers
from dualflat.cli.files.cells import Cells, read_cells
from dualflat.cli.files.table import LABELS, LOOKAHEAD, Table, key

# Neither a label such as #1 nor a spreadsheet's error such as #DIV/0! starts a comment.
_COMMENT = re.compile(r"```|#(?!\d|N/A|[A-Z/0]+[!?]$)")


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

    if header and cells.delimiter in (" ", "\t") and {*map(len, rows)} == {len(header) + 1}:
        header = ["", *header]  # R gives its row names no heading.
    table = Table(source, header, rows, lines, cells.delimiter, decimal)
    width = len(header) if header else Counter(map(len, rows)).most_common(1)[0][0]
    for index, row in enumerate(rows):
        if len(row) > width:
            cause = f"it has {len(row)} cells, but the table has {width} column{'s' * (width > 1)}"
            hint = ". If commas are decimal marks, pass --decimal ," * (cells.delimiter == ",")
            raise table.fault(cause + hint, index)
        row.extend([""] * (width - len(row)))
    return _without_total(table)


def _without_total(table: Table) -> Table:
    """Drop a last row that is called a total, and is one."""
    *above, last = table.rows
    if not above or key(last[0]) not in ("total", "totals", "sum", "grandtotal"):
        return table
    rest = replace(table, rows=above, lines=table.lines[:-1])
    for column, cell in enumerate(last):
        with suppress(ValueError):
            total = rest.complete_rows([column]).numbers([column]).sum()
            if any(math.isclose(value, total, rel_tol=1e-3) for value in numbers.readings(cell)):
                click.echo(f"Skipped the totals on line {table.lines[-1]}.", err=True)
                return rest
    return table


def _is_comment(row: list[str]) -> bool:
    return bool(_COMMENT.match(row[0])) and not any(map(numbers.is_number, row[1:]))


def _layout(cells: Cells, expected: set[str]) -> tuple[list[str] | None, int]:
    """The header, if any, and the first row of data. What stands above them is a title."""
    rows = cells.rows[:LOOKAHEAD]
    counts = [sum(map(numbers.is_number, row)) for row in rows]
    if not any(counts):
        return (rows[0], 1) if rows else (None, 0)
    usual = Counter(count for count in reversed(counts) if count).most_common(1)[0][0]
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
