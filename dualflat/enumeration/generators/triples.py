"""Generators for three classes, by construction.

Either the three functions tie somewhere in the domain, and generators close around that point will
do. Or one class lies between the other two, and any generator in it has a mirror image in each.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.polyhedral.cones import Labels

_MIRROR_STEPS, _MIRROR_TOLERANCE = 40, 1e-6


def construct(
    scene: Scene, slopes: Floats, heights: Floats, labels: Labels, radius: float, last: bool
) -> Floats:
    """Generators (labellings, 3, d) whose bisectors divide the points as these functions do.

    `radius` is the distance from the tie, in the Fisher metric. Mirror images start from the first
    point of the middle class, or its `last`.
    """
    # With the labellings along the last axis, NumPy's inner loops are long.
    slopes, heights = np.ascontiguousarray(np.moveaxis(slopes, 0, -1)), heights.T.copy()
    normals, offsets = slopes[1:] - slopes[0], heights[1:] - heights[0]
    stretched = scene.metric @ normals
    tie = _combination(stretched, _gram(normals, stretched), offsets)
    at_tie = scene.theta_at(tie.T).T if scene.space.dim > 1 else np.full_like(tie, np.nan)
    tied = np.isfinite(at_tie).all(axis=0)
    theta = np.empty(slopes.shape)
    rows = np.flatnonzero(tied)
    normals, tie, at_tie = (part.take(rows, -1) for part in (normals, tie, at_tie))
    theta[..., rows] = _around(scene, normals, tie, at_tie, radius)
    rows = np.flatnonzero(~tied)
    members = labels[rows, :: -1 if last else 1]
    theta[..., rows] = _mirrored(
        scene, slopes.take(rows, -1), heights.take(rows, -1), members, last
    )
    return np.ascontiguousarray(np.moveaxis(theta, -1, 0))


def _gram(left: Floats, right: Floats) -> Floats:
    return np.einsum("idb,jdb->ijb", left, right)


def _combination(vectors: Floats, gram: Floats, target: Floats) -> Floats:
    """The sum of two vectors with the weights that solve ``gram @ weights == target``."""
    (a, b), (c, d) = gram
    first, second = d * target[0] - b * target[1], a * target[1] - c * target[0]
    return (first * vectors[0] + second * vectors[1]) / (a * d - b * c)


def _around(scene: Scene, normals: Floats, tie: Floats, at_tie: Floats, radius: float) -> Floats:
    """Put a small copy of the triangle of slopes with its corners equally far from the tie."""
    hessian = np.ascontiguousarray(scene.jet(at_tie.T)[2].T)
    gram = _gram(normals, np.einsum("deb,ieb->idb", hessian, normals))
    lengths = np.array([gram[0, 0], gram[1, 1]])
    first = _combination(normals, gram, -lengths / 2)
    scale = radius / np.sqrt(np.einsum("db,deb,eb->b", first, hessian, first))
    sides = scale * normals
    theta = at_tie + scale * first + np.concatenate([np.zeros_like(sides[:1]), sides])
    # That is right to second order. A step of Newton's method takes out the third.
    heights = scene.jet(theta.transpose(0, 2, 1), order=1)[0]
    excess = heights[1:] - heights[0] - np.einsum("idb,db->ib", sides, tie)
    return theta - _combination(normals, gram, excess / scale)


def _mirrored(scene: Scene, slopes: Floats, heights: Floats, labels: Labels, last: bool) -> Floats:
    each = np.arange(len(labels))
    members = np.array([(labels == label).argmax(axis=1) for label in range(3)])
    members = len(scene.x) - 1 - members if last else members
    # The middle class is the one whose function is lowest at no point.
    values = np.einsum("jdb,dib->jib", slopes, scene.x.T.take(members, axis=1)) - heights[:, None]
    lowest = values == values.min(axis=0)
    middle = (~lowest[1].any(axis=0)) + 2 * (lowest[1].any(axis=0) & ~lowest[2].any(axis=0))
    start = members[middle, each]
    theta = np.empty(slopes.shape)
    theta[middle, :, each] = scene.theta[start]
    for other in ((middle + 1) % 3, (middle + 2) % 3):
        normal = slopes[other, :, each] - slopes[middle, :, each]
        offset = heights[other, each] - heights[middle, each]
        theta[other, :, each] = _mirror_images(scene, start, normal, offset)
    return theta


def _mirror_images(scene: Scene, start: NDArray[np.intp], normal: Floats, offset: Floats) -> Floats:
    """The generators whose bisectors with the points `start` are ``normal·x == offset``.

    Along θ + s·normal, the slope of the chord of the heights rises with s. Newton's method, kept in
    a bracket, finds where it equals the offset.
    """
    base, x, hessian = (part.take(start, axis=0) for part in scene.jet(scene.theta))
    theta = scene.theta.take(start, axis=0)
    deficit = offset - np.einsum("bd,bd->b", normal, x)
    step = 2 * deficit / np.einsum("bd,bde,be->b", normal, hessian, normal)
    result, rows = np.full(len(step), np.nan), np.arange(len(step))
    state = np.vstack(
        [
            step,
            np.zeros_like(step),
            np.full_like(step, np.inf),
            base,
            offset,
            deficit,
            theta.T,
            normal.T,
        ]
    )
    for _ in range(_MIRROR_STEPS):
        step, low, high, base, offset, deficit = state[:6]
        origin, direction = np.split(state[6:], 2)
        height, x, _ = scene.jet((origin + step * direction).T, order=1)
        chord = (height - base) / step
        excess, tangent = chord - offset, np.einsum("db,bd->b", direction, x)
        guess = step * (1 - excess / (tangent - chord))
        done = np.abs(excess) < _MIRROR_TOLERANCE * deficit
        result[rows[done]] = guess[done]
        low[:], high[:] = np.where(excess < 0, step, low), np.where(excess < 0, high, step)
        usable = (low < guess) & (guess < high) & (excess < 4 * deficit)
        step[:] = np.where(usable, guess, np.minimum((low + high) / 2, 4 * step))
        going = np.flatnonzero(~done)
        state, rows = state.take(going, axis=1), rows.take(going)
        if not len(rows):
            break
    return theta + result[:, None] * normal
