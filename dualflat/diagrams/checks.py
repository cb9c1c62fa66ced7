"""The invariants of a diagram, for the tests and for users alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.diagrams.location import costs
from dualflat.polyhedral.hull import INFINITE, Lift
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, rounded
from dualflat.polyhedral.location import highest
from dualflat.spaces.numeric.arithmetic import to_balls

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram


class InvariantError(AssertionError):
    """A diagram breaks one of its invariants."""


def check(diagram: Diagram, window: Any, coords: str) -> None:
    """Raise `InvariantError` at the first invariant that fails."""
    straight = diagram.envelope.dim == diagram.sites.space.dim
    _neighbours_are_mutual(diagram)
    if diagram.is_plain:
        _sites_lie_in_their_cells(diagram)
    if diagram.envelope.rank:
        _require(diagram.envelope.is_convex(), "the hull of the sites is not convex")
        _balls_are_empty(diagram)
    if straight:
        # Open convex pieces of an open convex set.
        euler = sum((-1) ** k * count for k, count in enumerate(diagram.f_vector[::-1]))
        _require(euler == 1, f"the f-vector {diagram.f_vector} breaks Euler's relation")
    if diagram.sites.space.dim == 2:
        _cells_tile(diagram, window, coords)


def _require(holds: Any, fault: str) -> None:
    """`holds` may have one entry for each of some things, whose number then fills in `fault`."""
    if not np.all(holds):
        raise InvariantError(fault.format(np.argmin(holds)))


def _neighbours_are_mutual(diagram: Diagram) -> None:
    pairs, adjacent = diagram.neighbors, diagram.envelope.adjacent
    keys = pairs[:, 0] * len(diagram.lift) + pairs[:, 1]
    _require(pairs[:, 0] < pairs[:, 1], "neighbors[{}] is not a pair i < j")
    _require(np.diff(keys, prepend=-1) > 0, "neighbors[{}] is repeated or out of order")
    if diagram.order == 1:
        _require(~np.isin(pairs, diagram.hidden).any(axis=1), "neighbors[{}] has a hidden site")
    own = np.arange(len(adjacent))[:, None, None]
    returns = (adjacent[adjacent] == own).any(axis=2).all(axis=1)
    _require(returns, "simplex {} is not its neighbour's neighbour")


def _sites_lie_in_their_cells(diagram: Diagram) -> None:
    sites, own = diagram.sites, np.arange(len(diagram.sites))
    hidden = np.isin(own, diagram.hidden)
    _require(np.isin(own, diagram.envelope.hidden) == hidden, "site {} has lost its cell")
    found = diagram.locate(sites)
    _require((found == own) | hidden, "site {} lies outside its cell")
    repeats = (found < own) & (costs(diagram, sites, found) == 0)
    _require(repeats | ~hidden, "site {} is hidden, but repeats no earlier site")


def _balls_are_empty(diagram: Diagram) -> None:
    """Point location, which knows nothing of the hull, finds no better site at any vertex."""
    envelope, lift = diagram.envelope, diagram.lift
    rows = envelope.simplices[envelope.examples]
    x, errors = envelope.rough_corners(envelope.examples)
    vague = np.flatnonzero(~(errors <= 1e-9 * np.abs(x)).all(axis=1))
    x[vague], errors[vague] = rounded(envelope.corner_balls(vague))
    usable = (rows != INFINITE).all(axis=1) & (np.abs(x) < 1e100).all(axis=1)
    x, errors = x[usable, :-1], errors[usable, :-1]
    winners = highest(lift, Lift(x, np.zeros_like(x), lambda chosen, _: to_balls(x[chosen])))
    for own in rows[usable].T:
        lead, slack = _lead(lift, winners, own, x, errors)
        _require(lead <= slack, "the ball of vertex {} of the envelope holds a site")


def _lead(lift: Lift, first: Indices, second: Indices, x: Floats, errors: Floats) -> Any:
    """How much one function exceeds another at each point, and the error of that."""
    change = lift.values[first] - lift.values[second]
    doubt = lift.errors[first] + lift.errors[second] + change.shape[1] * ROUNDING * np.abs(change)
    slack = (np.abs(change[:, :-1]) * errors + doubt[:, :-1] * (np.abs(x) + errors)).sum(axis=1)
    return (change[:, :-1] * x).sum(axis=1) - change[:, -1], slack + doubt[:, -1]


def _cells_tile(diagram: Diagram, window: Any, coords: str) -> None:
    import shapely

    from dualflat.diagrams.build import voronoi

    cells = diagram.cells(window, coords)
    _require(shapely.is_valid(cells), "cell {} is not a valid polygon")
    filled = cells[~shapely.is_empty(cells)]
    if not len(filled):
        return
    _require(shapely.coverage_is_valid(filled), "the cells overlap, or their edges differ")
    bounds = shapely.total_bounds(filled)
    # One site's cell is all of the window that lies in the domain.
    whole = voronoi(diagram.sites[:1], diagram.kind).cells(
        bounds if window is None else window, coords
    )
    missing = abs(shapely.area(filled).sum() - whole[0].area)
    width, height = np.diff(np.reshape(shapely.bounds(whole[0]), (2, 2)), axis=0)[0]
    _require(missing <= 1e-4 * width * height, "the cells do not fill the window")
