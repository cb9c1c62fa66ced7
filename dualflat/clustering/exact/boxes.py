"""Branch and bound for Problem 2, on the sums of each cluster's lifted points.

The cost is a quadratic form in those sums. Along its principal axes it is |p|² − |z|², and z has at
most (d + 1)(k − 1) free entries, however many points there are. If z lies in a box with centre c
and half-diagonal h, then for any y

    |p|² − |z|² ≥ 2 y·p − |y|² − 2 c·z + |c|² − h².

That is linear in the labels, so each point takes the cluster with the least value of an affine
function of its lift. Frank–Wolfe steps improve y, and the search halves the boxes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dualflat.clustering.exact.search import Frontier, Search
from dualflat.clustering.rule import PairLift
from dualflat.clustering.sample import HUGE, Labels, lowest
from dualflat.spaces.points import Array
from dualflat.spaces.tracing import BLOCK

# A box with no more than this many changes of label in doubt is searched in full.
_FEW_MOVES = 7


class Boxes(NamedTuple):
    """A batch of nodes. The last axis has z and then p, and the one before it has k − 1 contrasts.

    `sums` belong to some mixture of labellings, and their part p serves as y.
    """

    bounds: Array
    centres: Array
    halves: Array
    sums: Array


class BoxSearch:
    """The search for one sample, whose lift must be accurate in floats."""

    name = "branch and bound on the lift"

    def __init__(self, search: Search, lift: PairLift) -> None:
        from scipy.linalg import helmert

        self.search = search
        self.axes, self.signs = _principal_axes(lift, search.sample.weights)
        self.concave, self.noise = int((self.signs < 0).sum()), 2 * lift.noise
        # The clusters' sums have a fixed total, so k − 1 orthonormal contrasts describe them.
        self.contrasts = helmert(search.k)
        self.constant = self.axes.sum(axis=1) ** 2 @ self.signs / search.k

    def run(self) -> None:
        """Raise the search's lower bound to its cutoff."""
        search, frontier = self.search, Frontier[Boxes]()
        batch = max(1, 2 * BLOCK // (len(search.sample) * search.k))
        frontier.push(0.0, self._root())
        while frontier.bound < search.cutoff:
            search.prove(frontier.bound - self.noise)
            search.tick()
            parts = [frontier.pop()[1]]
            while frontier.bound < search.cutoff and sum(len(p.bounds) for p in parts) < batch // 2:
                parts.append(frontier.pop()[1])
            boxes = self._advance(_joined(parts))
            order = np.argsort(boxes.bounds)
            for start in range(0, len(order), batch):
                part = _take(boxes, order[start : start + batch])
                frontier.push(part.bounds[0], part, len(part.bounds))
        search.prove(search.cutoff - self.noise)

    def _root(self) -> Boxes:
        reach = self.contrasts[:, :, None, None] * self.axes[: self.concave]
        low, high = reach.min(axis=1).sum(axis=-1), reach.max(axis=1).sum(axis=-1)
        sums = self._sums(self.search.best.labels[None])
        return Boxes(np.zeros(1), (high + low)[None] / 2, (high - low)[None] / 2, sums)

    def _advance(self, boxes: Boxes) -> Boxes:
        """One Frank–Wolfe step in each box. Those that more steps cannot close are halved."""
        concave, sums = self.concave, boxes.sums
        slopes = np.concatenate([boxes.centres, sums[..., concave:]], axis=-1)
        labels, regrets = self._choose(slopes)
        corners = self._sums(labels)
        if (costs := self._costs(corners)).min() < self.search.cutoff + self.noise:
            self.search.offer(labels[costs.argmin()])
        slack = np.square(boxes.halves).sum(axis=(1, 2))
        bounds = self.constant + self._pair(slopes, 2 * corners - slopes) - slack
        gaps = self.search.cutoff - bounds

        step = corners - sums
        promise, bend = -2 * self._pair(slopes, step), np.square(step[..., concave:]).sum((1, 2))
        length = np.clip(promise / (2 * bend + 1 / HUGE), 0, 1)
        promise -= length * (promise - length * bend)
        halve = (promise < gaps) | (promise < slack / 4)

        bounds = np.maximum(boxes.bounds, bounds)
        boxes = boxes._replace(bounds=bounds, sums=sums + length[:, None, None] * step)
        alive = bounds < self.search.cutoff
        alive &= ~self._exhaust(labels, corners, regrets < gaps[:, None], alive)
        return _joined([_take(boxes, alive & ~halve), *self._halves(_take(boxes, alive & halve))])

    def _pair(self, a: Array, b: Array) -> Array:
        return np.einsum("...ca,...ca,a->...", a, b, self.signs)

    def _costs(self, sums: Array) -> Array:
        return self.constant + self._pair(sums, sums)

    def _choose(self, slopes: Array) -> tuple[Labels, Array]:
        """The best labels (boxes, n), and what each label adds to the bound (k, boxes, n)."""
        values = np.tensordot(self.contrasts, 2 * self.signs * slopes, (0, 1)) @ self.axes
        labels, least = lowest(values)
        values -= least
        return labels, values

    def _sums(self, labels: Labels) -> Array:
        sums = [(labels == label).astype(float) @ self.axes.T for label in range(self.search.k)]
        return np.tensordot(self.contrasts, sums, 1).swapaxes(0, 1)

    def _exhaust(self, labels: Labels, corners: Array, possible: Any, alive: Any) -> Any:
        """Try every labelling of the boxes where few moves are possible, and tell which those are.

        Halving alone would hardly end at a tie, where a whole segment of z has the optimal cost.
        """
        counts = np.count_nonzero(possible, axis=(0, 2)) - labels.shape[1]
        few = alive & (counts <= _FEW_MOVES)
        for count in np.unique(counts[few & (counts > 0)]):
            boxes = np.flatnonzero(few & (counts == count))
            others = labels[boxes] != np.arange(self.search.k)[:, None, None]
            moves = np.nonzero((possible[:, boxes] & others).transpose(1, 2, 0))
            points, targets = (part.reshape(-1, count) for part in moves[1:])
            self._try_moves(labels[boxes], corners[boxes], points, targets)
        return few

    def _try_moves(self, labels: Labels, corners: Array, points: Labels, targets: Labels) -> None:
        """Offer the best labelling that some of the moves (boxes, count) lead to."""
        count, sources = points.shape[1], np.take_along_axis(labels, points, 1)
        turns = self.contrasts.T[targets] - self.contrasts.T[sources]
        changes = turns[..., None] * self.axes.T[points][..., None, :]
        made = (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(float)
        costs = self._costs(corners + np.tensordot(made, changes, (1, 1)))
        # A point cannot make two moves.
        clashes = (points[:, :, None] == points[:, None]) & np.tri(count, k=-1, dtype=bool)
        costs[np.tensordot(made[:, :, None] * made[:, None], clashes, ([1, 2], [1, 2])) > 0] = (
            np.inf
        )
        if costs.min() < self.search.cutoff + self.noise:
            choice, box = np.unravel_index(costs.argmin(), costs.shape)
            labels[box, points[box, made[choice] > 0]] = targets[box, made[choice] > 0]
            self.search.offer(labels[box])

    def _halves(self, boxes: Boxes) -> list[Boxes]:
        """Cut the longest side. Keep only what can have the clusters in order on the first axis."""
        flat = boxes.halves.reshape(-1, np.prod(boxes.halves.shape[1:]))
        longest = np.eye(flat.shape[1])[flat.argmax(axis=1)].reshape(boxes.halves.shape)
        move, rises = boxes.halves * longest / 2, np.diff(self.contrasts)
        halves = [
            boxes._replace(centres=boxes.centres + side, halves=boxes.halves - move)
            for side in (move, -move)
        ]
        room = (
            h.centres[..., 0] @ rises + h.halves[..., 0] @ np.abs(rises) * 1.001 for h in halves
        )
        return [_take(half, (r >= 0).all(axis=1)) for half, r in zip(halves, room, strict=True)]


def _joined(parts: list[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def _take(boxes: Boxes, rows: Labels) -> Boxes:
    return Boxes(*(part[rows] for part in boxes))


def _principal_axes(lift: PairLift, weights: Array) -> tuple[Array, Array]:
    """Rows (axes, n) and signs, negative first: a cluster costs Σ sign·(its sum of the row)²."""
    roots = np.sqrt(weights)[:, None]
    basis, triangle = np.linalg.qr(lift.rows * roots)
    values, vectors = np.linalg.eigh(triangle @ lift.form @ triangle.T / 2)
    kept = np.abs(values) * weights.sum() > lift.noise / 2
    axes = roots * (basis @ vectors[:, kept]) * np.sqrt(np.abs(values[kept]))
    return axes.T.copy(), np.sign(values[kept])
