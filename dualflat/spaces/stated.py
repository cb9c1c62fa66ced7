"""Spaces that state their formulas in charts. The rest is composed, or found by Newton's method."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.spaces.coordinates import COORDS, SWAPPED
from dualflat.spaces.numeric.arithmetic import RATIONALS, Arithmetic, Irrational
from dualflat.spaces.numeric.inverse import invert
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.programs import Programs
from dualflat.spaces.space import Space

if TYPE_CHECKING:
    from dualflat.spaces.chart import Chart


class Atlas:
    """The charts of one space, which compose the formulas that none of them states.

    The chart `params` must state θ and η. A chart that does not state the parameters is
    implicit: it is left by inverting the gradient of the other chart's potential.
    """

    def __init__(self, params: Chart, theta: Chart, eta: Chart, **others: Chart) -> None:
        self.charts = {"params": params, "theta": theta, "eta": eta, **others}

    def is_implicit(self, coords: str) -> bool:
        """Whether the way out of this chart has no closed form."""
        return coords in SWAPPED and "params" not in self.charts[coords].formulas

    def widths(self, quantity: str, coords: str) -> Sequence[int]:
        """How many entries each of a quantity's expressions stands for."""
        if quantity == "domain":
            return self.charts[coords].condition_widths
        return self.charts[quantity].widths if quantity in COORDS else (1,)

    def expressions(self, quantity: str, coords: str) -> tuple[Any, ...] | None:
        """A quantity in a chart's variables, or None if it has no closed form there."""
        chart = self.charts[coords]
        if quantity in chart.formulas:
            return chart.formulas[quantity]
        if quantity == coords:
            return chart.variables
        if self.is_implicit(coords):
            return None
        if quantity in self.charts["params"].formulas:
            return self._composed(quantity, "params", coords)
        own = "theta" if quantity == "psi" else "eta"
        if quantity in self.charts[own].formulas:
            return self._composed(quantity, own, coords)
        other = self.expressions(SWAPPED[quantity], coords)
        assert other is not None
        return (self.pairing(self.expressions("eta", coords), coords) - other[0],)

    def pairing(self, vector: Any, coords: str) -> Any:
        """θ·vector, with θ in the variables of `coords`."""
        return self.charts["theta"].dot(self.expressions("theta", coords) or (), vector)

    def _composed(self, quantity: str, via: str, coords: str) -> tuple[Any, ...]:
        inner = dict(
            zip(self.charts[via].variables, self.expressions(via, coords) or (), strict=True)
        )
        return tuple(outer.xreplace(inner) for outer in self.charts[via].formulas[quantity])


class Stated(Space):
    """A space defined by an atlas."""

    @abstractmethod
    def _state(self) -> Atlas:
        """Write down the charts. Numeric work goes through `_programs`, which seldom needs them."""

    def _guess(self, coords: str, target: Any) -> Any:
        """Where Newton's method starts, in the other chart, for the columns of `target`."""
        return self.anchor.get(SWAPPED[coords])[:, None]

    @functools.cached_property
    def _atlas(self) -> Atlas:
        return _shared_atlas(self)

    @functools.cached_property
    def _programs(self) -> Programs:
        return _shared_programs(self)

    def names(self, coords: str = "params") -> tuple[str, ...]:
        """The names of the coordinates, as in tables and messages."""
        return self._programs.outlines[coords].names

    def symbols(self, coords: str) -> tuple[Any, ...]:
        """The SymPy symbols of ``"params"``, ``"theta"`` or ``"eta"``."""
        return self._atlas.charts[coords].symbols

    def _iterates(self, coords: str) -> bool:
        return self._programs.outlines[coords].implicit

    def _closed(self, coords: str) -> tuple[bool, ...]:
        return self._programs.outlines[coords].closed

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
        from dualflat.spaces.chart import spell_out
        from dualflat.spaces.implicit import implicit_formula

        atlas = self._atlas
        if quantity == "domain":
            return spell_out(atlas.charts[coords].conditions, atlas.widths(quantity, coords))
        expressions = atlas.expressions(quantity, coords)
        if expressions is None:
            return implicit_formula(self, quantity, coords)
        return spell_out(expressions, atlas.widths(quantity, coords))

    def _evaluate(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        run, outline = self._run, self._programs.outlines[coords]
        if not outline.implicit:
            return run(quantities, coords, x, arithmetic)
        direct = tuple(q for q in quantities if q == coords or q in outline.stated)
        found = dict(zip(direct, run(direct, coords, x, arithmetic), strict=True))
        if rest := tuple(q for q in quantities if q not in found):
            other = self._invert(coords, x, arithmetic)
            found.update(zip(rest, run(rest, SWAPPED[coords], other, arithmetic), strict=True))
        return [found[quantity] for quantity in quantities]

    def _run(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        """`_evaluate` for quantities that have closed forms."""
        return self._programs.run(quantities, coords, x, arithmetic)

    def _invert(self, coords: str, x: Traced, arithmetic: Arithmetic) -> Traced:
        if arithmetic is RATIONALS:
            raise Irrational(coords)
        with np.errstate(all="ignore"):
            # Newton's iteration takes long to fail.
            (margins,) = self._run(("domain",), coords, Traced(x.value), arithmetic)
            x = x._replace(value=np.where((margins.value > 0).all(axis=0), x.value, np.nan))
            start = self._guess(coords, x.value.astype(float))
            return invert(self._convex(SWAPPED[coords]), x, start, arithmetic)


# Equal spaces share these, so that writing ``Normal()`` again costs nothing.
_shared_atlas = functools.lru_cache(maxsize=256)(lambda space: space._state())
_shared_programs = functools.lru_cache(maxsize=256)(Programs)
