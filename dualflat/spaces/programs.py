"""An atlas as numeric programs. They are remembered, so a later run imports no SymPy for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dualflat.runtime.memory import remembered
from dualflat.spaces.coordinates import spans
from dualflat.spaces.numeric.arithmetic import Arithmetic
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.steps import Steps
from dualflat.spaces.numeric.traced import Traced, stack

if TYPE_CHECKING:
    from dualflat.spaces.stated import Stated


class Outline(NamedTuple):
    """What numeric work needs to know of a chart."""

    names: tuple[str, ...]
    variables: list[slice]
    closed: tuple[bool, ...]
    stated: tuple[str, ...]
    implicit: bool

    def split(self, x: Traced) -> list[Traced]:
        """The rows of `x`, variable by variable."""
        return [x.rows(rows) for rows in self.variables]


class Programs:
    """The `outlines` of a space's charts, and a program for each request that it has had."""

    def __init__(self, space: Stated) -> None:
        self._space, self.outlines = space, _outlines(space)
        self._made: dict[tuple[tuple[str, ...], str], tuple[Program, Any]] = {}

    def run(
        self, quantities: tuple[str, ...], coords: str, x: Traced, arithmetic: Arithmetic
    ) -> list[Traced]:
        """Evaluate quantities that have closed forms."""
        if (quantities, coords) not in self._made:
            steps, widths = _steps(self._space, quantities, coords)
            layout = list(zip(spans([len(own) for own in widths]), widths, strict=True))
            self._made[quantities, coords] = Program(steps), layout
        program, layout = self._made[quantities, coords]
        parts = program(self.outlines[coords].split(x), arithmetic)
        return [stack(parts[own], widths, x) for own, widths in layout]


@remembered
def _outlines(space: Stated) -> dict[str, Outline]:
    return {
        coords: Outline(
            names=tuple(symbol.name for symbol in chart.symbols),
            variables=spans(chart.widths),
            closed=chart.closed,
            stated=tuple(chart.formulas),
            implicit=space._atlas.is_implicit(coords),
        )
        for coords, chart in space._atlas.charts.items()
    }


@remembered
def _steps(
    space: Stated, quantities: tuple[str, ...], coords: str
) -> tuple[Steps, list[Sequence[int]]]:
    """The steps to the quantities, and for each of those the widths of its outputs."""
    from dualflat.spaces.numeric.translation import translate

    atlas = space._atlas
    outputs = [x for quantity in quantities for x in atlas.expressions(quantity, coords) or ()]
    widths = [atlas.widths(quantity, coords) for quantity in quantities]
    return translate(atlas.charts[coords].variables, outputs), widths
