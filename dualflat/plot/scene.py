"""What the explorer shows: sites, their weights and the kind of diagram, open to change."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from dualflat import spaces
from dualflat.diagrams import Diagram, voronoi
from dualflat.plot.palette import FILLS, color_numbers
from dualflat.spaces import Points, Space, common_space, divergence
from dualflat.spaces.points import Array

_SPACES = {
    "Euclidean": spaces.Euclidean(2),
    "normal": spaces.Normal(),
    "Poisson": spaces.Poisson(2),
    "exponential": spaces.Exponential(2),
    "categorical": spaces.Categorical(3),
    "gamma": spaces.Gamma(),
}
_FIRST_SHARES = np.array(
    [[0, 0.3], [0.2, 0.9], [0.35, 0], [0.5, 0.5], [0.75, 1], [0.8, 0.1], [1, 0.6]]
)
_FIRST_NORMALS = spaces.Normal().points([-2, 0.8] + _FIRST_SHARES * [4, 1.6])


def _spread(space: Space, shares: Array) -> Points:
    """Points at shares (n, 2) of a square around the anchor, two Fisher units wide if that fits."""
    anchor = space.anchor
    steps = (2 * shares - 1) @ np.linalg.inv(np.linalg.cholesky(anchor.metric))
    while not space.contains(anchor.theta + 1.5 * steps, "theta").all():
        steps /= 1.1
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
        sites = _FIRST_NORMALS if sites is None else sites
        if (space := sites if isinstance(sites, Space) else common_space(sites=sites)).dim != 2:
            raise ValueError(f"the explorer needs a planar space, and {space!r} is not one")
        sites = sites if isinstance(sites, Points) else _spread(sites, _FIRST_SHARES)
        first = voronoi(sites, kind, additive, multiplicative)
        self.space, self.kind, self.selected, count = space, kind, 0, len(first.sites)
        self.choices = ({} if space in _SPACES.values() else {"as given": space}) | _SPACES
        self.params, self.numbers = first.sites.params.copy(), np.arange(count) % len(FILLS)
        self.additive = np.full(count, 0.0 if first.additive is None else first.additive)
        self.multiplicative = np.full(
            count, 1.0 if first.multiplicative is None else first.multiplicative
        )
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
            span = np.ptp(free, axis=0)
            shares = np.where(span > 0, (free - free.min(axis=0)) / (span + (span == 0)), 0.5)
            self.params = _spread(space, shares).params.copy()
        self.space = space

    def typical_divergence(self) -> float:
        """The scale on which an additive weight makes a difference."""
        sites = self.diagram.sites
        first, second = self.diagram.neighbors.T
        values = np.asarray(divergence(sites[first], sites[second]))
        values = values[np.isfinite(values) & (values > 0)]
        return float(np.median(values)) if len(values) else 1.0
