"""Run a kernel that asks for signs, with no more arithmetic than its rows turn out to need.

The steps are: quick filters alone; balls; the same on `Fine` rows; and digits. All but the third
are versions of the kernel, and each takes longer to compile than the last.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.digits import MISSING, MOST_COMPILED_COLUMNS, Digits
from dualflat.runtime.compiler import choose
from dualflat.runtime.threads import blocks, parallel_for

if TYPE_CHECKING:
    from dualflat.polyhedral.hull.table import Table

# The seconds of uncompiled work that warrant each step: in all, and for each row.
_BALLS, _FINE, _DIGITS = (0.02, 5e-8), (0.0, 5e-9), (0.1, 2e-6)


class Solver:
    """A kernel that asks a table for signs, about `questions` times in all.

    Compiled, it may find a sign MISSING. That part is then done `surely`, until so many are that
    the next step is worth its cost. Only a `hasty` one starts with the first.
    """

    def __init__(
        self, table: Table, function: Callable[..., Any], questions: float, *, hasty: bool = False
    ) -> None:
        self._table, self._function, self._hasty = table, function, hasty
        self._seconds = (12 + table.width**2) * 1e-6  # Of one question, uncompiled.
        self._whole, self._waited = questions * self._seconds, 0.0
        self._chosen = self._choose("hasty" if hasty else "balls")
        self._digits: NDArray[np.int32] | None = None

    def quickly(self, *arguments: Any) -> Any:
        """Run the kernel in its quickest form."""
        if self._chosen is None:
            return self.surely(*arguments)
        oracle = self._table.oracle(None if self._digits is None else Digits.around(self._digits))
        return self._chosen(oracle._replace(matrix=None) if self._hasty else oracle, *arguments)

    @np.errstate(all="ignore")
    def surely(self, *arguments: Any) -> Any:
        """Run it uncompiled, which misses nothing."""
        return self._function(self._table.oracle(self._table.exact), *arguments)

    def complete(self, answers: NDArray[np.int8], *arguments: Any) -> None:
        """Run a kernel that takes (answers, start, stop, ...) until no answer is MISSING."""
        parts = blocks(len(answers), 1 << 14)
        while self._chosen is not None:
            parallel_for(lambda x: self.quickly(answers, x.start, x.stop, *arguments), parts)
            if not (left := np.count_nonzero(answers == MISSING)) or not self.improve(left):
                break
        per_row = answers.size // len(answers)
        for start in np.unique(np.flatnonzero(answers == MISSING) // (16 * per_row) * 16).tolist():
            self.surely(answers, start, min(start + 16, len(answers)), *arguments)

    def sharpen(self, questions: float) -> bool:
        """Take a step short of digits, if so many open questions warrant it. Say whether it did."""
        seconds = self._waited + questions * self._seconds
        if not self._hasty:
            return self._warrants(seconds, _FINE) and self._table.refine()
        if self._warrants(seconds, _BALLS):
            self._chosen, self._hasty = self._choose("balls"), False
        return not self._hasty

    def improve(self, questions: float) -> bool:
        """Say that so many more questions need doing `surely`; True if `quickly` may now do."""
        self._waited += questions * self._seconds
        if self.sharpen(0):
            return True
        if self._hasty or not self._warrants(self._waited, _DIGITS):
            return False
        self._chosen = self._choose("digits")
        self._digits = None if self._chosen is None else self._table.digits
        return self._chosen is not None

    def _warrants(self, seconds: float, price: tuple[float, float]) -> bool:
        return seconds >= max(min(price[0], self._whole / 8), price[1] * len(self._table))

    def _choose(self, version: str) -> Any:
        if self._table.width > MOST_COMPILED_COLUMNS:
            return None
        function = _version(self._function, version)
        return None if (chosen := choose(function, self._whole)) is function else chosen


@functools.cache
def _version(function: Callable[..., Any], version: str) -> Callable[..., Any]:
    """A kernel under another name, so that `choose` knows which types it is compiled for."""
    name = f"{function.__name__}_{version}"
    return types.FunctionType(function.__code__, function.__globals__, name)
