"""A stand-in for cells that take too long to follow the pointer: the nearest site on a grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualflat.diagrams import Diagram
from dualflat.geometry.kinds import facing
from dualflat.plot.view import View
from dualflat.spaces import Points

_SIDE = 200
_BLOCK = 1 << 16  # Products at a time: few enough to stay in the cache, and on one thread.


class Preview:
    """The points of a grid over some axes, lifted once for any diagram near the given one."""

    def __init__(self, ax: Axes, view: View, diagram: Diagram) -> None:
        shares = (np.arange(_SIDE) + 0.5) / _SIDE
        grid = np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2)
        self._inside, points = view.points_at((ax.transAxes - ax.transData).transform(grid))
        self._shift = -diagram.sites.middle
        local = self._local(points, diagram.kind)
        self._lifted = np.column_stack([local.eta, local.phi, np.ones(len(local))])

    @np.errstate(all="ignore")
    def image(self, diagram: Diagram, colors: Any) -> Any:
        """RGBA bytes (rows, columns, 4) from the bottom up, clear outside the domain."""
        sites = self._local(diagram.sites, diagram.kind)
        functions = np.column_stack([sites.theta, -np.ones(len(sites)), -sites.psi]).T
        if diagram.multiplicative is not None:
            functions *= diagram.multiplicative
        if diagram.additive is not None:
            functions[-1] -= diagram.additive
        blocks = np.array_split(self._lifted, 1 + len(self._lifted) * len(sites) // _BLOCK)
        owners = np.full(_SIDE**2, -1)
        owners[self._inside] = np.concatenate([(rows @ functions).argmax(1) for rows in blocks])
        palette = (255 * np.vstack([colors, np.zeros(4)])).round().astype(np.uint8)
        return palette.take(owners, axis=0).reshape(_SIDE, _SIDE, 4)

    def _local(self, points: Points, kind: str) -> Points:
        return facing(points.shifted(self._shift), kind)
