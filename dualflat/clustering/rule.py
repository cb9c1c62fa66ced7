"""The assignment rule of Problem 2: each point lies where its sum of divergences is least."""

from __future__ import annotations

import numpy as np

from dualflat.clustering.sample import Labels, Sample
from dualflat.spaces import Points, divergence_matrix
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


def jeffreys(p: Points, q: Points) -> Array:
    """The matrix of D(p‖q) + D(q‖p), which is (θₚ − θ_q)·(ηₚ − η_q)."""
    return divergence_matrix(p, q) + divergence_matrix(p.dual, q.dual)
