"""Write results whole or not at all, never over the input, and with users' text kept as text."""

from __future__ import annotations

import codecs
import csv
import functools
import itertools
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click

from dualflat.cli.files.numbers import is_number

FIGURES = ("png", "svg", "pdf")

Writer = Callable[[IO[bytes], str], None]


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


@dataclass(frozen=True)
class Rows:
    """A table of results, and a writer for it. Each call of `make` gives the rows anew."""

    header: Sequence[str]
    make: Callable[[], Iterable[Sequence[Any]]]

    def __call__(self, stream: IO[bytes], kind: str) -> None:
        """Write CSV in UTF-8. Beyond ASCII it gets the mark that Excel needs."""
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
            self.write(text)
            text.seek(0)
            plain = all(map(str.isascii, text))
            text.seek(0)
            stream.writelines(codecs.iterencode(text, "utf-8" if plain else "utf-8-sig"))

    def write(self, stream: IO[str]) -> None:
        """Write rows in which no cell can be taken for a spreadsheet formula."""
        csv.writer(stream, lineterminator="\n").writerows(
            [_inert(cell) if isinstance(cell, str) else cell for cell in row]
            for row in itertools.chain([self.header], self.make())
        )


def _inert(cell: str) -> str:
    active = cell.startswith(("=", "+", "-", "@", "\t", "\r"))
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


def report(as_json: bool, text: str, rows: Rows | None = None, /, **fields: Any) -> None:
    """Print a command's result on standard output: its fields, or else its rows, or its text."""
    if as_json or rows is None:
        click.echo(to_json(fields) if as_json else text)
    else:
        with click.open_file("-", "w", encoding="utf-8") as stream:
            rows.write(stream)
