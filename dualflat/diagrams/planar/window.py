"""The window that cells are clipped to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import shapely

from dualflat.diagrams.planar.lens import Lens
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.errors import InputError, real_array

_PADDING = 0.1
_FINEST, _COARSEST = 1e-10, 0.1
_WIDEST = 1e100
_MOST_TURNS = 100
NEAR = 100  # Windows. Between vertices nearer than this, a segment is rounded harmlessly.


class Shore(NamedTuple):
    """A flat side of the domain. Curves may as well end at the height `floor` above it."""

    side: Floats
    floor: float
    drop: Floats  # A step along an axis, from the floor to the shore.

    @np.errstate(all="ignore")
    def heights(self, y: Floats) -> Floats:
        """How far inside it some points (..., 2) are."""
        return self.side[0] * y[..., 0] + self.side[1] * y[..., 1] + self.side[2]


class Window:
    """A polygon, its bounding box, and how far a sampled curve may stray in it.

    `bounds` replace that box, if the domain lies within them.

    Attributes
    ----------
    shape : Shapely polygon or multipolygon
    low, high, size : (2,) arrays
    slack : (2,) array
        The tolerance along each axis, but no less than floats can resolve there.
    periods : (2,) array
        The period of each axis, or 0 if it is no angle.
    shores : list of Shore
        The flat sides of the domain, if curves can crowd along them.
    """

    def __init__(self, window: Any, tolerance: float, lens: Lens, bounds: Any = None) -> None:
        window = around(lens.sites) if window is None else window
        self.periods = lens.periods
        self.is_box = not isinstance(window, shapely.Geometry)
        self.shape = _box(window) if self.is_box else _polygon(window)
        shapely.prepare(self.shape)
        self.low, self.high = shapely.bounds(self.shape).reshape(2, 2) if bounds is None else bounds
        self.size, self.centre = self.high - self.low, self.low / 2 + self.high / 2
        self.tolerance = _tolerance(tolerance)
        self.slack = np.maximum(self.tolerance * self.size, 8 * np.spacing(np.abs(self.centre)))
        if not (np.abs(self.centre) + self.size < _WIDEST).all():
            raise InputError("window", f"must lie within ±{_WIDEST:g}")
        if any(self.periods) and (self.turns(self.size) > _MOST_TURNS).any():
            raise InputError("window", f"may go round an angle at most {_MOST_TURNS} times")
        sides = () if lens.straight or lens.flat_sides is None else lens.flat_sides
        self.shores = [_shore(side, lens.sites, self.slack) for side in sides]

    @np.errstate(all="ignore")
    def resolves(self, y: Floats, errors: Floats) -> Mask:
        """Whether the errors of points (..., 2) are harmless. Far away, larger ones are."""
        good = [
            errors[..., axis]
            <= (self.slack[axis] + self.tolerance * np.abs(y[..., axis] - self.centre[axis])) / 16
            + 16 * ROUNDING * abs(self.centre[axis])
            for axis in range(2)
        ]
        return good[0] & good[1]

    def distances(self, y: Floats) -> Floats:
        """How many windows some points (..., 2) are from the centre."""
        shares = np.abs(y - self.centre) / self.size
        return np.maximum(shares[..., 0], shares[..., 1])

    def is_near(self, vertices: Floats, names: Indices) -> Mask:
        """Which of the named vertices are placed, and within some windows of this one."""
        return np.append(self.distances(vertices) < NEAR, False).take(names)

    def departs(self, starts: Floats, ends: Floats) -> Mask:
        """Which steps (k, 2) end beyond a side of the bounding box, and lead away from it."""
        away = (ends < np.minimum(starts, self.low)) | (ends > np.maximum(starts, self.high))
        away &= self.periods == 0
        return away[:, 0] | away[:, 1]

    def stranded(self, y: Floats) -> Mask:
        """Which points (k, 2) are so near a shore that curves may as well end there."""
        below = (shore.heights(y) < shore.floor for shore in self.shores)
        return np.logical_or.reduce([np.zeros(len(y), bool), *below])

    def turns(self, steps: Floats) -> Floats:
        """The nearest whole number of periods in each of an array (..., 2) of steps."""
        return np.round(steps / np.where(self.periods, self.periods, np.inf))

    def holds(self, y: Floats) -> Mask:
        """Which points (k, 2) lie strictly inside the bounding box."""
        return within(y, self.low, self.high)

    def sides(self, y: Floats) -> Any:
        """For points (k, 2), one bit for each side of the bounding box that they lie beyond."""
        (x0, y0), (x1, y1), (first, second) = self.low, self.high, y.T
        flags = [first < x0, first > x1, second < y0, second > y1]
        return sum(flag.view(np.uint8) << bit for bit, flag in enumerate(flags))


def named(vertices: Floats, names: Indices) -> Floats:
    """(..., 2): the vertices with some names, and NaN for the name −1."""
    return np.append(vertices, [[np.nan, np.nan]], axis=0).take(names, axis=0)


def within(y: Floats, low: Floats, high: Floats) -> Mask:
    """Which points (k, 2) lie strictly inside a box."""
    (x0, y0), (x1, y1), (first, second) = low, high, y.T
    return (x0 < first) & (first < x1) & (y0 < second) & (second < y1)


def around(points: Floats) -> tuple[float, float, float, float]:
    """A box that shows all the finite points of an array (k, 2), with some room."""
    bounds = []
    for column in points.T:
        finite = column[np.isfinite(column)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
        room = max(_PADDING * (high - low), 64 * np.spacing(abs(high)))
        room = room if low < high else abs(low) / 2 or 1.0
        bounds.append((float(low - room), float(high + room)))
    (x0, x1), (y0, y1) = bounds
    return x0, y0, x1, y1


def _shore(side: Floats, sites: Floats, slack: Floats) -> Shore:
    """A side with a floor that is well within the tolerance, and below every site."""
    heights, rises = Shore(side, 0, side).heights(sites), np.abs(side[:2]) * slack
    lowest = heights[heights > 0].min(initial=np.inf)
    floor = max(min(rises.max() / 4, lowest / 64), 2.0**-47 * abs(side[2]))
    axis = rises.argmax()
    return Shore(side, floor, np.eye(2)[axis] * -floor / side[axis])


def _box(window: Any) -> Any:
    bounds = real_array(window, "window")
    if bounds.shape != (4,) or not np.isfinite(bounds).all():
        cause = f"must be four finite numbers (x0, y0, x1, y1) or a Shapely polygon, not {window!r}"
        raise InputError("window", cause)
    if not (bounds[:2] < bounds[2:]).all():
        cause = f"needs x0 < x1 and y0 < y1 in (x0, y0, x1, y1), but is {tuple(bounds.tolist())}"
        raise InputError("window", cause)
    return shapely.box(*bounds)


def _polygon(window: Any) -> Any:
    if window.geom_type not in ("Polygon", "MultiPolygon") or window.is_empty:
        raise InputError("window", f"must be a polygon with some area, but is {window!r}")
    if not window.is_valid:
        raise InputError("window", f"is not a valid polygon: {shapely.is_valid_reason(window)}")
    return shapely.force_2d(window)


def _tolerance(tolerance: Any) -> float:
    number = real_array(tolerance, "tolerance")
    if number.ndim or not _FINEST <= number <= _COARSEST:
        cause = f"must be a number from {_FINEST:g} to {_COARSEST:g}, but is {tolerance!r}"
        raise InputError("tolerance", cause)
    return float(number)
