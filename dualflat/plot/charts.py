"""Charts of counts against their bounds, and of the recognition experiment."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from dualflat.enumeration.bound import BoundTable
from dualflat.plot.captions import fit
from dualflat.plot.drawing import Drawing, Target, axes_for, require, styled, titled
from dualflat.plot.palette import INK, MARKERS, inks
from dualflat.plot.shrinking import shrink
from dualflat.plot.text import PLAIN, plain
from dualflat.plot.ticks import Spaced
from dualflat.structures import Experiment

_BOUND_DASHES = ("-", "--", "-.", ":")
_GRID: dict[str, Any] = {"color": "0.91", "linewidth": 0.6}


@styled
def bound(
    table: BoundTable, ax: Target = None, *, title: str | None = None, **style: Any
) -> Drawing:
    """Draw the four counts beside the four bounds on log-log axes, with the fitted slopes.

    Parameters
    ----------
    table : BoundTable
        From `check_bound`. Blank counts are left out.
    ax : Axes, Figure, "offscreen" or None
    title : str, optional
        By default the table's own.
    **style
        For the lines of the counts.

    Returns
    -------
    Drawing
        With ``lines``, a dictionary by column, and ``legend``.

    Examples
    --------
    >>> table = dualflat.check_bound(dualflat.Euclidean(1), 2, [2, 4, 8])
    >>> dualflat.plot.bound(table, "offscreen").lines["labellings"].get_ydata()
    array([ 4.,  8., 16.])
    """
    require(table, BoundTable, "table")
    (axes,) = axes_for(ax, (7.6, 4.6))
    # The Voronoi count often equals the next, so its mark is small and the next one is hollow.
    looks: list[dict[str, Any]] = [
        {"color": inks(index), "marker": MARKERS[index], "markersize": 4.5} for index in range(4)
    ]
    looks[0] |= {"markersize": 3.5, "zorder": 3, "linewidth": 0.9}
    looks[1] |= {"markersize": 7, "markerfacecolor": "white"}
    looks = [look | normalize_kwargs(style, Line2D) for look in looks]
    looks += [{"color": INK, "linestyle": dashes, "linewidth": 0.9} for dashes in _BOUND_DASHES]

    lines, slopes = {}, table.slopes
    earlier = getattr(axes.xaxis.get_major_locator(), "values", ())  # Those of another table.
    for (column, heading), look in zip(table.headings.items(), looks, strict=True):
        sizes, values = table.series(column)
        if len(sizes):
            name = re.sub(r"n\^(\d+)", r"$n^{\1}$", heading)
            name += "" if slopes[column] is None else f"  ({slopes[column]:.2f})"
            alone = {"marker": "_", "markersize": 12} if len(sizes) == 1 else {}
            (lines[column],) = axes.loglog(sizes, values, **{"label": name} | alone | look)

    axes.set(xlabel="points $n$", ylabel="count", axisbelow=True)
    axes.minorticks_off()
    axes.xaxis.set_major_locator(Spaced({*earlier, *(row.n for row in table.rows)}))
    axes.xaxis.set_major_formatter("{x:.10g}")
    axes.grid(**_GRID)
    from_the_top = sorted(lines.values(), key=lambda line: np.asarray(line.get_ydata())[-1])[::-1]
    legend = _legend_beside(axes, from_the_top, "(fitted slope)")
    drawing = Drawing(ax=axes, lines=lines, legend=legend)
    return titled(drawing, table.title if title is None else title)


@styled
def accuracy(
    experiment: Experiment, ax: Target = None, *, title: str | None = None, **style: Any
) -> Drawing:
    """Draw the accuracy of each kind of features against the number of training speakers.

    Parameters
    ----------
    experiment : Experiment
        From `run_experiment`, with at least one repeat.
    ax : Axes, Figure, "offscreen" or None
    title : str, optional
        It goes above the name of the corpus, which is always shown.
    **style
        For the lines.

    Returns
    -------
    Drawing
        With ``lines``, a dictionary by features, and ``legend``.

    Examples
    --------
    >>> from dualflat.structures import Experiment
    >>> made_up = Experiment(
    ...     "Made-up figures", "", True, ("kl",), (), np.empty((1, 0)),
    ...     np.array([1, 2]), np.array([[0.5, 0.75]]), [],
    ... )
    >>> dualflat.plot.accuracy(made_up, "offscreen").lines["kl"].get_ydata()
    array([50., 75.])
    """
    require(experiment, Experiment, "experiment")
    if not len(experiment.speakers):
        raise ValueError("the experiment has no accuracy curves: run it with at least one repeat")
    (axes,) = axes_for(ax, (8.2, 4.4))
    lines, style = {}, {"markersize": 5, "clip_on": False} | normalize_kwargs(style, Line2D)
    for index, (name, curve) in enumerate(zip(experiment.features, experiment.curves, strict=True)):
        look: dict[str, Any] = {"color": inks(index), "marker": MARKERS[index % len(MARKERS)]}
        look |= {"label": name.replace("_", " ")} | style
        (lines[name],) = axes.plot(experiment.speakers, 100 * curve, **look)
    axes.set_xlabel("training speakers")
    fit(axes.set_ylabel("accuracy of the RDSA-style classifier, %"), axes)
    axes.set_ylim(max(axes.get_ylim()[0], 0), min(axes.get_ylim()[1], 100))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", **_GRID)
    heading = filter(None, [title, experiment.corpus])
    fit(axes.set_title(plain("\n".join(heading)), fontsize="medium", pad=10, **PLAIN), axes)
    return Drawing(ax=axes, lines=lines, legend=_legend_beside(axes, list(lines.values()), None))


def _legend_beside(ax: Any, lines: list[Line2D], title: str | None) -> Any:
    where = {"loc": "center left", "bbox_to_anchor": (1.01, 0.5), "alignment": "left"}
    gaps = {"borderpad": 0, "borderaxespad": 0.6, "handlelength": 1.6, "handletextpad": 0.4}
    legend = ax.legend(handles=lines, title=title, frameon=False, **where, **gaps)
    # In a small figure, most of the page stays with the data.
    row = Affine2D().scale(0.32, 0.45 / (len(lines) + 1)) + ax.figure.transSubfigure
    shrink([*legend.texts, legend.get_title()], row)
    return legend
