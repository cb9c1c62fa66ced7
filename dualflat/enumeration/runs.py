"""Partitions into runs of consecutive points: all that there are on a line."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dualflat.enumeration.census import by_first_appearance
from dualflat.enumeration.counts import Count, Estimate
from dualflat.enumeration.line import Line
from dualflat.polyhedral.cones import Configuration, Labels, label_type
from dualflat.runtime.progress import progress

_BLOCK_BYTES = 1 << 20


class RunCensus:
    """Any k − 1 of the gaps between neighbours, or those where a `line` can have its bisectors.

    It also serves k = 1 and k ≥ n in any dimension, where the order of the points does not matter.
    """

    def __init__(self, configuration: Configuration, k: int, line: Line | None = None) -> None:
        self._configuration, self._k, self._line = configuration, k, line
        self._most = math.comb(len(configuration) - 1, k - 1)

    def count(self) -> Count:
        """How many there are."""
        total = self._most if self._line is None else self._line.count(self._k - 1)
        return Count(total, total)

    def blocks(self, proved: bool) -> Iterator[Labels]:
        """The rows that are proved. None are undecided."""
        if not (proved and self._most):
            return
        n, k, line = len(self._configuration), self._k, self._line
        order = self._configuration.sweep_order() if line is None else line.order
        columns = np.argsort(order)[self._configuration.point_of_row]
        choices = (
            itertools.combinations(range(n - 1), k - 1) if line is None else line.choices(k - 1)
        )
        with progress("Partitions", self._most, unit="", unit_scale=True) as bar:
            while block := list(itertools.islice(choices, _BLOCK_BYTES // (n + 64) + 1)):
                labels = np.zeros((len(block), len(columns)), label_type(k))
                for gaps in np.array(block).T:
                    labels += gaps[:, None] < columns
                bar.update(len(block))
                yield by_first_appearance(labels, k)

    def estimate(self, seed: Any) -> Estimate:
        """The number of choices of gaps."""
        value = float(min(self._most, 10**308))
        return Estimate(value, 0.0, 0.0 if self._line is None else 1e-6 * value)

    def exceeds(self, limit: int) -> bool:
        """Whether there are more than so many choices of gaps."""
        return self._most > limit
