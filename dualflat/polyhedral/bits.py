"""Sets as the bits of 64-bit words."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]


def pack(mask: NDArray[np.bool_]) -> Bits:
    """The last axis as bit sets, 64 entries a word."""
    packed = np.zeros((*mask.shape[:-1], -(-mask.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-mask.shape[-1] // 8)] = np.packbits(mask, axis=-1, bitorder="little")
    return packed.view("<u8")


def unpack(bits: Bits, count: int) -> NDArray[np.int8]:
    """The first `count` entries of bit sets, as zeros and ones."""
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=count, bitorder="little").view(np.int8)
