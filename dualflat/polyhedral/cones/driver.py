"""The search by incremental cones: runs the compiled walk, and settles the signs that it cannot."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from dualflat.polyhedral.bits import pack
from dualflat.polyhedral.cones.configuration import Configuration
from dualflat.polyhedral.cones.doubts import record
from dualflat.polyhedral.cones.exact import ImpreciseError, Numbers, null_vector, settle, sign
from dualflat.polyhedral.cones.grid import grid_of
from dualflat.polyhedral.cones.rays import ROUNDOFF
from dualflat.polyhedral.cones.search import Labels, Leaves, Wanted
from dualflat.polyhedral.cones.separation import Integers, constraint_rows
from dualflat.polyhedral.cones.state import CURSOR, Cones, Grid, Problem, allocate, enlarged
from dualflat.polyhedral.cones.walk import DONE, IN_DOUBT, OUT_OF_ROOM, walk
from dualflat.runtime.compiler import compiled

_BLOCK_BYTES = 1 << 20
_FIRST_ROOM = 4168  # Rays. Multiples of a power of two would compete for the same cache sets.


class TooManyDoubtsError(Exception):
    """A search has left more signs to exact arithmetic than it was allowed."""


class ConeSearch:
    """A depth-first search that keeps the extreme rays of the cone of costs.

    The order must start with the simplex, and prefixes must cover it.
    """

    def __init__(self, configuration: Configuration, k: int, order: Integers) -> None:
        self.configuration, self.k, self.order = configuration, k, order
        self._points = configuration.coordinates[order]

    @functools.cached_property
    def _grid(self) -> Grid:
        return settle(lambda bits: grid_of(self.configuration.exact(bits)[self.order], self.k))

    @property
    def is_rational(self) -> bool:
        """Whether the kernel can prove ties by itself."""
        return len(self._grid.primes) > 0

    def extend(
        self, prefixes: Labels, depth: int, wanted: Wanted, doubts: float
    ) -> Iterator[Leaves]:
        """The labellings of the first `depth` points that start with a row of `prefixes`.

        It gives up once more than so many `doubts` have needed exact arithmetic.
        """
        points = self._points[:depth]
        sides = pack(np.stack([points.T > 0, points.T < 0], axis=1)).view(np.int64)
        least = self.k - (len(self.order) - depth)
        # The grid can wait for the first doubt, but the last bits of the costs depend on it.
        grid = self._grid if wanted.costs or "_grid" in vars(self) else Grid()
        problem = Problem(points, sides, prefixes.astype(np.int64, "C"), self.k, least, grid)
        return self._walk(problem, wanted, doubts)

    def _walk(self, problem: Problem, wanted: Wanted, doubts: float) -> Iterator[Leaves]:
        (n, corners), step = problem.points.shape, compiled(walk)
        cones, rows = allocate(problem, _FIRST_ROOM), _BLOCK_BYTES // (n + 8) + 1
        cursors = np.zeros(1, CURSOR)
        cursor, status = cursors[0], None
        cursor["depth"] = -1
        while status != DONE:
            labels = np.zeros((rows * wanted.labels, n), np.int8)
            costs = np.zeros((rows * wanted.costs, self.k * corners))
            cursor["found"] = 0
            while status != DONE and not (wanted.labels and cursor["found"] == rows):
                status = step(problem, cones, cursors, labels, costs)
                if status == IN_DOUBT:
                    if (doubts := doubts - 1) < 0:
                        raise TooManyDoubtsError
                    self._settle(cones, cursor)
                    problem = problem._replace(grid=self._grid)
                elif status == OUT_OF_ROOM:
                    cones = enlarged(problem, cones)
            found = int(cursor["found"])
            yield Leaves(found, labels[:found], costs[:found].reshape(-1, self.k, corners))

    def _settle(self, cones: Cones, cursor: Any) -> None:
        """Solve for the cursor's ray exactly, and decide the comparisons in doubt on it."""
        ray, facets, rows = cursor["ray"], cursor["facets"], cones.comparisons[: cursor["rows"]]
        rows = np.column_stack([self.order[rows[:, 0]], rows[:, 1:]])

        def decide(bits: int) -> tuple[Any, list[int]]:
            points = self.configuration.exact(bits)
            costs = _ray(points, rows[:facets], cones.labels[: points.shape[1]], self.k)
            values = [points[point] @ (costs[j] - costs[i]) for point, i, j in rows[facets:]]
            return costs.astype(float).ravel(), [sign(value) for value in values]

        cones.rays[ray], results = settle(decide)
        cones.errors[ray] = 4 * ROUNDOFF
        for row, result in enumerate(results, facets):
            record(cones.beats, cones.comparisons, ray, row, result)


def _ray(points: Numbers, facets: Integers, labels: Labels, k: int) -> Numbers:
    """The costs on these facets that sum to 1, with each corner's own cost at 0."""
    unknown = np.arange(k)[:, None] != labels
    solution = null_vector(constraint_rows(points, facets, k)[:, unknown.ravel()])
    if solution is None or not sign(solution.sum()):
        raise ImpreciseError
    costs = np.zeros(unknown.shape, object)
    costs[unknown] = solution / solution.sum()
    return costs
