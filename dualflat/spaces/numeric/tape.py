"""Record array arithmetic once, and replay it with next to no Python between the operations."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_COMMUTATIVE = (operator.add, operator.mul)
_ARITHMETIC = (*_COMMUTATIVE, operator.sub, operator.truediv)

Call = tuple[Callable[..., Any], tuple[int, ...]]


class Slot:
    """Stands for an array while a tape is recorded."""

    def __init__(self, tape: Tape, index: int) -> None:
        self.tape, self.index = tape, index

    def __add__(self, other: Any) -> Slot:
        return self.tape.call(operator.add, self, other)

    def __sub__(self, other: Any) -> Slot:
        return self.tape.call(operator.sub, self, other)

    def __mul__(self, other: Any) -> Slot:
        return self.tape.call(operator.mul, self, other)

    def __truediv__(self, other: Any) -> Slot:
        return self.tape.call(operator.truediv, self, other)

    def __neg__(self) -> Slot:
        return self.tape.call(operator.neg, self)

    def __abs__(self) -> Slot:
        return self.tape.call(operator.abs, self)


class Tape:
    """Calls of pure functions. One that is repeated runs once, and one that is unused never.

    With `folds`, calls on constants are made while recording.
    """

    def __init__(self, inputs: int, folds: bool) -> None:
        self.inputs, self._folds = [Slot(self, index) for index in range(inputs)], folds
        self._slots: dict[Any, Slot] = {}
        self._constants: dict[int, Any] = {}
        self._calls: dict[int, Call] = {}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Slot:
        """Record a call. Arguments other than slots are hashable constants."""
        indices = [(x if isinstance(x, Slot) else self._constant(x)).index for x in arguments]
        key = function, tuple(sorted(indices) if function in _COMMUTATIVE else indices)
        if key not in self._slots:
            index = self._new(key)
            if self._folds and all(operand in self._constants for operand in indices):
                with np.errstate(all="ignore"):
                    self._constants[index] = function(*map(self._constants.get, indices))
            else:
                self._calls[index] = key
        return self._slots[key]

    def finish(self, outputs: Sequence[Slot | None]) -> Replay:
        """The function from the inputs' arrays to those of `outputs`."""
        wanted = [(x or self._constant(None)).index for x in outputs]
        for place, index in enumerate(wanted):
            if self._constants.get(index) is not None:  # Callers may write into their results.
                wanted[place] = self._new(("copy", place))
                self._calls[wanted[place]] = np.array, (index,)
        last_use = dict.fromkeys(wanted, -1)
        for index, (_, operands) in reversed(self._calls.items()):
            for operand in operands if index in last_use else ():
                last_use.setdefault(operand, index)
        calls = {index: call for index, call in self._calls.items() if index in last_use}
        return Replay(len(self.inputs), self._constants, calls, last_use, wanted)

    def _constant(self, value: Any) -> Slot:
        if (key := (type(value), value)) not in self._slots:
            self._constants[self._new(key)] = value
        return self._slots[key]

    def _new(self, key: Any) -> int:
        self._slots[key] = Slot(self, len(self.inputs) + len(self._slots))
        return self._slots[key].index


class Replay:
    """A finished tape. Results overwrite spent ones, so the temporaries stay in the cache."""

    def __init__(
        self,
        inputs: int,
        constants: dict[int, Any],
        calls: dict[int, Call],
        last_use: dict[int, int],
        outputs: list[int],
    ) -> None:
        self._start: list[Any] = []
        self._steps: list[tuple[Callable[..., Any], Any, int, int]] = []
        places, spent = {index: index for index in range(inputs)}, []

        def register(value: Any = None) -> int:
            self._start.append(value)
            return inputs + len(self._start) - 1

        def source(index: int, function: Any = None) -> int:
            if index not in constants:
                return places[index]
            # NumPy takes a shortcut for an array with no axes, but not for one of shape (1, 1).
            lone = function in _ARITHMETIC and np.size(constants[index]) == 1
            return register(np.reshape(constants[index], ()) if lone else constants[index])

        for index, (function, operands) in calls.items():
            first, *rest = sources = [source(operand, function) for operand in operands]
            spent += [places[x] for x in set(operands) if x in places and last_use[x] == index]
            places[index] = spent.pop() if spent else register()
            fetch = operator.itemgetter(*sources) if rest else None
            self._steps.append((function, fetch, first, places[index]))
        self._outputs = [source(index) for index in outputs]

    def __call__(self, inputs: list[Any]) -> list[Any]:
        """Run on one array for each input."""
        arrays = inputs + self._start
        for function, fetch, first, place in self._steps:
            arrays[place] = function(*fetch(arrays)) if fetch else function(arrays[first])
        return [arrays[place] for place in self._outputs]
