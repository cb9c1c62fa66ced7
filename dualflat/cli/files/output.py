"""Write results whole or not at all, never over the input, and with users' text kept as text."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click

from dualflat.cli.files.numbers import is_number

FIGURES = ("png", "svg", "pdf")

Writer = Callable[[IO[bytes], str], None]

_BLOCK = 2**16  # Cells that are written at a time.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_SEPARATOR = re.compile('[,"\r\n]')


@dataclass(frozen=True)
class Look:
    """A figure's title, the names of its first axes, and its size in inches."""

    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    size: tuple[float, float] | None = None


def extension(path: str) -> str:
    """The format that a file's name asks for."""
    return Path(path).suffix.lower().removeprefix(".")


def check_outputs(paths: Sequence[str], formats: Sequence[str], source: Any) -> None:
    """Refuse bad destinations before the work starts."""
    for path in paths:
        if extension(path) not in formats:
            raise ValueError(f"{path}: the name must end in one of .{', .'.join(formats)}")
        if not Path(path).resolve().parent.is_dir():
            raise ValueError(f"{path}: the folder {Path(path).parent} does not exist")
        if Path(path).is_dir():
            raise ValueError(f"{path}: it is a folder")
        if source and Path(path).exists() and os.path.samestat(os.stat(path), _identity(source)):
            raise ValueError(f"{path}: it is the input, which is never overwritten")


def _identity(source: str) -> os.stat_result:
    return os.fstat(0) if source == "-" else os.stat(source)


def write_outputs(paths: Sequence[str], **writers: Writer) -> None:
    """Write each path with the writer for its extension, or for "figure". All land, or none."""
    import tempfile

    with ExitStack() as cleanup:
        drafts = {}
        for path in paths:
            target, kind = Path(path).resolve(), extension(path)
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(".tmp", ".", target.parent))
            drafts[target] = Path(folder, target.name)
            with drafts[target].open("wb") as stream:
                writers["figure" if kind in FIGURES else kind](stream, kind)
        for target, draft in drafts.items():
            draft.replace(target)
    for path in paths:
        click.echo(f"Wrote {path}", err=True)


def figure(draw: Callable[[], Any], look: Look | None = None) -> Writer:
    """A writer for the drawing that ``draw()`` makes. One drawing serves every format."""
    look = look or Look()

    @functools.cache
    def drawing() -> Any:
        made = draw()
        for axis, name in ((made.ax.xaxis, look.xlabel), (made.ax.yaxis, look.ylabel)):
            if name is not None:
                axis.set_label_text(name, parse_math=False, usetex=False)
        if look.size:
            made.figure.set_size_inches(look.size)
        return made

    cropping = {"bbox_inches": None} if look.size else {}
    return lambda stream, kind: drawing().save(stream, kind, **cropping)


def table(header: Sequence[str], *columns: Any) -> Writer:
    """A writer of CSV in UTF-8. A file with more than ASCII gets the mark that Excel needs."""

    def write(stream: IO[bytes], kind: str) -> None:
        texts = [header, *(column for column in columns if isinstance(column, list))]
        plain = kind != "csv" or all("".join(text).isascii() for text in texts)
        stream.write(
            f"{','.join(_cells(list(header)))}\n".encode("utf-8" if plain else "utf-8-sig")
        )
        write_rows(stream, *columns)

    return write


def records(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Writer:
    """The same, from a few rows of any values. None is an empty cell."""
    texts = (["" if value is None else str(value) for value in row] for row in rows)
    return table(header, *map(list, zip(*texts, strict=True)))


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


def report(as_json: bool, text: str, rows: Writer | None = None, /, **fields: Any) -> None:
    """Print a command's result on standard output: its fields, or else its rows, or its text."""
    if as_json or rows is None:
        click.echo(to_json(fields) if as_json else text)
    else:
        with click.open_file("-", "wb") as stream:
            rows(stream, "text")
