"""Large working arrays."""

from __future__ import annotations

import contextlib
import math
import mmap
from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks, parallel_for

_LARGE = 3 << 20
_BLOCK = 1 << 15


def scratch(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros whose memory, if large, goes back to the system with them. `malloc` would keep it."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < _LARGE:
        return np.zeros(shape, dtype)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with contextlib.suppress(AttributeError, OSError):  # As NumPy does, where there are any.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(shape)


def gather(source: Any, indices: Any, out: Any = None) -> Any:
    """``source[indices]`` as `scratch`, on several threads if it is large."""
    if len(indices) <= _BLOCK:
        return source.take(indices, axis=0, out=out, mode="wrap")
    if out is None:
        out = scratch((*indices.shape, *source.shape[1:]), source.dtype)
    parallel_for(
        lambda block: source.take(indices[block], axis=0, out=out[block], mode="wrap"),
        blocks(len(indices), _BLOCK),
    )
    return out
