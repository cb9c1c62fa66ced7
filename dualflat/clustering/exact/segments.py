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
        first, last = edges[pushed], edges[pushed + 1] - 1
        with line.working(), np.errstate(all="ignore"):
            right = np.array([np.add.reduceat(column, edges[:-1]) for column in line.terms])
            left, (weight, moment, potential) = 0 * right, right[:, pushed]
            mass = (line.eta[last] * weight - moment) / (line.eta[last] - line.eta[first])
            mass = np.where(mass > 0, np.where(mass < weight, mass, weight), 0)
            left[:, pushed] = [mass * column[first] / line.terms[0][first] for column in line.terms]
            right -= left
            right[2, pushed] = (weight - mass) * line.terms[2][last] / line.terms[0][last]
            self.slack = float((left[2, pushed] + right[2, pushed] - potential).sum())
            self._sums = _running_sums(np.stack([left, right], axis=2).reshape(3, -1))

    def costs(self, starts: Labels, ends: Labels) -> Array:
        """The cost of each segment."""
        with self._line.working(), np.errstate(all="ignore"):
            parts = self._sums.take(ends, axis=1) - self._sums.take(starts, axis=1)
            mass, moment, potential = parts[:3] + parts[3:]
            costs = (potential - mass * self._line.phi(moment / mass)).astype(float, copy=False)
        # What has no value is empty, or is one point on the edge of the domain.
        costs[~np.isfinite(costs)] = 0
        return costs


def _running_sums(terms: Any) -> Any:
    """Running sums of three rows from 0, above three rows of what their rounding has lost."""
    terms = np.hstack([0 * terms[:, :1], terms])
    sums = np.cumsum(terms, axis=1)
    added, lost = np.diff(sums), terms.copy()
    lost[:, 1:] = (sums[:, :-1] - (sums[:, 1:] - added)) + (terms[:, 1:] - added)
    return np.vstack([sums, np.cumsum(lost, axis=1)])
