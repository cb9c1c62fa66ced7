"""Charts: a coordinate system's variables, its domain, and the formulas stated in it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.codegen.cfunctions import expm1, log1p

from dualflat.spaces.coordinates import spans
from dualflat.spaces.numeric.functions import (
    BesselRatio,
    Finite,
    LogBessel,
    Others,
    Picked,
    Ramp,
    Rise,
    Shared,
    Total,
)

# Functions that are there for their rounding, and what users see in their place.
_PLAIN: dict[Any, Any] = {
    log1p: lambda x: sympy.log(1 + x),
    expm1: lambda x: sympy.exp(x) - 1,
    Ramp: lambda x: x,
    Finite: lambda x: x,
    Rise: lambda n, a, _, s: sympy.polygamma(n, s) - sympy.polygamma(n, a),
    LogBessel: lambda s: sympy.log(sympy.besseli(0, _root(s))),
    BesselRatio: lambda s: sympy.besseli(1, _root(s)) / (_root(s) * sympy.besseli(0, _root(s))),
}
# SymPy would work out the factorial of a million trials, and turn x > 0 for a positive x to True.
for _kept in (sympy.loggamma, sympy.Gt, sympy.Ge, sympy.Lt, sympy.Le):
    _PLAIN[_kept] = functools.partial(_kept, evaluate=False)


class Variable(sympy.Dummy):
    """One coordinate, or several that a formula treats alike. Users see its `entries`."""

    __slots__ = ("entries",)
    entries: tuple[Any, ...]

    def __new__(cls, entries: Sequence[Any]) -> Variable:
        """Stand for the public symbols `entries`."""
        self = super().__new__(cls, str(entries[0]), real=True)
        self.entries = tuple(entries)
        return self


def scalars(names: str) -> list[Any]:
    """One variable for each name."""
    return [Variable([sympy.Symbol(name, real=True)]) for name in names.split()]


def vector(stem: str, width: int, first: int | None = None) -> Any:
    """The coordinates stem_1 to stem_width, or from number `first` on. A lone one has no number."""
    if width == 1 and first is None:
        return scalars(stem)[0]
    numbers = range(first or 1, (first or 1) + width)
    return Variable([sympy.Symbol(f"{stem}_{number}", real=True) for number in numbers])


def pick(rows: Any, *parts: Any) -> Any:
    """The vector of these rows of the stacked parts, or of all their rows for None."""
    widths = [_width(sympy.S(part)) for part in parts]
    return Picked(range(sum(widths)) if rows is None else rows, parts, widths)


class Chart:
    """A coordinate system, and what a space states in it.

    Parameters
    ----------
    variables : sequence of Variable
    domain : sequence of inequalities
        They hold strictly inside. One that allows equality admits points on that edge as limits.
    **formulas
        Other coordinates (one expression for each of their variables) and potentials, by name.
        `margins` may state by how much each inequality holds, in a form that cancels less.
    """

    def __init__(self, variables: Sequence[Any], domain: Sequence[Any] = (), **formulas: Any):
        self.variables = tuple(variables)
        self.conditions = tuple(domain)
        self.formulas = {
            name: tuple(map(sympy.S, formula if isinstance(formula, list | tuple) else [formula]))
            for name, formula in formulas.items()
            if formula is not None
        }
        self.formulas["domain"] = self.formulas.pop(
            "margins", tuple(c.gts - c.lts for c in self.conditions)
        )
        self.widths = tuple(len(variable.entries) for variable in self.variables)
        self.symbols = tuple(entry for variable in self.variables for entry in variable.entries)
        self.condition_widths = (
            tuple(map(_width, self.conditions))
            if max(self.widths) > 1
            else (1,) * len(self.conditions)
        )
        self.closed = tuple(
            condition.rel_op in (">=", "<=")
            for condition, width in zip(self.conditions, self.condition_widths, strict=True)
            for _ in range(width)
        )

    def dot(self, first: Sequence[Any], second: Sequence[Any]) -> Any:
        """The inner product of two vectors that have one expression for each variable."""
        terms = zip(first, second, self.widths, strict=True)
        return sympy.Add(*(Total(a * b) if width > 1 else a * b for a, b, width in terms))


def spell_out(expressions: Sequence[Any], widths: Sequence[int]) -> tuple[Any, ...]:
    """Formulas as users see them: one for each entry, in plain SymPy and the public symbols."""
    done: dict[Any, Any] = {}
    return tuple(
        _entry(expression, index, done)
        for expression, width in zip(expressions, widths, strict=True)
        for index in range(width)
    )


def _entry(node: Any, index: int, done: dict[Any, Any]) -> Any:
    if isinstance(node, Variable):
        return node.entries[index % len(node.entries)]
    if isinstance(node, Picked):
        row = node.rows[index % len(node.rows)]
        part = next(i for i, rows in enumerate(spans(node.widths)) if row < rows.stop)
        return _entry(node.definition[part], row - sum(node.widths[:part]), done)
    if isinstance(node, Shared):
        return _entry(node.definition, index, done)
    key = node, index % _width(node)
    if isinstance(node, Total) and key not in done:
        (terms,) = node.args
        done[key] = sympy.Add(*(_entry(terms, row, done) for row in range(_width(terms))))
    elif isinstance(node, Others):
        return _entry(Total(*node.args) - node.args[0], index, done)
    elif node.args and key not in done:
        arguments = [_entry(argument, index, done) for argument in node.args]
        done[key] = _PLAIN.get(node.func, node.func)(*arguments)
    return done.get(key, node)


def _root(square: Any) -> Any:
    """Either square root, for an even function: x for x²."""
    powers = square.as_powers_dict().items()
    return sympy.Mul(*(base ** (exponent * sympy.S.Half) for base, exponent in powers))


def _width(node: Any) -> int:
    if isinstance(node, Variable):
        return len(node.entries)
    if isinstance(node, Picked):
        return len(node.rows)
    return 1 if isinstance(node, Total) else max(map(_width, node.args), default=1)


def renamed(groups: Sequence[Sequence[Any]], names: Sequence[str]) -> tuple[Any, ...]:
    """A symbol for each name: the one in the groups that has it, or else a new, real one."""
    known = {symbol.name: symbol for group in groups for symbol in group}
    return tuple(known[name] if name in known else sympy.Symbol(name, real=True) for name in names)
