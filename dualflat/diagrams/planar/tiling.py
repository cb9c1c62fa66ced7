"""The cells of a planar diagram, as polygons that tile a window."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.audit import require_owners
from dualflat.diagrams.planar.chains import Chains, chains
from dualflat.diagrams.planar.lens import Lens, SliceLens
from dualflat.diagrams.planar.lines import straight_edges, straightened
from dualflat.diagrams.planar.overlay import fill_in
from dualflat.diagrams.planar.region import Region
from dualflat.diagrams.planar.rings import Rings, polygons, whole_rings
from dualflat.diagrams.planar.window import Window, around
from dualflat.diagrams.slices import Slice
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.errors import InputError, one_of
from dualflat.spaces.chart import COORDS

_REFINEMENTS = 5
_SAMPLE = 256
_DIAGONALS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def cells(diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5) -> Any:
    """(n,): the geometries behind `Diagram.cells` and `Slice.cells`."""
    tiling = _Tiling(diagram, window, coords, tolerance)
    least, missed = np.ones(tiling.count, np.intp), tiling.count
    for _ in range(_REFINEMENTS):
        found = chains(tiling.edges, tiling.lens, tiling.window, least)
        result = polygons(whole_rings(found, tiling.count, tiling.window), tiling.count)
        settled = tiling.clip(result)
        tiling.finish(result, settled, found)
        # A cell thinner than the tolerance can miss its own site, until its edges get finer.
        straight = tiling.edges.straight.all()
        astray = tiling.astray(result, ~settled | (not straight))
        if straight or not len(astray) or (len(astray) >= missed and least.max() > 4):
            break
        least[astray], missed = 4 * least[astray], len(astray)
    tiling.require_cells(result, astray)
    if not straight:
        require_owners(result, tiling.lens, tiling.window)
    return result


def outlines(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> tuple[Floats, Indices, Indices]:
    """The cells as closed rings for a picture: points (v, 2), offsets (r + 1,) and cells (r,).

    Rings come by cell. Shells run counter-clockwise and holes clockwise. Unlike `cells`, they may
    cross each other within the tolerance.
    """
    tiling = _Tiling(diagram, window, coords, tolerance)
    edges, lens = tiling.edges, tiling.lens
    if not hasattr(diagram, "curved_edges"):
        edges = straightened(edges, lens, tiling.window)
    found = chains(edges, lens, tiling.window, np.ones(tiling.count, np.intp))
    rings = whole_rings(found, tiling.count, tiling.window)
    # Where holes outweigh shells, the cell's outermost ring is the window's rim.
    settled = (np.bincount(rings.owners, rings.areas(), tiling.count) > 0) & tiling.window.is_box
    rest = np.full(tiling.count, None, object)
    tiling.finish(rest, settled, found)
    parts, cell_of = shapely.get_parts(rest, return_index=True)
    loops, part_of = shapely.get_rings(parts, return_index=True)
    owners = np.r_[rings.owners, cell_of[part_of]]
    offsets = np.r_[rings.offsets, len(rings.points) + np.cumsum(shapely.get_num_points(loops))]
    both = Rings(np.vstack([rings.points, shapely.get_coordinates(loops)]), offsets, owners)
    kept = np.flatnonzero(np.r_[settled[rings.owners], np.ones(len(loops), bool)])
    return both.pick(kept[np.argsort(owners[kept], kind="stable")])


def default_window(diagram: Any, coords: str = "params") -> tuple[float, float, float, float]:
    """The box (x0, y0, x1, y1) that `cells` takes by default. It shows every finite site."""
    return around(_lens(diagram, coords).sites)


def visible_region(
    diagram: Any, window: Any = None, coords: str = "params", tolerance: float = 1e-5
) -> Any:
    """The part of a window that lies in the domain: what the cells tile, within the tolerance."""
    lens = _lens(diagram, coords)
    return Region(lens, Window(window, tolerance, lens)).polygon(np.zeros((0, 2)))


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
        self.lens = lens = _lens(diagram, coords)
        self.window = Window(window, tolerance, lens)
        self.count, self._region = len(lens.surface.lift), Region(lens, self.window)
        self._has_sites = not isinstance(diagram, Slice) and diagram.order == 1
        if self._has_sites and coords != diagram.sites.coords:
            self._require_sites()
        if hasattr(diagram, "curved_edges"):
            self.edges = diagram.curved_edges(lens, self.window)
        else:
            self.edges = straight_edges(diagram.envelope, lens, self.window)

    def clip(self, cells: Any) -> Mask:
        """Empty the whole cells that miss the window, and say which cells are then settled."""
        settled, shape = ~shapely.is_missing(cells), self.window.shape
        if not self.window.is_box:
            outside = settled & ~shapely.intersects(shape, cells)
            settled &= outside | shapely.contains_properly(shape, cells)
            cells[outside] = shapely.Polygon()
        return settled

    def finish(self, cells: Any, settled: Mask, found: Chains) -> None:
        """Write the other cells."""
        outline = self._region.polygon(np.vstack([found.exits, self._sites_shown(~settled)[1]]))
        if outline.is_empty:
            cells[:], settled[:] = shapely.Polygon(), False
        else:
            fill_in(cells, settled, found, outline, self.lens, self.window)

    def astray(self, cells: Any, among: Mask) -> Indices:
        """The sites in the window that lie in their own cells, but not in the polygons of those."""
        sites, y = self._sites_shown(among)
        missed, diagram = sites[~shapely.intersects_xy(cells[sites], y)], self.lens.diagram
        if len(missed):
            missed = missed[diagram.locate(diagram.sites[missed]) == missed]
        # A hidden site can still win a tie at its own place.
        return (
            np.setdiff1d(missed, diagram.hidden)
            if shapely.is_empty(cells[missed]).any()
            else missed
        )

    def require_cells(self, cells: Any, astray: Indices) -> None:
        """Refuse coordinates in which one of these sites has lost its cell."""
        if len(lost := astray[shapely.is_empty(cells[astray])]):
            raise _refusal(self.lens, lost)

    def _require_sites(self) -> None:
        """Refuse at once if rounding moves most of the sites shown to the domain's curved edge."""
        sample = np.zeros(self.count, bool)
        sample[:: self.count // _SAMPLE + 1] = True
        sites, y = self._sites_shown(sample)
        steps = np.spacing(y)
        trials = y + _DIAGONALS[:, None] * steps
        blurred = ~self.lens.contains(trials.reshape(-1, 2)).reshape(4, -1).all(axis=0)
        if len(sites) > 1 and blurred.mean() > 1 / 2 and not len(self.lens.flat_sides):
            raise _refusal(self.lens, sites[blurred])

    def _sites_shown(self, among: Mask) -> tuple[Indices, Floats]:
        if not self._has_sites:
            return np.zeros(0, np.intp), np.zeros((0, 2))
        sites = np.flatnonzero(among)
        y = self.lens.sites[sites]
        shown = shapely.contains_xy(self.window.shape, y) & self.lens.diagram.sites[sites].interior
        return sites[shown], y[shown]


def _refusal(lens: Lens, lost: Indices) -> InputError:
    """The error for cells that are lost, with coordinates in which their sites stand apart."""
    diagram = lens.diagram
    cause = (
        f'float64 cannot tell the cell of site {lost[0]} from those around it in "{lens.coords}"'
    )
    nearest = diagram.nearest(diagram.sites[lost], min(2, len(diagram.sites)))[:, -1]
    for coords in sorted(COORDS, key=lambda name: (name != diagram.sites.coords, name)):
        other = Lens(diagram, coords)
        if np.allclose(other.sites, lens.sites, rtol=1e-12, atol=0):
            continue
        y, rival = other.sites[lost], other.sites[nearest]
        if other.contains(y).all() and (np.abs(y - rival) > 1e-14 * np.abs(y)).any(axis=1).all():
            return InputError("coords", f'{cause}: use coords="{coords}"')
    return InputError("coords", f"{cause} or any others: merge sites that differ only by rounding")
