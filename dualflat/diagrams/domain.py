"""Half-spaces that hold the whole convex domain, found from its inequalities alone."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from flint import arb

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import Floats, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Space
from dualflat.spaces.numeric.arithmetic import to_balls

_midpoints = np.frompyfunc(lambda ball: arb(ball).mid(), 1, 1)


def inequalities(frame: Frame) -> int:
    """How many inequalities bound the domain of x."""
    return frame.space.convert(np.empty((0, frame.space.dim)), "eta", "domain").shape[1]


def is_implicit(frame: Frame) -> bool:
    """Whether the domain is known only as the points at which Newton's method finds a θ."""
    return inequalities(frame) == 1 and not frame.space.domain("eta")


@functools.lru_cache(maxsize=64)
def flat_sides(space: Space) -> Floats:
    """The linear inequalities of the domain of η, as rows that are positive at (η, 1)."""
    margins = [condition.gts - condition.lts for condition in space.domain("eta")]
    polynomials = [margin.as_poly(*space.eta) for margin in margins]
    linear = [p for p in polynomials if p is not None and p.total_degree() == 1]
    rows = [[p.coeff_monomial(term) for term in (*space.eta, 1)] for p in linear]
    return np.array(rows, float).reshape(-1, space.dim + 1)


def beyond(corners: Any, x: Floats, errors: Floats, cuts: Floats) -> Mask:
    """Which faces, as sparse rows of homogeneous corners x, one of the cuts surely removes."""
    with np.errstate(all="ignore"):
        removed = x @ cuts.T < -(errors + 1e-14 * np.abs(x)) @ np.abs(cuts).T
    return ~(corners @ ~removed).all(axis=1)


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
    if is_implicit(frame):
        return _secants(frame, outside, inside)
    with precision(bits):
        feet = _exits(lambda x: holds(frame, x, bits), outside, inside, sections=2, rounds=12)
        steps = (np.abs(feet) + np.abs(feet - inside)).sum(axis=1) * arb(2) ** (-bits // 2)
        moves = np.eye(dim + 1, dim, -1, dtype=int) * steps[:, None, None]
        margins = frame.evaluate(feet[:, None] + moves, "domain", bits)
        margins = margins[np.arange(count), :, np.argmin(margins[:, 0] > 0, axis=1)]
        normals = _midpoints((margins[:, 1:] - margins[:, :1]) / steps[:, None])
        cuts = np.column_stack([normals, margins[:, 0] - (normals * feet).sum(axis=1)])
    if (undefined := ~np.isfinite(normals.astype(float)).all(axis=1)).any():
        cuts[undefined] = _secants(frame, outside[undefined], inside[undefined])
    return cuts


def meets(frame: Frame, rows: Floats, tied: int, sites: Floats) -> bool:
    """By floats: whether a point of the domain has the first `tied` of `rows` equal and highest.

    It maximises the least margin, starting from the mean of `sites`, some points of the domain.
    """
    from scipy.optimize import minimize

    home = sites.mean(axis=0)
    units = sites.std(axis=0) + 1e-6 * np.abs(home) + 1e-300
    scales = frame.space.convert(home, "eta", "domain")
    # The variables are the scaled step from home, and then that margin.
    leads = rows[0] - rows[1:]
    slopes = np.column_stack([leads[:, :-1] * units, np.zeros(len(leads))])
    sizes = np.linalg.norm(slopes, axis=1)
    slopes, levels = slopes / sizes[:, None], (leads[:, :-1] @ home - leads[:, -1]) / sizes

    def margins(u: Floats) -> tuple[Floats, Floats]:
        values, _, tangents = frame.space.trace(
            home + units * u[:-1], "eta", ("domain",), jacobian=True
        )[0]
        tangents = np.column_stack([tangents * units / scales[:, None], -np.ones(len(scales))])
        return np.nan_to_num(values / scales, nan=-1e6) - u[-1], np.nan_to_num(tangents)

    # A degenerate face has more ties than independent equations.
    _, weights, directions = np.linalg.svd(slopes[: tied - 1], full_matrices=False)
    equations = directions[weights > 1e-10]
    start = np.linalg.lstsq(slopes[: tied - 1], -levels[: tied - 1])[0]
    normals, room = slopes[tied - 1 :], levels[tied - 1 :]
    constraints = [
        {"type": "eq", "fun": lambda u: equations @ (u - start), "jac": lambda u: equations},
        {"type": "ineq", "fun": lambda u: normals @ u + room, "jac": lambda u: normals},
        {"type": "ineq", "fun": lambda u: margins(u)[0], "jac": lambda u: margins(u)[1]},
    ]
    last = np.eye(len(start))[-1]
    # Any positive margin will do, so the objective levels off at a small one.
    u = minimize(
        lambda u: (u[-1] - 0.01) ** 2,
        start,
        jac=lambda u: 2 * (u[-1] - 0.01) * last,
        constraints=constraints[:: 1 if len(room) else 2],
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 300},
    ).x
    on_face = np.abs(equations @ (u - start)).max() < 1e-7 and (normals @ u + room > -1e-7).all()
    return bool(on_face and frame.contains(home + units * u[:-1]))


def holds(frame: Frame, x: Any, bits: int) -> Mask:
    """Which of an array (..., d) of balls certainly lie inside the domain."""
    if is_implicit(frame):
        return frame.contains(np.array(x, float))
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


def _secants(frame: Frame, outside: Any, inside: Any) -> Any:
    """Where no inequality gives a tangent: planes through d close points of the domain's edge."""
    (count, dim), home = inside.shape, inside.astype(float)[:, None]
    spans = 2 * (outside.astype(float)[:, None] - home)
    across = np.linalg.svd(spans)[2] * np.abs(spans).max(axis=2, keepdims=True) * 1e-4
    across[:, 0] = 0
    ends, starts = (home + spans + across).reshape(-1, dim), home.repeat(dim, axis=0)[:, 0]
    feet = _exits(frame.contains, ends, starts, sections=16, rounds=8).reshape(count, dim, dim)
    normals = np.linalg.svd(feet - feet[:, :1])[2][:, -1]
    normals *= np.sign((normals * (home - feet)[:, 0]).sum(axis=1, keepdims=True))
    return to_balls(np.column_stack([normals, -(normals * feet[:, 0]).sum(axis=1)]))
