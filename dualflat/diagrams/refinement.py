"""A space's own formulas, run on the hull's `Fine` numbers."""

from __future__ import annotations

import functools
from fractions import Fraction
from typing import Any

import numpy as np

from dualflat.polyhedral.hull.fine import Fine
from dualflat.spaces import Space
from dualflat.spaces.numeric.arithmetic import BALLS, FUNCTIONS, Arithmetic
from dualflat.spaces.numeric.traced import Traced


def finely(space: Space, columns: list[Fine], coords: str, *quantities: str) -> list[Fine]:
    """The columns of some quantities, worked out as for one point whose numbers are columns."""
    point = Traced(np.array(columns, dtype=object)[:, None])
    parts = space._evaluate(quantities, coords, point, _FINE)
    return [column for part in parts for column in part.value[:, 0]]


@functools.lru_cache(maxsize=1024)
def _constant(number: Fraction | str) -> Any:
    if isinstance(number, Fraction) and max(abs(number.numerator), number.denominator) < 2**53:
        top, bottom = map(Fine.of, number.as_integer_ratio())
        return np.full((1, 1), top if number.denominator == 1 else top / bottom)
    return np.full((1, 1), Fine.called(str(number), lambda: BALLS.constant(number).item()))


def _function(name: str, arity: int) -> Any:
    def call(*arguments: Any) -> Fine:
        if name == "log":
            return arguments[0].log()
        if name == "TimesLog" and np.isfinite(arguments[1].error).all():
            return arguments[0] * arguments[1]
        orders = [x for x in arguments if not isinstance(x, Fine)]
        function = functools.partial(FUNCTIONS[name].ball, *orders)
        return Fine.called(f"{name}{orders}", function, *arguments[len(orders) :])

    return np.frompyfunc(call, arity, 1)


_FINE = Arithmetic(_constant, _function)
