"""The vertices of a weighted diagram: where edges of its envelope pass through z = φ(x)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.surface import Surface
from dualflat.diagrams.weighted.charts import dot, doubt, gradient, value
from dualflat.diagrams.weighted.flats import Flats
from dualflat.diagrams.weighted.search import NONE, ROOT, Fans, descend
from dualflat.polyhedral.hull import INFINITE
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask


class Crossings(NamedTuple):
    """How k edges meet the surface. The line of each has two roots, which may be one or missing.

    Attributes
    ----------
    above, below : (k,) arrays of bool
        Whether the edge is seen to have a part on that side of the surface.
    kinds : (k, 2) array
        ROOT or BURIED for the roots that lie on the edge, and NONE for the others.
    touching : (k,) array of bool
        Whether the two roots are one.
    ties : (k, 2, 2) array of bool
        Whether each root is at each end of the edge.
    x, errors, seeds : (k, 2, d), (k, 2, d) and (k, d) arrays
        The roots and a point between them, in the chart of the edge's heaviest cell.
    """

    above: Mask
    below: Mask
    kinds: Indices
    touching: Mask
    ties: Mask
    x: Floats
    errors: Floats
    seeds: Floats


@np.errstate(all="ignore")
def cross(surface: Surface, cells: Indices, rivals: Indices) -> Crossings:
    """Cut the edges where `cells` (k, m) tie, and that end at the cells `rivals` (k, 2)."""
    flats = Flats(surface, cells, np.where(rivals == INFINITE, cells[:, :1], rivals))
    every = np.arange(len(cells))
    seeds, least = descend(flats)
    noise = flats.doubts(every, seeds)[2]
    touching = (np.abs(least) <= noise) & (flats.rows[:, -2] > 0)
    through = (least < 0) & ~touching
    x, kinds = (
        np.stack([seeds, seeds], axis=1),
        np.where(touching, ROOT, NONE).repeat(2).reshape(-1, 2),
    )

    fans, which = Fans(flats, seeds), np.flatnonzero(through).repeat(2)
    # Edges that a triangulation repeats must number their roots alike.
    forward = np.sign(fans.axes[which[::2], 0] @ np.exp(np.sqrt(np.arange(x.shape[2]))))
    ends, found = fans.shoot(which, fans.aim(which, (forward[:, None] * [-1, 1]).reshape(-1, 1)))
    x[through] = ends.reshape(-1, 2, x.shape[2])
    kinds[through] = fans.endings(which, ends, found).reshape(-1, 2)

    parts = [_judge(flats, x[:, root], kinds[:, root], touching) for root in range(2)]
    signs, errors = (np.stack(part, axis=1) for part in zip(*parts, strict=True))
    signs = np.where(rivals[:, None] == INFINITE, 1, signs)
    least_sign = np.minimum(signs[..., 0], signs[..., 1])
    kinds[~(least_sign >= 0)] = NONE
    above = through & (np.maximum(signs[:, 0], signs[:, 1]) > 0).all(axis=1)
    leaves = np.where(above[:, None], least_sign > 0, signs.sum(axis=2) > 0)
    below = ((kinds != NONE) & leaves).any(axis=1)
    return Crossings(above, below, kinds, touching, signs == 0, x, errors, seeds)


def _judge(flats: Flats, x: Floats, kinds: Indices, touching: Mask) -> tuple[Any, Floats]:
    """The sign (k, 2) of each rival's excess cost at one root of each line, and the root's errors.

    Where a line has no root, the sign is that at the point where it leaves the domain.
    """
    terms, slips, noise = flats.doubts(np.arange(len(x)), x)
    axis = flats.axes[:, 0]
    along = np.where(touching, 2.0**-22, noise / np.abs(dot(gradient(flats.rows, terms), axis)))
    errors = slips + np.abs(axis) * np.where(kinds == ROOT, along, 0)[:, None]
    upright, signs = flats.rows[:, -2] == 0, []
    for end in range(2):
        rows, bounds = flats.leads[:, end], flats.lead_errors[:, end]
        lead, margin = value(rows, terms), doubt(rows, bounds, terms, errors)
        # On the line itself the excess is affine, which tells more beside the domain's edge.
        flat, flat_bounds = flats.flattened(rows, bounds)
        flat_lead, flat_margin = value(flat, terms), doubt(flat, flat_bounds, terms, errors)
        better = ~upright & ((kinds != ROOT) | ~(margin < flat_margin))
        lead, margin = np.where(better, flat_lead, lead), np.where(better, flat_margin, margin)
        sign = np.where(np.abs(lead) <= margin, 0, np.sign(lead))
        # An upright line has one root, and then rises for ever above it.
        signs.append(np.where(upright & (kinds != ROOT), np.sign(rows[:, -2]), sign))
    return np.column_stack(signs), errors
