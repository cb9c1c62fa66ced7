"""The exact check of a hull that Qhull proposes.

A closed surface is convex if it is consistently oriented, is convex at every ridge, and covers some
point once. Simplices are columns here, with their vertices in falling order: INFINITE comes last,
and a ridge reads the same from both sides.
"""

from __future__ import annotations

import math

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Indices, Mask
from dualflat.polyhedral.hull.mesh import Mesh, Sketch, Triangulation, bends
from dualflat.polyhedral.hull.planes import (
    MOST_EXPANDED,
    cache_blocks,
    certain_signs,
    cofactors,
    differences,
    normals_to,
)
from dualflat.polyhedral.hull.table import Table


def proved(table: Table, proposal: Mesh) -> Triangulation | None:
    """The proposal, oriented, if it is exactly the lower hull of its own vertices."""
    simplices, adjacent = proposal.simplices.T, proposal.adjacent.T
    vertical = (simplices[-1] == INFINITE).nonzero()[0]
    below = adjacent[-1, vertical]
    if not len(vertical) or (simplices[-1, below] == INFINITE).any():
        return None
    apexes, turns = _apexes(simplices, adjacent)
    sketch, signs, bent = _screen(table, simplices, apexes)
    signs[vertical] = 1
    if len(unsure := (signs == 0).nonzero()[0]):
        signs[unsure] = table.signs(proposal.simplices[unsure])
    signs[vertical] = signs[below] * turns[-1, vertical]
    if not (signs.take(adjacent) * signs == turns).all():
        return None
    bent *= signs
    if (least := bent.min()) < 0:
        return None
    mesh, flat = _oriented(simplices, adjacent, signs), None
    if least == 0:
        unsure = (bent.min(axis=0) == 0).nonzero()[0]
        if (settled := bends(table, mesh, unsure)).min() < 0:
            return None
        which, slots = np.nonzero(settled == 0)
        flat = _on_both_sides(mesh, unsure[which], slots)
    volumes = np.abs(sketch.normals[-1])
    volumes[vertical] = -1
    sketch.normals[:] *= signs
    once = _covered_once(table, simplices, int(volumes.argmax()))
    return Triangulation(mesh, flat, sketch) if once else None


def _apexes(simplices: Indices, adjacent: Indices) -> tuple[Indices, Indices]:
    """Across each side: the new vertex, and 1 or −1 as the neighbour must have the same sign."""
    totals = simplices.sum(axis=0)
    apexes = totals.take(adjacent)
    apexes -= totals
    apexes += simplices
    # The apex takes the slot of the old vertex, and is sorted into place by so many exchanges.
    odd = apexes < simplices
    for row in simplices:
        odd ^= apexes < row
    odd[1::2] ^= True
    return apexes, 2 * odd.view(np.int8) - 1


@np.errstate(all="ignore")
def _screen(table: Table, simplices: Indices, apexes: Indices) -> tuple[Sketch, Indices, Indices]:
    """Rough planes, the signs of the volumes, and the sides of the apexes; 0 where there is doubt.

    One error bound serves all the determinants of a simplex, which leaves few in doubt.
    """
    width, count = simplices.shape
    signs = np.zeros((width + 1, count), np.int8)
    columns = np.subtract(table.values.T, table.values[0, :, None], order="C")
    spans = 2 * np.abs(columns).max(axis=1) + 1e-290
    columns /= spans[:, None]  # Now no difference exceeds 1, and none errs by more than this:
    error = 2 * (table.errors.T.copy().max(axis=1) / spans).max() + (width + 2) * ROUNDING
    sketch = Sketch(np.zeros((width, count)), np.full(count, np.inf), spans)
    for block in cache_blocks(count, width) if width <= MOST_EXPANDED and error < 1e-3 else ():
        points = columns.take(simplices[:, block], axis=1)
        sides = np.subtract(points[:, 1:], points[:, :1]).transpose(1, 0, 2)
        upward = (simplices[-1, block] == INFINITE).nonzero()[0]
        sides[-1, :, upward] = np.arange(width) == width - 1
        normals, size = cofactors(sides), np.abs(sides).max(axis=(0, 1)) + error
        offsets = columns.take(apexes[:, block], axis=1)
        offsets -= points[:, :1]
        found = np.empty((width + 1, len(size)))
        np.einsum("jkm,jm->km", offsets, normals, out=found[:-1])
        found[-1] = normals[-1]
        np.copyto(found[:-1], normals[-1], where=apexes[:, block] == INFINITE)
        # Each of width! terms has `width` factors that err, and only the apex's may exceed `size`.
        bound = math.factorial(width + 1) * error * size ** (width - 2)
        sketch.normals[:, block], sketch.radii[block] = normals, bound / (width + 1)
        signs[:, block] = certain_signs(found, bound)
    return sketch, signs[-1], signs[:-1]


def _oriented(simplices: Indices, adjacent: Indices, signs: Indices) -> Mesh:
    mesh = Mesh(*np.empty((2, *simplices.T.shape), np.int32))
    turned = (signs < 0).view(np.int8)
    for rows, columns in zip(mesh, (simplices, adjacent), strict=True):
        change = (columns[1] - columns[0]) * turned
        np.stack([columns[0] + change, columns[1] - change, *columns[2:]], axis=1, out=rows)
    return mesh


def _on_both_sides(mesh: Mesh, near: Indices, slots: Indices) -> Mask:
    far, marked = mesh.adjacent[near, slots], np.zeros(mesh.adjacent.shape, bool)
    marked[near, slots] = marked[far, (mesh.adjacent[far] == near[:, None]).argmax(axis=1)] = True
    return marked


@np.errstate(all="ignore")
def _covered_once(table: Table, simplices: Indices, chosen: int) -> bool:
    """Whether floats prove that no other finite simplex holds the centroid of the chosen one."""
    width, corners = table.width, simplices[:, chosen]
    units = np.ldexp(1.0, -np.frexp(np.ptp(table.values[corners, :-1], axis=0))[1])
    slopes, errors = table.values[:, :-1] * units, table.errors[:, :-1] * units
    doubt = (errors[corners] + width * ROUNDING * np.abs(slopes[corners])).max(axis=0)
    slopes = np.concatenate([slopes, slopes[corners].sum(axis=0, keepdims=True) / width])
    errors = np.concatenate([errors, doubt[None]])
    # A bit for each side of the centroid on each axis: most simplices lie wholly on some side.
    offsets, reach = (slopes - slopes[-1])[:, :31], 1.001 * (errors + doubt)[:, :31]
    beyond = np.concatenate([offsets > reach, offsets < -reach], axis=1)
    codes = beyond @ (1 << np.arange(beyond.shape[1]))
    near = (np.bitwise_and.reduce(codes.take(simplices)) == 0) & (simplices[-1] != INFINITE)
    near[chosen] = False
    rows = simplices[:, near]
    for block in cache_blocks(rows.shape[1], width):
        centroid = np.full((1, block.stop - block.start), len(table))
        spokes = differences(slopes, errors, np.concatenate([centroid, rows[:, block]]))
        weights = certain_signs(*normals_to(*(part.transpose(1, 0, 2) for part in spokes)))
        if not (weights.min(axis=0) * weights.max(axis=0) < 0).all():  # Barycentric, scaled.
            return False
    return True
