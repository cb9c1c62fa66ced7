"""Cover the line with rays that leave from the landmarks, each on the scale of what it leaves."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.divergences.integration.adaptive import joined
from dualflat.divergences.laws.law import Landmarks, Rows
from dualflat.spaces.points import Array

OCTAVE = np.log(2)
# Rays end 2³²⁰ times further out or in than they start. A cube of that is still a float.
FARTHEST = 320 * OCTAVE
# How near to a rounded edge a ray goes at first, relative to the grain, and how near at most.
NEAREST, VERY_NEAREST = 2.0**-24, 2.0**-48


class Rays(NamedTuple):
    """The points base + offset + rising · eᵘ + falling · e⁻ᵘ for u from 0 to `end`.

    From a peak this is a sinh. Towards an edge only `falling` is there, and the distance shrinks
    geometrically. An `open` ray stops short of its limit, and leaves a tail.
    """

    owner: Rows
    base: Array
    offset: Array
    rising: Array
    falling: Array
    end: Array
    open: Any
    grain: Array

    def take(self, index: Any) -> Rays:
        """Some of the rays."""
        return Rays(*(field[index] for field in self))

    def at(self, lines: Rows, u: Array) -> tuple[Array, Array]:
        """The offsets from `base` at nodes (nodes, n), and abs(dx/du)."""
        growth = np.exp(u)
        out, back = self.rising[lines] * growth, self.falling[lines] / growth
        return (out + back) + self.offset[lines], np.abs(out - back)

    def reaching(self, nearness: float) -> Array:
        """The ends at which rays towards an edge are a power of two, about so many grains, away."""
        start = np.abs(self.falling)
        distance = np.clip(nearness * self.grain, start * np.exp(-FARTHEST), start / 16)
        return np.log(start / np.exp2(np.floor(np.log2(np.maximum(distance, 1e-300)))))


def cover(marks: Landmarks) -> Rays:
    """Rays that cover the line once for each row of landmarks."""
    unit = np.fmax.reduce(marks.scale, axis=1)
    marks = _sorted(_thinned(marks))
    base, offset, scale, grain = marks
    apart, edge = _distances(marks), scale == 0
    # Edges that differ by rounding, such as 0.1 + 0.2 and 0.3, are one edge.
    size = np.abs(base) + np.abs(offset)
    apart[edge[:, None] & edge[..., None] & (apart <= 2.0**-51 * size[:, None])] = 0
    scale = np.fmin.reduce(np.maximum(apart, scale[:, None]), axis=2)
    grain = np.where((apart == 0) & edge[:, None], grain[:, None], 0).max(axis=2)
    gaps = np.pad(np.diagonal(apart, 1, 1, 2), ((0, 0), (1, 1)), constant_values=np.nan)
    halves = np.where(np.isnan(gaps), np.inf, gaps / 2)

    parts = []
    for sign, lengths in ((-1, halves[:, :-1]), (1, halves[:, 1:])):
        owner, column = index = np.nonzero(np.isfinite(offset) & (lengths > 0))
        length, width, zero = lengths[index], scale[index], np.zeros(len(column))
        rays = Rays(
            owner, base[index], offset[index], zero, zero, zero, length == np.inf, grain[index]
        )
        parts += _leaving(rays, sign, length, width, np.where(unit > 0, unit, 1)[owner])
    return joined(parts)


def _leaving(rays: Rays, sign: int, length: Array, width: Array, unit: Array) -> list[Rays]:
    """Rays from peaks, rays towards edges, and rays onward from edges with nothing beyond."""
    end = np.minimum(np.arcsinh(length / width), np.where(rays.open, FARTHEST, np.inf))
    peaks = rays._replace(rising=sign * width / 2, falling=-sign * width / 2, end=end)
    start = sign * np.where(rays.open, unit, length)
    edges = rays._replace(falling=start, open=np.ones(len(start), dtype=bool))
    edges = edges._replace(end=edges.reaching(NEAREST))
    onward = rays._replace(rising=start, end=np.full(len(start), FARTHEST))
    return [peaks.take(width > 0), edges.take(width == 0), onward.take((width == 0) & rays.open)]


def _distances(marks: Landmarks) -> Array:
    """Between all landmarks of a row, shape (n, k, k), and NaN for those that mark nothing."""
    base, offset = marks.base, marks.offset
    apart = np.abs((base[:, None] - base[..., None]) + (offset[:, None] - offset[..., None]))
    return np.where(apart < np.inf, apart, np.nan)


def _thinned(marks: Landmarks) -> Landmarks:
    """Drop the peaks that sit on an edge, or that are much like an earlier one."""
    base, offset, scale, grain = marks
    apart, other = _distances(marks), scale[:, None]
    on_edge = (other == 0) & (
        apart <= np.maximum(256 * NEAREST * grain[:, None], 1e-30 * scale[..., None])
    )
    # Sharing a cell, unlike being near, cannot chain along a row of peaks and drop them all.
    cell = np.floor(((base - base[:, :1]) + offset) / (4 * scale) + 0.5)
    level = np.floor(np.log2(scale / np.fmax.reduce(scale, axis=1, keepdims=True)) / 1.5 - 1e-9)
    alike = (
        (cell[:, None] == cell[..., None])
        & (level[:, None] == level[..., None])
        & (apart < 2 * other)
    )
    alike &= np.tri(scale.shape[1], k=-1, dtype=bool)
    dropped = ((on_edge | alike).any(axis=2) & (scale > 0)) | ~np.isfinite(base + offset + scale)
    return Landmarks(
        base, np.where(dropped, np.nan, offset), np.where(dropped, np.nan, scale), grain
    )


def _sorted(marks: Landmarks) -> Landmarks:
    position = marks.base + marks.offset
    order = np.lexsort(((marks.base - position) + marks.offset, position), axis=1)
    return Landmarks(*(np.take_along_axis(field, order, axis=1) for field in marks))
