"""From feature frames to a structure, for one sequence or for many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dualflat.runtime.progress import progress
from dualflat.runtime.threads import blocks, parallel_map
from dualflat.structures.edges import Structure, structure
from dualflat.structures.hmm import HMM, PRIOR, STATES, STEPS, streams, train_hmm

_BLOCK_EDGES = 2**17


def sequence_structure(
    frames: ArrayLike,
    divergence: Any = "bhattacharyya",
    *,
    states: int = STATES,
    stream_width: int = 1,
    prior: float = PRIOR,
    steps: int = STEPS,
    **options: Any,
) -> Structure:
    """The structure of a sequence of frames: the divergences between the states of its own HMM.

    It is unchanged when each feature is scaled and shifted. A constant feature has edges of zero.

    Parameters
    ----------
    frames : array_like, shape (frames, features) or (frames,)
    divergence : str, callable or SymPy expression
        As in `structure`.
    states, prior, steps
        As in `train_hmm`.
    stream_width : int
        Each run of this many neighbouring features is a stream, with a matrix of its own.
    **options
        Passed on to `f_divergence`.

    Returns
    -------
    Structure
        Its matrix has shape (features − stream_width + 1, states, states).

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal(size=(60, 13)).cumsum(axis=0)
    >>> found = dualflat.structures.sequence_structure(frames)
    >>> found, found.edges.shape
    (<Structure of 25 states in 13 streams, by bhattacharyya>, (3900,))
    >>> found.distance(dualflat.structures.sequence_structure(5 - 3 * frames)) < 1e-9
    True
    """
    model = train_hmm(frames, states, prior=prior, steps=steps)
    return structure(model.streams(stream_width), divergence, **options)


def edge_vectors(
    models: Sequence[HMM],
    divergence: Any,
    stream_width: int = 1,
    *,
    dtype: DTypeLike = np.float64,
    **options: Any,
) -> NDArray[np.floating]:
    """The (models, edges) array of the structures of HMMs of one size."""

    def compute(block: slice) -> NDArray[np.float64]:
        mu, sigma = np.stack([(model.mu, model.sigma) for model in models[block]], axis=1)
        together = structure(streams(mu, sigma, stream_width), divergence, **options)
        return together.edges.reshape(len(mu), -1)

    width = compute(slice(1)).shape[1]
    vectors = np.empty((len(models), width), dtype)
    parts = blocks(len(models), _BLOCK_EDGES // (width + 1))
    with progress("Measuring edges", len(parts), iterable=parallel_map(compute, parts)) as bar:
        for values, block in zip(bar, parts, strict=True):
            vectors[block] = values
    return vectors
