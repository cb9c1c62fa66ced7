"""Clustering by divergence: proved optima, k-means, fractional memberships and mixtures.

The scikit-learn estimators are in `dualflat.clustering.estimators`.
"""

from dualflat.clustering.exact.enumerated import enumerated_clustering
from dualflat.clustering.exact.optimal import optimal_clustering
from dualflat.clustering.fractional import FractionalClustering, fractional_clustering
from dualflat.clustering.local.kmeans import kmeans
from dualflat.clustering.mixtures.fitting import fit_mixture
from dualflat.clustering.mixtures.mixture import FittedMixture
from dualflat.clustering.result import Clustering

__all__ = [
    "Clustering",
    "FittedMixture",
    "FractionalClustering",
    "enumerated_clustering",
    "fit_mixture",
    "fractional_clustering",
    "kmeans",
    "optimal_clustering",
]
