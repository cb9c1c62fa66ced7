"""Write results whole or not at all, never over the input, and with users' text kept as text."""

from __future__ import annotations

import codecs
import csv
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import click

from dualflat.cli.files.numbers import is_number

FIGURES = ("png", "svg", "pdf")

Writer = Callable[[IO[bytes], str], None]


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


def figure(draw: Callable[[], Any]) -> Writer:
    """A writer for the drawing that ``draw()`` makes."""
    return lambda stream, kind: draw().save(stream, kind)


def table(header: Sequence[str], rows: Callable[[], Iterable[Sequence[Any]]]) -> Writer:
    """A writer for a CSV file in UTF-8. Beyond ASCII it gets the mark that Excel needs."""

    def write(stream: IO[bytes], kind: str) -> None:
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
            write_csv(text, header, rows())
            text.seek(0)
            if not all(line.isascii() for line in text):
                stream.write(codecs.BOM_UTF8)
            text.seek(0)
            stream.writelines(line.encode() for line in text)

    return write


def write_csv(stream: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows in which no cell can be taken for a spreadsheet formula."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def print_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The same on standard output."""
    with click.open_file("-", "w", encoding="utf-8") as stream:
        write_csv(stream, header, rows)


def _inert(cell: Any) -> Any:
    active = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if active and not is_number(cell) else cell


def to_json(value: Any) -> str:
    """Strict JSON. NumPy values become plain ones, and infinity the string "inf"."""
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        if value.dtype.kind in "iub":
            return value.tolist()
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def report(as_json: bool, text: str, **fields: Any) -> None:
    """Print a command's result on standard output."""
    click.echo(to_json(fields) if as_json else text)
