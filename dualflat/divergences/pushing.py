"""Push a distribution through an invertible map."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.divergences import measures
from dualflat.divergences.laws.law import Landmarks, Law, Place, Rows, drawn
from dualflat.divergences.laws.mapped import MappedLine, MappedSpace, cloud
from dualflat.divergences.maps import Map
from dualflat.divergences.reading import as_law, read
from dualflat.runtime.errors import InputError, real_array
from dualflat.spaces.points import Array


class Pushforward(Law):
    """The distribution of h(X), made by `pushforward`. Its methods follow ``scipy.stats``."""

    def __init__(self, mapped: MappedLine | MappedSpace) -> None:
        self._mapped = mapped
        self.shape, self.discrete, self.depth = mapped.shape, mapped.discrete, mapped.depth

    def __repr__(self) -> str:
        return f"<Pushforward through {self._mapped.map.name}, shape {self.shape}>"

    @np.errstate(all="ignore")
    def logpdf(self, y: ArrayLike) -> Array:
        """The log density at y, which broadcasts against `shape`, with a last axis if d > 1."""
        points = real_array(y, "y")
        points = points[..., None] if self.width == 1 else points
        if points.shape[-1:] != (self.width,) or np.isnan(points).any():
            raise InputError("y", f"needs {self.width} numbers for each point, and no NaN")
        rows = np.arange(self.size).reshape(self.shape)
        rows, points = np.broadcast_arrays(rows[..., None], points)
        log = self.log_density(rows[..., 0].ravel(), drawn(points.reshape(-1, self.width)))
        return np.fmax(log, -np.inf).reshape(rows.shape[:-1])[()]

    def pdf(self, y: ArrayLike) -> Array:
        """The density at y. See `logpdf`."""
        return np.exp(self.logpdf(y))

    def support(self) -> tuple[Array, Array]:
        """The ends of the support of a distribution on the line."""
        if not isinstance(self._mapped, MappedLine):
            raise ValueError("only a distribution on the line has an interval as its support")
        return self._mapped.low.reshape(self.shape)[()], self._mapped.high.reshape(self.shape)[()]

    def entropy(self) -> Array:
        """The differential entropy in nats, by integration."""
        return measures.entropy(self)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """For the integrators. See `logpdf`."""
        return self._mapped.log_density(rows, x)

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """For the integrators."""
        return self._mapped.landmarks(rows, given)

    def draw(self, row: int, cube: Array) -> Place:
        """For the integrators."""
        return self._mapped.draw(row, cube)


@np.errstate(all="ignore")
def pushforward(
    distribution: Any,
    forward: Any,
    inverse: Any = None,
    jacobian: Any = None,
    *,
    variables: Any = None,
) -> Pushforward:
    """The distribution of y = h(x), with the density p(h⁻¹(y)) / abs(det h′).

    `f_divergence` integrates these densities over y. It never goes back to x for the answer.

    Parameters
    ----------
    distribution
        Continuous, and of any kind that `f_divergence` takes. An array of them is mapped at once.
    forward : SymPy expression, a list of d of them, or a function
        The map h, smooth and invertible on the support. Functions take and give arrays: (n,) on the
        line, and else (n, d).
    inverse : the same, optional
        Without it, a map of the line is inverted by bisection, and SymPy solves for the others.
    jacobian : function, optional
        h′ at x: matrices (n, d, d), or their determinants (n,). Needed if h is a function.
    variables : sequence of SymPy symbols, optional
        The order of the coordinates. By default the symbols are sorted by name.

    Raises
    ------
    ValueError
        If a sample of the distribution shows that the map is not invertible, or that the inverse
        or the Jacobian does not belong to it.

    Examples
    --------
    >>> import sympy
    >>> x = sympy.Symbol("x")
    >>> pair = dualflat.Normal()(mu=[0, 1], sigma=1)
    >>> p, q = (dualflat.divergences.pushforward(point, sympy.sinh(x)) for point in pair)
    >>> print(dualflat.f_divergence(p, q, "kl").round(8))
    0.5
    """
    base = as_law(read(distribution, "distribution"))
    if any(base.discrete) or not base.planar or not base.size or base.degenerate.any():
        raise InputError("distribution", "must have a density on an open set of real coordinates")
    rows = np.unique(np.linspace(0, base.size - 1, 8).astype(int))
    trials = np.concatenate([cloud(base, row) for row in rows])
    map = Map(forward, inverse, jacobian, variables, trials)
    return Pushforward((MappedLine if base.width == 1 else MappedSpace)(base, map))
