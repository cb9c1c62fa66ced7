"""An exact point inside each cell: a positive combination of the rays that span it."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpz_mat
from numpy.typing import NDArray

from dualflat.polyhedral.arrangement.cells import Cells
from dualflat.polyhedral.arrangement.integers import Row, pivot_columns
from dualflat.polyhedral.bits import Bits, unpack
from dualflat.runtime.rationals import primitive


def interior_points(rows: Sequence[Row], rays: Bits, blocks: Iterable[Cells]) -> NDArray[Any]:
    """One row of fractions a cell, for the hyperplanes ``row @ (x, 1) == 0``."""
    vectors = _balanced(_coordinates(rows, rays))
    sums = np.concatenate([np.add.reduceat(vectors[b.members], b.starts[:-1]) for b in blocks])
    # Without offsets the rays have no last coordinate, and any multiple of their sum will do.
    return np.frompyfunc(Fraction, 2, 1)(sums[:, :-1], np.maximum(sums[:, -1:], 1))


def _coordinates(rows: Sequence[Row], rays: Bits) -> NDArray[Any]:
    """Each ray as integers, from the rows that vanish on it."""
    columns = pivot_columns(rows)
    matrix = np.array(rows, dtype=object)[:, columns]
    vectors = np.zeros((len(rays), len(rows[0])), dtype=object)
    for vector, ray in zip(vectors, rays, strict=True):
        negative, positive = unpack(ray, len(rows))
        signs = positive - negative
        through = matrix[signs == 0]
        basis, _ = fmpz_mat(len(through), len(columns), through.ravel().tolist()).nullspace()
        line = np.array(primitive([basis[i, 0] for i in range(len(columns))]), dtype=object)
        row = signs.nonzero()[0][0]
        vector[columns] = line if (matrix[row] @ line > 0) == positive[row] else -line
    return vectors


def _balanced(vectors: NDArray[Any]) -> NDArray[Any]:
    """Scale the rays to a like weight, so that their sums lie well inside the cells.

    A ray at infinity gets the length of a typical vertex. Whole multiples keep the fractions short.
    """
    sizes = [(np.abs(vector[:-1]).max(), vector[-1]) for vector in vectors]
    spans = [Fraction(length, weight) for length, weight in sizes if length and weight]
    reach = statistics.median_low(spans) if spans else 1
    weights = [weight or Fraction(length) / reach for length, weight in sizes]
    heaviest = max(weights)
    return vectors * np.array([[heaviest // weight] for weight in weights], dtype=object)
