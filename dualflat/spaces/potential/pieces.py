"""Cut one convex piece from a domain that comes in several, as for log(xy) or log cos x."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy

from dualflat.spaces.potential.space import in_reals

WAVES = (sympy.sin, sympy.cos)

_MOST_OPERATIONS, _MOST_DEGREE = 60, 64  # Factoring more could take long.


def margins_around(margin: Any, at: dict[Any, Any]) -> Iterator[Any]:
    """Margins of the piece that holds a point, where `margin` is positive.

    No factor vanishes on that piece, so each keeps the sign that it has at the point.
    """
    if in_reals(margin).is_nonnegative or margin.has(sympy.Piecewise):  # Its zeros may do no harm.
        yield margin
        return
    for factor in _factors(margin):
        if isinstance(factor, WAVES):
            (angle,), zero = factor.args, sympy.pi / 2 if isinstance(factor, sympy.cos) else 0
            zero += sympy.pi * math.floor((angle - zero).subs(at) / math.pi)
            yield from (angle - zero, zero + sympy.pi - angle)
        else:
            yield (factor := _signed(factor, at))
            yield from _between_sheets(factor, at)


def _signed(expression: Any, at: dict[Any, Any]) -> Any:
    return (expression if expression.subs(at) > 0 else -expression).as_content_primitive()[1]


def _factors(margin: Any) -> list[Any]:
    """Those that can change sign."""
    if _is_small_polynomial(margin):
        margin = margin.factor()
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(margin))
    return [base for base, power in powers if power.is_odd and base.free_symbols]


def _is_small_polynomial(expression: Any) -> bool:
    if expression.count_ops() > _MOST_OPERATIONS or not expression.is_polynomial():
        return False
    powers = (x for x in sympy.preorder_traversal(expression) if x.is_Pow and x.free_symbols)
    return bool(math.prod(x.exp for x in powers) <= _MOST_DEGREE)


def _between_sheets(margin: Any, at: dict[Any, Any]) -> list[Any]:
    """A plane that parts a quadric of two sheets or a double cone: the polar of a point of one."""
    if not _is_small_polynomial(margin) or margin.as_poly(*at).total_degree() != 2:
        return []
    row = [*at, unit := sympy.Dummy()]
    form = sympy.hessian(margin.as_poly(*at).homogenize(unit).as_expr(), row)
    whole, bends = (np.linalg.eigvalsh(np.array(x, float)) for x in (form, form[:-1, :-1]))
    if any((x > 1e-12 * np.abs(x).max()).sum() != 1 for x in (whole, bends)):
        return []
    rounded = ([*(sympy.Rational(f"{x:.{n}f}") for x in at.values()), 1] for n in range(18))
    for point in map(sympy.Matrix, (*sympy.eye(len(row)).tolist()[:-1], *rounded)):
        polar = form * point
        if polar.dot(point) >= 0 and (plane := polar.dot([*at, 1])).free_symbols:
            return [_signed(plane, at)]
    return []
