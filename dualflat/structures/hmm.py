"""Cut one sequence of feature frames into a sequence of Gaussians."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from dualflat.runtime.compiler import choose
from dualflat.runtime.errors import InputError, first_row, real_array, whole_number
from dualflat.runtime.progress import progress
from dualflat.spaces import DiagonalNormal, Normal, Points
from dualflat.structures.baum_welch import Array, improve, maximise, standardised, start

# A prior of a whole frame lets a few states swallow the frames of their neighbours.
STATES, PRIOR, STEPS = 25, 0.1, 10

MOST_CELLS = 2 * 10**8  # Frames times states: the size of the table of posteriors.
_PRIORS = (1e-6, 1e6)  # Beyond these, rounding hides the prior or the frames.


@dataclass(frozen=True, eq=False, repr=False)
class HMM:
    """A left-to-right hidden Markov model of one sequence, as `train_hmm` returns it.

    Attributes
    ----------
    mu, sigma : ndarray, shape (states, features)
        Each state's mean and standard deviation, with every feature standardised over the
        sequence. In a constant feature they are 0 and 1.
    centre, scale : ndarray, shape (features,)
        The mean and standard deviation of the sequence.
    durations : ndarray, shape (states,)
        The expected number of frames in each state. One that lasts n frames is left with
        probability 2 / (n + 2).
    """

    mu: Array
    sigma: Array
    centre: Array
    scale: Array
    durations: Array

    def __repr__(self) -> str:
        return "<HMM of {} states in {} features>".format(*self.mu.shape)

    @property
    def means(self) -> Array:
        """The states' means in the units of the frames, shape (states, features)."""
        return self.centre + self.scale * self.mu

    @property
    def deviations(self) -> Array:
        """The states' standard deviations in the units of the frames, shape (states, features)."""
        return self.scale * self.sigma

    def streams(self, width: int = 1) -> Points:
        """The standardised states in each run of `width` neighbouring features.

        Returns
        -------
        Points, shape (features − width + 1, states)
            In ``Normal()`` if `width` is 1, and else in ``DiagonalNormal(width)``.
        """
        return streams(self.mu, self.sigma, width)


def streams(mu: Array, sigma: Array, width: int) -> Points:
    """Regroup Gaussians of shape (..., states, features) as (..., streams, states)."""
    if whole_number(width, "stream_width") > mu.shape[-1]:
        raise InputError("stream_width", f"is {width}, but there are {mu.shape[-1]} features")
    runs = [sliding_window_view(array, width, axis=-1).swapaxes(-2, -3) for array in (mu, sigma)]
    space = Normal() if width == 1 else DiagonalNormal(width)
    return space.points(np.concatenate(runs, axis=-1))


def train_hmm(
    frames: ArrayLike, states: int = STATES, *, prior: float = PRIOR, steps: int = STEPS
) -> HMM:
    """Fit a left-to-right HMM with diagonal Gaussian states to one sequence, by MAP Baum–Welch.

    The prior is the sequence's own mean and variance, so the model follows any scaling and shift
    of a feature. A step takes O(frames · states · features) time.

    Parameters
    ----------
    frames : array_like, shape (frames, features) or (frames,)
        A sequence with fewer frames than states is first stretched, by linear interpolation, to
        one frame a state.
    states : int
        The number of states. Every path visits them all, in order.
    prior : float
        How many frames the prior counts for in each state.
    steps : int
        The number of steps from the start, which cuts the sequence into equal parts.

    Returns
    -------
    HMM

    Examples
    --------
    >>> model = dualflat.structures.train_hmm([0, 0, 0, 0, 0, 0, 9, 9], 2, prior=0.01)
    >>> model.durations.round(), model.means.round().T
    (array([6., 2.]), array([[0., 9.]]))
    """
    _check_settings(states, prior, steps)
    frames = _checked(frames, states, "frames")
    return _train(frames, states, prior, steps, _improver([frames], states, steps))


def train_hmms(sequences: Iterable[ArrayLike], states: int, prior: float, steps: int) -> list[HMM]:
    """`train_hmm` on each of several sequences with the same features, compiled if that pays."""
    _check_settings(states, prior, steps)
    checked = [_checked(frames, states, f"sequence {i}") for i, frames in enumerate(sequences)]
    if not checked:
        raise InputError("sequences", "is empty")
    for i, frames in enumerate(checked):
        if (width := frames.shape[1]) != checked[0].shape[1]:
            cause = f"has {width} features, but the first has {checked[0].shape[1]}"
            raise InputError(f"sequence {i}", cause)
    step = _improver(checked, states, steps)
    with progress("Training HMMs", iterable=checked) as bar:
        return [_train(frames, states, prior, steps, step) for frames in bar]


def _check_settings(states: int, prior: float, steps: int) -> None:
    whole_number(states, "states")
    whole_number(steps, "steps", least=0)
    least, most = _PRIORS
    if not (isinstance(prior, Real) and least <= prior <= most):
        raise InputError("prior", f"must be a number from {least:g} to {most:g}, but is {prior!r}")


def _checked(frames: ArrayLike, states: int, argument: str) -> Array:
    array = real_array(frames, argument)
    if array.ndim not in (1, 2) or array.size == 0:
        cause = f"needs at least one frame, as (frames, features), but has shape {array.shape}"
        raise InputError(argument, cause)
    array = array.reshape(len(array), -1)
    if not np.isfinite(array).all():
        row, column = first_row(~np.isfinite(array))
        cause = f"must be finite, but is {array[row, column]}"
        raise InputError(argument, cause, row, f"feature {column}")
    if max(len(array), int(states)) * int(states) > MOST_CELLS:
        cause = f"{len(array):,} frames by {states:,} states pass the limit of {MOST_CELLS:,}"
        raise InputError(argument, cause)
    return array


def _improver(sequences: list[Array], states: int, steps: int) -> Callable[..., None]:
    """`improve`, compiled if the whole job is worth it."""
    rows = sum(len(frames) + 2 * frames.shape[1] for frames in sequences)
    return choose(improve, 1e-6 * rows * states * steps)


def _train(frames: Array, states: int, prior: float, steps: int, step: Callable[..., None]) -> HMM:
    scores, centre, scale = standardised(frames)
    statistics, sums = start(scores, scale == 0, int(states))
    for _ in range(steps):
        step(statistics, sums, float(prior))
    mu, variance = maximise(sums, float(prior))
    variance[:, scale == 0] = 1  # It is that already, but for rounding.
    return HMM(mu, np.sqrt(variance), centre, scale, sums[:, -1].copy())
