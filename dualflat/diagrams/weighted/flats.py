"""Where several weighted costs tie: the zero set of one convex function g on a flat.

Any two differences of costs combine into one without the divergence, which is affine in x. So m
cells tie on a flat of d − m + 2 dimensions, where the last difference g vanishes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.weighted.charts import Charts, Terms, dot, doubt, gradient, value
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.rationals import precision

_LOPSIDED = 2.0**-14
_BLURRED = 2.0**27
_BITS = 256


class Flats:
    """The flats of the rows of `cells` (k, m). `others` (k, l) are cells to compare them with.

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
    """

    @np.errstate(all="ignore")
    def __init__(self, surface: Surface, cells: Indices, others: Indices | None = None) -> None:
        weights: Any = surface.diagram.multiplicative
        self.cells = np.take_along_axis(
            cells, np.argsort(-weights[cells], axis=1, kind="stable"), 1
        )
        everyone = self.cells if others is None else np.hstack([self.cells, others])
        self.charts = charts = Charts(surface, everyone)
        count, every = cells.shape[1], np.arange(len(cells))
        rows, errors = self._differences(slice(count - 1), slice(1, count))
        self.leads, self.lead_errors = self._differences(
            slice(count, None), slice(count - 1, count)
        )

        pivots = rows[..., -2].argmax(axis=1)
        self.sizes = np.abs(charts.rows[:, 1:count, -1]).max(axis=1)
        self.feet, self.axes = self._whole(surface)
        if len(which := self._lopsided()):
            rows[which], self.leads[which] = self._in_balls(which, pivots[which])
            errors[which] = ROUNDING * np.abs(rows[which])
            self.lead_errors[which], pivots[which] = ROUNDING * np.abs(self.leads[which]), 0
        self.rows, self.errors = rows[every, pivots], errors[every, pivots]
        self._loose: list[tuple[Floats, Floats]] = []
        for step in range(1, count - 1):
            other = every, (pivots + step) % (count - 1)
            self._restrict(*self.flattened(rows[other], errors[other]))
        if count > 2:  # g can come from two sites that are far closer together than the rest.
            rise = np.abs(dot(self.axes, self.rows[:, None, :-2])).sum(axis=1)
            self.sizes = np.fmin(
                self.sizes, rise + self.sizes * self.rows[:, -2] / charts.rows[:, 0, -2]
            )

    @np.errstate(all="ignore")
    def flattened(self, rows: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Rows (k, d + 2) less the multiple of g that leaves them affine, and their errors."""
        ratio = np.where(self.rows[:, -2:-1] > 0, rows[:, -2:-1] / self.rows[:, -2:-1], 0)
        errors = errors + np.abs(ratio) * (self.errors + 2 * ROUNDING * np.abs(self.rows))
        rows = rows - ratio * self.rows
        rows[:, -2] = 0
        return rows, errors

    def values(self, which: Indices, x: Floats) -> tuple[Floats, Floats]:
        """The g of the flats `which` at points, NaN outside the domain, and their least margins."""
        terms = self.charts.terms(which, x)
        return value(self.rows.take(which, axis=0), terms), terms.depths

    def slopes(self, which: Indices, x: Floats) -> tuple[Floats, Floats]:
        """The same g, and its gradient."""
        rows, terms = self.rows.take(which, axis=0), self.charts.terms(which, x, gradients=True)
        return value(rows, terms), gradient(rows, terms)

    def doubts(self, which: Indices, x: Floats) -> tuple[Terms, Floats, Floats]:
        """All the terms at some points, how far (k, d) they may be off the flat, and g's error."""
        terms = self.charts.terms(which, x, gradients=True, errors=True)
        slips = ROUNDING * (np.abs(x) + np.abs(self.feet[which]))
        for moves, errors in self._loose:
            bound = dot(errors[which, :-2], np.abs(terms.offsets)) + errors[which, -1]
            slips += 2 * np.abs(moves[which]) * bound[:, None]
        return terms, slips, doubt(self.rows[which], self.errors[which], terms, slips)

    def _differences(self, first: slice, second: slice) -> tuple[Floats, Floats]:
        rows, errors = self.charts.rows, self.charts.errors
        difference = rows[:, first] - rows[:, second]
        return difference, errors[:, first] + errors[:, second] + ROUNDING * np.abs(difference)

    def _lopsided(self) -> Indices:
        """The flats with two sites so close, for their size or beside a third, that floats fail."""
        charts = self.charts
        first, second = np.triu_indices(charts.cells.shape[1], 1)
        scales = np.einsum("kqd->dk", np.abs(self.axes))[:, None] / charts.rows.T[-2]
        thetas, slips = (
            np.ascontiguousarray(part.T[:-2]) * scales for part in (charts.rows, charts.errors)
        )
        apart = np.abs(thetas[:, first] - thetas[:, second]).sum(axis=0)
        least = np.maximum(_LOPSIDED * apart.max(axis=0), _BLURRED * slips.sum(axis=0)[second])
        close = (apart < least) & (charts.cells.T[first] != charts.cells.T[second])
        return np.flatnonzero(close.any(axis=0))

    def _in_balls(self, which: Indices, pivots: Indices) -> tuple[Floats, Floats]:
        """The differences, g first and in echelon form, and the leads, each rounded only once."""
        count, every = self.cells.shape[1], np.arange(len(which))
        order = (pivots[:, None] + np.arange(count - 1)) % (count - 1)
        scales = np.abs(self.axes[which]).sum(axis=1)
        with precision(_BITS):
            costs = self.charts.balls(which, _BITS)
            rows = (costs[:, : count - 1] - costs[:, 1:count])[every[:, None], order]
            for step in range(count - 2):
                row = rows[:, step].astype(float)
                column = (np.abs(row[:, :-2]) * scales).argmax(axis=1)
                column[row[:, -2] != 0] = -2
                ratios = rows[every, step + 1 :, column] / rows[every, step, column][:, None]
                rows[:, step + 1 :] -= ratios[..., None] * rows[:, step, None]
                rows[every, step + 1 :, column] = 0
            leads = costs[:, count:] - costs[:, count - 1, None]
        return rows.astype(float), leads.astype(float)

    def _whole(self, surface: Surface) -> tuple[Floats, Floats]:
        """The whole space, or the plane of a slice."""
        feet, span = self.charts.bases, np.eye(surface.space.dim)
        metric = self.charts.metric(feet)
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
        self.feet -= (
            moves * (dot(rows[:, :-2], self.feet - self.charts.bases) + rows[:, -1])[:, None]
        )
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
