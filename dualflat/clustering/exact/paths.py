"""The cheapest way to cut a line into k segments, in time that hardly grows with k.

With a price on each segment and their number left free, it is a shortest path through the stops.
The costs obey the quadrangle inequality, so some price makes a path of k segments the shortest.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.spaces.points import Array


class Paths(NamedTuple):
    """The shortest path to each stop: its cost without prices, its segments, and its last start."""

    costs: Array
    counts: Labels
    starts: Labels

    def to_the_end(self) -> Labels:
        """The stops on the path to the last one."""
        path = [len(self.starts) - 1]
        while path[-1]:
            path.append(self.starts.item(path[-1]))
        return np.array(path[::-1])


@dataclass(frozen=True)
class Stops:
    """So many stops, and the `costs` of the segments from some to others, as arrays broadcast."""

    size: int
    costs: Callable[[Labels, Labels], Array]
    dense: int  # So many costs are quicker to compute than to avoid.

    def segments(self, k: int, price: float) -> tuple[Labels, Paths, float]:
        """The cheapest path of k segments, the shortest paths at a price for it, and that price.

        The given price is a first guess. With too few stops, the path takes them all.
        """
        fewer, more, is_tie, misses = np.array([0, self.size - 1]), np.arange(self.size), False, 0
        if self.size <= k + 1:
            return more, self.shortest(0.0), 0.0
        while True:
            paths = self.shortest(price)
            path, count, cost = paths.to_the_end(), paths.counts[-1], max(paths.costs[-1], 0.0)
            if count == k and price <= 2 * cost:
                return path, paths, price
            if count == k:  # So high a price is never needed, and would add to the rounding.
                return path, self.shortest(1.5 * cost), 1.5 * cost
            if len(fewer) <= count < len(more) - 1:
                fewer, more = (path, more) if count < k else (fewer, path)
            elif is_tie:
                return _spliced(fewer, more, k), paths, price
            misses += 1
            is_tie = misses > 3 or (len(fewer) > 2 and len(more) < self.size)
            # Costs tend to fall like 1 / k², and so the price like 1 / k³.
            price = self._tie(fewer, more) if is_tie else price * (count / k) ** (2 + misses)

    def through(self, ahead: Paths, k: int, price: float) -> Array:
        """A lower bound on the paths of k segments through each stop, from the shortest to it."""
        turned = Stops(self.size, lambda starts, ends: self.costs(~ends, ~starts), self.dense)
        back = turned.shortest(price)
        return ahead.costs + back.costs[::-1] + price * (ahead.counts + back.counts[::-1] - k)

    def _tie(self, fewer: Labels, more: Labels) -> float:
        """The price at which two paths are equally short."""
        dear, cheap = (self.costs(path[:-1], path[1:]).sum() for path in (fewer, more))
        return max(dear - cheap, 0.0) / (len(more) - len(fewer))

    def shortest(self, price: float) -> Paths:
        """From the first stop to each of the others, in waves.

        A wave goes on from the stops that are done. Later stops cost no less to reach, so no path
        through the wave itself can shorten one that is within a price of the wave's first.
        """
        costs, (counts, previous) = np.zeros(self.size), np.zeros((2, self.size), np.intp)
        done, height = 1, 64
        while done < self.size:
            starts = np.arange(previous[done - 1], done)
            ends = np.arange(done, min(done + height, self.size))
            fees = price * (counts[starts] - counts[done - 1])
            least, best = self._arrivals(starts, costs[starts] + fees, ends)
            sure = int((least > least[0] + price).argmax()) or len(ends)
            wave, best = slice(done, done + sure), best[:sure]
            costs[wave], previous[wave] = least[:sure] - fees[best], starts[best]
            counts[wave] = counts[previous[wave]] + 1
            done, height = wave.stop, 2 * height if sure == height else (height + 2 * sure) // 2 + 2
        return Paths(costs, counts, previous)

    def _arrivals(self, starts: Labels, totals: Array, ends: Labels) -> tuple[Array, Labels]:
        """The least total at each end, and the place of the start that gives it.

        That place never moves left, so every fourth end confines the search for the others.
        """
        if len(starts) * len(ends) <= self.dense or len(ends) < 4:
            table = totals + self.costs(starts[None], ends[:, None])
            best = table.argmin(axis=1)
            return table[np.arange(len(ends)), best], best
        inner = self._arrivals(starts, totals, ends[3::4])[1]
        fences, between = np.concatenate([[0], inner, [len(starts) - 1]]), np.arange(len(ends)) // 4
        low, high = np.sort([fences[between], fences[between + 1]], axis=0)
        sizes = high - low + 1
        firsts = sizes.cumsum() - sizes
        places = np.arange(sizes.sum()) + (low - firsts).repeat(sizes)
        values = totals[places] + self.costs(starts[places], ends.repeat(sizes))
        least = np.minimum.reduceat(values, firsts)
        hits = (values == least.repeat(sizes)).nonzero()[0]
        return least, places[hits[hits.searchsorted(firsts)]]


def _spliced(fewer: Labels, more: Labels, k: int) -> Labels:
    """Of two shortest paths, a third with k segments: change over where one nests in the other."""
    extra = k + 1 - len(fewer)
    nested = int(np.argmax(more[extra + 1 : k + 1] <= fewer[1:]))
    return np.concatenate([more[: nested + extra + 1], fewer[nested + 1 :]])
