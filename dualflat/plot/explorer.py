"""A window in which to move sites and watch their diagram in three coordinate systems."""

from __future__ import annotations

import functools
import re
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.widgets import Button, RadioButtons, Slider
from numpy.typing import ArrayLike

from dualflat.plot.drawing import Target, figure_for
from dualflat.plot.live import LiveView, Screen
from dualflat.plot.palette import FILLS, INKS
from dualflat.plot.scene import Scene
from dualflat.plot.view import TITLES
from dualflat.spaces import Points, Space

_HELP = (
    "Click to add a site, drag to move it, and right-click to remove it.\n"
    "The sliders weight the ringed site, and so does the mouse wheel."
)
_KINDS = {"dual:  least D(site‖x)": "dual", "primal:  least D(x‖site)": "primal"}
_NOTEBOOK_DPI = 75  # A cell is narrower than a window.
_DOUBLINGS = 2  # The multiplicative slider is logarithmic, and reaches from 1/4 to 4.


def explore(
    sites: Points | Space | None = None,
    ax: Target = None,
    *,
    kind: str = "dual",
    additive: ArrayLike | None = None,
    multiplicative: ArrayLike | None = None,
) -> Explorer:
    """Make an interactive figure of a planar diagram in its parameters, θ and η.

    In a script, call `Explorer.run` on the result. In a notebook, use ``%matplotlib widget``.

    Parameters
    ----------
    sites : Points or Space, optional
        In any space of two dimensions. A space starts with a few sites, by default normal ones.
    ax : Figure, "offscreen" or None
        An empty figure to fill.
    kind, additive, multiplicative
        As in `voronoi`.

    Examples
    --------
    >>> dualflat.plot.explore(ax="offscreen").diagram
    <Dual Voronoi diagram of 7 sites in Normal()>
    """
    scene = Scene(sites, kind, additive, multiplicative)
    in_notebook = ax is None and re.search("ipympl|widget", matplotlib.get_backend())
    figure = figure_for(ax, (12.0, 6.0), _NOTEBOOK_DPI if in_notebook else None)
    if in_notebook:
        figure.canvas.header_visible = False  # type: ignore[attr-defined]
    return Explorer(scene, figure)


class Explorer:
    """The figure that `explore` makes, and its controls.

    Attributes
    ----------
    figure : Figure
    axes : dict of Axes
        By coordinates.
    widgets : dict
        "space", "kind", "additive", "multiplicative", "fit" and "unweight".
    """

    def __init__(self, scene: Scene, figure: Any) -> None:
        self.figure, self._scene, self._dragging = figure, scene, False
        figure.set_layout_engine("none")  # Moving axes would spoil the saved background.
        self.axes = {
            coords: figure.add_axes((0.06 + 0.332 * index, 0.375, 0.26, 0.565))
            for index, coords in enumerate(TITLES)
        }
        self._views = [LiveView(ax, coords, scene) for coords, ax in self.axes.items()]
        self.widgets = self._add_widgets()
        figure.text(0.445, 0.03, _HELP, fontsize="small", color="0.3", linespacing=1.4)
        self._above, self._below = Screen(figure, (0.3, 1)), Screen(figure, (0, 0.3))
        self._fit()
        handlers = {"button_press": self._press, "motion_notify": self._move}
        handlers |= {"button_release": self._release, "scroll": self._scroll}
        for name, handler in handlers.items():
            # Matplotlib holds a method weakly. A partial keeps the explorer alive with its figure.
            figure.canvas.mpl_connect(f"{name}_event", functools.partial(handler))

    def __repr__(self) -> str:
        return f"<Explorer of {len(self.diagram.sites)} sites in {self._scene.space!r}>"

    @property
    def diagram(self) -> Any:
        """The `Diagram` on the screen."""
        return self._scene.diagram

    def run(self) -> None:
        """Open the window, and wait until it is closed."""
        from matplotlib import pyplot

        if self.figure.canvas.required_interactive_framework is None:
            pyplot.close(self.figure)
            raise RuntimeError(
                "the explorer needs a window, and Matplotlib cannot open one: "
                "it needs a display, and Tk or Qt. In a notebook, use %matplotlib widget"
            )
        self.figure.canvas.manager.set_window_title("dualflat explorer")
        pyplot.show(block=True)

    def _add_widgets(self) -> dict[str, Any]:
        scene, add = self._scene, self.figure.add_axes
        widgets: dict[str, Any] = {}
        for name, box, labels, active in (
            ("space", (0.05, 0.01, 0.13, 0.25), scene.choices, scene.space),
            ("kind", (0.19, 0.135, 0.19, 0.115), _KINDS, scene.kind),
        ):
            chosen = list(labels.values()).index(active)
            ax = add(box, frame_on=False)
            widgets[name] = RadioButtons(
                ax, list(labels), chosen, activecolor=INKS[0], useblit=False
            )
        for name, height in (("additive", 0.205), ("multiplicative", 0.145)):
            ax = add((0.57, height, 0.35, 0.04))
            widgets[name] = Slider(ax, f"{name} weight  ", -1, 1, valinit=0, color=FILLS[0])
            widgets[name].drawon = False
            widgets[name].on_changed(functools.partial(self._weigh, name))
        widgets["fit"] = Button(add((0.215, 0.04, 0.07, 0.06)), "fit view", useblit=False)
        widgets["unweight"] = Button(add((0.295, 0.04, 0.09, 0.06)), "no weights", useblit=False)
        widgets["space"].on_clicked(self._switch_space)
        widgets["kind"].on_clicked(self._switch_kind)
        widgets["fit"].on_clicked(lambda _: self._fit())
        widgets["unweight"].on_clicked(self._unweight)
        return widgets

    # The mouse.

    def _view_under(self, event: Any) -> LiveView | None:
        if self.figure.canvas.widgetlock.locked():  # The toolbar is zooming or panning.
            return None
        return next((view for view in self._views if view.ax is event.inaxes), None)

    def _press(self, event: Any) -> None:
        if (view := self._view_under(event)) is None:
            return
        scene, site = self._scene, view.site_under(event)
        if event.button == MouseButton.RIGHT and site is not None:
            scene.remove(site)
        elif event.button == MouseButton.LEFT and site is not None:
            scene.selected, self._dragging = site, True
        elif event.button == MouseButton.LEFT and (point := view.point_under(event)) is not None:
            scene.add(point)
            self._dragging = True
        self._changed()

    def _move(self, event: Any) -> None:
        view = self._view_under(event) if self._dragging else None
        if view is not None and (point := view.point_under(event)) is not None:
            self._scene.params[self._scene.selected] = point.params[0]
            self._changed(weights=False)

    def _release(self, event: Any) -> None:
        self._dragging = False

    def _scroll(self, event: Any) -> None:
        if (view := self._view_under(event)) is not None:
            scene, site = self._scene, view.site_under(event)
            scene.selected = scene.selected if site is None else site
            scene.multiplicative[scene.selected] *= 2 ** (event.step / 8)
            self._changed()

    # The controls.

    def _weigh(self, name: str, share: float) -> None:
        weight = share * self._additive_reach if name == "additive" else 2 ** (share * _DOUBLINGS)
        getattr(self._scene, name)[self._scene.selected] = weight
        self._changed()

    def _unweight(self, _: Any) -> None:
        self._scene.additive[:], self._scene.multiplicative[:] = 0, 1
        self._changed()

    def _switch_kind(self, label: Any) -> None:
        self._scene.kind = _KINDS[label]
        self._changed()

    def _switch_space(self, name: Any) -> None:
        self._scene.switch(name)
        self._scene.rebuild()
        self._fit()

    # Drawing.

    def _fit(self) -> None:
        """Frame the sites in each view, and draw everything."""
        scene = self._scene
        self._additive_reach = max(3 * scene.typical_divergence(), np.abs(scene.additive).max())
        self._above.reset([artist for view in self._views for artist in view.reset()])
        sliders = self.widgets["additive"], self.widgets["multiplicative"]
        self._below.reset([part for x in sliders for part in (x.poly, *x.ax.lines, x.valtext)])
        self._show_weights()
        if (toolbar := self.figure.canvas.toolbar) is not None:
            toolbar.update()  # Its home button would go back to the last scene's limits.
        self.figure.canvas.draw_idle()

    def _changed(self, weights: bool = True) -> None:
        self._scene.rebuild()
        for view in self._views:
            view.update()
        if weights:
            self._show_weights()
            self._below.refresh()
        self._above.refresh()

    def _show_weights(self) -> None:
        scene = self._scene
        a, w = scene.additive[scene.selected], scene.multiplicative[scene.selected]
        shares = {"additive": a / self._additive_reach, "multiplicative": np.log2(w) / _DOUBLINGS}
        for (name, share), weight in zip(shares.items(), (a, w), strict=True):
            slider = self.widgets[name]
            slider.eventson = False
            slider.set_val(np.clip(share, -1, 1))
            slider.eventson = True
            slider.valtext.set_text(f"{weight:.3g}")
