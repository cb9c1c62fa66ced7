"""Lifts of exact rows, and their hulls by brute force."""

import itertools
from fractions import Fraction

import numpy as np
from flint import arb, fmpq

from dualflat.polyhedral.hull import Lift
from dualflat.runtime.rationals import precision


def lift_of(rows):
    """A lift of integers, floats or fractions."""
    exact = np.frompyfunc(Fraction, 1, 1)(np.array(rows, dtype=object))
    values = exact.astype(float)

    def balls(chosen, bits):
        with precision(bits):
            return np.frompyfunc(lambda x: arb(fmpq(*x.as_integer_ratio())), 1, 1)(exact[chosen])

    return Lift(values, np.where(exact == values, 0, np.abs(values) * 2.0**-52), balls)


def paraboloid(points):
    rows = [[Fraction(x) for x in point] for point in np.asarray(points).tolist()]
    return [[*row, sum(x * x for x in row) / 2] for row in rows]


def determinant(matrix):
    matrix, value = [[Fraction(x) for x in row] for row in matrix], 1
    for k in range(len(matrix)):
        pivot = next((i for i in range(k, len(matrix)) if matrix[i][k]), None)
        if pivot is None:
            return 0
        matrix[k], matrix[pivot] = matrix[pivot], matrix[k]
        value *= matrix[k][k] * (1 if pivot == k else -1)
        for row in matrix[k + 1 :]:
            ratio = row[k] / matrix[k][k]
            row[:] = [a - ratio * b for a, b in zip(row, matrix[k], strict=True)]
    return value


def lower_faces(rows):
    """For each dimension, the faces of the lower hull as sets of its vertices; slopes must span."""
    dim = len(rows[0]) - 1
    points = {i: [1, *row] for i, row in enumerate(rows) if rows.index(row) == i}
    points[-1] = [0] * (dim + 1) + [1]
    facets = set()
    for chosen in itertools.combinations(points.values(), dim + 1):
        normal = [
            (-1) ** k * determinant([row[:k] + row[k + 1 :] for row in chosen])
            for k in range(dim + 2)
        ]
        sides = {i: np.dot(normal, point) for i, point in points.items()}
        if (min(sides.values()) < 0) != (max(sides.values()) > 0):
            facets.add(frozenset(i for i, side in sides.items() if side == 0))
    levels = [facets]
    for _ in range(dim):
        lower = set()
        for face in levels[-1]:
            parts = {face & facet for facet in facets} - {face}
            lower |= {part for part in parts if not any(part < other for other in parts)}
        levels.append(lower)
    vertices = frozenset().union(*levels[-1])
    return [{face & vertices for face in level if -1 not in face} for level in levels[::-1]]
