"""The cells of a planar diagram, as polygons that tile a window."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.chains import Chains, chains
from dualflat.diagrams.planar.lens import Lens, SliceLens
from dualflat.diagrams.planar.lines import straight_edges
from dualflat.diagrams.planar.overlay import fill_in
from dualflat.diagrams.planar.region import Region
from dualflat.diagrams.planar.rings import whole_cells
from dualflat.diagrams.planar.window import Window, around
from dualflat.diagrams.slices import Slice
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.errors import InputError, one_of
from dualflat.spaces.chart import COORDS

_FEW_CHAINS = 400  # So few are quicker done all alike.
_REFINEMENTS = 5


def cells(diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5) -> Any:
    """(n,): the geometries behind `Diagram.cells` and `Slice.cells`."""
    lens = _lens(diagram, coords)
    window = Window(around(lens.sites) if window is None else window, tolerance, lens.periods)
    shown = _landmarks(diagram, lens, window)
    region = Region(lens, window)
    if hasattr(diagram, "curved_edges"):
        edges = diagram.curved_edges(lens, window)
    else:
        edges = straight_edges(diagram.envelope, lens, window)
    least = np.ones(len(lens.surface.lift), np.intp)
    for _ in range(_REFINEMENTS):
        found = chains(edges, lens, window, least)
        polygons, sure = _whole(found, len(least), window)
        marks = np.flatnonzero(shown & ~sure)
        outline = region.polygon(np.concatenate([found.exits, lens.sites[marks]]))
        if outline.is_empty:
            return np.full(len(least), shapely.Polygon())
        fill_in(polygons, sure, found, outline, lens, window)
        # A cell thinner than the tolerance can miss its own site, until its edges get finer.
        astray = _astray(polygons, marks if edges.straight.all() else np.flatnonzero(shown), lens)
        if not len(astray) or edges.straight.all():
            break
        least[astray] *= 4
    if shapely.is_empty(polygons[astray]).any():
        raise _too_fine(lens, astray[shapely.is_empty(polygons[astray])][0])
    return polygons


def outlines(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> tuple[Floats, Indices, Indices]:
    """The same cells as closed rings: their points (v, 2), offsets (r + 1,) and cells (r,).

    Rings come by cell. Shells run counter-clockwise and holes clockwise.
    """
    polygons = cells(diagram, window, coords, tolerance)
    owners = np.flatnonzero(~shapely.is_empty(polygons))
    polygons = polygons[owners]
    sizes = shapely.get_num_coordinates(polygons)
    if (shapely.get_type_id(polygons) != 3).any() or shapely.get_num_interior_rings(polygons).any():
        parts, cell_of = shapely.get_parts(polygons, return_index=True)
        rings, part_of = shapely.get_rings(parts, return_index=True)
        sizes, owners = shapely.get_num_coordinates(rings), owners[cell_of[part_of]]
    return shapely.get_coordinates(polygons), np.r_[0, np.cumsum(sizes)], owners


def default_window(diagram: Any, coords: str = "params") -> tuple[float, float, float, float]:
    """The box (x0, y0, x1, y1) that `cells` takes by default. It shows every finite site."""
    return around(_lens(diagram, coords).sites)


def visible_region(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> Any:
    """The part of a window that lies in the domain: what the cells tile, within the tolerance."""
    lens = _lens(diagram, coords)
    window = Window(around(lens.sites) if window is None else window, tolerance, lens.periods)
    return Region(lens, window).polygon(np.zeros((0, 2)))


def _lens(diagram: Any, coords: str) -> Lens:
    if isinstance(diagram, Slice):
        return SliceLens(diagram)
    one_of(coords, COORDS, "coords")
    if (dim := diagram.sites.space.dim) != 2:
        way = "intervals()" if dim == 1 else "slice(origin, u, v).cells()"
        raise ValueError(f"cells are polygons, but {diagram.sites.space!r} is no plane: use {way}")
    return Lens(diagram, coords)


def _landmarks(diagram: Any, lens: Lens, window: Window) -> Mask:
    """Which cells have a site of their own in the window."""
    if isinstance(diagram, Slice) or diagram.order > 1:
        return np.zeros(len(lens.surface.lift), bool)
    shown = window.holds(lens.sites)
    if not window.is_box:
        shown &= shapely.contains_xy(window.shape, lens.sites)
    shown &= diagram.sites.interior
    return shown


def _whole(found: Chains, count: int, window: Window) -> tuple[Any, Mask]:
    """The cells that need no clipping, and which those are."""
    if len(found.sides) < _FEW_CHAINS:
        return np.full(count, None, object), np.zeros(count, bool)
    polygons = whole_cells(found, count, window)
    sure = ~shapely.is_missing(polygons)
    if not window.is_box:
        shapely.prepare(window.shape)
        outside = sure & ~shapely.intersects(window.shape, polygons)
        sure &= outside | shapely.contains_properly(window.shape, polygons)
        polygons[outside] = shapely.Polygon()
    return polygons, sure


def _astray(polygons: Any, marks: Indices, lens: Lens) -> Indices:
    """Of these sites, those that lie in their own cell but not in its polygon."""
    missed = marks[~shapely.intersects_xy(polygons[marks], lens.sites[marks])]
    return (
        missed[lens.diagram.locate(lens.diagram.sites[missed]) == missed] if len(missed) else missed
    )


def _too_fine(lens: Lens, site: int) -> InputError:
    others = [coords for coords in COORDS if coords != lens.coords]
    others.sort(key=lambda coords: coords != lens.diagram.sites.coords)
    cause = f'float64 cannot tell the cell of site {site} from its surroundings in "{lens.coords}"'
    return InputError("coords", f'{cause}. Use coords="{others[0]}"')
