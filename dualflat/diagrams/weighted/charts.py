"""Weighted costs written about one site, so that nothing large cancels near that site.

With p that site and b a point beside it, the cost of any site j is

    w D(j‖x) + a  =  w (θ_p − θ_j)·(x − b)  +  w D(p‖x)  +  w (D(j‖b) − D(p‖b)) + a.

A *row* holds those d + 2 coefficients, of the *terms* x − b, D(p‖x) and 1.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.surface import VAGUE, Surface
from dualflat.diagrams.tables import dot
from dualflat.diagrams.weighted.gaps import potential
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.spaces import Points, divergence
from dualflat.spaces.bregman import TOLERANCE
from dualflat.spaces.numeric.arithmetic import to_balls

_MUCH = 64


class Terms(NamedTuple):
    """x − b (k, d); D(p‖x), NaN outside the domain; the least margin; D's gradient and error."""

    offsets: Floats
    divergences: Floats
    depths: Floats
    gradients: Floats
    errors: Any = None


class Charts:
    """One chart for each row of `cells` (k, m), about the site in column `homes` (k,).

    Attributes
    ----------
    origins : (k, parameters) array or None
        What each chart takes from the parameters, or None for the diagram's frame.
    bases : (k, d) array
        The points b.
    rows, errors : (k, m, d + 2) arrays
        The costs of the cells, and bounds on their errors.
    sizes : (k,) array
        About how much those costs differ.
    precise : (k,) array of bool
        Where the potentials cancel, so that D comes from the stable divergence.
    """

    @np.errstate(all="ignore")
    def __init__(self, surface: Surface, cells: Indices, homes: Indices) -> None:
        self.surface, self.space = surface, surface.space
        self.cells, self.homes, home = cells, homes, (np.arange(len(cells)), homes)
        self.origins, away = surface.origins(cells[home]), cells != cells[home][:, None]
        sites = self._sites(cells)
        theta, psi = self.space.trace(sites.values, sites.coords, ("theta", "psi"), error=0)
        self._site, self._last = sites[home], sites[:, -1]
        self._theta, self._psi = theta.value[home], psi.value[home]
        self._theta_error = theta.error[home] + ROUNDING * np.abs(self._theta)
        self._psi_error = psi.error[home] + ROUNDING * np.abs(self._psi)
        self.bases = self.space.convert(self._site.values, sites.coords, "eta")
        self.bases[~self.space.contains(self.bases, "eta")] = self.space.anchor.eta

        rise = self._theta[:, None] - theta.value
        slips = (theta.error + self._theta_error[:, None]) * away[..., None]
        slips += ROUNDING * np.abs(rise)
        gaps = psi.value - self._psi[:, None] + dot(rise, self.bases[:, None])
        doubts = psi.error + self._psi_error[:, None] + dot(slips, np.abs(self.bases)[:, None])
        w, a = (part[cells] for part in surface.weights)
        a = a - a[home][:, None]
        sizes = np.minimum.reduce([*np.where(away, np.abs(w * gaps + a), np.inf).T])
        self.precise = np.maximum.reduce([*doubts.T]) * w[:, 0] > VAGUE * sizes
        if (rows := np.flatnonzero(self.precise)).size:
            table = divergence(sites[rows], self._points(self.bases[rows])[:, None])
            own = table[np.arange(len(rows)), homes[rows], None]
            gaps[rows], doubts[rows] = table - own, TOLERANCE * (table + own)
        doubts *= away
        self.sizes = np.maximum.reduce([*(w * np.abs(gaps) + np.abs(a)).T])
        self.rows = np.dstack([w[..., None] * rise, w, w * gaps + a])
        self.errors = np.dstack([w[..., None] * slips, 0 * w, w * doubts + ROUNDING * np.abs(a)])
        self.errors[..., -1] += ROUNDING * np.abs(self.rows[..., -1])

    def balls(self, which: Indices, bits: int) -> tuple[Any, Any, Any]:
        """Some `rows`, and θ and ψ of their p, as balls. Call it with a precision of `bits`."""
        diagram, cells = self.surface.diagram, self.cells[which]
        coords, home = diagram.frame.own(diagram.sites.coords), self.homes[which]
        sites = Points(self.space, diagram.sites.values[cells], coords)
        if self.space.location:
            shifts = np.broadcast_to(self.shifts(which), (len(which), len(self.space.names())))
            sites = Points(self.space, sites.balls("params", bits) - to_balls(shifts)[:, None])
        theta, psi = sites.balls("theta", bits), sites.balls("psi", bits)
        own_theta, own_psi = (part[np.arange(len(cells)), home] for part in (theta, psi))
        rise, w = own_theta[:, None] - theta, to_balls(self.rows[which, :, -2])
        heights = psi - own_psi[:, None] + (rise * to_balls(self.bases[which, None])).sum(axis=2)
        a = to_balls(self.surface.weights[1][cells])
        return np.dstack([w[..., None] * rise, w, w * heights + a]), own_theta, own_psi

    @np.errstate(all="ignore")
    def terms(self, which: Indices, x: Floats, *, errors: bool = False) -> Terms:
        """The terms at points (k, d) of the charts `which`."""
        margins, phi, theta = potential(self.surface, x, 0 if errors else None)
        depths = np.minimum.reduce([*margins.value.T, np.full(len(x), np.inf)])
        slopes = self._theta.take(which, axis=0)
        values = np.where(depths > 0, self._psi[which] + phi.value - dot(slopes, x), np.nan)
        values[np.isinf(values)] = np.nan
        doubts = None
        if errors:
            doubts = self._psi_error[which] + phi.error + dot(self._theta_error[which], np.abs(x))
        if self.precise.any() and (rows := self.precise[which] & np.isfinite(values)).any():
            values[rows] = divergence(self._site[which[rows]], self._points(x[rows]))
            if doubts is not None:
                doubts[rows] = TOLERANCE * values[rows]
        offsets = x - self.bases.take(which, axis=0)
        return Terms(offsets, values, depths, theta.value - slopes, doubts)

    def affine_parts(self, rows: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Of one row a chart, less its multiple of φ: the gradient, and the value at x (k, d)."""
        bends, linear = rows[:, -2], dot(rows[:, :-2], x - self.bases) + rows[:, -1]
        slopes = rows[:, :-2] - bends[:, None] * self._theta
        return slopes, linear + bends * (self._psi - dot(self._theta, x))

    def last_sites(self, which: Indices) -> Floats:
        """(k, d): the x of the last cell's site in the charts `which`."""
        return self.space.convert(self._last.values[which], self._last.coords, "eta")

    def metric(self, x: Floats) -> Floats:
        """(k, d, d): the Hessian of the divergence."""
        x = self.surface.within_reach(x)
        return self.space.trace(x, "eta", ("theta",), jacobian=True)[0].tangent

    def shifts(self, which: Any) -> Any:
        """What the charts `which` have taken from the parameters."""
        if self.origins is not None:
            return self.origins[which]
        offset = self.surface.diagram.frame.offset
        return 0.0 if offset is None else offset

    def _sites(self, cells: Indices) -> Points:
        diagram = self.surface.diagram
        if not self.space.location:
            coords = diagram.frame.own(diagram.sites.coords)
            return Points(self.space, diagram.sites.values[cells], coords)
        shifts = self.shifts(np.arange(len(cells))[:, None])
        return Points(self.space, diagram.sites.params[cells] - shifts)

    def _points(self, x: Floats) -> Points:
        """In the coordinates where divergences are stable, and need no iteration in balls."""
        if self._site.coords == "params" and self.space._stable_kl:
            return Points(self.space, self.space.convert(x, "eta", "params"))
        coords = "theta" if self.space._iterates("eta") else "eta"
        return Points(self.space, self.space.convert(x, "eta", coords), coords)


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
    linear += errors[:, -2] * np.nan_to_num(terms.divergences)
    return linear + np.where(rows[:, -2] == 0, 0, bend) + dot(np.abs(gradient(rows, terms)), slips)


@np.errstate(all="ignore")
def nearest_sites(surface: Surface, cells: Indices) -> Indices:
    """The column of each row of `cells` (k, m) whose site lies nearest to where they tie.

    That is the first, unless the others are far cheaper at another site than at the first.
    """
    diagram, homes = surface.diagram, np.zeros(len(cells), np.intp)
    sites = diagram.frame.queries(diagram.sites, phi=True).values
    sites = np.vstack([sites.T, np.full(len(sites), -1.0)]).take(cells.T, axis=1)
    values = np.einsum("cjk,cik->jik", diagram.lift.values.T.take(cells.T, axis=1), sites)
    spreads = np.ptp(values, axis=0) + surface.weights[0][cells[:, 0]]
    if (moved := _MUCH * np.fmin.reduce(spreads) < spreads[0]).any():
        homes[moved] = np.nanargmin(spreads[:, moved], axis=0)
    return homes
