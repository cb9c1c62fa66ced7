"""Newton's step on the ties of some cells, with a bound on what is left of the error.

Arrays here have one row for each coordinate or cell, since NumPy is slow on short rows.
"""

from __future__ import annotations

import operator
from contextlib import suppress
from typing import Any

import numpy as np

from dualflat.diagrams.refinement import finely
from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.tables import dot
from dualflat.diagrams.weighted.gaps import potential
from dualflat.polyhedral.hull.fine import FINE_ROUNDING, Fine, minus, times
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

SHARP = 2.0**-12  # The share of the way to its sites that a point of the plane may be off by.
FEW = 32  # So many points cost less in balls than in pairs of floats.

_CORNER_STEPS, _ROOT_STEPS = 3, 2


@np.errstate(all="ignore")
def fine_corners(fine: Any, cells: Indices) -> tuple[Floats, Floats]:
    """The points (k, m − 1) where `cells` (k, m) tie, from a lift's `fine` rows, and their errors.

    Residuals in pairs of floats make them right to rounding, unless the errors come out infinite.
    """
    distinct, places = np.unique(cells, return_inverse=True)
    parts = [np.broadcast_arrays(*column.pair, column.error) for column in fine(distinct)]
    heads, tails, doubts = np.array(parts).swapaxes(0, 1).take(places.reshape(cells.shape).T, 2)
    rows = minus((heads[:, 1:], tails[:, 1:]), (heads[:, :1], tails[:, :1]))
    doubts = doubts + 4 * FINE_ROUNDING * np.abs(heads)
    slopes, doubts = rows[0][:-1], doubts[:, 1:] + doubts[:, :1]
    inverses, x = _inverses(slopes), np.zeros(slopes.shape[1:])
    for _ in range(_CORNER_STEPS):
        rest = rows[0][-1], rows[1][-1]
        for head, tail, coordinate in zip(slopes, rows[1], x, strict=False):
            rest = minus(rest, times((head, tail), (coordinate, 0.0)))
        x += (steps := _applied(inverses, rest[0]))
    slopes, inverses = np.abs(slopes), np.abs(inverses)
    blurs = _applied(doubts[:-1], np.abs(x)) + doubts[-1]
    blurs += 8 * len(x) * ROUNDING * _applied(slopes, np.abs(steps))
    errors = 2 * _applied(inverses, blurs) + ROUNDING * np.abs(x)
    # The inverses are only worth something if they shrink an error of this shape.
    stable = 64 * ROUNDING * _applied(inverses, _applied(slopes, errors)) <= errors
    return x.T, np.where(stable.all(axis=0), errors, np.inf).T


def sharp_roots(
    surface: Surface, cells: Indices, x: Floats, slips: Floats, ways: Floats
) -> tuple[Floats, Floats, Mask]:
    """Points (k, d) of the surface where `cells` (k, m) tie, their errors, and which are sharp.

    The first cell is the heaviest. The rough x lie on lines that are off by `slips` (k, d + 1),
    and that have come `ways` (k, d + 1) from above the surface.
    """
    spots = surface.project(x)
    _, phi, theta = potential(surface, *surface.embed(spots, 0.0))
    # The root must be the one that was searched for, and not its twin on the same line.
    noise = dot(np.abs(theta.value), slips[:, :-1]) + slips[:, -1] + phi.error
    vagueness = noise / (dot(theta.value, ways[:, :-1]) - ways[:, -1])
    slopes = theta.value @ surface.axes.T if isinstance(surface, SliceSurface) else theta.value

    lift, shifts = surface.lift, surface.weights[1]
    table = lift.values.T.take(cells.T, axis=1)
    doubts = (lift.errors + 2 * ROUNDING * np.abs(lift.values)).T.take(cells.T, axis=1)
    terms = np.vstack([spots.T, phi.value, np.full(len(x), -1.0)])
    values, blurs = _applied(table, terms), _applied(doubts, np.abs(terms))
    if lift.fine is not None and surface.has_balls:
        coarse = blurs.max(axis=0) > SHARP / 64 * np.abs(values[0] + shifts[cells[:, 0]])
        if len(rows := np.flatnonzero(coarse & (np.abs(vagueness) < 1 / 8))) >= FEW:
            with suppress(ValueError):  # A formula divides by zero on the way.
                values[:, rows], blurs[:, rows] = _fine_values(surface, cells[rows], x[rows])
                phi.error[rows] = 0
    gradients = table[:-2] + table[-2] * slopes.T[:, None]
    inverses = _inverses(gradients[:, 1:] - gradients[:, :1])
    steps = _applied(inverses, values[1:] - values[:1])
    costs = -values[0] - shifts[cells[:, 0]]
    shares = np.abs(gradients[:, 0]) / np.abs(costs)
    vagueness = np.maximum(vagueness, (shares * np.abs(steps)).sum(axis=0)) * np.sign(vagueness)
    errors = _applied(np.abs(inverses), blurs[1:] + blurs[:1]) + np.abs(steps) * vagueness
    # All the costs share the error of φ, so it only moves the point along its line.
    errors += np.abs(_applied(inverses, table[-2, 1:] - table[-2, :1])) * phi.error
    sharp = (shares * errors).sum(axis=0) < (SHARP if len(steps) == 2 else 1 / 16)
    sharp &= (vagueness > 0) & (vagueness < 1 / 8)
    spots, errors = spots - steps.T, errors.T + ROUNDING * np.abs(spots)
    return *surface.embed(spots, errors), sharp & surface.sides(spots, errors)[0]


def _fine_values(surface: Surface, cells: Indices, x: Floats) -> tuple[Floats, Floats]:
    """(m, k): the functions of `cells` (k, m) on the surface over x (k, d), and their errors.

    Pairs of floats keep the digits that cancel between θ·x, φ and ψ.
    """
    terms = [Fine.of(column) for column in x.T]
    terms += [*finely(surface.space, terms, "eta", "phi"), Fine.of(-1.0)]
    fine: Any = surface.lift.fine
    totals: Any = [sum(map(operator.mul, fine(column), terms)) for column in cells.T]
    values, errors = np.array([(total.pair[0], total.error) for total in totals]).swapaxes(0, 1)
    return values, errors + ROUNDING * np.abs(values)


@np.errstate(all="ignore")
def exact_roots(surface: Surface, cells: Indices, x: Floats, bits: int) -> Any:
    """The same points (k, d) as balls, from sharp ones in floats."""
    distinct, places = np.unique(cells, return_inverse=True)
    table = np.asarray(surface.lift.balls(distinct, bits))[places.reshape(cells.shape)].T
    plane = surface.plane if isinstance(surface, SliceSurface) else None
    spots = to_balls(surface.project(x))
    with precision(bits):
        rows = table[:, 1:] - table[:, :1]
        for _ in range(_ROOT_STEPS):
            within = Points(surface.space, _embedded(spots, plane), "eta")
            phi, theta = within.balls("phi", bits), within.balls("theta", bits)
            theta = theta if plane is None else theta @ plane[:2].T
            values = (rows[:-2] * spots.T[:, None]).sum(axis=0) + rows[-2] * phi - rows[-1]
            inverses = _inverses((rows[:-2] + rows[-2] * theta.T[:, None]).astype(float))
            spots = spots - _applied(inverses, values.astype(float)).T
        return _embedded(spots, plane)


def _embedded(spots: Any, plane: Any) -> Any:
    return spots if plane is None else spots @ plane[:2] + plane[2]


def _applied(matrices: Floats, vectors: Floats) -> Floats:
    """The products of matrices (columns, rows, k) with vectors (columns, k)."""
    return np.einsum("crk,ck->rk", matrices, vectors)


def _inverses(matrices: Floats) -> Floats:
    """Those of (d, d, k). A singular one gives infinities or NaN."""
    if len(matrices) == 1:
        return 1 / matrices
    if len(matrices) == 2:
        (a, b), (c, d) = matrices
        return np.array([[d, -b], [-c, a]]) / (a * d - b * c)
    found, stacked = np.full(matrices.shape, np.nan), matrices.T
    regular = np.isfinite(np.linalg.slogdet(stacked)[1])
    found.T[regular] = np.linalg.inv(stacked[regular])
    return found
