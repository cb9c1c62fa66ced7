"""Take the four counts for growing sets of points, and leave out those that would take too long."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from dualflat.enumeration.paper import IrrationalLift, PaperArrangement, counting_cost
from dualflat.enumeration.partitions import partitions
from dualflat.spaces import Points

_LEAST_SECONDS = 1e-4
_LEAST_SHARE = 0.05


class Counter:
    """Counts on the first n of some points, for rising n. A count that is out of reach stays so."""

    def __init__(self, points: Points, k: int, weights: str | None, time_limit: float) -> None:
        self._points, self._k, self._weights = points, k, weights or "additive"
        self._time_limit = time_limit
        self._blanks: dict[str, str] = {}
        # For each kind of weights, the last size counted and the seconds that it took.
        self._last = dict.fromkeys([None, self._weights], (1, _LEAST_SECONDS))
        # The cells as a share of their upper bound, which changes little with n.
        self._share = 1.0

    def counts(self, n: int) -> dict[str, Any]:
        """The fields of a `BoundRow` that hold counts, and its blanks."""
        counts = self._attempt(self._weighted, n, self._weights, "partitions", "labellings")
        if "voronoi" not in counts:
            counts |= self._attempt(self._unweighted, n, None, "voronoi")
        counts["cells"] = None if "cells" in self._blanks else self._cells(n, counts["labellings"])
        return {"voronoi_high": None, **counts, "blanks": dict(self._blanks)}

    def _weighted(self, points: Points) -> dict[str, int]:
        found = partitions(points, self._k, self._weights)
        columns = ["partitions"]
        if self._weights == "additive" and found.needs_no_weights(self._k):
            columns += ["voronoi", "voronoi_high"]
        return dict.fromkeys(columns, found.count().low) | {"labellings": found.labellings().low}

    def _unweighted(self, points: Points) -> dict[str, int]:
        count = partitions(points, self._k).count()
        return {"voronoi": count.low, "voronoi_high": count.high}

    def _cells(self, n: int, labellings: int | None) -> int | None:
        try:
            most, seconds = counting_cost(self._points[:n], self._k, self._weights)
        except IrrationalLift as error:
            # With two generators a ranking is its winner, so each cell is a labelling of its own.
            if self._k <= 2 and labellings is not None:
                return labellings
            self._blanks["cells"] = error.cause
            return None
        if most > self._time_limit / (seconds * self._share):
            self._give_up("cells")
            return None
        cells = PaperArrangement(self._points[:n], self._k, self._weights).count()
        self._share = max(cells / most, _LEAST_SHARE)
        return cells

    def _attempt(
        self, count: Callable[[Points], dict[str, int]], n: int, weights: str | None, *columns: str
    ) -> dict[str, Any]:
        if columns[0] in self._blanks or not self._in_reach(n, weights):
            self._give_up(*columns)
            return dict.fromkeys(columns)
        start = time.perf_counter()
        counts = count(self._points[:n])
        self._last[weights] = n, max(time.perf_counter() - start, _LEAST_SECONDS)
        return counts

    def _in_reach(self, n: int, weights: str | None) -> bool:
        """Whether the count should end in time.

        An estimate takes long on many points, so estimates climb to n and stop at the first that
        is too large. None is needed if the time allows for a factor of k with each new point.
        """
        size, seconds = self._last[weights]
        while size < n and (n - size) * math.log(self._k) > math.log(self._time_limit / seconds):
            size = min(n, size + max(max(size, 24) // self._k, 1))
            seconds = self._estimate(size, weights)
            if seconds > self._time_limit:
                return False
        return True

    def _estimate(self, n: int, weights: str | None) -> float:
        """Seconds for the count. Labellings need fewer classes too, which matters at small n."""
        seconds = _LEAST_SECONDS
        for classes in range(min(self._k, (n + 1) // 2) if weights else self._k, self._k + 1):
            if seconds <= self._time_limit:
                seconds += partitions(self._points[:n], classes, weights).estimate().seconds
        return seconds

    def _give_up(self, *columns: str) -> None:
        self._blanks |= dict.fromkeys(columns, f"out of reach in {self._time_limit:g} s")
