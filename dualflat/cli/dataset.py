"""From a table and the options that describe it to points, their labels and their weights."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from dualflat.cli.catalogue import Choice
from dualflat.cli.files.layout import read_table
from dualflat.cli.files.table import Table, key
from dualflat.cli.options import TableOptions
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points, Space

LABELS = ("label", "labels", "name", "names", "id", "site")
WEIGHTS = {
    "weight": ("weight", "weights"),
    "additive": ("additive", "additive weight"),
    "multiplicative": ("multiplicative", "multiplicative weight"),
}
_SYNONYMS = {
    "mu": ("μ", "mean"),
    "sigma": ("σ", "sd", "std", "stdev", "std dev", "standard deviation"),
    "rate": ("lambda", "λ"),
    "alpha": ("α",),
    "beta": ("β",),
    "kappa": ("κ",),
}
_INDICES = ("", "index", "unnamed0", "row", "no")


@dataclass(frozen=True)
class Dataset:
    """Points, and where in a table they came from. Fitted points have no `columns`."""

    points: Points
    labels: list[str] | None
    table: Table
    columns: list[int] | None

    def describe(self) -> dict[str, Any]:
        """What every command reports about its input."""
        names = None if self.columns is None else list(map(self.table.name, self.columns))
        return {"space": repr(self.points.space), "n": len(self.points), "columns": names}

    def heading(self) -> str:
        """The same as a line of text."""
        space, count, names = self.describe().values()
        source = f", from the columns {', '.join(names)}" if names and len(names) <= 12 else ""
        return f"{count} points in {space}{source}"

    def names(self) -> list[str]:
        """A label for each point: its own, or else its number from 0."""
        return self.labels or [str(index) for index in range(len(self.points))]

    def as_table(self) -> tuple[list[str], list[list[Any]]]:
        """A header and one row a point: the rows as they were read, or the fitted parameters."""
        if self.columns is not None:
            return list(map(self.table.name, range(self.table.width))), self.table.rows
        rows = zip(self.names(), self.points.params.tolist(), strict=True)
        return ["label", *self.points.space.names()], [[name, *params] for name, params in rows]

    def weights(self, role: str, chosen: str | None) -> Any:
        """The values of the column that an option names, or that is named after its role."""
        column = _weight_column(self.table, role, chosen)
        if column is not None and self.columns is None:
            if role == "weight":  # It has gone into the fits.
                return None
            raise self.table.fault(f"{role} weights belong to distributions, not to observations")
        return None if column is None else self.table.numbers([column])[:, 0]

    @contextmanager
    def located(self) -> Iterator[None]:
        """Point errors about one of the points at its line, or at its group."""
        try:
            with _located(self.table, self.columns, self.points.space.names(self.points.coords)):
                yield
        except InputError as error:
            if not isinstance(error.row, int):
                raise
            raise self.table.fault(
                f"the fit to {self.names()[error.row]!r}: {error.cause}"
            ) from None


def load(options: TableOptions, choice: Choice, reserved: Sequence[str | None] = ()) -> Dataset:
    """Read the points. `reserved` names the columns that other options have claimed."""
    typed = _split(options.columns) + _split(options.observations) + _split(options.by)
    usual = [name for own in choice.space.names(options.given) for name in _spellings(own)]
    table = read_table(options.file, [*typed, *usual, *LABELS], options.sheet, options.decimal)
    if options.observations:
        return _fitted(table, options, choice)
    if options.by:
        raise ValueError("--by goes with --observations")

    label = table.choose(options.label) if options.label else table.find(*LABELS)
    taken = {label, *(table.find(*names) for names in WEIGHTS.values())}
    taken |= {table.choose(name) for name in (*reserved, options.weight) if name}
    columns = [table.choose(name) for name in _split(options.columns)]
    columns = columns or _coordinate_columns(table, choice, options.given, taken)
    space = _sized(table, choice, columns, lambda space: len(space.names(options.given)))
    if label is None:
        label = next((c for c in range(table.width) if _is_label(table, c, columns)), None)
    with _located(table, columns, space.names(options.given)):
        points = space.points(table.numbers(columns), options.given)
    return Dataset(points, None if label is None else table.text(label), table, columns)


def _fitted(table: Table, options: TableOptions, choice: Choice) -> Dataset:
    columns, by = ([table.choose(n) for n in _split(x)] for x in (options.observations, options.by))
    space = _sized(table, choice, columns, lambda space: space.density.width)
    full, table = table, table.complete_rows(columns)
    if skipped := len(full.rows) - len(table.rows):
        names = " or ".join(map(table.name, columns))
        click.echo(
            f"Skipped {skipped} of {len(full.rows)} rows with an empty cell in {names}.", err=True
        )
    keys = [tuple(row[column] for column in by) for row in table.rows]
    for row, cells in enumerate(keys):
        if "" in cells:
            raise table.fault(
                "the cell is empty, so the row has no group", row, by[cells.index("")]
            )
    labels = [" ".join(cells) or "all" for cells in keys]
    weight = _weight_column(table, "weight", options.weight)
    weights = None if weight in (None, *columns) else table.numbers([weight])[:, 0]  # type: ignore[list-item]
    if len(set(labels)) < len(set(keys)):  # Joining with spaces has merged two groups.
        labels = list(map(repr, keys))
    with _located(table, columns, ()):
        points = space.fit(table.numbers(columns), weights=weights, groups=labels)
    return Dataset(points, np.unique(labels).tolist(), table, None)


def _coordinate_columns(table: Table, choice: Choice, coords: str, taken: set[Any]) -> list[int]:
    """Columns by the names of the coordinates, or else all the unclaimed columns of numbers."""
    names = choice.space.names(coords)
    free = [
        column
        for column in range(table.width)
        if column not in taken
        and table.is_numeric(column)
        and not (table.header and column == 0 and key(table.header[0]) in _INDICES)
    ]
    if table.header is None:
        return free
    if choice.size:
        stems = {key(x) for name in names for x in _spellings(re.sub(r"(_\d+)+$", "", name))}
        numbered = [
            c for c in range(table.width) if key(table.name(c)).rstrip("0123456789") in stems
        ]
        space = choice.sized(len(numbered), lambda space: len(space.names(coords)))
        # In x, y the x is one coordinate among others, not the only one.
        if space is None or (len(numbered) == 1 and len(free) > 1 and "x" in stems):
            return _in_axis_order(table, free)
        names = space.names(coords)
    found = [table.find(*_spellings(name)) for name in names]
    if None not in found:
        return found  # type: ignore[return-value]
    if choice.size or (len(names) == len(free) == 1):
        return free
    missing = names[found.index(None)]
    cause = f"there is no column {missing!r} for {choice.space!r}. {table.inventory()}"
    raise table.fault(f"{cause}. Choose with --columns, or fit raw data with --observations")


def _in_axis_order(table: Table, columns: list[int]) -> list[int]:
    axes = [table.find(axis) for axis in "xyz"]
    present = [column for column in axes if column is not None]
    return present if None not in axes[:2] else columns


def _sized(table: Table, choice: Choice, columns: list[int], width: Any) -> Space:
    if (space := choice.sized(len(columns), width)) is None:
        found = (
            f"{len(columns)} ({', '.join(map(table.name, columns[:12]))})" if columns else "none"
        )
        need = f"takes {width(choice.space)} columns of numbers"
        raise table.fault(f"{choice.space!r} {need}, but there are {found}. Choose with --columns")
    return space


def _is_label(table: Table, column: int, coordinates: list[int]) -> bool:
    return column not in coordinates and not table.is_numeric(column) and any(table.text(column))


def _weight_column(table: Table, role: str, chosen: str | None) -> int | None:
    return table.choose(chosen) if chosen else table.find(*WEIGHTS[role])


def _spellings(name: str) -> list[str]:
    stem, digits = re.fullmatch(r"(.*?)((?:_\d+)*)", name).groups()  # type: ignore[union-attr]
    return [
        name,
        *(other + digits for other in _SYNONYMS.get(stem, ())),
        *[name + "_1"] * (not digits),
    ]


def _split(names: str | None) -> list[str]:
    return [] if names is None else names.split(",")


@contextmanager
def _located(table: Table, columns: list[int] | None, names: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if columns is None or not isinstance(error.row, int):
            raise
        if error.column in names:
            raise table.fault(error.cause, error.row, columns[names.index(error.column)]) from None
        subject = f"{error.argument}: " * (
            error.argument not in ("params", "theta", "eta", "sites")
        )
        raise table.fault(subject + error.cause, error.row) from None
