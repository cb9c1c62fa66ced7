"""Half-spaces that hold the whole convex domain, found from its inequalities alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import Floats, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces.numeric.arithmetic import to_balls

_midpoints = np.frompyfunc(lambda ball: arb(ball).mid(), 1, 1)


def float_cuts(frame: Frame, outside: Floats, inside: Floats) -> tuple[Floats, Floats, Floats]:
    """Tangents ``level + normal @ (x - foot) > 0`` where segments (k, d) leave the domain.

    Returns the feet, the normals, and the levels with their errors added. A tangent of an
    inequality holds the domain only if it touches the edge, as the inequality need not be concave.
    """
    feet = _exits(frame.contains, outside, inside, sections=16, rounds=3)
    margins, errors, normals = frame.space.trace(feet, "eta", ("domain",), error=0, jacobian=True)[
        0
    ]
    broken = np.arange(len(feet)), np.argmin(margins > 0, axis=1)
    return feet, normals[broken], (margins + errors)[broken]


def ball_cuts(frame: Frame, outside: Any, inside: Any, bits: int) -> Any:
    """The same on balls, as homogeneous rows (k, d + 1) that are positive on the domain."""
    count, dim = outside.shape
    with precision(bits):
        feet = _exits(lambda x: holds(frame, x, bits), outside, inside, sections=2, rounds=12)
        steps = (np.abs(feet) + np.abs(feet - inside)).sum(axis=1) * arb(2) ** (-bits // 2)
        moves = np.eye(dim + 1, dim, -1, dtype=int) * steps[:, None, None]
        margins = frame.evaluate(feet[:, None] + moves, "domain", bits)
        margins = margins[np.arange(count), :, np.argmin(margins[:, 0] > 0, axis=1)]
        normals = _midpoints((margins[:, 1:] - margins[:, :1]) / steps[:, None])
        cuts = np.column_stack([normals, margins[:, 0] - (normals * feet).sum(axis=1)])
    for row in np.flatnonzero(~np.isfinite(normals.astype(float)).all(axis=1)):
        cuts[row] = to_balls(_secant(frame, feet[row].astype(float), inside[row].astype(float)))
    return cuts


def holds(frame: Frame, x: Any, bits: int) -> Mask:
    """Which of an array (..., d) of balls certainly lie inside the domain."""
    return (frame.evaluate(x, "domain", bits) > 0).all(axis=-1)


def _exits(contains: Any, outside: Any, inside: Any, *, sections: int, rounds: int) -> Any:
    """A point just outside the domain on each segment, whose first end may be very far away."""
    spans, rows = outside - inside, np.arange(len(inside))
    trials = np.tile(np.r_[0, 16.0 ** np.arange(-16, 1)], (len(rows), 1))
    for _ in range(rounds + 2):
        held = np.zeros(trials[:, 1:].shape, bool)
        held[:, :-1] = contains(inside[:, None] + trials[:, 1:-1, None] * spans[:, None])
        last = np.argmin(held, axis=1)
        low, high = trials[rows, last], trials[rows, last + 1]
        trials = low[:, None] + (high - low)[:, None] * (np.arange(sections + 1) / sections)
    return inside + high[:, None] * spans


def _secant(frame: Frame, outside: Floats, inside: Floats) -> Floats:
    """For a domain known only by which points it holds: a plane through close points of its edge."""
    span = 2 * (outside - inside)
    across = np.linalg.svd(span[None])[2][1:] * np.abs(span).max() * 1e-5
    ends = inside + np.vstack([span, span + across])
    feet = _exits(frame.contains, ends, np.tile(inside, (len(ends), 1)), sections=16, rounds=9)
    normal = np.linalg.svd(feet - feet[0])[2][-1]
    normal *= np.sign(normal @ (inside - feet[0]))
    return np.append(normal, -normal @ feet[0])
