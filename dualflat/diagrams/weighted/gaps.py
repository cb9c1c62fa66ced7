"""The gap φ(x) − z between the surface and lifted points (x, z). It is negative above it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.diagrams.domain import stated_sides
from dualflat.diagrams.exits import are_fenced_off
from dualflat.diagrams.surface import Surface, is_implicit
from dualflat.diagrams.tables import every
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask, rounded
from dualflat.runtime.rationals import balls_around
from dualflat.spaces import Points, Space
from dualflat.spaces.numeric.traced import Traced

_CLEARANCE = 16  # First-order error bounds hold where margins are this many times their errors.
_BITS = 192


class Gaps(NamedTuple):
    """Gaps (k,), NaN unless x is clearly in the domain; θ (k, d); errors; and what is outside."""

    values: Floats
    noise: Floats
    theta: Floats
    theta_errors: Floats
    outside: Mask


@np.errstate(all="ignore")
def measure(surface: Surface, points: Floats, errors: Floats) -> Gaps:
    """The gaps at points (k, d + 1). Where the iteration for θ fails, they count as outside."""
    margins, phi, theta = potential(surface, points[:, :-1], errors[:, :-1])
    doubts = _CLEARANCE * margins.error
    values = phi.value - points[:, -1]
    noise = phi.error + errors[:, -1] + ROUNDING * np.abs(values)
    values[~(every(margins.value > doubts) & (noise < np.inf))] = np.nan
    outside = ~every(~(margins.value < -doubts))
    if is_implicit(surface.space):
        outside |= np.isnan(phi.value) & every(errors < np.inf)
    return Gaps(values, noise, theta.value, theta.error, outside)


def potential(surface: Surface, x: Floats, errors: Any = None) -> list[Traced]:
    """The domain's margins, φ and θ at points (k, d), with error bounds if `errors` are given."""
    space, usable = surface.space, surface.within_reach(x)
    if usable is x:
        margins, phi, theta = space.trace(x, "eta", ("domain", "phi", "theta"), error=errors)
        if (lost := ~np.isfinite(phi.value)).any() and not space._iterates("eta"):
            lost &= every(margins.value > 0) & every(np.isfinite(x))
            _mend(space, x, errors, np.flatnonzero(lost), phi=phi, theta=theta)
        return [margins, phi, theta]
    if stated_sides(space):
        margins = space.trace(x, "eta", ("domain",), error=errors)[0]
    else:
        usable[are_fenced_off(space, usable)] = np.nan
        margins = Traced(np.ones((len(x), 0)), np.ones((len(x), 0)))
    return [margins, *space.trace(usable, "eta", ("phi", "theta"), error=errors)]


def _mend(space: Space, x: Floats, errors: Any, rows: Indices, **parts: Traced) -> None:
    """Redo in balls what overflowed on the way, like log(1 + eˣ), lest it pass for an edge."""
    if not len(rows):
        return
    radii = np.broadcast_to(0.0 if errors is None else errors, x.shape)[rows]
    points = Points(
        space, balls_around(x[rows], np.nan_to_num(radii, nan=np.inf, posinf=np.inf)), "eta"
    )
    for name, part in parts.items():
        part.value[rows], slips = rounded(points.balls(name, _BITS))
        if part.error is not None:
            part.error[rows] = slips


def exact_gaps(surface: Surface, points: Any, bits: int, *, slopes: bool = False) -> Any:
    """For balls (k, d + 1): which lie inside the domain, and the gaps or (gaps, θ) of those."""
    inside = every(surface.margin_balls(points[:, :-1], bits) > 0)
    if is_implicit(surface.space):
        inside &= ~np.isnan(surface.within_reach(points[:, :-1].astype(float))[:, 0])
    within = Points(surface.space, points[inside, :-1], "eta")
    gaps = within.balls("phi", bits) - points[inside, -1]
    return inside, (gaps, within.balls("theta", bits)) if slopes else gaps


@np.errstate(all="ignore")
def reach(surface: Surface, x: Floats, steps: Floats, most: float) -> Floats:
    """How many steps (k, d) from x count as the way to infinity: `most`, or up to the horizon."""
    if not is_implicit(surface.space):
        return np.full(len(x), most)
    x, steps = x.astype(float), steps.astype(float)
    room = surface.horizon / 2 - x * np.sign(steps)
    return np.fmin.reduce(room / np.abs(steps), axis=1, initial=most).clip(2.0**-60)


def least_blur(surface: Surface, *, exact: bool = False) -> float:
    """The share of the way to the domain's edge that no search in floats, or balls, resolves."""
    space = surface.space
    return 2.0**-24 if (is_implicit(space) if exact else space._iterates("eta")) else 2.0**-42
