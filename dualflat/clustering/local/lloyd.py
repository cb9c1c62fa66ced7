"""Lloyd's iteration: on the lift in floats, and on accurate divergences where floats fall short."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualflat.clustering.local.products import Products
from dualflat.clustering.local.screening import Screening
from dualflat.clustering.local.seeding import cheapest, refill, seeds
from dualflat.clustering.local.tiles import Tiles
from dualflat.clustering.sample import HARMLESS, Labels, Run, Sample, nearest
from dualflat.runtime.blas import small_products
from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks
from dualflat.spaces import Points, Space, divergence_matrix
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# Rounding on the lift, as a fraction of the cost, that leaves nothing of use.
_HOPELESS = 1e-3
# The operations in one step from which screening pays, and from which the compiled tiles do, given
# enough points in few dimensions. Whether they are cached has no say: each way rounds differently.
_SCREENED, _TILED = 1_000_000, 20_000_000
_FEWEST_POINTS, _MOST_DIMENSIONS = 30_000, 6


class _End(NamedTuple):
    """Where one start ended on the lift. `noise` bounds the rounding in its cost."""

    cost: float
    noise: float
    labels: Labels
    means: Array
    converged: bool
    steps: int


class Lloyd:
    """Local optima of Problem 1 for one sample.

    With a `deadline` on the monotonic clock it compiles nothing, and takes one step past it.
    """

    def __init__(
        self, sample: Sample, k: int, steps: int, restarts: int = 1, deadline: float = np.inf
    ) -> None:
        self.restarts, self.deadline = restarts, deadline
        self.sample, self.k, self.steps, self.space = sample, k, steps, sample.points.space
        self.params = sample.centred.values
        eta, phi = self.space.trace(self.params, "params", ("eta", "phi"))
        self.eta, self.phi = eta.value, phi.value
        self._work = len(sample) * k * (self.space.dim + 8)
        self._is_small = self._work < _SCREENED * min(restarts, 2)  # Restarts share its overhead.
        with np.errstate(all="ignore"):
            self._total = (sample.weights * self.phi).sum()
            self._finite = bool(np.isfinite(self._total + self.eta.sum()))

    def best_of(self, random: np.random.Generator) -> Run:
        """The best run from seeded starts. Small ones go side by side."""
        together = 4 * BLOCK // (len(self.sample) * self.k) if self._is_small else 1
        counts = (batch.stop - batch.start for batch in blocks(self.restarts, together))
        return cheapest((self._seeded(count, random) for count in counts), self.deadline)

    def from_centroids(self, centroids: Points) -> Run:
        """The run from k given centroids."""
        start = centroids.shifted(-self.sample.offset)[None]
        run = self._on_lift(start.params) if self._finite and np.isfinite(start.eta).all() else None
        return run or self._accurately(centroids, self.steps)

    def _seeded(self, count: int, random: np.random.Generator) -> Run:
        def rows(divergences: Callable[[Labels], Array]) -> Labels:
            return seeds(divergences, self.sample.weights, self.k, count, random, self.deadline)

        if self._finite and (run := self._on_lift(self.params[rows(self._divergences)])):
            return run
        points = self.sample.points
        starts = rows(lambda some: divergence_matrix(points[some], points))
        return cheapest((self._accurately(points[x], self.steps) for x in starts), self.deadline)

    @np.errstate(all="ignore")
    def _divergences(self, rows: Labels) -> Array:
        functions = tangents(self.space, self.params[rows], "params")
        table = small_products(-functions[:, :-1], self.eta.T)
        table -= functions[:, -1:]
        table += self.phi
        return table

    @cached_property
    def _lifted(self) -> Products | Screening | Tiles:
        (n, d), weights = self.eta.shape, self.sample.weights
        if self._is_small:
            return Products(self.eta, weights)
        suits_tiles = n >= _FEWEST_POINTS and d <= _MOST_DIMENSIONS and self.deadline == np.inf
        if suits_tiles and self._work * self.restarts >= _TILED:
            return Tiles(self.eta, weights, self.sample.points.values)
        return Screening(self.eta, weights, self.k)

    @np.errstate(all="ignore")
    def _on_lift(self, starts: Array) -> Run | None:
        """The best run from parameters (count, k, width), or None if rounding swamps the cost."""
        with progress("k-means", unit=" steps") as bar:
            ends = list(self._ends(tangents(self.space, starts, "params"), bar))
        if not all(end.noise < _HOPELESS * end.cost for end in ends):
            return None
        end = min(ends, key=lambda end: end.cost)
        if end.noise <= HARMLESS * end.cost:
            centroids = self.sample.at_means(end.means, end.noise / end.cost)
            return Run(end.cost, end.labels, end.converged, centroids)
        centroids, spreads = self.sample.summarise(end.labels, self.k)
        if end.steps == self.steps:
            return Run(spreads.sum(), end.labels, False, centroids)
        return self._accurately(centroids, self.steps - end.steps, end.labels)

    def _ends(self, functions: Array, bar: Any) -> Iterator[_End]:
        """Iterate from all the starts, and let each go as it converges or drowns in rounding."""
        means = np.nan * functions[..., :-1]
        for taken in range(1, self.steps + 1):
            sums, refilled = self._step(functions)
            before, means = means, sums[..., :-1] / sums[..., -1:]
            if not (converged := (means == before).all(axis=(1, 2))).all():
                functions = tangents(self.space, means)
            ended = converged | (taken == self.steps or time.monotonic() > self.deadline)
            bar.update()
            if taken % 8 and not ended.any():  # Rounding needs only a look now and then.
                continue
            terms = functions * sums
            costs = self._total - terms.sum(axis=(1, 2))
            noise = 4 * ROUNDING * np.abs(terms).sum(axis=(1, 2))
            ended |= ~(noise < _HOPELESS * costs)
            for i in ended.nonzero()[0].tolist():
                labels = refilled[i] if i in refilled else self._lifted.labels(i)
                yield _End(costs[i], noise[i], labels, means[i], converged.item(i), taken)
            if ended.all():
                return
            functions, means = functions[~ended], means[~ended]

    def _step(self, functions: Array) -> tuple[Array, dict[int, Labels]]:
        """Each cluster's sums, and the new labels of the starts that had an empty cluster."""
        sums, refilled = self._lifted.sums(functions), {}
        for start in np.nonzero(~sums[..., -1].all(axis=1))[0].tolist():
            labels = refilled[start] = self._lifted.labels(start)
            own = functions[start, labels]
            refill(labels, self.k, self.phi - np.vecdot(own[:, :-1], self.eta) - own[:, -1])
            for axis, column in enumerate([*self.eta.T, 1]):
                sums[start, :, axis] = np.bincount(labels, self.sample.weights * column)
        return sums, refilled

    def _accurately(self, centroids: Points, steps: int, labels: Labels | None = None) -> Run:
        with progress("k-means", unit=" steps") as bar:
            for _ in range(steps):
                before = labels
                labels, divergences = nearest(centroids, self.sample.points)
                refill(labels, self.k, divergences)
                centroids, costs = self.sample.summarise(labels, self.k)
                converged = np.array_equal(labels, before)  # type: ignore[arg-type]
                if converged or time.monotonic() > self.deadline:
                    break
                bar.update()
        assert labels is not None
        return Run(costs.sum(), labels, converged, centroids)


def tangents(space: Space, centroids: Array, coords: str = "eta") -> Array:
    """The affine functions (θ, −ψ) of centroids, given as rows of coordinates.

    A centroid on the edge of the domain has none. It takes that of a point a hair's breadth inside,
    whose divergences are the same where they are finite, and large where they are not.
    """
    theta, psi = space.trace(centroids, coords, ("theta", "psi"))
    functions = np.concatenate([theta.value, -psi.value[..., None]], axis=-1)
    for step in (1e-100, 1e-15, 1e-13):
        if np.isfinite(functions).all():
            break
        edge = ~np.isfinite(functions).all(axis=-1)
        means = space.convert(centroids[edge], coords, "eta")
        inside = means + step * (space.anchor.eta - means)
        theta, psi = space.trace(inside, "eta", ("theta", "psi"))
        functions[edge] = np.column_stack([theta.value, -psi.value])
    return functions
