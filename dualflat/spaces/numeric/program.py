"""Turn SymPy expressions into straight-line programs that run on any arithmetic.

``lambdify`` would serve plain floats. One list of steps also yields error bounds, derivatives,
balls and exact rationals, and it never executes text.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from dualflat.spaces.numeric import functions
from dualflat.spaces.numeric.arithmetic import FLOATS, FUNCTIONS, ROUNDING, Arithmetic
from dualflat.spaces.numeric.functions import Picked, Shared, Total
from dualflat.spaces.numeric.traced import Traced, chain, stack, total

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# A product with a logarithm is one step, so that 0 log 0 is 0.
_TIMES_LOG = {"log": "XLogY", "log1p": "XLog1pY"}
_HAVE_AN_ORDER = ("polygamma", "besseli", "BesselRatio")


class Unsupported(ValueError):
    """An expression holds something that has no numeric form here."""


class Step(NamedTuple):
    """One operation on earlier slots. `detail` is a constant, an order, or what to pick."""

    name: str
    operands: tuple[int, ...] = ()
    detail: Any = ()


class Program:
    """The expressions `outputs` as functions of the symbols `inputs`."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._slots: dict[Any, int] = {symbol: slot for slot, symbol in enumerate(inputs)}
        self._first = len(inputs)
        self._steps: list[Step] = []
        self._outputs = [self._slot(sympy.S(output)) for output in outputs]
        self._last_use = {slot: i for i, step in enumerate(self._steps) for slot in step.operands}
        self._last_use.update(dict.fromkeys(self._outputs, -1))

    def __call__(self, inputs: Sequence[Traced], arithmetic: Arithmetic = FLOATS) -> list[Traced]:
        """Run on one array an input. The outputs track what the inputs track."""
        bounded = any(x.error is not None for x in inputs)
        slots: list[Any] = list(inputs)
        for index, step in enumerate(self._steps):
            operands = [slots[slot] for slot in step.operands]
            if step.name == "pick":
                slots.append(_pick(step.detail, operands, inputs[0]))
            else:
                slots.append(_run(step, operands, arithmetic, bounded))
            for slot in step.operands:
                if self._last_use[slot] == index:
                    slots[slot] = None  # Freed early, the temporaries stay in the cache.
        return [slots[slot] for slot in self._outputs]

    def _slot(self, expression: Any) -> int:
        if expression not in self._slots:
            self._slots[expression] = self._translate(expression)
        return self._slots[expression]

    def _emit(self, name: str, *operands: int, detail: Any = ()) -> int:
        step = Step(name, operands, detail)
        if step not in self._slots:
            self._slots[step] = self._first + len(self._steps)
            self._steps.append(step)
        return self._slots[step]

    def _fold(self, name: str, slots: Sequence[int], empty: Any) -> int:
        if not slots:
            return self._slot(empty)
        return functools.reduce(lambda a, b: self._emit(name, a, b), slots)

    def _translate(self, node: Any) -> int:
        name = type(node).__name__
        if node.is_Rational or node in (sympy.pi, sympy.E, sympy.EulerGamma):
            return self._emit("constant", detail=node)
        if isinstance(node, Picked):
            return self._emit("pick", *map(self._slot, node.definition), detail=node)
        if isinstance(node, Shared):
            return self._slot(node.definition)
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul or (node.is_Pow and _is_reciprocal(node)):
            return self._product(sympy.Mul.make_args(node))
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            base = self._slot(node.base)
            return self._power(base if node.exp.q == 1 else self._emit("sqrt", base), node.exp.p)
        if isinstance(node, Total):
            return self._emit("total", self._slot(node.args[0]))
        if name in _HAVE_AN_ORDER and node.args[0].is_Integer:
            return self._emit(name, self._slot(node.args[1]), detail=(int(node.args[0]),))
        if name in FUNCTIONS and name not in _HAVE_AN_ORDER:
            return self._emit(name, *map(self._slot, node.args))
        raise Unsupported(f"{name if node.free_symbols else node} cannot be evaluated")

    def _sum(self, terms: Sequence[Any]) -> int:
        plus = [self._slot(term) for term in terms if not _is_negated(term)]
        minus = [self._slot(-term) for term in terms if _is_negated(term)]
        return self._fold("-", [self._fold("+", plus, sympy.S.Zero), *minus], None)

    def _product(self, factors: Sequence[Any]) -> int:
        below = [self._slot(f.base**-f.exp) for f in factors if _is_reciprocal(f)]
        above = [f for f in factors if not _is_reciprocal(f)]
        logs = [f for f in above if type(f).__name__ in _TIMES_LOG]
        if len(logs) == 1 and any(not f.is_Number and f is not logs[0] for f in above):
            others = self._fold("*", [self._slot(f) for f in above if f is not logs[0]], None)
            top = self._emit(
                _TIMES_LOG[type(logs[0]).__name__], others, self._slot(logs[0].args[0])
            )
        else:
            top = self._fold("*", [self._slot(f) for f in above], sympy.S.One)
        return self._emit("/", top, self._fold("*", below, None)) if below else top

    def _power(self, base: int, exponent: int) -> int:
        if exponent == 1:
            return base
        half = self._power(base, exponent // 2)
        square = self._emit("*", half, half)
        return self._emit("*", square, base) if exponent % 2 else square


def _is_reciprocal(factor: Any) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0)


def _is_negated(term: Any) -> bool:
    coefficient = sympy.Mul.make_args(term)[0]
    return bool(coefficient.is_Rational and coefficient.p < 0)


def _pick(node: Picked, parts: list[Traced], like: Traced) -> Traced:
    return (parts[0] if len(parts) == 1 else stack(parts, node.widths, like)).rows(node.index)


def _run(step: Step, operands: list[Traced], arithmetic: Arithmetic, bounded: bool) -> Traced:
    if step.name == "constant":
        value = arithmetic.constant(step.detail)
        exact = step.detail.is_Rational and step.detail.q.bit_count() == 1 and abs(value) < 2**20
        return Traced(value, None if exact or not bounded else ROUNDING * np.abs(value))
    if step.name == "total":
        return total(operands[0])

    values = [operand.value for operand in operands]
    if step.name in _OPERATORS:
        value, ulps, floor = _OPERATORS[step.name](*values), 1.0, 0.0
    else:
        call = arithmetic.function(step.name, len(step.detail) + len(values))
        value, (ulps, floor) = call(*step.detail, *values), FUNCTIONS[step.name][2:]
    if not bounded and all(operand.tangent is None for operand in operands):
        return Traced(value)

    rounding = None
    if bounded:
        rounding = (np.abs(value) + floor if floor else np.abs(value)) * (ulps * ROUNDING)
        if step.name == "*" and all(np.ndim(operand.error) for operand in operands):
            rounding = rounding + operands[0].error * operands[1].error
    if all(x.tangent is None and not np.ndim(x.error) for x in operands):
        return Traced(value, rounding)
    return chain(value, operands, _slopes(step, values, value, arithmetic, bounded), rounding)


def _slopes(
    step: Step, values: list[Any], result: Any, arithmetic: Arithmetic, bounded: bool
) -> Sequence[Any]:
    if step.name in "+-":
        return None, (None if step.name == "+" else -1)
    if step.name == "*":
        return values[::-1]
    if step.name == "/":
        return 1 / values[1], -result / values[1]
    program = _derivatives(step.name, step.detail, len(values))
    slopes = [slope.value for slope in program([*map(Traced, values), Traced(result)], arithmetic)]
    if bounded and step.name in _TIMES_LOG.values():  # 0 log 0 passes on no error.
        return [np.where((result == 0) & ~np.isfinite(slope), 0.0, slope) for slope in slopes]
    return slopes


@functools.cache
def _derivatives(name: str, order: tuple[int, ...], arity: int) -> Program:
    """A function's partial derivatives, in terms of its arguments and its value."""
    from sympy.codegen import cfunctions

    *arguments, result = sympy.symbols(f"x:{arity + 1}", real=True)
    home = next(module for module in (functions, sympy, cfunctions) if hasattr(module, name))
    call = getattr(home, name)(*order, *arguments)
    slopes = [call.diff(x).replace(sympy.DiracDelta, lambda _: 0) for x in arguments]
    return Program([*arguments, result], [slope.xreplace({call: result}) for slope in slopes])
