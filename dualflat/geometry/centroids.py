"""Geodesics and centroids: straight lines and means in η or in θ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualflat.geometry.kinds import facing, paired, weighted
from dualflat.geometry.means import combine, is_linear, means
from dualflat.runtime.errors import InputError, first_row, real_array
from dualflat.spaces import Points, common_space, divergence
from dualflat.spaces.bregman import broadcast_shape
from dualflat.spaces.points import Array


def geodesic(p: Points, q: Points, t: ArrayLike, *, kind: str = "dual") -> Points:
    """Points along the geodesic from p, at t = 0, to q, at t = 1.

    Parameters
    ----------
    p, q : Points
    t : array_like
        Broadcasts against p and q. Values outside [0, 1] extend the line, within the domain.
    kind : {"dual", "primal"}
        Straight in η (the mixture connection ∇*) or in θ (the exponential connection ∇).

    Examples
    --------
    >>> p, q = dualflat.Poisson()([1, 9])
    >>> [geodesic(p, q, 0.5, kind=kind).params.round(9).tolist() for kind in ("dual", "primal")]
    [[5.0], [3.0]]
    """
    shape, t = broadcast_shape(p, q), real_array(t, "t")
    if not (finite := np.isfinite(t)).all():
        raise InputError("t", f"must be finite, but is {t[~finite][0]}", first_row(~finite))
    try:
        whole = np.broadcast_shapes(shape, t.shape)
    except ValueError:
        cause = f"the shape {t.shape} does not broadcast against {shape}. Try t[:, None]"
        raise InputError("t", cause) from None
    if all(is_linear(facing(end, kind)) for end in (p, q)) and ((t >= 0) & (t <= 1)).all():
        return Points(p.space, (1 - t)[..., None] * p.params + t[..., None] * q.params)
    shares = np.empty((2, *whole))
    np.subtract(1, t, out=shares[:1])
    shares[1] = t
    ends = paired(p, q, () if p.size == q.size == 1 else whole)
    path = means(facing(ends, kind), shares.reshape(2, -1)).reshape(whole)
    if not np.isfinite(path.values).all():
        lost = ~np.isfinite(path.values).all(axis=-1)
        cause = f"the geodesic is outside the domain at {np.broadcast_to(t, lost.shape)[lost][0]}"
        raise InputError("t", cause, first_row(lost))
    return facing(path, kind)


def centroid(points: Points, *, weights: ArrayLike | None = None, kind: str = "dual") -> Points:
    """The point c with the least Σ w D(c‖point), which is the mean in η.

    Parameters
    ----------
    points : Points, shape (n,)
    weights : array_like, shape (n,), optional
    kind : {"dual", "primal"}
        The primal centroid has the least Σ w D(point‖c), and is the mean in θ.

    Examples
    --------
    >>> centroid(dualflat.Normal()(mu=[1e9 - 3, 1e9 + 3], sigma=4)).params.tolist()
    [1000000000.0, 5.0]
    """
    points, checked = weighted(points, weights)
    return facing(combine(facing(points, kind), checked), kind)


class Decomposition(NamedTuple):
    """A sum of divergences, split at the centroid c.

    Attributes
    ----------
    centroid : Points
    spread : float
        Σ w D(c‖point). By Lemma 2 this is Σ w φ(point) − (Σ w) φ(c).
    excess : ndarray
        (Σ w) D(p‖c), what it costs to stand at p and not at c.
    """

    centroid: Points
    spread: float
    excess: Array

    @property
    def total(self) -> Array:
        """Σ w D(p‖point), by Lemma 1."""
        return self.spread + self.excess


def decompose(
    p: Points, points: Points, *, weights: ArrayLike | None = None, kind: str = "dual"
) -> Decomposition:
    """Split Σ w D(p‖point) into the points' own spread and the excess of p over their centroid.

    Parameters
    ----------
    p : Points
        Of any shape.
    points : Points, shape (n,)
    weights : array_like, shape (n,), optional
    kind : {"dual", "primal"}
        The primal kind reverses every divergence.

    Examples
    --------
    >>> line = dualflat.Euclidean(1)
    >>> parts = decompose(line(0), line([1, 3]))
    >>> print(parts.spread, parts.excess, parts.total)
    1.0 4.0 5.0
    """
    common_space(p=p, points=points)
    points, checked = weighted(points, weights)
    points = facing(points, kind)
    if not checked.all():
        points, checked = points[checked > 0], checked[checked > 0]
    centre = combine(points, checked)
    excess = checked.sum() * divergence(facing(p, kind), centre)
    return Decomposition(facing(centre, kind), float(checked @ divergence(centre, points)), excess)
