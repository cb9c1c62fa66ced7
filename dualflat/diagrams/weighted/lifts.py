"""The costs of weighted sites as affine functions of (x, z), to be read at z = φ(x)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull import Lift
from dualflat.polyhedral.hull.fine import Fine
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.errors import InputError
from dualflat.runtime.rationals import precision
from dualflat.spaces.numeric.arithmetic import to_balls


def weighted_lift(frame: Frame, weights: Floats, shifts: Floats) -> Lift:
    """Rows (wθ, −w, wψ + a), for multiplicative `weights` w and additive `shifts` a."""
    plain = frame.functions()
    with np.errstate(over="ignore"):
        values = _weighted(plain.values, weights, shifts)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        row = int(finite.argmin())
        raise InputError("multiplicative", "overflows: rescale the weights", row)
    errors = _weighted(plain.errors + ROUNDING * np.abs(plain.values), weights, 0)
    errors[:, -2], errors[:, -1] = 0, errors[:, -1] + ROUNDING * np.abs(values[:, -1])
    keys = np.column_stack([frame.sites.values, weights, shifts])
    balls = partial(_weighted_balls, plain, weights, shifts)
    fine = plain.fine and partial(_weighted_fine, plain.fine, weights, shifts)
    lift = Lift(values, errors, balls, keys, fine=fine)
    lift.allow_for(shifts)
    return lift


def _weighted(rows: Any, weights: Any, shifts: Any) -> Any:
    return np.column_stack(
        [rows[:, :-1] * weights[:, None], -weights, rows[:, -1] * weights + shifts]
    )


def _weighted_balls(plain: Lift, weights: Floats, shifts: Floats, rows: Indices, bits: int) -> Any:
    table = plain.balls(rows, bits)
    with precision(bits):
        return _weighted(table, to_balls(weights[rows]), to_balls(shifts[rows]))


def _weighted_fine(plain: Any, weights: Floats, shifts: Floats, rows: Indices) -> list[Fine]:
    (*slopes, height), w = plain(rows), Fine.of(weights[rows])
    return [*(w * slope for slope in slopes), -w, w * height + Fine.of(shifts[rows])]
