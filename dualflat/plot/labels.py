"""Labels that find their places whenever the figure is drawn, resized or zoomed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path
from matplotlib.text import Annotation
from matplotlib.transforms import Affine2D

from dualflat.plot.palette import INK
from dualflat.plot.placement import Array, candidates, pierces, place
from dualflat.plot.text import PLAIN

# No page has room for more, and the search grows with the square of their number.
_MOST_LABELS = 300
_MOST_SEGMENTS = 5000
_FEW_LABELS = 12
# A mark of more square points than this is avoided like a cross of lines.
_LARGE_MARK, _CROSS = 80, np.array([[-6, -6], [6, 6], [6, -6], [-6, 6]])
_LOOK = PLAIN | {"textcoords": "offset points", "ha": "center", "va": "center", "color": INK}
_LOOK |= {"zorder": 4, "annotation_clip": False, "in_layout": False}


class Leaders(LineCollection):
    """The lines from marks to labels that had to move away. Drawing them places the labels.

    A label with no room is hidden until the figure is enlarged or zoomed.
    """

    def __init__(self, labels: list[Annotation], cells: Sequence[Path], dotted: bool) -> None:
        super().__init__([], colors=INK, linewidths=0.45, alpha=0.75, zorder=3.9)
        self._labels, self._cells, self._dotted = labels, cells, dotted
        self._placed_for: tuple[bytes, ...] = ()

    def draw(self, renderer: Any) -> None:
        """Place the labels for the present size and limits, and draw the lines."""
        if self.get_visible():
            self._place(renderer)
        super().draw(renderer)

    def _place(self, renderer: Any) -> None:
        ax: Any = self.axes
        scale = Affine2D().scale(72 / ax.figure.dpi)
        to_points = ax.transData + scale
        frame = scale.transform(ax.bbox.get_points())
        marks = to_points.transform([label.xy for label in self._labels])
        fonts = np.array([label.get_fontsize() for label in self._labels])
        # Cropping a saved figure shifts it, which changes no place.
        state = (np.vstack([marks, frame]) - frame[0]).round(3).tobytes(), fonts.tobytes()
        if state == self._placed_for:
            return
        self._placed_for = state

        rows = np.flatnonzero(((marks > frame[0] - 1) & (marks < frame[1] + 1)).all(axis=1))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_LABELS)).astype(int)]
        for label in self._labels:
            label.set_visible(False)
        shown, marks = [self._labels[row] for row in rows], marks[rows]
        sizes = np.reshape([_size(label, renderer) for label in shown], (-1, 2))
        faults = self._faults(rows, candidates(marks, sizes), sizes, to_points.frozen())
        places = place(marks, sizes, frame, faults, self._dotted)
        for label, offset, crowded in zip(
            shown, places.centres - marks, places.crowded, strict=True
        ):
            label.set(position=tuple(offset), visible=not crowded)
        ends = np.stack([marks, places.tips], axis=1)[places.far & ~places.crowded]
        self.set_segments(
            list(to_points.inverted().transform(ends.reshape(-1, 2)).reshape(-1, 2, 2))
        )

    def _faults(self, rows: Any, tries: Array, sizes: Array, to_points: Any) -> Any:
        """For each try, 1 if it puts an end of the label outside its cell, and 2 if on a line."""
        lines = self._lines(to_points)
        faults = np.zeros(tries.shape[:2], dtype=int)
        for count, row, centres, size in zip(faults, rows, tries, sizes, strict=True):
            if self._cells:
                ends = centres + np.array([[[-0.45, 0]], [[0.45, 0]]]) * size
                count += ~np.all([self._cells[row].contains_points(x, to_points) for x in ends], 0)
            count += 2 * pierces(lines[:, 0], lines[:, 1], centres[:, None], size / 2).any(axis=1)
        return faults

    def _lines(self, to_points: Any) -> Array:
        """The segments (m, 2, 2) of the curves and large marks, unless there are too many."""
        ax: Any = self.axes
        curves = [line.get_xydata() for line in ax.lines if line.get_linestyle() != "None"]
        for artist in ax.collections:
            if type(artist) is LineCollection:
                curves += [path.vertices for path in artist.get_paths()]
        curves = [to_points.transform(curve) for curve in curves[:_MOST_SEGMENTS]]
        for artist in ax.collections:
            if type(artist) is PathCollection and min(artist.get_sizes(), default=0) > _LARGE_MARK:
                curves += list(to_points.transform(artist.get_offsets())[:, None] + _CROSS)
        if not 0 < sum(map(len, curves)) <= _MOST_SEGMENTS:
            return np.empty((0, 2, 2))
        segments = np.vstack([np.stack([curve[:-1], curve[1:]], axis=1) for curve in curves])
        return segments[np.isfinite(segments).all(axis=(1, 2))]


def add_labels(
    ax: Axes,
    marks: Array,
    texts: list[str] | None,
    cells: Sequence[Path] = (),
    *,
    dotted: bool = True,
    **style: Any,
) -> list[Annotation]:
    """Label `marks` (n, 2). A label keeps inside its path in `cells`, and off a `dotted` mark."""
    if not texts:
        return []
    look: dict[str, Any] = (
        _LOOK | {"fontsize": "medium" if len(texts) <= _FEW_LABELS else "small"} | style
    )
    labels = [
        ax.annotate(text, tuple(mark), (0, 8), **look)
        for text, mark in zip(texts, marks, strict=True)
    ]
    ax.add_collection(Leaders(labels, cells, dotted), autolim=False)
    return labels


def _size(label: Any, renderer: Any) -> Array:
    label.set_visible(True)  # A hidden text has no extent.
    return label.get_window_extent(renderer).size * 72 / label.figure.dpi
