"""Find a point of each flat where its convex function g is negative."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams.brackets import last_good, lowest
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.diagrams.weighted.gaps import dot
from dualflat.polyhedral.hull.lift import Floats, Indices

_SHARES = np.r_[0, 4.0 ** np.arange(-10, 0), 1 - 4.0 ** -np.array([0.5, 1, 2, 3, 5, 7, 10]), 1]
_DESCENTS = 24


@np.errstate(all="ignore")
def descend(flats: Flats) -> tuple[Floats, Floats]:
    """On each flat, a nearby point where g is well below zero, or else its least; and g there.

    g is NaN where a flat misses the domain.
    """
    x, active = flats.feet.copy(), np.arange(len(flats.feet))
    g, depths = flats.values(active, x)
    enough = -flats.sizes / 16
    if flats.axes.shape[1] == x.shape[1] and len(rows := active[g >= enough]):
        x[rows] = _toward_centre(flats, rows, enough[rows])
        g[rows], depths[rows] = flats.values(rows, x[rows])
    for _ in range(_DESCENTS):
        active = active[~(g[active] < enough[active])]
        if not len(active):
            break
        start, step = x[active], _downhill(flats, active, x[active])
        t = lowest(_along(flats, active, start, step), enough[active])
        x[active] = start + t[:, None] * step
        before, shallower = g[active], depths[active]
        g[active], depths[active] = flats.values(active, x[active])
        deeper = np.isnan(before) & (depths[active] > shallower + np.abs(shallower) / 64)
        active = active[deeper | (g[active] < before - np.abs(before) / 64)]
    return x, g


def _toward_centre(flats: Flats, which: Indices, enough: Floats) -> Floats:
    """The first good point on the way, straight in θ, from each foot to Lemma 3's centre.

    g falls all along it. Newton's steps in x would crawl along a curved edge of the domain.
    """
    space, feet = flats.charts.space, flats.feet[which]
    start = space.convert(feet, "eta", "theta")
    bend = np.maximum(flats.rows[which, -2], 2.0**-20 * flats.charts.rows[which, 0, -2])
    way = -flats.slopes(which, feet)[1] / bend[:, None]
    out = np.flatnonzero(~space.contains(start + way, "theta"))
    way[out] *= last_good(
        lambda rows, t: space.contains(start[out[rows]] + t[:, None] * way[out[rows]], "theta"),
        np.zeros(len(out)),
        np.ones(len(out)),
        48,
    )[0][:, None]
    x = space.convert(start[:, None] + _SHARES[:, None] * way[:, None], "theta", "eta")
    x[:, 0] = feet
    g = flats.values(which.repeat(len(_SHARES)), x.reshape(-1, feet.shape[1]))[0]
    g = np.where(np.isnan(g), np.inf, g).reshape(x.shape[:2])
    return x[np.arange(len(x)), np.where(g < enough[:, None], -np.inf, g).argmin(axis=1)]


def _along(flats: Flats, which: Indices, start: Floats, step: Floats) -> Any:
    return lambda rows, t: flats.values(which[rows], start[rows] + t[:, None] * step[rows])


def _downhill(flats: Flats, which: Indices, x: Floats) -> Floats:
    """Newton's direction within each flat; from outside the domain, the way into it."""
    axes = flats.axes[which]
    g, slopes = flats.slopes(which, x)
    if (outside := np.isnan(g)).any():
        margins, _, normals = flats.charts.space.trace(
            x[outside], "eta", ("domain",), jacobian=True
        )[0]
        if margins.shape[1]:
            slopes[outside] = -normals[
                np.arange(len(margins)), np.nan_to_num(margins).argmin(axis=1)
            ]
    round_axes = orthonormal(axes, np.where(outside[:, None, None], np.nan, flats.charts.metric(x)))
    rates = dot(round_axes, slopes[:, None])
    steepness = np.sqrt(dot(rates, rates))
    length = np.where(
        outside, 1, np.minimum(steepness / flats.rows[which, -2], 2 * abs(g) / steepness)
    )
    step = -np.einsum("kq,kqd->kd", rates, round_axes) * (length / steepness)[:, None]
    return np.where(np.isfinite(step), step, axes[:, 0])
