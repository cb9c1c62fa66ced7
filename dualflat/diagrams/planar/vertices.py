"""Where three straight cells meet: by floats in one frame, in a frame of their own, or in balls."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.surface import VAGUE, Ties
from dualflat.polyhedral.hull import INFINITE
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 15
_PASSABLE = 2.0**-16  # Of the way between two sites. Balls are too slow to better such errors.
_FEW = 16  # So many vertices take no longer in balls than in frames of their own.


def place(triples: Indices, lens: Lens, window: Window) -> tuple[Floats, Floats]:
    """The y of the point where each three cells meet, and its errors; NaN if it is not inside."""
    surface = lens.surface
    y, errors = np.empty((2, len(triples), 2))

    def by_floats(rows: Any, origins: Floats | None, share: float) -> tuple[Indices, Indices]:
        """Place some vertices. Give the places of those in doubt, and a cell close to each."""
        cells = np.ascontiguousarray(triples[rows].T)
        ties = surface.ties(cells, origins, refine=False, share=share)
        finite = cells.min(axis=0) != INFINITE
        x, doubts = _meeting(ties)
        x[np.flatnonzero(~finite)] = np.nan
        y[rows], errors[rows], outside = seen = lens.look(x, doubts, origins)
        settled = (outside | window.resolves(seen.y, seen.errors)) & ~ties.vague.any(axis=0)
        rest = np.flatnonzero(finite & ~settled)
        return rest, cells[ties.sizes[:, rest].argmin(axis=0), rest]

    def settle(block: slice) -> Indices:
        rest, nearby = by_floats(block, None, VAGUE)
        rest += block.start
        if len(rest) > _FEW:
            rest = rest[by_floats(rest, surface.origins(nearby), _PASSABLE)[0]]
        return rest

    rest = np.concatenate([*parallel_map(settle, blocks(len(triples), _BLOCK))])
    for block in blocks(len(rest), _BLOCK // 8):
        rows = rest[block]
        y[rows] = lens.picture_of_balls(_meeting_in_balls(triples[rows], lens))
        errors[rows] = ROUNDING * np.abs(y[rows])
    return y, errors


@np.errstate(all="ignore")
def _meeting(ties: Ties) -> tuple[Floats, Floats]:
    """Cramer's rule on the two bisectors at the widest angle: those of the closer pairs."""
    count = ties.sizes.shape[1]
    first, second, third = ties.sizes
    longest = np.where(first > np.maximum(second, third), 0, 2 - (second > third))
    places = np.array([[1, 2, 0], [2, 0, 1]]).take(longest, axis=1) * count + np.arange(count)
    (a, b, c), (da, db, dc) = (part.reshape(3, -1).take(places, axis=1) for part in ties[:2])
    determinant, slopes = a[0] * b[1] - a[1] * b[0], np.abs([b[::-1], a[::-1]])
    doubts = da * slopes[0] + db * slopes[1]
    determinant[~(np.abs(determinant) > 4 * (doubts[0] + doubts[1]))] = np.nan
    x = np.array([c[0] * b[1] - c[1] * b[0], a[0] * c[1] - a[1] * c[0]]) / determinant
    slopes *= da * np.abs(x[0]) + db * np.abs(x[1]) + dc
    return x.T, ((slopes[:, 0] + slopes[:, 1]) / np.abs(determinant)).T


def _meeting_in_balls(triples: Indices, lens: Lens) -> Any:
    first, second, third = lens.surface.balls(triples.T)
    with precision(lens.surface.bits):
        (a, b, c), (d, e, f) = (first - second).T, (first - third).T
        return (np.array([c * e - f * b, a * f - d * c]) / (a * e - d * b)).T
