"""What every exact method shares: the best clustering so far, the lower bound, and the clock."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels, Run
from dualflat.clustering.task import Task

# The gap of 1e-9 that a proof may leave is spent on two things: candidates that would gain less
# than TIE are not looked for, and every bound gives up ROUNDOFF for the errors in its terms.
TIE, ROUNDOFF = 4e-10, 4e-10


class LimitError(Exception):
    """The search has reached the limit that the message names."""


class Search:
    """The state of one exact solve. It is a valid answer at every moment after the first `offer`."""

    def __init__(self, task: Task, deadline: float, bar: Any) -> None:
        self.sample, self.k, self.objective = task.sample, task.k, task.objective
        self.best = Run(np.inf, np.zeros(0, np.intp))
        self.lower_bound = 0.0
        self._deadline, self._bar = deadline, bar

    @property
    def cutoff(self) -> float:
        """Candidates whose bound reaches this can be dropped."""
        return self.best.cost * (1 - TIE)

    def offer(self, labels: Labels, cost: float | None = None) -> None:
        """Keep labels with no empty cluster if they are the best so far."""
        if cost is None:
            cost = self.sample.summarise(labels, self.k, self.objective)[1].sum()
        if cost < self.best.cost:
            self.best = Run(float(cost), labels)

    def prove(self, bound: float) -> None:
        """Record that nothing costs less than `bound`, or less than the cutoff if that is lower."""
        self.lower_bound = max(self.lower_bound, min(bound, self.cutoff) * (1 - ROUNDOFF))

    def tick(self) -> None:
        """Show the gap, and stop if the time is up."""
        if time.monotonic() >= self._deadline:
            raise LimitError("time limit")
        if not self._bar.disable:
            cost = self.best.cost
            gap = 1 - self.lower_bound / cost if cost else 0.0
            self._bar.set_postfix_str(f"cost {cost:.10g}, gap {gap:.2g}", refresh=False)
            self._bar.update()
