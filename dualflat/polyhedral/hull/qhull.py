"""Qhull's lower hull, trusted only after an exact check."""

from __future__ import annotations

import numpy as np

from dualflat.polyhedral.hull.lift import INFINITE, ROUNDING, Floats, Indices, Mask
from dualflat.polyhedral.hull.mesh import Mesh, rough_bends, settle_bends
from dualflat.polyhedral.hull.planes import cache_blocks, certain_signs, planes_through
from dualflat.polyhedral.hull.predicates import Table

# No merging of facets and no check by Qhull itself: both are done exactly, afterwards.
_OPTIONS = "Q0 Q5 Pp"


def qhull_mesh(values: Floats) -> Mesh | None:
    """Qhull's answer, unchecked and not oriented, or None if it gives up."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        with np.errstate(all="raise", under="ignore"):
            points = _bounded(values)
        # Q7 works depth first. That keeps to the cache, but makes more facets in more dimensions.
        deep = values.shape[1] <= 4 and len(values) > 10_000
        hull = ConvexHull(points, qhull_options=_OPTIONS + " Q7" * deep)
    except (QhullError, FloatingPointError, np.linalg.LinAlgError):
        return None
    # With vertices in order, INFINITE comes first and a ridge reads the same from both sides.
    packed = hull.simplices.astype(np.int64) - 1 << 32 | hull.neighbors
    packed.sort(axis=1)
    return Mesh((packed >> 32).astype(np.int32), packed.astype(np.int32))


def checked_qhull(table: Table) -> tuple[Mesh, Mask] | None:
    """Qhull's answer and its flat ridges, if it is exactly the lower hull of its own vertices.

    A closed surface is convex if it is consistently oriented, is convex at every ridge, and covers
    some point once.
    """
    mesh = qhull_mesh(table.values)
    if mesh is None or mesh.adjacent.min() < 0:
        return None
    vertical = mesh.simplices[:, 0] == INFINITE
    if not vertical.any() or vertical[mesh.adjacent[vertical, 0]].any():
        return None
    finite = np.flatnonzero(~vertical)
    everyone, signs = np.arange(len(vertical)), np.zeros(len(vertical), np.int8)
    bent, volumes = rough_bends(table, mesh, everyone)
    signs[finite], largest = _orientations(table, mesh.simplices[finite], *volumes[:, finite])
    mirror = _mirror_slots(mesh)
    signs[vertical] = signs[mesh.adjacent[vertical, 0]] * (2 * (mirror[vertical, 0] & 1) - 1)
    opposed = 2 * ((mirror + np.arange(table.width, dtype=np.int8)) % 2) - 1
    if not (signs[:, None] * signs[mesh.adjacent] == opposed).all():
        return None
    bent *= np.where(mesh.adjacent > everyone[:, None], signs[:, None], np.int8(1))
    mesh.reverse(np.flatnonzero(signs < 0), bent)
    settle_bends(table, mesh, everyone, bent)
    if (bent < 0).any() or not _covered_once(table, mesh.simplices[finite], largest):
        return None
    return mesh, bent == 0


def hull_volume(points: Floats) -> float:
    """The volume of the convex hull of (n, d) points, which is 0 if they are flat."""
    from scipy.spatial import ConvexHull, QhullError

    if points.shape[1] == 1:
        return float(np.ptp(points))
    rounded, stretch = np.linalg.qr(points - points.mean(axis=0))
    try:
        return float(ConvexHull(rounded).volume * abs(np.prod(np.diag(stretch))))
    except QhullError:
        return 0.0


def _bounded(values: Floats) -> Floats:
    """A well-conditioned projective image of the rows, after a first point for INFINITE."""
    centred = values - values.mean(axis=0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    slopes = np.linalg.qr(centred[:, :-1])[0]
    heights = centred[:, -1] - slopes @ (centred[:, -1] @ slopes)
    heights -= heights.min()
    weights = 1 / (1 + heights / max(heights.max(), ROUNDING))
    points = np.zeros((len(values) + 1, values.shape[1]))
    points[1:, :-1] = slopes * (weights / np.abs(slopes).max())[:, None]
    points[1:, -1] = weights
    return points


def _orientations(
    table: Table, simplices: Indices, volume: Floats, radius: Floats
) -> tuple[Indices, int]:
    """The exact orientations of finite simplices, and which has the largest volume."""
    signs = certain_signs(volume, radius)
    largest = int(np.argmax(np.where(signs == 0, 0, np.abs(volume))))
    signs[signs == 0] = table.signs(simplices[signs == 0])
    return signs, largest


def _mirror_slots(mesh: Mesh) -> Indices:
    """The slot at which each neighbour points back."""
    own = np.arange(len(mesh.adjacent), dtype=np.int32)[:, None]
    mirror = np.zeros(mesh.adjacent.shape, np.int8)
    for slot, column in enumerate(mesh.adjacent.T[1:], 1):
        mirror += np.int8(slot) * (column.take(mesh.adjacent) == own)
    return mirror


def _covered_once(table: Table, simplices: Indices, chosen: int) -> bool:
    """Whether floats prove that no other simplex holds the centroid of the chosen one."""
    corners = table.values[simplices[chosen]]
    doubt = table.errors[simplices[chosen]] + table.width * ROUNDING * np.abs(corners)
    values = np.vstack([table.values, corners.mean(axis=0)])
    errors = np.vstack([table.errors, doubt.max(axis=0)])
    others = np.delete(simplices, chosen, axis=0)
    for side in certain_signs(values - values[-1], errors + errors[-1]).T[:-1]:
        others = others[np.abs(side[others] @ np.ones(table.width, np.int8)) < table.width]
    # A simplex misses the centroid if putting it in place of some vertex turns the simplex over.
    for slot in range(table.width):
        if not len(others):
            break
        trials = others.copy()
        trials[:, slot] = len(table)
        parts = (trials[block] for block in cache_blocks(*trials.shape))
        signs = [certain_signs(*planes_through(values, errors, part).volumes) for part in parts]
        others = others[np.concatenate(signs) >= 0]
    return not len(others)
