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

from dualflat.polyhedral.hull.exact import MISSING, MOST_COMPILED_COLUMNS
from dualflat.polyhedral.hull.lift import INFINITE, Indices
from dualflat.runtime.compiler import choose
from dualflat.runtime.threads import blocks, parallel_for

if TYPE_CHECKING:
    from dualflat.polyhedral.hull.table import Table

# The seconds of uncompiled work that warrant each step: in all, and for each row.
_BALLS, _FINE, _DIGITS = (0.02, 5e-8), (0.0, 5e-9), (0.1, 2e-6)
_COLD = 3  # A lone question costs as much as so many, since it needs new rows of integers.
_RUN = 128  # Passing over so many answers costs about as much as another call.


class Solver:
    """A kernel that asks a table for signs, about `questions` times in all.

    Compiled, it may find a sign MISSING. That part is then done `surely`, until so many are that
    the next step is worth its cost. Only a `hasty` one starts with the first.
    """

    _chosen: Any  # The compiled `_version`, or None.

    def __init__(
        self, table: Table, function: Callable[..., Any], questions: float, *, hasty: bool = False
    ) -> None:
        self._table, self._function = table, function
        self._seconds = (12 + table.width**2) * 1e-6  # Of one question, uncompiled.
        self._whole, self._waited = questions * self._seconds, 0.0
        self._switch("hasty" if hasty else "balls")

    def quickly(self, *arguments: Any) -> Any:
        """Run the kernel in its quickest form."""
        if self._chosen is None:
            return self.surely(*arguments)
        table = self._table
        oracle = table.oracle(table.digits.digits() if self._version == "digits" else None)
        if self._version == "hasty":
            oracle = oracle._replace(matrix=None)
        return self._chosen(oracle, *arguments)

    def surely(self, *arguments: Any) -> Any:
        """Run it uncompiled, which misses nothing."""
        return self._function(*map(_viewed, (self._table.oracle(self._table.exact), *arguments)))

    def complete(
        self, answers: NDArray[np.int8], rows: Callable[[Indices], Indices], *arguments: Any
    ) -> None:
        """Run a kernel that takes (answers, start, stop, ...) until no answer is MISSING.

        ``rows(places)`` gives the rows of the table that the answers at some places rest on.
        """
        parts = blocks(len(answers), 1 << 14)
        while self._chosen is not None:
            parallel_for(lambda x: self.quickly(answers, x.start, x.stop, *arguments), parts)
            left = int(np.count_nonzero(answers == MISSING))
            if not left or not self.improve(_COLD * left):
                break
        places = np.flatnonzero(answers == MISSING) // (answers.size // len(answers))
        self._table.exact.keep(set(rows(places).ravel().tolist()) - {INFINITE})
        for start in set((places // _RUN * _RUN).tolist()):
            self.surely(answers, start, min(start + _RUN, len(answers)), *arguments)

    def sharpen(self, questions: float, growth: float = 1.0) -> bool:
        """Take the next step if so many open questions warrant it, and say whether it did.

        They may be expected to grow by a factor, which counts toward every step but digits.
        """
        seconds = self._waited + questions * self._seconds
        if self._version == "hasty":
            return self._warrants(seconds * growth, _BALLS) and self._switch("balls")
        if self._version == "digits":
            self._table.digits.load()
            return True
        if self._warrants(seconds * growth, _FINE) and self._table.refine():
            return True
        return self._warrants(seconds, _DIGITS) and self._switch("digits")

    def improve(self, questions: float) -> bool:
        """`sharpen`, for questions that will otherwise be done `surely`."""
        self._waited += questions * self._seconds
        return self.sharpen(0)

    def _warrants(self, seconds: float, price: tuple[float, float]) -> bool:
        return seconds >= max(min(price[0], self._whole / 8), price[1] * len(self._table))

    def _switch(self, version: str) -> bool:
        """Go over to a version of the kernel, and say whether it is compiled."""
        function, self._version, self._chosen = _renamed(self._function, version), version, None
        if self._table.width <= MOST_COMPILED_COLUMNS:
            chosen = choose(function, self._whole)
            self._chosen = None if chosen is function else chosen
        if self._chosen is not None and version == "digits":
            self._table.digits.load()  # Before threads share it.
        return self._chosen is not None


@functools.cache
def _renamed(function: Callable[..., Any], version: str) -> Callable[..., Any]:
    """A kernel under another name, so that `choose` knows which types it is compiled for."""
    name = f"{function.__name__}_{version}"
    return types.FunctionType(function.__code__, function.__globals__, name)


def _viewed(argument: Any) -> Any:
    """Arrays as memory views, whose entries are Python's own numbers and so far quicker."""
    if hasattr(argument, "_make"):
        return argument._make(map(_viewed, argument))
    return argument.data if isinstance(argument, np.ndarray) else argument
