"""The explorer's drawing: views that follow a scene, and a screen that repaints only what moves."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox, TransformedBbox

from dualflat.plot import triangle
from dualflat.plot.cells import add_cells, cell_paths
from dualflat.plot.outside import add_outside
from dualflat.plot.palette import INK, fills
from dualflat.plot.scene import Scene
from dualflat.plot.view import TITLES, View
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points

_TOLERANCE = 1.5e-3  # Half a pixel of a view.
_GRAB = 7  # Points between the pointer and a site that it can pick up.


class LiveView:
    """A scene's diagram in one coordinate system, within the limits that its axes have."""

    def __init__(self, ax: Axes, coords: str, scene: Scene) -> None:
        self.ax, self._coords, self._scene = ax, coords, scene

    def reset(self) -> list[Artist]:
        """Start afresh around the scene's sites, and give the artists that `update` changes."""
        ax, sites = self.ax, self._scene.diagram.sites
        ax.clear()
        ax.set_aspect("auto")
        ax.set_title(TITLES[self._coords], fontsize="medium")
        self._view = View.of(sites.space, self._coords)
        self._view.dress(ax, self._view.window(sites))
        outside = add_outside(ax, sites, self._view)
        self._cells = add_cells(ax, [], fills([0]), linewidth=1, joinstyle="bevel")
        (self._dots,) = ax.plot([], [], "o", color=INK, markersize=4.5, markeredgewidth=0)
        (self._ring,) = ax.plot([], [], "o", color=INK, markersize=11, markerfacecolor="none")
        self._notice = ax.text(0.98, 0.94, "", transform=ax.transAxes, ha="right", size="small")
        self.update()
        for change in ("xlim_changed", "ylim_changed"):
            ax.callbacks.connect(change, lambda _: self.update())
        # The cells would cover half of the frame and of the domain's edge.
        frame = [*ax.patches] if outside is None else [outside, *ax.spines.values()]
        return [self._cells, self._dots, self._ring, self._notice, *frame]

    def update(self) -> None:
        """Follow the scene and the limits of the axes."""
        scene = self._scene
        self._notice.set_text(self._show_cells())
        marks = self._view.place(scene.diagram.sites)
        self._dots.set_data(marks.T)
        self._ring.set_data(marks[[scene.selected]].T)

    def _show_cells(self) -> str:
        scene, view = self._scene, self._view
        window = triangle.WINDOW if view.on_triangle else tuple(self.ax.viewLim.extents)
        self._cells.set(paths=[], facecolor=fills(np.arange(scene.numbers.max() + 1)))
        try:
            self._cells.set_paths(
                cell_paths(scene.diagram, view, window, _TOLERANCE, scene.numbers)
            )
        except InputError:
            return "floats cannot tell these cells apart here"
        return ""

    def site_under(self, event: Any) -> int | None:
        """The site that the pointer is on."""
        offsets = self.ax.transData.transform(self._dots.get_xydata()) - [event.x, event.y]
        gaps = np.nan_to_num(np.hypot(*offsets.T), nan=np.inf) * 72 / self.ax.figure.dpi
        return int(gaps.argmin()) if gaps.min() <= _GRAB else None

    def point_under(self, event: Any) -> Points | None:
        """The point that the pointer is on, or None outside the domain."""
        return self._view.points_at(np.array([[event.xdata, event.ydata]]))


class Screen:
    """Paints moving artists over a saved picture of the rest, where the canvas can do that.

    They must keep between the `heights`, which are shares of the figure's.
    """

    def __init__(self, figure: Any, heights: tuple[float, float]) -> None:
        self._figure, self._background = figure, None
        self._box = TransformedBbox(Bbox([[0, heights[0]], [1, heights[1]]]), figure.transFigure)
        self._moving: list[Artist] = []
        figure.canvas.mpl_connect("draw_event", self._after_full_draw)

    def reset(self, moving: list[Artist]) -> None:
        """Name the moving artists. The saved picture is void until everything is drawn."""
        self._moving = sorted(moving, key=operator.attrgetter("zorder"))
        for artist in moving:
            artist.set_animated(self._figure.canvas.supports_blit)
        self._background = None

    def refresh(self) -> None:
        """Show the moving artists as they now are."""
        canvas = self._figure.canvas
        if self._background is None:
            canvas.draw_idle()
        else:
            canvas.restore_region(self._background)
            self._paint()
            canvas.blit(self._box)

    def _after_full_draw(self, event: Any) -> None:
        canvas = event.canvas
        self._background = None
        # A saved figure has the moving artists in it, perhaps at another size.
        if canvas.supports_blit and not canvas.is_saving():
            self._background = canvas.copy_from_bbox(self._box)
            self._paint()

    def _paint(self) -> None:
        for artist in self._moving:
            self._figure.draw_artist(artist)
