"""How each step of a program passes on its value, a bound on its error, and its derivatives."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dualflat.runtime.memory import remembered
from dualflat.spaces.numeric import special
from dualflat.spaces.numeric.arithmetic import FUNCTIONS, ROUNDING, STEEPNESS, Arithmetic
from dualflat.spaces.numeric.steps import Picker, Step, Steps
from dualflat.spaces.numeric.tape import Slot, Tape
from dualflat.spaces.numeric.traced import summed, summing_error


class Term(NamedTuple):
    """A result on a tape. It errs by at most ``relative * abs(value) + absolute``.

    The relative part is known while recording, so products and quotients pass it on for nothing.
    None stands for 0.
    """

    value: Slot
    absolute: Slot | None = None
    tangent: Slot | None = None
    relative: float = 0.0

    @property
    def error(self) -> Any:
        """Both parts of the bound together."""
        return _sum(self.absolute, abs(self.value) * self.relative if self.relative else None)


class Rules:
    """Records steps in one arithmetic. Errors are bounded only on floats, where `bounded`."""

    def __init__(self, tape: Tape, arithmetic: Arithmetic, bounded: bool) -> None:
        self._call, self._arithmetic, self._rounding = tape.call, arithmetic, ROUNDING * bounded
        self._powers_of_two: set[Slot] = set()
        self._plain: Rules = Rules(tape, arithmetic, False) if bounded else self

    def run(self, steps: Steps, inputs: Sequence[Term]) -> list[Term]:
        """The outputs of some steps."""
        terms = list(inputs)
        for step in steps.steps:
            operands = [terms[index] for index in step.operands]
            if step.name in FUNCTIONS:
                terms.append(self._apply(step, operands))
            else:
                terms.append(getattr(self, "_" + step.name)(*step.detail, *operands))
        return [terms[index] for index in steps.outputs]

    def _constant(self, number: Fraction | str) -> Term:
        value = self._call(self._arithmetic.constant, number)
        top, bottom = (0, 0) if isinstance(number, str) else number.as_integer_ratio()
        exact = bottom.bit_count() == 1 and abs(top) < 2**20 * bottom
        if exact and top.bit_count() == 1:
            self._powers_of_two.add(value)
        return Term(value, relative=0.0 if exact else self._rounding)

    def _add(self, a: Term, b: Term) -> Term:
        error, tangent = _sum(a.error, b.error), _sum(a.tangent, b.tangent)
        return Term(a.value + b.value, error, tangent, self._rounding)

    def _subtract(self, a: Term, b: Term) -> Term:
        error, tangent = _sum(a.error, b.error), _difference(a.tangent, b.tangent)
        return Term(a.value - b.value, error, tangent, self._rounding)

    def _negate(self, a: Term) -> Term:
        # Unlike −x, 0 − x is never −0, whose reciprocal has the wrong sign.
        zero = self._constant(Fraction(0)).value
        return a._replace(value=zero - a.value, tangent=a.tangent and -a.tangent)

    def _multiply(self, a: Term, b: Term) -> Term:
        absolute = _sum(
            a.absolute and a.absolute * _sum(abs(b.value), b.absolute),
            b.absolute and b.absolute * abs(a.value),
        )
        tangent = _sum(a.tangent and a.tangent * b.value, b.tangent and b.tangent * a.value)
        rounding = self._rounding * self._powers_of_two.isdisjoint([a.value, b.value])
        return Term(a.value * b.value, absolute, tangent, a.relative + b.relative + rounding)

    def _times_log(self, a: Term, log: Term) -> Term:
        """A product in which 0 log 0 is 0, and passes on no error."""
        value = self._call(self._arithmetic.function("TimesLog", 2), a.value, log.value)
        _, absolute, tangent, relative = self._multiply(a, log)
        return Term(value, absolute and self._call(_spared, absolute, value), tangent, relative)

    def _divide(self, a: Term, b: Term) -> Term:
        value = a.value / b.value
        absolute = _sum(a.absolute, b.absolute and b.absolute * abs(value))
        absolute = absolute and absolute / abs(b.value)
        if b.relative and not b.absolute:  # A denominator that overflowed makes the bound NaN.
            absolute = _sum(absolute, b.value - b.value)
        tangent = _difference(a.tangent, b.tangent and b.tangent * value)
        rounding = self._rounding * (b.value not in self._powers_of_two)
        relative = a.relative + b.relative + rounding
        return Term(value, absolute, tangent and tangent / b.value, relative)

    def _total(self, a: Term) -> Term:
        error = self._call(summing_error, a.value, a.error) if self._rounding else None
        return Term(self._call(summed, a.value), error, a.tangent and self._call(summed, a.tangent))

    def _others(self, a: Term) -> Term:
        error = self._call(_others_error, a.value, a.error) if self._rounding else None
        return Term(
            self._call(_others, a.value), error, a.tangent and self._call(_others, a.tangent)
        )

    def _pick(self, picker: Picker, *parts: Term) -> Term:
        def picked(slots: list[Any]) -> Any:
            return self._call(picker, *slots) if any(slots) else None

        return Term(*(picked([getattr(x, field) for x in parts]) for field in _TRACKED))

    def _where(self, strict: bool, margin: Term, a: Term, b: Term) -> Term:
        """`a` where the margin is positive, or zero unless `strict`, and else `b`."""

        def chosen(x: Any, y: Any) -> Any:
            select = self._arithmetic.function("Where", 4)
            return (x or y) and self._call(select, strict, margin.value, x or 0, y or 0)

        value, error = chosen(a.value, b.value), chosen(a.error, b.error)
        if margin.error:  # Next to the seam, either piece may be the right one.
            gap = _sum(abs(a.value - b.value), a.error, b.error)
            error = _sum(
                error, self._call(special.select, True, margin.error - abs(margin.value), gap, 0)
            )
        return Term(value, error, chosen(a.tangent, b.tangent))

    def _apply(self, step: Step, operands: list[Term]) -> Term:
        function, values = FUNCTIONS[step.name], [x.value for x in operands]
        arguments = *step.detail, *values
        value = self._call(self._arithmetic.function(step.name, len(arguments)), *arguments)
        if not self._rounding and not any(x.tangent for x in operands):
            return Term(value)
        derivatives = _derivatives(step.name, step.detail, len(values))
        slopes = [x.value for x in self._plain.run(derivatives, [*map(Term, values), Term(value)])]
        tangent = _sum(
            *(x.tangent and x.tangent * s for x, s in zip(operands, slopes, strict=True))
        )
        if not self._rounding:
            return Term(value, None, tangent)

        if steepness := STEEPNESS.get((step.name, *step.detail)):
            slopes = [self._call(bound, *values, value) for bound in steepness]
        errors = [x.error and x.error * abs(s) for x, s in zip(operands, slopes, strict=True)]
        relative = function.ulps * ROUNDING
        floor = function.floor and self._call(function.floor, *arguments) * relative
        return Term(value, _sum(*errors, floor), tangent, relative)


_TRACKED = ("value", "error", "tangent")


def _sum(*slots: Any) -> Any:
    present = [slot for slot in slots if slot]
    return functools.reduce(operator.add, present) if present else None


def _difference(a: Slot | None, b: Slot | None) -> Any:
    return a - b if a and b else a or (b and -b)


def _spared(error: Any, product: Any) -> Any:
    return error if product.all() else np.where((product == 0) & ~np.isfinite(error), 0.0, error)


def _others(x: Any) -> Any:
    result = np.zeros_like(x)
    result[..., 1:, :] = x[..., :-1, :].cumsum(axis=-2)
    result[..., -2::-1, :] += x[..., :0:-1, :].cumsum(axis=-2)
    return result


def _others_error(value: Any, error: Any) -> Any:
    rounding = len(value) * ROUNDING * np.abs(value)
    return _others(rounding if error is None else rounding + error)


@functools.cache
@remembered
def _derivatives(name: str, order: tuple[int, ...], arity: int) -> Steps:
    from dualflat.spaces.numeric.translation import derivatives

    return derivatives(name, order, arity)
