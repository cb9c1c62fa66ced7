"""A fitted mixture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.clustering.sample import Labels
from dualflat.runtime.errors import InputError, first_row
from dualflat.spaces import Points
from dualflat.spaces.points import Array


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """k distributions of one family, and how often each is drawn from.

    Attributes
    ----------
    components : Points, shape (k,)
        In the order of their parameters.
    proportions : ndarray, shape (k,)
    log_likelihood : float
        Of the observations that it was fitted to. It is a local maximum if the fit converged.
    stopped : {"converged", "step limit"}

    Examples
    --------
    >>> mixture = dualflat.clustering.fit_mixture(dualflat.Poisson(), [0, 1, 2, 48, 50, 52], 2)
    >>> mixture.predict([3, 40]), mixture.responsibilities([3]).round(6)
    (array([0, 1]), array([[1., 0.]]))
    >>> mixture.log_density([0]).round(4), mixture.sample(5, seed=0).shape
    (array([-1.6931]), (5,))
    """

    components: Points
    proportions: Array
    log_likelihood: float
    stopped: str

    def log_density(self, observations: ArrayLike) -> Array:
        """The log density, or log probability, of each of n observations."""
        return posterior(self._log_joint(observations))[0]

    def responsibilities(self, observations: ArrayLike) -> Array:
        """The probability that each of n observations came from each component, shape (n, k)."""
        log_density, shares = posterior(self._log_joint(observations))
        if np.isinf(log_density).any():
            cause = "has probability 0 under every component"
            raise InputError("observations", cause, first_row(np.isinf(log_density)))
        return shares.T

    def predict(self, observations: ArrayLike) -> Labels:
        """The most probable component of each of n observations."""
        return self.responsibilities(observations).argmax(axis=1)

    def sample(self, size: int, *, seed: Any = None) -> NDArray[Any]:
        """Draw `size` observations."""
        random = np.random.default_rng(seed)
        chosen = random.choice(len(self.proportions), size, p=self.proportions)
        return self.components[chosen].sample(seed=random)

    def _log_joint(self, observations: ArrayLike) -> Array:
        rows = self.components.space.density.read(observations)
        return log_joint(self.components, self.proportions, rows)


def log_joint(components: Points, proportions: Array, rows: Array) -> Array:
    """(k, n): the log of each component's proportion times its density at checked rows."""
    observations = rows[:, 0] if rows.shape[1] == 1 else rows
    return components[:, None].log_density(observations) + np.log(proportions)[:, None]


@np.errstate(all="ignore")
def posterior(table: Array) -> tuple[Array, Array]:
    """The log of each column's sum of exponentials, and each entry's share. It reuses `table`."""
    top = np.maximum(table.max(axis=0), np.finfo(float).min)
    table -= top
    totals = np.exp(table, out=table).sum(axis=0)
    table /= totals
    return top + np.log(totals), table
