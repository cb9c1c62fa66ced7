"""The convex domain: which points lie in it, and half-spaces that hold all of it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from flint import arb

from dualflat.diagrams.approach import beyond_edge, in_core, sides_of_range, tangents_toward
from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import LEAST_BITS, Floats, Mask
from dualflat.runtime.memory import remembered
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces import Space
from dualflat.spaces.numeric.arithmetic import to_balls

# Shares of the way along a segment at which the edge is first sought.
_LADDER = np.r_[0, 16.0 ** np.arange(-16, -2), 4.0 ** np.arange(-4, -1), np.arange(1, 9) / 8]

_is_finite: Any = np.frompyfunc(arb.is_finite, 1, 1)


@functools.lru_cache(maxsize=64)
def inequalities(space: Space) -> int:
    """How many inequalities bound the domain of η."""
    return space.convert(np.empty((0, space.dim)), "eta", "domain").shape[1]


@functools.lru_cache(maxsize=64)
@remembered
def stated_sides(space: Space) -> int:
    """How many of those are formulas."""
    return len(space.domain("eta"))


def is_unstated(space: Space) -> bool:
    """Whether the domain has no stated inequalities, in all or in one factor of a product."""
    return inequalities(space) > stated_sides(space)


def is_curved(frame: Frame) -> bool:
    """Whether it takes more than `flat_sides` to bound the domain."""
    return inequalities(frame.space) > len(flat_sides(frame.space))


@functools.lru_cache(maxsize=64)
@remembered
def flat_sides(space: Space) -> Floats:
    """The linear inequalities of the domain of η, as rows that are positive at (η, 1)."""
    polynomials = [(rule.gts - rule.lts).as_poly(*space.eta) for rule in space.domain("eta")]
    linear = [p for p in polynomials if p is not None and p.total_degree() == 1]
    rows = [[p.coeff_monomial(term) for term in (*space.eta, 1)] for p in linear]
    return np.array(rows, float).reshape(-1, space.dim + 1)


@np.errstate(all="ignore")
def sides(frame: Frame, x: Floats, errors: Floats) -> tuple[Mask, Mask]:
    """Which points (k, d) floats show to be inside the domain, and which outside."""
    # The bounds are of first order, and say nothing about a point that is barely known.
    known = errors.T.copy().max(axis=0) <= 1e-3 * np.abs(x.T, order="C").max(axis=0)
    if is_unstated(frame.space):
        inside, outside = in_core(frame.space, x, errors), np.zeros(len(x), bool)
        if (rest := ~inside).any():
            inside[rest], outside[rest] = sides_of_range(
                frame.space, frame.home, x[rest], errors[rest]
            )
        return known & inside, known & outside
    margins, doubts, _ = frame.space.trace(x, "eta", ("domain",), error=errors)[0]
    margins, doubts = margins.T.copy(), doubts.T.copy()
    outside = (margins <= -doubts).any(axis=0) | np.isnan(margins).all(axis=0)
    return known & (margins > doubts).all(axis=0), known & outside


def float_cuts(frame: Frame, homes: Floats, outside: Floats) -> tuple[Floats, Floats]:
    """Tangents where segments from (k, d) points inside to points outside leave the domain.

    They are rows that are positive at its (x, 1). Any tangent of a concave inequality is so, but
    one of another inequality must touch the edge, and is NaN if floats cannot get so close. With
    them come points inside, near each exit.
    """
    if is_unstated(frame.space):
        return tangents_toward(frame.space, frame.home, outside), homes
    rounds = 0 if _is_concave(frame.space) else 12
    within, feet = _exits(frame.contains, outside, homes, sections=16, rounds=rounds)
    return _tangents(frame.space, feet, within if rounds else None), within


def ball_cuts(frame: Frame, homes: Any, outside: Any, bits: int) -> tuple[Any, Any]:
    """The same on balls. Where there is no tangent, the row is zero."""
    with precision(bits):
        cuts, within = np.full((len(outside), outside.shape[1] + 1), arb.nan()), homes
        if not is_unstated(frame.space):
            cuts, within = _ball_tangents(frame, homes, outside, bits)
        if (undefined := ~_is_finite(cuts).astype(bool).all(axis=1)).any():
            # Aim further, in case a point lies on the edge.
            targets = 2 * outside[undefined].astype(float) - frame.home
            found = tangents_toward(frame.space, frame.home, targets)
            cuts[undefined] = to_balls(np.where(np.isfinite(found.sum(1))[:, None], found, 0.0))
    return midpoints(cuts), within


def holds(frame: Frame, x: Any, bits: int) -> Mask:
    """Which of an array (..., d) of balls certainly lie inside the domain."""
    held = np.ones(x.shape[:-1], bool)
    if is_unstated(frame.space):  # Newton's method takes long to fail.
        held[held] = ~beyond_edge(frame.space, frame.home, x[held].astype(float), 0.0)
    held[held] = (frame.evaluate(x[held], "domain", bits) > 0).all(axis=-1)
    return held


@functools.lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _is_concave(space: Space) -> bool:
    """Whether tangents taken well off the edge, at all scales, hold points just inside it."""
    home, random = space.anchor.eta, np.random.default_rng(0)
    steps = random.normal(size=(256, space.dim)) * 4.0 ** random.normal(0, 2, (256, space.dim))
    contains = functools.partial(space.contains, coords="eta")
    outside = home + steps[~contains(home + steps)]
    edge = _exits(contains, outside, home[None], sections=16, rounds=4)[1]
    inside = home + 0.999 * (edge - home)
    tangents = _tangents(space, np.concatenate([outside, (outside + edge) / 2]))
    return len(outside) > 0 and not (inside @ tangents[:, :-1].T + tangents[:, -1] < 0).any()


def _tangents(space: Space, feet: Floats, within: Floats | None = None) -> Floats:
    """Those of the first inequality that each point breaks, widened by their errors.

    They are NaN unless they have the same slopes at the points `within`.
    """
    traced = space.trace(feet, "eta", ("domain",), error=0, jacobian=True)[0]
    broken = np.arange(len(feet)), np.argmin(traced.value > 0, axis=1)
    margins, errors, normals = (part[broken] for part in traced)
    if within is not None:
        others = space.trace(within, "eta", ("domain",), jacobian=True)[0].tangent[broken]
        normals[~(np.abs(normals - others) <= 1e-9 * np.abs(normals)).all(axis=1)] = np.nan
    terms = normals * feet
    levels = margins + errors + (1e-13 * np.abs(terms) - terms).sum(axis=1)
    return np.concatenate([normals, levels[:, None]], axis=1)


def _ball_tangents(frame: Frame, homes: Any, outside: Any, bits: int) -> tuple[Any, Any]:
    """By differences, which are as good as derivatives at this precision."""
    # The bits beyond the least that a lift has make up for its range of magnitudes.
    dim, rounds = outside.shape[1], 0 if _is_concave(frame.space) else 64 + bits - LEAST_BITS
    within, feet = _exits(
        lambda x: holds(frame, midpoints(x), bits), outside, homes, sections=2, rounds=rounds
    )
    feet = midpoints(feet)
    sizes = midpoints(np.abs(feet) + np.abs(feet - homes))  # Each axis has a scale of its own.
    with precision(3 * bits):
        steps = np.where(sizes > 0, sizes, sizes.sum(axis=1, keepdims=True)) * arb(2) ** -bits
        moves = np.eye(dim + 1, dim, -1, dtype=int) * steps[:, None]
        margins = frame.evaluate(feet[:, None] + moves, "domain", 3 * bits)
        margins = margins[np.arange(len(feet)), :, np.argmin(margins[:, 0] > 0, axis=1)]
        normals = midpoints((margins[:, 1:] - margins[:, :1]) / steps)
        return np.column_stack([normals, margins[:, 0] - (normals * feet).sum(axis=1)]), within


def _exits(contains: Any, outside: Any, inside: Any, *, sections: int, rounds: int) -> Any:
    """Points just inside and outside the domain on each segment, which may be very long."""
    shares = _LADDER
    for done in range(rounds + 1):  # Each starts from the last one's points, so as to gain digits.
        spans, held = outside - inside, np.zeros((len(shares) - 1, len(outside)), bool)
        points = np.multiply(spans.T[:, None], shares[1:-1, None], order="C") + inside.T[:, None]
        held[:-1] = contains(points.transpose(1, 2, 0))
        last = np.argmin(held, axis=0)[:, None]
        outside = np.where(shares[last + 1] < 1, inside + shares[last + 1] * spans, outside)
        inside, shares = inside + shares[last] * spans, np.arange(sections + 1) / sections
        if done % 16 == 15 and (np.abs(outside - inside) * 2.0**64 <= np.abs(inside)).all():
            break
    return inside, outside
