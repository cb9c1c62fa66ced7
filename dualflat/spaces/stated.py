"""Spaces that state their formulas in charts. The rest is composed, or found by Newton's method."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from dualflat.spaces.chart import COORDS, SWAPPED, Chart, spans, spell_out
from dualflat.spaces.implicit import implicit_formula
from dualflat.spaces.numeric.arithmetic import RATIONALS, Arithmetic, Irrational
from dualflat.spaces.numeric.functions import Total
from dualflat.spaces.numeric.inverse import invert
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.traced import Traced, stack
from dualflat.spaces.space import Space


class Atlas:
    """The charts of one space, and the programs made from them.

    The chart `params` must state θ and η. A chart that does not state the parameters is
    implicit: it is left by inverting the gradient of the other chart's potential.
    """

    def __init__(self, params: Chart, theta: Chart, eta: Chart, **others: Chart) -> None:
        self.charts = {"params": params, "theta": theta, "eta": eta, **others}
        self._programs: dict[tuple[tuple[str, ...], str], tuple[Program, Any]] = {}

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
        theta, widths = self.expressions("theta", coords), self.charts["theta"].widths
        terms = zip(theta or (), vector, widths, strict=True)
        return sympy.Add(*(Total(a * b) if width > 1 else a * b for a, b, width in terms))

    def _composed(self, quantity: str, via: str, coords: str) -> tuple[Any, ...]:
        inner = dict(
            zip(self.charts[via].variables, self.expressions(via, coords) or (), strict=True)
        )
        return tuple(outer.xreplace(inner) for outer in self.charts[via].formulas[quantity])

    def run(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        """Evaluate quantities that have closed forms."""
        chart = self.charts[coords]
        if (quantities, coords) not in self._programs:
            outputs = [e for q in quantities for e in self.expressions(q, coords) or ()]
            widths = [self.widths(quantity, coords) for quantity in quantities]
            layout = list(zip(spans([len(w) for w in widths]), widths, strict=True))
            self._programs[quantities, coords] = Program(chart.variables, outputs), layout
        program, layout = self._programs[quantities, coords]
        parts = program(chart.split(x), arithmetic)
        return [stack(parts[own], widths, x) for own, widths in layout]


class Stated(Space):
    """A space defined by an atlas."""

    @abstractmethod
    def _state(self) -> Atlas:
        """Write down the charts."""

    def _guess(self, coords: str, target: Any) -> Any:
        """Where Newton's method starts, in the other chart, for the columns of `target`."""
        return self.anchor.get(SWAPPED[coords])[:, None]

    @functools.cached_property
    def _atlas(self) -> Atlas:
        return _shared_atlas(self)

    def symbols(self, coords: str) -> tuple[Any, ...]:
        """The SymPy symbols of ``"params"``, ``"theta"`` or ``"eta"``."""
        return self._atlas.charts[coords].symbols

    def _iterates(self, coords: str) -> bool:
        return self._atlas.is_implicit(coords)

    def _closed(self, coords: str) -> tuple[bool, ...]:
        return self._atlas.charts[coords].closed

    def _formula(self, quantity: str, coords: str) -> tuple[Any, ...]:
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
        atlas = self._atlas
        if not atlas.is_implicit(coords):
            return atlas.run(quantities, coords, x, arithmetic)
        direct = tuple(q for q in quantities if q == coords or q in atlas.charts[coords].formulas)
        found = dict(zip(direct, atlas.run(direct, coords, x, arithmetic), strict=True))
        if rest := tuple(q for q in quantities if q not in found):
            other = self._invert(coords, x, arithmetic)
            found.update(
                zip(rest, atlas.run(rest, SWAPPED[coords], other, arithmetic), strict=True)
            )
        return [found[quantity] for quantity in quantities]

    def _invert(self, coords: str, x: Traced, arithmetic: Arithmetic) -> Traced:
        if arithmetic is RATIONALS:
            raise Irrational(coords)
        with np.errstate(all="ignore"):
            start = self._guess(coords, x.value.astype(float))
            return invert(self._convex(SWAPPED[coords]), x, start, arithmetic)


@functools.lru_cache(maxsize=256)
def _shared_atlas(space: Stated) -> Atlas:
    """Equal spaces share their programs, so that writing ``Normal()`` again costs nothing."""
    return space._state()
