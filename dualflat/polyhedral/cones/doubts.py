"""Settling, inside the kernel, the signs that a ray's error bound leaves in doubt."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dualflat.polyhedral.cones.cuts import dimension, first_facet
from dualflat.polyhedral.cones.grid import PRIME_BITS
from dualflat.polyhedral.cones.intervals import coefficient, recompute, tie_everywhere
from dualflat.polyhedral.cones.rays import bit, compare, inline, uncertainty
from dualflat.polyhedral.cones.state import Cones, Problem
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import trailing_zeros

# Errors grow about tenfold a generation. A ray with a large subtree ahead sheds its own early.
_STALE, _LARGE_SUBTREE = 1e-9, 12


@inline
def is_settled(problem: Problem, cones: Cones, depth: int, entry: int, cursor: Any) -> bool:
    """Whether every sign on a new ray is sure. If not, `cursor` names the ray and its facets."""
    ray = cones.ray_of[entry]
    stale = cones.errors[ray] > _STALE and cones.frames[depth]["open"] > _LARGE_SUBTREE
    if stale or cones.doubtful[ray]:
        _settle(problem, cones, depth, entry, stale, cursor)
    return not cones.doubtful[ray]


@kernel(_nrt=False)
def _settle(
    problem: Problem, cones: Cones, depth: int, entry: int, stale: bool, cursor: Any
) -> None:
    """Try the cheapest remedies first."""
    ray = cones.ray_of[entry]
    _carry_across_cut(problem, cones, depth, ray)
    if not (_compare_again(problem, cones, depth, ray) or stale):
        return
    facets = _list_facets(problem, cones, depth, entry)
    _clear_ties(problem, cones, ray, facets)
    if not (_compare_again(problem, cones, depth, ray) or stale):
        return
    recompute(problem, cones, ray, facets)
    if _compare_again(problem, cones, depth, ray):
        rows = _list_doubts(problem, cones, depth, ray, facets)
        cursor["ray"], cursor["facets"], cursor["rows"] = ray, facets, rows
        if _all_vanish(problem, cones, ray, rows):
            for row in range(facets, rows):
                record(cones, ray, row, 0)
            cones.doubtful[ray] = False


@kernel(_nrt=False)
def record(cones: Cones, ray: int, row: int, sign: int) -> None:
    """Note the sign of a row of `cones.comparisons` that was in doubt."""
    point, i, j = cones.comparisons[row, 0], cones.comparisons[row, 1], cones.comparisons[row, 2]
    cones.beats[i, j, point >> 6, ray] ^= bit(point) if sign <= 0 else 0
    cones.beats[j, i, point >> 6, ray] ^= bit(point) if sign >= 0 else 0


@inline
def _carry_across_cut(problem: Problem, cones: Cones, depth: int, ray: int) -> None:
    """The two labels that tie at the cut's point compare alike with any third."""
    frame, beats = cones.frames[depth], cones.beats
    word, others, i, j = frame["point"] >> 6, ~bit(frame["point"]), frame["winner"], frame["loser"]
    for third in range(problem.k):
        if third != i and third != j:
            wins = beats[i, third, word, ray] & beats[j, third, word, ray] | others
            losses = beats[third, i, word, ray] & beats[third, j, word, ray] | others
            for label in (i, j):
                beats[label, third, word, ray] &= wins
                beats[third, label, word, ray] &= losses


@inline
def _clear_ties(problem: Problem, cones: Cones, ray: int, facets: int) -> None:
    """Two costs that tie at enough points are equal. This is the usual cause of doubt."""
    rows, tied = cones.comparisons, cones.tied
    for row in range(facets):
        first = 0
        while rows[first, 0] != rows[row, 0]:
            first += 1
        tied[row] = 0
        tied[first] |= bit(rows[row, 1]) | bit(rows[row, 2])
    for _ in range(min(problem.k - 1, 2)):  # One tie can reveal another.
        for j in range(problem.k):
            for i in range(j):
                pair = bit(i) | bit(j)
                if tie_everywhere(problem, cones, facets, pair):
                    for word in range(cones.beats.shape[2]):
                        cones.beats[i, j, word, ray] = cones.beats[j, i, word, ray] = 0
                    for row in range(facets):
                        tied[row] |= pair if tied[row] & pair else 0


@inline
def _contested(cones: Cones, depth: int, i: int, j: int, word: int) -> int:
    return cones.candidates[depth, i, word] & cones.candidates[depth, j, word]


@kernel(_nrt=False)
def _compare_again(problem: Problem, cones: Cones, depth: int, ray: int) -> bool:
    cones.doubtful[ray] = False
    for j in range(problem.k):
        for i in range(j):
            for word in range(cones.beats.shape[2]):
                if _contested(cones, depth, i, j, word):
                    compare(problem, cones, ray, i, j, word)
    return cones.doubtful[ray]


@inline
def _append(cones: Cones, row: int, point: int, winner: int, loser: int) -> int:
    rows = cones.comparisons
    rows[row, 0], rows[row, 1], rows[row, 2] = point, winner, loser
    return row + 1


@kernel(_nrt=False)
def _list_facets(problem: Problem, cones: Cones, depth: int, entry: int) -> int:
    """Write out the comparisons that tie on an entry. A slot belongs to the last cut to take it."""
    row = 0
    for word in range(cones.frames[depth]["words"]):
        slots = cones.tight[word, entry]
        for level in range(depth, -1, -1):
            frame = cones.frames[level]
            if frame["slot"] >> 6 == word and slots & bit(frame["slot"]):
                slots ^= bit(frame["slot"])
                row = _append(cones, row, frame["point"], frame["winner"], frame["loser"])
        while slots:
            corner, rival = first_facet(problem, cones, trailing_zeros(slots))
            slots &= slots - 1
            row = _append(cones, row, corner, cones.labels[corner], rival)
    return row


@kernel(_nrt=False)
def _list_doubts(problem: Problem, cones: Cones, depth: int, ray: int, row: int) -> int:
    for j in range(problem.k):
        for i in range(j):
            for word in range(cones.beats.shape[2]):
                doubts = cones.beats[i, j, word, ray] & cones.beats[j, i, word, ray]
                doubts &= _contested(cones, depth, i, j, word)
                while doubts:
                    row = _append(cones, row, word * 64 + trailing_zeros(doubts), i, j)
                    doubts &= doubts - 1
    return row


@kernel(_nrt=False)
def _all_vanish(problem: Problem, cones: Cones, ray: int, rows: int) -> bool:
    """Whether the listed comparisons provably all tie on a ray.

    The numerator of each value is small, so it is zero if enough primes divide it.
    """
    bits = problem.grid.gap_bits + math.log2(2 * uncertainty(problem, cones.errors[ray]))
    if cones.errors[ray] > 0.5 or bits >= PRIME_BITS * len(problem.grid.primes):
        return False
    for index in range(int(max(bits, 0)) // PRIME_BITS + 1):
        if _has_full_rank(problem, cones, rows, index):
            return False
    return True


@inline
def _has_full_rank(problem: Problem, cones: Cones, rows: int, index: int) -> bool:
    """Eliminate modulo a prime, without division, and with the first label's costs at 0."""
    prime, size, corners = problem.grid.primes[index], dimension(problem), problem.points.shape[1]
    matrix, rank, inverse = cones.echelon, 0, 1 / prime
    for row in range(rows):
        point = cones.comparisons[row, 0]
        for label in range(1, problem.k):
            sign = coefficient(cones, row, label)
            for corner in range(corners):
                residue = problem.grid.residues[index, point, corner]
                matrix[rank, (label - 1) * corners + corner] = sign * residue
        for other in range(rank):
            factor, scale = matrix[rank, cones.pivots[other]], matrix[other, cones.pivots[other]]
            for column in range(size if factor else 0):
                mixed = scale * matrix[rank, column] - factor * matrix[other, column]
                # Rounding the quotient to nearest leaves 0 for just the multiples of the prime.
                matrix[rank, column] = mixed - prime * int(np.rint(mixed * inverse))
        for column in range(size):
            if matrix[rank, column]:
                cones.pivots[rank] = column
                rank += 1
                break
        if rank == size:
            return True
    return False
