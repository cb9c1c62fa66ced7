"""Products of spaces: independent distributions side by side."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.runtime.errors import InputError
from dualflat.spaces.coordinates import POTENTIALS, spans, told_apart
from dualflat.spaces.densities.density import Density
from dualflat.spaces.densities.product import ProductDensity
from dualflat.spaces.numeric.arithmetic import Arithmetic
from dualflat.spaces.numeric.stable import length
from dualflat.spaces.numeric.traced import Traced, stack, total
from dualflat.spaces.points import Array, Points
from dualflat.spaces.space import Space


@dataclass(frozen=True, init=False, repr=False)
class Product(Space):
    """The product of spaces, also written ``a * b``. Coordinates are joined and potentials added.

    A parameter's name that two factors share gets a letter: a for the first factor, and so on.

    Examples
    --------
    >>> (dualflat.Poisson() * dualflat.Normal()).params
    (rate, mu, sigma)
    >>> dualflat.Product(dualflat.Bernoulli(), dualflat.Geometric()).params
    (p_a, p_b)
    """

    factors: tuple[Space, ...]

    def __init__(self, *factors: Space) -> None:
        if not factors or not all(isinstance(factor, Space) for factor in factors):
            raise InputError("factors", f"must be one or more spaces, but are {factors!r}")
        flat = (x for f in factors for x in (f.factors if isinstance(f, Product) else [f]))
        object.__setattr__(self, "factors", tuple(flat))

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.factors))})"

    def split(self, points: Points) -> list[Points]:
        """The part of the points in each factor."""
        parts = self._parts(points.coords)
        return [Points(factor, points.values[..., rows], points.coords) for factor, rows in parts]

    def _parts(self, coords: str) -> Iterator[tuple[Space, slice]]:
        widths = [len(factor.names(coords)) for factor in self.factors]
        return zip(self.factors, spans(widths), strict=True)

    @functools.cached_property
    def _names(self) -> dict[str, tuple[str, ...]]:
        numbers = range(1, 1 + sum(factor.dim for factor in self.factors))
        numbered = {stem: tuple(f"{stem}_{i}" for i in numbers) for stem in ("theta", "eta")}
        return {"params": told_apart([factor.names() for factor in self.factors]), **numbered}

    def names(self, coords: str = "params") -> tuple[str, ...]:
        """The names of the coordinates, as in tables and messages."""
        return self._names[coords]

    def symbols(self, coords: str) -> tuple[Any, ...]:
        """The SymPy symbols of ``"params"``, ``"theta"`` or ``"eta"``."""
        from dualflat.spaces.chart import renamed

        own = [factor.params for factor in self.factors] if coords == "params" else []
        return renamed(own, self.names(coords))

    def _renamed(self, expression: Any, factor: Space, rows: slice, coords: str) -> Any:
        names = zip(factor.symbols(coords), self.symbols(coords)[rows], strict=True)
        return expression if isinstance(expression, str) else expression.xreplace(dict(names))

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        entries = tuple(
            self._renamed(entry, factor, rows, coords)
            for factor, rows in self._parts(coords)
            for entry in factor._formula(quantity, coords)
        )
        return (sum(entries),) if quantity in POTENTIALS else entries

    def _evaluate(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        results = [
            factor._evaluate(quantities, coords, x.rows(rows), arithmetic)
            for factor, rows in self._parts(coords)
        ]
        joined = [stack(p, [len(t.value) for t in p], x) for p in zip(*results, strict=True)]
        return [total(t) if q in POTENTIALS else t for q, t in zip(quantities, joined, strict=True)]

    def _iterates(self, coords: str) -> bool:
        return any(factor._iterates(coords) for factor in self.factors)

    def _closed(self, coords: str) -> tuple[bool, ...]:
        return tuple(flag for factor in self.factors for flag in factor._closed(coords))

    def _condition(self, coords: str, row: int) -> Any:
        rules = [(f, r, i) for f, r in self._parts(coords) for i in range(len(f._closed(coords)))]
        factor, rows, own = rules[row]
        return self._renamed(factor._condition(coords, own), factor, rows, coords)

    def _read_params(self, values: Array) -> Array:
        parts = [factor._read_params(values[..., rows]) for factor, rows in self._parts("params")]
        return np.concatenate(parts, axis=-1)

    @property
    def _anchor(self) -> Sequence[float]:
        return [value for factor in self.factors for value in factor._anchor]

    @property
    def location(self) -> tuple[int, ...]:
        """The parameters, by index, that can be shifted without changing any divergence."""
        return tuple(rows.start + i for f, rows in self._parts("params") for i in f.location)

    @property
    def free(self) -> tuple[int, ...]:
        """The d parameters, by index, that fix a point."""
        return tuple(rows.start + i for f, rows in self._parts("params") for i in f.free)

    def complete(self, values: Any) -> Array:
        """All the parameters, from an array (..., d) of the `free` ones."""
        parts = [f.complete(np.asarray(values)[..., rows]) for f, rows in self._parts("theta")]
        return np.concatenate(parts, axis=-1)

    @property
    def regular(self) -> bool:
        """Whether every factor is regular."""
        return all(factor.regular for factor in self.factors)

    @property
    def _affine(self) -> frozenset[str]:
        return frozenset.intersection(*(factor._affine for factor in self.factors))

    @property
    def _cancels(self) -> bool:
        return any(factor._cancels for factor in self.factors)

    @property
    def _stable_kl(self) -> Any:
        return self._joint([factor._stable_kl for factor in self.factors], sum)

    @property
    def _closed_kl(self) -> Any:
        return self._joint([factor._closed_kl for factor in self.factors], sum)

    @property
    def _fisher_rao(self) -> Any:
        return self._joint([factor._fisher_rao for factor in self.factors], length)

    def _joint(self, forms: list[Any], join: Any) -> Any:
        """One closed form from those of the factors, if they all have one."""
        if not all(forms):
            return None
        parts = [(form, rows) for form, (_, rows) in zip(forms, self._parts("params"), strict=True)]
        return lambda p, q: join([form(p[rows], q[rows]) for form, rows in parts])

    @functools.cached_property
    def density(self) -> Density:
        """The distributions behind the points. An observation has entries for each factor."""
        return ProductDensity(self)
