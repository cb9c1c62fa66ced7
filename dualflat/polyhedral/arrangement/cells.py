"""From rays to cells, with no arithmetic.

Fixing signs on some hyperplanes leaves a cone, which the rays inside it span. Another hyperplane
cuts that cone exactly when it has one of those rays on each side. Where none does, it is a cell.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualflat.polyhedral.arrangement.search import Indices
from dualflat.polyhedral.bits import Bits
from dualflat.runtime.compiler import choose, kernel
from dualflat.runtime.intrinsics import trailing_zeros

_BLOCK_WORDS = 2**14
_BLOCK_MEMBERS = 2**18


class Cells(NamedTuple):
    """Some cells. Cell i is spanned by the rays ``members[starts[i] : starts[i + 1]]``."""

    positive: Bits
    starts: Indices
    members: Indices


def list_cells(rays: Bits, most: int) -> Iterator[Cells]:
    """The cells that `rays` span, of which there are at most `most`, in lexicographic order."""
    walk = choose(_walk, min(most, 2**40) * 1e-4)
    count, _, width = rays.shape
    order = np.arange(count, dtype=np.int64)
    stack = np.empty((64 * width + 1, 3), np.int64)
    stack[0], height = (count, -1, 0), 1
    while height:
        positive = np.empty((_BLOCK_WORDS // width + 1, width), np.uint64)
        starts = np.zeros(len(positive) + 1, np.int64)
        members = np.empty(_BLOCK_MEMBERS + count, np.int64)
        height, found = walk(rays, order, stack, height, positive, starts, members)
        yield Cells(positive[:found], starts[: found + 1], members[: starts[found]])


@kernel
def _walk(
    rays: Bits,
    order: Indices,
    stack: Indices,
    height: int,
    positive: Bits,
    starts: Indices,
    members: Indices,
) -> tuple[int, int]:
    """Fill the last three arrays. Returns the stack's height and the number of cells.

    A cone's rays are a prefix of `order`. An entry of the stack holds the length of its parent's
    prefix, the hyperplane that cuts the parent, and the side to leave out.
    """
    found = 0
    while height > 0 and found < len(positive) and starts[found] <= _BLOCK_MEMBERS:
        height -= 1
        size, hyperplane, side = stack[height, 0], stack[height, 1], stack[height, 2]
        if hyperplane >= 0:
            size = _leave_out(rays, order, size, hyperplane, side)
        cut = _first_cut(rays, order, size, max(hyperplane, 0) >> 6)
        if cut >= 0:
            for side in range(2):
                stack[height, 0], stack[height, 1], stack[height, 2] = size, cut, side
                height += 1
            continue
        for word in range(rays.shape[2]):
            positive[found, word] = _unions(rays, order, size, word)[1]
        for place in range(size):
            members[starts[found] + place] = order[place]
        starts[found + 1] = starts[found] + size
        found += 1
    return height, found


@kernel(_nrt=False, forceinline=True)
def _leave_out(rays: Bits, order: Indices, size: int, hyperplane: int, side: int) -> int:
    """Move the rays that are not on one side of a hyperplane to the front, and count them."""
    word, bit = hyperplane >> 6, np.uint64(1) << np.uint64(hyperplane & 63)
    kept = 0
    for place in range(size):
        ray = order[place]
        order[place], order[kept] = order[kept], ray
        kept += int(rays[ray, side, word] & bit == 0)
    return kept


@kernel(_nrt=False, forceinline=True)
def _first_cut(rays: Bits, order: Indices, size: int, first_word: int) -> int:
    for word in range(first_word, rays.shape[2]):
        negative, positive = _unions(rays, order, size, word)
        if negative & positive:
            return 64 * word + trailing_zeros(negative & positive)
    return -1


@kernel(_nrt=False, forceinline=True)
def _unions(rays: Bits, order: Indices, size: int, word: int) -> tuple[np.uint64, np.uint64]:
    negative = positive = np.uint64(0)
    for place in range(size):
        negative |= rays[order[place], 0, word]
        positive |= rays[order[place], 1, word]
    return negative, positive
