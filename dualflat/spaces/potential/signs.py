"""Tidy formulas with what sample points of their domain say about signs.

The samples only suggest a form. Its caller checks the result against the potential.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy

from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.numeric.translation import translate


@dataclass(frozen=True)
class Signs:
    """Sample points (n, d) of `symbols`. Unless `tidy`, expressions are left as they are."""

    symbols: tuple[Any, ...]
    points: Any
    tidy: bool

    def of(self, expression: Any) -> int:
        """+1 or −1 if the expression never takes the other sign, else 0."""
        columns = [Traced(column[None]) for column in self.points.T]
        value = Program(translate(self.symbols, [expression]))(columns)[0].value
        return int((value > 0).any()) - int((value < 0).any())

    def factors(self, expression: Any) -> list[tuple[Any, Any]]:
        """The absolute value of an expression of one sign, as positive bases with exponents."""
        parts = sympy.Mul.make_args(sympy.factor(expression)) if self.tidy else ()
        powers = [
            (part, 1) if isinstance(part, sympy.exp) else part.as_base_exp() for part in parts
        ]
        if not powers or not all(self.of(base) for base, _ in powers):
            powers = [(expression, 1)]
        return [((self.of(base) or 1) * base, exponent) for base, exponent in powers]

    def margins(self, expression: Any) -> list[Any]:
        """Expressions that are all positive just where this one has its sign."""
        return [base for base, _ in self.factors(expression) if not base.is_positive]

    def simplify(self, expression: Any) -> Any:
        """Split logarithms and roots into their positive factors, and collect the logarithms."""
        if not self.tidy:
            return expression
        split = (
            sympy.simplify(expression)
            .replace(sympy.Abs, lambda x: self.of(x) * x or abs(x))
            .replace(sympy.log, lambda x: sum(e * sympy.log(b) for b, e in self.factors(x)))
            .replace(
                lambda x: x.is_Pow and x.exp.is_Rational and not x.exp.is_Integer,
                lambda x: sympy.Mul(*(b ** (e * x.exp) for b, e in self.factors(x.base))),
            )
        )
        logs = sorted(split.atoms(sympy.log), key=sympy.default_sort_key)
        collected = sympy.collect(sympy.expand_mul(split), logs, sympy.simplify)
        return min([collected, split], key=sympy.count_ops)
