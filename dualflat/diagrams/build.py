"""The one way to make a diagram."""

from __future__ import annotations

from numpy.typing import ArrayLike

from dualflat.diagrams.diagram import Diagram
from dualflat.diagrams.order import OrderDiagram
from dualflat.runtime.errors import InputError, one_of, one_per_row, whole_number
from dualflat.spaces import Points, common_space


def voronoi(
    sites: Points,
    kind: str = "dual",
    additive: ArrayLike | None = None,
    multiplicative: ArrayLike | None = None,
    *,
    farthest: bool = False,
    order: int = 1,
) -> Diagram:
    """The Voronoi diagram of some distributions. Its parts are computed when first used.

    Parameters
    ----------
    sites : Points, shape (n,)
    kind : {"dual", "primal"}
        A point x goes to the site with the least D(site‖x) = KL(x‖site), which gives cells that
        are straight in η; or, if primal, the least D(x‖site), straight in θ.
    additive, multiplicative : array_like, shape (n,), optional
        Weights a and w > 0: what is minimised is then ``w * D + a``.
    farthest : bool
        Give each point to the farthest site instead.
    order : int
        With m > 1, a cell holds the points that have the same m nearest, or farthest, sites.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> diagram = dualflat.voronoi(normal(mu=[0, 1, 3], sigma=[1, 2, 1]))
    >>> diagram.locate([[0.2, 0.9], [1.5, 3.0]]).tolist()
    [0, 1]
    >>> diagram.neighbors.tolist()
    [[0, 1], [1, 2]]
    """
    common_space(sites=sites)
    one_of(kind, ("dual", "primal"), "kind")
    if sites.ndim > 1 or sites.size == 0:
        raise InputError("sites", f"must be a list of one or more, but has shape {sites.shape}")
    sites = sites if sites.ndim else sites.reshape(1)
    if whole_number(order, "order") > len(sites):
        raise InputError("order", f"must be at most the {len(sites)} sites, but is {order}")
    a = None if additive is None else one_per_row(additive, len(sites), "additive")
    w = None
    if multiplicative is not None:
        w = one_per_row(multiplicative, len(sites), "multiplicative", sign="positive")
        if (w != w[0]).any():
            if farthest or order > 1:
                raise InputError("multiplicative", "cannot be combined with farthest or order")
            from dualflat.diagrams.weighted import WeightedDiagram

            return WeightedDiagram(sites, kind, a, w)
    make = OrderDiagram if order > 1 else Diagram
    return make(sites, kind, a, w, farthest=bool(farthest), order=int(order))
