"""All divergences between two lists of points: one matrix product, then the entries that cancel."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces.bregman.doubled import centred_lifts, doubled_divergence
from dualflat.spaces.bregman.lifts import TOLERANCE, Lift, lifts
from dualflat.spaces.bregman.pairs import divergence
from dualflat.spaces.points import Array, Points, common_space
from dualflat.spaces.tracing import BLOCK

# Up to this dimension the product is bound by memory, so it is checked while still in the cache.
_NARROW = 4
_TILES = 32
_WORTH_THREADS = 2**23
# The rows and columns that are tried, to tell whether most entries cancel.
_SAMPLE = 16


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
    left, right, left_bound, right_bound = factors = _factors(a, b)
    if not space._stable_kl and (pair := _cluster(*factors)):
        left, right, left_bound, right_bound = _factors(*centred_lifts(p, q, *pair))
    result = np.empty((len(p), len(q)))
    if space.dim > _NARROW:
        with np.errstate(all="ignore"):
            np.matmul(left, right, out=result)

    def suspects(rows: slice, enough: Any) -> Any:
        """Fill some rows, and give the flat indices of the entries that may have cancelled."""
        part = result[rows]
        if space.dim <= _NARROW:
            np.matmul(left[rows], right, out=part)
        if clashes:
            part[clashes[0][rows] @ clashes[1] > 0] = np.inf
        # A bound for each column clears most of a tile. Failing that, each entry gets its own.
        found = (~(part > enough)).ravel().nonzero()[0]
        if len(found) > part.size // 64:
            found = np.flatnonzero(~(part > left_bound[rows] @ right_bound))
        if space._stable_kl and len(found) > part.size // 3:
            part[...], found = divergence(p[rows, None], q), found[:0]
        return found + rows.start * len(q)

    @np.errstate(all="ignore")
    def fill(tiles: list[slice]) -> None:
        np.setbufsize(256)  # Longer buffers make NumPy copy the operands that it broadcasts.
        bounds = left_bound[tiles[0].start : tiles[-1].stop].T.copy()
        enough = bounds.max(axis=1) @ right_bound
        enough = enough if len(q) >= 256 else enough.max()
        found = np.concatenate([suspects(rows, enough) for rows in tiles])
        i, j = np.divmod(found, len(q))
        least = np.einsum("ij,ji->i", left_bound.take(i, axis=0), right_bound.take(j, axis=1))
        if (doubtful := ~(result.take(found) > least)).any():
            result.put(found[doubtful], _again(p, q, i[doubtful], j[doubtful]))

    tiles = blocks(len(p), 2 * BLOCK // len(q))
    batches = [tiles[part] for part in blocks(len(tiles), _TILES)]
    if result.size > _WORTH_THREADS:
        parallel_for(fill, batches)
    else:
        for batch in batches:
            fill(batch)
    return result


@np.errstate(all="ignore")
def _cluster(left: Array, right: Array, left_bound: Array, right_bound: Array) -> Any:
    """A row and a column in a tight cluster, if that is worth lifting every point in balls."""
    n, m = len(left), right.shape[1]
    i, j = (np.linspace(0, size - 1, _SAMPLE).astype(int) for size in (n, m))
    cancels = np.abs(left[i] @ right[:, j]) < left_bound[i] @ right_bound[:, j]
    # The diagonal of points against themselves says nothing.
    if (cancels.sum() - _SAMPLE) * n * m < 10 * (n + m) * cancels.size:
        return None
    row = cancels.sum(axis=1).argmax()
    return i[row], j[cancels[row].argmax()]


def _again(p: Points, q: Points, i: Any, j: Any) -> Array:
    """The entries (i, j) that the product could not vouch for."""
    # A lift in balls pays once it serves many entries.
    doubled = not p.space._stable_kl and len(i) > 10 * (np.ptp(i) + len(q))
    result = doubled_divergence(p, q, i, j) if doubled else np.full(len(i), np.nan)
    left = np.flatnonzero(np.isnan(result))
    for part in blocks(len(left), 16 * BLOCK // p.space.dim):
        result[left[part]] = divergence(p[i[left[part]]], q[j[left[part]]])
    return result


def _take_out_zeros(a: Lift, b: Lift, p: Points, q: Points) -> tuple[Any, Any] | None:
    """Replace each log 0 in the lifts by 0, and give two factors that find where D is infinite.

    That is wherever a log 0 meets a coordinate that is not 0 itself.
    """
    for logs, other, points, order in ((a, b, p, 1), (b, a, q, -1)):
        zeros = np.isneginf(logs.vector)
        if zeros.any() and p.coords == q.coords == "params" and (other.vector >= 0).all():
            zeros &= np.isfinite(logs.height) & ~points.interior
            logs.vector[zeros] = logs.vector_error[zeros] = 0
            left, right = (zeros, other.vector > 0)[::order]
            return left.T.astype(np.float32), right.astype(np.float32)
    return None


@np.errstate(all="ignore")
def _factors(p: Lift, q: Lift) -> tuple[Array, Array, Array, Array]:
    """Two factors of the matrix, and two of the least value that each entry can be trusted at."""
    sizes = [p.vector, p.vector_error, q.vector_error, q.vector]
    if len(p.vector) > _NARROW:
        # Cauchy–Schwarz keeps the bound's rank low. It is tight once the axes are balanced.
        spread = [np.abs(x).mean(axis=1, where=np.isfinite(x)) + 1e-150 for x in sizes[::3]]
        scale = np.nan_to_num(np.sqrt(spread[1] / spread[0]), nan=1.0)[:, None]
        scaled = [x * scale for x in sizes[:2]] + [x / scale for x in sizes[2:]]
        sizes = [np.sqrt(np.einsum("ij,ij->j", x, x)) for x in scaled]
    p_ones, q_ones = np.ones(len(p.height)), np.ones(len(q.height))
    return (
        np.vstack([-p.vector, p.height, p_ones]).T.copy(),
        np.vstack([q.vector, q_ones, q.height]),
        np.abs(np.vstack([*sizes[:2], p.height_error, p_ones]).T, order="C") / TOLERANCE,
        np.abs(np.vstack([*sizes[2:], q_ones, q.height_error])),
    )
