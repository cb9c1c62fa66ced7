"""The law of h(X): its density in the new coordinates, by the change of variables."""

from __future__ import annotations

import numpy as np

from dualflat.divergences.laws.law import OVERFLOWED, Landmarks, Law, Place, Rows, drawn, mark_lost
from dualflat.divergences.maps import Map, bisect
from dualflat.runtime.errors import InputError
from dualflat.spaces.points import Array

_CLOUD, _NEIGHBOURS = 256, 12


def cloud(law: Law, row: int) -> Array:
    """A fixed sample (n, width) that shows where a distribution lies."""
    return law.draw(row, np.random.default_rng(0).random((_CLOUD, law.width + 1))).about()[0]


class Mapped(Law):
    """`base` pushed through `map`."""

    depth = OVERFLOWED

    def __init__(self, base: Law, map: Map) -> None:
        self.base, self.map = base, map
        self.shape, self.discrete = base.shape, base.discrete

    def _at(self, rows: Rows, x: Array) -> Array:
        """The log density at the image of x."""
        log = self.base.log_density(rows, Place(np.zeros(x.shape[1:]), x))
        return np.where(log == -np.inf, log, log - np.log(np.abs(self.map.determinant(x)[..., 0])))

    def draw(self, row: int, cube: Array) -> Place:
        """See `Law.draw`."""
        return drawn(self.map.forward(self.base.draw(row, cube).about()[0]))


class MappedLine(Mapped):
    """A monotone map of the line, whose support and landmarks are the images of the old ones."""

    def __init__(self, base: Law, map: Map) -> None:
        super().__init__(base, map)
        rows = np.arange(self.size)
        marks = base.landmarks(rows)
        position = marks.base + marks.offset
        outermost = np.column_stack([np.nanmin(position, axis=1), np.nanmax(position, axis=1)])
        edge = np.column_stack(
            [((position == x[:, None]) & (marks.scale == 0)).any(axis=1) for x in outermost.T]
        )
        self._domain = np.where(edge, outermost, [-np.inf, np.inf])
        limits = self._limits(self._domain)
        self.low, self.high = np.sort(limits, axis=1).T
        self._rising = bool(limits[0, 1] > limits[0, 0])

        centre = self._h(position)
        within = (centre >= self.low[:, None]) & (centre <= self.high[:, None])
        if not (within | (marks.scale == 0)).all() or not (self.low < self.high).all():
            raise InputError("forward", "must be continuous and monotone on the whole support")
        sides = (
            np.clip(position + s * marks.scale, self._domain[:, :1], self._domain[:, 1:])
            for s in (-1, 1)
        )
        scale = np.fmin(*(np.abs(self._h(x) - centre) for x in sides))
        # Where the derivative vanishes, as x³ has it at 0, the new density is singular.
        flat = np.where(
            map.determinant(np.zeros((1, 1))) == 0, self._h(np.zeros((self.size, 1))), np.nan
        )
        old = np.hstack([self._domain, position, np.zeros((self.size, 1))])
        new = np.hstack([limits, np.where(np.isfinite(position), centre, np.nan), flat])
        grain = np.abs(new) + np.nan_to_num(
            np.abs(self._h(old * (1 - 2.0**-20)) - new) * 2**20, posinf=0
        )
        self._marks = Landmarks.of(new, 0.0, np.pad(scale, ((0, 0), (2, 1))), grain)

    def _h(self, x: Array) -> Array:
        return self.map.forward(x[..., None])[..., 0]

    def _limits(self, x: Array) -> Array:
        """The images of the support's ends, approached from inside where the formula fails."""
        y = self._h(x)
        for far in (1e150, 700, 40):
            near = self._h(
                np.where(
                    np.isinf(x), np.sign(x) * far, x + [1, -1] / np.exp(far / 2).clip(0, 1e300)
                )
            )
            y = np.where(np.isnan(y), np.where(np.abs(near) > 1e15, near * np.inf, near), y)
        return y

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        y, (low, high) = x.about(), self._domain[rows].T
        if self.map.inverse is None:
            old = bisect(self.map.forward, y[..., 0], low, high, self._rising)
        else:
            old = np.clip(self.map.inverse(y)[..., 0], low, high)
        inside = (y[..., 0] >= self.low[rows]) & (y[..., 0] <= self.high[rows])
        usable = (np.abs(old) < 1e305) & (np.minimum(old - low, high - old) > 1e-305)
        log = self._at(rows, np.where(usable, old, 0)[..., None])
        gap = usable & (log == -np.inf)
        return mark_lost(np.where(usable, log, np.nan), inside & ~gap)

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        return Landmarks(*(field[rows] for field in self._marks))


class MappedSpace(Mapped):
    """A map of several variables. The landmarks come from the image of a sample."""

    def __init__(self, base: Law, map: Map) -> None:
        super().__init__(base, map)
        clouds = np.array([map.forward(cloud(base, row)) for row in range(self.size)])
        self._clouds = np.take_along_axis(clouds, clouds[..., :1].argsort(axis=1), axis=1)
        self._spread = np.median(np.abs(clouds), axis=(0, 1))
        # An axis on which the density is singular or ends, as after x³ or exp, is an edge.
        on_axes = clouds[0, :8] * (1 - np.eye(self.width))[:, None]
        logs = self.log_density(np.zeros(8, dtype=int), Place(np.zeros(self.width), on_axes))
        self._edges = np.where(np.isfinite(logs).any(axis=1), np.nan, 0)

    def log_density(self, rows: Rows, x: Place) -> Array:
        """See `Law.log_density`."""
        assert self.map.inverse is not None
        y = x.about()
        old = self.map.inverse(y)
        # A formula for the inverse may answer outside the image, as y² does for a square root.
        reached = (np.abs(self.map.forward(old) - y) <= 1e-6 * (np.abs(y) + self._spread)).all(
            axis=-1
        )
        reached &= np.isfinite(old).all(axis=-1)
        log = self._at(rows, np.where(reached[..., None], old, 0))
        return mark_lost(log, reached & (log != -np.inf))

    def landmarks(self, rows: Rows, given: Place | None = None) -> Landmarks:
        """See `Law.landmarks`."""
        sample = self._clouds[rows, :, 0]
        if given is not None:
            place = (sample < given.about()[0]).sum(axis=1, keepdims=True) - _NEIGHBOURS // 2
            nearest = np.clip(place, 0, _CLOUD - _NEIGHBOURS) + np.arange(_NEIGHBOURS)
            sample = self._clouds[rows[:, None], nearest, 1]
        lower, median, upper = np.quantile(sample, [0.25, 0.5, 0.75], axis=1, keepdims=True)
        edge = np.full(median.shape, self._edges[0 if given is None else 1])
        return Landmarks.of(np.hstack([median, edge]), 0.0, (upper - lower) * [1 / 1.35, 0])
