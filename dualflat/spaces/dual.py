"""The dual of a space."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dualflat.spaces.coordinates import SWAPPED
from dualflat.spaces.numeric.arithmetic import Arithmetic
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Points
from dualflat.spaces.space import Space


def _swap(name: str) -> str:
    return SWAPPED.get(name, name)


@dataclass(frozen=True, repr=False)
class Dual(Space):
    """`base` with θ and η, ψ and φ exchanged. It keeps the parameters and the symbols."""

    base: Space

    def __repr__(self) -> str:
        return f"{self.base!r}.dual"

    @property
    def dual(self) -> Space:
        """The original space."""
        return self.base

    def symbols(self, coords: str) -> tuple[Any, ...]:
        """The SymPy symbols of ``"params"``, ``"theta"`` or ``"eta"``."""
        return self.base.symbols(_swap(coords))

    def names(self, coords: str = "params") -> tuple[str, ...]:
        """The names of the coordinates, as in tables and messages."""
        return self.base.names(_swap(coords))

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        return self.base._formula(_swap(quantity), _swap(coords))

    def _evaluate(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        return self.base._evaluate(tuple(map(_swap, quantities)), _swap(coords), x, arithmetic)

    def _embedded(self, points: Points) -> Points:
        return self.base._embedded(points.dual).dual

    def _iterates(self, coords: str) -> bool:
        return self.base._iterates(_swap(coords))

    def _closed(self, coords: str) -> tuple[bool, ...]:
        return self.base._closed(_swap(coords))

    def _condition(self, coords: str, row: int) -> Any:
        return self.base._condition(_swap(coords), row)

    def _read_params(self, values: Any) -> Any:
        return self.base._read_params(values)

    @property
    def _anchor(self) -> Sequence[float]:
        return self.base._anchor

    @property
    def location(self) -> tuple[int, ...]:
        """The parameters, by index, that can be shifted without changing any divergence."""
        return self.base.location

    @property
    def free(self) -> tuple[int, ...]:
        """The d parameters, by index, that fix a point."""
        return self.base.free

    def complete(self, values: Any) -> Any:
        """All the parameters, from an array (..., d) of the `free` ones."""
        return self.base.complete(values)

    @property
    def _fisher_rao(self) -> Any:
        return self.base._fisher_rao

    @property
    def _affine(self) -> frozenset[str]:
        return frozenset(map(_swap, self.base._affine))

    @property
    def _cancels(self) -> bool:
        return self.base._cancels

    @property
    def _stable_kl(self) -> Any:
        return _reversed(self.base._stable_kl)

    @property
    def _closed_kl(self) -> Any:
        return _reversed(self.base._closed_kl)


def _reversed(form: Callable[[Any, Any], Any] | None) -> Any:
    return form and (lambda p, q: form(q, p))
