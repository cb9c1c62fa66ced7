"""Marks for sites and other points."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PathCollection
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import IdentityTransform

from dualflat.plot.palette import INK, MARKERS, inks
from dualflat.spaces.points import Array

_MOST_AS_VECTORS = 20_000


def add_dots(
    ax: Axes, marks: Array, s: Any = None, marker: Any = "o", **style: Any
) -> PathCollection:
    """What ``scatter`` draws of marks (n, 2), in a third of its time. By default, dots of ink."""
    shape = MarkerStyle(marker)
    dots = PathCollection(
        [shape.get_path().transformed(shape.get_transform())],
        np.ravel(dot_area(len(marks)) if s is None else s),
        offsets=np.ma.masked_invalid(marks),
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        facecolors=INK,
        edgecolors="face",
        linewidths=0,
        zorder=3,
    )
    dots.set(**style)
    ax.add_collection(dots, autolim=False)
    ax.update_datalim(marks)
    return dots


def dot_area(count: int) -> float:
    """The size of each of so many dots, in square points."""
    return float(np.clip(900 / (count or 1), min(0.8, 4000 / (count or 1)), 18))


def add_classes(ax: Axes, marks: Array, numbers: Any, **style: Any) -> list[PathCollection]:
    """The marks of each colour number, in a shape of its own."""
    area, many = np.clip(400 / np.sqrt(len(marks)), 1, 26), len(marks) > _MOST_AS_VECTORS
    style = {"s": area, "rasterized": many} | normalize_kwargs(style, PathCollection)
    parts = []
    for number in np.unique(numbers):
        marker = MARKERS[(number + number // len(MARKERS)) % len(MARKERS)]
        own = {"facecolor": inks(number), "marker": marker}
        parts.append(add_dots(ax, marks[numbers == number], **own | style))
    return parts
