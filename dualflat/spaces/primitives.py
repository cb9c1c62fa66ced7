"""What each kind of space supplies: stated ones, products and duals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.spaces.coordinates import POTENTIAL_OF, SWAPPED
from dualflat.spaces.numeric.arithmetic import Arithmetic
from dualflat.spaces.numeric.line_search import Convex
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Points


class Primitives(ABC):
    """The inner side of `Space`, which users never call."""

    # Optional: KL from two arrays (parameters, ...) without cancellation, NaN where it cannot.
    _stable_kl: Any = None
    # Optional: log ∫ pᵅq¹⁻ᵅ from the same and α, with a bound on its error.
    _log_affinity: Any = None
    # Optional: the Fisher–Rao distance, from two such arrays.
    _fisher_rao: Any = None
    # Whether the formulas can lose digits, so that their results need checking.
    _cancels: Any = False
    # Those of "theta" and "eta" that are known to be affine in the parameters.
    _affine: Any = frozenset()
    # The parameters of one ordinary point.
    _anchor: Any

    @property
    def _quadratic(self) -> bool:
        """Whether ψ is known to be quadratic, so that the space is Euclidean in some frame."""
        return len(self._affine) == 2

    @property
    def _closed_kl(self) -> Any:
        """The same as `_stable_kl`, but it need only hold the tolerance of `divergence`."""
        return self._stable_kl

    @abstractmethod
    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        """A quantity's entries in SymPy. Those of "domain" are inequalities."""

    @abstractmethod
    def _evaluate(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        """Quantities at the columns of `x`. The rows of "domain" are positive inside it."""

    @abstractmethod
    def _closed(self, coords: str) -> tuple[bool, ...]:
        """For each row of "domain", whether points on that edge are admitted."""

    def _embedded(self, points: Points) -> Points:
        """The same divergences, up to rounding, in a space whose edges have finite potentials."""
        return points

    def _iterates(self, coords: str) -> bool:
        """Whether it takes Newton's iteration to leave these coordinates."""
        return False

    def _summary(self) -> dict[str, Any]:
        """Formulas to show in place of those that spell out every coordinate, by their titles."""
        return {}

    def _read_params(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Check any rule that the domain's inequalities leave out, and give what users see."""
        return values

    def _condition(self, coords: str, row: int) -> Any:
        """The inequality behind a row of "domain", or words for it, to put in a message."""
        return self._formula("domain", coords)[row]

    def _convex(self, coords: str) -> Convex:
        """The potential of "theta" or "eta", in the form that Newton's iteration takes."""
        names = {"potential": POTENTIAL_OF[coords], "gradient": SWAPPED[coords], "domain": "domain"}
        return lambda roles, x, arithmetic: self._evaluate(
            tuple(names[role] for role in roles), coords, x, arithmetic
        )
