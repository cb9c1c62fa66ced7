"""Many bracketed roots at once, by Chandrupatla's method.

SciPy's ``find_root`` does the same, but its bookkeeping alone takes over 2 ms a call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.spaces.points import Array

_TOLERANCE = 1e-13
_MOST_STEPS = 200


@np.errstate(all="ignore")
def roots(function: Callable[[Array, Any], Array], first: Any, second: Any) -> Array:
    """The roots of ``function(x, rows)`` between two pairs (x, value) of opposite signs."""
    a, fa, b, fb = np.broadcast_arrays(*first, *second)
    found, rows = np.empty(len(fa)), np.arange(len(fa))
    share = np.clip(fa / (fa - fb), 0.1, 0.9)
    for _ in range(_MOST_STEPS):
        if not rows.size:
            break
        x = a + share * (b - a)
        fx = function(x, rows)
        # The root now lies between a and b. The point c has just left the bracket.
        c, fc, b, fb = np.where((fx > 0) == (fa > 0), [a, fa, b, fb], [b, fb, a, fa])
        a, fa = x, fx
        place, rise = (a - b) / (c - b), (fa - fb) / (fc - fb)
        smooth = (rise * rise < place) & ((1 - rise) ** 2 < 1 - place)
        inverse_quadratic = fa / (fb - fc) * (fc / (fb - fa) - (c - a) / (b - a) * fb / (fc - fa))
        share, least = np.where(smooth, inverse_quadratic, 0.5), _TOLERANCE * np.abs(a / (b - a))
        found[rows] = a
        if not (going := (share > least) & (fa != 0)).all():
            rows, a, fa, b, fb, share = (v[going] for v in (rows, a, fa, b, fb, share))
    return found
