"""f-divergences between distributions, and their invariance under maps."""

from dualflat.divergences.dispatch import f_divergence, pairwise, resolve
from dualflat.divergences.kinds import NAMES

__all__ = ["NAMES", "f_divergence", "pairwise", "resolve"]
