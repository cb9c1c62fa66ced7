"""What the explorer shows: sites, their weights and the kind of diagram, open to change."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualflat import spaces
from dualflat.diagrams import Diagram, voronoi
from dualflat.plot.palette import FILLS, color_numbers
from dualflat.spaces import Points, Space, common_space, divergence
from dualflat.spaces.points import Array


class Choice(NamedTuple):
    """A space on offer, and a box in `coords` where its diagrams look well."""

    space: Space
    coords: str
    box: tuple[float, float, float, float]

    def spread(self, shares: Array) -> Points:
        """Points at these shares (n, 2) of the box's width and height."""
        low, high = np.reshape(self.box, (2, 2))
        return self.space.points(low + shares * (high - low), self.coords)


CHOICES = {
    "Euclidean": Choice(spaces.Euclidean(2), "params", (-2, -2, 2, 2)),
    "normal": Choice(spaces.Normal(), "params", (-2, 0.8, 2, 2.4)),
    "Poisson": Choice(spaces.Poisson(2), "params", (0.5, 0.5, 6, 6)),
    "exponential": Choice(spaces.Exponential(2), "params", (0.8, 0.8, 4, 4)),
    "categorical": Choice(spaces.Categorical(3), "theta", (-1.7, -1.7, 1.7, 1.7)),
    "gamma": Choice(spaces.Gamma(), "params", (1, 0.8, 6, 3)),
}
_FIRST_SHARES = np.array(
    [[0, 0.3], [0.2, 0.9], [0.35, 0], [0.5, 0.5], [0.75, 1], [0.8, 0.1], [1, 0.6]]
)


def _a_few_sites(space: Space) -> Points:
    """Sites in a space's box, or else around its anchor, up to a unit of Fisher length away."""
    for choice in CHOICES.values():
        if choice.space == space:
            return choice.spread(_FIRST_SHARES)
    anchor = space.anchor
    steps = (2 * _FIRST_SHARES - 1) @ np.linalg.inv(np.linalg.cholesky(anchor.metric))
    while not space.contains(anchor.theta + 1.5 * steps, "theta").all():
        steps /= 1.5
    return space.points(anchor.theta + steps, "theta")


class Scene:
    """Sites and weights, with their `diagram` and its colour `numbers` kept up to date."""

    def __init__(
        self,
        sites: Points | Space | None,
        kind: str,
        additive: ArrayLike | None,
        multiplicative: ArrayLike | None,
    ) -> None:
        sites = spaces.Normal() if sites is None else sites
        if (space := sites if isinstance(sites, Space) else common_space(sites=sites)).dim != 2:
            raise ValueError(f"the explorer needs a planar space, and {space!r} is not one")
        sites = sites if isinstance(sites, Points) else _a_few_sites(sites)
        first = voronoi(sites, kind, additive, multiplicative)
        self.space, self.kind, self._first = first.sites.space, kind, first.sites
        self.choices = {name: choice.space for name, choice in CHOICES.items()}
        if self.space not in self.choices.values():
            self.choices = {"as given": self.space} | self.choices
        self._restart()
        self.additive[:] = 0 if first.additive is None else first.additive
        self.multiplicative[:] = 1 if first.multiplicative is None else first.multiplicative
        self.rebuild()

    def rebuild(self) -> None:
        """Make the diagram anew. A cell keeps its colour unless a new neighbour has it."""
        additive = self.additive if self.additive.any() else None
        multiplicative = self.multiplicative if (self.multiplicative != 1).any() else None
        sites = Points(self.space, self.params.copy())
        self.diagram: Diagram = voronoi(sites, self.kind, additive, multiplicative)
        self.numbers = color_numbers(self.diagram.neighbors, len(sites), self.numbers)

    def add(self, point: Points) -> None:
        """Add a site without weights, and select it."""
        self.selected = len(self.params)
        self.params = np.vstack([self.params, point.params])
        self.additive = np.append(self.additive, 0)
        self.multiplicative = np.append(self.multiplicative, 1)
        self.numbers = np.append(self.numbers, self.selected % len(FILLS))

    def remove(self, site: int) -> None:
        """Remove a site, unless it is the last one."""
        if len(self.params) > 1:
            kept = np.arange(len(self.params)) != site
            self.params, self.numbers = self.params[kept], self.numbers[kept]
            self.additive, self.multiplicative = self.additive[kept], self.multiplicative[kept]
            self.selected = max(self.selected - (site <= self.selected), 0)

    def switch(self, name: str) -> None:
        """Go to another space. Sites keep their parameters if they can, or else their layout."""
        space, free = self.choices[name], self.params[:, list(self.space.free)]
        self.params = space.complete(free)
        if not space.contains(self.params).all():
            if name in CHOICES:
                span = np.ptp(free, axis=0)
                shares = np.where(span > 0, (free - free.min(axis=0)) / (span + (span == 0)), 0.5)
                self.params = CHOICES[name].spread(shares).params.copy()
            else:
                self._restart()
        self.space = space

    def typical_divergence(self) -> float:
        """The scale on which an additive weight makes a difference."""
        sites = self.diagram.sites
        first, second = self.diagram.neighbors.T
        values = np.asarray(divergence(sites[first], sites[second]))
        values = values[np.isfinite(values) & (values > 0)]
        return float(np.median(values)) if len(values) else 1.0

    def _restart(self) -> None:
        count = len(self._first)
        self.params, self.selected = self._first.params.copy(), 0
        self.additive, self.multiplicative = np.zeros(count), np.ones(count)
        self.numbers = np.arange(count) % len(FILLS)
