"""Run the steps of a formula on any arithmetic.

``lambdify`` would serve plain floats. One list of steps also yields error bounds, derivatives,
balls and exact rationals. Each such use is recorded on a tape once, and replayed from then on.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from dualflat.spaces.numeric.arithmetic import FLOATS, Arithmetic
from dualflat.spaces.numeric.rules import Rules, Term
from dualflat.spaces.numeric.steps import Steps
from dualflat.spaces.numeric.tape import Replay, Tape
from dualflat.spaces.numeric.traced import Traced


class Program:
    """Some steps as a function of arrays."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._replays: dict[Any, Replay] = {}

    def __call__(self, inputs: Sequence[Traced], arithmetic: Arithmetic = FLOATS) -> list[Traced]:
        """Run on one array an input. The outputs track what the inputs track, and None is 0."""
        arrays = [part for x in inputs for part in x]
        use = arithmetic, *map(type, arrays)
        if use not in self._replays:
            self._replays[use] = self._record(inputs, arithmetic)
        results = self._replays[use](arrays)
        return list(map(Traced, results[::3], results[1::3], results[2::3]))

    def _record(self, inputs: Sequence[Traced], arithmetic: Arithmetic) -> Replay:
        # The constants of ball arithmetic depend on the precision of the moment.
        tape = Tape(3 * len(inputs), folds=arithmetic.constant(Fraction(1)).dtype != object)
        arrays = (part for x in inputs for part in x)
        slots: list[Any] = [
            slot if isinstance(array, np.ndarray) else None
            for slot, array in zip(tape.inputs, arrays, strict=True)
        ]
        rules = Rules(tape, arithmetic, bounded=any(x.error is not None for x in inputs))
        terms = rules.run(self._steps, list(map(Term, slots[::3], slots[1::3], slots[2::3])))
        return tape.finish([slot for x in terms for slot in (x.value, x.error, x.tangent)])
