"""The heights of the potential and of the sites' hyperplanes, for pictures of the lift."""

from __future__ import annotations

from typing import Any

import numpy as np

from dualflat.diagrams import Diagram
from dualflat.geometry.kinds import facing
from dualflat.plot import triangle
from dualflat.plot.view import View, corners
from dualflat.spaces.points import Array


class Heights:
    """Functions over a window in the coordinates x in which a diagram's cells are straight."""

    def __init__(self, diagram: Diagram, window: Any) -> None:
        self.diagram = diagram
        self.view = View.of(diagram.sites.space, "eta" if diagram.kind == "dual" else "theta")
        if window is None:
            whole = diagram.kind == "dual" and triangle.suits(self.view.space)
            window = self.view.window(self.view.space.points(np.eye(3)) if whole else diagram.sites)
        self.window = window
        self.box = corners(self.window, diagram.sites.space.dim)
        self.name = r"$\varphi(\eta)$" if diagram.kind == "dual" else r"$\psi(\theta)$"
        self._sites = facing(diagram.sites, diagram.kind)
        self._drops = self._sites.psi + (0 if diagram.additive is None else diagram.additive)

    def potential(self, x: Array) -> Array:
        """The potential at x (..., d), and NaN outside the domain."""
        space = self._sites.space
        return np.where(space.contains(x, "eta"), space.convert(x, "eta", "phi"), np.nan)

    def plane(self, site: Any, x: Array) -> Array:
        """The affine function of a site, or of sites that broadcast against x (..., d)."""
        return (self._sites.theta[site] * x).sum(axis=-1) - self._drops[site]

    def lifted(self) -> Array:
        """Each site (n, d + 1) on its own hyperplane."""
        return np.column_stack([self._sites.eta, self.plane(slice(None), self._sites.eta)])
