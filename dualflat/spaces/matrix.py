"""All divergences between two lists of points: one matrix product, then the entries that cancel."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces.bregman import TOLERANCE, Lift, divergence, lifts
from dualflat.spaces.points import Array, Points, common_space
from dualflat.spaces.tracing import BLOCK

# Up to this dimension the product is bound by memory, so it is checked while still in the cache.
_NARROW = 4
_TILES = 32


def divergence_matrix(p: Points, q: Points) -> Array:
    """The matrix of D(p[i]‖q[j]), as accurate as `divergence`.

    Memory is the result plus a bounded block. For KL(p[i]‖q[j]), pass ``p.dual`` and ``q.dual``.

    Parameters
    ----------
    p, q : Points, shapes (n,) and (m,)

    Returns
    -------
    ndarray, shape (n, m)

    Examples
    --------
    >>> line = dualflat.Euclidean(1)
    >>> dualflat.spaces.divergence_matrix(line([0, 1]), line([1, 2, 3])).tolist()
    [[0.5, 2.0, 4.5], [0.0, 0.5, 2.0]]
    """
    space = common_space(p=p, q=q)
    p, q = p.reshape(-1), q.reshape(-1)
    if len(p) * len(q) * space.dim <= BLOCK // 4:
        return divergence(p[:, None], q)

    a, b = lifts(p, q)
    clashes = _take_out_zeros(a, b, p, q)
    left, right, left_bound, right_bound = _factors(a, b)
    result = np.empty((len(p), len(q)))
    with np.errstate(all="ignore"):
        if space.dim > _NARROW:
            np.matmul(left, right, out=result)
        enough = left_bound @ right_bound.max(axis=1)
    tile = max(1, BLOCK // len(q))

    def doubtful(rows: slice) -> Any:
        """Fill some rows, and give the flat indices of the entries that cannot be trusted."""
        if space.dim <= _NARROW:
            np.matmul(left[rows], right, out=result[rows])
        if clashes:
            result[rows][clashes[0][rows] @ clashes[1] > 0] = np.inf
        # One number clears most of a tile. Failing that, each entry gets its own bound.
        found = np.flatnonzero(~(result[rows] > enough[rows].max()))
        if len(found) > result[rows].size // 64:
            found = np.flatnonzero(~(result[rows] > left_bound[rows] @ right_bound))
        if space._stable_kl and len(found) > result[rows].size // 3:
            result[rows], found = divergence(p[rows, None], q), found[:0]
        return found + rows.start * len(q)

    @np.errstate(all="ignore")
    def fill(tiles: list[slice]) -> None:
        i, j = np.divmod(np.concatenate([doubtful(rows) for rows in tiles]), len(q))
        kept = ~(result[i, j] > np.einsum("ik,ki->i", left_bound[i], right_bound[:, j]))
        i, j = i[kept], j[kept]
        for part in blocks(len(i), 16 * BLOCK // space.dim):
            result[i[part], j[part]] = divergence(p[i[part]], q[j[part]])

    tiles = blocks(len(p), tile)
    parallel_for(fill, [tiles[part] for part in blocks(len(tiles), _TILES)])
    return result


def _take_out_zeros(a: Lift, b: Lift, p: Points, q: Points) -> tuple[Any, Any] | None:
    """Replace each log 0 in the lifts by 0, and give two factors that find where D is infinite.

    That is wherever a log 0 meets a coordinate that is not 0 itself.
    """
    for logs, other, points, order in ((a, b, p, 1), (b, a, q, -1)):
        zeros = np.isneginf(logs.vector)
        if zeros.any() and p.coords == q.coords == "params" and (other.vector >= 0).all():
            zeros &= (np.isfinite(logs.height) & ~points.interior)[:, None]
            logs.vector[zeros] = logs.vector_error[zeros] = 0
            left, right = (zeros, other.vector > 0)[::order]
            return left.astype(np.float32), right.T.astype(np.float32)
    return None


@np.errstate(all="ignore")
def _factors(p: Lift, q: Lift) -> tuple[Array, Array, Array, Array]:
    """Two factors of the matrix, and two of the least value that each entry can be trusted at."""
    sizes = [p.vector, p.vector_error, q.vector_error, q.vector]
    if p.vector.shape[1] > _NARROW:
        # Cauchy–Schwarz keeps the bound's rank low. It is tight once the axes are balanced.
        spread = [np.abs(x).mean(axis=0, where=np.isfinite(x)) + 1e-150 for x in sizes[::3]]
        scale = np.nan_to_num(np.sqrt(spread[1] / spread[0]), nan=1.0)
        scaled = [x * scale for x in sizes[:2]] + [x / scale for x in sizes[2:]]
        sizes = [np.sqrt(np.einsum("ij,ij->i", x, x)) for x in scaled]
    p_ones, q_ones = np.ones(len(p.height)), np.ones(len(q.height))
    return (
        np.column_stack([-p.vector, p.height, p_ones]),
        np.column_stack([q.vector, q_ones, q.height]).T.copy(),
        np.abs(np.column_stack([*sizes[:2], p.height_error, p_ones])) / TOLERANCE,
        np.abs(np.column_stack([*sizes[2:], q_ones, q.height_error])).T.copy(),
    )
