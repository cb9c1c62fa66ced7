"""Hold curved polygons, which come from floats, against exact point location."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.runtime.errors import InputError

_SHARES = np.random.default_rng(0).random((256, 2))
_AROUND = 4 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [1, -1], [-1, 1], [-1, -1]])


def require_owners(cells: Any, lens: Lens, window: Window) -> None:
    """Refuse polygons that miss a point which is well over the tolerance inside its cell."""
    y = window.low + _SHARES * window.size
    y = y[shapely.contains_xy(window.shape, y) & lens.contains(y)]
    y = y[lens.in_range(y)]
    if not len(y):
        return
    owners = lens.owners(y)
    missed = ~shapely.intersects_xy(cells[owners], y)
    for point, owner in zip(y[missed], owners[missed], strict=True):
        around = point + _AROUND * window.slack
        if lens.contains(around).all() and (lens.owners(around) == owner).all():
            cause = (
                f"float64 cannot follow the curved boundary of cell {owner} near "
                f"{tuple(point.tolist())}. The sites, weights or window span too many orders of "
                "magnitude for polygons in these coordinates; locate is still exact"
            )
            raise InputError("window", cause)
