"""What integration needs of a distribution: log densities, landmarks and a way to draw from it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.spaces.coordinates import spans
from dualflat.spaces.points import Array

Rows = NDArray[np.intp]

# The logarithm of the smallest float.
UNDERFLOW = -745.0
# A log density that is worked out as such is lost only by overflow.
OVERFLOWED = -1e300


class Place(NamedTuple):
    """Positions `base + offset`, never added up, so that a narrow peak far out keeps its shape.

    `base` has shape (n, width) and `offset` (nodes, n, width), or shapes that broadcast to those.
    """

    base: Array
    offset: Array

    def about(self, centre: Any = 0.0) -> Array:
        """The positions minus `centre`."""
        return (self.base - centre) + self.offset

    def columns(self, columns: slice) -> Place:
        """Some of the coordinates."""
        return Place(self.base[..., columns], self.offset[..., columns])


class Landmarks(NamedTuple):
    """Where the mass lies along one axis, as arrays (n, landmarks).

    A landmark at `base + offset` is a peak about `scale` wide, or with scale 0 an edge, where the
    density may jump or blow up. Distances from an edge are rounded to `grain` · 2⁻⁵³. A position
    that is not finite marks nothing.
    """

    base: Array
    offset: Array
    scale: Array
    grain: Array

    @staticmethod
    def of(base: Any, offset: Any, scale: Any, grain: Any = 0.0) -> Landmarks:
        """Landmarks from arrays that broadcast."""
        return Landmarks(*np.broadcast_arrays(base, offset, scale, grain))

    @staticmethod
    def join(parts: Sequence[Landmarks]) -> Landmarks:
        """All the landmarks of several laws."""
        return Landmarks(*(np.hstack(field) for field in zip(*parts, strict=True)))


class Law(ABC):
    """An array of distributions of shape `shape`, addressed by flat index."""

    shape: tuple[int, ...]
    # For each entry of an observation, whether it is a whole number.
    discrete: tuple[bool, ...]
    # How low a log density that floats have lost may really be.
    depth: float = UNDERFLOW - 55
    # Whether there are landmarks along each of two axes.
    planar: bool = True

    @property
    def size(self) -> int:
        """The number of distributions."""
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        """The numbers in one observation."""
        return len(self.discrete)

    @property
    def degenerate(self) -> NDArray[np.bool_]:
        """Which of the continuous distributions have collapsed, and so have no density."""
        return np.zeros(self.size, dtype=bool)

    @abstractmethod
    def log_density(self, rows: Rows, x: Place) -> Array:
        """Shape (nodes, n): −inf outside the support, and NaN where floats have lost it."""

    @abstractmethod
    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """Those of the first axis, or of the second where the first is `given` (one node a row)."""

    @abstractmethod
    def draw(self, row: int, cube: Array) -> Place:
        """Map n uniform points (n, width + 1) to n draws, as one node each."""


class Independent(Law):
    """Independent laws of one shape, side by side."""

    def __init__(self, factors: Sequence[Law]) -> None:
        self._factors = list(zip(factors, spans([law.width for law in factors]), strict=True))
        self.shape = factors[0].shape
        self.discrete = tuple(flag for law in factors for flag in law.discrete)
        self.depth = min(law.depth for law in factors)
        self.planar = all(law.planar for law in factors)

    @property
    def degenerate(self) -> NDArray[np.bool_]:
        """See `Law.degenerate`."""
        return np.logical_or.reduce([law.degenerate for law, _ in self._factors])

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        logs = np.array([law.log_density(rows, x.columns(part)) for law, part in self._factors])
        return np.where((logs == -np.inf).any(axis=0), -np.inf, logs.sum(axis=0))

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        if given is None or len(self._factors) == 1:
            return self._factors[0][0].landmarks(rows, given)
        return self._factors[1][0].landmarks(rows)

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        draws = [law.draw(row, cube[:, part.start : part.stop + 1]) for law, part in self._factors]
        return Place(*(np.concatenate(field, axis=-1) for field in zip(*draws, strict=True)))


def drawn(offset: Array, base: Any = 0.0) -> Place:
    """Draws (n, width) about `base`."""
    return Place(np.broadcast_to(base, offset.shape), offset[None])


def mark_lost(log: Array, inside: Any) -> Array:
    """Turn what is out of range into NaN inside the support, and into −inf outside it."""
    finite = (np.abs(log) < -OVERFLOWED / 10) & inside
    return log if finite.all() else np.where(finite, log, np.where(inside, np.nan, -np.inf))
