"""The space of one potential, with whatever closed forms were found for its dual."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from dualflat.spaces.chart import Chart, Variable, vector
from dualflat.spaces.coordinates import POTENTIAL_OF, SWAPPED
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, Arithmetic
from dualflat.spaces.numeric.traced import Traced, total
from dualflat.spaces.potential import overflow
from dualflat.spaces.stated import Atlas, Stated


@dataclass(frozen=True)
class Conjugate:
    """The inverse of the gradient, the dual potential and its domain, in the dual symbols.

    If the inverse `cancels` in floating point it is only shown, and Newton's iteration computes.
    """

    inverse: tuple[Any, ...]
    potential: Any
    conditions: tuple[Any, ...]
    cancels: bool = False


@dataclass(frozen=True, repr=False)
class Potential(Stated):
    """`expression` as a function of `variables`, which are the coordinates `side`.

    Where Newton's iteration inverts the gradient, `image` is the dual domain, if that is known.
    """

    expression: Any
    variables: tuple[Any, ...]
    side: str
    conditions: tuple[Any, ...]
    _anchor: tuple[float, ...] = field(compare=False)
    conjugate: Conjugate | None = None
    image: tuple[Any, ...] | None = None
    _cancels = True

    def __repr__(self) -> str:
        return f"Space({POTENTIAL_OF[self.side]}={self.expression})"

    @property
    def regular(self) -> bool:
        """True if ψ is given on all of Rᵈ, where its domain has no boundary."""
        return self.side == "theta" and not self.conditions

    def _state(self) -> Atlas:
        side, other = self.side, SWAPPED[self.side]
        taken = {symbol.name for symbol in self.variables}
        dual_symbols = vector(other, len(self.variables)).entries
        if taken & {symbol.name for symbol in dual_symbols}:
            dual_symbols = vector("dual_" + other, len(self.variables)).entries
        own, dual = ([Variable([x]) for x in symbols] for symbols in (self.variables, dual_symbols))
        internal = dict(zip(self.variables + dual_symbols, own + dual, strict=True))

        def inside(expressions: Any) -> list[Any]:
            return [expression.xreplace(internal) for expression in expressions]

        def rules(conditions: Any) -> list[Any]:  # In real variables, SymPy may find one true.
            return [type(rule)(*inside(rule.args), evaluate=False) for rule in conditions]

        (potential,) = inside([overflow.with_log_bessel(self.expression)])
        slopes = [potential.diff(x).replace(sympy.DiracDelta, lambda *_: 0) for x in own]
        formulas = {"params": own, side: own, other: slopes, POTENTIAL_OF[side]: potential}
        given = Chart(own, rules(self.conditions), **formulas)
        found = Chart(dual, rules(self.image or ()))
        if self.conjugate and not self.conjugate.cancels:
            found = Chart(
                dual,
                rules(self.conjugate.conditions),
                params=inside(self.conjugate.inverse),
                **{POTENTIAL_OF[other]: inside([self.conjugate.potential])},
            )
        return Atlas(params=given, **{side: given, other: found})

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        stated = quantity == "domain" and self.image is not None
        if self.conjugate and self.conjugate.cancels and not stated:
            shown = replace(self, conjugate=replace(self.conjugate, cancels=False))
            return shown._formula(quantity, coords)
        return super()._formula(quantity, coords)

    @functools.cached_property
    def _overflows(self) -> bool:
        return overflow.can_overflow(overflow.with_log_bessel(self.expression))

    def _run(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        run = self._programs.run
        parts = run(quantities, coords, x, arithmetic)
        if arithmetic is not FLOATS or not self._overflows or coords == SWAPPED[self.side]:
            return parts
        if quantities == ("domain",) and x.error is None and not np.isnan(parts[0].value).any():
            return parts  # An infinite margin has the right sign.
        if len(columns := overflow.failures(x, parts)):
            (margins,) = run(("domain",), coords, Traced(x.value[:, columns]), FLOATS)
            if len(columns := columns[~(margins.value <= 0).any(axis=0)]):
                return overflow.mend(parts, x, columns, lambda x: run(quantities, coords, x, BALLS))
        return parts

    def _is_unstated(self, coords: str) -> bool:
        """Whether the domain is only where Newton's iteration finds a root."""
        return self._iterates(coords) and self.image is None

    def _closed(self, coords: str) -> tuple[bool, ...]:
        return (False,) if self._is_unstated(coords) else super()._closed(coords)

    def _condition(self, coords: str, row: int) -> Any:
        if self._is_unstated(coords):
            return "a value that the potential's gradient takes"
        return super()._condition(coords, row)

    def _evaluate(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        if not self._is_unstated(coords):
            return super()._evaluate(quantities, coords, x, arithmetic)
        asked = tuple("params" if quantity == "domain" else quantity for quantity in quantities)
        parts = super()._evaluate(asked, coords, x, arithmetic)
        return [
            _one_if_finite(part) if quantity == "domain" else part
            for quantity, part in zip(quantities, parts, strict=True)
        ]


def _one_if_finite(x: Traced) -> Traced:
    value, error, tangent = (part if part is None else 0 * part for part in total(x))
    return Traced(value + 1, error, tangent)  # type: ignore[operator]


def natural_conditions(expression: Any) -> tuple[list[Any], list[Any]]:
    """Inequalities that keep an expression real, and the denominators that must not vanish."""
    positive, poles = [], []
    nodes = sympy.preorder_traversal(expression)
    for node in nodes:
        name = type(node).__name__
        if name == "Piecewise":
            positive += _piece_by_piece(node)
            nodes.skip()
        elif name in ("log", "loggamma", "gamma", "polygamma"):
            positive.append(node.args[-1])
            factors = sympy.Mul.make_args(node.args[-1])
            poles += [x.base for x in factors if x.is_Pow and x.exp.is_even]
        elif name in _POLES:
            poles.append(_POLES[name](*node.args))
        elif name in ("asin", "acos", "atanh"):
            positive += [1 - node.args[0], 1 + node.args[0]]
        elif name in _LEAST:
            positive.append(node.args[0] - _LEAST[name])
        elif node.is_Pow and not node.exp.is_Integer:
            positive.append(node.base)
        elif node.is_Pow and node.exp < 0:
            poles.append(node.base)
    positive = _unsure(positive)
    return positive, [x for x in _unsure(poles) if x not in positive and -x not in positive]


def _piece_by_piece(node: Any) -> list[Any]:
    """What each piece needs, where it applies, and that some piece does."""
    pieces, conditions = zip(*(pair.args for pair in node.args), strict=True)
    margins = [
        sympy.Piecewise(*((1, c) for c in conditions[:place]), (x, conditions[place]), (1, True))
        for place, piece in enumerate(pieces)
        for x in natural_conditions(piece)[0]
    ]
    return [*margins, sympy.Piecewise((1, sympy.Or(*conditions)), (-1, True))]


_POLES = {"tan": sympy.cos, "cot": sympy.sin}
_LEAST = {"log1p": -1, "acosh": 1, "LambertW": -sympy.exp(-1)}


def _unsure(expressions: list[Any]) -> list[Any]:
    """Each once, without those that are positive for all real values of their symbols."""

    def always_positive(x: Any) -> bool:
        return bool(in_reals(x).is_positive) or overflow.is_bessel_zero(x)

    primitive = (x.as_content_primitive()[1] for x in expressions)
    return [x for x in dict.fromkeys(primitive) if x.free_symbols and not always_positive(x)]


def in_reals(expression: Any) -> Any:
    """The same in real symbols, so that SymPy can tell its sign."""
    return expression.xreplace({x: sympy.Dummy(real=True) for x in expression.free_symbols})


def is_positive(margin: Any) -> Any:
    """The inequality margin > 0, as a person would write it, even if SymPy finds it true."""
    if all(term.could_extract_minus_sign() for term in sympy.Add.make_args(margin)):
        return sympy.Lt(-margin, 0, evaluate=False)
    return sympy.Gt(margin, 0, evaluate=False)
