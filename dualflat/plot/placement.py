"""Choose a place for each label, clear of the marks and of the other labels. Lengths are points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# A label is tried right on its mark, and then in each direction at each distance from it.
_ANGLES, _DISTANCES = np.meshgrid(np.arange(16) * np.pi / 8, [3.5, 9, 15, 23, 33, 46, 62, 82, 106])
_GAPS = np.r_[0, _DISTANCES.ravel()]
_DIRECTIONS = np.array([np.r_[0, along(_ANGLES).ravel()] for along in (np.cos, np.sin)]).T
_BESIDE = _GAPS[1]

# Costs, in points of distance from the mark.
_AWKWARD = 9.0
_NEAR_A_MARK = np.where(_GAPS > _BESIDE, 14.0, 30.0)  # Without a leader, whose label is it?
_CROSSED = 35.0  # A leader runs through a label.
_TANGLED = 12.0  # Two leaders cross.
_COVERS_A_MARK = 150.0
_UNREADABLE = 1e4  # The label overlaps another, or the frame.
_SWEEPS = 6


class Places(NamedTuple):
    """Labels' centres, the ends of their leaders, and which need a leader or found no room."""

    centres: Array
    tips: Array
    far: NDArray[np.bool_]
    crowded: NDArray[np.bool_]


def candidates(marks: Array, sizes: Array) -> Array:
    """The centres (labels, tries, 2) at which labels of these widths and heights are tried."""
    return _tips(marks) + np.clip(1.5 * _DIRECTIONS, -1, 1) * sizes[:, None] / 2


def place(
    marks: Array, sizes: Array, frame: Array, awkward: NDArray[np.int_], dotted: bool
) -> Places:
    """Place the labels greedily, and then move each in turn to its best place until none moves.

    `frame` holds the lower and upper corners, and `awkward` counts each candidate's own faults.
    A label lies beside a mark that is `dotted`. Otherwise it lies on the mark, or has a leader.
    """
    centres, tips = candidates(marks, sizes), _tips(marks)
    halves = sizes / 2 + [2.5, 0.8]
    fixed = _GAPS + 0.6 * (1 - _DIRECTIONS[:, 1] ** 3) + _AWKWARD * awkward
    fixed[:, 0] = np.where((awkward[:, 0] > 0) | dotted, np.inf, 0)
    fixed[:, _GAPS == _BESIDE] += 0 if dotted else np.inf
    for label, (tries, half) in enumerate(zip(centres, halves, strict=True)):
        others = np.delete(marks, label, axis=0)
        fixed[label] += _COVERS_A_MARK * _within(tries, others, half + 1.5).sum(axis=1)
        fixed[label] += _NEAR_A_MARK * _within(tries, others, half + 6).any(axis=1)
        fixed[label] += _UNREADABLE * ((tries - half < frame[0]) | (tries + half > frame[1])).any(1)

    chosen = np.full(len(marks), -1)
    for _ in range(_SWEEPS):
        before = chosen.copy()
        for label in np.argsort(-np.sort(fixed, axis=1)[:, :8].sum(axis=1), kind="stable"):
            chosen[label] = -1
            costs = fixed[label] + _clashes(label, chosen, marks, centres, tips, halves)
            if costs.min() < _UNREADABLE:
                chosen[label] = costs.argmin()
        if np.array_equal(before, chosen):
            break
    rows = np.arange(len(marks))
    return Places(centres[rows, chosen], tips[rows, chosen], _GAPS[chosen] > _BESIDE, chosen < 0)


def _tips(marks: Array) -> Array:
    return marks[:, None] + _GAPS[:, None] * _DIRECTIONS


def _clashes(
    label: int, chosen: NDArray[np.intp], marks: Array, centres: Array, tips: Array, halves: Array
) -> Array:
    """What each try of one label costs, given the labels within reach that have a place."""
    reaches = _GAPS[chosen][:, None] + _GAPS[-1] + 2 * (halves + halves[label])
    others = np.flatnonzero((chosen >= 0) & (np.abs(marks - marks[label]) < reaches).all(axis=1))
    boxes, ends = centres[others, chosen[others]], tips[others, chosen[others]]
    tries, half, mark, reach = centres[label], halves[label], marks[label], tips[label][:, None]
    costs = _UNREADABLE * _within(tries, boxes, half + halves[others]).any(axis=1)
    costs += _CROSSED * pierces(mark, reach, boxes, halves[others]).sum(axis=1)
    led = _GAPS[chosen[others]] > _BESIDE
    starts, ends = marks[others[led]], ends[led]
    costs += _CROSSED * pierces(starts, ends, tries[:, None], half).sum(axis=1)
    tangled = _separates(mark, reach, starts, ends) & _separates(starts, ends, mark, reach)
    return costs + _TANGLED * tangled.sum(axis=1)


def _within(first: Array, second: Array, reach: Array) -> NDArray[np.bool_]:
    """Which pairs of a row of `first` and a row of `second` are within `reach` on both axes."""
    across, up = (np.abs(first[:, None, axis] - second[:, axis]) for axis in (0, 1))
    return (across < reach[..., 0]) & (up < reach[..., 1])


def pierces(start: Array, end: Array, centre: Array, half: Array) -> NDArray[np.bool_]:
    """Whether segments meet boxes: no axis, nor the segment's normal, separates them."""
    x, y = ((start[..., axis] + end[..., axis]) / 2 - centre[..., axis] for axis in (0, 1))
    u, v = ((end[..., axis] - start[..., axis]) / 2 for axis in (0, 1))
    width, height = half[..., 0], half[..., 1]
    touches = np.abs(x * v - y * u) < width * np.abs(v) + height * np.abs(u)
    return touches & (np.abs(x) < width + np.abs(u)) & (np.abs(y) < height + np.abs(v))


def _separates(start: Array, end: Array, first: Array, second: Array) -> NDArray[np.bool_]:
    """Whether two points lie on opposite sides of the line from `start` to `end`."""
    along = end - start
    one, other = (
        along[..., 0] * (point - start)[..., 1] - along[..., 1] * (point - start)[..., 0]
        for point in (first, second)
    )
    return one * other < 0
