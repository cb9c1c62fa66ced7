"""Cells and characteristic polynomials from their definitions, in exact arithmetic."""

from fractions import Fraction
from itertools import combinations


def solvable(rows):
    """Whether some x has ``row @ x > 0`` for every row, by Fourier and Motzkin's elimination."""
    while rows and all(any(row) for row in rows):
        rows = {tuple(Fraction(x) / max(map(abs, row)) for x in row) for row in rows}
        above, below = [r for r in rows if r[0] > 0], [r for r in rows if r[0] < 0]
        rows = [row[1:] for row in rows if row[0] == 0] + [
            [a[0] * y - b[0] * x for x, y in zip(a[1:], b[1:], strict=True)]
            for a in above
            for b in below
        ]
    return not rows


def sign_vectors(normals, offsets, dim):
    rows = [(*normal, -offset) for normal, offset in zip(normals, offsets, strict=True)]

    def is_cell(signs):
        sides = [[sign * x for x in row] for sign, row in zip(signs, rows, strict=False)]
        return solvable([*sides, [0] * dim + [1]])

    cells = [[]]
    for _ in rows:
        cells = [[*cell, sign] for cell in cells for sign in (-1, 1) if is_cell([*cell, sign])]
    return cells


def rank(rows):
    rows = [row for row in rows if any(row)]
    if not rows:
        return 0
    pivot, *rest = rows
    j = next(j for j, x in enumerate(pivot) if x)
    return 1 + rank(
        [[pivot[j] * x - r[j] * p for x, p in zip(r, pivot, strict=True)] for r in rest]
    )


def characteristic_coefficients(normals, offsets, dim):
    """Whitney's sum over the subsets that meet, highest power first."""
    coefficients = [0] * (dim + 1)
    for size in range(len(normals) + 1):
        for subset in combinations(range(len(normals)), size):
            codimension = rank([normals[i] for i in subset])
            if codimension == rank([[*normals[i], offsets[i]] for i in subset]):
                coefficients[codimension] += (-1) ** size
    return coefficients
