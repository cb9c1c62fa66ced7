"""Turn a typed formula into SymPy, through a list of what is allowed. Nothing is executed."""

from __future__ import annotations

import ast
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

import sympy

MOST_CHARACTERS = 1000
MOST_NESTING = 40
MOST_EXPONENT = 1000
MOST_SECONDS = 5
_MOST_BITS = 4096

_SIGNS = dict(zip("−–·⋅×÷⁰¹²³⁴⁵⁶⁷⁸⁹⁻₀₁₂₃₄₅₆₇₈₉", "--***/0123456789-0123456789", strict=True))
_TYPOGRAPHY = str.maketrans(_SIGNS | {"^": "**", "≤": "<=", "≥": ">=", "\n": " "})
# Python would round these to zero.
_TINY = re.compile(r"[\d.]+[eE]-0*(3[1-9]\d|[4-9]\d\d|[1-9]\d{3})")

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_COMPARISONS = {ast.Lt: sympy.Lt, ast.LtE: sympy.Le, ast.Gt: sympy.Gt, ast.GtE: sympy.Ge}
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "E": sympy.E, "π": sympy.pi}
_NAMES = (
    "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh gamma loggamma erf"
)
_FUNCTIONS = {name: getattr(sympy, name) for name in _NAMES.split()} | {
    "abs": sympy.Abs,
    "ln": sympy.log,
    "lgamma": sympy.loggamma,
}


class _Refusal(ValueError):
    """What is wrong with a formula, as opposed to a failure inside SymPy."""


def parse_formula(text: str) -> Any:
    """A SymPy expression from text such as ``log(1 + exp(x) + y^2)``."""
    return _read(text, lambda tree: _expression(tree, 0))


def parse_inequalities(text: str) -> list[Any]:
    """SymPy inequalities from text such as ``0 < x < 1, y > 0``."""
    return _read(text, _inequalities)


def _read(text: str, build: Callable[[ast.expr], Any]) -> Any:
    """SymPy simplifies whatever it builds, and can fail or go on for ever over odd constants."""
    from dualflat.spaces.potential.legendre import until

    tree = _tree(text)
    try:
        with until(MOST_SECONDS):
            return build(tree)
    except _Refusal:
        raise
    except Exception as error:
        raise ValueError(f"SymPy cannot work out the formula {text!r}") from error
    raise ValueError(f"the formula {text!r} takes more than the limit of {MOST_SECONDS} s to read")


def _inequalities(tree: ast.expr) -> list[Any]:
    parts = tree.elts if isinstance(tree, ast.Tuple) else [tree]
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        parts = tree.values
    conditions = []
    for part in parts:
        if not isinstance(part, ast.Compare) or set(map(type, part.ops)) - set(_COMPARISONS):
            raise _Refusal(f"{ast.unparse(part)!r} must be inequalities, such as 0 < x < 1, y > 0")
        sides = [_expression(side, 0) for side in (part.left, *part.comparators)]
        conditions += [_COMPARISONS[type(op)](*sides[i : i + 2]) for i, op in enumerate(part.ops)]
    return conditions


def _tree(text: str) -> ast.expr:
    if len(text) > MOST_CHARACTERS:
        raise _Refusal(f"the formula is longer than the limit of {MOST_CHARACTERS} characters")
    typed = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", r"^(\g<0>)", text).translate(_TYPOGRAPHY)
    if unread := _TINY.search(typed) or re.search("#", typed):
        raise _Refusal(f"a formula cannot hold {unread[0]!r}")
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            return ast.parse(re.sub(r"\blambda\b", "lambda_", typed.strip()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        advice = "Write products with * and functions with brackets, as in 2*x*log(x)"
        raise _Refusal(f"the formula {text!r} cannot be read. {advice}") from None


def _expression(node: ast.expr, depth: int) -> Any:
    if depth > MOST_NESTING:
        raise _Refusal(f"the formula is nested deeper than the limit of {MOST_NESTING}")
    # A long sum or product leans left in the tree, but is not nested.
    pending = []
    while isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        pending.append((_ARITHMETIC[type(node.op)], node.right))
        node = node.left
    value = _operand(node, depth + 1)
    for apply, right in reversed(pending):
        value = apply(value, _expression(right, depth + 1))
    infinite = value.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I)
    if infinite or (value.is_number and value.is_real is False):
        raise _Refusal(f"{str(value)[:60]} in the formula is not real and finite")
    return value


def _operand(node: ast.expr, depth: int) -> Any:
    match node:
        case ast.Constant(int() | float() as number) if (
            not isinstance(number, bool) and number < 1e308
        ):
            return sympy.Rational(repr(number))
        case ast.Name(name) if name not in _FUNCTIONS and not name.startswith("_"):
            return _CONSTANTS.get(name, sympy.Symbol("lambda" if name == "lambda_" else name))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return (-1 if isinstance(sign, ast.USub) else 1) * _expression(operand, depth)
        case ast.BinOp(base, ast.Pow(), exponent):
            return _power(_expression(base, depth), _expression(exponent, depth))
        case ast.Call(ast.Name(name), [argument], []) if name.lower() in _FUNCTIONS:
            value = _expression(argument, depth)
            if name.lower() in ("exp", "gamma", "loggamma", "lgamma", "sinh", "cosh"):
                _check_exponent(value)
            return _FUNCTIONS[name.lower()](value)
    allowed = f"numbers, variables, + - * / ^ and the functions {', '.join(_FUNCTIONS)}"
    raise _Refusal(f"a formula cannot hold {ast.unparse(node)[:60]!r}: only {allowed}")


def _power(base: Any, exponent: Any) -> Any:
    _check_exponent(exponent)
    size = max((abs(x) for x in exponent.atoms(sympy.Rational)), default=1)
    bits = max((max(abs(x.p), x.q).bit_length() for x in base.atoms(sympy.Rational)), default=0)
    if size * bits > _MOST_BITS:
        raise _Refusal(f"a power in the formula is past the limit of 2^{_MOST_BITS}")
    power = base**exponent
    for part in power.atoms(sympy.Pow, sympy.exp):
        _check_exponent(part.exp)
    return power


def _check_exponent(exponent: Any) -> None:
    numbers = [
        *exponent.atoms(sympy.Rational),
        *[exponent] * bool(exponent.is_number and exponent.is_finite),
    ]
    if any(abs(number.evalf(5)) > MOST_EXPONENT for number in numbers):
        raise _Refusal(f"an exponent in the formula is past the limit of {MOST_EXPONENT}")
