"""A scikit-learn transformer for structures, and four classifiers. From the "sklearn" extra."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

from dualflat.runtime.errors import InputError, import_extra, one_of, whole_number
from dualflat.structures.hmm import PRIOR, STATES, STEPS, train_hmms
from dualflat.structures.sequences import edge_vectors

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone  # noqa: E402
from sklearn.naive_bayes import GaussianNB  # noqa: E402
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid  # noqa: E402
from sklearn.utils import check_random_state, multiclass, validation  # noqa: E402

__all__ = ["RandomDiscriminants", "StructureTransformer", "classifier"]

_FLOATS = [np.float64, np.float32]


class StructureTransformer(TransformerMixin, BaseEstimator):
    """Turn sequences of frames, of any lengths, into the edge vectors of their structures.

    It learns nothing: each row depends on its own sequence alone.

    Parameters
    ----------
    divergence, states, stream_width, prior, steps
        As in `sequence_structure`.
    options : dict, optional
        Further options of the divergence, such as ``{"alpha": 0.3}``.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> t = np.linspace(0, 1, 30)
    >>> model = make_pipeline(StructureTransformer(states=5), classifier("nearest_mean"))
    >>> model = model.fit([t, t**1.2, np.sin(3 * t), t - t * t], ["ramp", "ramp", "arch", "arch"])
    >>> model.predict([1000 - 70 * np.sin(np.linspace(0, 3, 55))])
    array(['arch'], dtype='<U4')
    """

    def __init__(
        self,
        divergence: Any = "bhattacharyya",
        *,
        states: int = STATES,
        stream_width: int = 1,
        prior: float = PRIOR,
        steps: int = STEPS,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.divergence, self.states, self.stream_width = divergence, states, stream_width
        self.prior, self.steps, self.options = prior, steps, options

    def fit(self, X: Iterable[ArrayLike], y: ArrayLike | None = None) -> Self:
        """Do nothing."""
        return self

    def transform(self, X: Iterable[ArrayLike]) -> NDArray[np.floating]:
        """The (sequences, edges) array, from sequences each of shape (frames, features)."""
        models = train_hmms(X, self.states, self.prior, self.steps)
        return edge_vectors(models, self.divergence, self.stream_width, **self.options or {})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = True
        return tags


class RandomDiscriminants(ClassifierMixin, BaseEstimator):
    """An RDSA-style classifier: linear discriminant analysis on random subsets of the edges.

    The subsets' scores are added, which gives one linear function a class. Classes count as
    equally likely.

    Parameters
    ----------
    subsets, edges : int
        How many subsets, and how many edges in each. With no more edges than that in all, this is
        one analysis of them all.
    shrinkage : float
        The weight of its own diagonal in the covariance within classes; above 0 and at most 1.
    random_state : int, RandomState or None
        The seed of the subsets.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    origin_ : ndarray, shape (features,)
    coef_, intercept_ : ndarray, shapes (classes, features) and (classes,)
        The scores of x are ``coef_ @ (x - origin_) + intercept_``.

    Examples
    --------
    >>> RandomDiscriminants().fit([[0, 1], [1, 1], [5, 0], [6, 1]], list("aabb")).predict([[4, 1]])
    array(['b'], dtype='<U1')
    """

    classes_: NDArray[Any]
    origin_: NDArray[np.floating]
    coef_: NDArray[np.float64]
    intercept_: NDArray[np.float64]

    def __init__(
        self, subsets: int = 20, edges: int = 700, *, shrinkage: float = 0.1, random_state: Any = 0
    ) -> None:
        self.subsets, self.edges = subsets, edges
        self.shrinkage, self.random_state = shrinkage, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from edge vectors of shape (samples, features) and their classes."""
        if not (isinstance(self.shrinkage, Real) and 0 < float(self.shrinkage) <= 1):
            raise InputError("shrinkage", f"must lie in (0, 1], but is {self.shrinkage!r}")
        data, y = validation.validate_data(self, X, y, dtype=_FLOATS)
        multiclass.check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.origin_ = data[0].copy()  # Unlike the mean, it leaves a constant feature exactly zero.
        means, residuals, scale = _standardised_classes(data - self.origin_, classes)
        weights = np.zeros(means.shape)
        for subset in self._draw_subsets(len(scale)):
            weights[subset] += _discriminants(means[subset], residuals[subset], self.shrinkage)
        self.coef_, self.intercept_ = weights.T / scale, -(weights * means).sum(axis=0) / 2
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The (samples, classes) scores; for two classes, the second's less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the highest score, for each sample."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: ArrayLike) -> NDArray[np.float64]:
        validation.check_is_fitted(self)
        data = validation.validate_data(self, X, dtype=_FLOATS, reset=False) - self.origin_
        return data @ self.coef_.T.astype(data.dtype) + self.intercept_

    def _draw_subsets(self, features: int) -> list[NDArray[np.intp]]:
        count, size = whole_number(self.subsets, "subsets"), whole_number(self.edges, "edges")
        rng = check_random_state(self.random_state)
        return [rng.permutation(features)[:size] for _ in range(count if size < features else 1)]


def _standardised_classes(
    data: NDArray[np.floating], classes: NDArray[np.intp]
) -> tuple[NDArray[np.floating], NDArray[np.floating], NDArray[np.floating]]:
    """Class means and residuals, one feature a row, in units of its deviation within classes."""
    shares = (1 / np.bincount(classes)[classes]).astype(data.dtype)
    means = sparse.csr_array((shares, (classes, np.arange(len(data))))) @ data
    data -= means[classes]
    within = np.einsum("ij,ij->j", data, data) / len(data)
    # The floor serves a feature that varies only between classes, or not at all.
    scale = np.sqrt(np.maximum(within, 1e-6 * means.var(axis=0)))
    # With one example a class there are no deviations, and the nearest mean is all that is left.
    scale[(scale == 0) | (len(means) == len(data))] = 1
    data /= scale
    return (means / scale).T, np.ascontiguousarray(data.T), scale


def _discriminants(
    means: NDArray[np.floating], residuals: NDArray[np.floating], shrinkage: float
) -> NDArray[np.floating]:
    """Σ⁻¹μ for each class. scikit-learn would form a covariance for each class on the way."""
    edges, samples = residuals.shape
    weight = (1 - shrinkage) / samples
    if 2 * samples < edges:  # Woodbury's identity leaves a system of the smaller size.
        diagonal = 1 - weight * np.square(residuals).sum(axis=1, keepdims=True)
        scaled = weight * residuals / diagonal
        inner = np.eye(samples) + scaled.T @ residuals
        return (means - residuals @ np.linalg.solve(inner, scaled.T @ means)) / diagonal
    # NumPy and SciPy each bring a BLAS, and their idle threads hinder each other: keep to one.
    covariance = linalg.get_blas_funcs("syrk", [residuals])(weight, residuals.T, trans=1)
    np.fill_diagonal(covariance, 1)
    return linalg.cho_solve(linalg.cho_factor(covariance, overwrite_a=True), means)


class NearestMean(NearestCentroid):
    """``NearestCentroid``, without its warning when each class has only one example."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Average each class."""
        with np.errstate(invalid="ignore"):  # In a spread that the distances do not use.
            return super().fit(X, y)


_CLASSIFIERS = {
    "nearest_neighbor": KNeighborsClassifier(1),
    "nearest_mean": NearestMean(),
    "gaussian": GaussianNB(),
    "rdsa": RandomDiscriminants(),
}


def classifier(name: str) -> Any:
    """A new scikit-learn classifier of one of the four kinds that Qiao and Minematsu compare.

    Parameters
    ----------
    name : {"nearest_neighbor", "nearest_mean", "gaussian", "rdsa"}
        The first two use the Euclidean distance, and the third a diagonal Gaussian for each
        class. The last is `RandomDiscriminants`.

    Examples
    --------
    >>> classifier("nearest_neighbor")
    KNeighborsClassifier(n_neighbors=1)
    """
    one_of(name, tuple(_CLASSIFIERS), "name")
    return clone(_CLASSIFIERS[name])
