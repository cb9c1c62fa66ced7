"""Gather the crossings on an envelope's edges into vertices, and give their coordinates."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dualflat.diagrams.surface import SliceSurface
from dualflat.diagrams.tables import every, picked
from dualflat.diagrams.weighted import placing
from dualflat.diagrams.weighted.cut import Cut
from dualflat.diagrams.weighted.roots import BURIED, LOOSE
from dualflat.polyhedral.hull.faces import incidence
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask

if TYPE_CHECKING:
    from dualflat.diagrams.planar.lens import Lens
    from dualflat.diagrams.planar.window import Window

_ACCURACY = 1e-9
_ITERATED = 1e-6  # Bounds through an iteration are hundreds of times too wide, and balls are slow.
_SAMPLE = 64


class Vertices:
    """The distinct points at which edges of the envelope meet the surface.

    Attributes
    ----------
    of_crossing : (k,) array
        The point of each of the cut's crossings, or −1 for a loose one.
    cells : (p, n) CSR array
        The cells that tie at each point, among those that are `shown`.
    buried : (p,) array of bool
        Which points are too close to the domain's edge for floats in x.
    genuine : (p,) array of bool
        Which points have d + 1 or more of them: the vertices of the diagram.
    """

    def __init__(self, cut: Cut, shown: Mask) -> None:
        self._cut, crossings, passages = cut, cut.crossings, cut.passages
        keys = np.arange(len(crossings.edges))
        if len(rows := np.flatnonzero(crossings.grazing)):
            alike = np.where(
                cut.at_corner[rows] < 0, -1 - crossings.edges[rows], cut.at_corner[rows]
            )
            _, firsts, groups = np.unique(alike, return_index=True, return_inverse=True)
            keys[rows] = rows[firsts][groups]
        examples = (keys == np.arange(len(keys))) & (crossings.kinds != LOOSE)
        self._examples = picked(crossings, examples)
        self.buried = self._examples.kinds == BURIED
        self.of_crossing = np.where(crossings.kinds != LOOSE, (examples.cumsum() - 1)[keys], -1)

        labels = self.of_crossing[passages.crossings].repeat(passages.cells.shape[1])
        kept = shown[members := passages.cells.ravel()] & (labels >= 0)
        self.cells = incidence(labels[kept], members[kept], (examples.sum(), len(shown)))
        self.genuine = np.diff(self.cells.indptr) >= passages.cells.shape[1]

    @cached_property
    def placed(self) -> tuple[Floats, Mask]:
        """The parameters of all the points, and which are vertices that floats can hold."""
        space, points = self._cut.corners.surface.space, self._examples
        params, doubts, _ = space.trace(points.x, "eta", ("params",), error=points.errors)[0]
        scale, location = np.zeros(params.shape[1]), list(space.location)
        if len(params):  # A location's size says nothing of the accuracy it needs.
            sample = np.sort(np.abs(params[:: len(params) // _SAMPLE + 1]), axis=0)
            scale[location] = sample[len(sample) // 2, location]
        accuracy = _ITERATED if space._iterates("eta") else _ACCURACY
        sharp = every(doubts <= accuracy * (np.abs(params) + scale)) & ~self.buried
        rough = np.isnan(points.params[:, 0])
        params = np.where(rough[:, None], params + points.origins, points.params)
        if len(rows := np.flatnonzero(rough & ~sharp & self.genuine)):
            params[rows] = self._sharpened(rows).params
        others = space.trace(params, "params", ("domain", "theta", "eta"))
        held = every(others[0].value > 0) & every(np.isfinite(params))
        for coordinates in others[1:]:
            held &= every(np.isfinite(coordinates.value))
        return params, held & self.genuine

    def picture(self, lens: Lens, window: Window) -> Floats:
        """(p, 2): the points in the coordinates of a lens, or NaN beside the domain's edge."""
        points = self._examples
        rough, buried = np.isnan(points.params[:, 0]), self.buried
        errors = np.where((rough & buried)[:, None], ROUNDING * np.abs(points.x), points.errors)
        y, blurs = _pictured(lens, points.x, errors, points.origins)
        vague = np.where(buried, not lens.straight, ~every(blurs < window.slack / 64)) & rough
        rows = np.flatnonzero(vague)
        rows = rows[window.holds(y[rows]) & ~window.stranded(y[rows])]
        y[rough & buried] = np.nan
        if len(rows):
            y[rows] = _pictured(lens, *self._sharpened(rows)[:3])[0]
        return y

    def _sharpened(self, rows: Indices) -> placing.Places:
        """Points that floats found, again in balls."""
        cut, points = self._cut, picked(self._examples, rows)
        edges = picked(cut.edges, points.edges)
        outward = 2.0 * points.ends - 1
        return placing.sharpened(cut.corners, edges, points.x, outward, points.kinds == BURIED)


def _pictured(
    lens: Lens, x: Floats, errors: Floats, origins: Floats | None
) -> tuple[Floats, Floats]:
    """The y of points (k, d) and its errors, or NaN unless they are clearly inside the domain."""
    if isinstance(lens.surface, SliceSurface):
        magnified = errors @ np.abs(lens.surface.project_steps(np.eye(x.shape[1])))
        return lens.look(lens.surface.project(x), magnified, None)[:2]
    return lens.look(x, errors, origins if lens.surface.space.location else None)[:2]
