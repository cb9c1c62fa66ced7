"""Gather the roots on an envelope's edges into vertices, and place them."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.weighted.charts import Charts, gradient
from dualflat.diagrams.weighted.cut import Cut
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.search import NONE, ROOT
from dualflat.polyhedral.hull.faces import incidence, label_rows
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

_BITS = 1400  # Enough to reach a margin that is the square of the least float whose square is one.
_ACCURACY = 1e-9
_SECANT_STEPS = 40


class Vertices:
    """The distinct points where d + 1 or more of the cells that are `shown` meet.

    Attributes
    ----------
    cells : (v, n) CSR array
        The cells at each vertex.
    x, errors : (v, d) arrays
        Each vertex in its own chart. One too close to the domain's edge has a point beside that.
    origins : (v, parameters) array or None
        The origins of those charts.
    found : (v,) array of bool
        False for those that are too close to the edge.
    """

    def __init__(self, cut: Cut, shown: Mask) -> None:
        self.surface = surface = cut.surface
        cells, corners, crossings = cut.edges
        edge, root = np.nonzero(crossings.kinds != NONE)
        labels = _label(
            corners[edge], np.where(crossings.touching[edge], 0, root), crossings.ties[edge, root]
        )
        members = cells[edge].ravel()
        kept = shown[members]
        shape = labels.max(initial=-1) + 1, len(shown)
        meeting = incidence(labels.repeat(cells.shape[1])[kept], members[kept], shape)
        genuine = np.diff(meeting.indptr) >= cells.shape[1]
        self.cells = meeting[genuine]

        order = np.arange(len(labels))
        if shape[0] < len(labels):
            order = np.argsort(crossings.errors[edge, root].sum(axis=1), kind="stable")
        best = order[np.unique(labels[order], return_index=True)[1]][genuine]
        edge, root = edge[best], root[best]
        self._alone = (np.bincount(labels) == 1)[genuine] & ~crossings.ties[edge, root].any(axis=1)
        self.x, self.errors = crossings.x[edge, root], crossings.errors[edge, root]
        self._edges, self.seeds = cells[edge], crossings.seeds[edge]
        self.found = crossings.kinds[edge, root] == ROOT
        weights: Any = surface.diagram.multiplicative
        heaviest = self._edges[np.arange(len(edge)), weights[self._edges].argmax(axis=1)]
        self.origins = surface.origins(heaviest)

    def __len__(self) -> int:
        return len(self.x)

    @np.errstate(all="ignore")
    def rotations(self) -> Indices:
        """(v, 3): in the plane, the three cells round each vertex counter-clockwise, or else −1.

        That is for vertices where more cells meet, or where arcs touch or nearly do.
        """
        flats = Flats(self.surface, self._edges)
        terms = flats.charts.terms(np.arange(len(self)), self.x, gradients=True)
        costs = flats.charts.rows
        first, second = (gradient(costs[:, cell] - costs[:, 2], terms) for cell in range(2))
        if isinstance(self.surface, SliceSurface):
            first, second = first @ self.surface.axes.T, second @ self.surface.axes.T
        left, right = first[:, 0] * second[:, 1], first[:, 1] * second[:, 0]
        plain = self._alone & self.found & (abs(left - right) > 1e-6 * (abs(left) + abs(right)))
        cells = np.where((left > right)[:, None], flats.cells, flats.cells[:, ::-1])
        return np.where(plain[:, None], cells, -1)

    def placed(self) -> tuple[Floats, Mask]:
        """The parameters of the vertices, and which of those floats can hold in all coordinates."""
        space = self.surface.space
        params = space.convert(self.x, "eta", "params")
        params = params if self.origins is None else params + self.origins
        margins, slips, _ = space.trace(
            self.x, "eta", ("domain",), error=np.spacing(np.abs(self.x))
        )[0]
        deep = np.flatnonzero(~self.found | ~(slips <= _ACCURACY * margins).all(axis=1))
        if len(deep):
            flats = Flats(self.surface, self._edges[deep])
            dug = _dig(flats, self.seeds[deep], self.x[deep])
            passable = self.found[deep] & (slips <= 1e3 * _ACCURACY * margins)[deep].all(axis=1)
            params[deep] = np.where(passable[:, None] & np.isnan(dug), params[deep], dug)
        others = [space.convert(params, "params", coords) for coords in ("theta", "eta")]
        return params, space.contains(params) & np.isfinite(np.hstack(others)).all(axis=1)


def _label(corners: Indices, roots: Indices, ties: Mask) -> Indices:
    """Number the roots, alike if they are the same root of one edge or lie at one corner."""
    labels = label_rows(np.column_stack([np.sort(corners, axis=1), roots]))[1]
    if not ties.any():
        return labels
    from scipy.sparse.csgraph import connected_components

    rows, ends = np.nonzero(ties)
    count = len(labels) + corners.max() + 1
    joins = incidence(labels[rows], len(labels) + corners[rows, ends], (count, count))
    return np.unique(connected_components(joins, directed=False)[1][labels], return_inverse=True)[1]


def _dig(flats: Flats, seeds: Floats, ends: Floats) -> Floats:
    """The parameters of roots beside the domain's edge, found in balls; NaN if there is no way.

    The edge is found on each line first. On the way there, g is about linear in the logarithm of
    the distance left.
    """
    charts: Charts = flats.charts
    space = charts.space
    with precision(_BITS):
        start, step = to_balls(ends), to_balls(ends - seeds)
        rows, bases = to_balls(flats.rows), to_balls(charts.bases)
        theta, psi = (charts.site.balls(name, _BITS) for name in ("theta", "psi"))

        def at(t: Any, quantity: str) -> Any:
            return Points(space, start + t[:, None] * step, "eta").balls(quantity, _BITS)

        def g(logarithm: Any) -> Any:
            t = edge - _exp(logarithm)
            x = start + t[:, None] * step
            bregman = psi + at(t, "phi") - (theta * x).sum(axis=1)
            return (rows[:, :-2] * (x - bases)).sum(axis=1) + rows[:, -2] * bregman + rows[:, -1]

        zero = to_balls(np.zeros(len(ends)))
        every, side = (
            np.arange(len(ends)),
            space.convert(ends, "eta", "domain") / space.convert(seeds, "eta", "domain"),
        )
        edge = _secant(
            lambda t: at(t, "domain")[every, side.argmin(axis=1)],
            zero,
            zero - 2.0**-40,
            arb(2) ** (64 - _BITS),
        )
        logarithm = _secant(g, zero - 25, zero - 26, 2.0**-50)
        params = at(edge - _exp(logarithm), "params").astype(float)
        params[~(np.abs(g(logarithm).astype(float)) <= _ACCURACY * flats.rows[:, -2])] = np.nan
    return params + charts.shifts(every)


def _secant(function: Any, first: Any, second: Any, enough: Any) -> Any:
    """Roots by the secant rule on arrays of balls, of which only the midpoints are kept."""
    before, value = function(first), function(second)
    for _ in range(_SECANT_STEPS):
        step = _mid(value * (second - first) / (value - before))
        moving = (np.abs(step) > enough).astype(bool) & np.isfinite(step.astype(float))
        if not moving.any():
            break
        first, before = np.where(moving, second, first), np.where(moving, value, before)
        second = np.where(moving, _mid(second - step), second)
        value = function(second)
    return second


_exp, _mid = np.frompyfunc(arb.exp, 1, 1), np.frompyfunc(arb.mid, 1, 1)
