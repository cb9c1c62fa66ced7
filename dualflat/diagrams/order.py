"""Order-m diagrams: the envelope of the sums of m sites' functions."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from dualflat.diagrams.diagram import Diagram, frozen
from dualflat.diagrams.interior import Interior
from dualflat.polyhedral.hull import Envelope, Lift, OutOfReachError
from dualflat.polyhedral.hull.faces import label_rows
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices
from dualflat.runtime.progress import progress
from dualflat.runtime.rationals import precision

_MOST_ENTRIES = 10**8


class OrderDiagram(Diagram):
    """A diagram whose cell i holds the points that have ``subsets[i]`` as their m nearest sites.

    `locate`, `neighbors`, `faces` and `cells` all count cells in that way. `hidden` lists the sites
    that are in no subset.

    Examples
    --------
    >>> diagram = dualflat.voronoi(dualflat.Poisson()([1, 4, 9]), order=2)
    >>> diagram.subsets.tolist(), diagram.locate([2, 8]).tolist()
    ([[0, 1], [1, 2]], [0, 1])
    """

    @functools.cached_property
    def subsets(self) -> Indices:
        """(cells, m): the sites of each cell inside the domain, in lexicographic order."""
        sites, count = self.site_lift, len(self.sites)
        # The m highest functions are those left by the n − m lowest, which may be fewer.
        flipped = 2 * self.order > count
        subsets = _highest_subsets(
            *((sites.negated(), count - self.order) if flipped else (sites, self.order))
        )
        if flipped:
            subsets = _complements(subsets, count)
        interior = Interior(Envelope(_sums(sites, subsets)), self.frame)
        return frozen(subsets[interior.cells].astype(np.intp))

    @functools.cached_property
    def hidden(self) -> Indices:
        """The sites that are among the m nearest nowhere."""
        return frozen(np.setdiff1d(np.arange(len(self.sites)), self.subsets))

    @functools.cached_property
    def delaunay(self) -> Any:
        """Only a diagram of order 1 has one."""
        raise ValueError("only a diagram of order 1 has a Delaunay triangulation")

    @functools.cached_property
    def lift(self) -> Lift:
        """The sum of each subset's functions."""
        return _sums(self.site_lift, self.subsets)


def _highest_subsets(lift: Lift, size: int) -> Indices:
    """Sets of rows that include all those which are the `size` highest on an open set.

    Within a cell of one order, the next function is one that a neighbouring cell has, or else one
    that is the highest nowhere.
    """
    if size == 0:
        return np.empty((1, 0), np.intp)
    subsets: Indices = np.arange(len(lift))[:, None]
    envelope = Envelope(lift)
    unseen = envelope.hidden
    for order in progress("Raising the order", size - 1, iterable=range(2, size + 1)):
        pairs, cells = envelope.pairs(), np.delete(subsets, envelope.hidden, axis=0)
        if (2 * len(pairs) * order + len(cells) * len(unseen)) * order > _MOST_ENTRIES:
            raise OutOfReachError(
                f"the diagram of order {order} of {len(lift):,} sites has too many cells to list. "
                "`nearest` does not need them, and still works."
            )
        own, others = subsets[pairs.ravel()], subsets[pairs[:, ::-1].ravel()]
        grown = [_extended(own, others), _extended(cells, np.tile(unseen, (len(cells), 1)))]
        subsets = label_rows(np.sort(np.concatenate(grown), axis=1))[0]
        envelope = Envelope(_sums(lift, subsets))
    return subsets


def _extended(subsets: Indices, additions: Indices) -> Indices:
    """Each subset with each of its additions that it lacks."""
    which, slots = np.nonzero((additions[:, :, None] != subsets[:, None]).all(axis=2))
    return np.column_stack([subsets[which], additions[which, slots]])


def _complements(subsets: Indices, count: int) -> Indices:
    members = np.ones((len(subsets), count), bool)
    members[np.arange(len(subsets))[:, None], subsets] = False
    return label_rows(np.nonzero(members)[1].reshape(len(subsets), -1))[0]


def _sums(lift: Lift, subsets: Indices) -> Lift:
    terms = lift.values[subsets]
    errors = (lift.errors[subsets] + subsets.shape[1] * ROUNDING * np.abs(terms)).sum(axis=1)
    layout = functools.partial(_mean_layout, lift, subsets)
    balls = functools.partial(_sum_balls, lift, subsets)
    sums = Lift(terms.sum(axis=1), errors, balls, None, layout)
    sums.bits = max(sums.bits, lift.bits)  # A sum does not show how small its terms are.
    return sums


def _sum_balls(lift: Lift, subsets: Indices, rows: Indices, bits: int) -> Any:
    members, places = np.unique(subsets[rows], return_inverse=True)
    balls = lift.balls(members, bits)
    with precision(bits):
        return balls[places].sum(axis=1)


def _mean_layout(lift: Lift, subsets: Indices) -> Floats:
    return lift.layout()[subsets].mean(axis=1)
