"""A diagram on a line, under the densities of its sites."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from dualflat.diagrams import Diagram
from dualflat.plot.cells import add_band, cell_colors
from dualflat.plot.dots import add_dots
from dualflat.plot.drawing import Drawing, Target, axes_for, require, styled, titled
from dualflat.plot.labels import add_labels
from dualflat.plot.palette import INK, darker
from dualflat.plot.text import plain_labels, symbol_name
from dualflat.plot.ticks import Ticks
from dualflat.plot.view import corners
from dualflat.spaces import Points
from dualflat.spaces.points import Array

_SAMPLES = 800
_MOST_DOTS = 60
_MOST_SITES = 1000


@styled
def densities(
    diagram: Diagram,
    ax: Target = None,
    *,
    window: tuple[float, float] | None = None,
    labels: Iterable[object] | bool | None = None,
    colors: Any = None,
    title: str | None = None,
    **style: Any,
) -> Drawing:
    """Draw the densities of a one-dimensional family's sites, with their diagram beneath.

    An observation x stands for the point η = F(x). The cell of a site in the unweighted dual
    diagram is then where its density is the highest.

    Parameters
    ----------
    diagram : Diagram
        Of distributions with one parameter, whose observations are single numbers.
    ax : Axes, Figure, "offscreen" or None
    window : (x0, x1), optional
        The observations to show. By default the bulk of every distribution.
    labels, colors, title
        As in `diagram`.
    **style
        For the densities' ``LineCollection``.

    Returns
    -------
    Drawing
        With ``curves``, ``areas``, ``cells``, ``borders``, ``sites`` and ``labels``.

    Examples
    --------
    >>> drawing = dualflat.plot.densities(dualflat.voronoi(dualflat.Poisson()([1, 4])), "offscreen")
    >>> print(drawing.borders.get_segments()[0][0, 0].round(3))
    2.164
    """
    require(diagram, Diagram, "diagram")
    sites, density = diagram.sites, diagram.sites.space.density
    if sites.space.dim != 1 or density.width != 1 or diagram.order > 1 or len(sites) > _MOST_SITES:
        raise ValueError(
            f"densities are drawn for up to {_MOST_SITES} sites with one parameter, of order 1, "
            f"whose observations are single numbers: not for {diagram!r}"
        )
    texts, rgba = plain_labels(labels, len(sites)), cell_colors(diagram, colors)
    (discrete,) = density.discrete
    low, high = _bulk(sites, discrete) if window is None else corners(window, 1).ravel()
    x, heights = _graphs(sites, low, high, discrete)
    top = heights.max() or 1
    (axes,) = axes_for(ax, (7.2, 3.8))

    graphs = np.stack(np.broadcast_arrays(x, heights), axis=-1)
    floor = np.broadcast_to([[x[-1], 0], [x[0], 0]], (len(sites), 2, 2))
    areas = PolyCollection(list(np.hstack([graphs, floor])), facecolors=rgba, alpha=0.3, lw=0)
    dotted = discrete and len(x) <= _MOST_DOTS
    curves = LineCollection(list(graphs), colors=darker(rgba), linewidths=0.8 if dotted else 1.6)
    curves.set(**style)
    if dotted:
        dots = np.repeat(darker(rgba), len(x), axis=0)
        add_dots(axes, graphs.reshape(-1, 2), s=11, facecolor=dots)

    intervals = diagram.intervals("eta")
    bounds = _observations(sites, intervals.bounds, low, high)
    band = (-0.15 * top, -0.03 * top)
    cuts = [[(cut, band[1]), (cut, 1.15 * top)] for cut in bounds[1:, 0] if low < cut < high]
    borders = LineCollection(cuts, colors=INK, linewidths=0.6, linestyles=":")
    for collection in (areas, curves, borders):
        axes.add_collection(collection, autolim=False)
    middles = _observations(sites, sites.eta[:, 0], low, high)
    middles = middles[(middles > low) & (middles < high)]

    axes.set(xlim=(low, high), ylim=(band[0], 1.15 * top), xlabel=symbol_name(density.names[0]))
    axes.set_ylabel("probability" if discrete else "density")
    axes.xaxis.set_major_locator(Ticks(steps=[1, 2, 5, 10], integer=discrete))
    peaks = graphs[np.arange(len(sites)), heights.argmax(axis=1)]
    parts = {"curves": curves, "areas": areas, "borders": borders}
    parts |= add_band(axes, intervals.cells, bounds, middles, rgba, band)
    return titled(Drawing(ax=axes, labels=add_labels(axes, peaks, texts), **parts), title)


def _bulk(sites: Points, discrete: bool) -> tuple[float, float]:
    draws = sites.sample(2000, seed=0)
    low, high = np.quantile(draws, 0.005, axis=0).min(), np.quantile(draws, 0.99, axis=0).max()
    margin = max(0.03 * (high - low), 0.5 * discrete) or 1
    return low - margin, high + margin


def _graphs(sites: Points, low: float, high: float, discrete: bool) -> tuple[Array, Array]:
    """Observations within the support, and each site's density there."""
    # Samples put observations under a narrow peak too.
    x = np.r_[np.linspace(low, high, _SAMPLES), sites.sample(1 + 400 // len(sites), seed=0).ravel()]
    x = np.unique(x.round() if discrete else x)
    logs = sites[:, None].log_density(x)
    kept = np.isfinite(logs).any(axis=0) & (x >= low) & (x <= high)
    if not kept.any():
        raise ValueError(f"window: nothing can be observed from {low} to {high}")
    return x[kept], np.exp(np.nan_to_num(logs[:, kept], posinf=-np.inf))


def _observations(sites: Points, eta: Array, low: float, high: float) -> Array:
    """The x between `low` and `high` whose sufficient statistic is η."""
    density, x = sites.space.density, np.linspace(low, high, 10_001)
    x = np.union1d(np.floor(x), np.ceil(x)) if density.discrete[0] else x
    x = x[np.isfinite(sites.space.anchor.log_density(x))]
    statistic = density.sufficient(x)[:, 0]
    order = np.argsort(statistic)
    return np.interp(eta, statistic[order], x[order]).clip(low, high)
