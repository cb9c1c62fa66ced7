"""The probabilities of three outcomes, on an equilateral triangle."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D

from dualflat.plot.palette import INK
from dualflat.plot.text import axis_names
from dualflat.spaces import Space

# Where each outcome is certain.
CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
# From the first two probabilities.
TO_PAGE = Affine2D.from_values(*(CORNERS[:2] - CORNERS[2]).ravel(), *CORNERS[2])
WINDOW = (0.0, 0.0, 1.0, 1.0)

_CORNER = "_corner"
_TICKS = (0.2, 0.4, 0.6, 0.8)


def suits(space: Space) -> bool:
    """Whether the parameters are three numbers that add up to 1."""
    return space.dim == 2 and np.array_equal(space.complete(np.eye(3)[:, :2]), np.eye(3))


def fits_in(window: Any) -> bool:
    """Whether a window leaves the triangle whole. A closer look is given on plain axes."""
    if window is None:
        return True
    box = np.ravel(window)
    return box.shape == (4,) and box.dtype.kind in "iuf" and max(box[:2]) <= 0 <= min(box[2:]) - 1


def frame(ax: Axes, xlim: tuple[float, float], ylim: tuple[float, float]) -> None:
    """Swap the frame of the axes for the triangle."""
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    ax.set_axis_off()
    ax.add_patch(Polygon(CORNERS, fill=False, edgecolor=INK, linewidth=1.1, zorder=2.5))


def dress(ax: Axes, space: Space) -> None:
    """Frame and name the triangle. A side's scale rises toward the corner that it measures."""
    frame(ax, (-0.1, 1.1), (-0.09, 0.98))
    centred: dict[str, Any] = {"ha": "center", "va": "center", "textcoords": "offset points"}
    ticks = []
    for index, name in enumerate(axis_names(space, "params")):
        corner, start, opposite = CORNERS[index], CORNERS[index - 1], CORNERS[index - 2]
        outward = corner - CORNERS.mean(axis=0)
        ax.annotate(name, corner, 22 * outward, fontsize="large", label=_CORNER, **centred)
        level = start - opposite  # Along it this probability stays the same.
        for tick in _TICKS:
            foot = start + tick * (corner - start)
            ticks.append([foot, foot + 0.014 * level])
            ax.annotate(f"{tick}", foot, 15 * level, fontsize="small", **centred)
    ax.add_collection(LineCollection(ticks, colors=INK, linewidths=0.8), autolim=False)


def rename_corners(ax: Any, names: dict[str, str]) -> None:
    """Swap symbols for words, which need more room: above the triangle, or under its scale."""
    for text in ax.texts:
        if text.get_label() == _CORNER and text.get_text() in names:
            text.set(text=names[text.get_text()], fontsize="medium")
            text.xyann = (0, 12 if text.xy[1] else -25)
