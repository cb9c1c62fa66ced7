"""Mixtures of one family, fitted to raw observations by EM."""

from dualflat.clustering.mixtures.fitting import fit_mixture
from dualflat.clustering.mixtures.mixture import FittedMixture

__all__ = ["FittedMixture", "fit_mixture"]
