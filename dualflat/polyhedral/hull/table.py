"""The rows that a hull is built on, with ever more digits as its questions come to need them."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.digits import MISSING, MOST_COMPILED_COLUMNS, Digits, in_digits
from dualflat.polyhedral.hull.exact import ExactRows
from dualflat.polyhedral.hull.fine import PRIME
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices, Lift
from dualflat.polyhedral.hull.planes import cache_blocks, planes_through
from dualflat.polyhedral.hull.predicates import RELATIVE, Oracle, answer
from dualflat.runtime.compiler import choose
from dualflat.runtime.threads import blocks, parallel_for, parallel_map

# Seconds of uncompiled work, for each row, that warrant `Fine` rows, and digits. Each is a fraction
# of their cost, as doubts grow more frequent while a hull fills in.
_FINE_ROW, _DIGIT_ROW = 1e-8, 1e-6
_PATIENCE = 0.25  # Seconds of it, in a long job, that do not yet warrant compiling for digits.


class Table:
    """Chosen rows and columns of a lift. Everything below counts rows by their position here."""

    def __init__(self, lift: Lift, rows: Indices | None, columns: Sequence[int]) -> None:
        self._values, self._errors = (
            part if len(columns) == part.shape[1] else part.take(columns, axis=1)
            for part in (lift.values, lift.errors)
        )
        self.lift, self.width = lift, len(columns)
        if rows is None:
            self.rows = np.arange(len(lift), dtype=np.int32)
            self.values, self.errors = self._values, self._errors
        else:
            self.rows, self.values = rows.astype(np.int32, copy=False), gather(self._values, rows)
        self.exact = ExactRows(lift, self.rows, columns)
        self._fine = np.empty((0, self.width)), 1.0, np.empty((0, self.width), np.int64)
        self._refinable = lift.fine is not None

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def errors(self) -> Floats:
        """The errors of `values`."""
        return gather(self._errors, self.rows)

    @functools.cached_property
    def floors(self) -> tuple[float, ...]:
        """`Oracle.floors`, which only the plane uses."""

        def excess(block: slice) -> list[float]:
            parts = self._errors[block] - RELATIVE * np.abs(self._values[block])
            return [column.max(initial=0) for column in parts.T]

        parts = parallel_map(excess, blocks(len(self._errors), 1 << 14))
        return tuple(np.max([*parts], axis=0).tolist()) if self.width == 3 else (np.inf,) * 3

    def signs(self, questions: Indices) -> NDArray[np.int8]:
        """The sign for each row of an (m, k) array of positions, of which one may be INFINITE."""
        size, answers = questions.shape[1] - 1, np.empty(len(questions), np.int8)
        for block in cache_blocks(len(questions), size):
            asked = questions[block].ravel()  # The table may be far larger than the question.
            values = self.values.take(asked, axis=0)[:, :size].copy()
            errors = self._errors.take(self.rows.take(asked), axis=0)[:, :size].copy()
            ids = np.where(asked == INFINITE, INFINITE, np.arange(len(asked))).reshape(-1, size + 1)
            answers[block] = planes_through(values, errors, ids[:, :-1]).sides(
                values, errors, ids[:, -1]
            )
        if len(unsure := np.flatnonzero(answers == 0)):
            answers[unsure] = self.settle(questions[unsure])
        return answers

    def settle(self, questions: Indices) -> NDArray[np.int8]:
        """`signs`, for questions that floats leave open."""
        answers, rows = np.full(len(questions), MISSING, np.int8), questions.astype(np.int32, "C")
        Solver(self, answer, len(questions)).complete(answers, rows)
        return answers

    def oracle(self, exact: Any) -> Oracle:
        """One with room of its own, for one call of a kernel."""
        width, rough = self.width, (self.values, self._errors, self.rows, self.floors)
        ids, modular = np.zeros(width + 1, np.int32), np.zeros((width, width), np.int64)
        matrix = np.zeros((3, width, width))
        return Oracle(*rough, *self._fine, ids, matrix, modular, exact)

    def refine(self, seconds: float) -> bool:
        """Get `Fine` rows, if they are new and `seconds` warrant them. Say whether it did."""
        if not self._refinable or seconds < _FINE_ROW * len(self):
            return False
        self._refinable = False
        tails, residues = np.empty(self.values.shape), np.empty(self.values.shape, np.int64)

        @np.errstate(all="ignore")
        def fill(block: slice) -> float:
            assert self.lift.fine is not None
            numbers, errors = self.lift.fine(self.rows[block]), self._errors[self.rows[block]]
            shares = []
            for j, number in enumerate(numbers[column] for column in self.exact.columns):
                tail = (number.pair[0] - self.values[block, j]) + number.pair[1]
                tails[block, j], residues[block, j] = tail, number.residue % PRIME
                # Where a float is exact, it needs no tail.
                tails[block, j][exact := errors[:, j] == 0] = 0
                doubt = number.error + 4 * ROUNDING * (np.abs(tail) + np.abs(number.pair[1]))
                shares.append(np.max(doubt / errors[:, j], where=~exact, initial=0))
            return float(np.max(shares))

        try:
            slack = 1.01 * np.max([*parallel_map(fill, blocks(len(self), 1 << 14))])
        except ValueError:  # A formula divides by zero on the way.
            return False
        if better := bool(slack < 1):
            self._fine = tails, float(slack), residues
        return better

    @functools.cached_property
    def digits(self) -> NDArray[np.int32]:
        """Every row at full precision, for kernels."""
        return in_digits(self.exact)


class Solver:
    """A kernel that asks a table for signs, about `questions` times in all.

    Compiled, it may find a sign MISSING. That step is then done `surely`, until so many are that
    finer rows, and then a version of the kernel that reads digits, are worth their cost.
    """

    def __init__(self, table: Table, function: Callable[..., Any], questions: float) -> None:
        self._table, self._function, self._waited = table, function, 0.0
        self._seconds = (12 + table.width**2) * 1e-6  # Of one question, uncompiled.
        self._whole = questions * self._seconds
        self._chosen = self._choose(function, self._whole)
        self._digits: NDArray[np.int32] | None = None

    def quickly(self, *arguments: Any) -> Any:
        """Run the kernel in its quickest form."""
        if self._chosen is None:
            return self.surely(*arguments)
        digits = None if self._digits is None else Digits.around(self._digits)
        return self._chosen(self._table.oracle(digits), *arguments)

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
        for row in np.unique(np.nonzero(answers == MISSING)[0] // 64 * 64).tolist():
            self.surely(answers, row, min(row + 64, len(answers)), *arguments)

    def refine(self, questions: float) -> bool:
        """`Table.refine`, when so many questions are open."""
        return self._table.refine(self._waited + questions * self._seconds)

    def improve(self, questions: float) -> bool:
        """Say that so many more questions need doing `surely`; True if `quickly` may now do."""
        self._waited += questions * self._seconds
        if self.refine(0):
            return True
        if self._waited < max(_DIGIT_ROW * len(self._table), min(_PATIENCE, self._whole / 8)):
            return False
        self._chosen = self._choose(_with_digits(self._function), self._whole)
        self._digits = None if self._chosen is None else self._table.digits
        return self._chosen is not None

    def _choose(self, function: Callable[..., Any], seconds: float) -> Any:
        if self._table.width > MOST_COMPILED_COLUMNS:
            return None
        return None if (chosen := choose(function, seconds)) is function else chosen


@functools.cache
def _with_digits(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel under a second name. Few jobs need digits, and they double the compiler's work."""
    name = f"{function.__name__}_with_digits"
    return types.FunctionType(function.__code__, function.__globals__, name)


def gather(source: Any, indices: Indices, out: Any = None) -> Any:
    """``source[indices]``, on several threads if it is large."""
    if out is None:
        out = np.empty((*indices.shape, *source.shape[1:]), source.dtype)
    parallel_for(
        lambda block: source.take(indices[block], axis=0, out=out[block], mode="wrap"),
        blocks(len(indices), 1 << 15),
    )
    return out
