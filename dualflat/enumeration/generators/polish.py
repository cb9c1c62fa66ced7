"""Mending a diagram that misses its labels, where floating-point arithmetic is too coarse for that.

A *lead* is how much dearer a rival site is than a point's own. Newton's method on a logarithmic
barrier, in high precision, moves the sites and weights until every lead is positive. Rounding each
number by itself would undo that, so lattice reduction picks floats whose errors cancel.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpz_mat

from dualflat.enumeration.generators.scene import Floats
from dualflat.polyhedral.cones import Labels
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points
from dualflat.spaces.numeric.arithmetic import to_balls

Proposal = tuple[Points, dict[str, Any]]  # Sites, and the weights to pass to `voronoi`.

_BITS, _NUDGE = 256, 2.0**-100
_STEPS, _CENTRING_STEPS, _TO_BOUNDARY = 80, 4, 0.8
_LATTICE_SCALE = 2.0**60

_middles = np.vectorize(lambda ball: arb(ball).mid(), [object])
_floors = np.vectorize(lambda ball: ball.floor().unique_fmpz(), [object])


class _Leads:
    """The leads as a function of a table that holds each site's coordinates and then weights."""

    def __init__(self, points: Points, labels: Labels, proposal: Proposal) -> None:
        self._sites, self._names = proposal[0], list(proposal[1])
        self._eta = points.balls("eta", _BITS)
        self._phi = points.balls("phi", _BITS) if "multiplicative" in self._names else 0
        self._point, rival = np.nonzero(labels[:, None] != np.arange(len(self._sites)))
        self._pairs = np.array([rival, labels[self._point]])

    def split(self, table: Any) -> Proposal:
        """The sites and the weights."""
        width = self._sites.values.shape[1]
        sites = Points(self._sites.space, table[..., :width].copy(), self._sites.coords)
        return sites, dict(zip(self._names, np.moveaxis(table[..., width:], -1, 0), strict=True))

    def jet(self, table: Any, reach: Floats) -> tuple[Any, Any]:
        """The leads, and their derivatives in the entries of the table."""
        nudges = _NUDGE * reach * np.eye(table.shape[1] + 1, table.shape[1], -1)[:, None]
        sites, weights = self.split(table + nudges)
        costs = sites.balls("psi", _BITS)[..., None] - sites.balls("theta", _BITS) @ self._eta.T
        if "multiplicative" in weights:
            costs = (costs + self._phi) * weights["multiplicative"][..., None]
        if "additive" in weights:
            costs = costs + weights["additive"][..., None]
        slopes = (costs[1:] - costs[0]).T / (_NUDGE * reach)
        jacobian = np.zeros((len(self._point), *table.shape), object)
        for site, sign in zip(self._pairs, (1, -1), strict=True):
            jacobian[range(len(site)), site] = sign * slopes[self._point, site]
        rival, own = costs[0, self._pairs, self._point]
        return _middles(rival - own), jacobian.reshape(len(own), -1)

    def reach(self, table: Floats) -> Floats:
        """The change in each entry that moves its site by 1 in the Fisher metric."""
        sites, weights = self.split(table)
        theta, eta = sites.space.trace(sites.values, sites.coords, ("theta", "eta"), jacobian=True)
        metric = np.abs(theta.tangent * eta.tangent).sum(axis=1)
        return np.column_stack([metric**-0.5, np.ones((len(table), len(weights)))])

    def room(self, slack: Floats) -> Floats:
        """How far each site can move before its leads bend by as much as their slack."""
        least = np.full(len(self._sites), 1 / 16)
        for site in self._pairs:
            np.minimum.at(least, site, slack)
        return np.sqrt(least)[:, None]


def polished(points: Points, labels: Labels, proposal: Proposal) -> Proposal | None:
    """Sites and weights near the proposal that are likelier to give the labels, if any are."""
    problem, slack, centred = _Leads(points, labels, proposal), None, 0
    table = to_balls(np.column_stack([proposal[0].values, *proposal[1].values()]))
    with precision(_BITS):
        for _ in range(_STEPS):
            reach = problem.reach(table.astype(float))
            leads, jacobian = problem.jet(table, reach)
            rough = leads.astype(float)
            if (rough > 0).all():
                slack, centred = rough, centred + 1
            elif slack is None:
                slack = np.maximum(np.abs(rough), -rough.min())
            radius = (reach * problem.room(slack)).ravel()
            if not (np.isfinite(rough).all() and (radius > 0).all() and np.isfinite(radius).all()):
                return None
            system = np.vstack([jacobian / slack[:, None], np.diag(to_balls(1 / radius))])
            if centred > _CENTRING_STEPS:
                return problem.split(_rounded(table.ravel(), system, radius).reshape(table.shape))
            step = _least_squares(system, np.append(2 - leads / slack, 0 * radius))
            change = (leads + jacobian @ step).astype(float) - slack
            share = _TO_BOUNDARY / max((-change / slack).max(), _TO_BOUNDARY)
            share = min(share, 1 / np.abs(step.astype(float) / reach.ravel()).max() / 4)
            table = _middles(table + share * step.reshape(table.shape))
            slack = slack + share * change
    return None


def _least_squares(system: Any, target: Any) -> Any:
    matrix, right = arb_mat(system.tolist()), arb_mat(target[:, None].tolist())
    transposed = matrix.transpose()
    return np.array((transposed * matrix).solve(transposed * right, algorithm="approx").entries())


def _rounded(values: Any, system: Any, radius: Floats) -> Floats:
    """Floats near the values, by the measure ``‖system @ error‖``: Babai's nearest plane."""
    unit = np.spacing(np.abs(values.astype(float)) + radius)
    whole = _floors(_middles(values / unit))
    images = np.vstack([(system * unit).T, system @ (whole * to_balls(unit) - values)])
    counts = np.eye(len(images), dtype=object)
    basis = np.hstack([_floors(_middles(images * _LATTICE_SCALE)), counts])
    basis[-1, -1] = np.abs(basis).sum() * 4  # So long that its row is only reduced by the others.
    moves = fmpz_mat(basis.tolist()).lll().tolist()[-1][-len(images) : -1]
    return (whole + np.array(moves)).astype(float) * unit
