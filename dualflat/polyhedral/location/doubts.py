"""What floats leave open: a few contenders are ranked in balls, and a crowd is seen close up."""

from __future__ import annotations

import functools
import heapq
import itertools
from typing import Any

import numpy as np
from flint import arb_mat

from dualflat.polyhedral.hull.faces import components
from dualflat.polyhedral.hull.lift import Indices, Lift, Mask, rounded
from dualflat.polyhedral.location.boxes import SHEARED
from dualflat.runtime.rationals import midpoints, precision
from dualflat.runtime.threads import blocks


def crowds(points: Indices, rivals: Indices, most: int) -> tuple[Mask, list[Any]]:
    """Group the (point, rival) pairs that are linked to a point with more than `most` rivals.

    Returns which pairs are in no group, and the points and the rivals of each group, in order.
    """
    if not len(crowded := np.flatnonzero(np.bincount(points) > most)):
        return np.ones(len(points), bool), []
    offset = int(points.max()) + 1
    labels = components(np.array([points, rivals + offset]), offset + int(rivals.max()) + 1)
    grouped = np.isin(labels, labels[crowded])
    nodes = np.flatnonzero(grouped)[np.argsort(labels[grouped], kind="stable")]
    groups = np.split(nodes, np.flatnonzero(np.diff(labels[nodes])) + 1)
    return ~grouped[points], [(ids[ids < offset], ids[ids >= offset] - offset) for ids in groups]


def close_up(lift: Lift, rows: Indices, queries: Lift, points: Indices) -> tuple[Lift, Lift]:
    """Some functions and points, centred and sheared so that floats tell them apart again.

    All the values at a point change by one amount, so their order does not.
    """
    bits = max(lift.bits, queries.bits)
    sample = _balls(queries, points[:: len(points) // 16 + 1], bits)
    origin = midpoints(sample[len(sample) // 2])
    base = midpoints(_balls(lift, rows[[len(rows) // 2]], bits)[0])
    with precision(bits):
        shear = _shear((sample - origin).astype(float))

    def functions(chosen: Indices, bits: int) -> Any:
        table = np.array(lift.balls(rows[chosen], bits), dtype=object)
        with precision(bits):
            table -= base
            slopes, heights = table[:, :-1], table[:, -1] - table[:, :-1] @ origin
            if shear is not None:
                slopes = slopes @ np.array(shear.transpose().tolist())
        return np.column_stack([slopes, heights])

    def positions(chosen: Indices, bits: int) -> Any:
        table = np.array(queries.balls(points[chosen], bits), dtype=object)
        with precision(bits):
            table -= origin
            return table if shear is None else table @ np.array(shear.inv().tolist())

    return _from_balls(functions, len(rows), bits), _from_balls(positions, len(points), bits)


def _shear(steps: Any) -> Any:
    """The unit triangular U with ``steps = V @ U`` for V of orthogonal columns, or None."""
    if not 1 < steps.shape[1] <= min(len(steps), SHEARED):
        return None
    with np.errstate(all="ignore"):
        upper: Any = np.linalg.qr(steps, mode="r")
        upper /= upper.diagonal()[:, None].copy()
    return arb_mat(upper.tolist()) if (np.abs(upper) < 2.0**50).all() else None


def _from_balls(balls: Any, count: int, bits: int) -> Lift:
    parts = [rounded(balls(np.arange(count)[block], bits)) for block in blocks(count, 4096)]
    values, errors = np.concatenate(parts, axis=1)
    lift = Lift(values, errors, balls)
    lift.bits = bits
    return lift


def settle(lift: Lift, queries: Lift, points: Indices, rivals: Indices, best: Indices) -> None:
    """Rank the rivals at each point by their true values, into `best`."""
    order = np.lexsort([rivals, points])
    points, rivals = points[order], rivals[order]
    distinct, starts, sizes = np.unique(points, return_index=True, return_counts=True)
    alone = sizes == 1
    best[distinct[alone], 0] = rivals[starts[alone]]
    if alone.all():
        return
    points, rivals = points[~alone.repeat(sizes)], rivals[~alone.repeat(sizes)]
    bits = max(lift.bits, queries.bits) + 2 * _range(lift, rivals, queries, points) + 64
    functions, lifted = _balls(lift, rivals, bits), _balls(queries, points, bits)
    with precision(bits):
        values = ((functions[:, :-1] * lifted).sum(axis=1) - functions[:, -1]).tolist()
    # Balls compare as greater or less only for certain, and the sort is stable.
    key = functools.cmp_to_key(lambda i, j: (values[i] > values[j]) - (values[i] < values[j]))
    ends = np.cumsum(sizes[~alone]).tolist()
    places = [
        heapq.nlargest(best.shape[1], range(*span), key) for span in itertools.pairwise([0, *ends])
    ]
    best[distinct[~alone]] = rivals[places]


def _range(lift: Lift, rows: Indices, queries: Lift, points: Indices) -> int:
    """The binary orders between the least and the greatest number in play.

    Where the large terms of two functions agree, the small ones decide.
    """
    tables = [lift.values[rows], queries.values[points]]
    tables += [] if queries.keys is None else [queries.keys[points]]
    exponents = np.frexp(np.hstack(tables))[1]
    return int(np.ptp(exponents))


def _balls(lift: Lift, rows: Indices, bits: int) -> Any:
    distinct, back = np.unique(rows, return_inverse=True)
    return np.array(lift.balls(distinct, bits), dtype=object)[back]
