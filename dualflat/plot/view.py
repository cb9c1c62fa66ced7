"""One coordinate system on the page: where points go, what window shows them, and its axes."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualflat.plot import triangle
from dualflat.plot.captions import fit
from dualflat.plot.drawing import Target, axes_for
from dualflat.plot.text import axis_names
from dualflat.plot.ticks import tidy_scale
from dualflat.runtime.errors import InputError, one_of
from dualflat.runtime.memory import remembered
from dualflat.spaces import Points, Space
from dualflat.spaces.points import Array

TITLES = {
    "params": "parameters",
    "theta": r"natural coordinates $\theta$",
    "eta": r"expectation coordinates $\eta$",
}

# The heights between which a line is drawn.
BAND = (-1.0, 1.0)

# A default window reaches out to an edge of the domain that is this near, and a little past it.
_NEAR_EDGE, _PAST_EDGE = 0.35, 0.035
# Equal scales would squeeze a window more oblong than this into a strip.
_MOST_OBLONG = 4


@dataclass(frozen=True)
class View:
    """A space of one or two dimensions in `coords`. Three probabilities may go on a triangle."""

    space: Space
    coords: str
    on_triangle: bool = False

    @classmethod
    def of(cls, space: Space, coords: str, ax: Axes | None = None, window: Any = None) -> View:
        """The view for a window, or the one that a picture in `ax` already has."""
        one_of(coords, tuple(TITLES), "coords")
        if space.dim > 2:
            raise ValueError(
                f"{space!r} has {space.dim} dimensions, and a picture has one or two. "
                "In Python, Diagram.slice gives planar slices, which can be drawn"
            )
        if coords != "params" or not triangle.suits(space):
            return cls(space, coords)
        framed = ax is not None and ax.has_data() and ax.axison
        return cls(space, coords, not framed and triangle.fits_in(window))

    @property
    def columns(self) -> list[int]:
        """Which of the coordinates are shown."""
        return list(self.space.free if self.coords == "params" else range(self.space.dim))

    def coordinates(self, points: Points) -> Array:
        """The coordinates (n, d) that windows and cells use."""
        return points.reshape(-1).get(self.coords)[:, self.columns]

    def page(self, coordinates: Array) -> Array:
        """The data coordinates (n, 2) of the axes. A line is drawn at the height 0."""
        if self.space.dim == 1:
            return np.column_stack([coordinates, np.zeros(len(coordinates))])
        return triangle.TO_PAGE.transform(coordinates) if self.on_triangle else coordinates

    def place(self, points: Points) -> Array:
        """Where points go on the page."""
        return self.page(self.coordinates(points))

    def points_at(self, places: Array) -> Points | None:
        """The points at places (n, 2) on the page, or None if any is outside the domain."""
        values = places[:, : self.space.dim]
        if self.on_triangle:
            values = triangle.TO_PAGE.inverted().transform(values)
        if self.coords == "params":
            values = self.space.complete(values)
        inside = self.space.contains(values, self.coords).all()
        return Points(self.space, values, self.coords) if inside else None

    def window(self, points: Points) -> tuple[float, ...]:
        """The lower and then the upper corner of a box with room around the points."""
        if self.on_triangle:
            return triangle.WINDOW
        points = points.reshape(-1)
        values = self.coordinates(points)
        finite = np.isfinite(values).all(axis=1)
        if not finite.any():
            return self.window(self.space.anchor)
        low, high = values[finite].min(axis=0), values[finite].max(axis=0)
        span = high - low
        flat = span <= 1e-14 * np.abs(high)
        if flat.any():
            unit = span.max() if self.isotropic and not flat.all() else self._unit(points[finite])
            span = np.where(flat, unit, span)
        margin = span * (0.03 + 0.35 / np.sqrt(finite.sum()) + 0.15 * flat)
        floor, ceiling = _stated_limits(self.space, self.coords)[:, self.columns]
        reach, past = np.maximum(margin, _NEAR_EDGE * span), _PAST_EDGE * span
        low = np.where(low - floor < reach, floor - past, low - margin)
        high = np.where(ceiling - high < reach, ceiling + past, high + margin)
        return (*low.tolist(), *high.tolist())

    @property
    def isotropic(self) -> bool:
        """Whether a shift in any direction keeps divergences, so that shapes matter."""
        return len(self.space.location) == self.space.dim

    def dress(self, ax: Axes, window: Any = None) -> None:
        """Name the axes unless they have names, and make them show `window` if there is one."""
        if self.on_triangle:
            if ax.axison:
                triangle.dress(ax, self.space)
            return
        names = axis_names(self.space, self.coords)
        for axis, column in zip((ax.xaxis, ax.yaxis), self.columns, strict=False):
            if not axis.get_label_text():
                fit(axis.set_label_text(names[column]), ax)
        if self.space.dim == 1:
            ax.set(yticks=[], ylim=BAND)
            if window is not None:
                ax.set_xlim(*corners(window, 1).ravel())
        elif window is not None:
            show_window(ax, window, self.isotropic)
        for axis in (ax.xaxis, ax.yaxis)[: self.space.dim]:
            tidy_scale(axis)

    def _unit(self, points: Points) -> Array:
        """The step in each coordinate whose Fisher length is 1, at the first point."""
        values = points[0].get(self.coords)
        theta, eta = self.space.trace(values, self.coords, ("theta", "eta"), jacobian=True)
        with np.errstate(all="ignore"):
            unit = (theta.tangent * eta.tangent).sum(axis=0)[self.columns] ** -0.5
        size = np.abs(values[self.columns])
        return np.maximum(np.where(np.isfinite(unit) & (unit > 0), unit, 1), 1e-12 * size)


@functools.lru_cache(maxsize=64)
@remembered
def _stated_limits(space: Space, coords: str) -> Array:
    """The least and the greatest value (2, coordinates) that the domain states for each."""
    symbols = space.symbols(coords)
    limits = np.repeat([[-np.inf], [np.inf]], len(symbols), axis=1)
    for rule in space.domain(coords):
        for side, (symbol, value) in enumerate([(rule.gts, rule.lts), (rule.lts, rule.gts)]):
            if symbol in symbols and value.is_number:
                limits[side, symbols.index(symbol)] = float(value)
    return limits


def axes_with_view(
    target: Target, space: Space, coords: str, window: Any = None, labels: int = 0
) -> tuple[Axes, View]:
    """Axes of a fitting size for one view of a space, and that view."""
    View.of(space, coords)  # A refusal should leave no empty figure behind.
    (ax,) = axes_for(target, panel_size(space.dim, 1, labels))
    return ax, View.of(space, coords, ax, window)


def panel_size(dim: int, panels: int, labels: int) -> tuple[float, float]:
    """Inches for one view. Many labels get a larger figure, not smaller type."""
    growth = float(np.clip(np.sqrt(labels / 16), 1, 1.9))
    if dim == 1:
        return 7.0 * growth, 1.6 * growth
    return (6.2 * growth, 4.8 * growth**0.8) if panels == 1 else (4.0 * growth, 3.9 * growth)


def corners(window: Any, dim: int = 2) -> Array:
    """The lower and the upper corner (2, dim) of a box, or of a Shapely polygon's bounds."""
    shape = "(x0, x1)" if dim == 1 else "(x0, y0, x1, y1) or a Shapely polygon"
    try:
        box = np.array(getattr(window, "bounds", window), dtype=float).reshape(2, dim)
    except (TypeError, ValueError):
        raise InputError("window", f"must be {shape}, but is {window!r}") from None
    if not (np.isfinite(box).all() and (box[0] < box[1]).all()):
        raise InputError("window", f"must be {shape}, finite and not empty, but is {window!r}")
    return box


def box_corners(box: Array) -> Array:
    """The four corners of a box (2, 2), counter-clockwise."""
    return box[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]


def show_window(ax: Axes, window: Any, equal: bool) -> None:
    """Set the limits, with equal scales if they are wanted and the window's shape allows."""
    box = corners(window)
    ax.set(xlim=box[:, 0], ylim=box[:, 1])
    span = box[1] - box[0]
    if equal and span.max() <= _MOST_OBLONG * span.min():
        ax.set_aspect("equal")
