"""What a search through labellings is asked, and what it gives back.

A search extends labellings of the first points, in a fixed order, to more points. Classes are
numbered by first appearance. A labelling is kept if affine costs give it, and enough points are
left to bring it to k classes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.signedinteger[Any]]


class Wanted(NamedTuple):
    """What to report of each leaf, beside counting it."""

    labels: bool = False
    costs: bool = False


class Leaves(NamedTuple):
    """Some labellings, in lexicographic order. An array that was not wanted may be empty."""

    total: int
    labels: Labels  # (total, depth), with the points in the search's order.
    costs: NDArray[np.float64]  # (total, k, rank + 1): costs that give each labelling.


def label_type(k: int) -> np.dtype[Any]:
    """The smallest signed integer type that holds the number k."""
    return np.min_scalar_type(-k - 1)
