"""Scales with a few round numbers. Ticks take most of the time of a small figure."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.ticker import Locator, MaxNLocator, ScalarFormatter

_MOST_STEPS = 6


class Ticks(Locator):
    """The ticks of ``MaxNLocator(**params)`` that are in view: by default, at most seven."""

    def __init__(self, **params: Any) -> None:
        self._params: dict[str, Any] = {"steps": [1, 2, 2.5, 5, 10]}
        self.set_params(**params)

    def set_params(self, **params: Any) -> None:
        """Take what ``Axes.locator_params`` passes."""
        self._params |= params
        self._last: tuple[Any, Any] = (None, None)  # A drawing asks for the same ticks three times.

    def __call__(self) -> Any:
        """The ticks within the limits of the axis."""
        axis: Any = self.axis
        room = min(max(axis.get_tick_space(), 1), _MOST_STEPS)
        if (asked := (*sorted(axis.get_view_interval()), room)) != self._last[0]:
            self._last = asked, self.tick_values(*asked)
        return self._last[1].copy()

    def tick_values(self, vmin: float, vmax: float, room: int = _MOST_STEPS) -> Any:
        """The ticks from `vmin` to `vmax`."""
        ticks: Any = MaxNLocator(**{"nbins": room} | self._params).tick_values(vmin, vmax)
        slack = 1e-10 * (vmax - vmin)
        return ticks[(ticks >= vmin - slack) & (ticks <= vmax + slack)]


class Spaced(Locator):
    """Those of some whole numbers whose labels keep clear of each other, from the largest down."""

    def __init__(self, values: set[int]) -> None:
        self.values = sorted(values, reverse=True)

    def __call__(self) -> Any:
        """The ticks for the present length of the axis."""
        axis: Any = self.axis
        scale = axis.get_transform().transform
        (start, end), ticks, edge = sorted(scale(axis.get_view_interval())), [], math.inf
        length = 3 * axis.get_tick_space()  # In units of the type's size.
        for value, place in zip(self.values, scale(self.values), strict=True):
            middle, half = (place - start) / (end - start) * length, 0.32 * len(str(value))
            if start <= place <= end and middle + half < edge:
                ticks.append(value)
                edge = middle - half - 0.6
        return ticks[::-1]


def tidy_scale(axis: Any) -> None:
    """Give an axis `Ticks` unless it has chosen others, and write long ones with a factor."""
    if axis.isDefault_majloc and getattr(axis.get_major_locator(), "_nbins", None) == "auto":
        axis.set_major_locator(Ticks())
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        formatter.set_powerlimits((-3, 5))
        formatter.set_locs(axis.get_majorticklocs())
        if formatter.get_offset():  # Only then are they typeset, which is slow.
            formatter.set_useMathText(True)
