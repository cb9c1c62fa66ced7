"""Search for a map that changes a measure between two distributions."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from dualflat.divergences.dispatch import f_divergence, resolve
from dualflat.divergences.pushing import Pushforward, pushforward
from dualflat.runtime.errors import InputError, whole_number
from dualflat.spaces import Gamma, Normal


@dataclass(frozen=True)
class Counterexample:
    """The measure of `p` and `q` is `before`, and is `after` once `map` has moved both."""

    p: Any
    q: Any
    map: Any
    before: float
    after: float

    def __str__(self) -> str:
        change = f"from {self.before:.6g} to {self.after:.6g}"
        return f"y = {self.map} takes the measure {change}, for {self.p!r} and {self.q!r}"


@dataclass(frozen=True)
class Invariance:
    """What `check_invariance` found. It is true if no counterexample turned up, which is no proof.

    Attributes
    ----------
    counterexample : Counterexample or None
    trials : int
        The combinations of a pair and a map that were tried.
    largest_change : float
        The largest relative change among them.
    """

    counterexample: Counterexample | None
    trials: int
    largest_change: float

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __str__(self) -> str:
        if self.counterexample is not None:
            return f"not invariant: {self.counterexample}"
        change = f"largest relative change {self.largest_change:.1g}"
        return f"no counterexample in {self.trials} trials ({change})"


def check_invariance(
    measure: Any,
    *,
    alpha: float | None = None,
    pairs: Any = 4,
    maps: Any = None,
    tolerance: float = 1e-6,
    seed: Any = 0,
) -> Invariance:
    """Test whether a measure between distributions stays the same under invertible maps.

    Parameters
    ----------
    measure : function of two distributions, or a name or SymPy expression as for `f_divergence`
        A function gets two `Pushforward` objects, which have ``pdf``, ``logpdf``, ``support`` and
        ``entropy``, and can be passed on to `f_divergence` or `integral_measure`.
    alpha : float, optional
        The order of a named divergence.
    pairs : int, or a list of pairs of distributions
        By default N(0, 1) against N(1, 2), and then random normals and gammas.
    maps : list of SymPy maps, optional
        As for `pushforward`. By default affine and non-linear maps of the line.
    tolerance : float
        The relative change that counts as a change. It must be above the measure's own error.
    seed : int or numpy.random.Generator

    Examples
    --------
    >>> from dualflat.divergences import check_invariance, entropy_difference
    >>> bool(check_invariance("hellinger", pairs=1))
    True
    >>> found = check_invariance(entropy_difference).counterexample
    >>> found.map, round(found.before, 5), round(found.after, 5)
    (sinh(x), 0.69315, 1.55448)
    """
    if isinstance(measure, str | sympy.Basic) or not callable(measure):
        measure = functools.partial(f_divergence, name=resolve(measure, alpha=alpha))
    if not 0 < tolerance < 1:
        raise InputError("tolerance", f"must be between 0 and 1, but is {tolerance!r}")
    pairs = list(_some_pairs(whole_number(pairs, "pairs"), seed) if np.isscalar(pairs) else pairs)
    moves = _some_maps() if maps is None else [(forward, None) for forward in maps]
    if not pairs or not moves:
        raise InputError("pairs, maps", "must not be empty")

    trials, largest = 0, 0.0
    for p, q in pairs:
        before = _value(measure, _unmoved(p), _unmoved(q))
        for forward, inverse in moves:
            after = _value(measure, *(pushforward(x, forward, inverse) for x in (p, q)))
            # Below 1e-6 the scale stops shrinking, so that a measure of 0 may be rounded.
            size = max(min(abs(before), abs(after)), 1e-6)
            change = 0.0 if before == after else abs(after - before) / size
            trials, largest = trials + 1, max(largest, change)
            if not change <= tolerance:
                return Invariance(Counterexample(p, q, forward, before, after), trials, largest)
    return Invariance(None, trials, largest)


def _value(measure: Any, p: Pushforward, q: Pushforward) -> float:
    if np.isnan(value := float(measure(p, q))):
        raise InputError("measure", f"is NaN for {p!r}")
    return value


def _unmoved(distribution: Any) -> Pushforward:
    return pushforward(distribution, np.positive, np.positive, lambda _: 1.0)


def _some_maps() -> list[tuple[Any, Any]]:
    """Maps of the whole line with their inverses: affine, stretching, one-sided and squeezing."""
    x = sympy.Symbol("x", real=True)
    return [
        (3 * x, x / 3),
        (sympy.sinh(x), sympy.asinh(x)),
        (1 - x / 2, 2 - 2 * x),
        (sympy.exp(x / 2), 2 * sympy.log(x)),
        (sympy.asinh(x), sympy.sinh(x)),
    ]


def _some_pairs(count: int, seed: Any) -> Iterator[tuple[Any, Any]]:
    """Pairs with light tails, most of them alike enough that Pearson's divergence is finite."""
    random, normal, gamma = np.random.default_rng(seed), Normal(), Gamma()
    yield normal(0, 1), normal(1, 2)
    for index in range(1, count):
        a, b, c = random.uniform(0.8, 1.3, 3).round(2)
        if index % 2:
            yield normal(round(a - 1.5, 2), b), normal(round(c - 1, 2), round(1.2 * b, 2))
        else:
            yield gamma(4 * a, 4 * b), gamma(4 * c, 3 * b)
