"""Users' text as plain text, and a family's symbols as mathematics."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError
from dualflat.runtime.memory import remembered
from dualflat.spaces import Space

# With these a Text reads neither `$` nor TeX, whatever the user's settings.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_NAME = re.compile(r"([A-Za-z]+)((?:_?\d+)*)")
_MIDNIGHT = re.compile(r"(?<=\d)[ T]00:00(:00(\.0+)?)?$")  # As a date prints with a time.
# Longer formulas crowd an axis.
_MOST_OPERATIONS = 4


def plain(text: object) -> str:
    """Any value as text, with spaces for the control characters that would spoil an SVG file."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", str(text))


def plain_labels(labels: Iterable[object] | bool | None, count: int) -> list[str] | None:
    """One text for each of `count` rows. True numbers them."""
    if labels is None or labels is False:
        return None
    if labels is True:
        labels = range(count)
    if not isinstance(labels, Iterable):
        raise InputError("labels", f"must be a list of {count} texts, or True, but is {labels!r}")
    texts = [plain(x if isinstance(x, str) else _MIDNIGHT.sub("", str(x))) for x in labels]
    if len(texts) != count:
        raise InputError("labels", f"needs {count} texts, one a row, but has {len(texts)}")
    return texts


@functools.lru_cache(maxsize=64)
@remembered
def symbol_name(name: str) -> str:
    """A symbol for an axis: Greek names as letters, words upright, numbers as subscripts."""
    tex = _tex(name)
    return plain(name).replace("$", r"\$") if tex is None else f"${tex}$"


@functools.lru_cache(maxsize=64)
@remembered
def axis_names(space: Space, coords: str) -> tuple[str, ...]:
    """The name of each coordinate, with its formula in the parameters where those are short."""
    symbols, names = space.symbols(coords), tuple(map(symbol_name, space.names(coords)))
    formulas = space.formula(coords, "params")
    if len(space.params) > space.dim and space.complete(np.full(space.dim, 0.5)).sum() == 1:
        formulas = [formula.subs(sum(space.params), 1) for formula in formulas]
    spelled = {symbol: _tex(symbol.name) for symbol in (*space.params, *symbols)}
    if symbols == space.params or None in spelled.values() or not all(map(_is_short, formulas)):
        return names
    return tuple(
        f"${spelled[symbol]} = {_inline(formula, spelled)}$"
        for symbol, formula in zip(symbols, formulas, strict=True)
    )


def _tex(name: str) -> str | None:
    import sympy

    if not (match := _NAME.fullmatch(name)):
        return None
    stem = sympy.latex(sympy.Symbol(match[1]))
    if not re.fullmatch(r"\\[A-Za-z]+|[A-Za-z]", stem):
        stem = rf"\mathrm{{{match[1]}}}"
    numbers = ",".join(re.findall(r"\d+", match[2]))
    return f"{stem}_{{{numbers}}}" if numbers else stem


def _inline(formula: Any, spelled: dict[Any, Any]) -> str:
    """TeX with a slash for a quotient, since stacked fractions come out too small."""
    import sympy

    if isinstance(formula, sympy.log):
        inner = _inline(formula.args[0], spelled)
        return rf"\log\,{inner}" if formula.args[0].is_Atom else rf"\log({inner})"
    parts = sympy.fraction(formula)
    top, bottom = (sympy.latex(part, symbol_names=spelled) for part in parts)
    if parts[1] == 1:
        return top
    top = f"({top})" if parts[0].is_Add else top
    return f"{top}/({bottom})" if parts[1].is_Add or parts[1].is_Mul else f"{top}/{bottom}"


def _is_short(formula: Any) -> bool:
    calls = {type(part).__name__ for part in formula.find(lambda part: part.is_Function)}
    return calls <= {"log", "exp", "sin", "cos"} and formula.count_ops() <= _MOST_OPERATIONS
