"""f-divergences between distributions, and their invariance under maps."""

from dualflat.divergences.dispatch import f_divergence, pairwise, resolve
from dualflat.divergences.invariance import Counterexample, Invariance, check_invariance
from dualflat.divergences.kinds import NAMES
from dualflat.divergences.measures import entropy_difference, integral_measure, l2_distance
from dualflat.divergences.pushing import Pushforward, pushforward
from dualflat.divergences.reading import Mixture
from dualflat.divergences.result import AccuracyError, Result

__all__ = [
    "NAMES",
    "AccuracyError",
    "Counterexample",
    "Invariance",
    "Mixture",
    "Pushforward",
    "Result",
    "check_invariance",
    "entropy_difference",
    "f_divergence",
    "integral_measure",
    "l2_distance",
    "pairwise",
    "pushforward",
    "resolve",
]
