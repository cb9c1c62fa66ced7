"""How a planar diagram looks in the coordinates y that its cells are asked for in."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dualflat.diagrams.approach import beyond_edge
from dualflat.diagrams.domain import is_unstated
from dualflat.diagrams.exits import closeness, searched
from dualflat.diagrams.surface import SliceSurface, Surface, sharp
from dualflat.diagrams.tables import every
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.memory import remembered
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.traced import Traced

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram
    from dualflat.diagrams.slices import Slice

_EXTREME = 1e100
_HUGE = 1e120  # Far beyond any window, and its square is finite.
_is_clear = np.frompyfunc(lambda ball: ball > 0 and ball.rel_accuracy_bits() > 60, 1, 1)
_TRIALS = np.array([[0, 0], [1, 0], [0, 1], [0.375, -1.625], [-2.25, 3.5]])


class Sight(NamedTuple):
    """Points in y, or NaN for those not clearly inside the domain; some are clearly `outside`."""

    y: Floats
    errors: Floats
    outside: Mask


class Lens:
    """The map from a diagram's straight coordinates x to y, and the domain in y.

    Attributes
    ----------
    straight : bool
        Whether the map is affine.
    mirrored : bool
        Whether it exchanges left and right.
    has_sites : bool
        Whether each cell has one site, which is a point of the picture.
    periods : (2,) array
        For each axis of y, its period, or 0 if it is no angle.
    flat_sides : (k, 3) array or None
        The domain as ``side @ (y, 1) > 0``, unless any inequality is curved.
    """

    def __init__(self, diagram: Diagram, coords: str) -> None:
        self.diagram, self.coords, self.surface = diagram, coords, Surface(diagram)
        self.has_sites = diagram.order == 1
        self.space, self._own = diagram.sites.space, diagram.frame.own(coords)
        self._axes = _axes(self.space, coords)
        self.straight, self._slopes = _character(diagram.frame.space, self._own)
        self.periods = np.array(_periods(self.space, coords))
        self.flat_sides, own = _flat_sides(self.space, coords), _with_eta(self.space, coords)
        self._stated = None if own is None or is_unstated(own) else own
        (a, b), (c, d) = self._slopes
        self.mirrored = a * d < b * c

    def picture(self, x: Floats, errors: Floats, origins: Floats | None) -> Floats:
        """The y of points (k, 2), and NaN for those that are not clearly inside the domain."""
        inside = self.surface.sides(x, errors)[0]
        return _drawable(self._convert(Traced(np.where(inside[:, None], x, np.nan)), origins).value)

    def look(self, x: Floats, errors: Floats, origins: Floats | None, drift: Any = 0.0) -> Sight:
        """The same with errors, which also count a `drift` that cannot make a point unclear."""
        inside, outside = self.surface.sides(x, errors)
        y = self._convert(Traced(np.where(inside[:, None], x, np.nan), errors + drift), origins)
        return Sight(_drawable(y.value), y.error, outside)

    @np.errstate(all="ignore")
    def picture_of_balls(self, x: Any) -> Floats:
        """`picture` for balls, which can tell points far closer to the domain's edge."""
        surface = self.surface
        if not surface.has_balls:
            x = x.astype(float)
            return self.picture(x, ROUNDING * np.abs(x), None)
        margins, y = surface.margin_balls(x, surface.bits), np.full(x.shape, np.nan)
        if (inside := every(_is_clear(margins).astype(bool))).any():
            balls = self.diagram.frame.user_balls(x[inside], self.coords, surface.bits)
            y[inside] = balls[:, self._axes].astype(float)
        return _drawable(y)

    def slopes(self, origins: Floats | None) -> Floats:
        """(2, 2), or (k, 2, 2) for k origins: the derivatives of y by x, if the map is affine."""
        space = self.surface.space
        offset = self.diagram.frame.offset if origins is None else origins
        if offset is None:
            return self._slopes
        params, _, inner = space.trace(space.anchor.eta, "eta", ("params",), jacobian=True)[0]
        outer = space.trace(params + offset, "params", (self._own,), jacobian=True)[0].tangent
        return outer[..., self._axes, :] @ inner

    def position(self, y: Floats) -> Floats:
        """The x of points (k, 2), by floats."""
        return self.diagram.frame.position(_complete(self.space, self.coords, y), self.coords)

    def margins(self, y: Floats) -> Floats:
        """(k, inequalities): positive inside the domain."""
        return _margins(self.space, self.coords, y)

    def closeness(self, y: Floats, steps: Floats, halvings: int) -> Floats:
        """As in `exits`, for one step from each point. Without a formula it takes `halvings`."""
        if self._stated is not None:
            return closeness(self._stated, y, steps)
        return searched(self.margins, y, steps, reach=0, halvings=halvings)

    def contains(self, y: Floats) -> Mask:
        """Which points (k, 2) lie strictly inside the domain."""
        return every(self.margins(y) > 0) & np.isfinite(y[:, 0])

    def reach_for(self, y: Floats) -> None:
        """Let an iteration for θ go well beyond those of some points that lie in the domain."""
        if not self.straight and not self.surface.has_balls:
            x = np.abs(self.position(y[self.contains(y)]))
            self.surface.horizon = max(self.surface.horizon, 16 * x[x < _EXTREME].max(initial=0))

    def in_range(self, y: Floats) -> Mask:
        """Which points (k, 2) of the domain have a lift that does not overflow."""
        return every(np.abs(self.diagram._queries(self.points(y)).values) < _EXTREME)

    def points(self, y: Floats) -> Points:
        """Points (k, 2) of the domain as those of the space."""
        return Points(self.space, _complete(self.space, self.coords, y), self.coords)

    def owners(self, y: Floats) -> Indices:
        """The cells of points (k, 2) inside the domain."""
        points, usable, owners = self.points(y), self.in_range(y), np.empty(len(y), np.intp)
        owners[usable] = self.diagram.locate(points[usable])
        if not usable.all():
            owners[~usable] = _far_owners(self.diagram, points[~usable])
        return owners

    @functools.cached_property
    def sites(self) -> Floats:
        """(n, 2): the sites, which can be infinite."""
        return self.diagram.sites.get(self.coords)[:, self._axes]

    def homes(self, cells: Indices) -> Floats:
        """(..., 2): a site of each of an array of cells."""
        return self.sites[self.diagram.subsets[cells, 0]]

    @property
    def anchor(self) -> Floats:
        """One point of the domain."""
        return self.space.anchor.get(self.coords)[self._axes]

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
        self.has_sites, self._stated = False, None
        self.flat_sides = _fitted_sides(self.surface.space, self.margins(_TRIALS))
        self.straight, self.mirrored, self.periods = True, False, np.zeros(2)

    def slopes(self, origins: Floats | None) -> Floats:
        """The derivatives of y by x."""
        return np.eye(2)

    def margins(self, y: Floats) -> Floats:
        """(k, inequalities): positive inside the domain."""
        return self.surface.margins(y)

    def points(self, y: Floats) -> Points:
        """Points (k, 2) of the domain as those of the space."""
        return self.section.points(y)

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
        return x


def _far_owners(diagram: Diagram, points: Points) -> list[int]:
    """The cells of points whose lifts overflow floats, by a knockout among balls."""
    surface, owners = Surface(diagram), []
    rows = surface.balls(np.arange(len(surface.lift)))
    queries = diagram._queries(points).balls(np.arange(len(points)), surface.bits)
    with precision(surface.bits):
        for query in queries:
            cells = np.arange(len(rows))
            while len(cells) > 1:
                first, second = cells[:-1:2], cells[1::2]
                behind = sharp(rows[first] - rows[second]) @ np.append(query, -1) < 0
                cells = np.append(np.where(behind, second, first), cells[2 * len(first) :])
            owners.append(int(cells[0]))
    return owners


def _drawable(y: Floats) -> Floats:
    y[~every(np.abs(y) < _HUGE)] = np.nan
    return y


def _axes(space: Space, coords: str) -> Any:
    return list(space.free) if coords == "params" else slice(2)


def _complete(space: Space, coords: str, y: Floats) -> Floats:
    return space.complete(y) if coords == "params" else y


def _with_eta(space: Space, coords: str) -> Space | None:
    """The space whose η these coordinates are."""
    return {"eta": space, "theta": space.dual}.get(coords)


def _margins(space: Space, coords: str, y: Floats) -> Floats:
    if (own := _with_eta(space, coords)) is not None and is_unstated(own):
        # Newton's method takes long to fail.
        y = np.where(beyond_edge(own, own.anchor.eta, y, 0.0)[:, None], np.nan, y)
    return space.convert(_complete(space, coords, y), coords, "domain")


@functools.lru_cache(maxsize=256)
def _flat_sides(space: Space, coords: str) -> Floats | None:
    return _fitted_sides(space, _margins(space, coords, _TRIALS))


@np.errstate(all="ignore")
def _fitted_sides(space: Space, margins: Floats) -> Floats | None:
    """The affine functions that have these margins at the trial points, if there are any."""
    slopes = margins[1:3] - margins[0]
    misfit, sloping = np.abs(margins[0] + _TRIALS @ slopes - margins), slopes.any(axis=0)
    flat = (misfit <= 1e-13 * np.abs(margins).max(axis=0)).all()
    # A constant margin is that of an iteration, or of a side that is parallel to a slice.
    if not sloping.all():
        flat &= not (is_unstated(space) or is_unstated(space.dual))
        flat &= (margins[0, ~sloping] > 0).all()
    return np.column_stack([*slopes, margins[0]])[sloping] if flat else None


@functools.lru_cache(maxsize=256)
def _character(space: Space, coords: str) -> tuple[bool, Floats]:
    """Whether `coords` are affine in η, and their derivatives at a point."""
    theta = space.anchor.theta
    steps = np.array([[0, 0], [0.013, 0.007], [-0.005, 0.011]]) * (np.abs(theta) + (theta == 0))
    eta = space.convert(theta + steps, "theta", "eta")
    slopes = space.trace(eta, "eta", (coords,), jacobian=True)[0].tangent[:, _axes(space, coords)]
    return np.allclose(slopes, slopes[0], rtol=1e-12, atol=0), slopes[1]


@functools.lru_cache(maxsize=256)
@remembered
def _periods(space: Space, coords: str) -> list[float]:
    formulas = np.array(space.formula("params", "theta"), object)[list(space.free)]
    return [2 * np.pi * (coords == "params" and type(x).__name__ == "atan2") for x in formulas]
