"""Extreme rays in floating point, with error bounds, and the signs of comparisons on them."""

from __future__ import annotations

import numpy as np

from dualflat.polyhedral.cones.configuration import LONGEST
from dualflat.polyhedral.cones.state import Cones, Floats, Problem, Words
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import trailing_zeros

ROUNDOFF = 2.0**-53
# Each error bound is widened by this factor, for the rounding in the bound itself.
SLACK = 1 + 2.0**-40
UNDERFLOW = 2.0**-900

inline = kernel(_nrt=False, forceinline=True)


@inline
def span(start: int, stop: int) -> range:
    """A range in which the compiler sees that no index is negative and must wrap around."""
    return range(max(start, 0), stop)


@inline
def bit(index: int) -> int:
    """The bit of an index within its word, which is ``index >> 6``."""
    return 1 << (index & 63)


@inline
def side(beats: Words, ray: int, point: int, winner: int, loser: int) -> int:
    """1, 0 or −1 as the winner's cost on a ray is below, at or above the loser's."""
    word, shift = point >> 6, point & 63
    return (beats[winner, loser, word, ray] >> shift & 1) - (
        beats[loser, winner, word, ray] >> shift & 1
    )


@inline
def advantage(points: Floats, rays: Floats, ray: int, point: int, i: int, j: int) -> float:
    """How much cheaper label i is than label j, at a point, on a ray."""
    corners, total = points.shape[1], 0.0
    for corner in range(corners):
        dear, cheap = np.uint64(j * corners + corner), np.uint64(i * corners + corner)
        total += points[np.uint64(point), corner] * (rays[ray, dear] - rays[ray, cheap])
    return total


@inline
def uncertainty(points: Floats, error: float) -> float:
    """A bound on the error of an advantage, given that of the ray."""
    return (LONGEST * error + 2 * (points.shape[1] + 3) * ROUNDOFF) * SLACK


@inline
def interpolate(
    points: Floats, cones: Cones, ray: int, point: int, winner: int, loser: int
) -> None:
    """Place a ray where the edge between its parents meets a cut."""
    p, q = cones.parents[ray, 0], cones.parents[ray, 1]
    above = abs(advantage(points, cones.rays, p, point, winner, loser))
    total = above + abs(advantage(points, cones.rays, q, point, winner, loser)) + UNDERFLOW
    inverse = 1 / total
    share, length = above * inverse, 0.0
    for column in range(cones.rays.shape[1]):
        step = cones.rays[q, column] - cones.rays[p, column]
        cones.rays[ray, column] = cones.rays[p, column] + share * step
        length += abs(step)
    # An error in the share only slides the ray along the edge, which is short.
    error = uncertainty(points, max(cones.errors[p], cones.errors[q]))
    cones.errors[ray] = min(error * (1 + length * inverse) + 12 * ROUNDOFF, 4.0)
    cones.doubtful[ray] = False


@inline
def compare(problem: Problem, cones: Cones, ray: int, i: int, j: int, word: int) -> None:
    """Evaluate the comparisons of one word that are in doubt on a ray."""
    wins, losses = cones.beats[i, j, word, ray], cones.beats[j, i, word, ray]
    doubts = wins & losses
    error = uncertainty(problem.points, cones.errors[ray])
    while doubts:
        shift = trailing_zeros(doubts)
        doubts &= doubts - 1
        value = advantage(problem.points, cones.rays, ray, word * 64 + shift, i, j)
        zero = abs(value) <= error and 2 * error < problem.grid.gap
        wins ^= int((value < -error) | zero) << shift
        losses ^= int((value > error) | zero) << shift
    cones.beats[i, j, word, ray], cones.beats[j, i, word, ray] = wins, losses
    cones.doubtful[ray] |= (wins & losses) != 0
