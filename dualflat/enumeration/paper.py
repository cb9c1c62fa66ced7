"""The arrangement through which Inaba and Imai count Voronoi partitions."""

from __future__ import annotations

import math
from itertools import combinations
from typing import Any

import numpy as np
from flint import fmpq_mat
from numpy.typing import ArrayLike, NDArray

from dualflat.polyhedral.arrangement import Arrangement, most_cells, seconds_a_cell
from dualflat.runtime.errors import InputError, one_of, whole_number
from dualflat.spaces import Points, common_space

MOST_COEFFICIENTS = 10**7


class IrrationalLift(InputError):
    """The points lift to irrational numbers, which an exact arrangement cannot hold."""


class PaperArrangement(Arrangement):
    """The n·C(k, 2) hyperplanes on which two of k generators tie at one of n points.

    Generator j is the function ``x[j] @ (η, −1)``, where x is a point of the arrangement's space
    reshaped to (k, d + 1). Hyperplanes run over the points, and for each over the pairs i < j. A
    positive sign means that i beats j.

    Parameters
    ----------
    points : Points, shape (n,)
    k : int
    weights : {None, "additive", "both"}
        With both kinds of weight, (η, φ) replaces η. The other two give the same arrangement.

    Raises
    ------
    ValueError
        If the lift is irrational: rounding it could change the count.

    Examples
    --------
    >>> line = dualflat.Euclidean(1).points([0, 1, 3, 7])
    >>> paper = dualflat.enumeration.PaperArrangement(line, 3)
    >>> paper.count(), len(np.unique(paper.labels(), axis=0))
    (216, 39)
    """

    def __init__(self, points: Points, k: int, weights: str | None = None) -> None:
        self.k = whole_number(k, "k")
        lift = _rational_lift(points, weights)
        self.n, width = lift.shape
        if (size := self.n * math.comb(self.k, 2) * self.k * width) > MOST_COEFFICIENTS:
            cause = f"would take {size:,} coefficients, past the limit of {MOST_COEFFICIENTS:,}"
            raise InputError("points, k", cause)
        self._pairs = list(combinations(range(self.k), 2))
        normals = np.zeros((self.n, len(self._pairs), self.k, width), dtype=object)
        for pair, (i, j) in enumerate(self._pairs):
            normals[:, pair, i], normals[:, pair, j] = lift, -lift
        super().__init__(normals.reshape(-1, self.k * width))

    def labels(self, signs: ArrayLike | None = None) -> NDArray[np.signedinteger[Any]]:
        """The labelling of each cell: which generator wins at each point.

        Parameters
        ----------
        signs : array_like, shape (..., hyperplanes), optional
            Some cells, such as a row of the stream. By default all of `signs`.

        Returns
        -------
        ndarray, shape (..., n)

        Examples
        --------
        >>> paper = dualflat.enumeration.PaperArrangement(dualflat.Poisson()([1, 2]), 2)
        >>> [paper.labels(cell).tolist() for cell in paper]
        [[1, 1], [1, 0], [0, 1], [0, 0]]
        """
        signs = self.signs() if signs is None else np.asarray(signs)
        if signs.shape[-1:] != (len(self.normals),):
            cause = f"needs {len(self.normals)} signs a cell, but has shape {signs.shape}"
            raise InputError("signs", cause)
        signs = signs.reshape(*signs.shape[:-1], self.n, len(self._pairs))
        winners = np.zeros(signs.shape[:-1], np.min_scalar_type(-self.k))
        # The pairs come in order, so each leader meets all the later generators.
        for pair, (i, j) in enumerate(self._pairs):
            winners[(winners == i) & (signs[..., pair] < 0)] = j
        return winners


def counting_cost(points: Points, k: int, weights: str | None) -> tuple[int, float]:
    """Without building the paper's arrangement: its most cells, and the seconds to count each."""
    lift = fmpq_mat(_rational_lift(points, weights).tolist())
    most = most_cells(len(points) * math.comb(k, 2), (k - 1) * lift.rank())
    bits = sum(max(x.height_bits() for x in column) for column in lift.transpose().tolist())
    return min(most, math.factorial(k) ** len(points)), seconds_a_cell((k - 1) * bits)


def _rational_lift(points: Points, weights: str | None) -> NDArray[Any]:
    """Rows (η, −1), or (η, φ, −1)."""
    space = common_space(points=points)
    one_of(weights, (None, "additive", "both"), "weights")
    if points.ndim != 1:
        raise InputError("points", f"must be a list of points, but has shape {points.shape}")
    columns = []
    for quantity, symbol in [("eta", "η"), ("phi", "φ")][: 1 + (weights == "both")]:
        if (column := points.rationals(quantity, decimal=True)) is None:
            cause = f"{symbol} is not rational in {space!r}, and rounding it could change the count"
            raise IrrationalLift("points", cause)
        columns.append(column)
    return np.column_stack([*columns, np.full(len(points), -1, dtype=object)])
