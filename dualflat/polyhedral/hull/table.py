"""The rows that a hull is built on, with ever more digits as its questions come to need them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.hull.exact import MISSING, DigitRows, ExactRows
from dualflat.polyhedral.hull.fine import PRIME
from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices, Lift
from dualflat.polyhedral.hull.memory import gather, scratch
from dualflat.polyhedral.hull.planes import cache_blocks, rough_signs
from dualflat.polyhedral.hull.predicates import RELATIVE, Oracle, answer
from dualflat.polyhedral.hull.solver import Solver
from dualflat.runtime.threads import blocks, parallel_map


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
            self.rows = rows.astype(np.int32, copy=False)
            self.values = gather(self._values, rows)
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
            answers[block] = rough_signs(values, errors, ids)
        if len(unsure := np.flatnonzero(answers == 0)):
            settled, rows = np.full(len(unsure), MISSING, np.int8), questions[unsure]
            solver = Solver(self, answer, len(unsure))
            solver.complete(settled, rows.__getitem__, rows.astype(np.int32, "C"))
            answers[unsure] = settled
        return answers

    def oracle(self, exact: Any) -> Oracle:
        """One with room of its own, for one call of a kernel."""
        width, rough = self.width, (self.values, self._errors, self.rows, self.floors)
        ids, modular = np.zeros(width + 1, np.int32), np.zeros((width, width), np.int64)
        matrix = np.zeros((3, width, width))
        return Oracle(*rough, *self._fine, ids, matrix, modular, exact)

    def refine(self) -> bool:
        """Get `Fine` rows, and say whether they are new and better than the floats."""
        if not self._refinable:
            return False
        self._refinable = False
        tails, residues = scratch(self.values.shape, float), scratch(self.values.shape, np.int64)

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
    def digits(self) -> DigitRows:
        """The rows at full precision, for kernels."""
        return DigitRows(self.exact)
