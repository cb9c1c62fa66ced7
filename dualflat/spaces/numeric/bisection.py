"""Bisection over the list of all floats, which ends at two neighbours in 64 steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def first_float(is_past: Callable[[Any], Any], start: Any, stop: Any) -> Any:
    """The first floats on the way from `start` to `stop`, up or down, that pass a monotone test."""
    near, far = (_ranks(np.array(x, float).view(np.int64)) for x in (start, stop))
    for _ in range(64):
        middle = (near >> 1) + (far >> 1) + (near & far & 1)
        past = is_past(_ranks(middle).view(float))
        near, far = np.where(past, near, middle), np.where(past, middle, far)
    return _ranks(far).view(float)


def _ranks(bits: Any) -> Any:
    """The ranks of floats, counted from zero; or of such ranks, the floats' bits."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
