"""Where several weighted costs tie: the zero set of one convex function g on a flat.

Any two differences of costs combine into one without the divergence, which is affine in x. So m
cells tie on a flat of d − m + 2 dimensions, where the last difference g vanishes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.surface import VAGUE, SliceSurface, Surface, sharp
from dualflat.diagrams.tables import dot, every
from dualflat.diagrams.weighted.charts import Charts, doubt, gradient, nearest_sites, value
from dualflat.diagrams.weighted.gaps import exact_gaps
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces.numeric.arithmetic import to_balls

_EXACT_STEPS = 12


class Flats:
    """The flats of the rows of `cells` (k, m).

    Attributes
    ----------
    cells : (k, m) array
        Heaviest first. With two cells, g is negative where the first one wins.
    feet, axes : (k, d) and (k, q, d) arrays
        A point of each flat, and steps along it that are orthogonal in the Fisher metric and
        about as long as the cells are wide.
    rows, errors : (k, d + 2) arrays
        The function g, in the terms of `charts`.
    sizes : (k,) array
        About how much g varies between the sites.
    extent : float
        The largest coordinate of a site.
    """

    @np.errstate(all="ignore")
    def __init__(self, surface: Surface, cells: Indices) -> None:
        self.cells, self._bits = surface.heaviest_first(cells), surface.lift.bits + 64
        self.charts = charts = Charts(surface, self.cells, nearest_sites(surface, self.cells))
        self.sizes = charts.sizes
        self.extent = surface.extent or 1.0
        self.feet, self.axes = self._whole(surface)
        self._scales = np.abs(self.axes).sum(axis=1)

        rows, errors = self._ties(charts.rows, self._scales, charts.errors)
        blurs, lengths = (dot(np.abs(x[..., :-2]), self._scales[:, None]) for x in (errors, rows))
        if len(which := np.flatnonzero(~every(blurs <= VAGUE / 64 * lengths))):
            with precision(self._bits):
                exact = self._ties(charts.balls(which, self._bits)[0], self._scales[which])[0]
                rows[which], errors[which] = rounded(exact)
        self.rows, self.errors = rows[:, 0], errors[:, 0]
        self._loose: list[tuple[Floats, Floats]] = []
        for step in range(1, rows.shape[1]):
            self._restrict(rows[:, step], errors[:, step])
        if rows.shape[1] > 1:  # g can come from two sites that are far closer than the rest.
            rise = np.abs(dot(self.axes, self.rows[:, None, :-2])).sum(axis=1)
            self.sizes = np.fmin(
                self.sizes, rise + self.sizes * self.rows[:, -2] / charts.rows[:, 0, -2]
            )

    def values(self, which: Indices, x: Floats) -> tuple[Floats, Floats]:
        """The g of the flats `which` at points, NaN outside the domain, and their least margins."""
        terms = self.charts.terms(which, x)
        return value(self.rows.take(which, axis=0), terms), terms.depths

    def slopes(self, which: Indices, x: Floats) -> tuple[Floats, Floats]:
        """The same g, and its gradient."""
        rows, terms = self.rows.take(which, axis=0), self.charts.terms(which, x)
        return value(rows, terms), gradient(rows, terms)

    def metric(self, which: Any, x: Floats) -> Floats:
        """(k, d, d): the Fisher metric, but in no direction so weak that a cell dwarfs the data."""
        least = (self.charts.sizes / self.charts.rows[:, 0, -2])[which] / (64 * self.extent) ** 2
        return self.charts.metric(x) + least[:, None, None] * np.eye(x.shape[1])

    def noise(self, which: Indices, x: Floats) -> Floats:
        """Bounds on the error of g at points, which may also be a little off their flats."""
        terms = self.charts.terms(which, x, errors=True)
        slips = ROUNDING * (np.abs(x) + np.abs(self.feet[which]))
        for moves, errors in self._loose:
            bound = dot(errors[which, :-2], np.abs(terms.offsets)) + errors[which, -1]
            slips += 2 * np.abs(moves[which]) * bound[:, None]
        return doubt(self.rows[which], self.errors[which], terms, slips)

    @np.errstate(all="ignore")
    def are_beaten(self, which: Indices, x: Floats, rivals: Indices) -> Mask:
        """Whether a rival is cheaper at each point of a flat, lifted to where the cells tie.

        Elimination leaves the rival's lead in coordinates that are free on the flat, so it does
        not matter that x is a little off.
        """
        everyone = np.column_stack([self.cells[which], rivals])
        charts = Charts(self.charts.surface, everyone, self.charts.homes[which])
        terms, scales = charts.terms(np.arange(len(x)), x, errors=True), self._scales[which]
        rows, errors = (part[:, -1] for part in self._ties(charts.rows, scales, charts.errors))
        leads = value(rows, terms)
        if len(vague := np.flatnonzero(~(np.abs(leads) > doubt(rows, errors, terms, 0 * x)))):
            with precision(self._bits):
                exact = self._ties(charts.balls(vague, self._bits)[0], scales[vague])[0][:, -1]
                rows[vague] = sharp(exact).astype(float)
            leads = value(rows, terms)
        return leads > 0

    @np.errstate(all="ignore")
    def dip_exactly(self, which: Indices, x: Floats) -> Mask:
        """Whether g is negative anywhere, by Newton's steps in balls from near its least."""
        surface, bits, found = self.charts.surface, self._bits, np.zeros(len(which), bool)
        with precision(bits):
            costs, theta, psi = self.charts.balls(which, bits)
            rows = self._ties(costs, self._scales[which])[0]
            bases, bend = to_balls(self.charts.bases[which]), rows[:, 0, -2]
            slope = rows[:, 0, :-2] - bend[:, None] * theta
            level = rows[:, 0, -1] + bend * psi - (rows[:, 0, :-2] * bases).sum(axis=1)
            x = to_balls(x)
            for _ in range(_EXACT_STEPS):
                axes = orthonormal(self.axes[which], self.charts.metric(x.astype(float)))
                x, axes = self._onto(which, rows, x, to_balls(axes), bases)
                lifted = np.column_stack([x, 0 * bend])
                inside, (phi, normals) = exact_gaps(surface, lifted, bits, slopes=True)
                g = bend[inside] * phi + (slope * x).sum(axis=1)[inside] + level[inside]
                found[inside] |= g < 0
                rates = (axes[inside] * (normals + (slope / bend[:, None])[inside])[:, None]).sum(2)
                x[inside] -= (rates[..., None] * axes[inside]).sum(axis=1)
        return found

    def _onto(self, which: Indices, rows: Any, x: Any, axes: Any, bases: Any) -> tuple[Any, Any]:
        """The midpoints of balls x (k, d) and steps (k, q, d), moved onto the exact flats."""
        surface, every_row = self.charts.surface, np.arange(len(x))
        if isinstance(surface, SliceSurface):
            plane, inverse = surface.plane, to_balls(np.linalg.pinv(surface.axes))
            spots = midpoints((x - plane[2]) @ inverse)
            return spots @ plane[:2] + plane[2], midpoints(axes @ inverse) @ plane[:2]
        x = midpoints(x)
        for step in range(rows.shape[1] - 1, 0, -1):
            normals = rows[:, step, :-2]
            pivots = every_row, _pivots(rows[:, step], self._scales[which])
            x[pivots] -= ((normals * (x - bases)).sum(axis=1) + rows[:, step, -1]) / normals[pivots]
            slopes = normals / normals[pivots][:, None]
            axes[every_row, :, pivots[1]] -= (axes * slopes[:, None]).sum(axis=2)
        return x, axes

    def _ties(self, costs: Any, scales: Floats, errors: Any = None) -> tuple[Any, Any]:
        """Differences of `costs` (k, m or more, d + 2), g first and in echelon form, and errors.

        The costs are floats with `errors`, or balls.
        """
        count, every_row = self.cells.shape[1] - 1, np.arange(len(costs))
        rows = costs[:, :-1] - costs[:, 1:]
        if errors is not None:
            errors = errors[:, :-1] + errors[:, 1:] + ROUNDING * np.abs(rows)
        if count > 1:
            steepest = every_row, rows[:, :count, -2].astype(float).argmax(axis=1)
            for table in [rows] if errors is None else [rows, errors]:
                table[:, 0], table[steepest] = table[steepest], table[:, 0].copy()
        for step in range(min(count, rows.shape[1] - 1)):
            column, later = _pivots(rows[:, step], scales), slice(step + 1, None)
            ratios = rows[every_row, later, column] / rows[every_row, step, column, None]
            rows[:, later] -= ratios[..., None] * rows[:, step, None]
            rows[every_row, later, column] *= 0
            if errors is not None:
                spill = errors[:, step] + 2 * ROUNDING * np.abs(rows[:, step])
                errors[:, later] += np.abs(ratios)[..., None] * spill[:, None]
        return rows, errors

    def _whole(self, surface: Surface) -> tuple[Floats, Floats]:
        """The whole space, or the plane of a slice."""
        feet, span = self.charts.bases, np.eye(surface.space.dim)
        metric = self.metric(slice(None), feet)
        if isinstance(surface, SliceSurface):
            feet, span = surface.embed(surface.project(feet), 0.0)[0], surface.axes
        axes = orthonormal(np.tile(span, (len(feet), 1, 1)), metric)
        widths = np.sqrt(self.sizes / self.charts.rows[:, 0, -2])
        return feet.copy(), axes * np.where(widths > 0, widths, 1)[:, None, None]

    def _restrict(self, rows: Floats, errors: Floats) -> None:
        """Keep the part of each flat where an affine row vanishes."""
        normals = dot(self.axes, rows[:, None, :-2])
        lengths = np.sqrt(dot(normals, normals))[:, None]
        normals /= lengths
        moves = np.einsum("kq,kqd->kd", normals, self.axes) / lengths
        heights = dot(rows[:, :-2], self.feet - self.charts.bases) + rows[:, -1]
        self.feet -= moves * heights[:, None]
        self._loose.append((moves, errors))
        # A Householder reflection turns the first axis onto the normal, and the rest into the flat.
        normals[:, 0] += np.copysign(1, normals[:, 0])
        mirror = np.einsum("kq,kqd->kd", normals, self.axes) / np.abs(normals[:, :1])
        self.axes = self.axes[:, 1:] - normals[:, 1:, None] * mirror[:, None]


@np.errstate(all="ignore")
def orthonormal(axes: Floats, metric: Floats) -> Floats:
    """Gram–Schmidt on (k, q, d) in metrics (k, d, d). Where it fails, the axes are kept."""
    found = axes.copy()
    for index in range(axes.shape[1]):
        axis = found[:, index]
        image = dot(metric, axis[:, None])
        length = np.sqrt(dot(image, axis))[:, None]
        axis /= length
        later = found[:, index + 1 :]
        later -= dot(later, (image / length)[:, None])[..., None] * axis[:, None]
    return np.where(np.isfinite(found.sum(axis=(1, 2)))[:, None, None], found, axes)


def _pivots(rows: Any, scales: Floats) -> Indices:
    """The column to clear with each row: the divergence's if it has one, else its steepest."""
    rows = rows.astype(float)
    return np.where(rows[:, -2] != 0, -2, (np.abs(rows[:, :-2]) * scales).argmax(axis=1))
