"""One face of an envelope, cut down by half-spaces in ball arithmetic."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb

from dualflat.polyhedral.hull.lift import INFINITE

Vector = Sequence[Any]


@dataclass(frozen=True)
class Polyhedron:
    """The double description of a polyhedron, in homogeneous `flint.arb` coordinates.

    Attributes
    ----------
    generators : list of vectors
        (x, 1) for a vertex and (direction, 0) for a ray.
    tight : list of sets
        For each generator, the names of the inequalities that it meets with equality; a ray
        also has INFINITE.
    lines : list of vectors
        Directions along which the polyhedron runs both ways.
    """

    generators: list[Vector]
    tight: list[frozenset[Any]]
    lines: list[Vector]

    @classmethod
    def whole(cls, dim: int) -> Polyhedron:
        """All of the space."""
        *lines, origin = ([arb(int(i == j)) for j in range(dim + 1)] for i in range(dim + 1))
        return cls([origin], [frozenset()], [*lines])

    def clip(self, cut: Vector) -> Polyhedron | None:
        """The part where ``cut @ (x, 1) >= 0``, or None if the value is nowhere positive."""
        name = frozenset([object()])
        values = [dot(cut, generator) for generator in self.generators]
        for index, line in enumerate(self.lines):
            if (slope := dot(cut, line)) != 0:
                return self._halve_line(cut, name, index, slope)
        above = [i for i, value in enumerate(values) if value > 0]
        below = [i for i, value in enumerate(values) if value < 0]
        if not above or not below:
            return self if above else None
        kept = sorted(set(range(len(values))) - set(below))
        generators = [self.generators[i] for i in kept]
        tight = [self.tight[i] if values[i] > 0 else self.tight[i] | name for i in kept]
        for i, j in itertools.product(above, below):
            shared = self.tight[i] & self.tight[j]
            # Two generators span an edge if no third one meets all that they both do.
            if len(shared) >= len(cut) - 2 - len(self.lines) and self._meeting(shared) == 2:
                weight = -values[j] / values[i]
                crossing = _mix(self.generators[j], self.generators[i], weight)
                generators.append(_normalised(crossing))
                tight.append(shared | name)
        return Polyhedron(generators, tight, self.lines)

    def _meeting(self, inequalities: frozenset[Any]) -> int:
        return sum(map(inequalities.issubset, self.tight))

    def _halve_line(self, cut: Vector, name: frozenset[Any], index: int, slope: Any) -> Polyhedron:
        """Slide everything along one line onto the cut; half of that line becomes a ray."""
        line, others = self.lines[index], self.lines[:index] + self.lines[index + 1 :]
        generators, lines = (
            [_mix(vector, line, -dot(cut, vector) / slope) for vector in vectors]
            for vectors in (self.generators, others)
        )
        everything = frozenset([INFINITE]).union(*self.tight)
        return Polyhedron(
            [*generators, [entry if slope > 0 else -entry for entry in line]],
            [*(tight | name for tight in self.tight), everything],
            [*lines],
        )


def dot(first: Vector, second: Vector) -> Any:
    """The inner product of two sequences."""
    return sum(map(operator.mul, first, second))


def _mix(first: Vector, second: Vector, weight: Any) -> list[Any]:
    return [a + weight * b for a, b in zip(first, second, strict=True)]


def _size(vector: Vector) -> Any:
    return sum(map(abs, vector), arb(0)).mid()


def _normalised(vector: Vector) -> list[Any]:
    scale, last = (vector[-1], 1) if vector[-1] != 0 else (_size(vector), 0)
    return [*(entry / scale for entry in vector[:-1]), arb(last)]
