"""The costs of runs of consecutive points on a line, from running sums of their lifts."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from dualflat.clustering.sample import Labels
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import BALLS, FLOATS, ROUNDING, Arithmetic, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array

_BITS = 320


class FloatLine:
    """Sorted points as `terms` w, wη and wφ. `noise` bounds the rounding in a clustering's cost."""

    dense = 10_000  # See `Stops`.

    def __init__(self, points: Points, weights: Array) -> None:
        self.space = points.space
        eta, self._phi = (
            x.value for x in self.space.trace(points.values, "params", ("eta", "phi"))
        )
        self.eta = eta[:, 0]
        self._range = sorted(self.eta[[0, -1]])
        self.terms = [weights, weights * self.eta, weights * self._phi]
        self.noise = self._noise(weights)

    def _noise(self, weights: Array) -> float:
        # Each of a thousand stretches takes the greater error of its two ends.
        ends = np.unique(np.linspace(0, len(weights) - 1, 1001).astype(int))
        eta = self.eta[ends, None]
        errors = self.space.trace(eta, "eta", ("phi",), error=4 * ROUNDING * np.abs(eta))[0].error
        errors = np.nan_to_num(errors, nan=0, posinf=0) + 4 * ROUNDING * np.abs(self._phi[ends])
        return float(np.add.reduceat(weights, ends[:-1]) @ np.maximum(errors[1:], errors[:-1]))

    def working(self) -> AbstractContextManager[None]:
        """The context for arithmetic on the terms."""
        return nullcontext()

    def phi(self, eta: Any) -> Any:
        """φ at means of the points."""
        within = np.minimum(np.maximum(eta, self._range[0]), self._range[1])
        return _phi(self.space, within, FLOATS)


class BallLine:
    """The same in ball arithmetic, for data whose costs cancel in floats."""

    noise, dense = 0.0, 100

    def __init__(self, points: Points, weights: Array) -> None:
        self.space = points.space
        self.eta, phi = points.balls("eta", _BITS)[:, 0], points.balls("phi", _BITS)
        edge = ~points.interior
        phi[edge] = to_balls(points[edge].phi)
        with self.working():
            self.terms = [to_balls(weights), weights * self.eta, weights * phi]

    def working(self) -> AbstractContextManager[None]:
        """The context for arithmetic on the terms."""
        return precision(_BITS)

    def phi(self, eta: Any) -> Any:
        """φ at means of the points."""
        return _phi(self.space, eta, BALLS)


def _phi(space: Space, eta: Any, arithmetic: Arithmetic) -> Any:
    (phi,) = space._evaluate(("phi",), "eta", Traced(eta.reshape(1, -1)), arithmetic)
    return phi.value.reshape(eta.shape)


class Segments:
    """A line cut into buckets at `edges`, of which some have their weight `pushed` to their ends.

    That keeps a bucket's mean, and as φ is convex, it raises the optimum by no more than `slack`.
    Segments run between places: 2b is edge b, and 2b + 1 lies between the two ends of bucket b.
    """

    def __init__(self, line: FloatLine | BallLine, edges: Labels, pushed: Labels) -> None:
        self._line = line
        ends = np.array([edges[pushed], edges[pushed + 1] - 1])
        with line.working(), np.errstate(all="ignore"):
            whole = np.array([np.add.reduceat(column, edges[:-1]) for column in line.terms])
            shares = _levers(line.eta[ends], *whole[:2, pushed]) / line.terms[0][ends]
            halves = np.stack([0 * whole, whole], axis=2)
            halves[:, pushed] = [(shares * column[ends]).T for column in line.terms]
            self.slack = float((halves[2, pushed].sum(axis=1) - whole[2, pushed]).sum())
            # Summed outward from the least η, small moments do not drown in large ones.
            start = 2 * np.abs(line.eta[edges[:-1]].astype(float)).argmin()
            before, after = np.split(halves.reshape(3, -1), [start], axis=1)
            self._sums = np.hstack(
                [-_running_sums(before[:, ::-1])[:, :0:-1], _running_sums(after)]
            )

    def costs(self, starts: Labels, ends: Labels) -> Array:
        """The cost of each segment."""
        with self._line.working(), np.errstate(all="ignore"):
            parts = self._sums.take(ends, axis=1) - self._sums.take(starts, axis=1)
            mass, moment, potential = parts[:3] + parts[3:]
            costs = (potential - mass * self._line.phi(moment / mass)).astype(float, copy=False)
        # What has no value is empty, or is one point on the edge of the domain.
        costs[~np.isfinite(costs)] = 0
        return costs


def _levers(ends: Any, weight: Any, moment: Any) -> Any:
    """The masses at two ends (2, buckets) with a weight and a moment. The lighter is sharp."""
    masses = np.array([ends[1] * weight - moment, moment - ends[0] * weight]) / (ends[1] - ends[0])
    light = np.where(first := masses[0] < masses[1], *masses)
    light = np.where((light > 0) & (light < weight), light, 0 * weight)
    return np.where(first, [light, weight - light], [weight - light, light])


def _running_sums(terms: Any) -> Any:
    """Running sums of three rows from 0, above three rows of what their rounding has lost."""
    terms = np.hstack([0 * terms[:, :1], terms])
    sums = np.cumsum(terms, axis=1)
    added, lost = np.diff(sums), terms.copy()
    lost[:, 1:] = (sums[:, :-1] - (sums[:, 1:] - added)) + (terms[:, 1:] - added)
    return np.vstack([sums, np.cumsum(lost, axis=1)])
