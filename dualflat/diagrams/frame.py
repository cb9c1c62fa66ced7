"""The coordinates in which a diagram's cells are straight, and the lifts of sites and points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import arb_mat
from numpy.typing import ArrayLike

from dualflat.diagrams.refinement import finely
from dualflat.polyhedral.hull import Lift
from dualflat.polyhedral.hull.fine import Fine
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.polyhedral.hull.memory import scratch
from dualflat.runtime.errors import InputError
from dualflat.runtime.rationals import precision
from dualflat.runtime.threads import blocks, parallel_for
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.arithmetic import to_balls
from dualflat.spaces.points import SWAPPED
from dualflat.spaces.tracing import BLOCK

_SAMPLE = 64
_LARGEST = np.finfo(float).max
_ACCURACY = 1e-9  # Constructed points with a larger relative error are computed again in balls.


class Frame:
    """Coordinates x in which each site is an affine function: η of `space`, moved to the sites.

    The primal diagram is the dual one of the dual space, so for it `space` is that dual. Where the
    family has location parameters and the sites are far from the origin, x belongs to the points
    with `offset` taken from those parameters. That changes η affinely and no divergence at all.
    Arguments named `coords` always mean the user's own coordinates.
    """

    def __init__(self, sites: Points, kind: str) -> None:
        self.sites, self.kind = sites, kind
        self.space = sites.space if kind == "dual" else sites.space.dual
        self.straight = self.own("eta")
        self.offset = _far_centre(sites)

    @functools.cached_property
    def home(self) -> Floats:
        """An x well inside the domain, among the sites."""
        sample = self.sites.values[:: len(self.sites) // _SAMPLE + 1]
        with np.errstate(all="ignore"):
            mean = self.position(sample, self.sites.coords).mean(axis=0)
        return mean if self.contains(mean) else self.space.anchor.eta

    def own(self, name: str) -> str:
        """Translate a quantity's name between the user's space and `space`, either way."""
        return name if self.kind == "dual" else SWAPPED.get(name, name)

    @np.errstate(over="ignore")
    def functions(self, additive: Floats | None = None, divisor: float = 1.0) -> Lift:
        """The sites as rows (θ, ψ + additive / divisor)."""
        sites = self.sites
        lift = self._lift(sites, ("theta", "psi"))
        if not np.isfinite(lift.values).all():
            raise self._no_function(lift.values)
        lift.keys, lift.layout = sites.values, functools.partial(_isotropic, sites)
        if not self.space._iterates(self.own(sites.coords)):
            lift.fine = functools.partial(self._fine, additive, divisor)
        if additive is not None:
            lift.values[:, -1] += additive / divisor
            lift.errors[:, -1] += ROUNDING * (np.abs(lift.values[:, -1]) + abs(additive / divisor))
            lift.balls = functools.partial(_raised, lift.balls, additive, divisor)
            lift.keys = np.column_stack([sites.values, additive])
            lift.allow_for(additive / divisor)
        return lift

    def queries(self, points: Points, phi: bool = False) -> Lift:
        """A list of points as rows x, or (x, φ). On the domain's edge these can be infinite."""
        return self._lift(points, ("eta", "phi") if phi else ("eta",))

    def contains(self, x: ArrayLike) -> Mask:
        """Which of an array (..., d) of x lie strictly inside the domain, by floats."""
        return self.space.contains(x, "eta")

    def position(self, values: ArrayLike, coords: str) -> Floats:
        """The x of an array in the user's coordinates, by floats."""
        if self.offset is None:
            return self.space.convert(values, self.own(coords), "eta")
        params = self.space.convert(values, self.own(coords), "params") - self.offset
        return self.space.convert(params, "params", "eta")

    def evaluate(self, x: Any, quantity: str, bits: int) -> Any:
        """A quantity of `space`, such as "domain" or "phi", at an array (..., d) of x as balls."""
        return Points(self.space, np.array(x, dtype=object), "eta").balls(quantity, bits)

    def user_balls(self, x: Any, coords: str, bits: int) -> Any:
        """The user's coordinates of an array (..., d) of x, in balls."""
        if self.offset is None:
            return self.evaluate(x, self.own(coords), bits)
        with precision(bits):
            params = self.evaluate(x, "params", bits) + to_balls(self.offset)
        return Points(self.space, params).balls(self.own(coords), bits)

    def homogeneous(self, bits: int) -> tuple[Any, Any]:
        """Matrices of balls that take the user's straight (y, 1) to (x, 1), and back."""
        dim = self.space.dim
        if self.offset is None:
            return (to_balls(np.eye(dim + 1)),) * 2
        with precision(bits):  # The map is affine, so d + 1 points fix it.
            steps = to_balls(np.eye(dim + 1, dim, -1)) * 2.0**-32
            x = self.space.anchor.balls("eta", bits) + steps
            local, user = (
                arb_mat([*rows.T.tolist(), [1] * (dim + 1)])
                for rows in (x, self.user_balls(x, self.straight, bits))
            )
            back = user * local.inv()
            return np.array(back.inv().tolist()), np.array(back.tolist())

    def user_functions(self, rows: Any, bits: int) -> Any:
        """Rows of a lift, as balls, over the user's straight coordinates in place of x."""
        if self.offset is None:
            return rows
        signs = np.append(np.ones(self.space.dim, int), -1)
        with precision(bits):
            return (rows * signs) @ self.homogeneous(bits)[0] * signs

    def points(self, x: Floats, errors: Floats, balls: Callable[..., Any], bits: int) -> Points:
        """Constructed points (k, d) as `Points`; ``balls(rows)`` gives those where floats won't do.

        They are kept in the parameters, unless some lie too near the edge or infinity for those.
        """
        params, doubts, _ = self.space.trace(x, "eta", ("params",), error=errors)[0]
        sample = np.abs(params[:: len(params) // _SAMPLE + 1])
        scale = np.zeros(params.shape[1])
        if len(sample):  # A location's size says nothing of the accuracy it needs.
            location = list(self.space.location)
            scale[location] = np.sort(sample, axis=0)[len(sample) // 2, location]
        vague = np.flatnonzero(~(doubts < _ACCURACY * (np.abs(params) + scale)).all(axis=1))
        params = params if self.offset is None else params + self.offset
        for rows in (vague[block] for block in blocks(len(vague), 4096)):
            params[rows] = self.user_balls(found := balls(rows), "params", bits).astype(float)
            x[rows] = found.astype(float).clip(-_LARGEST, _LARGEST)
        if self.space.contains(params).all():
            return Points(self.sites.space, params)
        x = x if self.offset is None else self.space.convert(params, "params", "eta")
        return Points(self.sites.space, np.ascontiguousarray(x), self.straight)

    def _lift(self, points: Points, quantities: tuple[str, ...]) -> Lift:
        values, coords, error = points.values, self.own(points.coords), np.zeros(())
        if self.offset is not None:
            if coords != "params":
                values, error, _ = self.space.trace(values, coords, ("params",), error=0)[0]
            values, coords = values - self.offset, "params"
            error = error + ROUNDING * np.abs(values) * (self.offset != 0)
        balls = functools.partial(self._balls, points, quantities)
        if quantities == ("eta",) and _is_eta(self.space, coords):
            return Lift(values, error if error.ndim else np.zeros(values.shape), balls)
        values, errors = self._traced(values, error, coords, quantities)
        if not np.isfinite(errors).all():  # A formula has met the edge, or overflowed on the way.
            rows = np.flatnonzero(
                ~np.isfinite(errors).all(axis=1) & np.isfinite(values).all(axis=1)
            )
            values[rows], errors[rows] = rounded(balls(rows, 256))
        return Lift(values, errors, balls)

    def _traced(
        self, given: Floats, error: Floats, coords: str, quantities: tuple[str, ...]
    ) -> tuple[Floats, Floats]:
        """Quantities side by side, and their errors, with no large array in between."""
        if len(quantities) == 1:
            return self.space.trace(given, coords, quantities, error=error)[0][:2]
        shape = len(given), self.space.dim + len(quantities) - 1
        values, errors = np.empty(shape), np.empty(shape)

        def fill(block: slice) -> None:
            doubt = error[block] if error.ndim else error
            parts = self.space.trace(given[block], coords, quantities, error=doubt)
            for field, table in enumerate([values[block], errors[block]]):
                # Column by column, because NumPy copies narrow blocks slowly.
                columns = [*parts[0][field].T, *(part[field] for part in parts[1:])]
                np.stack(columns, axis=1, out=table)

        if given.size > 4 * BLOCK:
            parallel_for(fill, blocks(len(given), BLOCK // given.shape[1]))
        else:
            fill(slice(None))
        return values, errors

    def _balls(self, points: Points, quantities: Sequence[str], rows: Indices, bits: int) -> Any:
        local = Points(self.space, points.values[rows], self.own(points.coords))
        if self.offset is not None:
            with precision(bits):
                local = Points(self.space, local.balls("params", bits) - to_balls(self.offset))
        return np.column_stack([local.balls(quantity, bits) for quantity in quantities])

    def _fine(self, additive: Floats | None, divisor: float, rows: Indices) -> list[Fine]:
        columns = [Fine.of(column) for column in self.sites.values.take(rows, axis=0).T]
        coords = self.own(self.sites.coords)
        if self.offset is not None:
            params = finely(self.space, columns, coords, "params")
            columns = [x - Fine.of(shift) for x, shift in zip(params, self.offset, strict=True)]
            coords = "params"
        *slopes, height = finely(self.space, columns, coords, "theta", "psi")
        if additive is not None:
            height += Fine.of(additive[rows]) / Fine.of(divisor)
        return [*slopes, height]

    def _no_function(self, values: Floats) -> InputError:
        row = int(np.argmin(np.isfinite(values).all(axis=1)))
        site = self.sites[row]
        names = site.space.names(site.coords)
        shown = ", ".join(f"{name} = {x}" for name, x in zip(names, site.values, strict=True))
        if site.interior:
            return InputError("sites", f"{shown} overflows in the lift: rescale the sites", row)
        cause = (
            f"{shown} lies on the edge of the domain, and is infinitely far from every point "
            f"inside it in the {self.kind} diagram. Move it inside, or drop it"
        )
        if self.kind == "dual" and np.isfinite(site.phi):
            cause += ', or use kind="primal", which takes such sites'
        return InputError("sites", cause, row)


def _raised(
    balls: Callable[..., Any], additive: Floats, divisor: float, rows: Indices, bits: int
) -> Any:
    table = balls(rows, bits)
    with precision(bits):
        table[:, -1] += to_balls(additive[rows]) / float(divisor)
    return table


@functools.lru_cache(maxsize=64)
def _is_eta(space: Space, coords: str) -> bool:
    """Whether some coordinates are η itself."""
    if coords != "params" or "eta" not in space._affine:
        return coords == "eta"
    corners = np.eye(len(space.names()) + 1, len(space.names())) + 1
    eta, errors, _ = space.trace(corners, coords, ("eta",), error=0)[0]
    return np.array_equal(eta, corners) and not errors.any()


def _far_centre(sites: Points) -> Floats | None:
    """The middle of the location parameters, where it is far from zero for their spread."""
    if not (location := list(sites.space.location)):
        return None
    sample = np.sort(sites[:: len(sites) // _SAMPLE + 1].params[:, location], axis=0)
    low, middle, high = sample[np.array([1, 2, 3]) * len(sample) // 4]
    if not (far := np.abs(middle) / 16 > high - low).any():
        return None
    offset = np.zeros(len(sites.space.names()))
    offset[location] = np.where(far, middle, 0.0)
    return offset


def _isotropic(sites: Points) -> Floats:
    """The given coordinates, scaled so that cells near a middling site are about round."""
    if len(values := sites.values) < 4096:  # Then walks are short anyway.
        return values
    middle = np.median(values[:: len(values) // _SAMPLE + 1], axis=0)
    theta, eta = sites.space.trace(middle, sites.coords, ("theta", "eta"), jacobian=True)
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.abs(theta.tangent * eta.tangent).sum(axis=0))
    if not (np.isfinite(scale) & (scale > 0)).all() or scale.max() <= 2 * scale.min():
        return values
    return np.multiply(values, scale / scale.max(), out=scratch(values.shape, float))
