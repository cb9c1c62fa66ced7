"""Guesses at a lower hull, by Qhull or by sorting. Nothing here checks them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices
from dualflat.polyhedral.hull.mesh import Mesh
from dualflat.runtime.threads import interruptible


def proposals(values: Floats) -> Iterator[Mesh | None]:
    """Meshes to try in turn. Each simplex has its vertices in falling order."""
    if values.shape[1] == 2:  # On a line, every row is usually a vertex.
        ring, places = np.append(np.argsort(values[:, 0]), INFINITE), np.arange(len(values) + 1)
        sides = [np.roll(places, -1), np.roll(places, 1)]
        yield _falling(np.array([ring, ring[sides[0]]]), np.array(sides))
    yield qhull_mesh(values)
    if values.shape[1] == 3:  # Merged facets come back cut up, with a volume only in the plane.
        yield qhull_mesh(values, merging=True)


def qhull_mesh(values: Floats, *, merging: bool = False) -> Mesh | None:
    """Qhull's lower hull, or None if it gives up.

    Without `merging` of nearly coplanar facets it is quicker, but gives up on many ties.
    """
    from scipy.spatial import ConvexHull, QhullError

    count, width = values.shape
    # Q5 drops a check of Qhull's own. Q7 works depth first, which keeps a large hull in the cache.
    options = "Q5 Pp" + " Q0" * (not merging) + " Q7" * (width <= 4 and count > 30_000)
    try:
        points = _bounded(values, 2.0**-28 if merging else 2.0**-36)
        build = partial(ConvexHull, points, qhull_options=options)
        hull = interruptible(build) if count * 5**width > 5e6 else build()
    except (QhullError, FloatingPointError, np.linalg.LinAlgError):
        return None
    if hull.neighbors.min() < 0 or (merging and not _fit_together(hull.simplices, hull.neighbors)):
        return None
    return _falling(hull.simplices.T - 1, hull.neighbors.T)


def _falling(simplices: Indices, adjacent: Indices) -> Mesh:
    """Sort simplices, one a column. Exchanging long rows is far quicker than sorting short ones."""
    packed = simplices.astype(np.int64, order="C") << 32
    packed |= adjacent
    for turn in range(len(packed)):
        left, right = packed[turn % 2 : -1 : 2], packed[turn % 2 + 1 :: 2]
        left[:], right[:] = np.maximum(left, right), np.minimum(left, right)
    return Mesh((packed >> 32).T, (packed & 0xFFFFFFFF).T)


@np.errstate(all="raise", under="ignore")
def _bounded(values: Floats, overshoot: float) -> Floats:
    """A well-conditioned projective image of the rows, after a first point for INFINITE.

    That point lies a little past infinity. From there, it is not coplanar with the rows on a
    straight stretch of the boundary.
    """
    columns = values.T.copy()
    columns -= columns.sum(axis=1, keepdims=True) / len(values)
    columns /= np.abs(columns).max(axis=1, keepdims=True) + 1e-300
    slopes = _orthonormal(columns[:-1])
    heights = columns[-1] - (slopes @ columns[-1]) @ slopes
    heights -= heights.min()
    weights = 1 / (1 + heights / max(heights.max(), ROUNDING))
    points = np.zeros((len(values) + 1, len(columns)))
    points[1:, :-1] = (slopes * (weights / np.abs(slopes).max())).T
    points[1:, -1], points[0, -1] = weights, -overshoot
    return points


def _fit_together(simplices: Indices, adjacent: Indices) -> bool:
    """Whether each neighbour shares just the side that it should. After merging, some may not."""
    shared = (simplices[adjacent].T[:, :, None] == simplices.T).any(axis=0)
    return bool((shared != np.eye(len(shared), dtype=bool)[..., None]).all())


def _orthonormal(vectors: Floats) -> Floats:
    """An orthonormal basis for a few long vectors."""
    from scipy.linalg import lapack  # NumPy's QR spends most of its time on checks.

    factors, scales = lapack.dgeqrf(vectors.T)[:2]
    return lapack.dorgqr(factors, scales)[0].T
