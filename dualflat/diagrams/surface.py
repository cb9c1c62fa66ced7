"""The straight coordinates x of a diagram, and its functions there to full precision.

One frame cannot serve sites that lie in far-apart groups. Where the family has location
parameters, each bisector is therefore written down in a frame of its own, whose *origin* is one
of its sites. Where floats still cancel, its coefficients are rounded from balls.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dualflat.diagrams.frame import Frame
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Lift, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls
from dualflat.spaces.numeric.traced import Traced

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram
    from dualflat.diagrams.slices import Slice

# A bisector is vague if rounding can move it by this share of the way between its sites.
VAGUE = 2.0**-26
# A point is clear of the domain's edge if its margin is this many times the margin's error.
_CLEARANCE = 2.0**10


class Ties(NamedTuple):
    """The differences f₀ − f₁, f₁ − f₂, ... round k cycles of m cells."""

    values: Floats  # (coefficients, m, k): the slope, and then the height
    errors: Floats
    sizes: Floats  # (m, k): how much each difference amounts to at its two sites
    vague: Mask  # (m, k)


class Surface:
    """The manifold of a diagram, in its straight coordinates."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.lift, self.space = diagram, diagram.lift, diagram.frame.space
        self.has_phi = self.lift.values.shape[1] > self.space.dim + 1

    def trace(self, x: Floats, quantities: tuple[str, ...], **options: Any) -> list[Traced]:
        """`Space.trace` at an array (k, d) of x."""
        return self.space.trace(x, "eta", quantities, **options)

    def balls(self, x: Any, quantity: str, bits: int) -> Any:
        """A quantity at an array of balls."""
        return self.diagram.frame.evaluate(x, quantity, bits)

    def clear(self, x: Floats, errors: Floats) -> Mask:
        """Which points lie so far inside the domain that their other coordinates can be trusted."""
        margins, doubts, _ = self.trace(x, ("domain",), error=errors)[0]
        return np.logical_and.reduce([*(margins > _CLEARANCE * doubts).T, *np.isfinite(x.T)])

    def origins(self, cells: Indices) -> Floats | None:
        """(k, parameters): an origin near each cell; None, for the diagram's frame, if it has no use."""
        if not (location := list(self.space.location)):
            return None
        origins = np.zeros((len(cells), len(self.space.params)))
        origins[:, location] = self.diagram.sites.params[self._members(cells)[0]][:, location]
        return origins

    def ties(self, cells: Indices, origins: Floats | None, *, refine: bool = True) -> Ties:
        """The bisectors round each column of `cells` (m, k). With `refine`, none stays vague."""
        values, errors, spots = self._rows(cells, origins)
        following = np.roll(np.arange(len(cells)), -1)
        values = values - values[:, following]
        errors = errors + errors[:, following] + ROUNDING * np.abs(values)
        sizes, vague = self._judge(values, errors, spots, following)
        vague &= cells != cells[following]
        if refine and vague.any():
            side, column = np.nonzero(vague)
            pairs = np.array([cells[side, column], cells[following[side], column]])
            values[:, vague] = self._exact(pairs, None if origins is None else origins[column]).T
            errors[:, vague] = ROUNDING * np.abs(values[:, vague])
        return Ties(values, errors, sizes, vague)

    def spots(self, cells: Indices, origins: Floats | None) -> Floats:
        """(2, m, k): the x of the sites of `cells` (m, k), which can be infinite."""
        if origins is None:
            return self._table[2][:2].take(cells, axis=1)
        return self._rows(cells, origins)[2][:2]

    def _judge(self, values: Floats, errors: Floats, spots: Floats, following: Indices) -> Any:
        with np.errstate(all="ignore"):
            sizes = np.abs((values[:-1] * spots).sum(axis=0) - values[-1])
            sizes += np.abs((values[:-1] * spots[:, following]).sum(axis=0) - values[-1])
            doubts = (errors[:-1] * np.abs(spots)).sum(axis=0) + errors[-1]
        return sizes, doubts > VAGUE * sizes

    def _rows(self, cells: Indices, origins: Floats | None) -> list[Floats]:
        """The functions of `cells`, their errors, and their sites as queries: each (..., m, k)."""
        if origins is None:
            return [table.take(cells, axis=1) for table in self._table]
        parts = []
        for sites in self._members(cells):
            frame = self._local(sites, origins)
            lift = self._functions(frame, sites.ravel())
            parts.append([lift.values, lift.errors, self._spots(frame)])
        values, errors, spots = (sum(part[1:], part[0]) for part in zip(*parts, strict=True))
        return [x.T.reshape(x.shape[1], *cells.shape) for x in (values, errors, spots / len(parts))]

    def _exact(self, pairs: Indices, origins: Floats | None) -> Floats:
        bits = self.lift.bits
        if origins is None:
            distinct, places = np.unique(pairs, return_inverse=True)
            tables = [np.asarray(self.lift.balls(distinct, bits))[places.ravel()]]
        else:
            lifts = (
                self._functions(self._local(sites, origins), sites.ravel())
                for sites in self._members(pairs)
            )
            tables = [lift.balls(np.arange(pairs.size), bits) for lift in lifts]
        with precision(bits):
            first, second = np.split(sum(tables[1:], tables[0]), 2)
            difference = first - second
            return np.where((difference > 0) | (difference < 0), difference, 0).astype(float)

    def _members(self, cells: Indices) -> Indices:
        """(order, ...): the sites of each cell."""
        if self.diagram.order == 1:
            return cells[None]
        return np.moveaxis(self.diagram.subsets[cells], -1, 0)  # type: ignore[attr-defined]

    def _local(self, sites: Indices, origins: Floats) -> Frame:
        given = self.diagram.sites
        params = (given.params[sites] - origins).reshape(sites.size, origins.shape[1])
        frame = Frame(Points(given.space, params), self.diagram.kind)
        frame.offset = None
        return frame

    def _functions(self, frame: Frame, sites: Indices) -> Lift:
        diagram = self.diagram
        a, w = (None if x is None else x[sites] for x in (diagram.additive, diagram.multiplicative))
        if self.has_phi:
            return weighted_functions(frame, a, w)
        lift = frame.functions(a, 1.0 if w is None else w[0])
        return lift.negated() if diagram.farthest else lift

    def _spots(self, frame: Frame) -> Floats:
        sites = frame.sites
        x = frame.position(sites.values, sites.coords)
        if not self.has_phi:
            return x
        return np.column_stack([x, self.space.convert(x, "eta", "phi")])

    @cached_property
    def _table(self) -> list[Floats]:
        spots = self._spots(self.diagram.frame)
        if self.diagram.order > 1:
            spots = spots[self._members(np.arange(len(self.lift)))].mean(axis=0)
        return [np.ascontiguousarray(x.T) for x in (self.lift.values, self.lift.errors, spots)]


class SliceSurface(Surface):
    """A plane through a manifold of more dimensions. Its x is (s, t), and it has one frame."""

    def __init__(self, section: Slice) -> None:
        self.plane, self.lift = section.frame, section.envelope.lift
        self.diagram, self.space = section.diagram, section.diagram.frame.space
        self.has_phi = self.lift.values.shape[1] > 3

    def trace(self, x: Floats, quantities: tuple[str, ...], **options: Any) -> list[Traced]:
        """`Space.trace` on the plane, with θ as the gradient of φ in (s, t)."""
        axes = self.plane.axes
        if options.get("error") is not None:
            error = (options["error"] + ROUNDING * np.abs(x)) @ np.abs(axes)
            options["error"] = error + ROUNDING * np.abs(self.plane.origin)
        parts = self.space.trace(self.plane.embed(x), "eta", quantities, **options)
        for index, (value, error, tangent) in enumerate(parts):
            tangent = None if tangent is None else tangent @ axes.T
            if quantities[index] == "theta":
                value, error = value @ axes.T, None if error is None else error @ np.abs(axes.T)
                tangent = None if tangent is None else axes @ tangent
            parts[index] = Traced(value, error, tangent)
        return parts

    def balls(self, x: Any, quantity: str, bits: int) -> Any:
        """A quantity at an array of balls."""
        with precision(bits):
            axes = to_balls(self.plane.axes)
            found = super().balls(to_balls(self.plane.origin) + x @ axes, quantity, bits)
            return found @ axes.T if quantity == "theta" else found

    def origins(self, cells: Indices) -> None:
        """A plane has one frame."""

    def _judge(self, values: Floats, errors: Floats, spots: Floats, following: Indices) -> Any:
        return np.abs(values[:2]).sum(axis=0), (errors > 2.0**-40 * np.abs(values)).any(axis=0)

    @cached_property
    def _table(self) -> list[Floats]:
        spots = np.zeros((2, len(self.lift)))  # Its sites are elsewhere.
        return [np.ascontiguousarray(self.lift.values.T), self.lift.errors.T.copy(), spots]


def weighted_functions(frame: Frame, additive: Floats | None, weights: Any) -> Lift:
    """The sites as rows (wθ, −w, wψ + a): affine functions of (x, z), to be read at z = φ(x)."""
    plain = frame.functions()
    shifts = np.zeros(len(plain)) if additive is None else additive
    values = _weighted(plain.values, weights, shifts)
    errors = _weighted(plain.errors + ROUNDING * np.abs(plain.values), weights, 0)
    errors[:, -2], errors[:, -1] = 0, errors[:, -1] + ROUNDING * np.abs(values[:, -1])
    keys = np.column_stack([frame.sites.values, weights, shifts])
    return Lift(values, errors, partial(_weighted_balls, plain, weights, shifts), keys)


def _weighted(rows: Any, weights: Any, shifts: Any) -> Any:
    return np.column_stack(
        [rows[:, :-1] * weights[:, None], -weights, rows[:, -1] * weights + shifts]
    )


def _weighted_balls(plain: Lift, weights: Floats, shifts: Floats, rows: Indices, bits: int) -> Any:
    table = plain.balls(rows, bits)
    with precision(bits):
        return _weighted(table, to_balls(weights[rows]), to_balls(shifts[rows]))
