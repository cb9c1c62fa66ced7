"""The density of a product of spaces."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError
from dualflat.spaces.coordinates import spans, told_apart
from dualflat.spaces.densities.density import Density
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.family import squeezed
from dualflat.spaces.points import Array, Points

if TYPE_CHECKING:
    from dualflat.spaces.product import Product


class ProductDensity(Density):
    """Independent observations of each factor, side by side."""

    space: Product

    def __init__(self, space: Product) -> None:
        self.space, self._factors = space, [factor.density for factor in space.factors]
        self._columns = spans([factor.width for factor in self._factors])
        self.discrete = tuple(flag for factor in self._factors for flag in factor.discrete)
        self.names = told_apart([factor.names for factor in self._factors])

    @functools.cached_property
    def symbols(self) -> tuple[Any, ...]:
        """The entries of one observation x, as SymPy symbols."""
        from dualflat.spaces.chart import renamed

        return renamed([factor.symbols for factor in self._factors], self.names)

    def _formula(self, quantity: str) -> tuple[Any, ...]:
        return tuple(
            entry.xreplace(dict(zip(factor.symbols, self.symbols[columns], strict=True)))
            for factor, columns in zip(self._factors, self._columns, strict=True)
            for entry in factor._formula(quantity)
        )

    def _each(self, x: Array) -> Iterator[tuple[Density, Array]]:
        return zip(self._factors, (x[..., columns] for columns in self._columns), strict=True)

    def _supported(self, x: Array) -> NDArray[np.bool_]:
        return np.logical_and.reduce([factor._supported(part) for factor, part in self._each(x)])

    def _statistics(self, x: Array) -> Array:
        return np.hstack([factor._statistics(part) for factor, part in self._each(x)])

    def _fit(self, x: Array, groups: Groups) -> Array:
        return np.hstack([factor._fit(part, groups) for factor, part in self._each(x)])

    def _log_density(self, points: Points, x: Array) -> Array:
        pairs = zip(self._each(x), self.space.split(points), strict=True)
        return np.sum([factor._log_density(own, part) for (factor, part), own in pairs], axis=0)

    def sample(self, params: Array, random: np.random.Generator) -> NDArray[Any]:
        """One draw for each row of parameters."""
        shape, parts = params.shape[:-1], self.space._parts("params")
        draws = [
            np.reshape(factor.sample(params[..., rows], random), (*shape, factor.width))
            for factor, (_, rows) in zip(self._factors, parts, strict=True)
        ]
        return squeezed(np.concatenate(draws, axis=-1))

    def entropy(self, points: Points) -> Array:
        """See `Points.entropy`."""
        return np.sum([part.entropy() for part in self.space.split(points)], axis=0)

    def to_scipy(self, points: Points) -> Any:
        """One frozen distribution for each factor."""
        return [part.to_scipy() for part in self.space.split(points)]

    def from_scipy(self, distribution: Any) -> Points:
        """The points of one frozen distribution for each factor."""
        if not isinstance(distribution, list | tuple) or len(distribution) != len(self._factors):
            raise InputError("distribution", f"needs a list of {len(self._factors)}, one a factor")
        parts = [f.from_scipy(d) for f, d in zip(self._factors, distribution, strict=True)]
        shape = np.broadcast_shapes(*(part.shape for part in parts))
        return Points(self.space, np.concatenate([p.broadcast_to(shape).params for p in parts], -1))
