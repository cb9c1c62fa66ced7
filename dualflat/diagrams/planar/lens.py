"""How a planar diagram looks in the coordinates y that its cells are asked for in."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.traced import Traced

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram
    from dualflat.diagrams.slices import Slice

_EXTREME = 1e100
_TRIALS = np.array([[0, 0], [1, 0], [0, 1], [0.375, -1.625], [-2.25, 3.5]])


class Lens:
    """The map from a diagram's straight coordinates x to y, and the domain in y.

    Attributes
    ----------
    straight : bool
        Whether the map is affine.
    mirrored : bool
        Whether it exchanges left and right.
    periods : (2,) array
        For each axis of y, its period, or 0 if it is no angle.
    """

    def __init__(self, diagram: Diagram, coords: str) -> None:
        self.diagram, self.coords, self.surface = diagram, coords, Surface(diagram)
        self.space, self._own = diagram.sites.space, diagram.frame.own(coords)
        self._axes = list(self.space.free) if coords == "params" else [0, 1]
        self.straight, self.mirrored, self.periods = _character(diagram.frame.space, self._own)

    def picture(self, x: Floats, errors: Floats, origins: Floats | None) -> Floats:
        """The y of points (k, 2), and NaN for those that are not clearly inside the domain."""
        return self._inside(x, errors, origins, None).value

    def picture_with_errors(self, x: Floats, errors: Floats, origins: Floats | None) -> Any:
        """The same, and the errors that those of x grow to."""
        return self._inside(x, errors, origins, errors)[:2]

    def position(self, y: Floats) -> Floats:
        """The x of points (k, 2), by floats."""
        return self.diagram.frame.position(self._complete(y), self.coords)

    def margins(self, y: Floats) -> Floats:
        """(k, inequalities): positive inside the domain."""
        return self.space.convert(self._complete(y), self.coords, "domain")

    def contains(self, y: Floats) -> Mask:
        """Which points (k, 2) lie strictly inside the domain."""
        return np.logical_and.reduce([*(self.margins(y) > 0).T, np.isfinite(y[:, 0])])

    def in_range(self, y: Floats) -> Mask:
        """Which points (k, 2) have an x that neither overflows nor underflows."""
        x = np.abs(self.position(y))
        return np.asarray(((x > 1 / _EXTREME) & (x < _EXTREME)).all(axis=1))

    @functools.cached_property
    def flat_sides(self) -> Floats:
        """(k, 3): the domain as ``side @ (y, 1) > 0``; none if any inequality is curved."""
        margins = self.margins(_TRIALS)
        with np.errstate(all="ignore"):
            slopes = margins[1:3] - margins[0]
            misfit = np.abs(margins[0] + _TRIALS @ slopes - margins)
        flat = (misfit <= 1e-13 * np.abs(margins).max(axis=0)).all() and slopes.any()
        return np.column_stack([*slopes, margins[0]]) if flat else np.zeros((0, 3))

    def owners(self, y: Floats) -> Indices:
        """The cells of points (k, 2) inside the domain."""
        return self.diagram.locate(Points(self.space, self._complete(y), self.coords))

    @functools.cached_property
    def sites(self) -> Floats:
        """(n, 2): the sites, which can be infinite."""
        return self.diagram.sites.get(self.coords)[:, self._axes]

    @property
    def anchor(self) -> Floats:
        """One point of the domain."""
        return self.space.anchor.get(self.coords)[self._axes]

    def _complete(self, y: Floats) -> Floats:
        return self.space.complete(y) if self.coords == "params" else y

    def _inside(self, x: Floats, errors: Floats, origins: Floats | None, tracked: Any) -> Traced:
        if not (inside := self.surface.clear(x, errors)).all():
            x = np.where(inside[:, None], x, np.nan)
        y = self._convert(Traced(x, tracked), origins)
        y.value[~(np.isfinite(y.value[:, 0]) & np.isfinite(y.value[:, 1]))] = np.nan
        return y

    def _convert(self, x: Traced, origins: Floats | None) -> Traced:
        space, coords = self.surface.space, "eta"
        if (offset := self.diagram.frame.offset if origins is None else origins) is not None:
            params, errors, _ = space.trace(x.value, coords, ("params",), error=x.error)[0]
            params += offset
            x = Traced(params, None if errors is None else errors + ROUNDING * np.abs(params))
            coords = "params"
        if coords != self._own:
            x = space.trace(x.value, coords, (self._own,), error=x.error)[0]
        return Traced(*(part if part is None else part[:, self._axes] for part in x))


class SliceLens(Lens):
    """A slice is drawn in its own (s, t)."""

    def __init__(self, section: Slice) -> None:
        self.section, self.surface, self.diagram = section, SliceSurface(section), section.diagram
        self.straight, self.mirrored, self.periods = True, False, np.zeros(2)

    def position(self, y: Floats) -> Floats:
        """The x of points (k, 2), which is y."""
        return y

    def margins(self, y: Floats) -> Floats:
        """(k, inequalities): positive inside the domain."""
        return self.surface.margins(y)

    def owners(self, y: Floats) -> Indices:
        """The cells of points (k, 2) inside the domain."""
        return self.diagram.locate(self.section.points(y))

    @functools.cached_property
    def sites(self) -> Floats:
        """(n, 2): the sites' projections on the plane."""
        plane = self.section.frame
        return (self.diagram.sites.get(plane.straight) - plane.origin) @ np.linalg.pinv(plane.axes)

    @property
    def anchor(self) -> Floats:
        """The plane's origin."""
        return np.zeros(2)

    def _convert(self, x: Traced, origins: Floats | None) -> Traced:
        return Traced(x.value.copy(), x.error)


@functools.lru_cache(maxsize=256)
def _character(space: Space, coords: str) -> tuple[bool, bool, Any]:
    """Whether `coords` are affine in η, whether they mirror it, and their periods."""
    axes = list(space.free) if coords == "params" else [0, 1]
    theta = space.anchor.theta
    steps = np.array([[0, 0], [0.013, 0.007], [-0.005, 0.011]]) * (np.abs(theta) + (theta == 0))
    eta = space.convert(theta + steps, "theta", "eta")
    slopes = space.trace(eta, "eta", (coords,), jacobian=True)[0].tangent[:, axes]
    straight = np.allclose(slopes, slopes[0], rtol=1e-12, atol=0)
    formulas = [space.formula(coords, "theta")[axis] for axis in axes]
    periods = np.array([2 * np.pi * (type(formula).__name__ == "atan2") for formula in formulas])
    return straight, bool(np.linalg.det(slopes[1]) < 0), periods
