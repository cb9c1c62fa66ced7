"""From a table and the options that describe it to points, their labels and their weights."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import click
import numpy as np

from dualflat.cli.catalogue import Choice
from dualflat.cli.columns import coordinate_columns, sized_space, spellings
from dualflat.cli.files import numbers
from dualflat.cli.files.layout import read_table
from dualflat.cli.files.output import counted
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
    """Points, and where in a table they came from.

    Fitted points have no `columns`, but the headings of what was `observed`.
    """

    points: Points
    labels: list[str] | None
    table: Table
    columns: list[int] | None
    observed: tuple[str, ...] = ()

    def describe(self) -> dict[str, Any]:
        """What every command reports about its input."""
        names = None if self.columns is None else list(map(self.table.name, self.columns))
        return {"space": repr(self.points.space), "n": len(self.points), "columns": names}

    def heading(self) -> str:
        """The same as a line of text."""
        space, count, names = self.describe().values()
        source = f", from the columns {', '.join(names)}" if names and len(names) <= 12 else ""
        return f"{counted(count, 'point')} in {space}{source}"

    def names(self) -> list[str]:
        """A label for each point: its own, or else its number from 0."""
        return self.labels or [str(index) for index in range(len(self.points))]

    def named(self, drawing: Any, coords: Sequence[str] = ("params",)) -> Any:
        """A drawing whose axes of parameters say what the table's headings do."""
        from dualflat.cli.axes import fitted_names, given_names

        space, header, names = self.points.space, self.table.header, {}
        if header and space.dim <= 2 and self.columns is None:
            names = fitted_names(space, self.observed)
        elif header and space.dim <= 2 and self.columns and self.points.coords == "params":
            names = given_names(space, [header[column] for column in self.columns])
        shown = [ax for ax, own in zip(drawing.axes, cycle(coords)) if own == "params"]
        for label in (axis.label for ax in shown for axis in (ax.xaxis, ax.yaxis)):
            label.set_text(names.get(label.get_text(), label.get_text()))
        return drawing

    def as_table(self) -> tuple[list[str], list[Any]]:
        """A header and its columns: the table as it was read, or the fitted parameters."""
        if self.columns is None:
            return ["label", *self.points.space.names()], [self.names(), self.points.params]
        every = range(self.table.width)
        return list(map(self.table.name, every)), list(map(self.table.cells.column, every))

    def weights(self, role: str, chosen: str | None) -> Any:
        """The values of the column that an option names, or that is named after its role."""
        if self.columns is not None:
            return _weights(self.table, role, chosen, self.columns)
        if role != "weight" and _weights(self.table, role, chosen, []) is not None:
            raise self.table.fault(f"{role} weights belong to distributions, not to observations")
        return None  # The rows' weights have gone into the fits.

    def located(self) -> AbstractContextManager[None]:
        """Point errors about one of the points at its line, or at its group."""
        columns = dict(
            zip(self.points.space.names(self.points.coords), self.columns or (), strict=False)
        )
        return _located(self.table, columns, None if self.columns else self.labels)


def load(options: TableOptions, choice: Choice, reserved: Sequence[str | None] = ()) -> Dataset:
    """Read the points. `reserved` names the columns that other options have claimed."""
    typed = _split(options.columns) + _split(options.observations) + _split(options.by)
    usual = [name for own in choice.space.names(options.given) for name in spellings(own)]
    table = read_table(options.file, [*usual, *LABELS], options.sheet, options.decimal, typed)
    if options.observations:
        return _fitted(table, options, choice)
    if options.by:
        raise ValueError("--by goes with --observations")

    label = table.choose(options.label) if options.label else table.find(*LABELS)
    taken = {label, *(table.find(*names, unit=False) for names in WEIGHTS.values())}
    taken |= {table.choose(name) for name in (*reserved, options.weight) if name}
    columns = [table.choose(name) for name in _split(options.columns)]
    columns = columns or coordinate_columns(table, choice, options.given, taken)
    space = sized_space(
        table, choice, columns, lambda space: len(space.names(options.given)), "--columns"
    )
    if label is None:
        others = sorted(set(range(table.width)).difference(columns))
        label = next((column for column in others if _is_label(table, column)), None)
    with _located(table, dict(zip(space.names(options.given), columns, strict=True))):
        points = space.points(table.numbers(columns), options.given)
    labels = [] if label is None else table.cells.column(label)
    return Dataset(points, labels if any(labels) else None, table, columns)


def _fitted(table: Table, options: TableOptions, choice: Choice) -> Dataset:
    columns, by = ([table.choose(n) for n in _split(x)] for x in (options.observations, options.by))
    one = choice.sized(1, _width) if len(columns) > 1 else None
    if one is not None and choice.sized(len(columns), _width) is None:
        if by:
            ways = "Name one column with --observations, or drop --by to make each column a group"
            raise table.fault(f"an observation in {one!r} is a single number. {ways}")
        return _fitted_by_column(table, one, columns, options.weight)
    full, table = table, table.complete_rows(columns)
    if skipped := len(full.cells) - len(table.cells):
        names = " or ".join(map(table.name, columns))
        click.echo(
            f"Skipped {skipped} of {len(full.cells)} rows with an empty cell in {names}.", err=True
        )
    space, observations = _observations(table, choice, columns)
    labels, weights = _groups(table, by), _weights(table, "weight", options.weight, columns + by)
    with _located(table, {}):
        points = space.fit(observations, weights=weights, groups=labels).reshape(-1)
    if labels is None:
        click.echo("All the rows form one group. Name a column of groups with --by.", err=True)
    groups = sorted(set(labels or ["all"]))  # The order of the fits.
    mark = table.decimal or ("," if table.cells.delimiter == ";" else ".")
    order = sorted(range(len(groups)), key=lambda index: _natural(groups[index], mark))
    observed = tuple(map(table.name, columns))
    return Dataset(points[order], [groups[index] for index in order], table, None, observed)


def _fitted_by_column(
    table: Table, space: Space, columns: list[int], weight: str | None
) -> Dataset:
    """One fit to each column, whatever its length."""
    fits, sizes, names = [], [], list(map(table.name, columns))
    weighted = _weight_column(table, "weight", weight, columns)
    for column, name in zip(columns, names, strict=True):
        part = table.complete_rows([column])
        values = part.numbers([column])
        weights = None if weighted is None else part.numbers([weighted])[:, 0]
        with _located(part, {None: column} if weights is None else {}):
            fits.append(space.fit(values, weights=weights, groups=[name] * len(values)))
        sizes.append(f"{name} ({counted(len(values), 'value')})")
    click.echo(f"Each column is a group: {', '.join(sizes)}.", err=True)
    return Dataset(Points.concatenate(fits), names, table, None)


def _width(space: Space) -> int:
    return space.density.width


def _natural(name: str, mark: str) -> list[tuple[str, float]]:
    """A key that sorts numbers by value, also within text: 2.5, 10, S2, S10."""
    key = []
    for word in name.split():
        value = numbers.parse(word, mark)
        runs = re.findall(r"(\D*)(\d*)", word) if value is None else [("", value)]
        key += [(text, -math.inf if number == "" else float(number)) for text, number in runs]
    return key


def _observations(table: Table, choice: Choice, columns: list[int]) -> tuple[Space, Any]:
    """The space and its observations. For categoricals, a single column names the outcomes."""
    if not isinstance(choice.space, Categorical) or len(columns) > 1:
        space = sized_space(table, choice, columns, _width, "--observations")
        return space, table.numbers(columns)
    numeric = table.is_numeric(*columns)
    cells = table.numbers(columns)[:, 0] if numeric else table.cells.column(*columns)
    outcomes, indices = np.unique(cells, return_inverse=True)
    if not 2 <= len(outcomes) <= _MOST_OUTCOMES:
        cause = f"the number of outcomes is {len(outcomes)}, not from 2 to {_MOST_OUTCOMES}"
        raise table.fault(cause, column=columns[0])
    if not choice.size and len(outcomes) != choice.space.m:
        cause = f"it has {len(outcomes)} outcomes, but {choice.space!r} has {choice.space.m}"
        raise table.fault(cause, column=columns[0])
    click.echo(f"The outcomes, in order, are {', '.join(map(str, outcomes))}.", err=True)
    return Categorical(len(outcomes)), indices


def _groups(table: Table, by: list[int]) -> list[str] | None:
    """The name of each row's group."""
    parts = [table.cells.column(column) for column in by]
    for column, cells in zip(by, parts, strict=True):
        if "" in cells:
            raise table.fault("the cell is empty, so the row has no group", cells.index(""), column)
        _point_out_twins(set(cells))
    if len(by) < 2:
        return parts[0] if by else None
    keys = list(zip(*parts, strict=True))
    labels = list(map(" ".join, keys))
    # Joining with spaces can merge two groups.
    return labels if len(set(labels)) == len(set(keys)) else list(map(repr, keys))


def _point_out_twins(names: set[str]) -> None:
    """Names such as "IY" and "iy." may be slips, or may mean different things."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        twin = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            click.echo(f"{twin!r} and {name!r} count as different groups.", err=True)
            break


def _is_label(table: Table, column: int) -> bool:
    return not table.is_numeric(column) and any(table.cells.column(column))


def _weights(table: Table, role: str, chosen: str | None, used: list[int]) -> Any:
    column = _weight_column(table, role, chosen, used)
    return None if column is None else table.numbers([column])[:, 0]


def _weight_column(table: Table, role: str, chosen: str | None, used: list[int]) -> int | None:
    """The chosen column, or the one named after the role. "Weight (kg)" is a measurement."""
    column = table.choose(chosen) if chosen else table.find(*WEIGHTS[role], unit=False)
    if column is None or (column in used and not chosen):
        return None
    if role == "weight":
        click.echo(f"Weighted the rows by the column {table.name(column)!r}.", err=True)
    return column


def _split(names: str | None) -> list[str]:
    return [] if names is None else names.split(",")


@contextmanager
def _located(
    table: Table, columns: dict[Any, int], groups: list[str] | None = None
) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not isinstance(error.row, int):
            raise
        if groups:
            raise table.fault(f"the fit to {groups[error.row]!r}: {error.cause}") from None
        plain = error.column in columns or error.argument in ("params", "theta", "eta", "sites")
        cause = error.cause if plain else f"{error.argument}: {error.cause}"
        raise table.fault(cause, error.row, columns.get(error.column)) from None
