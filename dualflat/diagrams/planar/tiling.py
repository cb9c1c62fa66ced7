"""The cells of a planar diagram, as polygons that tile a window."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar import audit
from dualflat.diagrams.planar.chains import Edges
from dualflat.diagrams.planar.drawing import Drawing
from dualflat.diagrams.planar.fans import Fans, strip_edges
from dualflat.diagrams.planar.lens import Lens, SliceLens
from dualflat.diagrams.planar.lines import straightened
from dualflat.diagrams.planar.region import framed, visible
from dualflat.diagrams.planar.rings import EMPTY, no_collection, polygons
from dualflat.diagrams.planar.window import around
from dualflat.diagrams.slices import Slice
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.errors import one_of
from dualflat.spaces.coordinates import COORDS

_MANY = 400  # Cells. For fewer, a second way to make polygons costs more than it saves.
_SHARES = 2.0 ** -np.array([4, 8, 12])


def cells(diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5) -> Any:
    """(n,): the geometries behind `Diagram.cells` and `Slice.cells`."""
    with no_collection():
        return _Tiling(diagram, window, coords, tolerance).cells()


def outlines(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> tuple[Floats, Indices, Indices]:
    """The cells as closed rings for a picture: points (v, 2), offsets (r + 1,) and cells (r,).

    Rings come by cell. Shells run counter-clockwise and holes clockwise. Unlike `cells`, they may
    cross each other within the tolerance.
    """
    return _Tiling(diagram, window, coords, tolerance).outlines()


def default_window(diagram: Any, coords: str = "params") -> tuple[float, float, float, float]:
    """The box (x0, y0, x1, y1) that `cells` takes by default. It shows every finite site."""
    return around(_lens(diagram, coords).sites)


def visible_region(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> Any:
    """The part of a window that lies in the domain: what the cells tile, within the tolerance."""
    lens = _lens(diagram, coords)
    return visible(lens, framed(window, tolerance, lens), lambda: np.zeros((0, 2)))


def _lens(diagram: Any, coords: str) -> Lens:
    if isinstance(diagram, Slice):
        return SliceLens(diagram)
    one_of(coords, COORDS, "coords")
    if (dim := diagram.sites.space.dim) != 2:
        way = "intervals()" if dim == 1 else "slice(origin, u, v).cells()"
        raise ValueError(f"cells are polygons, but {diagram.sites.space!r} is no plane: use {way}")
    return Lens(diagram, coords)


class _Tiling:
    """One diagram seen through one window."""

    def __init__(self, diagram: Any, window: Any, coords: str, tolerance: float) -> None:
        self._diagram, self._lens = diagram, _lens(diagram, coords)
        self._window = framed(window, tolerance, self._lens)
        audit.require_room(self._lens, self._window)
        self._every = np.ones(len(self._lens.surface.lift), bool)
        self._is_curved, self._fans = hasattr(type(diagram), "structure"), None
        if not self._is_curved and diagram.envelope.rank == 2:
            self._fans = Fans(diagram.envelope, self._lens, self._window)

    def cells(self) -> Any:
        lens, window = self._lens, self._window
        cells, rest = self._inner_cells()
        if self._fans and (rings := self._fans.boxed_rings(rest)):
            owners, shapes = polygons(rings)
            cells[rest], cells[owners] = EMPTY, shapes
            if self._are_sound(cells, rest):
                return cells
        drawing = Drawing(self._edges(rest), rest, lens, window)
        drawing.write(cells, rest)
        if not (sound := drawing.is_named and self._are_sound(cells, rest)):
            if not rest.all():  # Mending can spread to any cell.
                drawing = Drawing(self._edges(self._every), self._every, lens, window)
                drawing.write(cells, self._every)
            cells = self._mend(cells, drawing)
        followed = drawing.edges.straight.all() or (lens.surface.has_balls and not self._is_curved)
        if not (sound and followed) and audit.fault(cells, lens, window, sample=not followed):
            cells = drawing.mended(np.full(len(cells), None))  # Let location name every face.
            if fault := audit.fault(cells, lens, window, sample=not followed):
                raise fault
        return cells

    def outlines(self) -> tuple[Floats, Indices, Indices]:
        if self._fans and (rings := self._fans.boxed_rings(self._every)):
            return rings
        edges = self._edges(self._every)
        if not self._is_curved:
            edges = straightened(edges, self._lens, self._window)
        drawing = Drawing(edges, self._every, self._lens, self._window)
        rings, broken = drawing.rings(self._every)
        if drawing.is_named and not broken.any():
            return rings.pick(np.argsort(rings.owners, kind="stable"))
        drawing.write(cells := np.empty(len(broken), object), self._every)
        parts, cell_of = shapely.get_parts(drawing.mended(cells), return_index=True)
        loops, part_of = shapely.get_rings(parts, return_index=True)
        offsets = np.append(0, np.cumsum(shapely.get_num_points(loops)))
        return shapely.get_coordinates(loops), offsets, cell_of[part_of]

    def _are_sound(self, cells: Any, among: Mask) -> bool:
        """Whether none is twisted, and some of them hold their sites."""
        twisted = shapely.is_missing(cells).any()
        return not twisted and not len(audit.astray(cells, among, self._lens, self._window))

    def _edges(self, wanted: Mask) -> Edges:
        """The edges of some cells, and perhaps of others."""
        if self._fans is not None:
            return self._fans.edges(wanted)
        if self._is_curved:
            return self._diagram.structure.stretches.edges(self._lens, self._window)
        return strip_edges(self._diagram.envelope, self._lens, self._window)

    def _inner_cells(self) -> tuple[Any, Mask]:
        """The polygons that are no more than their vertices, and which cells are left to draw."""
        cells, shape = np.full(len(self._every), EMPTY), self._window.shape
        if self._fans is None or not self._lens.straight or len(cells) < _MANY:
            return cells, self._every
        rest = self._every.copy()
        for owners, shapes in self._fans.inner_cells():
            cells[owners], rest[owners] = shapes, shapely.is_missing(shapes)
        if not self._window.is_box:
            outside = ~shapely.intersects(shape, cells)
            rest |= ~outside & ~shapely.contains_properly(shape, cells)
            cells[outside] = EMPTY
        return cells, rest

    def _mend(self, cells: Any, drawing: Drawing) -> Any:
        """A cell thinner than the tolerance can twist, or miss its site, until drawn finer."""
        astray = audit.astray(cells, self._every, self._lens, self._window)
        audit.require_resolution(astray, self._lens)
        if straight := drawing.edges.straight.all():
            drawing.contract(cells)
        for share in [None] if straight else _SHARES:
            poor = shapely.is_missing(cells)
            poor[astray] = True
            if share and poor.any():
                drawing.refine(cells, poor, share)
            mended = drawing.mended(cells)
            if not len(astray := audit.astray(mended, self._every, self._lens, self._window)):
                break
        return mended
