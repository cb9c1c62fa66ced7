"""From edges, straight or curved, to polygonal chains that divide a window."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.sampling import Chords, Focus, sample, untangle
from dualflat.diagrams.planar.tips import afloat, onward
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.tables import joined, picked, spans, spread
from dualflat.polyhedral.hull.lift import Floats, Indices, Mask

LOOSE = -1  # As a vertex.
NOBODY = -1  # As a cell.


class Edges(NamedTuple):
    """The edges of a planar diagram.

    Attributes
    ----------
    sides : (e, 2) array
        The cells on the left and on the right, in x.
    ends : (e, 2) array
        The vertex at the start and at the end, or LOOSE.
    vertices : (v, 2) array
        In y.
    straight : (e,) array of bool
        Which edges are straight in y.
    curves : callable
        Gives `Curves` for some of the edges. Their ``nodes()`` are parameters from end to end.
    """

    sides: Indices
    ends: Indices
    vertices: Floats
    straight: Mask
    curves: Callable[[Indices], Any]


class Chains(NamedTuple):
    """Chain i goes from ``points[ends[i, 0]]`` through ``counts[i]`` points to ``ends[i, 1]``.

    Those inner points begin at ``points[firsts[i]]``. `sides` are the left and right cells, in y.
    """

    points: Floats
    sides: Indices
    ends: Indices
    firsts: Indices
    counts: Indices

    def pick(self, which: Any) -> Chains:
        """Some of the chains."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return Chains(self.points, *(part.take(rows, axis=0) for part in self[1:]))

    def paths(self) -> tuple[Indices, Indices, Indices]:
        """Every point of every chain: its index, its chain, and its place in that."""
        owners, places = spread(self.counts + 2)
        indices, lasts = self.firsts.take(owners) + places - 1, np.cumsum(self.counts + 2) - 1
        indices[lasts - self.counts - 1], indices[lasts] = self.ends.T
        return indices, owners, places


class _Runs(NamedTuple):
    """Segments y (k, 2, 2) of curves in order. The `linked` ones follow on from the last."""

    arcs: Indices
    y: Floats
    names: Indices  # (k, 2): the vertices at their ends, or LOOSE
    linked: Mask


def chains(edges: Edges, lens: Lens, window: Window) -> Chains:
    """Chains for the edges in sight. Those that are single segments come first."""
    plain, sampled = _kinds(edges, window)
    sides, ends = (array.compress(plain, axis=0) for array in edges[:2])
    none = np.zeros(len(ends), np.intp)
    found = Chains(edges.vertices, sides[:, :: -1 if lens.mirrored else 1], ends, none, none)
    return _add_sampled(found, edges, np.flatnonzero(sampled), lens, window)


def refined(
    found: Chains, edges: Edges, cells: Mask, share: float, lens: Lens, window: Window
) -> Chains:
    """The same, with the curves of some cells drawn again to a `share` of their own size."""
    plain, sampled = _kinds(edges, window)
    chosen = np.flatnonzero(cells[edges.sides].any(axis=1) & sampled)
    focus = Focus(lens.homes(edges.sides[chosen]), share)
    kept = ~cells[found.sides].any(axis=1) | (np.arange(len(found.sides)) < plain.sum())
    return _add_sampled(found.pick(kept), edges, chosen, lens, window, focus)


def _kinds(edges: Edges, window: Window) -> tuple[Mask, Mask]:
    """The edges that are a segment between their vertices, and those that need sampling."""
    (tails, heads), near = edges.ends.T, window.is_near(edges.vertices, edges.ends)
    plain = edges.straight & near[:, 0] & near[:, 1]
    present = (tails != heads) | (tails == LOOSE) | ~edges.straight
    return present & plain, present & ~plain


def _add_sampled(
    found: Chains,
    edges: Edges,
    chosen: Indices,
    lens: Lens,
    window: Window,
    focus: Focus | None = None,
) -> Chains:
    if not len(chosen):
        return found
    runs = _sampled(edges, chosen, lens, window, focus)
    sides = edges.sides[chosen, :: -1 if lens.mirrored else 1]
    if not window.periods.any():
        return _extended(found, runs, sides, window)
    found = _extended(found, _unrolled(runs, window), sides, window)
    places = found.points.view(complex)[found.ends.ravel(), 0]  # Copies meet where these do.
    _, firsts, same = np.unique(places, return_index=True, return_inverse=True)
    return found._replace(ends=found.ends.ravel()[firsts][same].reshape(-1, 2))


def _sampled(
    edges: Edges, chosen: Indices, lens: Lens, window: Window, focus: Focus | None
) -> _Runs:
    """The chords of some edges, and a further segment at each loose end."""
    curves, ends, vertices = edges.curves(chosen), edges.ends[chosen], edges.vertices
    arcs, u = curves.nodes()
    limits = spans(arcs, len(ends))
    y, fresh = np.empty((len(u), 2)), np.ones(len(u), bool)
    fresh[limits[ends != LOOSE]] = False
    y[fresh] = curves(arcs[fresh], u[fresh])
    y[limits[ends != LOOSE]] = vertices.take(ends[ends != LOOSE], axis=0)
    chords = sample(curves, Chords.through(arcs, u, y), window, focus)
    chords, landings = afloat(chords if focus is None else untangle(curves, chords, window), window)

    # Each end of a chord is a vertex, a joint with the next chord, or loose.
    arcs, at = chords.arcs, np.where(np.isnan(landings[..., 0]), chords.u, np.nan)
    names = np.where(at == u[limits].take(arcs, axis=0), ends.take(arcs, axis=0), LOOSE)
    joints = np.zeros(names.shape, bool)
    joints[1:, 0] = joints[:-1, 1] = (arcs[1:] == arcs[:-1]) & (at[1:, 0] == at[:-1, 1])
    rows, side = np.nonzero(~joints & (names == LOOSE))
    tips = landings[rows, side]
    if (free := np.isnan(tips[:, 0])).any():
        sites = lens.homes(edges.sides[chosen[arcs[rows[free]]]])
        tips[free] = onward(curves, picked(chords, rows[free]), side[free], sites, lens, window)

    whiskers, joints[rows, side] = chords.y[rows, side, None].repeat(2, axis=1), True
    whiskers[np.arange(len(rows)), side] = tips
    added = _Runs(arcs[rows], whiskers, np.full((len(rows), 2), LOOSE), side == 1)
    runs = joined([_Runs(arcs, chords.y, names, joints[:, 0]), added])
    places = np.append(2 * np.arange(len(arcs)), 2 * rows + 2 * side - 1)
    return picked(runs, places.argsort(kind="stable"))


def _unrolled(runs: _Runs, window: Window) -> _Runs:
    """A copy of the segments for each turn of an angle that the window shows."""
    first, last = window.turns(np.array([window.low, window.high])).sum(axis=1)
    turns = np.arange(first - 1, last + 2)[:, None, None, None]
    jumps = window.turns(runs.y - runs.y[:, :1])
    y = (runs.y + (turns - jumps) * window.periods).reshape(-1, 2, 2)
    linked = np.tile(runs.linked & ~np.roll(jumps.any(axis=(1, 2)), 1), len(turns))
    return _Runs(np.tile(runs.arcs, len(turns)), y, np.full((len(y), 2), LOOSE), linked)


def _extended(found: Chains, runs: _Runs, sides: Indices, window: Window) -> Chains:
    """The chains with one more for each run in sight. `sides` are those of the curves."""
    seen = window.sides(runs.y[:, 0]) & window.sides(runs.y[:, 1]) == 0
    runs = runs._replace(linked=runs.linked & np.roll(seen, 1))
    arcs, y, names, linked = picked(runs, seen)
    starts = np.flatnonzero(~linked)
    stops = np.append(starts[1:], len(linked))[: len(starts)] - 1
    ends = np.column_stack([names[starts, 0], names[stops, 1]])
    places = len(found.points) + np.column_stack([starts, len(linked) + np.arange(len(stops))])
    added = Chains(
        np.concatenate([y[:, 0], y[stops, 1]]),
        sides.take(arcs[starts], axis=0),
        np.where(ends == LOOSE, places, ends),
        places[:, 0] + 1,
        stops - starts,
    )
    return joined([found, added])
