"""k-means and the exact solver as scikit-learn estimators. They need the extra "sklearn"."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.exact.optimal import optimal_clustering
from dualflat.clustering.local.kmeans import STEPS, kmeans
from dualflat.clustering.result import Clustering
from dualflat.clustering.sample import Labels, distinct
from dualflat.geometry.kinds import facing, weighted
from dualflat.runtime.errors import InputError, import_extra, whole_number
from dualflat.spaces import Euclidean, Points, Space, divergence_matrix
from dualflat.spaces.points import Array

if TYPE_CHECKING:
    from sklearn import base, exceptions
    from sklearn.utils import validation
else:
    base = import_extra("sklearn.base", "sklearn")
    exceptions = import_extra("sklearn.exceptions", "sklearn")
    validation = import_extra("sklearn.utils.validation", "sklearn")

__all__ = ["BregmanKMeans", "OptimalClustering"]


class _Clusterer(base.ClusterMixin, base.TransformerMixin, base.BaseEstimator):
    n_clusters: int
    space: Space | None
    kind: str

    def _solve(self, points: Points, weights: Array) -> Clustering:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X, which are the parameters of points."""
        points, weights = weighted(self._points(X, reset=True), sample_weight)
        # Merging and sorting make the result the same for repeated rows as for their weights.
        rows, totals, places = distinct(points.params, weights)
        if (count := np.count_nonzero(totals)) < whole_number(self.n_clusters, "n_clusters"):
            cause = f"is {self.n_clusters}, but there are only n_samples={count} distinct points"
            raise InputError("n_clusters", cause)
        self.clustering_ = self._solve(Points(points.space, rows), totals)
        self.labels_ = self.clustering_.labels[places]
        self.cluster_centers_ = self.clustering_.centroids.params.copy()
        self.cost_ = self.clustering_.cost
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster that each row would join."""
        points = self._points(X)
        return self.clustering_.predict(points)

    def transform(self, X: ArrayLike) -> Array:
        """The divergence between each row and each centroid, shape (n, n_clusters)."""
        points = facing(self._points(X), self.kind)
        return divergence_matrix(facing(self.clustering_.centroids, self.kind), points).T

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the sum of the rows' divergences from their nearest centroids."""
        _, weights = weighted(self._points(X), sample_weight)
        return -float(weights[weights > 0] @ np.min(self.transform(X), axis=1)[weights > 0])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns of `transform`."""
        validation.check_is_fitted(self)
        return np.array([f"cluster{j}" for j in range(self.clustering_.k)], dtype=object)

    def _points(self, X: ArrayLike, reset: bool = False) -> Points:
        if not reset:
            validation.check_is_fitted(self)
        rows = validation.validate_data(self, X, reset=reset, dtype=np.float64)
        return (Euclidean(rows.shape[1]) if self.space is None else self.space).points(rows)


class BregmanKMeans(_Clusterer):
    """`dualflat.kmeans` as an estimator.

    Parameters
    ----------
    n_clusters : int
    space : Space, optional
        The rows of X are its parameters. The default is Euclidean space.
    objective, kind, restarts, steps
        As for `dualflat.kmeans`.
    random_state : int, RandomState or None

    Attributes
    ----------
    labels_ : ndarray, shape (n,)
    cluster_centers_ : ndarray, shape (n_clusters, parameters)
    cost_ : float
        In Euclidean space it is half of scikit-learn's inertia.
    clustering_ : Clustering
        The full result, for the distinct rows in sorted order.

    Examples
    --------
    >>> BregmanKMeans(2, space=dualflat.Poisson()).fit([[0], [2], [20], [30]]).cluster_centers_
    array([[ 1.], [25.]])
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        space: Space | None = None,
        objective: str = "sum",
        kind: str = "dual",
        restarts: int | None = None,
        steps: int = STEPS,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.space, self.objective, self.kind = n_clusters, space, objective, kind
        self.restarts, self.steps, self.random_state = restarts, steps, random_state

    def _solve(self, points: Points, weights: Array) -> Clustering:
        options = self.get_params(deep=False)
        k, seed, _ = map(options.pop, ("n_clusters", "random_state", "space"))
        return kmeans(points, k, seed, weights=weights, **options)


class OptimalClustering(_Clusterer):
    """`dualflat.optimal_clustering` as an estimator.

    It has the attributes of `BregmanKMeans`. A fit that ends without a proof gives a
    ``ConvergenceWarning``, and ``clustering_.gap`` tells how far it got.

    Parameters
    ----------
    n_clusters : int
    space : Space, optional
        The rows of X are its parameters. The default is Euclidean space.
    objective, kind
        As for `dualflat.optimal_clustering`.
    time_limit : float or None
        Seconds. Pipelines fit many times and unattended, so there is a limit by default.

    Examples
    --------
    >>> model = OptimalClustering(2).fit([[0, 0], [0, 1], [4, 0], [4, 1]])
    >>> model.labels_, model.clustering_.optimal
    (array([0, 0, 1, 1]), True)
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        space: Space | None = None,
        objective: str = "sum",
        kind: str = "dual",
        time_limit: float | None = 10.0,
    ) -> None:
        self.n_clusters, self.space, self.objective, self.kind = n_clusters, space, objective, kind
        self.time_limit = time_limit

    def _solve(self, points: Points, weights: Array) -> Clustering:
        result = optimal_clustering(
            points,
            self.n_clusters,
            self.objective,
            self.time_limit,
            weights=weights,
            kind=self.kind,
        )
        if not result.optimal:
            warnings.warn(str(result), exceptions.ConvergenceWarning, stacklevel=3)
        return result
