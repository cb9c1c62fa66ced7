"""All divergences between two lists of points: one matrix product, then the entries that cancel."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces.bregman import TOLERANCE, Lift, divergence, lifts
from dualflat.spaces.points import Array, Points, common_space
from dualflat.spaces.tracing import BLOCK

# Up to this dimension the product is bound by memory, so it is checked while still in the cache.
_NARROW = 4
_TILES = 8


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

    left, right, left_bound, right_bound = _factors(*lifts(p, q))
    result = np.empty((len(p), len(q)))
    if space.dim > _NARROW:
        with np.errstate(all="ignore"):
            np.matmul(left, right, out=result)
    tile = max(1, BLOCK // len(q))

    @np.errstate(all="ignore")
    def fill(rows: slice) -> Any:
        bound, doubtful = np.empty((tile, len(q))), []
        for start in range(rows.start, rows.stop, tile):
            part = slice(start, min(start + tile, rows.stop))
            if space.dim <= _NARROW:
                np.matmul(left[part], right, out=result[part])
            least = np.matmul(left_bound[part], right_bound, out=bound[: part.stop - start])
            found = np.flatnonzero(~(result[part] > least))
            if space._stable_kl and len(found) > least.size // 3:
                result[part] = divergence(p[part, None], q)
            else:
                doubtful.append(found + start * len(q))
        return np.concatenate(doubtful) if doubtful else np.empty(0, int)

    def repair(pending: list[Any]) -> None:
        i, j = np.divmod(np.concatenate(pending), len(q))
        for part in blocks(len(i), 16 * BLOCK // space.dim):
            result[i[part], j[part]] = divergence(p[i[part]], q[j[part]])
        pending.clear()

    pending: list[Any] = []
    for found in parallel_map(fill, blocks(len(p), _TILES * tile)):
        if sum(map(len, pending)) > 4 * BLOCK:
            repair(pending)
        pending.append(found)
    repair(pending)
    return result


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
