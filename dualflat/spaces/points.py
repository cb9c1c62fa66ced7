"""Immutable arrays of points, kept in the coordinates they were given in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.runtime.errors import InputError, one_of, whole_number
from dualflat.spaces import accuracy, exact
from dualflat.spaces.coordinates import COORDS, POTENTIALS, SWAPPED
from dualflat.spaces.exact import Given

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

Array = NDArray[np.float64]


class Points:
    """Points of one space, indexed and broadcast like an array of shape `shape`.

    Make them with `Space.points`, or by calling a space. The constructor is for algorithms: it
    takes a float64 array (..., coordinates) over, with no copy and no check.

    Attributes
    ----------
    space : Space
    coords : str
        The coordinate system that the points were given in.
    values : ndarray, shape (..., coordinates)
        Those coordinates. Everything else is derived from them.

    Examples
    --------
    >>> points = dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])
    >>> points[1].eta.tolist(), points[:, None].shape
    ([1.0, 5.0], (3, 1))
    """

    __slots__ = ("_cache", "_given", "coords", "space", "values")
    space: Space
    coords: str
    values: Array
    _given: Given
    _cache: dict[str, Any]

    def __init__(
        self,
        space: Space,
        values: Array,
        coords: str = "params",
        *,
        given: Given = None,
        shown: Array | None = None,
    ) -> None:
        assign = super().__setattr__
        assign("space", space)
        assign("values", _frozen(values))
        assign("coords", coords)
        assign("_given", given)
        assign("_cache", {} if shown is None else {coords: _frozen(shown)})

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Points are immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.space, self.values, self.coords, self._given)

    def __repr__(self) -> str:
        names = self.space.names(self.coords)
        heading = f"({', '.join(names)})" if len(names) <= 6 else self.coords
        values = np.array2string(self.get(self.coords), separator=", ", threshold=40)
        gap = "\n" if self.size > 1 else " "
        return f"<Points of {self.space!r}, {heading} ={gap}{values}>"

    # Coordinates and potentials.

    def get(self, quantity: str) -> Array:
        """``"params"``, ``"theta"``, ``"eta"``, ``"psi"`` or ``"phi"``, as a read-only array."""
        if quantity not in self._cache:
            one_of(quantity, COORDS + POTENTIALS, "coords")
            self._cache[quantity] = _frozen(accuracy.derive(self, quantity))
        return self._cache[quantity][()]

    @property
    def params(self) -> Array:
        """The usual parameters, shape (..., parameters)."""
        return self.get("params")

    @property
    def theta(self) -> Array:
        """The natural coordinates, shape (..., d). On the domain's edge they can be infinite."""
        return self.get("theta")

    @property
    def eta(self) -> Array:
        """The expectation coordinates, shape (..., d)."""
        return self.get("eta")

    @property
    def psi(self) -> Array:
        """The potential ψ, one number a point."""
        return self.get("psi")

    @property
    def phi(self) -> Array:
        """The dual potential φ, one number a point."""
        return self.get("phi")

    @property
    def metric(self) -> Array:
        """The Fisher metric in θ, ∂η/∂θ, shape (..., d, d)."""
        return accuracy.metric(self)

    @property
    def interior(self) -> NDArray[np.bool_]:
        """Which points lie strictly inside the domain, and not on its edge."""
        return self.space.contains(self.values, self.coords)

    @property
    def dual(self) -> Points:
        """The same points in the dual space."""
        coords = SWAPPED.get(self.coords, self.coords)
        return Points(self.space.dual, self.values, coords, given=self._given)

    def to(self, coords: str) -> Points:
        """The same points, rounded to other coordinates and kept in those."""
        one_of(coords, COORDS, "coords")
        return self if coords == self.coords else Points(self.space, self.get(coords), coords)

    def shifted(self, offset: ArrayLike) -> Points:
        """The points with `offset` added to their parameters ``space.location``, and rounded.

        A common shift changes no divergence, and changes θ and η affinely.
        """
        if not self.space.location:
            return self
        values = self.params.copy()
        values[..., list(self.space.location)] += np.asarray(offset)
        return Points(self.space, values)

    @property
    def middle(self) -> Array:
        """Mid-range of the parameters ``space.location``. Shift by minus this to centre."""
        columns = [self.params[..., index] for index in self.space.location]
        return np.array([c.min() / 2 + c.max() / 2 if c.size else 0.0 for c in columns])

    # More digits than a float has.

    def balls(self, quantity: str, bits: int, *, decimal: bool = False) -> NDArray[np.object_]:
        """A quantity as ``flint.arb`` balls that hold its true value, computed with `bits` bits.

        With `decimal`, a column of short decimals counts as those and not as their binary values.
        """
        return exact.balls(self, quantity, bits, decimal)

    def rationals(self, quantity: str, *, decimal: bool = False) -> NDArray[np.object_] | None:
        """A quantity exactly, as ``flint.fmpq``, or None if its formula is not rational there."""
        return exact.rationals(self, quantity, decimal)

    # The distributions.

    def log_density(self, observations: ArrayLike) -> Array:
        """The log density, or log probability, of observations that broadcast against the points.

        Examples
        --------
        >>> dualflat.Poisson()(rate=[0, 2]).log_density(0).tolist()
        [0.0, -2.0]
        """
        return self.space.density.log_density(self, observations)

    def sample(self, size: int | tuple[int, ...] = (), *, seed: Any = None) -> NDArray[Any]:
        """Draws of shape ``size + shape``, with a last axis if an observation is a vector.

        Examples
        --------
        >>> dualflat.Normal()(mu=[0, 5], sigma=1).sample(100, seed=0).shape
        (100, 2)
        """
        sizes = () if size is None else np.atleast_1d(size).tolist()
        shape = (*(whole_number(length, "size", least=0) for length in sizes), *self.shape)
        params = np.broadcast_to(self.params, (*shape, self.params.shape[-1]))
        return self.space.density.sample(params, np.random.default_rng(seed))

    def entropy(self) -> Array:
        """The Shannon entropy of each distribution, in nats.

        Examples
        --------
        >>> print(dualflat.Exponential()(1).entropy())
        1.0
        """
        return self.space.density.entropy(self)

    def to_scipy(self) -> Any:
        """A frozen ``scipy.stats`` distribution; a list of them for a product of spaces.

        Examples
        --------
        >>> dualflat.Normal()(mu=[0, 5], sigma=2).to_scipy().var().tolist()
        [4.0, 4.0]
        """
        return self.space.density.to_scipy(self)

    # Like an array.

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of points, without the axis of coordinates."""
        return self.values.shape[:-1]

    @property
    def ndim(self) -> int:
        """The number of axes in `shape`."""
        return self.values.ndim - 1

    @property
    def size(self) -> int:
        """The number of points."""
        return self.values.size // self.values.shape[-1]

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a single point has no length")
        return len(self.values)

    def __iter__(self) -> Iterator[Points]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Points:
        key = key if isinstance(key, tuple) else (key,)
        return self._rearranged(lambda array: array[(*key, slice(None))])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.params, dtype=dtype, copy=copy)

    def reshape(self, *shape: Any) -> Points:
        """The same points in another shape."""
        sizes = np.ravel(shape).astype(int).tolist()
        return self._rearranged(lambda array: array.reshape(*sizes, array.shape[-1]))

    def broadcast_to(self, shape: tuple[int, ...]) -> Points:
        """The points repeated to fill `shape`, without a copy."""
        return self._rearranged(lambda array: np.broadcast_to(array, (*shape, array.shape[-1])))

    @staticmethod
    def concatenate(parts: Sequence[Points]) -> Points:
        """One list of all the points, in their common coordinates or else in the parameters.

        Examples
        --------
        >>> poisson = dualflat.Poisson()
        >>> dualflat.Points.concatenate([poisson(1), poisson([2, 3])]).shape
        (3,)
        """
        space = common_space(**{f"parts[{index}]": part for index, part in enumerate(parts)})
        coords = parts[0].coords if len({part.coords for part in parts}) == 1 else "params"
        parts = [part.to(coords).reshape(-1) for part in parts]
        given = exact.concatenated(parts)
        return Points(space, np.concatenate([part.values for part in parts]), coords, given=given)

    def _rearranged(self, move: Callable[[Any], Any]) -> Points:
        given = self._given and tuple(move(np.asarray(c)[..., None])[..., 0] for c in self._given)
        return Points(self.space, move(self.values), self.coords, given=given)


def common_space(**arguments: Any) -> Space:
    """The one space of the named arguments, which must all be `Points`."""
    if not arguments:
        raise ValueError("there are no points")
    for name, points in arguments.items():
        if not isinstance(points, Points):
            cause = f"must be Points, such as space.points(...), not {type(points).__name__}"
            raise InputError(name, cause)
    (first, reference), *others = arguments.items()
    for name, points in others:
        if points.space is not reference.space and points.space != reference.space:
            cause = f"is in {points.space!r}, a different space from {first}'s {reference.space!r}"
            if repr(points.space) == repr(reference.space):
                cause += ": they differ in their symbols, domains or closed forms. Make just one"
            raise InputError(name, cause)
    return reference.space


def _frozen(array: Any) -> Any:
    view = np.asarray(array).view()
    view.setflags(write=False)
    return view


def _restore(space: Space, values: Array, coords: str, given: Given) -> Points:
    return Points(space, values, coords, given=given)
