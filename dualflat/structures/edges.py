"""The structure of a sequence of distributions: the divergence between each pair of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.divergences import f_divergence, pairwise, resolve
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """The divergences within a sequence of m distributions, which no invertible map changes.

    Attributes
    ----------
    matrix : ndarray, shape (m, m) or (streams, m, m)
        Entry (i, j) is the divergence of distribution i from distribution j.
    divergence : str
        Its name.
    symmetric : bool
        Whether the divergence is, so that `edges` needs only one direction.
    """

    matrix: NDArray[np.float64]
    divergence: str
    symmetric: bool

    def __repr__(self) -> str:
        *streams, _, states = self.matrix.shape
        within = "".join(f" in {count} streams" for count in streams)
        return f"<Structure of {states} states{within}, by {self.divergence}>"

    @property
    def pairs(self) -> Pairs:
        """The rows and the columns of one stream's edges: i < j if symmetric, else i ≠ j."""
        return _pairs(self.matrix.shape[-1], self.symmetric)

    @property
    def edges(self) -> NDArray[np.float64]:
        """The matrix at `pairs`, stream after stream, as one vector."""
        return self.matrix[..., *self.pairs].ravel()

    def distance(self, other: Structure) -> float:
        """The Euclidean distance between two edge vectors. Two infinite edges count as equal."""
        if not isinstance(other, Structure):
            raise InputError("other", f"must be a Structure, but is a {type(other).__name__}")
        if self._layout() != other._layout():
            raise InputError("other", f"is a {other}, which cannot be compared with a {self}")
        mine, theirs = self.edges, other.edges
        differ = mine != theirs
        return float(np.hypot.reduce(mine[differ] - theirs[differ], initial=0))

    def _layout(self) -> tuple[Any, ...]:
        return self.matrix.shape, self.divergence, self.symmetric


def structure(distributions: Any, divergence: Any = "bhattacharyya", **options: Any) -> Structure:
    """The structure of a sequence of distributions.

    Parameters
    ----------
    distributions : Points or sequence
        Points of shape (m,) or (streams, m), or m of anything that `pairwise` takes.
    divergence : str, callable or SymPy expression
        As in `f_divergence`. A user's own g is taken to be asymmetric.
    **options
        Passed on to `f_divergence`.

    Returns
    -------
    Structure

    Examples
    --------
    >>> states = dualflat.Normal()(mu=[0, 2, 4], sigma=1)
    >>> dualflat.structures.structure(states).edges
    array([0.5, 2. , 0.5])
    >>> dualflat.structures.structure(states, "kl").edges
    array([2., 8., 2., 2., 8., 2.])
    """
    kind = resolve(divergence, alpha=options.get("alpha"))
    if isinstance(distributions, Points) and distributions.ndim != 1:
        if distributions.ndim != 2:
            cause = f"needs shape (m,) or (streams, m), but has {distributions.shape}"
            raise InputError("distributions", cause)
        streams, states = distributions.shape
        rows, columns = _pairs(states, kind.symmetric)
        matrix = np.zeros((streams, states, states))
        matrix[:, rows, columns] = edges(distributions, divergence, **options)
        if kind.symmetric:
            matrix += matrix.swapaxes(1, 2)
    else:
        matrix = pairwise(distributions, None, divergence, **options)
    return Structure(matrix, kind.name, kind.symmetric)


def edges(states: Points, divergence: Any, **options: Any) -> NDArray[np.float64]:
    """The divergences along the last axis of `states`, in the order of `Structure.pairs`."""
    kind = resolve(divergence, alpha=options.get("alpha"))
    rows, columns = _pairs(states.shape[-1], kind.symmetric)
    return np.asarray(f_divergence(states[..., rows], states[..., columns], divergence, **options))


def _pairs(states: int, symmetric: bool) -> Pairs:
    left_out = np.tri(states, dtype=bool) if symmetric else np.eye(states, dtype=bool)
    rows, columns = np.nonzero(~left_out)
    return rows, columns
