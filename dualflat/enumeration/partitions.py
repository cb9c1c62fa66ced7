"""The partitions of points by Voronoi diagrams: their number, their list and their witnesses."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.enumeration.census import RunCensus, TreeCensus
from dualflat.enumeration.counts import Count, Estimate
from dualflat.enumeration.lifts import lift_of_points, lift_of_rows
from dualflat.enumeration.line import line_of
from dualflat.polyhedral.cones import Configuration, Labels, label_type
from dualflat.runtime.errors import (
    MOST_BYTES,
    InputError,
    first_row,
    one_of,
    one_per_row,
    whole_number,
)
from dualflat.runtime.memory import remembered
from dualflat.spaces import Points, Space, common_space

if TYPE_CHECKING:
    from dualflat.diagrams import Diagram

Census = TreeCensus | RunCensus


class AffinePartitions:
    """The partitions of lifted points into k classes by affine functions. See `lifted_partitions`.

    Iterating over it streams the rows of `labels`, in memory that does not grow with their number.
    """

    def __init__(self, configuration: Configuration, k: int, executor: Executor | None) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError("executor", f"must be an Executor, not {type(executor).__name__}")
        self.k = whole_number(k, "k")
        self._configuration, self._executor = configuration, executor
        self._counts: dict[int, Count] = {}
        self._kept: Census | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_executor": None, "_kept": None}

    def __iter__(self) -> Iterator[Labels]:
        for block in self.blocks():
            yield from block

    def count(self) -> Count:
        """The number of partitions into k non-empty classes, in memory that does not grow with it.

        Examples
        --------
        >>> grid = dualflat.Euclidean(2).points([[x, y] for x in range(3) for y in range(3)])
        >>> print(dualflat.partitions(grid, 3).count())
        226
        """
        return self._count(self.k)

    def labellings(self) -> Count:
        """The number of maps from the points to k labels, used or not: the shatter function.

        Examples
        --------
        >>> print(dualflat.partitions(dualflat.Euclidean(1).points([0, 1, 3, 7]), 3).labellings())
        39
        """
        classes = range(1, min(self.k, len(self._configuration)) + 1)
        terms = [(math.perm(self.k, used), self._count(used)) for used in classes]
        return Count(
            sum(ways * count.low for ways, count in terms),
            sum(ways * count.high for ways, count in terms),
        )

    def labels(self) -> Labels:
        """The partitions that are proved to exist, with classes numbered by first appearance.

        Returns
        -------
        ndarray of shape (low, n)
            In the smallest signed type that holds k. The order does not depend on the threads.

        Raises
        ------
        MemoryError
            At once, if an estimate puts the list past 2 GB. Iterate instead.

        Examples
        --------
        >>> dualflat.partitions(dualflat.Poisson()([1, 4, 2]), 2).labels().tolist()
        [[0, 1, 0], [0, 1, 1]]
        """
        return self._collect(proved=True)

    def undecided(self) -> Labels:
        """The partitions that are neither proved nor ruled out, shape (high − low, n).

        Examples
        --------
        >>> dualflat.partitions(dualflat.Poisson()([1, 4, 2]), 2).undecided().shape
        (0, 3)
        """
        return self._collect(proved=False)

    def blocks(self) -> Iterator[Labels]:
        """Stream the rows of `labels` in arrays of about a megabyte at most.

        Examples
        --------
        >>> sum(map(len, dualflat.partitions(dualflat.Poisson()([1, 4, 2]), 2).blocks()))
        2
        """
        return filter(len, self._census(self.k).blocks(proved=True))

    def estimate(self, seed: Any = 0) -> Estimate:
        """A quick unbiased estimate, by Knuth's sampling of the search tree, with its error.

        Without weights it estimates the count with additive weights, which bounds `high`.

        Examples
        --------
        >>> grid = dualflat.Euclidean(2).points([[x, y] for x in range(3) for y in range(3)])
        >>> estimate = dualflat.partitions(grid, 3).estimate()
        >>> abs(estimate.value - 226) <= 4 * estimate.error
        True
        """
        return self._census(self.k).estimate(seed)

    def _count(self, k: int) -> Count:
        if k not in self._counts:
            self._counts[k] = self._census(k).count()
        return self._counts[k]

    def _census(self, k: int) -> Census:
        """The one for `self.k` is kept, so that its count and its lists search alike."""
        if k != self.k:
            return self._new_census(k)
        self._kept = self._kept or self._new_census(k)
        return self._kept

    def _new_census(self, k: int) -> Census:
        if self._configuration.rank <= 1 or not 1 < k < len(self._configuration):
            return RunCensus(self._configuration, k)
        return TreeCensus(self._configuration, k, None, self._executor)

    def _collect(self, proved: bool) -> Labels:
        blocks = [np.empty((0, len(self._configuration.point_of_row)), label_type(self.k))]
        census, room = self._census(self.k), MOST_BYTES // (blocks[0].shape[1] * blocks[0].itemsize)
        refusal = MemoryError(
            f"a list of more than {room:,} partitions does not fit in {MOST_BYTES >> 30} GB: "
            "iterate over the partitions to stream them, or count() them"
        )
        if proved and census.exceeds(room):
            raise refusal
        for block in census.blocks(proved):
            blocks.append(block)
            if (room := room - len(block)) < 0:
                raise refusal
        return np.concatenate(blocks)


class Partitions(AffinePartitions):
    """The partitions of points by Voronoi diagrams with k generators. See `partitions`.

    Attributes
    ----------
    points : Points
    k : int
    weights : {None, "additive", "both"}
    """

    def __init__(
        self, points: Points, k: int, weights: str | None, executor: Executor | None
    ) -> None:
        common_space(points=points)
        one_of(weights, (None, "additive", "both"), "weights")
        if points.ndim != 1 or not points.size:
            raise InputError("points", f"must be a non-empty list, but has shape {points.shape}")
        self.points, self.weights = points, weights
        super().__init__(lift_of_points(points, with_phi=weights == "both"), k, executor)

    def __repr__(self) -> str:
        points = f"{len(self.points)} points of {self.points.space!r}"
        return f"<Partitions of {points}, k={self.k}, weights={self.weights!r}>"

    def witness(self, labels: ArrayLike) -> Diagram | None:
        """A diagram whose ``locate(points)`` is `labels`, or None if none is found.

        Parameters
        ----------
        labels : array_like of shape (n,)
            The classes 0 to k − 1, numbered in any order.

        Examples
        --------
        >>> points = dualflat.Normal()(mu=[0, 1, 3, 4], sigma=[1, 2, 1, 2])
        >>> dualflat.partitions(points, 3).witness([2, 0, 1, 0]).locate(points).tolist()
        [2, 0, 1, 0]
        """
        from dualflat.enumeration.witnesses import find_witness

        values = one_per_row(labels, len(self.points), "labels")
        if (wrong := (values != np.round(values)) | (values < 0) | (values >= self.k)).any():
            cause = f"must be a whole number from 0 to {self.k - 1}, but is {values[wrong][0]:g}"
            raise InputError("labels", cause, first_row(wrong))
        if (used := len(np.unique(values))) < self.k:
            raise InputError("labels", f"must use all {self.k} classes, but uses {used}")
        return find_witness(self.points, self._configuration, values.astype(np.intp), self.weights)

    def _new_census(self, k: int) -> Census:
        if self.weights is not None or self.needs_no_weights(k):
            return super()._new_census(k)
        if self.points.space.dim == 1 and (line := line_of(self.points, self._configuration)):
            return RunCensus(self._configuration, k, line)
        return TreeCensus(self._configuration, k, self.points, self._executor)

    def needs_no_weights(self, k: int) -> bool:
        """Whether a theorem says that every additive k-partition needs no weights."""
        space, n = self.points.space, len(self._configuration)
        if k <= 2 or k > n or (k == n and self.points.interior.all()):
            return True
        if space.regular and k <= (4 if space.dim == 1 else 3):
            return True
        return k <= space.dim + 1 and _is_euclidean(space)


@functools.lru_cache(maxsize=64)
@remembered
def _is_euclidean(space: Space) -> bool:
    """Whether ψ is quadratic on all of Rᵈ."""
    if not space.regular or not space.psi.is_polynomial(*space.theta):
        return False
    return space.psi.as_poly(*space.theta).total_degree() == 2


def partitions(
    points: Points, k: int, weights: str | None = None, *, executor: Executor | None = None
) -> Partitions:
    """The ways in which a Voronoi diagram with k generators can divide some points.

    A partition has k non-empty, unlabelled classes, and no point on a boundary. Nothing is counted
    until a method of the result asks for it. The points are taken exactly: a column of values that
    all print with at most 12 significant digits counts as those decimals.

    Parameters
    ----------
    points : Points of shape (n,)
        For the partitions by primal diagrams, pass ``points.dual``.
    k : int
    weights : {None, "additive", "both"}
        The weights that generators may have: none, additive, or multiplicative as well.
    executor : concurrent.futures.Executor, optional
        Runs the subtrees of the search, instead of this machine's threads.

    Returns
    -------
    Partitions
        With `count`, `labellings`, `labels`, `undecided`, `witness` and `estimate`.

    Examples
    --------
    >>> points = dualflat.Poisson()([1, 2, 3, 20, 21, 22])
    >>> print(dualflat.partitions(points, 5, weights="additive").count())
    5
    >>> print(dualflat.partitions(points, 5).count())
    4
    """
    return Partitions(points, k, weights, executor)


def lifted_partitions(rows: Any, k: int, *, executor: Executor | None = None) -> AffinePartitions:
    """The partitions of any points in Rᵈ by the largest of k affine functions.

    Parameters
    ----------
    rows : array_like of shape (n, d), or callable
        Integers, fractions or floats, which count as their binary values. For irrational points, a
        function from a precision in bits to such a table of ``flint.arb`` balls.
    k : int
    executor : concurrent.futures.Executor, optional

    Examples
    --------
    >>> from dualflat.enumeration import lifted_partitions
    >>> print(lifted_partitions([[t, t * t] for t in range(8)], 3).count())
    196
    """
    return AffinePartitions(lift_of_rows(rows), k, executor)
