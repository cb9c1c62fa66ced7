"""Which columns of a table hold the coordinates of a space."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import click

from dualflat.cli.catalogue import Choice
from dualflat.cli.files.table import Table, key
from dualflat.spaces import Space

_SYNONYMS = {
    "mu": ("μ", "mean"),
    "sigma": ("σ", "sd", "std", "stdev", "std dev", "standard deviation"),
    "rate": ("lambda", "λ"),
    "alpha": ("α",),
    "beta": ("β",),
    "kappa": ("κ",),
}
# Other ways to describe the same families. Such a column is never taken for want of a better one.
_RIVALS = {"mean": ("rate", "lambda", "λ"), "sigma": ("mean", "var", "variance")}
_INDICES = ("", "index", "unnamed0", "row", "no")
WEIGHTS = {
    "weight": ("weight", "weights"),
    "additive": ("additive", "additive weight"),
    "multiplicative": ("multiplicative", "multiplicative weight"),
}


def spellings(name: str) -> list[str]:
    """The headings that stand for a coordinate."""
    stem = stem_of(name)
    number = name.removeprefix(stem)
    return [name, *(x + number for x in _SYNONYMS.get(stem, ())), *[name + "_1"] * (not number)]


def coordinate_columns(table: Table, choice: Choice, coords: str, taken: set[Any]) -> list[int]:
    """Columns by the names of the coordinates, or else all the unclaimed columns of numbers."""
    numeric = (c for c in range(table.width) if c not in taken and table.is_numeric(c))
    free = [column for column in numeric if column or not _is_index(table)]
    if table.header is None:
        return free
    names = choice.space.names(coords)
    stems = set(map(stem_of, names))
    axes = [table.find(axis) for axis in "xyz"] if stems == {"x"} else [None]
    if None not in axes[:2]:
        return [axis for axis in axes if axis is not None][: None if choice.size else len(names)]
    if choice.size:
        numbered = _headed(table, range(table.width), [x for s in stems for x in spellings(s)])
        # In x, t the x is one coordinate among others, not the only one.
        if stems == {"x"} and len(numbered) == 1 < len(free):
            return free
        space = choice.sized(len(numbered), lambda space: len(space.names(coords)))
        names = (space or choice.space).names(coords)
    found = [table.find(*spellings(name)) for name in names]
    if None not in found:
        return found  # type: ignore[return-value]

    # Order can stand in for names only if all the coordinates are of one sort.
    stem, *others = stems
    unnamed = len(free) == len(names) and set(found) == {None}
    if not others and not _headed(table, free, _RIVALS.get(stem, ())) and (choice.size or unnamed):
        return free
    missing = names[found.index(None)]
    cause = f"there is no column {missing!r} for {choice.space!r}. {table.inventory()}"
    raise table.fault(f"{cause}. Choose with --columns, or fit raw data with --observations")


def sized_space(
    table: Table, choice: Choice, columns: list[int], width: Callable[[Space], int], option: str
) -> Space:
    """The space whose `width` is the number of columns, which `option` chooses."""
    if (space := choice.sized(len(columns), width)) is not None:
        return space
    found = f"{len(columns)} ({', '.join(map(table.name, columns[:12]))})" if columns else "none"
    count = width(choice.space)
    need = f"takes {count} column{'s' * (count > 1)} of numbers"
    raise table.fault(f"{choice.space!r} {need}, but there are {found}. Choose with {option}")


def stem_of(name: str) -> str:
    """A coordinate's name without its numbers."""
    return re.sub(r"(_\d+)+$", "", name)


def _headed(table: Table, columns: Sequence[int], stems: Sequence[str]) -> list[int]:
    """The columns whose heading is one of the stems, with or without a number."""
    keys = set(map(key, stems))
    return [column for column in columns if key(table.name(column)).rstrip("0123456789") in keys]


def _is_index(table: Table) -> bool:
    """Whether the first column only numbers the rows."""
    named = table.header is not None and key(table.header[0]) in _INDICES
    return named and all(map(str.isdecimal, table.first_cells(0)))


def read_weights(table: Table, role: str, chosen: str | None, used: list[int]) -> Any:
    """The values of `weight_column`, or None."""
    column = weight_column(table, role, chosen, used)
    return None if column is None else table.numbers([column])[:, 0]


def weight_column(table: Table, role: str, chosen: str | None, used: list[int]) -> int | None:
    """The chosen column, or the one named after the role. "Weight (kg)" is a measurement."""
    column = table.choose(chosen) if chosen else table.find(*WEIGHTS[role], unit=False)
    if column is None or (column in used and not chosen):
        return None
    if role == "weight":
        click.echo(f"Weighted the rows by the column {table.name(column)!r}.", err=True)
    return column


def listed(names: str | None) -> list[str]:
    """The columns that an option names."""
    return [] if names is None else names.split(",")
