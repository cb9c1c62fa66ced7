"""Generators for three classes, by construction.

Either the three functions tie somewhere in the domain, and generators close around that point will
do. Or one class lies between the other two, and any generator in it has a mirror image in each.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dualflat.enumeration.generators.recentred import is_finite, middles
from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.polyhedral.cones import Labels

# The most steps to a mirror image, and the tolerance at which they end, in floats and in balls.
_MIRRORING = {"f": (40, 1e-5), "O": (120, 1e-40)}


@dataclass(frozen=True)
class Construction:
    """One way to carry the construction out."""

    radius: float  # The distance of the generators from a tie, in the Fisher metric.
    steps: int  # Of Newton's method, around a tie.
    last: bool  # Whether to mirror the last point of the middle class, or the first.

    def __call__(self, scene: Scene, slopes: Floats, heights: Floats, labels: Labels) -> Floats:
        """Generators (labellings, 3, d) that divide the points as these functions do."""
        # With the labellings along the last axis, NumPy's inner loops are long.
        slopes, heights = np.ascontiguousarray(np.moveaxis(slopes, 0, -1)), heights.T.copy()
        normals, offsets = slopes[1:] - slopes[0], heights[1:] - heights[0]
        stretched = scene.metric @ normals
        tie = _combination(stretched, _gram(normals, stretched), offsets)
        tie = scene.theta_at(tie.T).T if scene.space.dim > 1 else np.full_like(tie, np.nan)
        tied, theta = is_finite(tie).all(axis=0), np.empty_like(slopes)
        rows = np.flatnonzero(tied)
        normals, offsets, tie = (part.take(rows, -1) for part in (normals, offsets, tie))
        theta[..., rows] = self._around(scene, normals, offsets, tie)
        rows = np.flatnonzero(~tied)
        slopes, heights = slopes.take(rows, -1), heights.take(rows, -1)
        theta[..., rows] = _mirrored(scene, slopes, heights, labels[rows], self.last)
        return np.ascontiguousarray(np.moveaxis(theta, -1, 0))

    def _around(self, scene: Scene, normals: Floats, offsets: Floats, tie: Floats) -> Floats:
        """Put a small copy of the triangle of slopes with its corners equally far from the tie."""
        hessian = np.ascontiguousarray(scene.jet(tie.T)[2].T)
        gram = _gram(normals, np.einsum("deb,ieb->idb", hessian, normals))
        first = _combination(normals, gram, -np.array([gram[0, 0], gram[1, 1]]) / 2)
        scale = self.radius / np.einsum("db,deb,eb->b", first, hessian, first) ** 0.5
        theta = tie + scale * np.concatenate([first[None], first + normals])
        for _ in range(self.steps):
            theta = middles(theta)
            heights = scene.jet(theta.transpose(0, 2, 1), order=1)[0]
            theta -= _combination(normals, gram, (heights[1:] - heights[0]) / scale - offsets)
        return theta


def _gram(left: Floats, right: Floats) -> Floats:
    return np.einsum("idb,jdb->ijb", left, right)


def _combination(vectors: Floats, gram: Floats, target: Floats) -> Floats:
    """The sum of two vectors with the weights that solve ``gram @ weights == target``."""
    (a, b), (c, d) = gram
    first, second = d * target[0] - b * target[1], a * target[1] - c * target[0]
    return (first * vectors[0] + second * vectors[1]) / (a * d - b * c)


def _mirrored(scene: Scene, slopes: Floats, heights: Floats, labels: Labels, last: bool) -> Floats:
    each, labels = np.arange(len(labels)), labels[:, ::-1] if last else labels
    members = np.array([(labels == label).argmax(axis=1) for label in range(3)])
    members = len(scene.x) - 1 - members if last else members
    # The middle class is the one whose function is lowest at no point.
    values = np.einsum("jdb,dib->jib", slopes, scene.x.T.take(members, axis=1)) - heights[:, None]
    lowest = (values := middles(values)) == values.min(axis=0)
    middle = (~lowest[1].any(axis=0)) + 2 * (lowest[1].any(axis=0) & ~lowest[2].any(axis=0))
    start, others = members[middle, each], (middle + np.array([[1], [2]])) % 3
    normals = slopes[others, :, each] - slopes[middle, :, each]
    offsets = heights[others, each] - heights[middle, each]
    images = _mirror_images(
        scene, np.tile(start, 2), normals.reshape(-1, scene.space.dim), offsets.ravel()
    )
    theta = np.empty_like(slopes)
    theta[middle, :, each], theta[others, :, each] = (
        scene.theta[start],
        images.reshape(normals.shape),
    )
    return theta


def _mirror_images(scene: Scene, start: NDArray[np.intp], normal: Floats, offset: Floats) -> Floats:
    """The generators whose bisectors with the points `start` are ``normal·x == offset``.

    Along θ + s·normal, the slope of the chord of the heights rises with s, from `deficit` below the
    offset. Newton's method, kept in a bracket, finds where it has made that up. It works on the
    inverse of the rise as a function of 1/s, which stays nearly linear close to a pole.
    """
    base, x, hessian = (part.take(start, axis=0) for part in scene.jet(scene.theta))
    theta = scene.theta.take(start, axis=0)
    deficit = offset - np.einsum("bd,bd->b", normal, x)
    step = 2 * deficit / np.einsum("bd,bde,be->b", normal, hessian, normal)
    result, rows = np.full_like(step, np.nan), np.arange(len(step))
    bracket = np.zeros_like(step), np.full_like(step, np.inf)
    state = np.vstack([step, *bracket, base, offset, deficit, theta.T, normal.T])
    steps, tolerance = _MIRRORING[state.dtype.kind]
    for _ in range(steps):
        step, low, high, base, offset, deficit = state[:6]
        origin, direction = state[6:].reshape(2, scene.space.dim, -1)
        height, x, _ = scene.jet((origin + step * direction).T, order=1)
        chord = (height - base) / step
        excess = chord - offset
        rate = np.einsum("db,bd->b", direction, x) - chord
        guess = step / (1 + excess * (excess + deficit) / (deficit * rate))
        result[rows] = guess
        short = excess < 0
        low[:], high[:] = np.where(short, step, low), np.where(short, high, step)
        usable = (low < guess) & (guess < high)
        step[:] = np.where(usable, guess, np.minimum((low + high) / 2, 4 * step))
        going = np.flatnonzero(~(np.abs(excess) < tolerance * deficit))
        state, rows = middles(state.take(going, axis=1)), rows.take(going)
        if not len(rows):
            break
    return theta + result[:, None] * normal
