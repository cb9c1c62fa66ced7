"""What every exact method shares: the best clustering so far, the lower bound, and the clock."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dualflat.clustering.local.seeding import refill
from dualflat.clustering.sample import Labels, Run, Sample

# The gap of 1e-9 that a proof may leave is spent on two things: candidates that would gain less
# than TIE are not looked for, and every bound gives up ROUNDOFF for the errors in its terms.
TIE, ROUNDOFF = 4e-10, 4e-10


class LimitError(Exception):
    """The search has reached the limit that the message names."""


@dataclass(eq=False)
class Search:
    """The state of one exact solve. It is a valid answer at every moment after the first `offer`.

    Methods call `tick` often. It shows the progress, and raises when the search has to stop.
    Local searches end by themselves at the `deadline`.
    """

    sample: Sample
    k: int
    objective: str
    tick: Callable[[], None]
    deadline: float = np.inf
    best: Run = field(default_factory=lambda: Run(np.inf, np.zeros(0, np.intp)))
    lower_bound: float = 0.0

    @property
    def cutoff(self) -> float:
        """Candidates whose bound reaches this can be dropped."""
        return self.best.cost * (1 - TIE)

    def offer(self, labels: Labels, cost: float | None = None) -> None:
        """Keep labels if they are the first or the best. With no `cost`, clusters may be empty."""
        if cost is None:
            labels = labels.astype(np.intp)
            refill(labels, self.k, self.sample.weights)
            cost = self.sample.summarise(labels, self.k, self.objective)[1].sum()
        if cost < self.best.cost or not self.best.labels.size:
            self.best = Run(float(cost), labels)

    def prove(self, bound: float) -> None:
        """Record that nothing costs less than `bound`, or less than the cutoff if that is lower."""
        self.lower_bound = max(self.lower_bound, min(bound, self.cutoff) * (1 - ROUNDOFF))
