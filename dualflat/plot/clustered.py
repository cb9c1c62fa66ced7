"""Clusters, over the diagram of their centroids."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from dualflat.clustering import Clustering
from dualflat.plot.captions import fit
from dualflat.plot.cells import add_cells, cell_paths
from dualflat.plot.dots import add_classes, add_dots
from dualflat.plot.drawing import Drawing, Target, axes_for, require, styled, titled
from dualflat.plot.labels import add_labels
from dualflat.plot.outside import add_outside
from dualflat.plot.palette import INK, color_numbers, fills, paler
from dualflat.plot.text import plain_labels
from dualflat.plot.view import axes_with_view
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points
from dualflat.spaces.points import Array

_MOST_NUMBERED = 40
_MOST_IN_A_ROW = 30


@styled
def clusters(
    clustering: Clustering,
    ax: Target = None,
    coords: str = "params",
    *,
    window: Any = None,
    labels: Iterable[object] | bool | None = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw clustered points, their numbered centroids, and the centroids' diagram if there is one.

    Many points on a line are spread upward to keep them apart. In three or more dimensions the
    points are projected on the two principal axes of their coordinates, and no cells are drawn.

    Parameters
    ----------
    clustering : Clustering
    ax, coords, window, title
        As in `diagram`, for one view. A projection takes no window.
    labels : iterable or True, optional
        A text for each point.
    **style
        For the points: ``scatter``'s `s` and `marker`, or any property of a ``PathCollection``.

    Returns
    -------
    Drawing
        With ``points`` (a list, one for each colour), ``centroids``, ``labels`` and ``cells``,
        which may be None.

    Examples
    --------
    >>> result = dualflat.kmeans(dualflat.Normal()([0, 1, 8, 9], 1), 2)
    >>> [len(part.get_offsets()) for part in dualflat.plot.clusters(result, "offscreen").points]
    [2, 2]
    """
    require(clustering, Clustering, "clustering")
    points, centroids = clustering.points, clustering.centroids
    texts, numbers, cells = plain_labels(labels, len(points)), np.arange(len(centroids)), None
    if points.space.dim > 2:
        if window is not None:
            raise InputError("window", f"cannot frame the {points.space.dim} dimensions of points")
        marks, centres, names = _projected(points, centroids, coords)
        (axes,) = axes_for(ax, (6.0, 4.8))
        fit(axes.set_xlabel(names[0]), axes)
        fit(axes.set_ylabel(names[1]), axes)
        axes.update_datalim(marks)
        axes.autoscale_view()
    else:
        axes, view = axes_with_view(ax, points.space, coords, window, len(texts or ()))
        window = view.window(Points.concatenate([points, centroids])) if window is None else window
        marks, centres = view.place(points), view.place(centroids)
        if points.space.dim == 1:
            centres[:, 1], marks[:, 1] = -0.72, _spread(len(marks))
        if (diagram := clustering.diagram) is not None:
            numbers = color_numbers(diagram.neighbors, len(centroids))
            paths = cell_paths(diagram, view, window)
            cells = add_cells(axes, paths, paler(fills(numbers)))
        view.dress(axes, window)
        add_outside(axes, centroids, view)
    drawing = Drawing(
        ax=axes,
        cells=cells,
        points=add_classes(axes, marks, numbers[clustering.labels], **style),
        centroids=_add_centroids(axes, centres),
        labels=add_labels(axes, marks, texts),
    )
    return titled(drawing, title)


def _add_centroids(ax: Axes, centres: Array) -> PathCollection:
    numbered = len(centres) <= _MOST_NUMBERED
    for number, (x, y) in enumerate(centres if numbered else []):
        if np.isfinite([x, y]).all():
            look: dict[str, Any] = {"ha": "center", "va": "center_baseline", "clip_on": True}
            ax.text(x, y, str(number), fontsize=7, color=INK, zorder=3.6, **look)
    area = 125 if numbered else 14
    return add_dots(ax, centres, s=area, facecolor="white", edgecolor=INK, lw=0.9, zorder=3.5)


def _spread(count: int) -> Array:
    """Heights that mean nothing, from multiples of the golden ratio, which never bunch."""
    if count <= _MOST_IN_A_ROW:
        return np.zeros(count)
    return np.arange(count) * (np.sqrt(5) - 1) / 2 % 1 * 1.3 - 0.42


def _projected(points: Points, centroids: Points, coords: str) -> tuple[Array, Array, list[str]]:
    """Points and centroids on the points' two principal axes, and those axes' names."""
    values = points.get(coords)
    if not np.isfinite(values).all():
        raise InputError("coords", f"some points are infinite in {coords!r}: use 'params'")
    middle = values.mean(axis=0)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(values - middle, mode="r"), False)
    directions = np.vstack([directions, np.zeros_like(middle)])[:2]
    shares = np.r_[sizes**2 / (np.sum(sizes**2) or 1), 0]
    of = {"params": "the parameters", "theta": r"$\theta$", "eta": r"$\eta$"}[coords]
    names = [f"principal axis {i + 1} of {of} ({shares[i]:.0%} of the variance)" for i in (0, 1)]
    return (values - middle) @ directions.T, (centroids.get(coords) - middle) @ directions.T, names
