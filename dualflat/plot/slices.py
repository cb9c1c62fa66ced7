"""A planar slice of a diagram in three or more dimensions."""

from __future__ import annotations

from typing import Any

from dualflat.diagrams.slices import Slice
from dualflat.plot.drawing import Drawing, Target


def draw_slice(
    section: Slice, target: Target, window: Any, labels: Any, colors: Any, style: dict[str, Any]
) -> Drawing:
    raise NotImplementedError
