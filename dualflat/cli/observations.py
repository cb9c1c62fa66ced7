"""From raw observations in a table to a fitted distribution for each group."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import Any, NamedTuple

import click
import numpy as np

from dualflat.cli.catalogue import Choice
from dualflat.cli.columns import listed, read_weights, sized_space, weight_column
from dualflat.cli.files import numbers
from dualflat.cli.files.output import counted
from dualflat.cli.files.table import UNIT, Table
from dualflat.cli.options import TableOptions
from dualflat.spaces import Categorical, Points, Space

_MOST_OUTCOMES = 1000


class Fits(NamedTuple):
    """With their groups' names, the rows that were used, and the headings of what was observed."""

    points: Points
    groups: list[str]
    table: Table
    observed: tuple[str, ...] = ()


def fit_groups(table: Table, options: TableOptions, choice: Choice) -> Fits:
    """One distribution for each group of rows, or for each column."""
    columns, by = ([table.choose(n) for n in listed(x)] for x in (options.observations, options.by))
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
    labels, weights = (
        _groups(table, by),
        read_weights(table, "weight", options.weight, columns + by),
    )
    with table.located({}):
        points = space.fit(observations, weights=weights, groups=labels).reshape(-1)
    if labels is None:
        click.echo("All the rows form one group. Name a column of groups with --by.", err=True)
    groups = sorted(set(labels or ["all"]))  # The order of the fits.
    mark = table.decimal or ("," if table.cells.delimiter == ";" else ".")
    order = sorted(range(len(groups)), key=lambda index: _natural(groups[index], mark))
    observed = tuple(map(table.name, columns))
    return Fits(points[order], [groups[index] for index in order], table, observed)


def _fitted_by_column(table: Table, space: Space, columns: list[int], weight: str | None) -> Fits:
    """One fit to each column, whatever its length."""
    fits, sizes, names = [], [], list(map(table.name, columns))
    weighted = weight_column(table, "weight", weight, columns)
    for column, name in zip(columns, names, strict=True):
        part = table.complete_rows([column])
        values = part.numbers([column])
        weights = None if weighted is None else part.numbers([weighted])[:, 0]
        with part.located({None: column} if weights is None else {}):
            fits.append(space.fit(values, weights=weights, groups=[name] * len(values)))
        sizes.append(f"{name} ({counted(len(values), 'value')})")
    click.echo(f"Each column is a group: {', '.join(sizes)}.", err=True)
    units = {"".join(UNIT.findall(name)) for name in names}
    observed = (f"values {min(units)}",) if len(units) == 1 and all(units) else ()
    return Fits(Points.concatenate(fits), names, table, observed)


def _width(space: Space) -> int:
    return space.density.width


def _natural(name: str, mark: str) -> list[tuple[str, float]]:
    """A key that sorts numbers by value, also within text: 2.5, 10, S2, S10, 0.25mg, 0.5mg."""
    key, runs = [], rf"(\D*)(\d+(?:[{mark}]\d+)?)?"
    for word in name.split():
        if (value := numbers.parse(word, mark)) is not None:
            key.append(("", value))
            continue
        for text, number in re.findall(runs, word):
            key.append((text, float(number.replace(",", ".")) if number else -math.inf))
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
