"""From a table and the options that describe it to points, their labels and their weights."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from dualflat.cli.catalogue import Choice
from dualflat.cli.columns import (
    WEIGHTS,
    coordinate_columns,
    listed,
    read_weights,
    sized_space,
    spellings,
)
from dualflat.cli.files.layout import read_table
from dualflat.cli.files.output import counted
from dualflat.cli.files.table import LABELS, Table
from dualflat.cli.observations import fit_groups
from dualflat.cli.options import TableOptions
from dualflat.spaces import Points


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
        from dualflat.plot.triangle import rename_corners

        space, header, names = self.points.space, self.table.header, {}
        if header and space.dim <= 2 and self.columns is None:
            names = fitted_names(space, self.observed)
        elif header and space.dim <= 2 and self.columns and self.points.coords == "params":
            names = given_names(space, [header[column] for column in self.columns])
        shown = [ax for ax, own in zip(drawing.axes, cycle(coords)) if own == "params"]
        for label in (axis.label for ax in shown for axis in (ax.xaxis, ax.yaxis)):
            label.set_text(names.get(label.get_text(), label.get_text()))
        for ax in shown:
            rename_corners(ax, names)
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
            return read_weights(self.table, role, chosen, self.columns)
        if role != "weight" and read_weights(self.table, role, chosen, []) is not None:
            raise self.table.fault(f"{role} weights belong to distributions, not to observations")
        return None  # The rows' weights have gone into the fits.

    def located(self) -> AbstractContextManager[None]:
        """Point errors about one of the points at its line, or at its group."""
        columns = dict(
            zip(self.points.space.names(self.points.coords), self.columns or (), strict=False)
        )
        return self.table.located(columns, None if self.columns else self.labels)


def load(options: TableOptions, choice: Choice, reserved: Sequence[str | None] = ()) -> Dataset:
    """Read the points. `reserved` names the columns that other options have claimed."""
    typed = listed(options.columns) + listed(options.observations) + listed(options.by)
    usual = [name for own in choice.space.names(options.given) for name in spellings(own)]
    table = read_table(options.file, [*usual, *LABELS], options.sheet, options.decimal, typed)
    if options.observations:
        points, groups, table, observed = fit_groups(table, options, choice)
        return Dataset(points, groups, table, None, observed)
    if options.by:
        raise ValueError("--by goes with --observations")

    label = table.choose(options.label) if options.label else table.find(*LABELS)
    taken = {label, *(table.find(*names, unit=False) for names in WEIGHTS.values())}
    taken |= {table.choose(name) for name in (*reserved, options.weight) if name}
    columns = [table.choose(name) for name in listed(options.columns)]
    columns = columns or coordinate_columns(table, choice, options.given, taken)
    space = sized_space(
        table, choice, columns, lambda space: len(space.names(options.given)), "--columns"
    )
    if label is None:
        others = sorted(set(range(table.width)).difference(columns))
        label = next((column for column in others if _is_label(table, column)), None)
    with table.located(dict(zip(space.names(options.given), columns, strict=True))):
        points = space.points(table.numbers(columns), options.given)
    labels = [] if label is None else table.cells.column(label)
    return Dataset(points, labels if any(labels) else None, table, columns)


def _is_label(table: Table, column: int) -> bool:
    return not table.is_numeric(column) and any(table.cells.column(column))
