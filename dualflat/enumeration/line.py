"""The complete decision of unweighted partitions in one dimension.

The bisector of two generators is the slope of the chord of ψ between them, which rises with each.
So the generators that a class can have, given the classes to its left, are an open interval, and
the ends of the next interval are mirror images of its ends in the two sides of the gap between.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import arb

from dualflat.enumeration.lifts import exact_values
from dualflat.polyhedral.cones import Configuration, ImpreciseError, settle, sign
from dualflat.runtime.progress import progress
from dualflat.spaces import Points, Space

_REMEMBERED = 1 << 15
_DEEPEST = 100  # Python limits the depth of a recursion.
_NEWTON_STEPS = 2000

Ends = tuple[Any, Any]


class _Bound:
    """An end of an interval of generators.

    Its `place` is 2i at point i, and odd between points. ``value(bits)`` gives its θ and ψ as
    balls. That is None where either is infinite, and past the last point.
    """

    def __init__(self, place: int, value: Any = None) -> None:
        self.place, self.value = place, value and functools.cache(value)


class Line:
    """Distinct points of a one-dimensional space, and the gaps that bisectors can fall in.

    Gap i lies between the points ``order[i]`` and ``order[i + 1]``.
    """

    def __init__(self, points: Points, configuration: Configuration, ends: Ends) -> None:
        order = configuration.sweep_order()
        first, last = settle(
            lambda bits: exact_values(points[configuration.rows[order[[0, -1]]]], "eta", bits)[:, 0]
        )
        self.order = order if first < last else order[::-1]
        self._points, self._rows, n = points, configuration.rows[self.order], len(order)
        self._table = functools.cache(self._tabulate)
        self._bottom, self._top = (
            _Bound(place, end and functools.partial(_balls, end))
            for place, end in zip((-1, 2 * n), ends, strict=True)
        )
        inside = points.interior[self._rows]
        self._last = n - 1 if inside[-1] else n - 2
        self._beyond = _Bound(2 * self._last + 1)
        self._at = [_Bound(2 * i, lambda bits, i=i: self._table(bits)[i][1:]) for i in range(n)]
        self._at[0] = self._at[0] if inside[0] else self._bottom
        self._mirror = functools.lru_cache(_REMEMBERED)(self._find_mirror)
        self._count = functools.lru_cache(_REMEMBERED)(self._count_from)

    def count(self, gaps: int) -> int:
        """The number of ways to choose so many gaps."""
        if gaps > _DEEPEST:
            return sum(1 for _ in self.choices(gaps))
        firsts = self._open_gaps(self._bottom, self._top, 0, gaps)
        total = 0
        for gap in progress("Partitions", iterable=firsts, unit="gap"):
            total += self._count(*self._cross(self._bottom, self._top, gap), gap + 1, gaps - 1)
        return total

    def choices(self, gaps: int) -> Iterator[tuple[int, ...]]:
        """Each way to choose so many gaps, in lexicographic order."""
        stack: list[Any] = [((), self._bottom, self._top)]
        while stack:
            chosen, low, high = stack.pop()
            open_gaps = self._open_gaps(
                low, high, chosen[-1] + 1 if chosen else 0, gaps - len(chosen)
            )
            if len(chosen) == gaps - 1:
                yield from ((*chosen, gap) for gap in open_gaps)
            else:
                stack.extend(
                    ((*chosen, gap), *self._cross(low, high, gap)) for gap in open_gaps[::-1]
                )

    def _count_from(self, low: _Bound, high: _Bound, start: int, gaps: int) -> int:
        open_gaps = self._open_gaps(low, high, start, gaps)
        if gaps == 1:
            return len(open_gaps)
        return sum(
            self._count(*self._cross(low, high, gap), gap + 1, gaps - 1) for gap in open_gaps
        )

    def _open_gaps(self, low: _Bound, high: _Bound, start: int, left: int) -> range:
        """The gaps, from `start` on, that the next bisector can fall in with `left` to place."""
        gaps = range(max(start, low.place // 2), len(self.order) - left)
        if self._top.value is None:
            return gaps

        def is_out_of_reach(gap: int) -> bool:
            return high.place < 2 * gap and self._compare(self._top, high, gap) <= 0

        return gaps[: bisect.bisect(gaps, False, key=is_out_of_reach)]

    def _cross(self, low: _Bound, high: _Bound, gap: int) -> tuple[_Bound, _Bound]:
        """The interval of the next generator, when the bisector falls in an open gap."""
        if high.place < 2 * gap:
            return self._mirror(high, gap), self._mirror(low, gap + 1)
        return low if low.place > 2 * gap else self._at[gap], self._mirror(low, gap + 1)

    def _tabulate(self, bits: int) -> list[list[arb]]:
        """η, θ and ψ of each point."""
        columns = [self._points.balls(name, bits, decimal=True) for name in ("eta", "theta", "psi")]
        return np.column_stack(columns)[self._rows].tolist()

    def _excess(self, value: tuple[arb, arb], source: _Bound, point: int, bits: int) -> arb:
        """How far (θ, ψ) lies above the line through `source` whose slope is a point's η."""
        (theta, psi), (source_theta, source_psi) = value, source.value(bits)
        return psi - source_psi - self._table(bits)[point][0] * (theta - source_theta)

    def _compare(self, bound: _Bound, source: _Bound, point: int) -> int:
        """The sign of a bound minus the mirror image of `source` in a point."""
        return settle(lambda bits: sign(self._excess(bound.value(bits), source, point, bits)))

    def _find_mirror(self, source: _Bound, point: int) -> _Bound:
        """The generator whose bisector with `source` is a point to its right."""
        if source.value is None:
            return self._top
        others = range(point + 1, self._last + 1)
        above = others.start + bisect.bisect_left(
            others, 0, key=lambda i: self._compare(self._at[i], source, point)
        )
        if above > self._last:  # No later step asks where.
            return self._beyond
        if self._compare(self._at[above], source, point) == 0:
            return self._at[above]
        return _Bound(2 * above - 1, functools.partial(self._solve, source, point, above))

    def _solve(self, source: _Bound, point: int, above: int, bits: int) -> tuple[arb, arb]:
        """Newton's method falls to the root of a convex excess. Its interval form encloses it."""
        slope, theta = self._table(bits)[point][0], self._table(bits)[above][1].mid()

        def evaluate(quantity: str, x: arb) -> arb:
            return Points(self._points.space, np.array([x]), "theta").balls(quantity, bits).item()

        for _ in range(_NEWTON_STEPS):
            excess = self._excess((theta, evaluate("psi", theta)), source, point, bits)
            step = excess / (evaluate("eta", theta) - slope)
            if not excess > 0:
                root = theta + (abs(step) + abs(theta) * arb(2) ** -bits) * arb(0, 8)
                if root.contains(theta - excess / (evaluate("eta", root) - slope)):
                    return root, evaluate("psi", root)
                break
            theta = (theta - step).mid()
        raise ImpreciseError


def line_of(points: Points, configuration: Configuration) -> Line | None:
    """The points as a `Line`, or None if SymPy cannot find the ends of their space."""
    try:
        return Line(points, configuration, _ends(points.space))
    except NotImplementedError:
        return None


@functools.lru_cache(16)
def _ends(space: Space) -> Ends:
    """(θ, ψ) at the lower and the upper end of the domain, or None where either is infinite."""
    if space.regular:
        return None, None
    import sympy

    coords = "params" if len(space.params) == 1 else "theta"
    x, anchor = sympy.Dummy(real=True), float(space.anchor.get(coords)[0])
    real = {space.symbols(coords)[0]: x}
    domain = sympy.And(*(rule.xreplace(real) for rule in space.domain(coords))).as_set()
    pieces = domain.args if domain.is_Union else [sympy.Reals & domain]
    interval = next((piece for piece in pieces if piece.contains(anchor) == sympy.true), domain)
    if not isinstance(interval, sympy.Interval):
        raise NotImplementedError
    theta, psi = space.formula("theta", coords)[0], space.formula("psi", coords)
    ends = [
        tuple(sympy.limit(formula.xreplace(real), x, end, side) for formula in (theta, psi))
        for end, side in ((interval.inf, "+"), (interval.sup, "-"))
    ]
    if not all(value.is_extended_real and value.is_comparable for end in ends for value in end):
        raise NotImplementedError
    lower, upper = (end if end[0].is_finite and end[1].is_finite else None for end in sorted(ends))
    return lower, upper


def _balls(numbers: Any, bits: int) -> list[arb]:
    return [arb(str(number.evalf(bits // 3))) * (1 + arb(0, arb(2) ** -bits)) for number in numbers]
