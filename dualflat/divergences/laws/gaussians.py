"""Gaussians of any width, from their means and the Cholesky factors of their covariances."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dualflat.divergences.laws.law import Landmarks, Law, Place, Rows, drawn
from dualflat.spaces import (
    DiagonalNormal,
    Euclidean,
    FixedCovarianceNormal,
    LogNormal,
    MultivariateNormal,
    Points,
)
from dualflat.spaces.points import Array


class Gaussians(Law):
    """`mean` is (size, d). `root` is (size, d, d), or (size, d) for diagonal covariances."""

    def __init__(self, shape: tuple[int, ...], mean: Array, root: Array) -> None:
        self.shape, self.mean, self.root = shape, mean, root
        self.discrete = (False,) * mean.shape[1]
        self.pivots = root if root.ndim == 2 else np.einsum("nii->ni", root)
        with np.errstate(divide="ignore"):
            self.log_volume = np.log(self.pivots).sum(axis=1)
        self._whitening = None if root.ndim == 2 else np.linalg.inv(root)

    @staticmethod
    def of(points: Points) -> Gaussians | None:
        """The points as Gaussians, if that is what they are."""
        space = points.space
        params = points.params.reshape(points.size, len(space.names()))
        mean = params[:, list(space.location)]
        if isinstance(space, DiagonalNormal) and not isinstance(space, LogNormal):
            root = params[:, space.d :]
        elif isinstance(space, Euclidean):
            root = np.ones(mean.shape)
        elif isinstance(space, MultivariateNormal):
            root = np.linalg.cholesky(space.matrix(params[:, space.d :]))
        elif isinstance(space, FixedCovarianceNormal):
            root = np.linalg.cholesky(np.array(space.cov, dtype=float))
            root = np.broadcast_to(root, (len(mean), *root.shape))
        else:
            return None
        return Gaussians(points.shape, mean, root)

    @property
    def degenerate(self) -> NDArray[np.bool_]:
        """See `Law.degenerate`."""
        return self.log_volume == -np.inf

    def factors(self, rows: Rows | int) -> Array:
        """The Cholesky factors as matrices."""
        root = self.root[rows]
        return root if self.root.ndim == 3 else root[..., None] * np.eye(self.width)

    def squared_distance(self, rows: Rows, x: Place) -> Array:
        """The squared Mahalanobis distance from the mean."""
        rows = rows[:1] if len(rows) and (rows == rows[0]).all() else rows
        z = x.about(self.mean[rows])
        if self._whitening is None:
            z /= self.root[rows]
        elif len(rows) == 1:
            z = z @ self._whitening[rows[0]].T
        else:
            z = (z.swapaxes(0, 1) @ self._whitening[rows].mT).swapaxes(0, 1)
        return np.square(z[..., 0]) if self.width == 1 else np.einsum("...i,...i->...", z, z)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        log = np.clip(self.squared_distance(rows, x), 0, 1e300)
        log *= -0.5
        log -= self.log_volume[rows] + self.width * np.log(2 * np.pi) / 2
        return log

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        if given is None:
            return Landmarks.of(self.mean[rows, :1], 0.0, self.pivots[rows, :1])
        score = given.about(self.mean[rows, :1])[0] / self.pivots[rows, :1]
        spread = self.pivots[rows, 1:] * self._widening(score)
        return Landmarks.of(self.mean[rows, 1:], score * self.factors(rows)[:, 1, :1], spread)

    def _widening(self, score: Array) -> Array | float:
        return 1.0

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        from scipy.special import ndtri

        scores, root = ndtri(cube[:, :-1]), self.root[row]
        return drawn(scores * root if root.ndim == 1 else scores @ root.T, self.mean[row])


class Student(Gaussians):
    """A multivariate t distribution: a Gaussian divided by the root of a scaled χ²."""

    def __init__(self, mean: Array, root: Array, freedom: float) -> None:
        super().__init__((), mean, root)
        self.freedom = freedom

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        from scipy.special import betaln, gammaln

        half, extra = self.freedom / 2, self.width / 2
        constant = gammaln(extra) - betaln(half, extra) - extra * np.log(np.pi * self.freedom)
        fall = np.log1p(self.squared_distance(rows, x) / self.freedom)
        return constant - self.log_volume[0] - (half + extra) * fall

    def _widening(self, score: Array) -> Array:
        return np.hypot(1, score / np.sqrt(self.freedom + 1))

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        from scipy.special import chdtri

        base, offset = super().draw(row, cube)
        return Place(base, offset * np.sqrt(self.freedom / chdtri(self.freedom, cube[:, -1:])))
