"""Points of a space as a law: their own log densities, with landmarks and draws through SciPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dualflat.divergences.laws.gaussians import Gaussians
from dualflat.divergences.laws.law import (
    OVERFLOWED,
    Independent,
    Landmarks,
    Law,
    Place,
    Rows,
    drawn,
    mark_lost,
)
from dualflat.divergences.laws.univariate import frozen_law
from dualflat.spaces import Beta, Dirichlet, Multinomial, Points, Product
from dualflat.spaces.densities.stated import frozen_arguments
from dualflat.spaces.points import Array


def law_of_points(points: Points) -> Law:
    """The distributions behind points."""
    space = points.space
    if isinstance(space, Product):
        return Independent([law_of_points(part) for part in space.split(points)])
    if isinstance(space, Dirichlet | Multinomial) and not isinstance(space, Beta):
        return OnSimplex(points)
    return Gaussians.of(points) or Columns(points)


class _OfPoints(Law):
    depth = OVERFLOWED

    def __init__(self, points: Points) -> None:
        self.shape, self.discrete = points.shape, points.space.density.discrete
        self.points = points.reshape(-1).to("params")

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        return self.points[rows].log_density(x.about()[..., 0] if self.width == 1 else x.about())


class Columns(_OfPoints):
    """A family whose observations are one or more independent numbers."""

    def __init__(self, points: Points) -> None:
        super().__init__(points)
        frozen, shape = self.points.to_scipy(), (self.size, self.width)
        table = [
            np.broadcast_to(np.reshape(x, (self.size, -1)) if np.ndim(x) else x, shape)
            for x in frozen_arguments(frozen).values()
        ]
        self._columns = [frozen_law(frozen.dist, [x[:, i] for x in table]) for i in range(shape[1])]
        self._guide = Independent(self._columns)

    @property
    def degenerate(self) -> NDArray[np.bool_]:
        """See `Law.degenerate`."""
        return np.asarray(np.isinf(self.points.theta).any(axis=1) & (not self.discrete[0]))

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        log = super().log_density(rows, x)
        if self.discrete[0]:
            return log
        z = x.about()
        low, high = (
            np.array([getattr(c, end)[0] for c in self._columns]) for end in ("low", "high")
        )
        return mark_lost(log, ((z >= low) & (z <= high)).all(axis=-1))

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        return self._guide.landmarks(rows, given)

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        return self._guide.draw(row, cube)


class OnSimplex(_OfPoints):
    """Dirichlet and multinomial distributions, whose observations have a fixed sum."""

    planar = False

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """There are none, since the entries are not free."""
        raise ValueError(f"quadrature cannot follow the simplex of {self.points.space!r}")

    def draw(self, row: int, cube: Array) -> Place:
        """Hand out the total entry by entry."""
        from scipy import stats

        params, space = self.points.params[row], self.points.space
        rest = np.cumsum(params[::-1])[::-1]
        if not isinstance(space, Multinomial):
            gammas = np.maximum(stats.gamma.ppf(cube[:, :-1], params), 1e-300)
            return drawn(gammas / gammas.sum(axis=1, keepdims=True))
        counts, left = np.zeros((len(cube), self.width)), np.full(len(cube), float(space.n))
        for column in np.flatnonzero(params):
            counts[:, column] = stats.binom.ppf(
                cube[:, column], left, params[column] / rest[column]
            )
            left -= counts[:, column]
        return drawn(counts)
