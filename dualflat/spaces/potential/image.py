"""State the range of a potential's gradient, if it is a polyhedron or lies inside a quadric.

Along a ray in θ, η tends to the point of its range that lies farthest in the ray's direction, or
runs off in a direction in which the range is unbounded. Balls follow rays so far that rational
limits can be read off. Points (η, 1), directions (η, 0) and sides are all rows of d + 1 numbers.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from flint import arb_mat

from dualflat.runtime.rationals import midpoints, precision, primitive
from dualflat.spaces.coordinates import SWAPPED
from dualflat.spaces.numeric.arithmetic import BALLS, to_balls
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.potential.overflow import with_log_bessel
from dualflat.spaces.potential.space import Potential, in_reals, is_positive

_BITS = 2048
_DEPTHS = np.array([240, 480, 720])  # Three probes leave so many halvings of their ray.
_CLOSE, _DENOMINATOR = 2.0**-200, 2**80  # Floats are read as decimals of up to 17 digits.
_NEAR = 2.0**-140  # A fraction comes so near to an irrational side.
_MOST_DIMENSIONS, _MOST_SIDES, _MOST_PROBES = 6, 128, 512


class _Unknown(Exception):
    """The range has no such form, or the probes cannot tell."""


@np.errstate(all="ignore")
def image(space: Potential, samples: Any) -> tuple[Any, ...] | None:
    """The inequalities of the dual domain, none for all of Rᵈ; or None if they are not found."""
    if space.dim > _MOST_DIMENSIONS or _may_have_kinks(space.expression):
        return None
    symbols = [*space.symbols(other := SWAPPED[space.side]), sympy.S.One]
    random = np.random.default_rng(0)
    ways = (random.integers(-(2**12), 2**12, (16 * space.dim, space.dim)) | 1).astype(object)
    try:
        with precision(_BITS):
            limits = _limits(space, ways)[0]
            margins = _quadric(limits, symbols) or _sides(space, ways) @ symbols
    except _Unknown:
        return None
    margins = [x.as_content_primitive()[1] for x in margins if not x.is_number]
    found = tuple(map(is_positive, sorted(margins, key=sympy.default_sort_key)))
    if not found:
        return found
    # The range may bulge out of a quadric between the rays.
    eta, errors, _ = space.trace(samples, "params", (other,), error=0)[0]
    room, doubts, _ = replace(space, image=found).trace(eta, other, ("domain",), error=errors)[0]
    return None if (room < -4 * doubts).any() else found


def _may_have_kinks(expression: Any) -> bool:
    """At a kink the gradient jumps, and leaves a hole in its range that no ray shows."""
    expression = in_reals(with_log_bessel(expression))
    roots = [x.base for x in expression.atoms(sympy.Pow) if not x.exp.is_Integer]
    touching = any(x.is_nonnegative and not x.is_positive for x in roots)
    return touching or expression.has(sympy.Abs, sympy.Piecewise, sympy.sign)


def _limits(space: Potential, ways: Any) -> tuple[Any, Any]:
    """For rays (k, d) of integers: the limit of η as a row, and that of its product with each."""
    start = to_balls(np.array(space._anchor))[:, None]
    steps = to_balls(ways.T) / [2 ** max(abs(way)).bit_length() for way in ways]

    def at(quantity: str, shares: Any, steps: Any) -> Any:
        theta = start + steps * midpoints(shares / (1 - shares))
        return space._evaluate((quantity,), "params", Traced(theta), BALLS)[0].value

    ends, halves = np.ones(len(ways), object), to_balls(2.0 ** -np.arange(_DEPTHS[-1] + 64))
    walled = ~(at("domain", ends - halves[-1], steps) > 0).all(axis=0)
    ends[walled] = 0
    for half in halves[1:] if walled.any() else ():
        ends[walled] += (at("domain", ends[walled] + half, steps[:, walled]) > 0).all(axis=0) * half
    near, far, last = (at(SWAPPED[space.side], ends - halves[k], steps).T for k in _DEPTHS)
    before, after = (midpoints(np.abs(x)).max(axis=1) for x in (far - near, last - far))
    settled = after < _CLOSE * (1 + midpoints(np.abs(near)).max(axis=1))
    # An η that stays finite at a wall of θ's domain has a range that need not even be convex.
    # One that slows down more than a logarithm may have a limit yet, as θ^-0.001 has.
    if not np.where(settled, ~walled, after > (1 - 2.0**-50) * before).all():
        raise _Unknown
    rows = np.where(settled[:, None], last, (last - far) / after[:, None])
    return np.column_stack([rows, settled.astype(object)]), (last * ways).sum(axis=1)


def _quadric(limits: Any, symbols: list[Any]) -> list[Any]:
    """A concave quadratic that vanishes at all the limits, if some of them fix one."""
    first, second = np.triu_indices(len(symbols))
    terms = limits[:, first] * limits[:, second]
    points = terms[limits[:, -1] > 0]
    # A polyhedron's corners can lie on a quadric too, but several rays find the same one.
    rough = points.astype(float)
    distinct = np.unique((rough / np.abs(rough).max(initial=1)).round(12), axis=0)
    if len(distinct) == len(points) > len(first):
        for column in np.flatnonzero(first == second)[:-1]:  # The first square that it has.
            system = np.vstack([points[: len(first) - 1], np.arange(len(first)) == column])
            right = arb_mat([[0]] * (len(first) - 1) + [[-1]])
            solved = arb_mat(to_balls(system).tolist()).solve(right, nonstop=True).entries()
            if all(x.rad() < _CLOSE for x in solved):
                factors = _integers([*map(_fraction, solved)])
                margin = factors @ np.outer(symbols, symbols)[first, second]
                bend = sympy.hessian(margin, symbols[:-1])
                if (np.abs(terms @ factors) < _CLOSE).all() and bend.is_negative_semidefinite:
                    return [margin]
    return []


def _sides(space: Potential, ways: Any) -> Any:
    """Grow a hull of limits from a tiny simplex, until no side's normal leads out of it."""
    dim, size = space.dim, Fraction(1, 2**48)
    home = np.array([*map(_fraction, to_balls(space.anchor.get(SWAPPED[space.side])))]) - size
    rows = [[*unit, -x] for unit, x in zip(np.eye(dim, dtype=int), home, strict=True)]
    rows.append([*[-1] * dim, home.sum() + (dim + 1) * size])
    # Each side, with the names of the limits that lie on it.
    sides = {primitive(row): set(range(dim + 1)) - {k} for k, row in enumerate(rows)}
    names, known = itertools.count(dim + 1), {(*[0] * dim, 1)}
    for _ in range(_MOST_PROBES):
        if not len(rest := np.array([side for side in sides if side not in known], object)):
            return np.array([*sides], object)
        # A rounder ray is apt to have a rational limit, and a tilted one to find a corner.
        side, way = rest[0], -rest[0, :-1]
        tilt, longest = ways[next(names) % len(ways)], max(abs(way))
        rays = np.array([way * 64 // longest, way * 2**24 + tilt * longest, way])
        limits, heights = _limits(space, rays)
        if abs(heights[-1] - side[-1]) < _NEAR * longest:
            known.add(tuple(side))
            continue
        beyond = [row for row in map(_rounded, limits, rays) if row @ side < 0]
        if not beyond or len(sides := _grown(sides, beyond[0], next(names))) > _MOST_SIDES:
            break
    raise _Unknown


def _grown(sides: dict[Any, set[int]], row: Any, name: int) -> dict[Any, set[int]]:
    """The sides of a cone once it holds another row, by the double description method."""
    values = {side: row @ np.array(side, object) for side in sides}
    grown = {s: on | {name} if not values[s] else on for s, on in sides.items() if values[s] >= 0}
    for kept, lost in itertools.product(grown.copy(), sides.keys() - grown.keys()):
        ridge = sides[kept] & sides[lost]
        if values[kept] and sum(ridge <= on for on in sides.values()) == 2:
            mixed = [values[kept] * b - values[lost] * a for a, b in zip(kept, lost, strict=True)]
            grown[primitive(mixed)] = ridge | {name}
    return grown


def _rounded(limit: Any, way: Any) -> Any:
    """A limit in integers, or zeros if rounding could take it out of the range."""
    row = np.array([*map(_fraction, limit)])
    misses = (x * q.denominator - q.numerator for x, q in zip(limit, row, strict=True))
    if not all(abs(miss) < _CLOSE for miss in misses):
        if not row[-1]:
            return np.zeros(len(row), object)
        axis = abs(way).argmax()  # A point within a face can be irrational, but not its height.
        row[axis] += (_fraction(limit[:-1] @ way) - row[:-1] @ way) / way[axis]
    return _integers(row)


def _fraction(ball: Any) -> Fraction:
    if not (ball := to_balls(ball)).rad() < _CLOSE or not abs(ball) < 2.0**500:
        raise _Unknown
    whole = int((ball.mid() * 2**400).floor().unique_fmpz())
    return Fraction(whole, 2**400).limit_denominator(_DENOMINATOR)


def _integers(row: Any) -> Any:
    return np.array(primitive(row), object)
