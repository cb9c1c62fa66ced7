"""Cells as convex polytopes, in any dimension, in the coordinates where they are straight."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.diagrams import domain
from dualflat.polyhedral.hull import Polyhedron, hull_volume
from dualflat.polyhedral.hull.lift import Floats, Mask
from dualflat.runtime.errors import InputError, one_per_row, whole_number
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks
from dualflat.spaces.numeric.arithmetic import to_balls

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram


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
    cell, bits = _checked(diagram, cell), diagram.lift.bits
    cuts, (ids, corners) = _walls(diagram, box), diagram.envelope.cells
    own = np.flatnonzero(ids == cell)
    part = _clipped(diagram, corners[own], [cuts])[0] if len(own) and len(cuts) else None
    if part is None:
        return np.empty((0, diagram.envelope.dim))
    with precision(bits):
        points = np.array(part.generators) @ diagram.frame.homogeneous(bits)[1].T
    points = np.where(points != 0, points, 0).astype(float)[:, :-1]
    return points[np.lexsort(points.T[::-1])]


def volumes(diagram: Diagram, box: ArrayLike) -> Floats:
    """Floats measure the cells that lie well inside the box; the rest are clipped in balls."""
    envelope, bits = diagram.envelope, diagram.lift.bits
    cuts, (ids, corners) = _walls(diagram, box), envelope.cells
    found = np.zeros(len(diagram.lift))
    if not len(cuts):
        return found
    touching, sharp, absent = _plain_cases(diagram, corners, cuts.astype(float))
    whole = sharp & ~touching.any(axis=1)
    with progress("Measuring cells", int((~absent).sum()), unit=" cells") as bar:
        for face in np.flatnonzero(whole):
            own = corners.indices[corners.indptr[face] : corners.indptr[face + 1]]
            found[ids[face]] = hull_volume(envelope.corners[own, :-1])
            bar.update()
        rest = np.flatnonzero(~whole & ~absent)
        for block in blocks(len(rest), 512):
            parts = _clipped(
                diagram, corners[rest[block]], [cuts[m] for m in touching[rest[block]]]
            )
            with precision(bits):
                found[ids[rest[block]]] = [_volume(part) for part in parts]
            bar.update(len(parts))
    return found * abs(np.linalg.det(diagram.frame.homogeneous(bits)[1].astype(float)[:-1, :-1]))


def _checked(diagram: Diagram, cell: int) -> int:
    if diagram.envelope.dim != diagram.sites.space.dim:
        raise ValueError("with multiplicative weights the cells are not polytopes: take a slice")
    if whole_number(cell, "cell", 0) >= len(diagram.lift):
        raise InputError("cell", f"must be below {len(diagram.lift)}, but is {cell}")
    return int(cell)


def _walls(diagram: Diagram, box: ArrayLike) -> Any:
    """Rows of balls that are positive on the box within the domain; none if that is empty."""
    _checked(diagram, 0)
    frame, dim, bits = diagram.frame, diagram.envelope.dim, diagram.lift.bits
    low, high = one_per_row(np.ravel(box), 2 * dim, "box").reshape(2, dim)
    if not (low < high).all():
        raise InputError("box", f"needs its {dim} lower bounds first, each below its upper bound")
    rows = np.block([[np.eye(dim), -low[:, None]], [-np.eye(dim), high[:, None]]])
    with precision(bits):
        sides = to_balls(domain.flat_sides(frame.space))
        cuts = np.vstack([to_balls(rows) @ frame.homogeneous(bits)[1], sides])
        if (region := _clip(Polyhedron.whole(dim), cuts)) is None:
            return cuts[:0]
        x: Any = np.array(region.generators)[:, :-1]
        home = frame.space.anchor.balls("eta", bits)
        if not domain.holds(frame, x + (home - x) * 2.0**-40, bits).all():
            raise InputError("box", f"crosses a curved edge of the domain in {frame.straight}")
    return cuts


def _plain_cases(diagram: Diagram, corners: Any, cuts: Floats) -> tuple[Mask, Mask, Mask]:
    """For each cell: the cuts that may touch it, if floats measure it well, if a cut removes it."""
    envelope, count = diagram.envelope, corners.shape[0]
    if envelope.rank < envelope.dim:
        return np.ones((count, len(cuts)), bool), np.zeros(count, bool), np.zeros(count, bool)
    x, errors = envelope.corners, envelope.corner_errors
    with np.errstate(all="ignore"):
        values, slack = x @ cuts.T, (errors + 1e-14 * np.abs(x)) @ np.abs(cuts).T
        own, starts = corners.indices, corners.indptr[:-1]
        sizes = np.maximum.reduceat(x[own], starts) - np.minimum.reduceat(x[own], starts)
        sharp = (np.maximum.reduceat(errors[own], starts) <= 1e-9 * sizes).all(axis=1)
    return corners @ ~(values > slack), sharp, domain.beyond(corners, x, errors, cuts)


def _clipped(diagram: Diagram, corners: Any, cuts: list[Any]) -> list[Polyhedron | None]:
    """Some cells, each clipped by its own cuts."""
    cells = diagram.envelope.polyhedra(np.split(corners.indices, corners.indptr[1:])[:-1])
    with precision(diagram.lift.bits):
        return [_clip(cell, own.tolist()) for cell, own in zip(cells, cuts, strict=True)]


def _clip(polyhedron: Polyhedron, cuts: Any) -> Polyhedron | None:
    for cut in cuts:
        if (part := polyhedron.clip(cut)) is None:
            return None
        polyhedron = part
    return polyhedron


def _volume(part: Polyhedron | None) -> float:
    if part is None:
        return 0.0
    points: Any = np.array(part.generators)[:, :-1]
    return hull_volume((points - points[0]).astype(float))
