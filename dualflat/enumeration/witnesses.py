"""Diagrams that give a partition."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from dualflat.diagrams import Diagram, voronoi
from dualflat.enumeration.generators.recentred import BITS, is_finite, middles
from dualflat.enumeration.generators.rounding import Weights, rounded
from dualflat.enumeration.generators.scene import Floats, Scene
from dualflat.enumeration.generators.search import HOPELESS, Attempt, attempts
from dualflat.enumeration.generators.weighting import at_centroids, weightings
from dualflat.polyhedral.cones import Configuration, Labels, central_costs, separate
from dualflat.runtime.errors import InputError
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points

Proposal = tuple[Points, Weights]
# From costs that give the labels to the θ of sites, and their weights.
Way = Callable[[Scene, Floats], tuple[Floats, Weights]]


@np.errstate(all="ignore")
def find_witness(
    points: Points, configuration: Configuration, labels: Labels, weights: str | None
) -> Diagram | None:
    """A diagram that locates the points in the cells `labels`, or None if none is found."""
    distinct = labels[configuration.rows]
    if not np.array_equal(distinct[configuration.point_of_row], labels):
        return None
    for sites, options in _proposals(points, configuration, distinct, weights):
        with suppress(InputError):  # A wild proposal can overflow.
            if sites.interior.all():
                diagram = voronoi(sites, **options)
                if np.array_equal(diagram.locate(points), labels):
                    return diagram
    return None


def _proposals(
    points: Points, configuration: Configuration, labels: Labels, weights: str | None
) -> Iterator[Proposal]:
    """Sites and weights that may give the labels, from the cheapest to find to the dearest."""
    order, k = np.arange(len(configuration)), int(labels.max()) + 1
    if (costs := separate(configuration, order, labels).costs) is None:
        return
    scene = Scene(points, configuration, order)
    if k == 1:
        yield _sites(scene, scene.origin[None]), {}
        return
    quick: list[Way]
    in_balls: list[Way]
    if weights:
        in_balls, patient = [*weightings(both := weights == "both")], list[Way]()
        quick = [lambda scene, _: at_centroids(scene, labels, both), in_balls[0]]
    else:
        groups = attempts(k, points.space)
        quick, in_balls, patient = ([_way(each, labels) for each in group] for group in groups)

    def in_floats(ways: list[Way]) -> Iterator[Proposal]:
        for way in ways if scene.blur < HOPELESS else ():
            theta, options = way(scene, costs)
            if np.isfinite(theta).all():
                yield _sites(scene, theta), options

    yield from in_floats(quick)
    yield from _in_balls(points, configuration, labels, in_balls)
    yield from in_floats(patient)


def _way(attempt: Attempt, labels: Labels) -> Way:
    return lambda scene, costs: (attempt(scene, *scene.functions(costs[None]), labels[None])[0], {})


def _in_balls(
    points: Points, configuration: Configuration, labels: Labels, ways: list[Way]
) -> Iterator[Proposal]:
    """The search in ball arithmetic, which can follow a cone that is thinner than rounding."""
    costs: Any = central_costs(configuration, labels)
    distinct = points[configuration.rows]
    with precision(BITS):
        scene = Scene(points, configuration, np.arange(len(labels)), object)
    for way in ways:
        with precision(BITS):
            theta, options = way(scene, costs)
            if not is_finite(theta).all():
                continue
            sites: Any = Points(points.space, scene.params(middles(theta)))
            exact = [Points(sites.space, sites.balls(x, BITS), x) for x in ("theta", "eta")]
            proposals = [rounded(distinct, labels, each, options) for each in (sites, *exact)]
        yield from filter(None, proposals)


def _sites(scene: Scene, theta: Floats) -> Points:
    """Generators as points of the user's space: in its parameters, unless those lose them."""
    params = scene.space.convert(theta, "theta", "params")
    loss = np.abs(scene.space.convert(params, "params", "theta") - theta).max()
    if scene.offset.any() or loss < 1e-12 * np.abs(theta).max():
        return Points(scene.space, params + scene.offset)
    return Points(scene.space, theta.copy(), "theta")
