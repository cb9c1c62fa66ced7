"""The double description method: the first cone, and the cut of a cone by one comparison."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.polyhedral.cones.rays import bit, compare, inline, interpolate, side, span
from dualflat.polyhedral.cones.state import Cones, Problem, Words
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import popcount, trailing_zeros


@inline
def dimension(problem: Problem) -> int:
    """The dimension of the cones: adding one function to all k costs changes nothing."""
    return (problem.k - 1) * problem.points.shape[1]


@inline
def first_facet(k: int, labels: Words, slot: int) -> tuple[int, int]:
    """The corner and the losing label of one of the facets that the first cone has."""
    corner, rival = divmod(slot, k - 1)
    return corner, rival + (rival >= labels[corner])


@kernel(_nrt=False)
def open_orthant(problem: Problem, cones: Cones) -> None:
    """Make the cone of the simplex's labels: with each corner's own cost at 0, an orthant."""
    size, corners = dimension(problem), problem.points.shape[1]
    for ray in range(size):
        corner, dear = first_facet(problem.k, cones.labels, ray)
        for column in range(cones.rays.shape[1]):
            cones.rays[ray, column] = column == dear * corners + corner
        cones.errors[ray], cones.ray_of[ray] = 0.0, ray
        cones.tight[0, ray] = (bit(size) - 1) ^ bit(ray)
        for i in range(problem.k):
            for j in range(problem.k):
                for word in range(problem.sides.shape[2]):
                    points = problem.sides[corner, int(i == dear), word]
                    cones.beats[i, j, word, ray] = points * ((i == dear) != (j == dear))
    cones.facets[0, 0] = bit(size) - 1
    root = cones.frames[0]
    root["start"], root["words"] = 0, 1
    root["stop"] = root["entries"] = root["rays"] = size


@inline
def cut(problem: Problem, cones: Cones, depth: int, winner: int, loser: int) -> bool:
    """Cut a cone by a comparison at its frame's point. False if the stacks are full.

    The entries go on the stack in the order below, on, new, above, so both halves are runs.
    """
    frame = cones.frames[depth]
    frame["winner"], frame["loser"] = winner, loser
    if frame["entries"] + 2 * (frame["stop"] - frame["start"]) >= len(cones.ray_of):
        return False
    _choose_slot(frame, cones.facets[depth], cones.tight)
    frame["below"] = _copy_side(cones, depth, 1, frame["entries"])
    frame["on"] = _copy_side(cones, depth, -1, frame["below"])
    frame["new"] = frame["above"] = frame["unsettled"] = _copy_side(cones, depth, 0, frame["on"])
    if not _cross_edges(cones, frame, dimension(problem) - 2):
        return False
    frame["end"] = _copy_side(cones, depth, 1, frame["above"])
    word, slot = frame["slot"] >> 6, bit(frame["slot"])
    for entry in span(frame["on"], frame["above"]):
        cones.tight[word, entry] |= slot
    last, point = frame["rays"] + frame["above"] - frame["new"], frame["point"]
    for ray in span(frame["rays"], last):
        interpolate(problem.points, cones, ray, point, winner, loser)
    _inherit_signs(problem, cones, depth, last)
    return True


@inline
def _choose_slot(frame: Any, facets: Words, tight: Words) -> None:
    word = 0
    while word < frame["words"] and facets[word] == -1:
        word += 1
    if word == frame["words"]:
        frame["words"] += 1
        facets[word] = 0
        for entry in range(frame["start"], frame["stop"]):
            tight[word, entry] = 0
    frame["slot"] = word * 64 + trailing_zeros(~facets[word])


@inline
def _copy_side(cones: Cones, depth: int, wanted: int, top: int) -> int:
    frame = cones.frames[depth]
    point, winner, loser = frame["point"], frame["winner"], frame["loser"]
    for word in range(frame["words"]):
        end, facets = top, cones.facets[depth, word]
        for entry in span(frame["start"], frame["stop"]):  # Without a branch to mispredict.
            ray = cones.ray_of[entry]
            cones.ray_of[np.uint32(end)] = ray
            cones.tight[word, np.uint32(end)] = cones.tight[word, entry] & facets
            end += side(cones.beats, ray, point, winner, loser) == wanted
    return end


@inline
def _cross_edges(cones: Cones, frame: Any, needed: int) -> bool:
    """Add an entry on each edge that runs from above the cut to below it.

    The two ends of an edge share at least `needed` facets.
    """
    tight, words = cones.tight, frame["words"]
    new, shift, below, on = frame["new"], frame["rays"] - frame["new"], frame["below"], frame["on"]
    limit = min(len(cones.rays) - shift, len(cones.ray_of) - (frame["stop"] - frame["start"]) - 1)
    for upper in span(frame["entries"], below):
        close, first = 0, tight[0, upper]
        for lower in span(below, on):
            cones.close[np.uint32(close)] = lower
            close += (
                popcount(first & tight[0, lower]) + _later(tight, words, upper, lower) >= needed
            )
        if new + close > limit:
            return False
        degree = popcount(first) + _later(tight, words, upper, upper)
        for index in range(close):
            lower = cones.close[index]
            for word in range(words):
                tight[word, new] = tight[word, upper] & tight[word, lower]
            cones.ray_of[new] = new + shift
            cones.parents[new + shift, 0] = cones.ray_of[upper]
            cones.parents[new + shift, 1] = cones.ray_of[lower]
            # The facets of a ray that lies on no more than it must are independent.
            least = min(degree, popcount(tight[0, lower]) + _later(tight, words, lower, lower))
            new += least == needed + 1 or _is_edge(tight, frame, new)
    frame["above"] = new
    return True


@inline
def _later(tight: Words, words: int, entry: int, other: int) -> int:
    """The number of facets past the first word that two entries share."""
    count = 0
    for word in range(1, words):
        count += popcount(tight[word, entry] & tight[word, other])
    return count


@inline
def _is_edge(tight: Words, frame: Any, new: int) -> bool:
    """Whether just two rays of the cone lie on all the facets of a new entry."""
    first, common, holders = tight[0, frame["start"] : frame["stop"]], tight[0, new], 0
    for index in range(len(first)):
        holders += first[index] & common == common
    if holders > 2 and frame["words"] > 1:
        holders = 0
        for entry in range(frame["start"], frame["stop"]):
            missing = 0
            for word in range(frame["words"]):
                missing |= tight[word, new] & ~tight[word, entry]
            holders += missing == 0
    return holders == 2


@inline
def _inherit_signs(problem: Problem, cones: Cones, depth: int, last: int) -> None:
    """Give the new rays their signs. Only where the parents disagree does that take arithmetic."""
    frame, beats = cones.frames[depth], cones.beats
    pair = min(frame["winner"], frame["loser"]), max(frame["winner"], frame["loser"])
    for j in range(problem.k):
        for i in range(j):
            for word in span(frame["point"] >> 6, beats.shape[2]):
                points = cones.candidates[depth, i, word] & cones.candidates[depth, j, word]
                if points == 0:
                    continue
                if (i, j) == pair and word == frame["point"] >> 6:
                    points ^= bit(frame["point"])
                for ray in span(frame["rays"], last):
                    p, q = cones.parents[ray, 0], cones.parents[ray, 1]
                    beats[i, j, word, ray] = (beats[i, j, word, p] | beats[i, j, word, q]) & points
                    beats[j, i, word, ray] = (beats[j, i, word, p] | beats[j, i, word, q]) & points
                    compare(problem, cones, ray, i, j, word)
