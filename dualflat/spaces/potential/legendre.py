"""Look for the Legendre transform of a potential in closed form, within a time limit."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from dualflat.spaces.numeric.program import Unsupported
from dualflat.spaces.points import SWAPPED
from dualflat.spaces.potential.convexity import scattered
from dualflat.spaces.potential.space import Conjugate, Potential, is_positive, natural_conditions
from dualflat.spaces.stated import POTENTIAL_OF


class _TimeIsUp(BaseException):
    """Not an Exception, which SymPy would catch."""


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Abandon the block at the deadline. Unlike a signal, this works in any thread and system."""

    def watch(frame: Any, event: str, _: Any) -> None:
        if time.monotonic() > deadline and frame.f_globals.get("__name__", "").startswith("sympy"):
            raise _TimeIsUp

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        with suppress(_TimeIsUp):
            yield
    finally:
        sys.settrace(previous)


def closed_form(space: Potential, samples: Any, time_limit: float) -> Conjugate | None:
    """The simplest closed form found in time that agrees with the potential at the samples."""
    deadline, other = time.monotonic() + time_limit, SWAPPED[space.side]
    dual = space.symbols(other)
    real = [sympy.Dummy(real=True) for _ in space.variables]
    to_real = dict(zip(space.variables, real, strict=True))
    gradient = [entry.xreplace(to_real) for entry in space.formula(other, "params")]

    solutions: list[Any] = []
    with _until(deadline), suppress(NotImplementedError, sympy.PolynomialError, TypeError):
        equations = [slope - target for slope, target in zip(gradient, dual, strict=True)]
        solutions = sympy.solve(equations, real, dict=True, check=False, simplify=False)
    for solution in solutions:
        if set(solution) != set(real) or any(x.has(*real) for x in solution.values()):
            continue
        inverse = tuple(solution[x] for x in real)
        at = dict(zip(space.variables, inverse, strict=True))
        potential = sympy.Add(*map(sympy.Mul, inverse, dual)) - space.expression.xreplace(at)
        if found := _verified(space, samples, inverse, potential):
            tidy = potential
            with _until(deadline):
                tidy = sympy.simplify(potential)
            return _verified(space, samples, inverse, tidy) or found
    return None


@np.errstate(all="ignore")
def _verified(space: Potential, samples: Any, inverse: Any, potential: Any) -> Conjugate | None:
    """The candidate with its domain, if it inverts the gradient there and nowhere else."""
    other = SWAPPED[space.side]
    samples = samples[np.abs(samples).max(axis=1) < max(10, 2 * np.abs(samples[0]).max())]
    images = space.convert(samples, "params", other)
    try:
        conjugate = Conjugate(inverse, potential, _domain(space, inverse, potential, images[0]))
        candidate = replace(space, conjugate=conjugate)
        trials = scattered(space.dim)[:600]
        trials = np.vstack([images, trials[candidate.contains(trials, other)]])
        roots, value = candidate.trace(trials, other, ("params", POTENTIAL_OF[other]), error=0)
    except (Unsupported, TypeError):  # Complex or exotic solutions.
        return None
    slope, dual_value = space.trace(
        roots.value, "params", (other, POTENTIAL_OF[other]), error=np.nan_to_num(roots.error)
    )
    # Rounding may spoil the few samples that lie next to an edge.
    covers = candidate.contains(images, other).mean() > 0.99
    agrees = [
        (np.abs(a - b) <= 1e-9 * np.abs(b) + 4 * error).mean() > 0.99
        for a, b, error in (
            (slope.value, trials, slope.error),
            (value.value, dual_value.value, value.error + dual_value.error),
        )
    ]
    return conjugate if covers and all(agrees) else None


def _domain(space: Potential, inverse: Any, potential: Any, image: Any) -> tuple[Any, ...]:
    at = dict(zip(space.variables, inverse, strict=True))
    there = dict(zip(space.symbols(SWAPPED[space.side]), image.tolist(), strict=True))
    positive, poles = natural_conditions(sympy.Tuple(*inverse, potential))
    positive += [pole if pole.subs(there) > 0 else -pole for pole in poles]
    positive += [(condition.gts - condition.lts).xreplace(at) for condition in space.conditions]
    margins = [x for x in dict.fromkeys(positive) if not x.is_positive]
    return tuple(is_positive(x) for x in margins if 1 / x not in margins or not x.has(sympy.Pow))
