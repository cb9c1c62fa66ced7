"""Baum–Welch for a left-to-right chain of diagonal Gaussians, with a MAP update.

The features are standardised, so the prior of every state is N(0, 1). A path starts in the first
state, stays or moves on by one at each frame, and leaves the last state after the last frame.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.compiler import kernel

Array = NDArray[np.float64]

# exp(-37) is below the rounding error of 1.
_NEGLIGIBLE = 37.0
# BLAS starts threads for larger products, and on a busy machine they cost fifty times the work.
_SMALL_PRODUCT = 2**17


def standardised(frames: Array) -> tuple[Array, Array, Array]:
    """The standard scores of the frames, and each feature's mean and standard deviation."""
    # The first frame and the range come off first, so that a constant gives exactly zero and no
    # square overflows.
    scores = frames - frames[0]
    reach = np.abs(scores).max(axis=0)
    scores /= reach + (constant := reach == 0)
    scores -= (mean := scores.sum(axis=0) / len(frames))
    deviation = np.sqrt(np.einsum("ij,ij->j", scores, scores) / len(frames))
    return scores / (deviation + constant), frames[0] + reach * mean, reach * deviation


def start(scores: Array, constant: NDArray[np.bool_], states: int) -> tuple[Array, Array]:
    """The `statistics` of the frames, and their `sums` in equal parts."""
    if (count := len(scores)) < states:  # Repeating frames would give identical states.
        places = np.linspace(0, count - 1, states)
        scores = np.column_stack([np.interp(places, np.arange(count), x) for x in scores.T])
    # A constant feature passes for N(0, 1) in every state, and so favours none.
    statistics = np.concatenate([scores, scores**2 + constant, np.ones((len(scores), 1))], axis=1)
    return statistics, np.add.reduceat(statistics, np.arange(states) * len(scores) // states)


@kernel
def improve(statistics: Array, sums: Array, prior: float) -> None:
    """Replace `sums` by their expectation under the model that they give.

    `statistics` holds (x, x², 1) for each frame, and `sums` the total of those in each state.
    """
    mean, variance = maximise(sums, prior)
    coefficients = _log_density_coefficients(mean, variance)
    table = np.empty((len(statistics), len(sums)))
    rows = max(_SMALL_PRODUCT // sums.size, 16)
    for t in range(0, len(table), rows):
        np.dot(statistics[t : t + rows], coefficients, table[t : t + rows])
    _forward(table, sums[:, -1])
    _backward(table)
    sums.fill(0)
    for t in range(0, len(table), rows):
        sums += np.dot(table[t : t + rows].T, statistics[t : t + rows])


@kernel
def maximise(sums: Array, prior: float) -> tuple[Array, Array]:
    """Each state's MAP mean and variance: the mean in η of its frames and `prior` of N(0, 1)."""
    features = sums.shape[1] // 2
    weight = sums[:, -1:] + prior
    mean = sums[:, :features] / weight
    return mean, (sums[:, features:-1] + prior) / weight - mean * mean


@kernel
def _log_density_coefficients(mean: Array, variance: Array) -> Array:
    """A column for each state, whose product with (x, x², 1) is its log density plus a constant."""
    states, features = mean.shape
    coefficients = np.zeros((2 * features + 1, states))
    for j in range(states):
        for k in range(features):
            m, precision = mean[j, k], 1 / variance[j, k]
            coefficients[k, j] = m * precision
            coefficients[features + k, j] = -precision / 2
            coefficients[-1, j] += (math.log(precision) - m * m * precision) / 2
    return coefficients


@kernel
def _forward(table: Array, durations: Array) -> None:
    """Turn log densities into the chance that a path at (frame, state) has just entered it.

    Only this pass needs logarithms. Rescaling instead would lose the paths that reach the last
    state whenever those that lag behind are far likelier.
    """
    frames, states = table.shape
    stay, move, alpha = np.empty(states), np.empty(states), np.empty(states)
    for j in range(states):
        # A state is left once and kept for its other frames; the prior adds one of each.
        stay[j] = math.log(durations[j] / (durations[j] + 2))
        move[j] = math.log(2 / (durations[j] + 2))
        alpha[j] = -math.inf
    alpha[0] = table[0, 0]
    for t in range(1, frames):
        for j in range(min(t, states - 1), max(0, states - frames + t) - 1, -1):
            entering = alpha[j - 1] + move[j - 1] if j else -math.inf
            total, chance = _add_logs(entering, alpha[j] + stay[j])
            alpha[j] = total + table[t, j]
            table[t, j] = chance


@kernel(forceinline=True)
def _add_logs(a: float, b: float) -> tuple[float, float]:
    """log(eᵃ + eᵇ), and the share of eᵃ in that sum."""
    if a - b > _NEGLIGIBLE:
        return a, 1.0
    if b - a > _NEGLIGIBLE:
        return b, 0.0
    ratio = 1 + math.exp(b - a)
    return a + math.log(ratio), 1 / ratio


@kernel
def _backward(table: Array) -> None:
    """Turn the chances of entering into the chance of each state at each frame, given them all."""
    frames, states = table.shape
    posterior = np.zeros(states)
    posterior[states - 1] = 1.0
    for t in range(frames - 1, -1, -1):
        for j in range(states):
            # Cutting off the tails keeps subnormal numbers, which are slow, out of the products.
            here = posterior[j] if posterior[j] > 1e-30 else 0.0
            entered = here * table[t, j] if t and j else 0.0
            table[t, j] = here
            posterior[j] = here - entered
            posterior[j - 1] += entered
