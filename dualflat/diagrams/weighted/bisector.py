"""The points at which two weighted sites cost the same."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.diagrams.build import voronoi
from dualflat.diagrams.surface import sharp
from dualflat.polyhedral.hull.lift import Floats
from dualflat.runtime.errors import InputError
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, common_space
from dualflat.spaces.numeric.arithmetic import to_balls

_BITS = 512


class WeightedBisector:
    """Where ``w[0] * D(p‖x) + a[0]`` equals ``w[1] * D(q‖x) + a[1]``; D is reversed if primal.

    It is held as the level set ``curvature * φ(η) - slope @ η = level``, which needs no centre. If
    primal, read ψ and θ for φ and η.

    Parameters
    ----------
    p, q : Points
        Single points of one space.
    kind : {"dual", "primal"}
    additive, multiplicative : pairs of numbers, optional

    Attributes
    ----------
    curvature : float
        1, or 0 if the multiplicative weights are equal.
    slope : (d,) array
        With curvature 1, this is the θ of the centre, on the manifold or off it.
    level : float
    diagram : Diagram
        The diagram of the two sites, whose cells the bisector divides.

    Examples
    --------
    >>> from dualflat.diagrams.weighted import WeightedBisector
    >>> plane = dualflat.Euclidean(2)
    >>> circle = WeightedBisector(plane([0, 0]), plane([3, 0]), multiplicative=[1, 4])
    >>> circle.shape, circle.centre.params.tolist(), circle.radius
    ('circle', [4.0, 0.0], 2.0)
    """

    def __init__(
        self,
        p: Points,
        q: Points,
        kind: str = "dual",
        additive: ArrayLike | None = None,
        multiplicative: ArrayLike | None = None,
    ) -> None:
        common_space(p=p, q=q)
        for name, point in (("p", p), ("q", q)):
            if point.size != 1:
                raise InputError(name, f"must be one point, but has shape {point.shape}")
        self.diagram = diagram = voronoi(Points.concatenate([p, q]), kind, additive, multiplicative)
        self._sites = diagram.sites if kind == "dual" else diagram.sites.dual
        self._weights = np.ones(2) if diagram.multiplicative is None else diagram.multiplicative
        self.curvature = float(self._weights[0] != self._weights[1])
        slope, level = self._balls()
        self.slope: Floats = sharp(slope).astype(float)
        self.level = float(sharp(level))

    def __repr__(self) -> str:
        return f"<Weighted bisector in {self.diagram.sites.space!r}: {self.shape}>"

    @cached_property
    def shape(self) -> str:
        """``"hyperplane"``, ``"circle"``, ``"level set"``, ``"empty"`` or ``"everything"``.

        A circle is the ∇*-circle ``D(centre‖x) = radius``, or the ∇-circle if primal, and can be
        one point. A level set has its centre off the manifold. Equal sites with equal weights tie
        everywhere.
        """
        if not (self.curvature or self.slope.any()):
            return "empty" if self.level else "everything"
        if not len(self.diagram.neighbors) and self.radius != 0:
            return "empty"
        if not self.curvature:
            return "hyperplane"
        return "level set" if self.centre is None else "circle"

    @cached_property
    def centre(self) -> Points | None:
        """The centre of Lemma 3, with θ = (w θ′ − θ) / (w − 1); None if it is off the manifold."""
        if not self.curvature or not (self._at_centre("domain") > 0).all():
            return None
        return Points(self.diagram.sites.space, self._at_centre("params").astype(float))

    @cached_property
    def radius(self) -> float | None:
        """The divergence from `centre` along the bisector. A negative one means it is empty."""
        if self.centre is None:
            return None
        with precision(_BITS):
            return float(sharp(self._balls()[1] + self._at_centre("psi")))

    def curve(self, window: Any = None, coords: str = "params", *, tolerance: float = 1e-5) -> Any:
        """In the plane, its part inside a window as Shapely lines. See `Diagram.cells`."""
        import shapely

        first, second = shapely.boundary(self.diagram.cells(window, coords, tolerance=tolerance))
        shared = shapely.get_parts(shapely.intersection(first, second))
        return shapely.line_merge(shapely.MultiLineString([*shared[shapely.length(shared) > 0]]))

    def _balls(self) -> tuple[Any, Any]:
        """The slope and the level. Kept as balls, they would not pickle."""
        theta, psi = (self._sites.balls(quantity, _BITS) for quantity in ("theta", "psi"))
        shifts = np.zeros(2) if self.diagram.additive is None else self.diagram.additive
        with precision(_BITS):
            signed = to_balls(self._weights) * [-1, 1]
            scale = signed.sum() if self.curvature else signed[1]
            return signed @ theta / scale, -(signed @ psi + to_balls(shifts) @ [-1, 1]) / scale

    def _at_centre(self, quantity: str) -> Any:
        return Points(self._sites.space, self._balls()[0][None], "theta").balls(quantity, _BITS)[0]
