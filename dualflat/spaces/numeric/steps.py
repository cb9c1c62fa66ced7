"""Turn SymPy expressions into a list of elementary steps. No text is ever executed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy

from dualflat.spaces.numeric.arithmetic import FUNCTIONS
from dualflat.spaces.numeric.functions import Others, Picked, Shared, Total

_HAVE_AN_ORDER = ("polygamma", "besseli", "Rise")


class Unsupported(ValueError):
    """An expression holds something that has no numeric form here."""


class Step(NamedTuple):
    """One operation on earlier slots. `detail` holds a constant, an order, or what to pick."""

    name: str
    operands: tuple[int, ...] = ()
    detail: Any = ()


class Steps:
    """The `steps` from some symbols to some expressions, and the slots of those `outputs`."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._slots: dict[Any, int] = {symbol: slot for slot, symbol in enumerate(inputs)}
        self._first = len(inputs)
        self.steps: list[Step] = []
        self.outputs = [self._slot(sympy.S(output)) for output in outputs]

    def _slot(self, expression: Any) -> int:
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
        if node.is_Rational or node in (sympy.pi, sympy.E, sympy.EulerGamma):
            return self._emit("constant", detail=(node,))
        if isinstance(node, Picked):
            return self._emit("pick", *map(self._slot, node.definition), detail=(node,))
        if isinstance(node, Shared):
            return self._slot(node.definition)
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul or (node.is_Pow and _is_reciprocal(node)):
            return self._product(sympy.Mul.make_args(node))
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            base = self._slot(node.base)
            return self._power(base if node.exp.q == 1 else self._emit("sqrt", base), node.exp.p)
        if isinstance(node, Total | Others):
            return self._emit(name.lower(), self._slot(node.args[0]))
        if isinstance(node, sympy.Piecewise):  # Where no condition holds lies outside the domain.
            slot = self._slot(node.args[-1].expr)
            for piece, condition in reversed(node.args[:-1]):
                slot = self._choice(condition, self._slot(piece), slot)
            return slot
        if name in _HAVE_AN_ORDER and node.args[0].is_Integer:
            return self._emit(name, *map(self._slot, node.args[1:]), detail=(int(node.args[0]),))
        if name in FUNCTIONS and name not in _HAVE_AN_ORDER:
            return self._emit(name, *map(self._slot, node.args))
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
        margin = self._slot(condition.gts - condition.lts)
        return self._emit("where", margin, yes, no, detail=(strict,))

    def _sum(self, terms: Sequence[Any]) -> int:
        plus = [self._slot(term) for term in terms if not _is_negated(term)]
        minus = [self._slot(-term) for term in terms if _is_negated(term)]
        first = self._fold("add", plus) if plus else self._emit("negate", minus.pop(0))
        return self._fold("subtract", [first, *minus])

    def _product(self, factors: Sequence[Any]) -> int:
        below = [self._slot(f.base**-f.exp) for f in factors if _is_reciprocal(f)]
        above = [f for f in factors if not _is_reciprocal(f)]
        logs = [f for f in above if type(f).__name__ in ("log", "log1p")]
        if len(logs) == 1 and any(not f.is_Number and f is not logs[0] for f in above):
            others = [self._slot(f) for f in above if f is not logs[0]]
            top = self._emit("times_log", self._fold("multiply", others), self._slot(logs[0]))
        else:
            top = self._fold("multiply", [self._slot(f) for f in above or [sympy.S.One]])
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
