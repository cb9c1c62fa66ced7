"""The assignment rule of Problem 2: each point lies where its sum of divergences is least."""

from __future__ import annotations

import numpy as np

from dualflat.clustering.sample import Labels, Sample
from dualflat.spaces import Points, divergence_matrix
from dualflat.spaces.numeric.arithmetic import ROUNDING
from dualflat.spaces.points import Array


class Rule:
    """Σ w (D(x‖y) + D(y‖x)) over the members y of each of k clusters, for any points x.

    With the mass m and the means θ̄ and η̄ of a cluster S, the sum is

        m (θₓ − θ̄)·(ηₓ − η̄) + cost(S)/m,

    which is affine in (θ, η, θ·η). Lemma 1 turns each half of it into a divergence from a centroid
    and a spread, and in that form nothing cancels.
    """

    def __init__(self, sample: Sample, labels: Labels, k: int) -> None:
        self.masses = np.bincount(labels, sample.weights, k)[:, None]
        self.mean_eta, dual_spreads = sample.summarise(labels, k)
        self.mean_theta, primal_spreads = sample.dual.summarise(labels, k)
        self.spreads = (dual_spreads + primal_spreads)[:, None]

    def __call__(self, points: Points) -> Array:
        """The sums, shape (k, n)."""
        towards = divergence_matrix(self.mean_eta.dual, points.dual)
        away = divergence_matrix(self.mean_theta.dual, points)
        return self.masses * (towards + away) + self.spreads


class PairLift:
    """The lift (θ, η, θ·η, 1) in floats. D(x‖y) + D(y‖x) is ``rows[x] @ form @ rows[y]``.

    `noise` bounds the rounding in a clustering's cost. It is infinite if a point is on an edge.
    """

    @np.errstate(all="ignore")
    def __init__(self, sample: Sample) -> None:
        weights, d = sample.weights, sample.points.space.dim
        given = np.hstack([sample.centred.theta, sample.centred.eta])
        centred = given - np.average(given, axis=0, weights=weights)
        product = np.vecdot(centred[:, :d], centred[:, d:])
        self.rows = np.column_stack([centred, product, np.ones(len(sample))])
        partners = np.r_[d : 2 * d, :d, 2 * d + 1, 2 * d]
        self.form = np.eye(2 * d + 2)[partners] * np.r_[-np.ones(2 * d), 1, 1]

        sizes = np.sqrt(weights @ np.column_stack([given, self.rows[:, -2:]]) ** 2)
        size = sizes @ np.sqrt(weights @ self.rows**2)[partners]
        self.noise = 8 * ROUNDING * weights.sum() * size if np.isfinite(size) else np.inf


def jeffreys(p: Points, q: Points) -> Array:
    """The matrix of D(p‖q) + D(q‖p), which is (θₚ − θ_q)·(ηₚ − η_q)."""
    return divergence_matrix(p, q) + divergence_matrix(p.dual, q.dual)
