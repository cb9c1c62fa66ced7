"""The EM algorithm: its starts, its restarts and its end."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.clustering.local.lloyd import Lloyd
from dualflat.clustering.mixtures.mixture import FittedMixture
from dualflat.clustering.mixtures.steps import CollapseError, Estimate, Steps
from dualflat.clustering.sample import Sample, distinct
from dualflat.clustering.task import effort, require_distinct, require_room
from dualflat.runtime.errors import InputError, one_per_row, whole_number
from dualflat.runtime.progress import progress
from dualflat.spaces import Euclidean, Points, Space

# The gain in the mean log-likelihood at which a start is ranked, and at which the best one ends.
_ROUGH, _FINE = 1e-4, 1e-10
# How many starts may be tried for each one that is wanted, as some collapse.
_TRIES = 4


def fit_mixture(
    space: Space,
    observations: ArrayLike,
    k: int,
    seed: Any = 0,
    *,
    weights: ArrayLike | None = None,
    restarts: int = 4,
    steps: int = 1000,
) -> FittedMixture:
    """A mixture of k distributions of one family, at a local maximum of the likelihood, by EM.

    Nothing is regularised. A run in which a component collapses onto a single value, where the
    likelihood grows without bound, is dropped for another start.

    Parameters
    ----------
    space : Space
        Any family, or product of families.
    observations : array_like, shape (n,) or (n, width)
    k : int
    seed : int, Generator or None
    weights : array_like, shape (n,), optional
        How often each observation counts.
    restarts, steps : int
        How many starts to compare, and the most steps from each.

    Returns
    -------
    FittedMixture

    Raises
    ------
    ValueError
        If every start collapses, so that the data do not support k components.

    Examples
    --------
    >>> mixture = fit_mixture(dualflat.Normal(), [1, 2, 3, 1e9 - 2, 1e9 + 2], 2)
    >>> mixture.components.params.round(3).tolist(), mixture.proportions.round(3).tolist()
    ([[2.0, 0.816], [1000000000.0, 2.0]], [0.6, 0.4])
    """
    rows, k = space.density.read(observations), whole_number(k, "k")
    restarts, steps = effort(restarts, steps)
    given = np.ones(len(rows)) if weights is None else weights
    counts = one_per_row(given, len(rows), "weights", sign="non-negative")
    if not counts.any():
        raise InputError("weights", "are all zero")
    rows, counts, _ = distinct(rows[counts > 0], counts[counts > 0])
    require_distinct(rows, k, "observations")
    require_room(len(rows), k)

    with suppress(CollapseError), progress("EM", unit=" steps") as bar:
        step = Steps(space, rows, counts / counts.sum())
        starts = _starts(step, k, _TRIES * restarts, np.random.default_rng(seed))
        runs = _surviving(step, starts, _ROUGH, steps, bar)
        while ranked := sorted(islice(runs, restarts), key=lambda run: -run[0].score):
            for estimate, converged in _surviving(step, (r[0] for r in ranked), _FINE, steps, bar):
                with suppress(CollapseError):
                    return _mixture(step, estimate, counts.sum(), converged)
    cause = (
        f"do not support k = {k} components of {space!r}: from every start, one collapses onto a "
        "single value, where the likelihood has no maximum. Lower k, or remove lone outliers"
    )
    raise InputError("observations", cause)


def _starts(step: Steps, k: int, count: int, random: np.random.Generator) -> Iterator[Estimate]:
    """Mixtures fitted to k-means clusters of the observations, or in turn of their ranks."""
    ranks = np.column_stack([np.unique(x, return_inverse=True)[1] for x in step.rows.T])
    tables = [x / np.where(x.std(axis=0) > 0, x.std(axis=0), 1) for x in (step.rows, ranks)]
    flat = Euclidean(step.rows.shape[1])
    searches = [Lloyd(Sample(Points(flat, table), step.weights), k, 5) for table in tables]
    for attempt in range(count):
        shares = 1.0 * (searches[attempt % 2].best_of(random).labels == np.arange(k)[:, None])
        # EM never leaves an edge of the domain, so such a start is blended with the rest.
        for blend in (0, 0.1):
            with suppress(CollapseError):
                estimate = step.maximise((1 - blend) * shares + blend / k)
                if blend or estimate.components.interior.all():
                    yield estimate
                    break


def _surviving(
    step: Steps, starts: Iterator[Estimate], tolerance: float, steps: int, bar: Any
) -> Iterator[tuple[Estimate, bool]]:
    """Where EM ends from each start that does not collapse, and whether it converged."""
    for estimate in starts:
        with suppress(CollapseError):
            for _ in range(steps):
                before, estimate = estimate.score, step(estimate)
                bar.update()
                if converged := estimate.score - before <= tolerance:
                    break
            yield estimate, converged


def _mixture(step: Steps, estimate: Estimate, total: float, converged: bool) -> FittedMixture:
    # One accurate step gives the parameters all their digits, and a second one scores them.
    components, proportions, _ = estimate = step.accurately(estimate)
    order = np.lexsort(components.params.T[::-1])
    return FittedMixture(
        components[order],
        proportions[order] / proportions.sum(),
        float(total * step.accurately(estimate).score),
        "converged" if converged else "step limit",
    )
