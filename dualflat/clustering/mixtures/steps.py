"""One step of EM: on the sufficient statistics in floats, or on the family's own accurate forms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dualflat.clustering.local.lloyd import tangents
from dualflat.clustering.mixtures.mixture import log_joint, posterior
from dualflat.runtime.errors import InputError
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# The rounding in a log density that is too small to matter.
_NOISE = 1e-11


class CollapseError(Exception):
    """A component has shrunk onto too few observations, where the likelihood has no maximum."""


class Estimate(NamedTuple):
    """A mixture on its way, and the mean log-likelihood of the one before it."""

    components: Points
    proportions: Array
    score: float


class Steps:
    """EM for checked observations (n, width) with weights that sum to 1."""

    def __init__(self, space: Space, rows: Array, weights: Array) -> None:
        self.space, self.rows, self.weights = space, rows, weights
        self._statistics = np.vstack([space.density.sufficient(rows).T, np.ones(len(rows))])
        # The mean of the carrier C(x), which every component shares.
        overall = space.fit(rows, weights=weights)
        own = weights @ log_joint(overall[None], np.ones(1), rows)[0]
        sums = self._statistics @ weights
        with np.errstate(all="ignore"):
            terms = tangents(space, overall.eta[None])[0] * sums
        self._carrier = own - terms.sum()
        self._on_lift = ROUNDING * np.abs(terms).sum() < _NOISE

    def __call__(self, estimate: Estimate) -> Estimate:
        """The next estimate."""
        return (self._on_lift and self._quickly(estimate)) or self.accurately(estimate)

    def accurately(self, estimate: Estimate) -> Estimate:
        """The next estimate, with all its digits wherever the data lie."""
        log_density, shares = posterior(log_joint(*estimate[:2], self.rows))
        return self.maximise(shares)._replace(score=float(self.weights @ log_density))

    def maximise(self, shares: Array) -> Estimate:
        """The best mixture for given responsibilities (k, n)."""
        shares = shares * self.weights
        try:
            fits = Points.concatenate([self.space.fit(self.rows, weights=row) for row in shares])
        except InputError:
            raise CollapseError from None
        if not np.isfinite(fits.phi).all() or _is_singular(fits):
            raise CollapseError
        return Estimate(fits, shares.sum(axis=1), -np.inf)

    @np.errstate(all="ignore")
    def _quickly(self, estimate: Estimate) -> Estimate | None:
        """The next estimate from matrix products, or None if their rounding would matter."""
        functions = tangents(self.space, estimate.components.eta)
        functions[:, -1] += np.log(estimate.proportions)

        def add_up(block: slice) -> tuple[float, Array]:
            statistics, weights = self._statistics[:, block], self.weights[block]
            log_density, shares = posterior(functions @ statistics)
            return np.einsum("n,n->", weights, log_density), shares @ (statistics * weights).T

        parts = parallel_map(add_up, blocks(len(self.rows), BLOCK // len(functions)))
        score, sums = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        means = sums[:, :-1] / sums[:, -1:]
        theta = tangents(self.space, means)[:, :-1]
        if not (ROUNDING * np.vecdot(np.abs(theta), np.abs(means)) < _NOISE).all():
            return None
        return Estimate(Points(self.space, means, "eta"), sums[:, -1], score + self._carrier)


def _is_singular(fits: Points) -> bool:
    """Whether only rounding keeps a continuous component off the edge, as for a flat covariance."""
    if any(fits.space.density.discrete):
        return False
    centred = fits.shifted(-fits.params[:, list(fits.space.location)])
    return not (ROUNDING * np.vecdot(np.abs(centred.theta), np.abs(centred.eta)) < 1e-3).all()
