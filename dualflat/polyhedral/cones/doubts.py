"""Settling, inside the kernel, the signs that a ray's error bound leaves in doubt."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualflat.polyhedral.cones.cuts import first_facet
from dualflat.polyhedral.cones.intervals import coefficient, recompute, tie_everywhere
from dualflat.polyhedral.cones.rays import bit, compare, inline, uncertainty
from dualflat.polyhedral.cones.state import Cones, Floats, Problem, Words
from dualflat.polyhedral.modular import WORD_BITS, cross
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import trailing_zeros


@inline
def settle_signs(
    problem: Problem, cones: Cones, depth: int, entry: int, stale: bool, cursor: Any
) -> None:
    """Try the cheapest remedies first. If a doubt is left, `cursor` tells where."""
    ray: Any = np.int64(cones.ray_of[entry])  # Another type would compile `compare` twice.
    _carry_across_cut(cones.frames[depth], cones.beats, ray)
    if not (_compare_again(problem, cones, depth, ray) or stale):
        return
    facets = _list_facets(problem.k, cones, depth, entry)
    _clear_ties(
        problem.points, cones.comparisons[:facets], cones.tied, cones.system, cones.beats, ray
    )
    if not (_compare_again(problem, cones, depth, ray) or stale):
        return
    recompute(problem.points, cones, ray, facets)
    if _compare_again(problem, cones, depth, ray):
        rows = _list_doubts(cones.beats, cones.candidates[depth], ray, cones.comparisons, facets)
        cursor["ray"], cursor["facets"], cursor["rows"] = ray, facets, rows
        if _all_vanish(
            problem, cones.errors[ray], cones.comparisons[:rows], cones.echelon, cones.pivots
        ):
            for row in range(facets, rows):
                record(cones.beats, cones.comparisons, ray, row, 0)
            cones.doubtful[ray] = False


@kernel(_nrt=False)
def record(beats: Words, comparisons: Words, ray: int, row: int, sign: int) -> None:
    """Note the sign of a row of `cones.comparisons` that was in doubt."""
    point, i, j = comparisons[row, 0], comparisons[row, 1], comparisons[row, 2]
    beats[i, j, point >> 6, ray] ^= bit(point) if sign <= 0 else 0
    beats[j, i, point >> 6, ray] ^= bit(point) if sign >= 0 else 0


@inline
def _carry_across_cut(frame: Any, beats: Words, ray: int) -> None:
    """The two labels that tie at the cut's point compare alike with any third."""
    word, others, i, j = frame["point"] >> 6, ~bit(frame["point"]), frame["winner"], frame["loser"]
    for third in range(len(beats)):
        if third != i and third != j:
            wins = beats[i, third, word, ray] & beats[j, third, word, ray] | others
            losses = beats[third, i, word, ray] & beats[third, j, word, ray] | others
            for label in (i, j):
                beats[label, third, word, ray] &= wins
                beats[third, label, word, ray] &= losses


@inline
def _clear_ties(
    points: Floats, facets: Words, tied: Words, system: Floats, beats: Words, ray: int
) -> None:
    """Two costs that tie at enough points are equal. This is the usual cause of doubt."""
    for row in range(len(facets)):
        first = 0
        while facets[first, 0] != facets[row, 0]:
            first += 1
        tied[row] = 0
        tied[first] |= bit(facets[row, 1]) | bit(facets[row, 2])
    for _ in range(min(len(beats) - 1, 2)):  # One tie can reveal another.
        for j in range(len(beats)):
            for i in range(j):
                pair = bit(i) | bit(j)
                if tie_everywhere(points, facets, tied, pair, system):
                    for word in range(beats.shape[2]):
                        beats[i, j, word, ray] = beats[j, i, word, ray] = 0
                    for row in range(len(facets)):
                        tied[row] |= pair if tied[row] & pair else 0


@inline
def _compare_again(problem: Problem, cones: Cones, depth: int, ray: int) -> bool:
    cones.doubtful[ray] = False
    for j in range(problem.k):
        for i in range(j):
            for word in range(cones.beats.shape[2]):
                if cones.candidates[depth, i, word] & cones.candidates[depth, j, word]:
                    compare(problem, cones, ray, i, j, word)
    return cones.doubtful[ray]


@inline
def _append(rows: Words, row: int, point: int, winner: int, loser: int) -> int:
    rows[row, 0], rows[row, 1], rows[row, 2] = point, winner, loser
    return row + 1


@kernel(_nrt=False)
def _list_facets(k: int, cones: Cones, depth: int, entry: int) -> int:
    """Write out the comparisons that tie on an entry. A slot belongs to the last cut to take it."""
    row = 0
    for word in range(cones.frames[depth]["words"]):
        slots = cones.tight[word, entry]
        for level in range(depth, -1, -1):
            frame = cones.frames[level]
            if frame["slot"] >> 6 == word and slots & bit(frame["slot"]):
                slots ^= bit(frame["slot"])
                row = _append(
                    cones.comparisons, row, frame["point"], frame["winner"], frame["loser"]
                )
        while slots:
            corner, rival = first_facet(k, cones.labels, trailing_zeros(slots))
            slots &= slots - 1
            row = _append(cones.comparisons, row, corner, cones.labels[corner], rival)
    return row


@kernel(_nrt=False)
def _list_doubts(beats: Words, candidates: Words, ray: int, rows: Words, row: int) -> int:
    for j in range(len(beats)):
        for i in range(j):
            for word in range(beats.shape[2]):
                doubts = beats[i, j, word, ray] & beats[j, i, word, ray]
                doubts &= candidates[i, word] & candidates[j, word]
                while doubts:
                    row = _append(rows, row, word * 64 + trailing_zeros(doubts), i, j)
                    doubts &= doubts - 1
    return row


@kernel(_nrt=False)
def _all_vanish(problem: Problem, error: float, rows: Words, matrix: Words, pivots: Words) -> bool:
    """Whether the listed comparisons provably all tie on a ray.

    The numerator of each value is small, so it is zero if enough primes divide it.
    """
    primes, residues = problem.grid.primes, problem.grid.residues
    bits = problem.grid.gap_bits + math.log2(2 * uncertainty(problem.points, error))
    if error > 0.5 or bits >= WORD_BITS * len(primes):
        return False
    for index in range(int(max(bits, 0)) // WORD_BITS + 1):
        if _has_full_rank(residues[index], primes[index], rows, matrix, pivots):
            return False
    return True


@inline
def _has_full_rank(points: Words, prime: int, rows: Words, matrix: Words, pivots: Words) -> bool:
    """Eliminate modulo a prime, without division, and with the first label's costs at 0."""
    corners, rank = points.shape[1], 0
    size = len(matrix) - corners
    for row in range(len(rows)):
        for label in range(1, size // corners + 1):
            sign = coefficient(rows, row, label)
            for corner in range(corners):
                entry = sign * points[rows[row, 0], corner]
                matrix[rank, (label - 1) * corners + corner] = entry + prime * (entry < 0)
        for other in range(rank):
            factor, scale = matrix[rank, pivots[other]], matrix[other, pivots[other]]
            for column in range(size if factor else 0):
                own, above = matrix[rank, column], matrix[other, column]
                matrix[rank, column] = cross(scale, own, factor, above, prime)
        for column in range(size):
            if matrix[rank, column]:
                pivots[rank] = column
                rank += 1
                break
        if rank == size:
            return True
    return False
