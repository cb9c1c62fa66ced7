"""Write results whole or not at all, and never over the input."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from dualflat.cli.files.formats import Writer, to_json

FIGURES = ("png", "svg", "pdf")


@dataclass(frozen=True)
class Output:
    """Where a command's results go, and a figure's title, axis names and size in inches."""

    paths: Sequence[str] = ()
    as_json: bool = False
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    size: tuple[float, float] | None = None

    def check(self, formats: Sequence[str], source: str | None) -> None:
        """Refuse bad destinations before the work starts."""
        for path in self.paths:
            if _extension(path) not in formats:
                raise ValueError(f"{path}: the name must end in one of .{', .'.join(formats)}")
            if not Path(path).resolve().parent.is_dir():
                raise ValueError(f"{path}: the folder {Path(path).parent} does not exist")
            if Path(path).is_dir():
                raise ValueError(f"{path}: it is a folder")
            if source and Path(path).exists() and _is_source(path, source):
                raise ValueError(f"{path}: it is the input, which is never overwritten")

    def write(self, draw: Callable[..., Any] | None = None, **writers: Writer) -> None:
        """Write each path with the writer for its extension. All land, or none.

        ``draw(ax=..., title=...)`` makes the one drawing that serves every format of figure.
        Without it there is nothing to draw, and figures are left out.
        """
        if draw and any(_extension(path) in FIGURES for path in self.paths):
            drawing = self._dressed(draw(ax="offscreen", title=self.title))
            save = functools.partial(drawing.save, bbox_inches=None if self.size else "tight")
            writers |= dict.fromkeys(FIGURES, save)
        with ExitStack() as cleanup:
            drafts = {}
            for path in (path for path in self.paths if _extension(path) in writers):
                target, kind = Path(path).resolve(), _extension(path)
                folder = cleanup.enter_context(TemporaryDirectory(".tmp", ".", target.parent))
                drafts[target] = Path(folder, target.name)
                with drafts[target].open("wb") as stream:
                    writers[kind](stream, kind)
            for target, draft in drafts.items():
                draft.replace(target)
        for path in self.paths:
            deed = "Wrote" if _extension(path) in writers else "Nothing to draw, so did not write"
            click.echo(f"{deed} {path}", err=True)

    def report(self, text: str, rows: Writer | None = None, /, **fields: Any) -> None:
        """Print the result: its fields as JSON, or its rows if no file was named, or its text."""
        if self.as_json or self.paths or rows is None:
            click.echo(to_json(fields) if self.as_json else text)
        else:
            with click.open_file("-", "wb") as stream:
                rows(stream, "text")

    def _dressed(self, drawing: Any) -> Any:
        """Rename the first panel's axes, and those of other panels that have the same names."""
        from dualflat.plot.captions import Caption, fit

        for side, name in (("xaxis", self.xlabel), ("yaxis", self.ylabel)):
            first = getattr(drawing.ax, side).get_label_text()
            for ax in drawing.axes if name is not None else ():
                if (label := getattr(ax, side).label).get_text() != first:
                    continue
                label.set(text=name, parse_math=False, usetex=False)
                if not isinstance(label, Caption):
                    fit(label, ax)
        if self.size:
            drawing.figure.set_size_inches(self.size)
        return drawing


def counted(count: int, one: str, several: str | None = None) -> str:
    """A number with its noun, as in "1 cell" and "2 cells"."""
    return f"{count} {one if count == 1 else several or one + 's'}"


def _extension(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _is_source(path: str, source: str) -> bool:
    return os.path.samestat(os.stat(path), os.stat(0 if source == "-" else source))
