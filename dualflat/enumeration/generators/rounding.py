"""Rounding a diagram that was found in ball arithmetic to floats that give the same labels.

A *lead* is how much dearer a rival site is than a point's own. It can be far smaller than the
effect of rounding any one number, so lattice reduction picks floats whose errors cancel.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb, fmpz_mat

from dualflat.enumeration.generators.recentred import (
    BITS,
    differentiate,
    evaluate,
    is_finite,
    middles,
)
from dualflat.enumeration.generators.scene import Floats
from dualflat.polyhedral.cones import Labels
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

Weights = dict[str, Any]  # To pass to `voronoi`.

_LATTICE_SCALE = 2.0**60

_floors = np.vectorize(lambda x: arb(x).mid().floor().unique_fmpz(), [object])


def rounded(
    points: Points, labels: Labels, sites: Points, weights: Weights
) -> tuple[Points, Weights] | None:
    """Floats for sites and weights that are balls. Call it at a precision of `BITS`."""
    width = sites.values.shape[1]

    def split(table: Any) -> tuple[Points, Weights]:
        columns = np.moveaxis(table[..., width:], -1, 0)
        moved = Points(sites.space, table[..., :width].copy(), sites.coords)
        return moved, dict(zip(weights, columns, strict=True))

    table = middles(np.column_stack([sites.values, *weights.values()]))
    reach = np.column_stack([_reach(sites), np.ones((len(table), len(weights)))])
    ((costs, _, slopes),) = differentiate(lambda rows: [_costs(points, *split(rows))], table)
    point, rival = np.nonzero(labels[:, None] != np.arange(len(table)))
    leads = np.abs(costs[rival, point] - costs[labels[point], point])
    jacobian, least = np.zeros((len(point), *table.shape), object), np.full(len(table), 1 / 16)
    for site, sign in (rival, 1), (labels[point], -1):
        jacobian[range(len(site)), site] = sign * slopes[site, point] / leads[:, None]
        np.minimum.at(least, site, leads.astype(float))
    # A site can move this far before its leads bend by as much as their size.
    radius = (reach * np.sqrt(least)[:, None]).ravel()
    system = np.vstack([jacobian.reshape(len(point), -1), np.diag(to_balls(1 / radius))])
    if not (is_finite(system).all() and is_finite(radius).all()):
        return None
    return split(_nearest(table.ravel(), system).reshape(table.shape))


def _reach(sites: Points) -> Floats:
    """The change in each coordinate that moves its site by 1 in the Fisher metric."""
    theta, eta = evaluate(sites.space, sites.values, sites.coords, ("theta", "eta"), jacobian=True)
    return np.abs((theta.tangent * eta.tangent).sum(axis=1).astype(float)) ** -0.5


def _costs(points: Points, sites: Points, weights: Weights) -> Any:
    """What the diagram minimises, (..., sites, points), less a term that all sites share."""
    eta = points.balls("eta", BITS)
    costs = sites.balls("psi", BITS)[..., None] - sites.balls("theta", BITS) @ eta.T
    if "multiplicative" in weights:
        costs = (costs + points.balls("phi", BITS)) * weights["multiplicative"][..., None]
    return costs + weights["additive"][..., None] if weights else costs


def _nearest(values: Any, system: Any) -> Floats:
    """Floats near the values, by the measure ``‖system @ error‖``: Babai's nearest plane."""
    unit = np.spacing((np.abs(values) + 1 / np.diagonal(system[-len(values) :])).astype(float))
    whole = _floors(values / unit)
    images = np.vstack([(system * unit).T, system @ (whole * to_balls(unit) - values)])
    counts = np.eye(len(images), dtype=object)
    basis = np.hstack([_floors(images * _LATTICE_SCALE), counts])
    basis[-1, -1] = np.abs(basis).sum() * 4  # So long that its row is only reduced by the others.
    moves = fmpz_mat(basis.tolist()).lll().tolist()[-1][-len(images) : -1]
    return (whole + np.array(moves)).astype(float) * unit
