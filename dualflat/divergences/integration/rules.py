"""Rules for one panel: Clenshaw–Curtis for integrals, and its counterpart for sums over integers.

Both have nodes at the panel's ends, so a peak or a jump cannot hide between two panels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dualflat.divergences.integration.adaptive import VALUE, Panels, Rule, Sums, panel_sums
from dualflat.divergences.integration.integrand import Terms
from dualflat.divergences.kinds import FDivergence
from dualflat.divergences.laws.law import Rows
from dualflat.spaces.points import Array

# The nodes of a panel. A run of this many integers is summed in full.
NODES = 32
_TAIL = 3
_UNIT = (1 - np.cos(np.linspace(0, np.pi, NODES))) / 2


@functools.cache
def _chebyshev() -> Array:
    coefficients = np.linalg.inv(np.polynomial.chebyshev.chebvander(2 * _UNIT - 1, NODES - 1))
    mean = 1 / (1 - np.arange(0, NODES, 2) ** 2) @ coefficients[::2]
    return np.vstack([mean, coefficients[-_TAIL:] / 2])


def smooth_rule(function: Callable[[Rows, Array], tuple[Terms, Array]], kind: FDivergence) -> Rule:
    """The rule for ``function(lines, u)``, which gives terms and dx/du at nodes (nodes, n)."""

    def rule(panels: Panels) -> tuple[Sums, Array]:
        length = panels.stop - panels.start
        u = panels.start + length * _UNIT[:, None]
        terms, slope = function(panels.line, u)
        sums = panel_sums(terms, slope * length, _chebyshev(), kind)
        cut = panels.start + length / 2
        if not kind.smooth and terms.ratio is not None:
            _cut_at_crossings(u, terms.ratio, cut)
            columns, dips = _hidden_crossings(u, terms.ratio)
            cut[columns] = dips
            sums.error[VALUE, columns] += 1e-3 * np.abs(sums.total[VALUE, columns])
        return sums, np.where((panels.start < cut) & (cut < panels.stop), cut, np.nan)

    return rule


def _cut_at_crossings(u: Array, ratio: Array, cut: Array) -> None:
    """Move each cut to where p = q, since the integrand may have a kink there."""
    crossing = ratio[:-1] * ratio[1:] < 0
    columns = np.flatnonzero(crossing.any(axis=0))
    left = crossing[:, columns].argmax(axis=0)
    # Inverse interpolation through four nodes puts the cut much closer than a secant would.
    near = np.clip(left - 1, 0, NODES - 4) + np.arange(4)[:, None]
    x, r = u[near, columns], ratio[near, columns]
    root: Any = sum(
        x[i] * np.prod([r[j] / (r[j] - r[i]) for j in range(4) if j != i], axis=0) for i in range(4)
    )
    good = (u[left, columns] < root) & (root < u[left + 1, columns])
    good &= np.minimum(root - u[0, columns], u[-1, columns] - root) > 1e-6 * (u[-1] - u[0])[columns]
    cut[columns[good]] = root[good]


def _hidden_crossings(u: Array, ratio: Array) -> tuple[Rows, Array]:
    """The panels in which p seems to cross q and come back between two nodes, and where."""
    size = np.abs(ratio)
    row, column = np.nonzero((size[1:-1] < size[:-2]) & (size[1:-1] < size[2:]))
    x, r = (array[row + np.arange(3)[:, None], column] for array in (u, ratio))
    slopes = np.diff(r, axis=0) / np.diff(x, axis=0)
    bend = (slopes[1] - slopes[0]) / (x[2] - x[0])
    vertex = (x[0] + x[1] - slopes[0] / bend) / 2
    drop = bend * (vertex - x[1]) ** 2
    hidden = (r[0] * r[1] > 0) & (r[1] * r[2] > 0) & (1.2 * np.abs(drop) > np.abs(r[1]))
    return column[hidden], vertex[hidden]


@functools.cache
def _gram(length: float) -> tuple[Array, Array]:
    """Integer nodes in a run of `length` integers, and the functionals of `panel_sums` for them."""
    nodes = np.round(_UNIT * (length - NODES)) + np.arange(NODES)
    if length == NODES:
        return nodes, np.full((1, NODES), 1 / NODES)
    # Gram's polynomials are orthogonal over the run, so only the constant one has a sum.
    x, degree = (2 * nodes + 1) / length - 1, np.arange(NODES)
    links = np.sqrt(np.abs(degree**2 * (1 - (degree / length) ** 2) / (4 * degree**2 - 1)))
    basis = [np.zeros(NODES), np.ones(NODES)]
    for k in range(1, NODES):
        basis.append((x * basis[-1] - links[k - 1] * basis[-2]) / links[k])
    coefficients = np.linalg.inv(np.column_stack(basis[1:]))
    return nodes, coefficients[[0, *range(-_TAIL, 0)]]


def counting_rule(function: Callable[[Rows, Array], Terms], kind: FDivergence) -> Rule:
    """The rule for sums of ``function(lines, x)`` over half-open runs of 2ᵏ integers."""

    def rule(panels: Panels) -> tuple[Sums, Array]:
        length = panels.stop - panels.start
        sizes, which = np.unique(length, return_inverse=True)
        nodes = np.array([_gram(size)[0] for size in sizes])
        terms = function(panels.line, panels.start + nodes[which].T)
        sums = Sums(*np.empty((3, 4, len(length))))
        for index, size in enumerate(sizes):
            chosen = which == index
            part = Terms(*(None if x is None else x[:, chosen] for x in terms))  # type: ignore[arg-type]
            for field, update in zip(
                sums, panel_sums(part, size, _gram(size)[1], kind), strict=True
            ):
                field[:, chosen] = update
        cut = panels.start + length / 2
        return sums, np.where(
            (length > NODES) & (cut > panels.start) & (cut < panels.stop), cut, np.nan
        )

    return rule
