"""Colours that colour-blind readers can tell apart, and their assignment to cells."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv, to_rgba_array
from numpy.typing import ArrayLike, NDArray

from dualflat.runtime.errors import InputError

# Light enough for black labels. Any two are at least 15 CIELAB units apart, also under simulated
# protanopia, deuteranopia and tritanopia. Six colours serve any planar graph.
FILLS = to_rgba_array(["#8eb0e6", "#f4a581", "#f4e78e", "#6cc5a7", "#e4b7da", "#c8f4e6"])
# Stronger colours of the same hues, for marks and lines.
INKS = to_rgba_array(["#2456a6", "#c4451c", "#b58900", "#0b6e54", "#b8447a", "#2a9cc0"])
# Shapes tell classes apart in black and white too.
MARKERS = "os^Dvp"
INK = "#1f2430"
KIND_INKS = {"dual": INKS[0], "primal": INKS[1]}


def fills(numbers: ArrayLike) -> NDArray[np.float64]:
    """The RGBA fill of each colour number. Past the palette come darker rounds of it."""
    rounds, index = np.divmod(numbers, len(FILLS))
    colors = FILLS[index].copy()
    colors[..., :3] *= (0.4 + 0.6 * 0.6**rounds)[..., None]
    return colors


def inks(numbers: ArrayLike) -> NDArray[np.float64]:
    """The RGBA line colour that goes with each fill."""
    return INKS[np.remainder(numbers, len(INKS))]


def paler(colors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fills for cells that have points of their own on them."""
    return 1 - 0.55 * (1 - colors)


def darker(colors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Stronger RGBA colours of the same hues, for the marks and lines that go with light fills."""
    hsv = rgb_to_hsv(colors[:, :3])
    hsv[:, 1], hsv[:, 2] = np.sqrt(hsv[:, 1]) * 1.15, hsv[:, 2] * 0.76
    return np.column_stack([hsv_to_rgb(hsv.clip(0, 1)), colors[:, 3]])


def given_colors(colors: Any, count: int) -> NDArray[np.float64]:
    """A user's one colour, or one a cell, as (count, 4) RGBA."""
    try:
        rgba = to_rgba_array(colors)
    except (TypeError, ValueError) as error:
        raise InputError("colors", str(error)) from None
    if len(rgba) not in (1, count):
        raise InputError("colors", f"needs 1 colour or {count}, one a cell, but has {len(rgba)}")
    return np.broadcast_to(rgba, (count, 4))


def color_numbers(
    neighbors: NDArray[np.integer], count: int, wanted: ArrayLike | None = None
) -> NDArray[np.intp]:
    """Colour a graph so that the ends of each pair in `neighbors` differ.

    A cell gets its `wanted` number unless a neighbour has taken it. By default they go round the
    palette, so that a few cells all differ.
    """
    size = len(FILLS)
    cells, others = np.concatenate([neighbors, neighbors[:, ::-1]]).T
    degrees = np.bincount(cells, minlength=count)
    if wanted is None:  # With too few colours for all, none is spent on an empty cell.
        wanted = (np.arange(count) if count <= size else np.cumsum(degrees > 0) - 1) % size
    wishes = np.asarray(wanted).tolist()
    starts, lists = [0, *degrees.cumsum().tolist()], others[cells.argsort()].tolist()
    numbers = [-1] * count
    for cell in _hardest_first(cells, others, count):
        around = lists[starts[cell] : starts[cell + 1]]
        taken = [numbers[other] for other in around]
        number = wishes[cell]
        if number in taken:
            # Leave the neighbours their own wishes if possible, so that one clash does not spread.
            spare = [(number + step) % size for step in range(size)]
            free = [candidate for candidate in spare if candidate not in taken]
            number = min(free, key=[wishes[other] for other in around].count, default=-1)
            if number < 0:
                number = next(extra for extra in itertools.count(size) if extra not in taken)
        numbers[cell] = number
    return np.array(numbers, dtype=np.intp)


def _hardest_first(cells: Any, others: Any, count: int) -> list[int]:
    """An order in which, if the graph is planar, at most five neighbours precede each cell."""
    left = np.ones(count, dtype=bool)
    order: list[int] = []
    while left.any():
        degrees = np.bincount(cells, left[others], count)
        easy = left & (degrees <= max(len(FILLS) - 1, degrees[left].min()))
        order = np.flatnonzero(easy).tolist() + order
        left &= ~easy
    return order
