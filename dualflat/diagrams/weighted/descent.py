"""Find a point of each flat where its convex function g is negative."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.brackets import last_good, lowest
from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.tables import dot
from dualflat.diagrams.weighted.flats import Flats, orthonormal
from dualflat.polyhedral.hull.lift import Floats, Indices

_SHARES = np.r_[0, 4.0 ** np.arange(-10, 0), 1 - 2.0 ** -np.r_[1, 2:44:4], 1]
_STRIDES = 2.0 ** -np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 10])
_DESCENTS = 24
_CRAMPED, _JAMMED = 64, 256  # By how much the margin to the domain's edge has shrunk.


@np.errstate(all="ignore")
def descend(flats: Flats) -> tuple[Floats, Floats]:
    """On each flat, a nearby point where g is well below zero or about its least, and g there.

    g is NaN where a flat misses the domain.
    """
    x, every_row = flats.feet.copy(), np.arange(len(flats.feet))
    g, enough = flats.values(every_row, x)[0], -flats.sizes / 16
    if len(rows := np.flatnonzero(np.isnan(g))):
        x[rows] = _into_domain(flats, rows)
        g[rows] = flats.values(rows, x[rows])[0]
    active = moved = np.flatnonzero(g >= enough)
    starts, whole = x.copy(), flats.axes.shape[1] == x.shape[1]
    if len(active) and whole:
        x[active] = _toward_centre(flats, active, enough[active])
        g[active] = flats.values(active, x[active])[0]
    for _ in range(_DESCENTS):
        if not len(active := active[g[active] >= enough[active]]):
            break
        start, before, (step, gain) = x[active], g[active], _downhill(flats, active, x[active])
        # Where Newton's step would gain little, and is short, g is already about its least.
        kept = ~(gain < np.minimum(np.abs(before), flats.rows[active, -2]) / 256)
        active, start, before, step = (part[kept] for part in (active, start, before, step))
        t = _lowest_along(flats, active, start, step, enough[active])
        x[active], g[active] = _stepped(flats, active, start, t[:, None] * step)
        active = active[g[active] < before - np.abs(before) / 64]
    if len(stuck := moved[g[moved] >= 0]) and whole and stated_sides(flats.charts.space.dual):
        # Where g falls very slowly, the steps above give up long before it is negative.
        _, places, ways, rates = falls(flats, stuck)
        rows = stuck[places]
        far = x[rows] + ways * (2 * (enough - g)[rows] / rates)[:, None]
        kept = (values := flats.values(rows, far)[0]) < 0
        x[rows[kept]], g[rows[kept]] = far[kept], values[kept]
    if len(moved := moved[g[moved] < 0]):
        x[moved], g[moved] = _off_the_edge(flats, moved, starts[moved], x[moved])
    return x, g


def falls(flats: Flats, which: Indices) -> tuple[Floats, Indices, Floats, Floats]:
    """The θ of Lemma 3's centres for flats that fill the space, and where g falls for ever.

    That is along the normal of each side that a centre is beyond. These come as rows of `which`,
    directions, and slopes that g never exceeds.
    """
    charts, bends = flats.charts, flats.rows[which, -2]
    theta = -charts.affine_parts(flats.rows, flats.feet)[0][which] / bends[:, None]
    margins, _, normals = charts.space.trace(theta, "theta", ("domain",), jacobian=True)[0]
    rows, sides = np.nonzero(margins <= 0)
    return theta, rows, -normals[rows, sides], bends[rows] * margins[rows, sides]


def _stepped(flats: Flats, which: Indices, starts: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The points after some steps, and their g. One that would jam at the edge stops short."""
    g, left = flats.values(which, x := starts + steps)
    if len(rows := np.flatnonzero((g >= 0) & (left < flats.values(which, starts)[1] / _JAMMED))):
        x[rows] -= steps[rows] / 4
        g[rows] = flats.values(which[rows], x[rows])[0]
    return x, g


def _off_the_edge(flats: Flats, which: Indices, starts: Floats, x: Floats) -> tuple[Floats, Floats]:
    """The same points and their g, but part of the way back if they have come to the domain's edge.

    From there a whole bisector would fill a tiny angle. By convexity, half of g's depth is kept.
    """
    (before, room), (g, left) = flats.values(which, starts), flats.values(which, x)
    if len(rows := np.flatnonzero((left < room / _CRAMPED) & (g < before))):
        back = x[rows] + np.minimum(g / (g - before), 1)[rows, None] / 2 * (starts - x)[rows]
        values = flats.values(which[rows], back)[0]
        kept = values < g[rows] / 4
        x[rows[kept]], g[rows[kept]] = back[kept], values[kept]
    return x, g


def _into_domain(flats: Flats, which: Indices) -> Floats:
    """A point of each flat inside the domain, or else its foot.

    From the site, steps head for the flat's nearest point in the Fisher metric, which makes them
    slide along the domain's edge. They dwindle if the flat misses the domain.
    """
    charts, found, rows = flats.charts, flats.feet[which], np.arange(len(which))
    x = charts.bases[which]
    for _ in range(_DESCENTS):
        if not len(rows):
            break
        metric, feet = flats.metric(which[rows], x), flats.feet[which[rows]]
        axes = orthonormal(flats.axes[which[rows]], metric)
        shares = dot(axes, dot(metric, (x - feet)[:, None])[:, None])
        steps = feet + np.einsum("kq,kqd->kd", shares, axes) - x
        trials = x[:, None] + _STRIDES[:, None] * steps[:, None]
        inside = charts.space.contains(
            charts.surface.within_reach(trials.reshape(-1, x.shape[1])), "eta"
        )
        inside = inside.reshape(trials.shape[:2])
        found[rows[inside[:, 0]]] = trials[inside[:, 0], 0]
        going = ~inside[:, 0] & inside[:, -1]
        x = (x + 0.75 * _STRIDES[inside.argmax(axis=1), None] * steps)[going]
        rows = rows[going]
    return found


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


def _lowest_along(flats: Flats, which: Indices, x: Floats, steps: Floats, enough: Floats) -> Floats:
    return lowest(lambda k, t: flats.values(which[k], x[k] + t[:, None] * steps[k]), enough)


def _downhill(flats: Flats, which: Indices, x: Floats) -> tuple[Floats, Floats]:
    """Newton's direction within each flat, and what a full step should take off g."""
    axes, (g, slopes) = flats.axes[which], flats.slopes(which, x)
    round_axes, bends = orthonormal(axes, flats.metric(which, x)), flats.rows[which, -2]
    rates = dot(round_axes, slopes[:, None])
    steepness = np.sqrt(dot(rates, rates))
    length = np.minimum(steepness / bends, 2 * np.maximum(g, flats.sizes[which] / 16) / steepness)
    step = -np.einsum("kq,kqd->kd", rates, round_axes) * (length / steepness)[:, None]
    return np.where(np.isfinite(step), step, axes[:, 0]), steepness**2 / (2 * bends)
