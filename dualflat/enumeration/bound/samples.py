"""Random, convex and grid points in any space, as short decimals in η.

Short decimals count exactly, so a grid stays a grid, and every count has a rational lift.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.spaces import Points, Space

LAYOUTS = ("random", "convex", "grid")

# Fine enough that three random points are rarely collinear.
_RANDOM_STEPS = 10**6


def sample(space: Space, layout: str, count: int, seed: Any) -> Points:
    """Points around the space's anchor. The first n of them have the same layout for any n."""
    if layout == "random":
        draws = np.random.default_rng(seed).integers(_RANDOM_STEPS, size=(2 * count, space.dim))
        lattice = np.array(list(dict.fromkeys(map(tuple, draws.tolist())))[:count])
    elif layout == "convex":
        curve = [[math.comb(t, power + 1) for power in range(space.dim)] for t in range(count)]
        lattice = np.array(curve, dtype=float)
    else:
        lattice = np.array(list(itertools.islice(_growing_cubes(space.dim), count)))
    widths = 2 * np.sqrt(np.diagonal(space.anchor.metric))
    # The anchor is inside the domain, so a small enough box around it is too.
    while not space.contains(eta := _placed(lattice, space.anchor.eta, widths), "eta").all():
        widths = widths / 2
    return space.points(eta, "eta")


def _growing_cubes(dim: int) -> Iterator[tuple[int, ...]]:
    for side in itertools.count():
        yield from (row for row in itertools.product(range(side + 1), repeat=dim) if side in row)


def _placed(lattice: NDArray[Any], centre: NDArray[Any], widths: NDArray[Any]) -> NDArray[Any]:
    """The lattice in a box, with a step of one significant digit on each axis."""
    spans = np.maximum(lattice.max(axis=0), 1)
    exponents = np.floor(np.log10(widths / spans)).astype(int)
    steps = np.maximum(np.floor(widths / spans / 10.0**exponents), 1)
    digits = np.rint(centre / 10.0**exponents - steps * spans / 2) + steps * lattice
    return np.vectorize(lambda whole, exponent: float(f"{whole:.0f}e{exponent}"))(digits, exponents)
