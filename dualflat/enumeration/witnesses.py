"""Diagrams that give a partition."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from dualflat.diagrams import Diagram, voronoi
from dualflat.enumeration.generators import Proposal, Scene, candidates, polished
from dualflat.enumeration.generators.scene import Floats, affine_map
from dualflat.polyhedral.cones import Configuration, Labels, separate
from dualflat.runtime.errors import InputError
from dualflat.spaces import Points, divergence

_HALVINGS, _SCALES = 80, 3


@np.errstate(all="ignore")
def find_witness(
    points: Points, configuration: Configuration, labels: Labels, weights: str | None
) -> Diagram | None:
    """A diagram that locates the points in the cells `labels`, or None if none is found."""
    distinct, order = labels[configuration.rows], np.arange(len(configuration))
    if not np.array_equal(distinct[configuration.point_of_row], labels):
        return None
    costs = separate(configuration, order, distinct).costs
    if costs is None:
        return None
    scene = Scene(points, configuration, order)
    proposals = _proposals(scene, points[configuration.rows], distinct, costs, weights)
    for sites, options in filter(_is_usable, proposals):
        with suppress(InputError):  # A wild proposal can overflow.
            diagram = voronoi(sites, **options)
            if np.array_equal(diagram.locate(points), labels):
                return diagram
    return None


def _is_usable(proposal: Proposal) -> bool:
    sites, options = proposal
    return bool(sites.interior.all()) and all(np.isfinite(x).all() for x in options.values())


def _proposals(
    scene: Scene, points: Points, labels: Labels, costs: Floats, weights: str | None
) -> Iterator[Proposal]:
    """Sites and weights that may give the labels, from the cheapest to find to the dearest."""

    def plain_then_polished(proposals: Iterable[Proposal]) -> Iterator[Proposal]:
        tried = []
        for proposal in filter(_is_usable, proposals):
            tried.append(proposal)
            yield proposal
        yield from filter(None, (polished(points, labels, proposal) for proposal in tried))

    def searched(patient: bool) -> Iterator[Proposal]:
        return ((scene.sites(theta), {}) for theta in candidates(scene, labels, costs, patient))

    if len(costs) == 1:
        yield scene.sites(scene.origin[None]), {}
        return
    weighted = islice(_weighted(scene, points, costs, weights == "both"), _SCALES)
    yield from plain_then_polished(weighted if weights else searched(patient=False))
    yield from plain_then_polished([_centroids(scene, labels, weights)])
    if weights is None:
        yield from plain_then_polished((sites, {}) for sites, _ in weighted)
        yield from searched(patient=True)


def _centroids(scene: Scene, labels: Labels, weights: str | None) -> Proposal:
    """A start that owes nothing to the costs, which can merge two sites where the cone is thin."""
    k = labels.max() + 1
    sites = scene.sites(scene.theta_at(np.array([scene.x[labels == j].mean(0) for j in range(k)])))
    options = {"additive": np.zeros(k)} if weights else {}
    return sites, options | ({"multiplicative": np.ones(k)} if weights == "both" else {})


def _weighted(scene: Scene, points: Points, costs: Floats, both: bool) -> Iterator[Proposal]:
    """Scale the costs down until they are weighted divergences from sites in the domain.

    Around a centre c, ``w·D(site‖x) + a`` is ``w·(D(c‖x) − (θ − θ(c))·(η − η(c)))`` and a constant.
    """
    centre = scene.sites(scene.origin)
    lift = np.column_stack([scene.x, *[divergence(centre, points)] * both])
    if not np.isfinite(lift).all():
        return
    affine = costs @ affine_map(lift[scene.corners], np.abs(lift).max(axis=0))
    slopes, bends, constants = np.split(affine - affine.mean(axis=0), [scene.space.dim, -1], axis=1)
    reach = np.sqrt(np.diag(scene.metric))
    size = max(
        np.abs(slopes * reach).max() / np.abs(scene.x / reach).max(), np.abs(bends).max(initial=0)
    )
    for scale in 0.5 ** np.arange(1, _HALVINGS) / size:
        multiplicative = 1 + scale * bends.sum(axis=1)
        theta = scene.origin - scale * slopes / multiplicative[:, None]
        if scene.space.contains(2 * theta - scene.origin, "theta").all():
            sites = scene.sites(theta)
            additive = scale * constants[:, 0] - multiplicative * divergence(sites, centre)
            yield (
                sites,
                {"additive": additive} | ({"multiplicative": multiplicative} if both else {}),
            )
