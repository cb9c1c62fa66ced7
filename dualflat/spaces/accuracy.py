"""Derive a quantity at points in floats, and again in balls wherever floats fail."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from dualflat.spaces.numeric import refine
from dualflat.spaces.numeric.arithmetic import BALLS, to_balls
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent

if TYPE_CHECKING:
    from dualflat.spaces.points import Points

# The relative error past which a formula that can cancel is computed again.
TOLERANCE = 1e-12


def derive(points: Points, quantity: str) -> Any:
    """A coordinate system or a potential, never NaN: an edge of the domain gives its limit."""
    space = points.space
    if quantity == points.coords:
        return space._read_params(points.values) if quantity == "params" else points.values
    if space._iterates(points.coords) and quantity != "params":
        return derive(points.to("params"), quantity)
    # Newton's root is the true one for coordinates a rounding away, which is all they can ask.
    careful = space._cancels and not space._iterates(points.coords)
    value, error, _ = space.trace(
        points.values, points.coords, (quantity,), error=0 if careful else None
    )[0]
    good = np.isfinite(value)
    if error is not None:
        good &= error <= TOLERANCE * np.abs(value)
    if good.all():
        return value

    table, doubtful = value.reshape(points.size, -1), ~good.reshape(points.size, -1)
    rows = np.flatnonzero(doubtful.any(axis=1))
    flat = points.reshape(-1)
    # On the edge an infinity is the answer; inside, it may be an overflow on the way.
    rows = rows[flat[rows].interior | np.isnan(table[rows]).any(axis=1)]
    if rows.size:
        better = settle(lambda x: _balls(x, (quantity,))[0], flat[rows]).T
        table[rows] = np.where(np.isnan(better), table[rows], better)
    return value


def metric(points: Points) -> Any:
    """The Hessian of ψ at each point."""
    space, flat = points.space, points.reshape(-1)
    hessian = space.trace(flat.theta, "theta", ("eta",), jacobian=True)[0].tangent
    positive = (np.einsum("nii->ni", hessian) > 0).all(axis=1)
    rows = np.flatnonzero(~(np.isfinite(hessian).all(axis=(1, 2)) & positive))

    def entries(x: Lifted) -> Any:
        (theta,) = _balls(x, ("theta",))
        (eta,) = space._evaluate(("eta",), "theta", with_unit_tangent(theta), BALLS)
        return to_balls(eta.tangent.reshape(space.dim**2, -1))

    if rows.size:
        hessian[rows] = settle(entries, flat[rows]).T.reshape(-1, space.dim, space.dim)
    return hessian.reshape(*points.shape, space.dim, space.dim)


# Points, and a step towards the interior to take first, if any.
Lifted = tuple["Points", Any]


def _balls(x: Lifted, quantities: tuple[str, ...]) -> list[Any]:
    points, step = x
    columns = to_balls(points.values.T)
    if step is not None:
        inward = to_balls(points.space.anchor.get(points.coords)[:, None]) - columns
        columns = np.where(points.interior, columns, columns + inward * step)
    parts = points.space._evaluate(quantities, points.coords, Traced(columns), BALLS)
    return [part.value for part in parts]


def lift(x: Lifted, quantities: tuple[str, ...]) -> list[Any]:
    """Balls (width, n) for each quantity, computed once for each distinct point."""
    points, step = x
    _, first, back = np.unique(points.values, axis=0, return_index=True, return_inverse=True)
    return [balls[:, back] for balls in _balls((points[first], step), quantities)]


def settle(compute: Callable[..., Any], *arguments: Points, extra: Any = None) -> Any:
    """Floats (width, n) from a function of n points, or pairs, that works in balls.

    It gets each argument with a step, to pass on to `lift`, and then the rows of `extra`.
    """

    def on(rows: Any, chosen: list[Points]) -> Callable[..., Any]:
        rest = [] if extra is None else [extra[rows]]
        return lambda c, step=None: compute(*((x[c], step) for x in chosen), *(x[c] for x in rest))

    inside = np.logical_and.reduce([points.interior for points in arguments])
    rows, edge = np.flatnonzero(inside), np.flatnonzero(~inside)
    parts = []
    if rows.size:
        parts.append(refine.rounded(on(rows, [x[rows] for x in arguments]), rows.size))
    if edge.size:
        # A rounded η can lie just past the edge, where the parameters lie on it.
        parts.append(
            refine.limit(on(edge, [_in_parameters(x[edge]) for x in arguments]), edge.size)
        )
    return np.hstack(parts)[:, np.argsort(np.concatenate([rows, edge]))]


def _in_parameters(points: Points) -> Points:
    params = points.space.convert(points.values, points.coords, "params")
    if points.coords == "params" or not np.isfinite(params).all():
        return points
    return type(points)(points.space, params)
