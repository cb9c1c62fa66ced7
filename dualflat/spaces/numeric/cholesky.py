"""KL between normals with full covariance, from Cholesky factors."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.spaces.numeric import stable
from dualflat.spaces.numeric.arithmetic import ROUNDING


def normal_kl(shift: Any, first: Any, second: Any) -> tuple[Any, Any]:
    """KL, and a bound on its error, for means `shift` (d, ...) apart and covariances (d, d, ...).

    With the covariances PPᵀ and QQᵀ it is half the squares of Q⁻¹ shift and of Q⁻¹P below the
    diagonal, and the KL of the two diagonals.
    """
    (p, p_inverse), (q, q_inverse) = _factors(first), _factors(second)
    diagonal = np.arange(len(p))
    below = _product(q_inverse, p)
    below[diagonal, diagonal] = 0
    squares = np.einsum("ij...,ij...->...", below, below)
    squares += np.square(_applied(q_inverse, shift)).sum(axis=0)
    value = squares / 2 + stable.normal_kl(0, *(x[diagonal, diagonal] for x in (p, q))).sum(axis=0)

    def condition(cov: Any, inverse: Any) -> Any:
        return np.square(_applied(np.abs(inverse), np.sqrt(cov[diagonal, diagonal]))).sum(axis=0)

    # Rounding moves each whitened covariance by at most `blur`, and KL's slope in them is at most
    # √(4 KL) + 4 KL. Errors in a sum of d terms are taken to grow as √d.
    blur = condition(first, p_inverse) / 2 + 3 * condition(second, q_inverse)
    blur *= np.sqrt(len(p) + 1) * ROUNDING
    return value, blur * (np.sqrt(4 * value) + 4 * value + blur)


def _factors(cov: Any) -> tuple[Any, Any]:
    """Lower Cholesky factors (d, d, ...) and their inverses, NaN where there are none."""
    d = len(cov)
    if cov[0, 0].size < 4 * d:
        return _one_by_one(cov)
    lower, inverse = np.zeros(cov.shape), np.zeros(cov.shape)
    for k in range(d):
        column = cov[k:, k] - _applied(lower[k:, :k], lower[k, :k])
        inverse[k, k] = scale = 1 / np.sqrt(column[0])
        lower[k:, k] = column * scale
        inverse[k, :k] = _applied(inverse[:k, :k].swapaxes(0, 1), lower[k, :k]) * -scale
    return lower, inverse


def _one_by_one(cov: Any) -> tuple[Any, Any]:
    """The same from LAPACK, which is faster for a few large matrices."""
    from scipy.linalg import lapack

    lower, inverse = np.full((2, *cov.shape[::-1]), np.nan)
    for index in np.ndindex(lower.shape[:-2]):
        root, failed = lapack.dpotrf(cov.T[index], lower=True)
        if not failed:
            lower[index], inverse[index] = root.T, lapack.dtrtri(root, lower=True)[0].T
    return lower.T, inverse.T


def _applied(matrices: Any, vectors: Any) -> Any:
    return np.einsum("ij...,j...->i...", matrices, vectors)


def _product(a: Any, b: Any) -> Any:
    """Products of lower triangular matrices (d, d, ...)."""
    result = np.zeros(np.broadcast_shapes(a.shape, b.shape))
    if result[0, 0].size < 4 * len(a):
        return (b.T @ a.T).T
    for k in range(len(a)):
        result[k, : k + 1] = _applied(b[: k + 1, : k + 1].swapaxes(0, 1), a[k, : k + 1])
    return result
