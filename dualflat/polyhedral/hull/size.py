"""How large a hull can be, how large it is likely to be, and when that is too large."""

from __future__ import annotations

import math

import numpy as np

from dualflat.polyhedral.hull.lift import Floats
from dualflat.polyhedral.hull.qhull import qhull_mesh

# Work and memory grow like simplices × (d + 1)². This allows 3·10⁷ of them in three dimensions.
_MOST_ENTRIES = 5e8
_LARGEST_TRIAL = 10_000
_MOST_TRIED_DIM = 16  # Past this, even the hull of a sample is slow.


class OutOfReachError(ValueError):
    """The hull would take more time and memory than is reasonable."""


def upper_bound(count: int, dim: int) -> tuple[int, ...]:
    """The most faces of each dimension from 0 to `dim` in an envelope of `count` functions.

    The envelope is dual to part of the boundary of a polytope with `count` vertices. By McMullen's
    upper bound theorem a cyclic polytope has the most faces, and at least one facet is not used.
    """
    if count <= dim + 1:
        return tuple(math.comb(count, dim + 1 - k) for k in range(dim + 1))
    h = [
        math.comb(count - dim - 2 + min(i, dim + 1 - i), min(i, dim + 1 - i))
        for i in range(dim + 2)
    ]
    most = [sum(math.comb(i, k) * h[i] for i in range(dim + 2)) for k in range(dim + 1)]
    return (most[0] - 1, *most[1:])


def simplices_per_row(dim: int) -> float:
    """The mean number of Delaunay simplices for each of many random points (Miles's formula)."""
    lgamma = math.lgamma
    logarithm = (
        (dim + 1) * math.log(2)
        - math.log(dim**2 * (dim + 1))
        + (dim - 1) / 2 * math.log(math.pi)
        + lgamma((dim**2 + 1) / 2)
        - lgamma(dim**2 / 2)
        + dim * (lgamma(1 + dim / 2) - lgamma((dim + 1) / 2))
    )
    return math.exp(min(logarithm, 600))


def check_size(simplices: float, count: int, dim: int) -> None:
    """Refuse a hull with so many simplices."""
    if simplices > _limit(dim):
        raise OutOfReachError(
            f"the full structure of {count:,} sites in {dim} dimensions would have some "
            f"{simplices:.0e} vertices, and the limit in this dimension is {_limit(dim):.0e}. "
            "Locating points and taking planar slices do not need it, and still work."
        )


def check_rank(values: Floats) -> None:
    """Refuse, before any exact work, rows that span too many dimensions for their number."""
    if min(values.shape) > _MOST_TRIED_DIM:
        sample = values[:: len(values) // (2 * values.shape[1]) + 1, :-1]
        sample = sample - sample[0]
        sample /= np.abs(sample).max(axis=0) + 1e-300
        if (rank := int(np.linalg.matrix_rank(sample, 1e-6))) > _MOST_TRIED_DIM:
            check_size(_likely(len(values), rank), len(values), rank)


def check_reach(values: Floats) -> None:
    """Refuse at once a hull that samples of its rows show to be too large."""
    count, dim = len(values), values.shape[1] - 1
    if not 2 < dim <= _MOST_TRIED_DIM or (most := _most_facets(count, dim)) <= _limit(dim):
        return
    per_row, estimate = simplices_per_row(dim), _likely(count, dim)
    trials = _trials(values, count if estimate > _limit(dim) else count // 32)
    if len(trials) >= 2:
        (small, few), (large, many) = trials[-2:]
        growth = math.log(many / few) / math.log(large / small)
        projected = many * math.exp(min(growth * math.log(count / large), 600))
        # Growth slows toward the rate of random points, unless the sample is already past it.
        estimate = min(projected, most if many > 2 * large * per_row else estimate)
    check_size(estimate, count, dim)


def _likely(count: int, dim: int) -> float:
    return float(min(_most_facets(count, dim), count * simplices_per_row(dim), 1e300))


def _most_facets(count: int, dim: int) -> int:
    """The facets of the cyclic polytope with `count` vertices in dim + 1 dimensions."""
    low, high = (dim + 1) // 2, dim // 2
    return math.comb(count - 1 - high, low) + math.comb(count - 1 - low, high)


def _limit(dim: int) -> float:
    return _MOST_ENTRIES / (dim + 1) ** 2


def _trials(values: Floats, most_rows: int) -> list[tuple[int, int]]:
    """Rows and simplices in the hulls of growing random samples, while those stay cheap."""
    dim = values.shape[1] - 1
    order = np.random.default_rng(0).permutation(len(values))
    trials: list[tuple[int, int]] = []
    size = dim + 1
    while size <= most_rows and (mesh := qhull_mesh(values[order[:size]])) is not None:
        trials.append((size, len(mesh.simplices)))
        if len(mesh.simplices) > min(_LARGEST_TRIAL, _limit(dim) / 100):
            break
        size += max(1, min(8 * size // dim**2, size))
    return trials
