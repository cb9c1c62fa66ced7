"""Weighted costs written about one site, so that nothing large cancels near that site.

With p that site and b a point beside it, the cost of any site j is

    w D(j‖x) + a  =  w (θ_p − θ_j)·(x − b)  +  w D(p‖x)  +  w (D(j‖b) − D(p‖b)) + a.

A *row* holds those d + 2 coefficients, of the *terms* x − b, D(p‖x) and 1.
"""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.surface import VAGUE, Surface
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Lift, Mask
from dualflat.spaces import Points, divergence
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.numeric.arithmetic import to_balls


class Terms(NamedTuple):
    """x − b (k, d); D(p‖x), NaN outside the domain; the least margin; D's gradient and error."""

    offsets: Floats
    divergences: Floats
    depths: Floats
    gradients: Any = None
    errors: Any = None


class Charts:
    """One chart for each row of `cells` (k, m), about its first site.

    Attributes
    ----------
    origins : (k, parameters) array or None
        What each chart takes from the parameters, or None for the diagram's frame.
    site : Points, shape (k,)
        The sites p, in their charts.
    bases : (k, d) array
        The points b.
    rows, errors : (k, m, d + 2) arrays
        The costs of the cells, and bounds on their errors.
    """

    @np.errstate(all="ignore")
    def __init__(self, surface: Surface, cells: Indices) -> None:
        self.surface, self.space, diagram = surface, surface.space, surface.diagram
        self.cells, self.origins = cells, surface.origins(cells[:, 0])
        sites = self._sites(cells)
        theta, psi = self.space.trace(sites.values, sites.coords, ("theta", "psi"), error=0)
        self.site, self._theta, self._psi = sites[:, 0], theta.value[:, 0].copy(), psi.value[:, 0]
        self._last = sites[:, -1]
        self._theta_error = theta.error[:, 0] + ROUNDING * np.abs(self._theta)
        self._psi_error = psi.error[:, 0] + ROUNDING * np.abs(self._psi)
        self.bases = self.space.convert(self.site.values, sites.coords, "eta")
        self.bases[~self.space.contains(self.bases, "eta")] = self.space.anchor.eta

        rise, size = theta.value[:, :1] - theta.value, np.abs(self.bases)[:, None]
        slips = np.where(
            cells[..., None] == cells[:, :1, None], 0, theta.error + theta.error[:, :1]
        )
        slips += ROUNDING * np.abs(rise)
        gaps = psi.value - psi.value[:, :1] + dot(rise, self.bases[:, None])
        doubts = psi.error + self._psi_error[:, None] + dot(slips, size)
        w = diagram.multiplicative[cells]
        a = 0 * w if diagram.additive is None else diagram.additive[cells]
        a = a - a[:, :1]
        sizes = np.where(cells == cells[:, :1], np.inf, np.abs(w * gaps + a)).min(axis=1)
        self._precise = doubts.max(axis=1) * w[:, 0] > VAGUE * sizes
        if (rows := np.flatnonzero(self._precise)).size:
            table = divergence(sites[rows], self._points(self.bases[rows])[:, None])
            gaps[rows], doubts[rows] = table - table[:, :1], TOLERANCE * (table + table[:, :1])
        doubts[:, 0] = 0
        self.rows = np.dstack([w[..., None] * rise, w, w * gaps + a])
        self.errors = np.dstack([w[..., None] * slips, 0 * w, w * doubts + ROUNDING * np.abs(a)])
        self.errors[..., -1] += ROUNDING * np.abs(self.rows[..., -1])

    def balls(self, which: Indices, bits: int) -> Any:
        """The `rows` of some charts as balls. Call it with a working precision of `bits`."""
        diagram, cells = self.surface.diagram, self.cells[which]
        sites = Points(
            self.space, diagram.sites.values[cells], diagram.frame.own(diagram.sites.coords)
        )
        if self.space.location:
            shifts = np.broadcast_to(self.shifts(which), (len(which), len(self.space.params)))
            sites = Points(self.space, sites.balls("params", bits) - to_balls(shifts)[:, None])
        theta, psi = sites.balls("theta", bits), sites.balls("psi", bits)
        rise, w = theta[:, :1] - theta, to_balls(self.rows[which, :, -2])
        heights = w * (psi - psi[:, :1] + (rise * to_balls(self.bases[which, None])).sum(axis=2))
        if diagram.additive is not None:
            heights += to_balls(diagram.additive[cells])
        return np.dstack([w[..., None] * rise, w, heights])

    @np.errstate(all="ignore")
    def terms(
        self, which: Indices, x: Floats, *, gradients: bool = False, errors: bool = False
    ) -> Terms:
        """The terms at points (k, d) of the charts `which`."""
        quantities = ("domain", "phi", "theta")[: 2 + gradients]
        usable = self.surface.within_reach(x)
        margins, phi, *theta = self.space.trace(
            usable, "eta", quantities, error=0 if errors else None
        )
        if usable is not x and self.space.domain("eta"):
            margins = self.space.trace(x, "eta", ("domain",))[0]
        depths = np.minimum.reduce([*margins.value.T, np.full(len(x), np.inf)])
        slopes = self._theta.take(which, axis=0)
        values = np.where(depths > 0, self._psi[which] + phi.value - dot(slopes, x), np.nan)
        values[np.isinf(values)] = np.nan
        doubts = None
        if errors:
            doubts = self._psi_error[which] + phi.error + dot(self._theta_error[which], np.abs(x))
        if self._precise.any() and (rows := self._precise[which] & np.isfinite(values)).any():
            values[rows] = divergence(self.site[which[rows]], self._points(x[rows]))
            if doubts is not None:
                doubts[rows] = TOLERANCE * values[rows]
        offsets = x - self.bases.take(which, axis=0)
        return Terms(
            offsets, values, depths, theta[0].value - slopes if gradients else None, doubts
        )

    def last_sites(self, which: Indices) -> Floats:
        """(k, d): the x of the last cell's site in the charts `which`."""
        return self.space.convert(self._last.values[which], self._last.coords, "eta")

    def metric(self, x: Floats) -> Floats:
        """(k, d, d): the Hessian of the divergence."""
        return self.space.trace(self.surface.within_reach(x), "eta", ("theta",), jacobian=True)[
            0
        ].tangent

    def params(self, which: Indices, x: Floats) -> Floats:
        """The parameters of points of the charts `which`."""
        return self.space.convert(x, "eta", "params") + self.shifts(which)

    def shifts(self, which: Any) -> Any:
        """What the charts `which` have taken from the parameters."""
        if self.origins is not None:
            return self.origins[which]
        offset = self.surface.diagram.frame.offset
        return 0.0 if offset is None else offset

    def points(self, which: Indices, x: Floats) -> Points:
        """The same as the user's `Points`, unchecked."""
        diagram = self.surface.diagram
        if not self.space.location:
            return Points(diagram.sites.space, x, diagram.frame.straight)
        return Points(diagram.sites.space, self.params(which, x))

    def queries(self, which: Indices, x: Floats) -> tuple[Mask, Lift]:
        """Which points are inside the domain, and those as queries of the diagram's lift."""
        frame = self.surface.diagram.frame
        if frame.offset is None:
            points = self.points(which, x)
        else:  # Adding the offset and taking it off again would round the points.
            params = self.space.convert(x, "eta", "params") + (self.shifts(which) - frame.offset)
            points, frame = Points(frame.sites.space, params), copy.copy(frame)
            frame.offset = None
        inside = points.interior
        return inside, frame.queries(points[inside], phi=True)

    def _sites(self, cells: Indices) -> Points:
        diagram = self.surface.diagram
        if not self.space.location:
            coords = diagram.frame.own(diagram.sites.coords)
            return Points(self.space, diagram.sites.values[cells], coords)
        shifts = self.shifts(np.arange(len(cells))[:, None])
        return Points(self.space, diagram.sites.params[cells] - shifts)

    def _points(self, x: Floats) -> Points:
        """In the parameters if the sites are, because that is where the stable divergences work."""
        if self.site.coords == "params" and self.space._stable_kl:
            return Points(self.space, self.space.convert(x, "eta", "params"))
        return Points(self.space, x, "eta")


def dot(first: Floats, second: Floats) -> Floats:
    """Inner products along the last axis."""
    return np.einsum("...i,...i->...", first, second)


@np.errstate(all="ignore")
def value(rows: Floats, terms: Terms) -> Floats:
    """Rows (k, d + 2) at their terms. One without a weight has a value where D overflows."""
    bend = np.where(
        rows[:, -2] == 0, 0 * np.log(terms.depths.clip(max=1)), rows[:, -2] * terms.divergences
    )
    return dot(rows[:, :-2], terms.offsets) + bend + rows[:, -1]


@np.errstate(all="ignore")
def gradient(rows: Floats, terms: Terms) -> Floats:
    """(k, d): their gradients."""
    weights = rows[:, -2:-1]
    return rows[:, :-2] + np.where(weights == 0, 0, weights * terms.gradients)


@np.errstate(all="ignore")
def doubt(rows: Floats, errors: Floats, terms: Terms, slips: Floats) -> Floats:
    """Bounds on the errors of their values, at points that may be off by `slips` (k, d)."""
    bend = np.abs(rows[:, -2]) * (terms.errors + 2 * ROUNDING * np.abs(terms.divergences))
    linear = dot(errors[:, :-2], np.abs(terms.offsets)) + errors[:, -1]
    return linear + np.where(rows[:, -2] == 0, 0, bend) + dot(np.abs(gradient(rows, terms)), slips)
