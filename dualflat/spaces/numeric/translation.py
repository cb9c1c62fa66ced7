"""Turn SymPy expressions into a list of elementary steps. No text is ever executed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy
from sympy.codegen import cfunctions

from dualflat.spaces.numeric import functions
from dualflat.spaces.numeric.arithmetic import FUNCTIONS
from dualflat.spaces.numeric.functions import Others, Picked, Shared, Total
from dualflat.spaces.numeric.steps import Picker, Step, Steps

_HAVE_AN_ORDER = ("polygamma", "besseli", "Rise")


class Unsupported(ValueError):
    """An expression holds something that has no numeric form here."""


def translate(inputs: Sequence[Any], outputs: Sequence[Any]) -> Steps:
    """The steps from some symbols to some expressions."""
    translator = _Translator(inputs)
    slots = [translator.slot(sympy.S(output)) for output in outputs]
    return Steps(translator.steps, slots)


def derivatives(name: str, order: tuple[int, ...], arity: int) -> Steps:
    """A function's partial derivatives, in terms of its arguments and its value."""
    *arguments, result = sympy.symbols(f"x:{arity + 1}", real=True)
    home = next(module for module in (functions, sympy, cfunctions) if hasattr(module, name))
    call = getattr(home, name)(*order, *arguments)
    slopes = [call.diff(x).replace(sympy.DiracDelta, lambda _: 0) for x in arguments]
    return translate([*arguments, result], [slope.xreplace({call: result}) for slope in slopes])


class _Translator:
    def __init__(self, inputs: Sequence[Any]) -> None:
        self._slots: dict[Any, int] = {symbol: slot for slot, symbol in enumerate(inputs)}
        self._first = len(inputs)
        self.steps: list[Step] = []

    def slot(self, expression: Any) -> int:
        if expression not in self._slots:
            self._slots[expression] = self._translate(expression)
        return self._slots[expression]

    def _emit(self, name: str, *operands: int, detail: Any = ()) -> int:
        step = Step(name, operands, detail)
        if step not in self._slots:
            self._slots[step] = self._first + len(self.steps)
            self.steps.append(step)
        return self._slots[step]

    def _fold(self, name: str, slots: Sequence[int]) -> int:
        return functools.reduce(lambda a, b: self._emit(name, a, b), slots)

    def _translate(self, node: Any) -> int:
        name = type(node).__name__
        if node.is_Rational:
            return self._emit("constant", detail=(Fraction(node.p, node.q),))
        if node in (sympy.pi, sympy.E, sympy.EulerGamma):
            return self._emit("constant", detail=(str(node),))
        if isinstance(node, Picked):
            picker = Picker(node.rows, node.widths)
            return self._emit("pick", *map(self.slot, node.definition), detail=(picker,))
        if isinstance(node, Shared):
            return self.slot(node.definition)
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul or (node.is_Pow and _is_reciprocal(node)):
            return self._product(sympy.Mul.make_args(node))
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            base = self.slot(node.base)
            return self._power(base if node.exp.q == 1 else self._emit("sqrt", base), node.exp.p)
        if isinstance(node, Total | Others):
            return self._emit(name.lower(), self.slot(node.args[0]))
        if isinstance(node, sympy.Piecewise):  # Where no condition holds lies outside the domain.
            slot = self.slot(node.args[-1].expr)
            for piece, condition in reversed(node.args[:-1]):
                slot = self._choice(condition, self.slot(piece), slot)
            return slot
        if name in _HAVE_AN_ORDER and node.args[0].is_Integer:
            return self._emit(name, *map(self.slot, node.args[1:]), detail=(int(node.args[0]),))
        if name in FUNCTIONS and name not in _HAVE_AN_ORDER:
            return self._emit(name, *map(self.slot, node.args))
        raise Unsupported(f"{name if node.free_symbols else node} cannot be evaluated")

    def _choice(self, condition: Any, yes: int, no: int) -> int:
        if isinstance(condition, sympy.And):
            return functools.reduce(lambda x, c: self._choice(c, x, no), condition.args, yes)
        if isinstance(condition, sympy.Or):
            return functools.reduce(lambda x, c: self._choice(c, yes, x), condition.args, no)
        if isinstance(condition, sympy.Not | sympy.ITE):
            return self._choice(condition.to_nnf(), yes, no)
        if not hasattr(condition, "gts"):
            raise Unsupported("a condition other than an inequality cannot be evaluated")
        strict = condition.rel_op in "<>"
        margin = self.slot(condition.gts - condition.lts)
        return self._emit("where", margin, yes, no, detail=(strict,))

    def _sum(self, terms: Sequence[Any]) -> int:
        plus = [self.slot(term) for term in terms if not _is_negated(term)]
        minus = [self.slot(-term) for term in terms if _is_negated(term)]
        first = self._fold("add", plus) if plus else self._emit("negate", minus.pop(0))
        return self._fold("subtract", [first, *minus])

    def _product(self, factors: Sequence[Any]) -> int:
        below = [self.slot(f.base**-f.exp) for f in factors if _is_reciprocal(f)]
        above = [f for f in factors if not _is_reciprocal(f)]
        logs = [f for f in above if type(f).__name__ in ("log", "log1p")]
        if len(logs) == 1 and any(not f.is_Number and f is not logs[0] for f in above):
            others = [self.slot(f) for f in above if f is not logs[0]]
            top = self._emit("times_log", self._fold("multiply", others), self.slot(logs[0]))
        else:
            top = self._fold("multiply", [self.slot(f) for f in above or [sympy.S.One]])
        return self._emit("divide", top, self._fold("multiply", below)) if below else top

    def _power(self, base: int, exponent: int) -> int:
        if exponent == 1:
            return base
        half = self._power(base, exponent // 2)
        square = self._emit("multiply", half, half)
        return self._emit("multiply", square, base) if exponent % 2 else square


def _is_reciprocal(factor: Any) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0)


def _is_negated(term: Any) -> bool:
    coefficient = sympy.Mul.make_args(term)[0]
    return bool(coefficient.is_Rational and coefficient.p < 0)
