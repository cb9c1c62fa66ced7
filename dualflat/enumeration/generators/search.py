"""The attempts to find generators, from the cheapest to the most patient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np

from dualflat.enumeration.generators.barrier import descend, place
from dualflat.enumeration.generators.scene import Floats, Mask, Scene
from dualflat.enumeration.generators.triples import construct
from dualflat.polyhedral.cones import Labels

Attempt = Callable[[Scene, Floats, Floats, Labels], Floats]


def _by_barrier(
    scene: Scene,
    slopes: Floats,
    heights: Floats,
    labels: Labels,
    pull: float,
    steps: int,
    seed: int | None,
) -> Floats:
    k, targets = slopes.shape[1], scene.centroids(labels, slopes.shape[1])
    theta, scale = place(scene, slopes, targets)
    return descend(scene, theta, scale[:, None] * heights, labels, pull, steps)


_CONSTRUCTIONS: list[Attempt] = [
    functools.partial(construct, radius=radius, last=last)
    for radius, last in ((1e-3, False), (1e-5, True))
]
_DESCENTS: list[Attempt] = [
    functools.partial(_by_barrier, pull=pull, steps=steps, seed=seed)
    for pull, steps, seed in ((1, 30, None), (30, 60, 1), (0.03, 60, 2))
]


@np.errstate(all="ignore")
def have_generators(scene: Scene, labels: Labels, costs: Floats) -> Mask:
    """For which labellings unweighted generators were found and verified."""
    slopes, heights = scene.functions(costs)
    found, rows = np.zeros(len(labels), bool), np.arange(len(labels))
    for attempt in _CONSTRUCTIONS * (costs.shape[1] == 3) + _DESCENTS:
        good = scene.verify(attempt(scene, slopes, heights, labels), labels)
        found[rows[good]] = True
        rows, slopes, heights, labels = (part[~good] for part in (rows, slopes, heights, labels))
        if not len(rows):
            break
    return found


def candidates(scene: Scene, labels: Labels, costs: Floats) -> Iterator[Floats]:
    """Sets of generators (k, d) to try for one labelling, the best spread first."""
    slopes, heights = scene.functions(costs[None])
    for attempt in _DESCENTS + _CONSTRUCTIONS * (len(costs) == 3):
        with np.errstate(all="ignore"):
            theta = attempt(scene, slopes, heights, labels[None])[0]
        yield theta
