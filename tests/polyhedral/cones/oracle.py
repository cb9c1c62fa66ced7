"""Partitions by brute force: every labelling, and a textbook simplex method on fractions."""

from fractions import Fraction


def restricted_growth(n, k):
    """Every partition of n things into k classes, numbered by first appearance."""
    rows = [()]
    for _ in range(n):
        rows = [(*row, label) for row in rows for label in range(min(len(set(row)) + 1, k))]
    return [row for row in rows if len(set(row)) == k]


def has_nonnegative_solution(matrix, right):
    """Whether ``matrix @ y == right`` for some y ≥ 0, where right ≥ 0. Uses Bland's rule."""
    table = [[Fraction(x) for x in (*row, b)] for row, b in zip(matrix, right, strict=True)]
    width = len(matrix[0])
    basis = [width + i for i in range(len(table))]
    while True:
        artificial = [row for row, column in zip(table, basis, strict=True) if column >= width]
        if not sum(row[-1] for row in artificial):
            return True
        column = next((j for j in range(width) if sum(row[j] for row in artificial) > 0), None)
        if column is None:
            return False
        ratios = [
            (row[-1] / row[column], basis[i], i) for i, row in enumerate(table) if row[column] > 0
        ]
        leaving = min(ratios)[2]
        pivot = [x / table[leaving][column] for x in table[leaving]]
        table = [
            [x - row[column] * p for x, p in zip(row, pivot, strict=True)] if row[column] else row
            for row in table
        ]
        table[leaving], basis[leaving] = pivot, column


def is_separable(points, labels):
    """Whether affine functions give the labels: no convex combination of constraints is zero."""
    k, columns = max(labels) + 1, []
    for point, label in zip(points, labels, strict=True):
        for rival in set(range(k)) - {label}:
            signs = [(j == label) - (j == rival) for j in range(1, k)]
            columns.append([sign * x for sign in signs for x in (*point, 1)] + [1])
    if not columns:
        return True
    matrix = list(zip(*columns, strict=True))
    return not has_nonnegative_solution(matrix, [0] * (len(matrix) - 1) + [1])


def additive_partitions(points, k):
    return {labels for labels in restricted_growth(len(points), k) if is_separable(points, labels)}
