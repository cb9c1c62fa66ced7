"""Check a user's potential, find its domain, and make its space."""

from __future__ import annotations

import functools
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from dualflat.runtime.errors import InputError
from dualflat.spaces.coordinates import POTENTIAL_OF, SWAPPED
from dualflat.spaces.numeric.translation import Unsupported
from dualflat.spaces.potential import convexity
from dualflat.spaces.potential.image import image
from dualflat.spaces.potential.legendre import closed_form
from dualflat.spaces.potential.pieces import WAVES, margins_around
from dualflat.spaces.potential.space import Potential, is_positive, natural_conditions

_INEQUALITIES = (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)
_MEANINGS = {
    sympy.sec: lambda x: 1 / sympy.cos(x),
    sympy.csc: lambda x: 1 / sympy.sin(x),
    sympy.sech: lambda x: 1 / sympy.cosh(x),
    sympy.csch: lambda x: 1 / sympy.sinh(x),
    sympy.beta: lambda x, y: sympy.gamma(x) * sympy.gamma(y) / sympy.gamma(x + y),
    sympy.Heaviside: lambda x, *_: sympy.Piecewise((1, x > 0), (0, True)),
    sympy.Max: lambda *terms: functools.reduce(lambda x, y: (x + y + abs(x - y)) / 2, terms),
    sympy.Min: lambda *terms: functools.reduce(lambda x, y: (x + y - abs(x - y)) / 2, terms),
}


def from_potential(
    psi: Any, theta: Any, phi: Any, eta: Any, domain: Any, time_limit: float
) -> Potential:
    """See `Space.from_potential`."""
    if (psi is None) == (phi is None):
        raise InputError("psi, phi", "give exactly one of them")
    side, expression, symbols = ("theta", psi, theta) if phi is None else ("eta", phi, eta)
    name = POTENTIAL_OF[side]
    if (eta if phi is None else theta) is not None:
        raise InputError(SWAPPED[side], f"does not go with {name}, whose symbols are {side}")
    if not isinstance(expression, sympy.Expr):
        cause = f"must be a SymPy expression, not {type(expression).__name__}"
        raise InputError(name, f'{cause}. Write it as in sympy.cosh(sympy.Symbol("x"))')
    if any(
        abs(number) > sys.float_info.max for number in expression.atoms(sympy.Rational, sympy.Float)
    ):
        raise InputError(name, "holds a number too large for floating point")
    variables = _variables(symbols, expression, side)
    expression = _plain(_exact(expression))
    stated = _inequalities(domain, variables)
    positive, poles = natural_conditions(expression)
    signed = [
        x if x.is_nonnegative else -x for x in variables if x.is_nonnegative or x.is_nonpositive
    ]
    margins = [condition.gts - condition.lts for condition in stated]
    natural = [x for x in dict.fromkeys(positive + signed) if x not in margins]
    poles = [x for x in poles if x not in margins + signed and -x not in margins + signed]
    try:
        space, samples = _explored(
            Potential(expression, variables, side, tuple(stated), ()), natural, poles
        )
        convexity.check(space, samples)
    except Unsupported as error:
        raise InputError(
            name, f"{error}: write it in elementary, gamma or Bessel functions"
        ) from None
    if not expression.has(sympy.Piecewise):
        space = replace(space, conjugate=closed_form(space, samples, time_limit))
    if not space._iterates(SWAPPED[side]):
        return space
    # A closed form that is only shown still has its domain, but roots in that would cancel too.
    shown = space.conjugate.conditions if space.conjugate else None
    if shown is not None and all((x.gts - x.lts).is_polynomial() for x in shown):
        return replace(space, image=shown)
    return replace(space, image=image(space, samples))


def _variables(symbols: Any, expression: Any, side: str) -> tuple[Any, ...]:
    if not expression.free_symbols:
        raise InputError(POTENTIAL_OF[side], "is constant, and so not strictly convex")
    if symbols is None:
        symbols = sorted(expression.free_symbols, key=lambda x: (len(x.name), x.name))
    variables = tuple(symbols) if np.iterable(symbols) or hasattr(symbols, "shape") else (symbols,)
    if not variables or not all(isinstance(x, sympy.Symbol) for x in variables):
        raise InputError(side, f"must be one or more SymPy symbols, but is {symbols!r}")
    if len({x.name for x in variables}) < len(variables):
        raise InputError(side, f"names a symbol twice in {variables}")
    _refuse_strangers(expression, variables, POTENTIAL_OF[side])
    return variables


def _refuse_strangers(expression: Any, variables: tuple[Any, ...], argument: str) -> None:
    if strangers := sorted(map(str, expression.free_symbols - set(variables))):
        raise InputError(
            argument, f"holds {', '.join(strangers)}, not among the symbols {variables}"
        )


def _exact(expression: Any) -> Any:
    """Read each float as the decimal that it prints as."""
    decimals = {x: sympy.Rational(repr(float(x))) for x in expression.atoms(sympy.Float)}
    return expression.xreplace(decimals)


def _plain(expression: Any) -> Any:
    """Write functions that have no numeric form of their own in terms of those that have."""
    for function, meaning in _MEANINGS.items():
        expression = expression.replace(function, meaning)
    return expression.replace(sympy.log, _split_log)


def _split_log(argument: Any) -> Any:
    """A logarithm with its gamma factors taken out, since those overflow from 172 on."""
    rest, gammas = sympy.S.One, sympy.S.Zero
    for factor in sympy.Mul.make_args(argument):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sympy.gamma):
            gammas += exponent * sympy.loggamma(*base.args)
        else:
            rest *= factor
    return gammas + sympy.log(rest if gammas else argument)


def _inequalities(domain: Any, variables: tuple[Any, ...]) -> list[Any]:
    parts = [] if domain is None else list(domain) if np.iterable(domain) else [domain]
    conditions = [
        c for part in parts for c in (part.args if isinstance(part, sympy.And) else [part])
    ]
    conditions = [c for c in conditions if c is not True and c is not sympy.true]
    for condition in conditions:
        if not isinstance(condition, _INEQUALITIES):
            raise InputError("domain", f"must be SymPy inequalities, but holds {condition!r}")
        _refuse_strangers(condition, variables, "domain")
    return [_exact(condition) for condition in conditions]


def _explored(space: Potential, natural: list[Any], poles: list[Any]) -> tuple[Potential, Any]:
    """The space on one piece of the formula's domain, and samples, the most ordinary first."""
    stated, whole = space.conditions, (*space.conditions, *map(is_positive, natural))
    samples = convexity.explore(space := replace(space, conditions=whole))
    # Take a convex piece if there is any, and of periodic ones that beside the origin.
    convex = convexity.curvature(space, samples) > 0
    distances = np.abs(samples - 0.01).sum(axis=1) * sympy.Tuple(*natural, *poles).has(*WAVES)
    start = samples[np.lexsort((distances, ~convex))[0]]
    at = dict(zip(space.variables, start, strict=True))
    margins = natural + [pole if pole.subs(at) > 0 else -pole for pole in poles]
    sides = dict.fromkeys(side for margin in margins for side in margins_around(margin, at))
    given = [condition.gts - condition.lts for condition in stated]
    space = replace(space, conditions=(*stated, *(is_positive(x) for x in sides if x not in given)))
    kept = space.contains(samples)
    anchor = samples[kept][convex[kept].argmax()]
    return replace(space, _anchor=tuple(anchor.tolist())), samples[kept]
