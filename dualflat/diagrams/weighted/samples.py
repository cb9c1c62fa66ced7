"""Look in balls at pairs of cells whose bisector keeps too near the domain's edge for floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.surface import SliceSurface, Surface
from dualflat.diagrams.tables import every
from dualflat.diagrams.weighted.gaps import least_blur
from dualflat.polyhedral.hull.lift import Indices, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import to_balls

_HEADINGS = 12  # For each dimension.
_FAR = 2.0**12


@np.errstate(all="ignore")
def are_cramped(surface: Surface, pairs: Indices) -> Mask:
    """Which pairs (k, 2) have a site that floats, on the way from the other, take for the edge."""
    if isinstance(surface, SliceSurface):
        return np.zeros(len(pairs), bool)
    x = surface.sites[pairs.ravel()]
    sizes = np.abs(x).reshape(len(pairs), -1).max(axis=1).repeat(x.shape[1] * 2).reshape(x.shape)
    return ~every(surface.sides(x, least_blur(surface) / 64 * sizes)[0].reshape(pairs.shape))


@np.errstate(all="ignore")
def sampled(surface: Surface, pairs: Indices, rivals: Any) -> list[Mask]:
    """Whether each face shows a point above the surface, and one below; then the rest of its span.

    Of that, the point below comes first. The pairs (k, 2) have the heavier cell first. Points are
    tried at the sites, where its lead is greatest, and far out in θ, at the domain's corners.
    """
    space, frame, bits = surface.space, surface.diagram.frame, surface.bits
    own = frame.queries(frame.sites[pairs.ravel()], phi=True).balls(np.arange(pairs.size), bits)
    with precision(bits):
        heavy, light = surface.balls(pairs.T)
        leads, x = heavy - light, own.reshape(len(pairs), 2, -1)
        if not space._iterates("theta"):
            centre, *sites = (rows[:, :-2] / -rows[:, -2:-1] for rows in (leads, heavy, light))
            near = _lifted(space, np.stack([centre, *(_FAR * site for site in sites)], 1), bits)
            ways = np.random.default_rng(0).normal(size=(_HEADINGS * space.dim, space.dim))
            around = _lifted(space, to_balls(_FAR * ways), bits)
            x = np.hstack([x, near, np.tile(around, (len(x), 1, 1))])
        depths = _values(leads, x)
        x[..., -1] -= depths / leads[:, -2:-1]  # To where the two tie.
        rows, others = rivals.nonzero()
        kept = every(pairs[rows] != others[:, None])
        excess = _values(surface.balls(others[kept]) - heavy[rows[kept]], x[rows[kept]])
    within, beaten = np.ones(depths.shape, bool), np.zeros(depths.shape, bool)
    np.logical_and.at(within, rows[kept], excess < 0)
    np.logical_or.at(beaten, rows[kept], excess > 0)
    up, down = depths > 0, depths < 0
    return [x.any(axis=1) for x in (up & within, down & within, down & beaten, up & beaten)]


def _values(functions: Any, x: Any) -> Any:
    """Those of rows (k, d + 2) of the lift, each at its points (k, m, d + 1)."""
    return (x @ functions[:, :-1, None])[..., 0] - functions[:, -1:]


def _lifted(space: Space, theta: Any, bits: int) -> Any:
    """Rows (η, φ) for balls (..., d), and NaN outside the domain."""
    points = Points(space, theta, "theta")
    rows = np.concatenate([points.balls("eta", bits), points.balls("phi", bits)[..., None]], -1)
    return rows * np.where((points.balls("domain", bits) > 0).all(-1, keepdims=True), 1, np.nan)
