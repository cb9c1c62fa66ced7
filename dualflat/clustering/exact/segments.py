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

    noise = 0.0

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
    """A line cut into buckets at `edges`, with each bucket's weight pushed out to its two ends.

    That keeps the bucket's mean and can only lower the optimum, because φ is convex. Segments run
    between *stops*: stop 2b is edge b, and stop 2b + 1 lies between the two ends of bucket b.
    `slacks` tells how much of a cost each bucket can hide.
    """

    def __init__(self, line: FloatLine | BallLine, edges: Labels) -> None:
        self._line = line
        with line.working(), np.errstate(all="ignore"):
            whole = np.array([np.add.reduceat(column, edges[:-1]) for column in line.terms])
            wide = np.flatnonzero(np.diff(edges) > 1)
            first, low, high = edges[wide], line.eta[edges[wide]], line.eta[edges[wide + 1] - 1]
            mass = (high * whole[0, wide] - whole[1, wide]) / (high - low)
            mass = np.where(mass > 0, np.where(mass < whole[0, wide], mass, whole[0, wide]), 0)
            left = 0 * whole
            left[:, wide] = [mass * column[first] / line.terms[0][first] for column in line.terms]
            self._sums = _running_sums(np.stack([left, whole - left], axis=2).reshape(3, -1))
        start, middle, end = 2 * wide + np.arange(3)[:, None]
        self.slacks = np.zeros(len(edges) - 1)
        self.slacks[wide] = np.maximum(self.costs(start, end) - self.costs(middle, end), line.noise)

    def costs(self, starts: Labels, ends: Labels) -> Array:
        """The cost of each segment: 0 if it is empty, and infinite if it runs backwards."""
        with self._line.working(), np.errstate(all="ignore"):
            parts = self._sums.take(ends, axis=1) - self._sums.take(starts, axis=1)
            mass, moment, potential = parts[:3] + parts[3:]
            costs = (potential - mass * self._line.phi(moment / mass)).astype(float, copy=False)
        # What has no value is empty, or is one point on the edge of the domain.
        costs[~np.isfinite(costs)] = 0
        costs[starts > ends] = np.inf
        return costs


def _running_sums(terms: Any) -> Any:
    """Running sums of three rows from 0, above three rows of what their rounding has lost."""
    terms = np.hstack([0 * terms[:, :1], terms])
    sums = np.cumsum(terms, axis=1)
    added, lost = np.diff(sums), terms.copy()
    lost[:, 1:] = (sums[:, :-1] - (sums[:, 1:] - added)) + (terms[:, 1:] - added)
    return np.vstack([sums, np.cumsum(lost, axis=1)])
