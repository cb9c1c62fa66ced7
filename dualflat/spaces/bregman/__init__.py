"""The divergence, pair by pair or as a matrix, by the cheapest way that keeps ten digits."""

from dualflat.spaces.bregman.lifts import TOLERANCE
from dualflat.spaces.bregman.matrix import divergence_matrix
from dualflat.spaces.bregman.pairs import broadcast_shape, by_blocks, divergence, kl

__all__ = ["TOLERANCE", "broadcast_shape", "by_blocks", "divergence", "divergence_matrix", "kl"]
