"""A depth-first walk through the labellings of points, which carries the cone of their costs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.polyhedral.cones.cuts import cut, open_orthant
from dualflat.polyhedral.cones.doubts import settle_signs
from dualflat.polyhedral.cones.rays import advantage, bit, inline, side, span
from dualflat.polyhedral.cones.state import Cones, Floats, Problem, Words
from dualflat.runtime.compiler import kernel
from dualflat.runtime.intrinsics import popcount, trailing_zeros

DONE, PAUSED, IN_DOUBT, OUT_OF_ROOM = range(4)

_CUTS_A_CALL = 20_000
# Errors grow about tenfold a generation. A ray with a large subtree ahead sheds its own early.
_STALE, _LARGE_SUBTREE = 1e-9, 12


@kernel(_nrt=False)
def walk(
    problem: Problem, cones: Cones, cursors: Any, labels: NDArray[np.int8], costs: Floats
) -> int:
    """Walk on from the cursor, and say why the walk stopped. Call it again unless it is done.

    It counts leaves in the cursor, and writes their labels and a point inside each of their cones
    over zeros, unless those arrays are empty. After `IN_DOUBT`, settle the signs of the cursor's
    ray first, and after `OUT_OF_ROOM`, enlarge the stacks.
    """
    cursor, cuts = cursors[0], 0
    while cuts < _CUTS_A_CALL and not 0 < len(labels) == cursor["found"]:
        depth = cursor["depth"]
        if depth < 0:
            if cursor["prefix"] == len(problem.prefixes):
                return DONE
            _begin(problem, cones, cursor)
            continue
        frame = cones.frames[depth]
        if frame["open"] < 0:
            _narrow(problem, cones, depth)
        label = frame["label"]
        if label > frame["last"]:
            cursor["depth"] -= 1
        elif not _may_take(cones.candidates, depth, frame["point"], label):
            frame["label"] += 1
        elif frame["open"] <= 1:  # The last cut has a leaf on each side, and needs no cones.
            if max(frame["used"], label + 1) >= problem.least:
                if len(labels):
                    _write_labels(cones.candidates, depth, frame, labels[cursor["found"]])
                if len(costs):
                    _inner_point(problem.points, cones, depth, costs[cursor["found"]])
                cursor["found"] += 1
            frame["label"] += 1
        else:
            rival = _rival(cones.candidates, depth, frame)
            latest = frame["winner"], frame["loser"]  # Both labels and a resumed call share a cut.
            if latest != (label, rival) and latest != (rival, label):
                cuts += 1
                if depth + 1 == len(cones.frames) or not cut(problem, cones, depth, label, rival):
                    frame["winner"] = -1  # The next call makes the cut again.
                    return OUT_OF_ROOM
            while frame["unsettled"] < frame["above"]:
                entry, ray = frame["unsettled"], cones.ray_of[frame["unsettled"]]
                frame["unsettled"] += 1
                stale = cones.errors[ray] > _STALE and frame["open"] > _LARGE_SUBTREE
                if stale or cones.doubtful[ray]:
                    settle_signs(problem, cones, depth, entry, stale, cursor)
                    if cones.doubtful[ray]:
                        return IN_DOUBT
            _descend(cones, depth)
            frame["label"] += 1
            cursor["depth"] += 1
    return PAUSED


@inline
def _may_take(candidates: Words, depth: int, point: int, label: int) -> bool:
    return candidates[depth, label, point >> 6] & bit(point) != 0


@inline
def _rival(candidates: Words, depth: int, frame: Any) -> int:
    """The first other label that the frame's point may take."""
    rival = 0
    while rival < candidates.shape[1] and (
        rival == frame["label"] or not _may_take(candidates, depth, frame["point"], rival)
    ):
        rival += 1
    return rival


@kernel(_nrt=False)
def _begin(problem: Problem, cones: Cones, cursor: Any) -> None:
    """Start at the root, bound to follow the next prefix."""
    root = cones.frames[0]
    root["fixed"], root["used"], root["open"], root["point"] = problem.prefixes.shape[1], 0, -1, 0
    for point in range(root["fixed"]):
        cones.labels[point] = problem.prefixes[cursor["prefix"], point]
        root["used"] = max(root["used"], cones.labels[point] + 1)
    open_orthant(problem, cones)
    for label in range(problem.k):
        for word in range(problem.sides.shape[2]):
            left = len(problem.points) - 64 * word
            cones.candidates[0, label, word] = -1 if left >= 64 else bit(left) - 1
    cursor["prefix"] += 1
    cursor["depth"] = 0


@inline
def _descend(cones: Cones, depth: int) -> None:
    """Push the half of the latest cut in which the frame's label wins."""
    frame, child = cones.frames[depth], cones.frames[depth + 1]
    if frame["label"] == frame["winner"]:
        child["start"], child["stop"] = frame["on"], frame["end"]
        first, last = frame["above"], frame["end"]
    else:
        child["start"], child["stop"] = frame["below"], frame["above"]
        first, last = frame["below"], frame["on"]
    # An old facet stays one just if a ray on it is strictly inside the half.
    for word in range(frame["words"]):
        facets = 0
        for entry in span(first, last):
            facets |= cones.tight[word, entry]
        cones.facets[depth + 1, word] = facets
    cones.facets[depth + 1, frame["slot"] >> 6] |= bit(frame["slot"])
    for label in range(cones.candidates.shape[1]):
        for word in range(cones.candidates.shape[2]):
            cones.candidates[depth + 1, label, word] = cones.candidates[depth, label, word]
    cones.labels[frame["point"]] = frame["label"]
    child["entries"], child["rays"] = frame["end"], frame["rays"] + frame["above"] - frame["new"]
    child["words"], child["open"], child["point"] = frame["words"], -1, frame["point"]
    child["fixed"] = max(frame["fixed"], frame["point"] + 1)
    child["used"] = max(frame["used"], frame["label"] + 1)


@inline
def _narrow(problem: Problem, cones: Cones, depth: int) -> None:
    """Drop each label that another beats all over the cone, and choose a point to branch on."""
    frame, candidates, n = cones.frames[depth], cones.candidates, len(problem.points)
    latest, point, count = frame["point"], n, 0
    for word in span(latest >> 6, candidates.shape[2]):
        for j in range(problem.k):
            for i in range(j):
                contested = candidates[depth, i, word] & candidates[depth, j, word]
                if contested:
                    wins = losses = 0
                    for entry in span(frame["start"], frame["stop"]):
                        wins |= cones.beats[i, j, word, cones.ray_of[entry]]
                        losses |= cones.beats[j, i, word, cones.ray_of[entry]]
                    candidates[depth, i, word] &= wins | ~contested
                    candidates[depth, j, word] &= losses | ~contested
        once = twice = 0
        for label in range(problem.k):
            count += popcount(once & candidates[depth, label, word])
            twice |= once & candidates[depth, label, word]
            once |= candidates[depth, label, word]
        if twice and point == n:
            point = word * 64 + trailing_zeros(twice)
    if count == 0:
        point = latest
    frame["point"], frame["open"], frame["winner"], frame["loser"] = point, count, -1, -1
    if point < frame["fixed"]:
        frame["label"] = frame["last"] = cones.labels[point]
    else:  # The unused labels are alike, so the first stands for them all.
        frame["label"], frame["last"] = 0, min(frame["used"], problem.k - 1)
    too_few = frame["used"] + n - point < problem.least
    if too_few or not _may_take(cones.candidates, depth, latest, cones.labels[latest]):
        frame["last"] = -1


@inline
def _write_labels(candidates: Words, depth: int, frame: Any, labels: NDArray[np.int8]) -> None:
    for label in range(1, candidates.shape[1]):
        for word in range(candidates.shape[2]):
            members = candidates[depth, label, word]
            while members:
                labels[word * 64 + trailing_zeros(members)] = label
                members &= members - 1
    labels[frame["point"]] = frame["label"]


@kernel(_nrt=False)
def _inner_point(points: Floats, cones: Cones, depth: int, costs: Floats) -> None:
    """Sum the rays, with those beyond the last cut weighed down until they do not cross it."""
    frame = cones.frames[depth]
    point, label, rival = frame["point"], frame["label"], _rival(cones.candidates, depth, frame)
    gain = loss = 0.0
    for entry in range(frame["start"], frame["stop"] if frame["open"] else 0):
        value = advantage(points, cones.rays, cones.ray_of[entry], point, label, rival)
        gain, loss = gain + max(value, 0.0), loss + max(-value, 0.0)
    weight = gain / (3 * loss) if gain < 3 * loss else 1.0
    for entry in range(frame["start"], frame["stop"]):
        ray = cones.ray_of[entry]
        beyond = frame["open"] > 0 and side(cones.beats, ray, point, label, rival) < 0
        for column in range(len(costs)):
            costs[column] += (weight if beyond else 1.0) * cones.rays[ray, column]
