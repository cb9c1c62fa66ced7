"""The straight coordinates x of a diagram, and its functions there to full precision.

One frame cannot serve sites that lie in far-apart groups. Where the family has location
parameters, each bisector is therefore written down in a frame of its own, whose *origin* is one
of its sites. Where floats still cancel, its coefficients are rounded from balls.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from flint import arb

from dualflat.diagrams.approach import fence
from dualflat.diagrams.domain import inequalities, is_unstated, stated_sides
from dualflat.diagrams.frame import Frame
from dualflat.diagrams.tables import every
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Lift, Mask
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import to_balls

if TYPE_CHECKING:
    from dualflat.diagrams.diagram import Diagram
    from dualflat.diagrams.slices import Slice

# A bisector is vague if rounding can move it by this share of the way between its sites.
VAGUE = 2.0**-26
# A point is clear of the domain's edge if its margin is this many times the margin's error.
_CLEARANCE = 2.0**10
# Without a closed form for θ, curves are followed to so many times the size of the sites.
_HORIZON = 2.0**17
# Beyond the lift's own, so that balls follow a line to within 10⁻¹⁰⁰ of the domain's edge.
_SPARE_BITS = 320


class Ties(NamedTuple):
    """The differences f₀ − f₁, f₁ − f₂, ... round k cycles of m cells."""

    values: Floats  # (coefficients, m, k): the slope, and then the height
    errors: Floats
    sizes: Floats  # (m, k): how much each difference amounts to at its two sites
    vague: Mask  # (m, k)
    spots: Floats  # (2, m, k): the x of the sites, which can be infinite


class Surface:
    """The manifold of a diagram, in its straight coordinates."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.lift, self.space = diagram, diagram.lift, diagram.frame.space

    @property
    def weights(self) -> tuple[Floats, Floats]:
        """The multiplicative and additive weights of a diagram with curved cells, as lifted."""
        return cast("Any", self.diagram)._weights

    def heaviest_first(self, cells: Indices) -> Indices:
        """Each row of an array (k, m) of cells, by falling multiplicative weight."""
        return np.take_along_axis(cells, (-self.weights[0][cells]).argsort(kind="stable"), 1)

    def embed(self, x: Floats, errors: Any) -> tuple[Floats, Any]:
        """An array (k, 2) of x and its errors, as η of `space`."""
        return x, errors

    def project(self, eta: Floats) -> Floats:
        """The x of an array (k, d) of η."""
        return eta

    def project_steps(self, steps: Floats) -> Floats:
        """The changes in x for an array (..., d) of changes in η."""
        return steps

    def within_reach(self, eta: Floats) -> Floats:
        """An array (k, d) with NaN for the points where an iteration for θ would fail, slowly."""
        if not is_implicit(self.space):
            return eta
        usable = np.abs(eta).max(axis=1) < self.horizon
        if stated_sides(self.space):
            usable &= self.space.contains(eta, "eta")
        else:
            normals, levels = fence(self.space)
            usable &= (eta @ normals + levels > 0).all(axis=1)
        return np.where(usable[:, None], eta, np.nan)

    def margins(self, x: Floats) -> Floats:
        """(k, inequalities): positive inside the domain."""
        eta = self.embed(x, 0.0)[0]
        eta = eta if self.is_stated else self.within_reach(eta)
        return self.space.convert(eta, "eta", "domain")

    def sides(self, x: Floats, errors: Floats) -> tuple[Mask, Mask]:
        """Which points are clear of the domain's edge, and which surely lie outside.

        The other coordinates of a clear one can be trusted. Those beyond the reach of an iteration
        count as outside.
        """
        known = every(np.isfinite(x))
        if not self.is_bounded:
            return known, np.zeros(len(x), bool)
        x, errors = self.embed(x, errors)
        x = self.within_reach(x)
        margins, doubts, _ = self.space.trace(x, "eta", ("domain",), error=errors)[0]
        return known & every(margins > _CLEARANCE * doubts), known & ~every(margins >= -4 * doubts)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether the domain has an edge, or an iteration has a horizon."""
        return is_implicit(self.space) or stated_sides(self.space) > 0

    @cached_property
    def is_stated(self) -> bool:
        """Whether formulas give the domain, so that finding its edge takes no iteration."""
        return not is_unstated(self.space) or stated_sides(self.space) > 0

    @property
    def has_balls(self) -> bool:
        """Whether points that floats cannot convert can be converted as balls."""
        return not self.space._iterates("eta")

    @cached_property
    def bits(self) -> int:
        """The precision of those balls."""
        return self.lift.bits + _SPARE_BITS

    def balls(self, cells: Indices) -> Any:
        """(..., 3): the functions of an array of cells."""
        distinct, places = np.unique(cells, return_inverse=True)
        return np.asarray(self.lift.balls(distinct, self.bits))[places.reshape(cells.shape)]

    def spot_balls(self, cells: Indices) -> Any:
        """(..., 2): the x of the cells' sites, or 0 where it is infinite."""
        members = self._members(cells)
        queries = self.diagram.frame.queries(self.diagram.sites[members.ravel()])
        spots = np.asarray(queries.balls(np.arange(members.size), self.bits))
        spots = np.where(np.isfinite(spots.astype(float)), spots, to_balls(0))
        with precision(self.bits):
            return spots.reshape(*members.shape, 2).sum(axis=0) / len(members)

    def margin_balls(self, eta: Any, bits: int) -> Any:
        """(k, inequalities): the stated margins at balls (k, d)."""
        if not stated_sides(self.space):
            return np.ones((len(eta), 0))
        return self.diagram.frame.evaluate(eta, "domain", bits)

    def origins(self, cells: Indices) -> Floats | None:
        """(k, parameters): an origin near each cell, or None if the family cannot be shifted."""
        if not (location := list(self.space.location)):
            return None
        origins = np.zeros((len(cells), len(self.space.names())))
        origins[:, location] = self.diagram.sites.params[self._members(cells)[0]][:, location]
        return origins

    def ties(
        self, cells: Indices, origins: Floats | None, *, refine: bool = True, share: float = VAGUE
    ) -> Ties:
        """The bisectors round each column of `cells` (m, k). With `refine`, none stays vague."""
        values, errors, spots = self._rows(cells, origins)
        following = np.arange(1 - len(cells), 1)
        values = values - values.take(following, axis=1)
        errors = errors + errors.take(following, axis=1) + ROUNDING * np.abs(values)
        sizes, vague = self._judge(values, errors, spots, spots.take(following, axis=1), share)
        vague &= cells != cells[following]
        if refine and vague.any():
            side, column = np.nonzero(vague)
            pairs = np.array([cells[side, column], cells[following[side], column]])
            values[:, vague] = self._exact(pairs, None if origins is None else origins[column]).T
            errors[:, vague] = ROUNDING * np.abs(values[:, vague])
        return Ties(values, errors, sizes, vague, spots)

    @np.errstate(all="ignore")
    def _judge(
        self, values: Floats, errors: Floats, spots: Floats, others: Floats, share: float
    ) -> Any:
        """The sizes of bisectors at their two sites, and which are vague."""
        (a, b, height), (x, y) = values, spots
        sizes = abs(a * x + b * y - height) + abs(a * others[0] + b * others[1] - height)
        doubts = errors[0] * abs(x) + errors[1] * abs(y) + errors[2]
        return sizes, doubts > share * sizes

    def _rows(self, cells: Indices, origins: Floats | None) -> list[Floats]:
        """The functions of `cells`, their errors, and their sites as queries: each (..., m, k)."""
        if origins is None:
            rows = self._table.take(cells.ravel(), axis=0).T.copy().reshape(8, *cells.shape)
            return [rows[:3], rows[3:6], rows[6:]]
        parts = []
        for sites in self._members(cells):
            frame = self._local(sites, origins)
            lift = self._functions(frame, sites.ravel())
            parts.append([lift.values, lift.errors, frame.position(frame.sites.values, "params")])
        values, errors, spots = (sum(part[1:], part[0]) for part in zip(*parts, strict=True))
        return [x.T.reshape(x.shape[1], *cells.shape) for x in (values, errors, spots / len(parts))]

    def _exact(self, pairs: Indices, origins: Floats | None) -> Floats:
        bits = self.bits
        if origins is None:
            tables = [self.balls(pairs.ravel())]
        else:
            lifts = (
                self._functions(self._local(sites, origins), sites.ravel())
                for sites in self._members(pairs)
            )
            tables = [lift.balls(np.arange(pairs.size), bits) for lift in lifts]
        with precision(bits):
            first, second = np.split(sum(tables[1:], tables[0]), 2)
            return sharp(first - second).astype(float)

    def _members(self, cells: Indices) -> Indices:
        """(order, ...): the sites of each cell."""
        if self.diagram.order == 1:
            return cells[None]
        return np.moveaxis(self.diagram.subsets[cells], -1, 0)

    def _local(self, sites: Indices, origins: Floats) -> Frame:
        given = self.diagram.sites
        params = (given.params[sites] - origins).reshape(sites.size, origins.shape[1])
        frame = Frame(Points(given.space, params), self.diagram.kind)
        frame.offset = None
        return frame

    def _functions(self, frame: Frame, sites: Indices) -> Lift:
        diagram = self.diagram
        a, w = (None if x is None else x[sites] for x in (diagram.additive, diagram.multiplicative))
        lift = frame.functions(a, 1.0 if w is None else w[0])
        return lift.negated() if diagram.farthest else lift

    @cached_property
    def sites(self) -> Floats:
        """(n, d): the η of the sites, which can be infinite."""
        return self.diagram.frame.position(self.diagram.sites.values, self.diagram.sites.coords)

    @cached_property
    def extent(self) -> float:
        """The largest finite coordinate of those."""
        return float(np.abs(self.sites[np.isfinite(self.sites)]).max(initial=0))

    @cached_property
    def horizon(self) -> float:
        """The largest η for which to try an iteration."""
        return _HORIZON * max(self.extent, 1)

    @cached_property
    def _table(self) -> Floats:
        """(n, 8): all that `_rows` needs of a cell, in one line of the cache."""
        spots = self.project(self.sites)
        if self.diagram.order > 1:
            spots = spots[self._members(np.arange(len(self.lift)))].mean(axis=0)
        return np.concatenate([self.lift.values, self.lift.errors, spots], axis=1)


class SliceSurface(Surface):
    """A plane through a manifold of more dimensions. Its x is (s, t), and it has one frame.

    Attributes
    ----------
    origin, axes : (d,) and (2, d) arrays
        The plane in the frame of the whole diagram.
    """

    def __init__(self, section: Slice) -> None:
        self._section, self.diagram, self.lift = section, section.diagram, section.envelope.lift
        self.space = self.diagram.frame.space
        plane = self.plane.astype(float)
        self.axes, self.origin, self._inverse = plane[:2], plane[2], np.linalg.pinv(plane[:2])

    @property
    def plane(self) -> Any:
        """(3, d): the axes and the origin as balls. Kept, they would not pickle."""
        return embedding(self._section, self.lift.bits + 64)

    def embed(self, x: Floats, errors: Any) -> tuple[Floats, Any]:
        """An array (k, 2) of x and its errors, as η of `space`."""
        errors = (errors + ROUNDING * np.abs(x)) @ np.abs(self.axes) + ROUNDING * abs(self.origin)
        return self.origin + x @ self.axes, errors

    def project(self, eta: Floats) -> Floats:
        """The x of an array (k, d) on the plane, or of the plane's nearest points."""
        return self.project_steps(eta - self.origin)

    def project_steps(self, steps: Floats) -> Floats:
        """The changes in x for an array (..., d) of changes in η."""
        return steps @ self._inverse

    def origins(self, cells: Indices) -> None:
        """A plane has one frame."""

    @property
    def has_balls(self) -> bool:
        """A plane's points need no converting."""
        return False

    def _judge(
        self, values: Floats, errors: Floats, spots: Floats, others: Floats, share: float
    ) -> Any:
        return np.abs(values[:2]).sum(axis=0), (errors > share / 2**14 * np.abs(values)).any(axis=0)


def sharp(balls: Any) -> Any:
    """The same, with exact zeros for those that may be zero."""
    return np.frompyfunc(lambda x: x if x != 0 or math.isnan(x) else arb(0), 1, 1)(balls)


def is_implicit(space: Space) -> bool:
    """Whether the domain of η ends at a horizon, or sooner where the iteration for θ gives out.

    So it does unless it is stated and θ is free. Toward a wall of θ the iteration is slow, and φ
    is so nearly linear that little happens there.
    """
    return is_unstated(space) or (space._iterates("eta") and inequalities(space.dual) > 0)


def embedding(section: Slice, bits: int) -> Any:
    """(3, d): the balls that take rows (s, t, 1) to x in the frame of the whole diagram."""
    plane = section.frame
    columns = np.column_stack([np.vstack([plane.axes, plane.origin]), [0, 0, 1]]).T
    with precision(bits):
        return (section.diagram.frame.homogeneous(bits)[0] @ to_balls(columns))[:-1].T
