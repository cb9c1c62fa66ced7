"""Results as CSV and JSON, with every digit of a number, and users' text kept as text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import IO, Any

from dualflat.cli.files.numbers import is_number

# It takes a stream, and the extension of its file or else "text".
Writer = Callable[[IO[bytes], str], None]

_BLOCK = 2**16  # Cells that are written at a time.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_SEPARATOR = re.compile('[,"\r\n]')


def table(header: Sequence[str], *columns: Any) -> Writer:
    """A writer of CSV in UTF-8. A file with more than ASCII gets the mark that Excel needs."""

    def write(stream: IO[bytes], kind: str) -> None:
        texts = [header, *(column for column in columns if isinstance(column, list))]
        plain = kind != "csv" or all("".join(text).isascii() for text in texts)
        heading = ",".join(map(_inert, header)) + "\n"
        stream.write(heading.encode("utf-8" if plain else "utf-8-sig"))
        write_rows(stream, *columns)

    return write


def write_rows(stream: IO[bytes], *columns: Any) -> None:
    """Write lists of texts and arrays of numbers side by side. An array may be several columns."""
    width = sum(1 if isinstance(column, list) else column[:1].size for column in columns)
    step = _BLOCK // (width + 1) + 1
    for start in range(0, max(map(len, columns), default=0), step):
        rows = zip(*(_cells(column[start : start + step]) for column in columns), strict=True)
        stream.write(("\n".join(map(",".join, rows)) + "\n").encode())


def _cells(column: Any) -> list[str]:
    if isinstance(column, list):
        return list(map(_inert, column))
    return _listed(column.reshape(len(column), -1), "%s")[2:-2].split("],[")


def _inert(cell: str) -> str:
    """A cell that no spreadsheet takes for a formula, or for several cells."""
    cell = "'" + cell if cell.startswith(_FORMULA) and not is_number(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if _SEPARATOR.search(cell) else cell


def _listed(array: Any, form: str) -> str:
    """An array as nested JSON lists, but with each infinity or NaN written in a `form`."""
    import numpy as np
    import orjson

    text = orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    odd = tuple(array[~np.isfinite(array)].tolist())
    return text.replace("null", form) % odd if odd else text


def to_json(value: Any) -> str:
    """Strict JSON in ASCII. NumPy values become plain ones, and infinity the string "inf"."""
    import json

    import orjson

    def strict(part: Any) -> Any:
        if isinstance(part, dict):
            return {str(name): strict(entry) for name, entry in part.items()}
        if isinstance(part, list | tuple):
            return list(map(strict, part))
        if getattr(part, "ndim", 0):
            return orjson.Fragment(_listed(part, '"%s"'))
        if isinstance(part, int) and part.bit_length() > 63:  # A count can have any length.
            return orjson.Fragment(str(part))
        return str(part) if isinstance(part, float) and not math.isfinite(part) else part

    text = orjson.dumps(strict(value), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text if text.isascii() else re.sub(r"[^\0-~]+", lambda x: json.dumps(x[0])[1:-1], text)
