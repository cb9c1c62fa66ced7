"""The memory that the search through cones works in.

A cone holds the costs that give the labels chosen so far. It is kept as a run of *entries*, one for
each extreme ray, with the set of facets that the ray lies on. Rays, entries and frames are stacks.

A kernel takes the whole state only if it uses much of it: each array passed adds to compiling time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Words = NDArray[np.int64]
Indices = NDArray[np.uint32]  # Unsigned, so that Numba need not wrap negative ones around.

FRAME = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("start", "stop"),  # The entries of the cone.
            *("entries", "rays"),  # The tops of those stacks.
            "words",  # The words that its sets of facets take.
            "fixed",  # The points before this one have their labels in `labels`.
            "used",  # The number of classes among those.
            "open",  # The number of comparisons that can still go either way.
            *("point", "label", "last"),  # The point to branch on, and the labels left to try.
            *("winner", "loser", "slot"),  # The latest cut, and the facet that it becomes.
            *("below", "on", "new", "above", "end"),  # Where each kind of its entries starts.
            "unsettled",  # The first of the new entries whose signs are not yet sure.
        )
    ]
)
CURSOR = np.dtype(
    [(name, np.int64) for name in ("prefix", "depth", "found", "ray", "facets", "rows")]
)


class Grid(NamedTuple):
    """What proves a value zero when the points are rational. By default, nothing does."""

    gap: float = 0.0  # The value of a comparison on a ray is zero, or at least this.
    gap_bits: float = np.inf  # The same as −log₂, which does not underflow.
    primes: Words = np.empty(0, np.int64)
    residues: Words = np.empty((0, 0, 0), np.int64)  # (primes, n, corners): the points.


class Problem(NamedTuple):
    """Extend each prefix to the labellings of `points` with `least` to k classes."""

    points: Floats  # (n, corners), starting with the simplex.
    sides: Words  # (corners, 2, words): the points with a positive and a negative coordinate.
    prefixes: Words
    k: int
    least: int
    grid: Grid


class Cones(NamedTuple):
    """The cones along the path from the root, and their rays."""

    frames: NDArray[np.void]
    labels: Words  # (n,)
    candidates: Words  # (frames, k, words): the points that may still take each label.
    facets: Words  # (frames, facet words): the slots in use.
    ray_of: Indices  # (entries,)
    tight: Words  # (facet words, entries): the facets that each entry lies on.
    close: Indices  # (rays,): scratch.
    rays: Floats  # (rays, k · corners): non-negative costs that sum to 1.
    errors: Floats  # (rays,): bounds on their errors in the 1-norm.
    doubtful: NDArray[np.bool_]  # (rays,)
    parents: Indices  # (rays, 2)
    beats: Words  # (k, k, words, rays): the points where one label is cheaper; both if in doubt.
    comparisons: Words  # Rows (point, winner, loser): the facets of one ray, then its doubts.
    tied: Words  # (slots,): scratch, for the labels that tie at the point of each facet.
    system: Floats  # (2, slots, k · corners): scratch, for their equations and the errors.
    pivots: Words  # (k · corners,): scratch.
    echelon: Words  # (k · corners, k · corners): scratch.


def allocate(problem: Problem, room: int) -> Cones:
    """Stacks with room for so many rays. Pages that are never touched cost nothing."""
    (n, corners), k, words = problem.points.shape, problem.k, problem.sides.shape[2]
    frames = min(n * k, room // 16) + 1
    slots = frames + k * corners
    facet_words = slots // 64 + 1

    def integers(*shape: int) -> Words:
        return np.empty(shape, np.int64)

    return Cones(
        frames=np.empty(frames, FRAME),
        labels=integers(n),
        candidates=integers(frames, k, words),
        facets=integers(frames, facet_words),
        ray_of=np.empty(4 * room, np.uint32),
        tight=integers(facet_words, 4 * room),
        close=np.empty(room, np.uint32),
        rays=np.empty((room, k * corners)),
        errors=np.empty(room),
        doubtful=np.empty(room, np.bool_),
        parents=np.empty((room, 2), np.uint32),
        beats=integers(k, k, words, room),
        comparisons=integers(slots + n * k * k, 3),
        tied=integers(slots),
        system=np.empty((2, slots, k * corners)),
        pivots=integers(k * corners),
        echelon=integers(k * corners, k * corners),
    )


def enlarged(problem: Problem, cones: Cones) -> Cones:
    """The same stacks with more room."""
    larger = allocate(problem, 4 * len(cones.rays))
    for old, new in zip(cones, larger, strict=True):
        new[tuple(map(slice, old.shape))] = old
    return larger
