"""A matrix of divergences, or one for each stream of a structure."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike, NDArray

from dualflat.plot.captions import fit
from dualflat.plot.drawing import Drawing, Target, axes_for, joined, lay_out, styled
from dualflat.plot.shrinking import shrink
from dualflat.plot.text import PLAIN, plain, plain_labels
from dualflat.plot.ticks import Ticks
from dualflat.runtime.errors import InputError, real_array

if TYPE_CHECKING:
    from dualflat.structures import Structure

_INFINITE = "#d9d9d9"
_MOST_WRITTEN = 10  # Rows of a matrix whose entries are written out.
_LEAST_POINTS = 4.5  # Entries that would need smaller type are left out.
_MOST_NAMED = 80
_LONGEST_NAME = 40
_MOST_STREAMS = 64


@styled
def matrix(
    values: ArrayLike | Structure,
    ax: Target = None,
    *,
    labels: Iterable[object] | None = None,
    streams: Iterable[object] | None = None,
    quantity: str | None = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw a matrix of divergences as an image. Infinite entries are grey.

    Parameters
    ----------
    values : Structure or array_like, shape (rows, columns) or (streams, rows, columns)
        Streams get a panel each, on one colour scale.
    ax : Axes, Figure, "offscreen" or None
    labels : iterable, optional
        The names of the rows, and of the columns if there are as many.
    streams : iterable, optional
        The names of the panels.
    quantity : str, optional
        The name on the colour bar. By default a structure's divergence.
    title : str, optional
    **style
        For ``imshow``, such as `cmap`, `norm` or `vmax`.

    Returns
    -------
    Drawing
        With ``image`` and ``colorbar``.

    Examples
    --------
    >>> rates = dualflat.Poisson()([0, 1, 4])
    >>> drawing = dualflat.plot.matrix(dualflat.pairwise(rates, rates, "kl"), "offscreen")
    >>> [text.get_text() for text in drawing.ax.texts][3:6]
    ['∞', '0', '1.61']
    """
    quantity = quantity or getattr(values, "divergence", "divergence")
    stack = _stack(getattr(values, "matrix", values))
    count, rows, _ = stack.shape
    names = [
        name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        for name in plain_labels(labels, rows) or ()
    ]
    headings = plain_labels(streams, count) or [f"stream {index}" for index in range(count)]
    side = 1.9 if count > 1 else max(4.4, min(rows, _MOST_NAMED) * 0.14 + 1.5) if names else 4.4
    panels = axes_for(ax, (side + (count == 1), side), count, math.ceil(math.sqrt(count * 1.6)))
    lay_out(ax, panels[0], "compressed")  # The plain layout misjudges the margins of a square.

    finite, ticks = np.isfinite(stack), None
    style["cmap"] = matplotlib.colormaps.get_cmap(style.get("cmap", "viridis"))
    style["cmap"] = style["cmap"].with_extremes(bad=_INFINITE)
    if "norm" not in style:
        shown, ticks = stack if finite.all() else stack[finite], Ticks(nbins=4)
        lowest, highest = shown.min(initial=0), shown.max(initial=0) or 1
        style["norm"] = Normalize(style.pop("vmin", lowest), style.pop("vmax", highest))
        if finite.all():  # Where entries share a pixel, colour their mean and not each of them.
            style.setdefault("interpolation_stage", "data")
    drawings = [_panel(*pair, names, style) for pair in zip(panels, stack, strict=True)]
    if count > 1:
        for panel, heading in zip(panels, headings, strict=True):
            fit(panel.set_title(heading, fontsize="medium", **PLAIN), panel)
            panel.tick_params(labelsize="x-small")

    drawing = joined(drawings, title)
    note = "" if finite.all() or not np.isinf(stack).any() else " (grey: infinite)"
    bar = panels[0].figure.colorbar(drawings[0].image, ax=panels, shrink=0.8, pad=0.03, ticks=ticks)
    bar.set_label(plain(quantity) + note, **PLAIN)
    fit(bar.long_axis.label)
    drawing.colorbar = bar
    return drawing


def _stack(values: Any) -> NDArray[np.float64]:
    array = real_array(values, "values")
    if array.ndim not in (2, 3) or not array.size:
        raise InputError("values", f"must be a matrix or a stack of them, not shape {array.shape}")
    stack = array.reshape(-1, *array.shape[-2:])
    if len(stack) > _MOST_STREAMS:
        raise InputError("values", f"has {len(stack)} streams, and a figure holds {_MOST_STREAMS}")
    return stack


def _panel(ax: Any, values: Any, names: list[str], style: dict[str, Any]) -> Drawing:
    rows, columns = values.shape
    image = ax.imshow(values, **{"aspect": "equal" if rows == columns else "auto"} | style)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(Ticks(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    if names:
        step = math.ceil(rows / _MOST_NAMED)
        look = {"fontsize": "medium" if rows <= 20 else "x-small"} | PLAIN
        ax.set_yticks(range(0, rows, step), names[::step], **look)
        # A name has the breadth of its rows, and any length.
        shrink(ax.get_yticklabels(), Affine2D().scale(1e6, step) + ax.transData)
        if rows == columns:
            turn = 90 if max(map(len, names)) * rows > 36 else 0
            ax.set_xticks(range(0, rows, step), names[::step], rotation=turn, **look)
            shrink(ax.get_xticklabels(), Affine2D().scale(step, 1e6) + ax.transData)
    if max(rows, columns) <= _MOST_WRITTEN:
        dark = image.to_rgba(np.ma.masked_invalid(values))[..., :3] @ [0.3, 0.6, 0.1] < 0.5
        look, entries = {"ha": "center", "va": "center", "fontsize": "small"}, []
        for (row, column), value in np.ndenumerate(values):
            text = _number(value, 3 if columns <= 7 else 2)
            color = "white" if dark[row, column] else "black"
            entries.append(ax.text(column, row, text, color=color, in_layout=False, **look))
        shrink(entries, ax.transData, _LEAST_POINTS)
    return Drawing(ax=ax, image=image)


def _number(value: float, digits: int) -> str:
    """A short form: 123 and not 1.2e+02, and 1.2e5 and not 1.2e+05."""
    if 10 ** (digits - 1) <= abs(value) < 9999.5:
        return f"{value:.0f}"
    form = "e" if 0 < abs(value) < 1e-3 else "g"
    text = f"{value:.{digits - (form == 'e')}{form}}".replace("inf", "∞")
    return re.sub(r"(?:\.?0+)?e\+?(-?)0*", r"e\1", text)
