"""Whether faces with no vertex inside the domain still pass through it.

A face is given by its homogeneous corners, and the domain by cuts: half-spaces that hold it. The
two play a game. A mixture of corners that lies inside proves that they meet, and a mixture of cuts
that removes every corner proves that they do not. If there is neither, a tangent joins the cuts.

Depth is measured from a home inside the domain. It drifts toward the face, where the domain may be
narrower by many orders of magnitude: from afar, each tangent would gain next to nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.diagrams import domain
from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.polyhedral.hull.planes import certain_signs, differences
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces.numeric.arithmetic import to_balls

_MOST_FLOAT_CUTS = 40  # An implicit domain has no others.
_TURNS = 32  # For each dimension, on floats. Balls then keep home still, lest it stick at the edge.
_DRIFT = 0.4  # The share of its way to the edge that home goes in a turn.


@np.errstate(all="ignore")
def by_sites(frame: Frame, pairs: Indices, corners: Floats, errors: Floats) -> tuple[Mask, Mask]:
    """Which edges (m, 2, 3) of a plain planar diagram meet the domain, and which are in doubt.

    This takes no game. Such an edge holds all of its bisector's chord of the domain, or none of
    it, and the segment between its two sites crosses that chord.
    """
    sites = frame.sites[pairs.ravel()]
    lift, rows = frame.queries(sites), np.arange(pairs.size).reshape(-1, 2).T
    (steps,), (slips,) = differences(lift.values, lift.errors, rows)
    (x, weights), errors = np.split(corners.T, [2]), errors.T[:2]
    start, doubt = (part[rows[0]].T[:, None] * weights for part in (lift.values, lift.errors))
    offsets, doubts = x - start, errors + doubt + 2 * ROUNDING * np.abs(x - start)
    radii = (np.abs(offsets) + doubts) * slips[::-1, None] + doubts * np.abs(steps[::-1, None])
    first, last = certain_signs(offsets[0] * steps[1] - offsets[1] * steps[0], radii.sum(axis=0))
    return first != last, (first * last == 0) | ~sites.interior[rows].any(axis=0)


def by_site_balls(frame: Frame, pairs: Indices, corners: Any, bits: int) -> tuple[Mask, Mask]:
    """The same on balls."""
    sites = frame.sites[pairs.ravel()]
    ends = frame.queries(sites).balls(np.arange(pairs.size), bits).reshape(-1, 2, 1, 2)
    with precision(bits):
        steps, offsets = ends[:, 1] - ends[:, 0], corners[..., :2] - ends[:, 0] * corners[..., 2:]
        areas = offsets[..., 0] * steps[..., 1] - offsets[..., 1] * steps[..., 0]
        sides = areas.prod(axis=1)
    return sides < 0, ~((sides < 0) | (sides > 0)) | ~sites.interior.reshape(-1, 2).any(axis=1)


@np.errstate(all="ignore")
def by_floats(frame: Frame, corners: Floats, errors: Floats) -> tuple[Mask, Mask]:
    """Which faces (m, k, d + 1) surely meet the domain, and which surely do not."""
    (meets, misses), faces = np.zeros((2, len(corners)), bool), np.arange(len(corners))
    cuts, curved, dim = _first_cuts(frame, len(faces)), domain.is_curved(frame), frame.space.dim
    # With a corner's errors beside it, one product bounds a cut's value from above.
    balls = np.concatenate([corners, errors + 1e-13 * np.abs(corners)], axis=2)

    def remaining() -> Floats:
        return balls if len(faces) == len(balls) else balls.take(faces, axis=0)

    def outlast(cut: Floats, size: Floats) -> Mask:
        values = remaining() @ np.concatenate([cut, size], axis=1)[..., None]
        misses[faces] = (values[..., 0] < 0).all(axis=1)
        return ~misses[faces]

    steps, homes = corners[..., :-1] - frame.home, np.tile(frame.home, (len(faces), 1))
    weights = corners[..., -1] / (np.einsum("mkj,mkj->mk", steps, steps) + 1e-200)
    for turn in range(_TURNS * dim if curved else 2):
        mixed = _mix(weights, remaining())
        mixed /= mixed[:, dim, None]
        meets[faces], going = domain.sides(frame, mixed[:, :dim], mixed[:, dim + 1 : -1])
        if turn:  # A point that is not clear of the cuts shows that floats have given out.
            going &= (np.concatenate([cuts, -np.abs(cuts)], 2) @ mixed[..., None] > 0).all((1, 2))
        faces, cuts = faces[going], cuts[going]
        if curved and len(faces):
            tangents, within = domain.float_cuts(frame, homes[faces], mixed[going, :dim])
            homes[faces] += _DRIFT * (within - homes[faces])
            going = outlast(tangents, np.abs(tangents))
            faces, cuts = faces[going], np.concatenate([cuts, tangents[:, None]], axis=1)[going]
        if not len(faces):
            break
        shares, weights = (x.clip(0) for x in _play(cuts, corners[faces], homes[faces], 1e-13))
        if not (going := outlast(_mix(shares, cuts), _mix(shares, np.abs(cuts)))).any():
            break
        faces, weights = faces[going], weights[going]
        cuts = _in_use(frame, cuts[going], shares[going], turn)
    return meets, misses


def by_balls(frame: Frame, corners: Any, starts: Any, bits: int) -> Mask:
    """The same on balls. A face that they cannot show to enter the domain only touches it.

    Each face's home is at first its row of `starts`, if that lies inside.
    """
    meets, faces, dim = np.zeros(len(corners), bool), np.arange(len(corners)), frame.space.dim
    cuts, curved = to_balls(_first_cuts(frame, len(faces))), domain.is_curved(frame)
    # In the plane a tangent about halves what is left of an edge, and quarters its depth.
    turns = _MOST_FLOAT_CUTS if domain.is_unstated(frame.space) else bits // 2
    turns *= max(1, dim - 1)
    starts = np.where(domain.holds(frame, starts, bits)[:, None], starts, to_balls(frame.home))
    homes = starts.copy()
    with precision(3 * bits):
        weights, tolerance = corners[..., -1], arb(2) ** (-2 * bits)
        for turn in progress("Meeting the domain", iterable=iter(range(turns if curved else 2))):
            mixed = _mix(weights, corners[faces])
            x = mixed[:, :-1] / mixed[:, -1:]
            meets[faces] = held = domain.holds(frame, x, bits)
            if not len(faces := faces[~held]):
                break
            cuts = cuts[~held]
            if curved:
                tangents, within = domain.ball_cuts(frame, homes[faces], x[~held], bits)
                moved = midpoints(homes[faces] + _DRIFT * (within - homes[faces]))
                homes[faces] = moved if turn < _TURNS * dim else starts[faces]
                cuts = np.concatenate([cuts, tangents[:, None]], axis=1)
            shares, weights = _play(cuts, midpoints(corners[faces]), homes[faces], tolerance)
            going = (corners[faces] @ _mix(shares, cuts)[..., None] > tolerance).any(axis=(1, 2))
            if not going.any():
                break
            faces, weights = faces[going], midpoints(weights[going])
            cuts = _in_use(frame, cuts[going], shares[going], turn)
    return meets


def _mix(weights: Any, rows: Any) -> Any:
    return (weights[:, None] @ rows)[:, 0]


def _first_cuts(frame: Frame, count: int) -> Floats:
    """The flat sides of the domain, after a cut that asks for a point and not a direction."""
    finite = np.eye(1, frame.space.dim + 1, frame.space.dim)
    return np.concatenate([finite, domain.flat_sides(frame.space)])[None].repeat(count, axis=0)


def _in_use(frame: Frame, cuts: Any, shares: Any, turn: int) -> Any:
    """Drop the oldest tangent that has no share, once there are many. Some always accumulate."""
    first = 1 + len(domain.flat_sides(frame.space))
    if cuts.shape[1] <= first + frame.space.dim + 2 + turn // 8:
        return cuts
    dropped = first + np.argmin(shares[:, first:] > 0, axis=1)
    kept = np.arange(cuts.shape[1] - 1)
    return cuts[np.arange(len(cuts))[:, None], kept + (kept >= dropped[:, None])]


def _play(cuts: Any, corners: Any, homes: Any, tolerance: Any) -> tuple[Any, Any]:
    """Weights for the cuts and for the corners. Each cut is measured against its value at home."""
    units = np.abs((cuts[..., :-1] @ homes[..., None])[..., 0] + cuts[..., -1])
    units = np.where(units > 0, units, 1)
    payoffs = (cuts / units[..., None]) @ corners.mT
    sizes = np.abs(payoffs).sum(axis=1)
    sizes = np.where(sizes > 0, sizes, 1)
    shares, weights = best_strategies(payoffs / sizes[:, None], tolerance)
    return shares / units, weights / sizes


def best_strategies(payoffs: Any, tolerance: Any) -> tuple[Any, Any]:
    """By the simplex method, row and column weights for (m, rows, columns) payoffs within ±1.

    The columns' weights raise the least payoff of a row as far as can be, and the rows' weights
    lower the greatest of a column. Neither sum to 1, and neither is proved best: callers test them.
    """
    count, height, width = payoffs.shape
    # Maximise the sum of u ≥ 0, subject to (2 − payoffs) @ u ≤ 1.
    tableau = np.ones((count, height + 1, width + 1), payoffs.dtype)
    tableau[:, :-1, :-1], tableau[:, -1, :-1], tableau[:, -1, -1] = 2 - payoffs, -1, 0
    # Each variable is that of a row or of a column of the tableau. Those of u come last.
    names = np.tile(np.arange(height + width), (count, 1))
    games, found = np.arange(count), np.zeros((2, count, height + width), payoffs.dtype)
    for left in range(8 * (height + width), -1, -1):
        columns = tableau[:, -1, :-1].argmin(axis=1)
        going = (tableau[np.arange(len(games)), -1, columns] < -tolerance) & (left > 0)
        if not going.all():
            ended, last, own = games[~going, None], tableau[~going], names[~going]
            found[0, ended, own[:, height:]] = last[:, -1, :-1]
            found[1, ended, own[:, :height]] = last[:, :-1, -1]
            games, tableau, names, columns = (x[going] for x in (games, tableau, names, columns))
        if not len(games):
            break
        _pivot(tableau, names, columns, tolerance)
    return found[0, :, :height], found[1, :, height:]


def _pivot(tableau: Any, names: Any, columns: Any, tolerance: Any) -> None:
    """Exchange each game's chosen column with the row that limits it most, in place."""
    every, height = np.arange(len(tableau)), tableau.shape[1] - 1
    column = tableau[every, :, columns]
    entries = np.where(column[:, :-1] > tolerance, column[:, :-1], 0)
    rows = (entries / (tableau[:, :-1, -1] + tolerance)).argmax(axis=1)
    tableau[every, :, columns], tableau[every, rows, columns] = 0, 1
    row = tableau[every, rows] / column[every, rows, None]
    tableau -= np.einsum("mi,mj->mij", column, row)
    tableau[every, rows] = row
    columns = columns + height
    names[every, rows], names[every, columns] = names[every, columns], names[every, rows]
