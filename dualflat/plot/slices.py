"""A planar slice of a diagram in three or more dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams import planar
from dualflat.diagrams.slices import Slice
from dualflat.plot.cells import TOLERANCE, add_cells, cell_count, middle, ring_paths, shared_sides
from dualflat.plot.drawing import Drawing, Target, axes_for
from dualflat.plot.labels import add_labels
from dualflat.plot.outside import Outside
from dualflat.plot.palette import color_numbers, fills, given_colors
from dualflat.plot.text import plain_labels
from dualflat.plot.view import panel_size, show_window


def draw_slice(
    section: Slice, target: Target, window: Any, labels: Any, colors: Any, **style: Any
) -> Drawing:
    """A slice in its coordinates (s, t). The sites lie off the plane, so labels name the cells."""
    count = cell_count(section.diagram)
    window = planar.default_window(section) if window is None else window
    paths = ring_paths(*planar.outlines(section, window, "eta", TOLERANCE), count)
    if colors is None:  # The neighbours in the full dimension would need its hull.
        rgba = fills(color_numbers(shared_sides(paths)[0], count))
    else:
        rgba = given_colors(colors, count)
    texts = plain_labels(labels, count) or []
    named = [cell for cell in range(len(texts)) if len(paths[cell])]

    (ax,) = axes_for(target, panel_size(2, 1, len(named)))
    cells = add_cells(ax, paths, rgba, **style)
    ax.set(xlabel="$s$", ylabel="$t$")
    show_window(ax, window, equal=True)
    marks = np.array([middle(paths[cell]) for cell in named])
    texts, paths = [texts[cell] for cell in named], [paths[cell] for cell in named]
    return Drawing(
        ax=ax,
        cells=cells,
        labels=add_labels(ax, marks, texts, paths, dotted=False),
        outside=ax.add_collection(Outside(section, "eta"), autolim=False),
    )
