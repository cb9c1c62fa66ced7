"""Cells as convex polytopes, in any dimension, in the coordinates where they are straight."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from dualflat.diagrams import domain
from dualflat.polyhedral.hull import Envelope, Lift, Polytopes
from dualflat.polyhedral.hull.lift import Floats
from dualflat.runtime.errors import InputError, one_per_row, whole_number
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks
from dualflat.spaces.numeric.arithmetic import to_balls

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram

_MOST_FACES = 1 << 17  # About so many are measured at a time.


def halfspaces(diagram: Diagram, cell: int) -> tuple[Floats, Floats]:
    """Normals and offsets, by neighbour. An empty cell gets the one inequality 0 ≤ −1."""
    cell, pairs, bits = _checked(diagram, cell), diagram.neighbors, diagram.lift.bits
    if cell not in diagram.interior.cells:
        return np.zeros((1, diagram.envelope.dim)), np.array([-1.0])
    others = np.sort(pairs[(pairs == cell).any(axis=1)].sum(axis=1) - cell)
    rows = diagram.frame.user_functions(diagram.lift.balls(np.r_[cell, others], bits), bits)
    with precision(bits):
        excess = (rows[1:] - rows[0]).astype(float)
    return excess[:, :-1], excess[:, -1]


def cell_vertices(diagram: Diagram, cell: int, box: ArrayLike) -> Floats:
    """The vertices of one cell within the box, in lexicographic order."""
    cells, bits = np.array([_checked(diagram, cell)]), diagram.lift.bits
    cuts, back = _walls(diagram, box)
    with precision(bits):
        points = Polytopes(diagram.envelope, cells, cuts, bits).points() @ back[:-1].T
        points *= 1 + arb(2) ** -100  # Copies of a number halfway between floats round alike.
    return np.unique(np.where(points != 0, points, 0).astype(float), axis=0)


def volumes(diagram: Diagram, box: ArrayLike) -> Floats:
    """Floats measure the cells that they can, and balls the rest."""
    envelope, lift, (cuts, back) = diagram.envelope, diagram.lift, _walls(diagram, box)
    found, order = np.full(len(lift), np.nan), lift.in_spatial_order(np.arange(len(lift)))
    parts = blocks(len(lift), _MOST_FACES * len(lift) // len(envelope.simplices) >> envelope.dim)
    for part in progress("Measuring cells", iterable=parts) if len(parts) > 1 else parts:
        cells = np.sort(order[part])
        if envelope.rank == envelope.dim:
            found[cells] = Polytopes(envelope, cells, cuts, None).volumes()
        if len(cells := cells[np.isnan(found[cells])]):
            with precision(lift.bits):
                found[cells] = Polytopes(envelope, cells, cuts, lift.bits).volumes()
    return found * abs(np.linalg.det(back.astype(float)[:-1, :-1]))


def _checked(diagram: Diagram, cell: int) -> int:
    if diagram.envelope.dim != diagram.sites.space.dim:
        raise ValueError("with multiplicative weights the cells are not polytopes: take a slice")
    if whole_number(cell, "cell", 0) >= len(diagram.lift):
        raise InputError("cell", f"must be below {len(diagram.lift)}, but is {cell}")
    return int(cell)


def _walls(diagram: Diagram, box: ArrayLike) -> tuple[Any, Any]:
    """Cuts for the box within the domain, and the matrix from (x, 1) to the box's coordinates."""
    _checked(diagram, 0)
    frame, dim, lift, bits = diagram.frame, diagram.envelope.dim, diagram.lift, diagram.lift.bits
    low, high = one_per_row(np.ravel(box), 2 * dim, "box").reshape(2, dim)
    if not (low < high).all():
        raise InputError("box", f"needs its {dim} lower bounds first, each below its upper bound")
    rows = np.block([[np.eye(dim), -low[:, None]], [-np.eye(dim), high[:, None]]])
    (forth, back), sides = frame.homogeneous(bits), domain.flat_sides(frame.space)
    with precision(bits):
        # A side that only touches the box would leave floats in doubt.
        reach = sides @ forth
        least = np.where(reach[:, :-1] > 0, low, high) * reach[:, :-1]
        cuts = np.vstack([rows @ back, to_balls(sides[least.sum(axis=1) + reach[:, -1] < 0])])
        if domain.is_curved(frame):
            whole = Envelope(Lift(lift.values[:1], lift.errors[:1], lift.balls))
            whole.lift.bits = bits
            x = Polytopes(whole, np.arange(1), cuts, bits).points()[:, :-1]
            home = frame.space.anchor.balls("eta", bits)
            if not domain.holds(frame, x + (home - x) * 2.0**-40, bits).all():
                raise InputError("box", f"crosses a curved edge of the domain in {frame.straight}")
    return cuts, back
