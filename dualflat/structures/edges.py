"""The structure of a sequence of distributions: the divergence between each pair of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.divergences import f_divergence, pairwise, resolve
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points

MOST_ENTRIES = 2 * 10**8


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
        within = f" in {math.prod(streams)} streams" if streams else ""
        return f"<Structure of {states} states{within}, by {self.divergence}>"

    @property
    def pairs(self) -> tuple[NDArray[np.intp], ...]:
        """The rows and the columns of one stream's edges: i < j if symmetric, else i ≠ j."""
        return np.nonzero(self._is_edge())

    @property
    def edges(self) -> NDArray[np.float64]:
        """The matrix at `pairs`, stream after stream, as one vector."""
        return self.matrix[np.broadcast_to(self._is_edge(), self.matrix.shape)]

    def distance(self, other: Structure) -> float:
        """The Euclidean distance between two edge vectors. Two infinite edges count as equal."""
        if not isinstance(other, Structure):
            raise InputError("other", f"must be a Structure, but is a {type(other).__name__}")
        if self._layout() != other._layout():
            raise InputError("other", f"is a {other}, which cannot be compared with a {self}")
        mine, theirs = self.edges, other.edges
        differ = mine != theirs
        return float(np.hypot.reduce(mine[differ] - theirs[differ], initial=0))

    def _is_edge(self) -> NDArray[np.bool_]:
        left_out = np.tri if self.symmetric else np.eye
        return ~left_out(self.matrix.shape[-1], dtype=bool)

    def _layout(self) -> tuple[Any, ...]:
        return self.matrix.shape, self.divergence, self.symmetric


def structure(distributions: Any, divergence: Any = "bhattacharyya", **options: Any) -> Structure:
    """The structure of a sequence of distributions.

    Parameters
    ----------
    distributions : Points or sequence
        Points of shape (m,) or (streams, m), or m of anything that `pairwise` takes.
    divergence : str, callable or SymPy expression
        As in `f_divergence`.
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
    try:
        kind = resolve(divergence, alpha=options.get("alpha"))
        return Structure(_matrix(distributions, divergence, options), kind.name, kind.symmetric)
    except InputError as error:
        argument = {"p": "distributions", "name": "divergence"}.get(error.argument, error.argument)
        raise InputError(argument, error.cause, error.row, error.column) from None


def _matrix(distributions: Any, divergence: Any, options: dict[str, Any]) -> Any:
    if not isinstance(distributions, Points) or distributions.ndim < 2:
        return pairwise(distributions, None, divergence, **options)
    if (entries := distributions.size * distributions.shape[-1]) > MOST_ENTRIES:
        cause = f"the matrices would have {entries:,} entries, past the limit of {MOST_ENTRIES:,}"
        raise InputError("distributions", cause)
    rows, columns = distributions[..., :, None], distributions[..., None, :]
    return f_divergence(rows, columns, divergence, **options)
