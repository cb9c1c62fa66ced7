"""Search a potential's domain for a point at which it is not strictly convex."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy
from flint import arb, arb_mat

from dualflat.runtime.errors import InputError
from dualflat.runtime.rationals import precision
from dualflat.spaces.coordinates import POTENTIAL_OF, SWAPPED
from dualflat.spaces.numeric.arithmetic import BALLS, to_balls
from dualflat.spaces.numeric.program import Program
from dualflat.spaces.numeric.traced import Traced, with_unit_tangent
from dualflat.spaces.numeric.translation import translate
from dualflat.spaces.potential.space import Potential

_SAMPLES = 2000
_SUSPECTS = 8
_CROSSINGS = 500
_BITS = 1024


def scattered(dim: int, count: int = _SAMPLES) -> Any:
    """Seeded points at scales from 10⁻⁴ to 10⁴, and in the two orthants of equal signs."""
    random = np.random.default_rng(0)
    scales = np.linspace(0, 4, count)[:, None] * random.uniform(-1, 1, (count, 1))
    points = random.normal(size=(count, dim)) * 10**scales
    points[::4], points[1::4] = np.abs(points[::4]), -np.abs(points[1::4])
    return points


def explore(space: Potential) -> Any:
    """Points (n, d) at which the potential is defined, the most ordinary first."""
    dim = len(space.variables)
    plain = np.outer([1, -1, 0.5 / dim, -0.5 / dim, 0], np.ones(dim))
    trials = np.vstack([plain, scattered(dim)])
    inside = _inside(space, trials)
    if not len(inside):
        inside = _inside(space, _descend(space, trials[:20]))
    if not len(inside):
        raise InputError(
            "domain", f"no point was found where {space.expression} is real and finite"
        )
    # A small or distant domain catches few of the first trials, so look around those it did.
    around = inside[np.arange(_SAMPLES) % len(inside)] + scattered(dim) / 10
    return np.vstack([inside, _inside(space, around)])


def _inside(space: Potential, trials: Any) -> Any:
    value = space.convert(trials, "params", POTENTIAL_OF[space.side])
    return trials[space.contains(trials) & np.isfinite(value)]


def _descend(space: Potential, starts: Any) -> Any:
    """Move towards the domain by raising its worst margin."""
    from scipy.optimize import minimize

    def shortfall(x: Any) -> float:
        margins = np.nan_to_num(space.convert(x, "params", "domain"), nan=-1e100)
        return float(-margins.min(initial=1.0))

    options = {"maxfev": 400, "fatol": 0, "xatol": 0}
    return np.array(
        [minimize(shortfall, x, method="Nelder-Mead", options=options).x for x in starts[:4]]
    )


@np.errstate(all="ignore")
def curvature(space: Potential, points: Any) -> Any:
    """The least eigenvalue of the Hessian, scaled to a unit diagonal. NaN where floats fail."""
    hessian = space.trace(points, "params", (SWAPPED[space.side],), jacobian=True)[0].tangent
    scale = np.sqrt(np.abs(np.einsum("nii->ni", hessian)))
    scale[scale == 0] = 1
    hessian = hessian / scale[:, :, None] / scale[:, None, :]
    finite = np.isfinite(hessian).all(axis=(1, 2))
    least = np.full(len(points), np.nan)
    least[finite] = np.linalg.eigvalsh(hessian[finite])[:, 0]
    return least


def check(space: Potential, samples: Any) -> None:
    """Raise, and name the point, if floats suspect one that ball arithmetic then confirms."""
    least = curvature(space, samples)
    # A Hessian that is singular at one special point, as that of x⁴ is, does no harm.
    generic = (samples != np.round(samples, 6)).all(axis=1)
    flat = np.flatnonzero(generic & (np.abs(least) < 1e-9))
    bent = np.flatnonzero(least <= -1e-9)
    groups = bent, bent[:: len(bent) // _SUSPECTS + 1], flat, np.flatnonzero(np.isnan(least))
    for row in np.concatenate([rows[:_SUSPECTS] for rows in groups]):
        fault = _fault(
            space, samples[row], allow_flat=np.abs(samples[row]).max() > 30 or np.isnan(least[row])
        )
        if fault:
            _refuse(space, f"its Hessian {fault} at {_named(space, samples[row])}")
    for seam in _seams(space.expression):
        _check_across(space, *_straddling(Program(translate(space.variables, [seam])), samples))
    _check_domain(space, samples, samples[np.random.default_rng(0).permutation(len(samples))])


def _check_domain(space: Potential, a: Any, b: Any) -> None:
    """The domain must hold the middle of any two of its points."""
    slips = np.spacing(np.abs(a) + np.abs(b))
    margins, errors, _ = space.trace((a + b) / 2, "params", ("domain",), error=slips)[0]
    if (outside := (margins < -4 * errors).any(axis=1)).any():
        first, second = (_named(space, x[outside.argmax()]) for x in (a, b))
        cause = f"is not convex: it holds {first} and {second}, but not their middle"
        raise InputError("domain", f"{cause}. Give inequalities that choose one piece of it")


def _seams(expression: Any) -> list[Any]:
    """Expressions at whose zeros a formula may have a kink, a jump or a pole."""
    seams = [x.args[0] for x in expression.atoms(sympy.Abs, sympy.sign)]
    seams += [x.lhs - x.rhs for x in expression.atoms(sympy.Rel)]
    seams += [x.base for x in expression.atoms(sympy.Pow) if x.exp.is_negative]
    return sorted((x for x in seams if x.free_symbols), key=sympy.default_sort_key)


@np.errstate(all="ignore")
def _straddling(seam: Program, samples: Any) -> tuple[Any, Any]:
    """Pairs of close points on the two sides of a seam, bisected from pairs of samples."""

    def beyond(points: Any) -> Any:
        return seam([Traced(column[None]) for column in points.T])[0].value[0] > 0

    sides = beyond(samples)
    count = _CROSSINGS * (sides.any() and not sides.all())
    a, b = (np.resize(samples[x], (count, samples.shape[1])) for x in (~sides, sides))
    for _ in range(40 if count else 0):
        middle = (a + b) / 2
        side = beyond(middle)[:, None]
        a, b = np.where(side, a, middle), np.where(side, middle, b)
    return a, b


@np.errstate(all="ignore")
def _check_across(space: Potential, a: Any, b: Any) -> None:
    """The Hessian does not see a seam, so check that each tangent lies below the other point."""
    quantities = POTENTIAL_OF[space.side], SWAPPED[space.side]
    value, slope = space.trace([a, b], "params", quantities, error=0)
    rise, (least, most) = value.value[1] - value.value[0], np.vecdot(slope.value, b - a)
    slack = np.vecdot(slope.error + 1e-12 * np.abs(slope.value), np.abs(b - a)).sum(axis=0)
    jumps = np.maximum(least - rise, rise - most) > slack + value.error.sum(axis=0)
    for fault, rows in (("its slope falls", most < least - slack), ("it jumps", jumps)):
        if rows.any():
            start, end = (_named(space, x[rows.argmax()]) for x in (a, b))
            _refuse(space, f"{fault} on the way from {start} to {end}")


def _named(space: Potential, point: Any) -> str:
    return ", ".join(f"{x} = {at}" for x, at in zip(space.variables, point.tolist(), strict=True))


def _refuse(space: Potential, reason: str) -> None:
    raise InputError(POTENTIAL_OF[space.side], f"is not strictly convex: {reason}")


def _fault(space: Potential, point: Any, allow_flat: bool) -> str | None:
    with precision(_BITS):
        x = with_unit_tangent(to_balls(point[:, None]))
        hessian = space._evaluate((SWAPPED[space.side],), "params", x, BALLS)[0].tangent[..., 0]
        for size in range(1, len(point) + 1):
            minor = arb_mat(hessian[:size, :size].tolist()).det()
            if minor < 0:
                return "has a negative eigenvalue"
            if not minor > 0:
                vanishes = minor.abs_upper() < arb(2) ** (-_BITS // 2)
                return "is singular" if vanishes and not allow_flat else None
    return None
