"""Hold polygons, which come from floats, against exact point location."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask
from dualflat.runtime.errors import InputError
from dualflat.spaces.coordinates import COORDS

_SHARES = np.random.default_rng(0).random((256, 2))
_AROUND = np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [1, -1], [-1, 1], [-1, -1]])
_SAMPLE = 64
_BLUR = 8  # Units in the last place, by which rounding may move an edge.


def shown_sites(among: Mask, lens: Lens, window: Window) -> tuple[Indices, Floats]:
    """Those of some cells that have a site inside the window and the domain, and the sites."""
    if not lens.has_sites:
        return np.zeros(0, np.intp), np.zeros((0, 2))
    sites = among.nonzero()[0]
    y = lens.sites.take(sites, axis=0)
    shown = window.holds(y) if window.is_box else shapely.contains_xy(window.shape, y)
    return sites[shown], y[shown]


def astray(cells: Any, among: Mask, lens: Lens, window: Window) -> Indices:
    """The sites in the window that lie in their own cells, but not in the polygons of those."""
    sites, y = shown_sites(among, lens, window)
    missed, diagram = sites[~shapely.intersects_xy(cells[sites], y)], lens.diagram
    if not len(missed):
        return missed
    missed = missed[diagram.sites[missed].interior]
    missed = missed[diagram.locate(diagram.sites[missed]) == missed]
    if len(missed) and not diagram.is_plain:  # Weights can leave a site a mere sliver.
        missed = missed[_own_floats(missed, Lens(diagram, diagram.sites.coords), _BLUR).all(axis=0)]
    if shapely.is_empty(cells[missed]).any():  # A hidden site can still win a tie at its place.
        missed = np.setdiff1d(missed, diagram.hidden)
    return missed


def require_room(lens: Lens, window: Window) -> None:
    """Refuse before any work if rounding moves most sites to the domain's curved edge."""
    if (
        lens.flat_sides is not None
        or not lens.has_sites
        or lens.coords == lens.diagram.sites.coords
    ):
        return
    sample = np.zeros(len(lens.sites), bool)
    sample[:: len(sample) // _SAMPLE + 1] = True
    sites, y = shown_sites(sample, lens, window)
    blurred = ~lens.contains(_floats_around(y, 1)).reshape(len(_AROUND), -1).all(axis=0)
    if 2 * blurred.sum() > len(sites):
        require_resolution(sites[blurred], lens)


def require_resolution(sites: Indices, lens: Lens) -> None:
    """Refuse if some of these sites have no float of their own cells beside them."""
    sites = sites[:: len(sites) // _SAMPLE + 1]
    lost = sites[~_own_floats(sites, lens, 1).any(axis=0)]
    if len(lost) > max(1, len(sites) / 8):
        raise _refusal(lost, lens)


def fault(cells: Any, lens: Lens, window: Window, *, sample: bool) -> InputError | None:
    """The error for polygons that miss their sites by more than rounding, or else a `sample`.

    Weights can put a site on its cell's very boundary, so with them the tolerance counts.
    """
    if len(lost := astray(cells, np.ones(len(cells), bool), lens, window)):
        y = lens.sites[lost]
        blur = _BLUR * np.spacing(np.abs(y)) if lens.diagram.is_plain else window.slack
        near = shapely.intersects(cells[lost], shapely.box(*(y - blur).T, *(y + blur).T))
        if not near.all():
            return _refusal(lost[~near], lens)
    return _contradiction(cells, lens, window) if sample else None


def _contradiction(cells: Any, lens: Lens, window: Window) -> InputError | None:
    """The error for polygons that miss a point which is well over the tolerance inside its cell."""
    y = window.low + _SHARES * window.size
    y = y[shapely.contains_xy(window.shape, y) & lens.contains(y)]
    y = y[lens.in_range(y)]
    if not len(y):
        return None
    owners = lens.owners(y)
    missed = ~shapely.intersects_xy(cells[owners], y)
    for point, owner in zip(y[missed], owners[missed], strict=True):
        around = point + 4 * _AROUND * window.slack
        if lens.contains(around).all() and (lens.owners(around) == owner).all():
            return _unfollowed(owner, point, lens)
    return None


def _unfollowed(cell: int, point: Floats, lens: Lens) -> InputError:
    cause = (
        f"float64 cannot follow the boundary of cell {cell} near {tuple(point.tolist())}. The "
        "sites, weights or window span too many orders of magnitude for polygons in these "
        "coordinates; locate is still exact"
    )
    if lens.has_sites and lens.coords != (given := lens.diagram.sites.coords):
        cause += f'. Try coords="{given}", in which the sites were given'
    return InputError("window", cause)


@np.errstate(all="ignore")
def _floats_around(y: Floats, reach: int) -> Floats:
    return (y + reach * _AROUND[:, None] * np.spacing(np.abs(y))).reshape(-1, 2)


def _own_floats(sites: Indices, lens: Lens, reach: int) -> Mask:
    """(8, k): which of the floats so many places round each site lie in its cell."""
    y = _floats_around(lens.sites[sites], reach)
    own = lens.contains(y)
    own[own] = lens.owners(y[own]) == np.tile(sites, len(_AROUND))[own]
    return own.reshape(len(_AROUND), -1)


def _refusal(lost: Indices, lens: Lens) -> InputError:
    """The error for cells that are lost, with coordinates in which they are many floats wide."""
    diagram, lost = lens.diagram, lost[:_SAMPLE]
    if _own_floats(lost, lens, 2**10 * _BLUR).all():
        return _unfollowed(lost[0], lens.sites[lost[0]], lens)
    cause = (
        f'float64 cannot tell the cell of site {lost[0]} from those around it in "{lens.coords}"'
    )
    for coords in sorted(COORDS, key=lambda name: (name != diagram.sites.coords, name)):
        other = Lens(diagram, coords)
        alike = np.allclose(other.sites, lens.sites, rtol=1e-12, atol=0)
        if not alike and _own_floats(lost, other, _BLUR).all():
            return InputError("coords", f'{cause}: use coords="{coords}"')
    return InputError("coords", f"{cause} or any others: merge sites that differ only by rounding")
