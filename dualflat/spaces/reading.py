"""Read users' coordinates into points, and name the row and the cause of what is wrong."""

from __future__ import annotations

import inspect
import re
import reprlib
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, first_row, real_array
from dualflat.spaces.exact import Given, as_given, says_more
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Points

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

# Beyond this many coordinates, an inequality among them is too long to print.
_MOST_SHOWN = 6


def table(space: Space, values: Any, coords: str) -> tuple[NDArray[np.float64], Given]:
    """An array (..., coordinates), and its columns as given if float64 does not do them justice."""
    names = space.names(coords)
    if hasattr(values, "columns"):
        labels = _matched(list(values.columns), names, coords) or list(values.columns)
        if len(set(labels)) == len(labels) == len(names):
            return _joined([as_given(values[label]) for label in labels], names)
    # A mapping, or one row of a data frame. A long series is one column of numbers.
    elif hasattr(values, "keys") and (len(names) > 1 or isinstance(values, Mapping)):
        labels = _matched(list(values.keys()), names, coords)
        if labels:
            return _joined([as_given(values[label]) for label in labels], names)
    array = _numbers(values, coords)
    if len(names) == 1 and array.ndim < 2:
        array = array[..., None]
    if array.shape == (0,):
        array = array.reshape(0, len(names))
    if array.shape[-1:] != (len(names),):
        need = f"{len(names)} number{'s' * (len(names) > 1)} a row ({_listed(names)})"
        raise InputError(coords, f"{space!r} needs {need}, but the shape is {array.shape}")
    source = as_given(values).reshape(array.shape)
    return array, tuple(np.moveaxis(source.copy(), -1, 0)) if says_more(source) else None


def _matched(labels: list[Any], names: tuple[str, ...], coords: str) -> list[Any]:
    """The label for each name, whatever its case or padding. Empty if order must decide."""
    exact = set(names) <= set(labels)
    keys = labels if exact else [str(label).strip().casefold() for label in labels]
    wanted = names if exact else [name.casefold() for name in names]
    counts, places = Counter(keys), {key: place for place, key in enumerate(keys)}
    if all(counts[name] == 1 for name in wanted):
        return [labels[places[name]] for name in wanted]
    # Columns p_0, p_1, p_2 are in order, but sigma, mean are not.
    misplaced = any(places.get(name, place) != place for place, name in enumerate(wanted))
    if misplaced and len(set(map(_unnumbered, names))) > 1:
        cause = f"needs the columns {_listed(names)}, but has {_listed(list(map(str, labels)))}"
        raise InputError(coords, cause)
    return []


def _numbers(values: Any, argument: str) -> NDArray[np.float64]:
    """`real_array`, which here names the first row that holds text or has another length."""
    try:
        return real_array(values, argument)
    except InputError:
        if isinstance(values, list | tuple | np.ndarray) and np.iterable(values):
            _blame_row(values, argument)
        raise


def _blame_row(rows: Any, argument: str) -> None:
    for row, entries in enumerate(rows):
        try:
            shape = real_array(entries, argument).shape
        except InputError:
            shown = entries.tolist() if hasattr(entries, "tolist") else entries
            cause = f"must hold real numbers, but is {reprlib.repr(shown)}"
            raise InputError(argument, cause, row) from None
        if shape != np.shape(rows[0]):
            cause = f"has the shape {shape}, but the first row has {np.shape(rows[0])}"
            raise InputError(argument, cause, row) from None


def arguments(space: Space, args: Any, kwargs: Any) -> tuple[NDArray[np.float64], Given]:
    """The same from a call, in which numbered parameters share one argument."""
    names = space.names()
    groups = [list(group) for _, group in groupby(names, _unnumbered)]
    one_each = len(args) + len(kwargs) == len(names)
    if one_each or len(set(map(_stem, groups))) < len(groups):
        groups = [[name] for name in names]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(_stem(group), kind) for group in groups])
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"{space!r} takes {signature}: {error}") from None

    columns = []
    for group, (name, values) in zip(groups, bound.items(), strict=True):
        shape = _numbers(values, name).shape
        if len(group) > 1 and shape[-1:] != (len(group),):
            raise InputError(name, f"needs {len(group)} numbers a row, but the shape is {shape}")
        array = as_given(values)
        columns += list(np.moveaxis(array, -1, 0)) if len(group) > 1 else [array]
    try:
        np.broadcast_shapes(*map(np.shape, columns))
    except ValueError:
        shapes = ", ".join(str(np.shape(values)) for values in bound.values())
        raise InputError(", ".join(bound), f"the shapes {shapes} do not broadcast") from None
    return _joined(columns, names)


def checked(space: Space, values: NDArray[np.float64], given: Given, coords: str) -> Points:
    """Points, once every row is finite and in the domain or on an edge that the space admits."""
    if not space.contains(values, coords).all():
        _check_finite(space, values, coords)
        _check_edges(space, values, coords)
    shown = space._read_params(values) if coords == "params" else values
    return Points(space, values, coords, given=given, shown=shown)


def _check_finite(space: Space, values: NDArray[np.float64], coords: str) -> None:
    if not (finite := np.isfinite(values)).all():
        row = first_row(~finite.all(axis=-1))
        column = int(np.argmin(finite[_index(row)]))
        cause = f"must be finite, but is {values[_index(row)][column]}"
        raise InputError(coords, cause, row, space.names(coords)[column])


def _check_edges(space: Space, values: NDArray[np.float64], coords: str) -> None:
    # Parameters are typed, but θ and η are computed, so they may miss an edge by a rounding.
    rounding = 0 if coords == "params" else ROUNDING * np.abs(values)
    margins, slack, _ = space.trace(values, coords, ("domain",), error=rounding)[0]
    good = (margins > 0) | (np.array(space._closed(coords)) & (margins >= -slack))
    if good.all():
        return
    row = first_row(~good.all(axis=-1))
    broken = int(np.argmin(good[_index(row)]))
    known = dict(zip(space.symbols(coords), values[_index(row)].tolist(), strict=True))
    condition = space._condition(coords, broken)
    involved = [symbol for symbol in known if isinstance(condition, str) or condition.has(symbol)]
    if len(involved) == 1 and not isinstance(condition, str):
        cause = f"must satisfy {condition}, but is {known[involved[0]]}"
        raise InputError(coords, cause, row, involved[0].name)
    cause = (
        f"{_listed([f'{x} = {known[x]}' for x in involved])} lies outside the domain of {space!r}"
    )
    if isinstance(condition, str) or len(involved) <= _MOST_SHOWN:
        cause += f", which needs {condition}"
    raise InputError(coords, cause, row)


def _joined(columns: list[Any], names: tuple[str, ...]) -> tuple[NDArray[np.float64], Given]:
    floats = [_numbers(column, name) for column, name in zip(columns, names, strict=True)]
    values = np.stack(np.broadcast_arrays(*floats), axis=-1)
    if not any(says_more(np.asarray(column)) for column in columns):
        return values, None
    return values, tuple(np.array(np.broadcast_to(c, values.shape[:-1])) for c in columns)


def _unnumbered(name: str) -> str:
    return re.sub(r"(_\d+)+$", "", name)


def _stem(group: list[str]) -> str:
    return group[0] if len(group) == 1 else _unnumbered(group[0])


def _index(row: Any) -> Any:
    return () if row is None else row


def _listed(words: Any) -> str:
    return ", ".join(words if len(words) <= _MOST_SHOWN else [*words[:2], "...", words[-1]])
