"""Local search for Problem 2: move points to the cluster that the affine rule prefers."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dualflat.clustering.local.seeding import cheapest, refill, seeds
from dualflat.clustering.rule import PairLift, Rule, jeffreys
from dualflat.clustering.sample import HARMLESS, Labels, Run, Sample, least, lowest
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK


class Moves(NamedTuple):
    """A labelling's cost, each point's best cluster, and what moving it there alone would save."""

    cost: float
    targets: Labels
    savings: Array


class PairSearch:
    """Local optima of Problem 2 for one sample: no move of a single point lowers their cost."""

    def __init__(
        self, sample: Sample, k: int, steps: int, restarts: int = 1, deadline: float = np.inf
    ) -> None:
        self.sample, self.k, self.steps = sample, k, steps
        self.restarts, self.deadline = restarts, deadline
        self.lift = PairLift(sample)
        self._weighted = self.lift.rows.T * sample.weights

    def best_of(self, random: np.random.Generator) -> Run:
        """The best run from seeded starts."""
        return cheapest((self._seeded(random) for _ in range(self.restarts)), self.deadline)

    def _seeded(self, random: np.random.Generator) -> Run:
        points, weights = self.sample.points, self.sample.weights
        rows = seeds(
            lambda r: jeffreys(points[r], points), weights, self.k, 1, random, self.deadline
        )
        return self.from_centroids(points[rows[0]])

    def from_centroids(self, centroids: Points) -> Run:
        """The run from the clusters around k given points."""
        labels, sums = least(lambda block: jeffreys(centroids, block), self.sample.points, self.k)
        refill(labels, self.k, sums)
        if np.isfinite(self.lift.noise):
            run = self._descend(labels, self._on_lift)
            if self.lift.noise <= 100 * HARMLESS * run.cost or time.monotonic() > self.deadline:
                return run
        return self._descend(labels, self._accurately)

    def _descend(self, labels: Labels, evaluate: Callable[[Labels], Moves]) -> Run:
        """Make the best moves together, and fewer of them whenever they get in each other's way."""
        moves, count = evaluate(labels), len(labels)
        with progress("Local search", unit=" steps") as bar:
            for _ in range(self.steps):
                useful = np.flatnonzero(moves.savings > 1e-13 * moves.cost)
                useful = useful[np.argsort(-moves.savings[useful], kind="stable")]
                count = min(2 * count, len(useful))
                while count:
                    trial = labels.copy()
                    trial[useful[:count]] = moves.targets[useful[:count]]
                    filled = np.bincount(trial, minlength=self.k).all()
                    if filled and (after := evaluate(trial)).cost < moves.cost:
                        labels, moves = trial, after
                        break
                    count //= 2
                if not count or time.monotonic() > self.deadline:
                    break
                bar.update()
        return Run(moves.cost, labels, not count)

    def _on_lift(self, labels: Labels) -> Moves:
        sums = np.column_stack([np.bincount(labels, column) for column in self._weighted])
        rule = sums @ self.lift.form
        return self._moves(labels, lambda block: rule @ self.lift.rows[block].T)

    def _accurately(self, labels: Labels) -> Moves:
        rule = Rule(self.sample, labels, self.k)
        return self._moves(labels, lambda block: rule(self.sample.points[block]))

    @np.errstate(invalid="ignore")
    def _moves(self, labels: Labels, table: Callable[[slice], Array]) -> Moves:
        targets, own, best = np.empty_like(labels), np.empty(len(labels)), np.empty(len(labels))
        for block in blocks(len(labels), 4 * BLOCK // self.k):
            sums = table(block)
            targets[block], best[block] = lowest(sums)
            own[block] = sums[labels[block], np.arange(sums.shape[1])]
        weights = self.sample.weights
        return Moves(float((weights * own).sum()) / 2, targets, weights * (own - best))
