"""Look for the Legendre transform of a potential in closed form, within a time limit."""

from __future__ import annotations

import inspect
import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from dualflat.spaces.coordinates import POTENTIAL_OF, SWAPPED
from dualflat.spaces.numeric.translation import Unsupported
from dualflat.spaces.potential.convexity import scattered
from dualflat.spaces.potential.signs import Signs
from dualflat.spaces.potential.space import Conjugate, Potential, is_positive, natural_conditions

_MOST_OPERATIONS = 30  # Squaring a longer formula could take long.


class _TimeIsUp(BaseException):
    """Not an Exception, which SymPy would catch."""


@contextmanager
def until(seconds: float) -> Iterator[None]:
    """Abandon SymPy's work in the block once this thread has computed for so many seconds.

    Other load on the machine does not count. Unlike a signal, this works in any thread and system.
    """
    deadline, events = time.thread_time() + seconds, itertools.count()

    def watch(frame: Any, event: str, _: Any) -> Any:
        module = frame.f_globals.get("__name__", "")
        # A generator may be closing, and Python would then drop the exception and this watch.
        if (
            module.startswith("sympy")
            and not frame.f_code.co_flags & inspect.CO_GENERATOR
            and next(events) % 64 == 0  # Reading this clock is a system call.
            and time.thread_time() > deadline
        ):
            raise _TimeIsUp
        # This one fills in a polynomial of any degree with no call, so watch its every line.
        return watch if frame.f_code.co_name == "dup_from_dict" else None

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        with suppress(_TimeIsUp):
            yield
    finally:
        sys.settrace(previous)


@np.errstate(all="ignore")
def closed_form(space: Potential, samples: Any, time_limit: float) -> Conjugate | None:
    """The tidiest closed form found in time that agrees with the potential at the samples."""
    deadline, other = time.thread_time() + time_limit, SWAPPED[space.side]
    dual = space.symbols(other)
    images = space.convert(samples, "params", other)
    images = images[np.isfinite(images).all(axis=1)]
    real = [sympy.Dummy(real=True) for _ in space.variables]
    to_real = dict(zip(space.variables, real, strict=True))
    gradient = [entry.xreplace(to_real) for entry in space.formula(other, "params")]

    solutions: list[Any] = []
    with (
        until(deadline - time.thread_time()),
        suppress(NotImplementedError, sympy.PolynomialError, TypeError),
    ):
        equations = [slope - target for slope, target in zip(gradient, dual, strict=True)]
        solutions = sympy.solve(equations, real, dict=True, check=False, simplify=False)
    for solution in solutions:
        if set(solution) != set(real) or any(x.has(*real) for x in solution.values()):
            continue
        rough = _conjugate(space, [solution[x] for x in real], Signs(dual, images, tidy=False))
        if checked := _checked(space, rough, images):
            tidy = None
            with until(deadline - time.thread_time()):
                signs = Signs(dual, images, tidy=True)
                tidy = _conjugate(space, checked.inverse, signs)
                logs = tidy.inverse if tidy else ()
                if (inverse := tuple(x.replace(sympy.log, _as_asinh) for x in logs)) != logs:
                    tidy = _conjugate(space, inverse, signs)
            if (tidy := _checked(space, tidy, images)) and tidy.potential.has(sympy.asinh):
                # Its roots overflow from 10¹⁵⁴ on, where Newton's iteration still works.
                tidy = replace(tidy, cancels=tidy.cancels or checked.cancels)
            found = tidy or checked
            # What only rounding can break guards a form that computes, not one that is only shown.
            needed = tuple(x for x in found.conditions if not _hyperbola(x.gts - x.lts))
            return replace(found, conditions=needed) if found.cancels else found
    return None


def _conjugate(space: Potential, inverse: Any, signs: Signs) -> Conjugate | None:
    """φ = θ·η − ψ, on the set where its formula is real and θ is in the domain."""
    try:
        at = dict(zip(space.variables, map(signs.simplify, inverse), strict=True))
        pairing = sympy.Add(*map(sympy.Mul, at.values(), signs.symbols))
        value = space.expression.xreplace(at)
        if value.has(sympy.asinh):  # Written so, e^asinh(a) becomes a root.
            value = sympy.expand_trig(value.expand().replace(sympy.exp, _as_hyperbolic))
        potential = signs.simplify(pairing - value)
        positive, poles = natural_conditions(sympy.Tuple(*at.values(), potential))
        pulled = [(condition.gts - condition.lts).xreplace(at) for condition in space.conditions]
        margins = [part for x in positive + poles + pulled for part in signs.margins(x)]
    except Unsupported:  # A complex or exotic solution.
        return None
    return Conjugate(tuple(at.values()), potential, tuple(map(is_positive, dict.fromkeys(margins))))


def _hyperbola(expression: Any) -> tuple[Any, Any] | None:
    """The a and c > 0 of an expression a + √(a² + c²), which is always positive."""
    if expression.count_ops() > _MOST_OPERATIONS:
        return None
    terms = sympy.Add.make_args(sympy.expand_mul(expression))
    for root in terms if len(terms) > 1 else ():
        rest = sympy.Add(*terms) - root
        if root.is_positive and (square := sympy.expand_mul(root**2 - rest**2)).is_positive:
            return rest, sympy.sqrt(square)
    return None


def _as_asinh(argument: Any) -> Any:
    """A logarithm, as the asinh that SymPy's solver spells out, if it is one."""
    if (parts := _hyperbola(argument)) is None:
        return sympy.log(argument)
    return sympy.asinh(parts[0] / parts[1]) + sympy.log(parts[1])


def _as_hyperbolic(x: Any) -> Any:
    return sympy.cosh(x) + sympy.sinh(x) if x.has(sympy.asinh) else sympy.exp(x)


def _checked(space: Potential, conjugate: Conjugate | None, images: Any) -> Conjugate | None:
    """The candidate, unless a sample shows that it misses part of the image or claims too much.

    A sample that rounding has put on an edge, or made overflow, shows nothing.
    """
    if conjugate is None:
        return None
    other, candidate = SWAPPED[space.side], replace(space, conjugate=conjugate)
    trials = np.vstack([images, scattered(space.dim)])
    try:
        covered = candidate.trace(images, other, ("domain",), error=1e-12 * np.abs(images))[0]
        inverted = np.isfinite(candidate.convert(images, other, "params")).all(axis=1)
        trials = trials[candidate.contains(trials, other)]
        roots, value = candidate.trace(
            trials, other, ("params", POTENTIAL_OF[other]), error=0, jacobian=True
        )
    except Unsupported:
        return None
    slope, check, margins = space.trace(
        roots.value, "params", (other, POTENTIAL_OF[other], "domain"), error=roots.error
    )
    faults = [
        covered.value < -covered.error,
        margins.value < -margins.error,
        np.abs(slope.value - trials) > 1e-9 * np.abs(trials) + 4 * slope.error,
        np.abs(value.value - check.value) > 1e-9 + 4 * (value.error + check.error),
    ]
    works = candidate.contains(images, other) & inverted
    if works.mean() < 0.5 or any(fault.any() for fault in faults):
        return None
    inherent = np.abs(roots.value) + np.einsum("nij,nj->ni", np.abs(roots.tangent), np.abs(trials))
    return replace(conjugate, cancels=bool((roots.error > 1e-12 * (1 + inherent)).any()))
