"""Dually flat spaces, their points, and the divergence between them."""

from dualflat.spaces.bregman import divergence, divergence_matrix, kl
from dualflat.spaces.families.binomial import Bernoulli, Binomial
from dualflat.spaces.families.categorical import Categorical
from dualflat.spaces.families.dirichlet import Beta, Dirichlet
from dualflat.spaces.families.euclidean import Euclidean
from dualflat.spaces.families.exponential import Exponential
from dualflat.spaces.families.fixed_covariance_normal import FixedCovarianceNormal
from dualflat.spaces.families.gamma import Gamma
from dualflat.spaces.families.inverse_gaussian import InverseGaussian
from dualflat.spaces.families.log_normal import LogNormal
from dualflat.spaces.families.multinomial import Multinomial
from dualflat.spaces.families.multivariate_normal import MultivariateNormal
from dualflat.spaces.families.negative_binomial import Geometric, NegativeBinomial
from dualflat.spaces.families.normal import DiagonalNormal, Normal
from dualflat.spaces.families.poisson import Poisson
from dualflat.spaces.families.rayleigh import Rayleigh
from dualflat.spaces.families.von_mises import VonMises
from dualflat.spaces.points import Points, common_space
from dualflat.spaces.product import Product
from dualflat.spaces.space import Space

__all__ = [
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "DiagonalNormal",
    "Dirichlet",
    "Euclidean",
    "Exponential",
    "FixedCovarianceNormal",
    "Gamma",
    "Geometric",
    "InverseGaussian",
    "LogNormal",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Points",
    "Poisson",
    "Product",
    "Rayleigh",
    "Space",
    "VonMises",
    "common_space",
    "divergence",
    "divergence_matrix",
    "kl",
]
