"""Find points of the sets where cells tie, and ask whether the diagram shows them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.search import BURIED, NONE, ROOT, Fans, centred
from dualflat.polyhedral.hull.lift import Floats, Indices, Lift, Mask
from dualflat.polyhedral.location import highest
from dualflat.runtime.rationals import precision
from dualflat.spaces.numeric.arithmetic import to_balls

# The cells that bound the faces of some flats, with those flats' own, in order.
Rivals = Callable[[Indices], Indices]

_HEADINGS = 12  # For each dimension.
TILT = 2.0**-10
_MOST_CORNERS = 256
_NUDGE = 2.0**-26  # A step off a tie spares point location its exact arithmetic.


def has_piece(surface: Surface, cells: Indices, boxes: Floats, rivals: Rivals) -> Mask:
    """Whether each row of cells ties on a piece of the diagram, given that no rival crosses it.

    In a face with finite `boxes` (k, 2, d) that piece is closed, so one ray decides. Otherwise the
    domain's edge may break the tie set up, and rays also go all round and to `landmarks`.
    """
    flats = Flats(surface, cells)
    fans, least = centred(flats)
    every, found = np.arange(len(cells)), np.zeros(len(cells), bool)
    which = every[least < -flats.doubts(every, fans.centres)[2]]
    dim = flats.axes.shape[1]
    headings = np.random.default_rng(0).normal(size=(_HEADINGS * dim, dim))
    # Exactly along an axis, symmetric input could have a mere point of contact.
    headings = np.vstack(
        [headings, np.eye(dim) + TILT * headings[0], -np.eye(dim) + TILT * headings[0]]
    )
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    wide = which[np.isinf(boxes[which, 0, 0])]
    owners, to_landmarks = landmarks(fans, wide)
    rays = np.r_[which, wide.repeat(len(headings) - 1), wide[owners]]
    headings = np.vstack(
        [headings[:1].repeat(len(which), 0), np.tile(headings[1:], (len(wide), 1)), to_landmarks]
    )
    x, hit = fans.shoot(rays, fans.aim(rays, headings), rough=True)
    kinds = fans.endings(rays, x, hit)
    kinds[_miss(flats, rays, x, boxes[rays])] = NONE
    broken = np.zeros(len(cells), bool)
    broken[rays[kinds == NONE][fans.at_edge(rays[kinds == NONE], x[kinds == NONE])]] = True
    for kind in (ROOT, BURIED):
        asked = np.flatnonzero(kinds == kind)
        firsts = asked[np.unique(rays[asked], return_index=True)[1]]
        asked = np.union1d(firsts, asked[broken[rays[asked]]])
        shown = are_shown(fans, rays[asked], x[asked], rivals, buried=kind == BURIED)
        found[rays[asked][shown]] = True
    return found


def _miss(flats: Flats, which: Indices, x: Floats, boxes: Floats) -> Mask:
    """Which points lie outside their boxes. That spares most of them point location."""
    surface, points = flats.charts.surface, flats.charts.points(which, x)
    x = surface.diagram.frame.position(points.values, points.coords)
    x = surface.project(x) if isinstance(surface, SliceSurface) else x
    room = (boxes[:, 1] - boxes[:, 0]) / 16
    return np.logical_or.reduce((x < boxes[:, 0] - room) | (x > boxes[:, 1] + room), axis=1)


@np.errstate(all="ignore")
def landmarks(fans: Fans, which: Indices) -> tuple[Indices, Floats]:
    """Rows of `which`, and unit headings toward the lightest site and the domain's corners.

    Between far sites, the tie set fills only a narrow angle round the first of those.
    """
    offsets = fans.flats.charts.last_sites(which) - fans.centres[which]
    axes = fans.axes[which]
    rows = np.flatnonzero(np.isfinite(offsets.sum(axis=1) + axes.sum(axis=(1, 2))))
    scales = np.abs(axes[rows]).sum(axis=1).clip(np.finfo(float).tiny)
    inverses = np.linalg.pinv(axes[rows] / scales[:, None])
    headings = np.einsum("kd,kdq->kq", offsets[rows] / scales, inverses)
    owners, to_corners = _corner_headings(fans, which)
    owners, headings = np.r_[rows, owners], np.vstack([headings, to_corners])
    lengths = np.linalg.norm(headings, axis=1)
    usable = (lengths > 0) & (lengths < np.inf)
    return owners[usable], (headings / lengths[:, None])[usable]


def _corner_headings(fans: Fans, which: Indices) -> tuple[Indices, Floats]:
    dim = fans.axes.shape[1]
    space = fans.flats.charts.space
    margins, _, normals = space.trace(fans.centres[which], "eta", ("domain",), jacobian=True)[0]
    if not 0 < math.comb(margins.shape[1], dim) <= _MOST_CORNERS:
        return which[:0], np.zeros((0, dim))
    sides = np.array([*itertools.combinations(range(margins.shape[1]), dim)])
    rates = np.einsum("ksd,kqd->ksq", normals / margins[..., None], fans.axes[which])[:, sides]
    owners, corners = np.nonzero(np.abs(np.linalg.det(rates)) > 0)
    return owners, np.linalg.solve(rates[owners, corners], -np.ones(dim))


@np.errstate(all="ignore")
def are_shown(
    fans: Fans, which: Indices, x: Floats, rivals: Rivals, *, buried: bool = False
) -> Mask:
    """Whether the cells of the flats `which` own both sides of their roots x.

    One side is not enough: beyond it, a rival can be cheaper by far less than the step taken.
    A `buried` root has an x beside the domain's edge, but a larger φ than that x has.
    """
    flats, lift = fans.flats, fans.flats.charts.surface.diagram.lift
    centres, nudge = fans.centres[which], np.full(len(x), _NUDGE)
    if not len(x):
        return np.zeros(0, bool)
    if not buried and flats.charts.space.domain("eta"):  # Beside the edge, a step counts for more.
        near, far = (flats.charts.space.convert(point, "eta", "domain") for point in (x, centres))
        nudge = np.fmin(nudge, np.minimum.reduce([*(near / far).T]) * 2.0**-20)
    steps = nudge[:, None] * (centres - x)
    which, x = np.tile(which, 2), np.vstack([x + steps, x + steps if buried else x - steps])
    shown, queries = flats.charts.queries(which, x)
    if buried:
        rise = -flats.values(which, x)[0] / flats.rows[which, -2]
        rise *= np.repeat([1 - _NUDGE, 1 + _NUDGE], len(steps))
        queries = _raised(queries, rise[shown])
    if shown.any():
        rows = rivals(which[shown])
        owners = rows[highest(_some(lift, rows), queries), None]
        shown[shown] = (owners == flats.cells[which[shown]]).any(axis=1)
    return shown[: len(steps)] & shown[len(steps) :]


def _some(lift: Lift, rows: Indices) -> Lift:
    def balls(chosen: Indices, bits: int) -> object:
        return lift.balls(rows[chosen], bits)

    return Lift(lift.values[rows], lift.errors[rows], balls, rows[:, None].astype(float))


def _raised(queries: Lift, rise: Floats) -> Lift:
    def balls(rows: Indices, bits: int) -> object:
        table = queries.balls(rows, bits)
        with precision(bits):
            table[:, -1] += to_balls(rise[rows])
        return table

    values, errors = queries.values.copy(), queries.errors.copy()
    values[:, -1] += rise
    errors[:, -1] += np.spacing(np.abs(values[:, -1]))
    return Lift(values, errors, balls)
