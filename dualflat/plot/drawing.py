"""Where a picture goes, and what a drawing function hands back."""

from __future__ import annotations

import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, Literal, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.font_manager import FontProperties, findfont

from dualflat.plot.captions import fit
from dualflat.plot.text import PLAIN, plain
from dualflat.runtime.errors import InputError, one_of

FORMATS = ("png", "svg", "pdf")
_SETTINGS = threading.Lock()  # Matplotlib has one set for all threads.

_Arguments = ParamSpec("_Arguments")
Target = Axes | FigureBase | Sequence[Axes] | Literal["offscreen"] | None


class Drawing(SimpleNamespace):
    """What was drawn. Its further attributes are the artists that each function lists.

    Attributes
    ----------
    ax : Axes
        The axes, or the first of several.
    panels : tuple of Drawing
        In a picture with several axes, one drawing for each. Otherwise empty.

    Examples
    --------
    >>> sites = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    >>> drawing = dualflat.voronoi(sites).plot("offscreen")
    >>> drawing.cells.set_alpha(0.5)
    >>> drawing
    <Drawing of cells, sites, hidden, labels, outside>
    """

    ax: Axes
    panels: tuple[Drawing, ...] = ()

    def __repr__(self) -> str:
        return f"<Drawing of {', '.join(name for name in vars(self) if name != 'ax')}>"

    @property
    def axes(self) -> list[Axes]:
        """The axes of every panel."""
        return [panel.ax for panel in self.panels or [self]]

    @property
    def figure(self) -> Figure:
        """The figure that holds the axes."""
        figure = self.ax.get_figure(root=True)
        assert figure is not None
        return figure

    def save(
        self, target: str | os.PathLike[str] | IO[bytes], format: str | None = None, **options: Any
    ) -> None:
        """Write the figure at 200 dots an inch, to a path or a binary stream.

        It is cropped to what it shows, unless you chose its size and all of it fits in that.
        `format` is "png", "svg" or "pdf": by default a path's suffix, and "png" for a stream.
        A PDF embeds TrueType fonts, as publishers ask. `options` go to ``Figure.savefig``.
        """
        if format is None:
            format = Path(target).suffix[1:] if isinstance(target, str | os.PathLike) else "png"
        one_of(format.lower(), FORMATS, "format")
        options.setdefault("dpi", 200)
        if "bbox_inches" not in options:
            whole = "pad_inches" not in options and _keeps_its_page(self.figure)
            options |= {} if whole else {"bbox_inches": "tight"}
        with _SETTINGS, matplotlib.rc_context({"pdf.fonttype": 42} if _is_truetype() else {}):
            self.figure.savefig(target, format=format.lower(), **options)


def _keeps_its_page(figure: Any) -> bool:
    """Whether the user chose a figure's size, and nothing lies off such a page."""
    size = figure.get_size_inches()
    if tuple(size) == getattr(figure, "_default_size", None) or not figure.get_layout_engine():
        return False
    for _ in range(2):  # The names of 3D axes move with the layout, which may need a second pass.
        figure.draw_without_rendering()
        low, high = figure.get_tightbbox().get_points()
        if (low > -0.01).all() and (high < size + 0.01).all():
            return True
    return False


def _is_truetype() -> bool:
    """Whether the text's fonts are. Matplotlib would embed others under the wrong type."""
    fonts = (FontProperties(family=[family]) for family in matplotlib.rcParams["font.family"])
    return all(findfont(font).lower().endswith(".ttf") for font in fonts)


def require(value: object, kind: type, argument: str) -> None:
    """Check what is to be drawn. Sites are easily passed in place of their diagram."""
    if not isinstance(value, kind):
        raise InputError(argument, f"must be of type {kind.__name__}, not {type(value).__name__}")


def styled(draw: Callable[_Arguments, Drawing]) -> Callable[_Arguments, Drawing]:
    """Name a keyword that neither a drawing function nor its main artist takes."""

    @functools.wraps(draw)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Drawing:
        for name in kwargs.keys() & {"figsize", "dpi"}:
            way = f'pass ax=plt.figure({name}={kwargs[name]!r}, layout="constrained")'
            raise InputError(name, f"belongs to the figure: {way}")
        try:
            return draw(*args, **kwargs)
        except AttributeError as error:
            if error.name not in kwargs or "unexpected keyword" not in str(error):
                raise
            cause = f"is no option of plot.{draw.__name__}, nor a property of what it draws"
            raise InputError(str(error.name), cause) from None

    return checked


def figure_for(target: Target, size: tuple[float, float], dpi: float | None = None) -> FigureBase:
    """The figure that was passed, or a new one of `size` inches."""
    if isinstance(target, FigureBase):
        return target
    if target is None:
        from matplotlib import pyplot

        figure: Any = pyplot.figure(figsize=size, dpi=dpi, layout="constrained")
    elif isinstance(target, str) and target == "offscreen":
        figure = Figure(figsize=size, dpi=dpi, layout="constrained")
    else:
        raise InputError("ax", f"must be Axes, a Figure, 'offscreen' or None, but is {target!r}")
    figure._default_size = tuple(figure.get_size_inches())  # By this `save` knows a user's size.
    return figure


def holds_axes(target: Target) -> bool:
    """Whether the user made the axes, and so chose where they lie."""
    return isinstance(target, Axes | list | tuple | np.ndarray)


def axes_for(
    target: Target,
    size: tuple[float, float],
    count: int = 1,
    columns: int | None = None,
    projection: str | None = None,
) -> list[Axes]:
    """The `count` axes that were passed, or new ones in a grid, each of `size` inches."""
    if holds_axes(target):
        given = list(np.ravel(np.asarray(target, dtype=object)))
        if len(given) != count or not all(isinstance(ax, Axes) for ax in given):
            raise InputError("ax", f"this picture needs {count} Axes, or a Figure to put them in")
        return given
    columns = min(columns or count, count)
    rows = math.ceil(count / columns)
    figure = figure_for(target, (size[0] * columns, size[1] * rows))
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[index], projection=projection) for index in range(count)]


def lay_out(target: Target, ax: Any, engine: str) -> None:
    """Choose the layout of a figure that was made here. A user's figure keeps its own."""
    if target is None or isinstance(target, str):
        ax.figure.set_layout_engine(engine)


def titled(drawing: Drawing, title: str | None) -> Drawing:
    """Put a plain-text title over the axes, or over all the panels."""
    if title is not None:
        owner: Any = drawing.ax.figure
        if drawing.panels:
            fit(owner.suptitle(plain(title), **PLAIN))
        else:
            fit(drawing.ax.set_title(plain(title), **PLAIN), drawing.ax)
    return drawing


def joined(panels: Sequence[Drawing], title: str | None) -> Drawing:
    """One drawing from those of one or more axes."""
    whole = panels[0] if len(panels) == 1 else Drawing(ax=panels[0].ax, panels=tuple(panels))
    return titled(whole, title)
