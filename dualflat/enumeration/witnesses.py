"""Diagrams that give a partition."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dualflat.diagrams import Diagram, voronoi
from dualflat.enumeration.generators import Scene, candidates
from dualflat.enumeration.generators.scene import Floats, affine_map
from dualflat.polyhedral.cones import Configuration, Labels, separate
from dualflat.spaces import Points, divergence

_HALVINGS = 40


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
    if len(costs) == 1:
        proposals: Any = [(scene.sites(scene.origin[None]), {})]
    elif weights is None:
        proposals = ((scene.sites(theta), {}) for theta in candidates(scene, distinct, costs))
    else:
        proposals = _weighted(scene, points[configuration.rows], costs, weights == "both")
    for sites, options in proposals:
        if sites.interior.all() and all(np.isfinite(x).all() for x in options.values()):
            diagram = voronoi(sites, **options)
            if np.array_equal(diagram.locate(points), labels):
                return diagram
    return None


def _weighted(
    scene: Scene, points: Points, costs: Floats, both: bool
) -> Iterator[tuple[Points, dict[str, Floats]]]:
    """Scale the costs down until they are weighted divergences from sites in the domain.

    Around a centre c, ``w·D(site‖x) + a`` is ``w·(D(c‖x) − (θ − θ(c))·(η − η(c)))`` and a constant.
    """
    centre = scene.sites(scene.origin)
    lift = np.column_stack([scene.x, *[divergence(centre, points)] * both])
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
