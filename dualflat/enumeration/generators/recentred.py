"""A space seen from the middle of some points, in ball arithmetic, so that nothing cancels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from dualflat.runtime.rationals import midpoints, precision
from dualflat.spaces import Space
from dualflat.spaces.coordinates import POTENTIALS, SWAPPED
from dualflat.spaces.numeric.arithmetic import BALLS, ROUNDING, to_balls
from dualflat.spaces.numeric.traced import Traced

BITS, _NUDGE = 384, 2.0**-140

_exact = np.frompyfunc(lambda ball: arb(ball).mid().fmpq(), 1, 1)  # Balls do not pickle.
_radii = np.vectorize(lambda ball: float(arb(ball).rad()), [float])


class Recentred:
    """A space in coordinates that are zero and orthonormal at one point, the `centre` in η.

    It has the same diagrams, and stands in for a `Space`. Its results are of the type `number`:
    float, or object for balls, on which the caller then works at a precision of `BITS`.
    """

    def __init__(self, space: Space, centre: Any, number: type) -> None:
        self.space, self.dim, self.number = space, space.dim, number
        quantities = ("eta", "theta", "psi", "phi")
        with precision(BITS):
            parts = evaluate(space, centre, "eta", quantities)
            self._zero = {name: _exact(x.value) for name, x in zip(quantities, parts, strict=True)}
            metric = evaluate(space, middles(parts[1].value), "theta", ("eta",), True)[0].tangent
            duals = _exact(roots(metric))
        axes = np.array(fmpq_mat(duals.tolist()).inv().transpose().tolist())
        self._axes = {"theta": axes, "eta": duals}

    def inward(self, values: Any, coords: str) -> Any:
        """From θ or η of the original space to those of this one, at the working precision."""
        return (values - self._zero[coords]) @ self._axes[SWAPPED[coords]].T

    def outward(self, values: Any, coords: str) -> Any:
        """The inverse of `inward`."""
        return to_balls(values) @ self._axes[coords] + self._zero[coords]

    def trace(
        self,
        values: Any,
        coords: str,
        quantities: tuple[str, ...],
        *,
        error: int | None = None,
        jacobian: bool = False,
    ) -> list[Traced]:
        """See `Space.trace`. The values count as exact."""

        def function(balls: Any) -> list[Any]:
            original = self.outward(balls, coords)
            results = [part.value for part in evaluate(self.space, original, coords, quantities)]
            for index, name in enumerate(quantities):
                if name in POTENTIALS:
                    rise = (original - self._zero[coords]) @ self._zero[SWAPPED[coords]]
                    results[index] = np.asarray(results[index] - self._zero[name] - rise)
                elif name != "domain":
                    results[index] = self.inward(results[index], name)
            return results

        with precision(BITS):
            balls = to_balls(values)
            parts = differentiate(function, balls) if jacobian else map(Traced, function(balls))
        return [
            Traced(
                value := part.value.astype(self.number),
                None if error is None else _radii(part.value) + 2 * ROUNDING * np.abs(value),
                part.tangent.astype(self.number) if jacobian else None,
            )
            for part in parts
        ]

    def contains(self, values: Any, coords: str) -> Any:
        """See `Space.contains`."""
        margins = self.trace(values, coords, ("domain",))[0].value
        return (margins > 0).all(axis=-1) & is_finite(values).all(axis=-1)


def evaluate(
    space: Space, balls: Any, coords: str, quantities: tuple[str, ...], jacobian: bool = False
) -> list[Traced]:
    """`Space.trace` on balls (..., coordinates), at a working precision of `BITS`."""
    if jacobian:
        return differentiate(
            lambda x: [y.value for y in evaluate(space, x, coords, quantities)], balls
        )
    *shape, width = balls.shape
    parts = space._evaluate(quantities, coords, Traced(balls.reshape(-1, width).T), BALLS)
    return [
        Traced(to_balls(value.T).reshape(shape if name in POTENTIALS else (*shape, len(value))))
        for name, (value, _, _) in zip(quantities, parts, strict=True)
    ]


def differentiate(function: Callable[[Any], list[Any]], balls: Any) -> list[Traced]:
    """A function of rows (..., width), with its derivatives. Differences have digits to spare."""
    width = balls.shape[-1]
    nudges = _NUDGE * np.moveaxis(np.abs(balls.astype(float)) + 2.0**-60, -1, 0)
    trials = np.stack([balls] * (width + 1))
    for axis in range(width):
        trials[axis + 1, ..., axis] += nudges[axis]
    return [
        Traced(y[0, ...], tangent=np.moveaxis(((y[1:] - y[0]).T / nudges.T).T, 0, -1))
        for y in function(trials)
    ]


def roots(metrics: Any) -> Any:
    """Cholesky's factors R of matrices RᵀR, for balls, or for floats that are barely regular."""
    rest, factors = metrics.copy(), np.empty_like(metrics)
    if rest.dtype == float:
        rest *= 1 + 1e-15 * np.eye(rest.shape[-1])
    for axis in range(rest.shape[-1]):
        row = factors[..., axis, :] = rest[..., axis, :] / abs(rest[..., axis, axis, None]) ** 0.5
        rest -= row[..., :, None] * row[..., None, :]
    return factors


def is_finite(numbers: Any) -> Any:
    """`np.isfinite`, for floats or balls."""
    return np.isfinite(numbers.astype(float, copy=False))


def middles(numbers: Any) -> Any:
    """Balls without their radii, which would grow with each step of an iteration; or floats."""
    return midpoints(numbers) if numbers.dtype == object else numbers


def solve(matrix: Any, right: Any) -> Any:
    """`np.linalg.solve` for balls. A singular system gives NaN."""
    solution = arb_mat(matrix.tolist()).solve(arb_mat(right.tolist()), True, "approx")
    return np.array(solution.tolist())
