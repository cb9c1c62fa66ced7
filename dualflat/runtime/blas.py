"""Matrix products in pieces that the BLAS keeps on its caller's thread.

On a busy machine, each product that wakes the BLAS's own threads waits milliseconds for them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.runtime.threads import blocks

SMALL_PRODUCT = 1 << 18  # Multiplications. Their operands also stay in the cache.


def small_products(rows: Any, columns: Any) -> Any:
    """``rows @ columns`` for (..., m, d) and (d, n), some columns at a time."""
    table = np.empty((*rows.shape[:-1], columns.shape[1]), columns.dtype)
    for part in blocks(columns.shape[1], max(32, SMALL_PRODUCT // (rows.shape[-2] * len(columns)))):
        np.matmul(rows, columns[:, part], out=table[..., part])
    return table
