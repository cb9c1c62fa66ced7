"""The Riemannian distance of the Fisher metric."""

from __future__ import annotations

from dualflat.spaces import Points
from dualflat.spaces.bregman import broadcast_shape, by_blocks
from dualflat.spaces.points import Array


def fisher_rao(p: Points, q: Points) -> Array:
    """The Fisher–Rao distance, in a space where it has a closed form.

    Those are all families but gamma, beta, Dirichlet, von Mises and normals with full covariance,
    and their products and duals.

    Parameters
    ----------
    p, q : Points
        With shapes that broadcast.

    Examples
    --------
    >>> poisson = dualflat.Poisson()
    >>> print(fisher_rao(poisson(1), poisson(9)))
    4.0
    """
    shape = broadcast_shape(p, q)
    if not p.space._fisher_rao:
        raise ValueError(f"no closed form is known for the Fisher–Rao distance in {p.space!r}")
    return by_blocks(p.space._fisher_rao, p.params, q.params, shape)[()]
