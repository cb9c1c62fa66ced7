"""Adaptive quadrature or summation of pairs of laws, on the line and nested in the plane."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dualflat.divergences.integration import probes
from dualflat.divergences.integration.adaptive import MASS_P, MASS_Q, VALUE, Goal, Sums, joined
from dualflat.divergences.integration.integrand import Pairs, Terms
from dualflat.divergences.integration.line import Line
from dualflat.divergences.laws.law import Place, Rows
from dualflat.runtime.threads import blocks
from dualflat.spaces.points import Array

_INNER_AT_ONCE = 512
_MOST_PANELS = 150


def quadrature(pairs: Pairs, goal: Goal) -> Sums:
    """The sums of every pair."""
    discrete = pairs.laws[0].discrete
    if len(discrete) == 1:
        terms = functools.partial(_on_line, pairs)
    else:
        terms = functools.partial(_across, pairs, goal)
        goal = goal._replace(most_panels=_MOST_PANELS)
    sums = Line(terms, pairs.landmarks(np.arange(pairs.count)), discrete[0], goal).integrate()
    probe = probes.past_the_floats if len(discrete) == 1 else probes.in_space
    if goal.kind.invariant and discrete != (True,):
        for pair in np.flatnonzero(~goal.is_met(sums)).tolist():
            sums.diverge(pair, probe(pairs, pair))
    return sums


def _on_line(pairs: Pairs, owners: Rows, base: Array, offset: Array) -> Terms:
    return pairs.terms(owners, Place(base[:, None], offset[..., None]))


def _across(pairs: Pairs, goal: Goal, owners: Rows, base: Array, offset: Array) -> Terms:
    """The integrals along the second axis at nodes of the first."""
    flat: list[Any] = [np.broadcast_to(x, offset.shape).ravel() for x in (owners, base, offset)]
    goal = goal._replace(tolerance=goal.tolerance / 4, most_panels=_MOST_PANELS)
    parts = blocks(offset.size, _INNER_AT_ONCE)
    sums = joined([_along_second(pairs, goal, *(x[part] for x in flat)) for part in parts])
    masses = [sums.scale[row] + np.log(sums.total[row]) for row in (MASS_P, MASS_Q)]
    doubt = np.fmax(sums.scale[VALUE] + np.log(sums.uncertainty()), -np.inf)
    size = np.abs(sums.total[VALUE])
    height, sign = sums.scale[VALUE] + np.log(size), np.sign(sums.total[VALUE])
    height, sign, *masses, doubt = (x.reshape(offset.shape) for x in (height, sign, *masses, doubt))
    return Terms(height, sign, masses[0], masses[1], doubt=doubt)


def _along_second(pairs: Pairs, goal: Goal, owners: Rows, base: Array, offset: Array) -> Sums:
    def terms(rows: Rows, second_base: Array, second_offset: Array) -> Terms:
        offsets = np.stack(np.broadcast_arrays(offset[rows], second_offset), axis=-1)
        return pairs.terms(owners[rows], Place(np.column_stack([base[rows], second_base]), offsets))

    marks = pairs.landmarks(owners, Place(base[:, None], offset[None, :, None]))
    return Line(terms, marks, pairs.laws[0].discrete[1], goal).integrate()
