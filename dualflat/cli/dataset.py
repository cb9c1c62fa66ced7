"""From a table and the options that describe it to points, their labels and their weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from dualflat.cli.catalogue import Choice
from dualflat.cli.columns import coordinate_columns, sized_space, spellings
from dualflat.cli.files.layout import read_table
from dualflat.cli.files.table import LABELS, Table
from dualflat.cli.options import TableOptions
from dualflat.runtime.errors import InputError
from dualflat.spaces import Categorical, Points, Space

WEIGHTS = {
    "weight": ("weight", "weights"),
    "additive": ("additive", "additive weight"),
    "multiplicative": ("multiplicative", "multiplicative weight"),
}
_MOST_OUTCOMES = 1000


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
    usual = [name for own in choice.space.names(options.given) for name in spellings(own)]
    table = read_table(options.file, [*typed, *usual, *LABELS], options.sheet, options.decimal)
    if options.observations:
        return _fitted(table, options, choice)
    if options.by:
        raise ValueError("--by goes with --observations")

    label = table.choose(options.label) if options.label else table.find(*LABELS)
    taken = {label, *(table.find(*names) for names in WEIGHTS.values())}
    taken |= {table.choose(name) for name in (*reserved, options.weight) if name}
    columns = [table.choose(name) for name in _split(options.columns)]
    columns = columns or coordinate_columns(table, choice, options.given, taken)
    space = sized_space(table, choice, columns, lambda space: len(space.names(options.given)))
    if label is None:
        label = next((c for c in range(table.width) if _is_label(table, c, columns)), None)
    with _located(table, columns, space.names(options.given)):
        points = space.points(table.numbers(columns), options.given)
    return Dataset(points, None if label is None else table.text(label), table, columns)


def _fitted(table: Table, options: TableOptions, choice: Choice) -> Dataset:
    columns, by = ([table.choose(n) for n in _split(x)] for x in (options.observations, options.by))
    full, table = table, table.complete_rows(columns)
    if skipped := len(full.rows) - len(table.rows):
        names = " or ".join(map(table.name, columns))
        click.echo(
            f"Skipped {skipped} of {len(full.rows)} rows with an empty cell in {names}.", err=True
        )
    space, observations = _observations(table, choice, columns)
    labels, weights = _groups(table, by), None
    weight = _weight_column(table, "weight", options.weight)
    if weight is not None and weight not in columns + by:
        click.echo(f"Weighted the rows by the column {table.name(weight)!r}.", err=True)
        weights = table.numbers([weight])[:, 0]
    with _located(table, columns, ()):
        points = space.fit(observations, weights=weights, groups=labels)
    return Dataset(points, np.unique(labels).tolist(), table, None)


def _observations(table: Table, choice: Choice, columns: list[int]) -> tuple[Space, Any]:
    """The space and its observations. For categoricals, a single column names the outcomes."""
    if not isinstance(choice.space, Categorical) or len(columns) > 1:
        space = sized_space(table, choice, columns, lambda space: space.density.width)
        return space, table.numbers(columns)
    cells = table.numbers(columns)[:, 0] if table.is_numeric(*columns) else table.text(*columns)
    outcomes, numbers = np.unique(cells, return_inverse=True)
    if not 2 <= len(outcomes) <= _MOST_OUTCOMES:
        cause = f"the number of outcomes is {len(outcomes)}, not from 2 to {_MOST_OUTCOMES}"
        raise table.fault(cause, column=columns[0])
    if not choice.size and len(outcomes) != choice.space.m:
        cause = f"it has {len(outcomes)} outcomes, but {choice.space!r} has {choice.space.m}"
        raise table.fault(cause, column=columns[0])
    click.echo(f"The outcomes, in order, are {', '.join(map(str, outcomes))}.", err=True)
    return Categorical(len(outcomes)), numbers


def _groups(table: Table, by: list[int]) -> list[str]:
    keys = [tuple(row[column] for column in by) for row in table.rows]
    for row, cells in enumerate(keys):
        if "" in cells:
            cause = "the cell is empty, so the row has no group"
            raise table.fault(cause, row, by[cells.index("")])
    labels = [" ".join(cells) or "all" for cells in keys]
    # Joining with spaces can merge two groups.
    return labels if len(set(labels)) == len(set(keys)) else list(map(repr, keys))


def _is_label(table: Table, column: int, coordinates: list[int]) -> bool:
    return column not in coordinates and not table.is_numeric(column) and any(table.text(column))


def _weight_column(table: Table, role: str, chosen: str | None) -> int | None:
    return table.choose(chosen) if chosen else table.find(*WEIGHTS[role])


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
