"""The attempts to find generators, from the cheapest to the most patient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from dualflat.enumeration.generators.barrier import Descent
from dualflat.enumeration.generators.scene import Floats, Mask, Scene
from dualflat.enumeration.generators.triples import Construction
from dualflat.polyhedral.cones import Labels

Attempt = Callable[[Scene, Floats, Floats, Labels], Floats]


_CONSTRUCTIONS: list[Attempt] = [
    Construction(radius=1e-3, steps=1, last=False),
    Construction(radius=3e-2, steps=10, last=True),
    Construction(radius=1e-5, steps=3, last=False),
]
_DESCENTS: list[Attempt] = [
    Descent(steps=25, urge=4, pull=1, size=1),
    Descent(steps=50, urge=3, pull=1, size=0.03),
    Descent(steps=100, urge=1.2, pull=1, size=1),
    Descent(steps=100, urge=10, pull=0.01, size=10),
]
# A count can start from other costs than a witness does, so a witness must try harder to keep up.
_LAST_RESORTS: list[Attempt] = [
    Descent(steps=150, urge=urge, pull=pull, size=size)
    for urge, pull, size in itertools.product((1.5, 20), (0.1, 10), (0.1, 3))
]


def proof_seconds(k: int) -> float:
    """Roughly the time that it takes to find and verify the generators of one partition."""
    return 2e-6 if k == 3 else 1e-5 * k * k


@np.errstate(all="ignore")
def have_generators(scene: Scene, labels: Labels, costs: Floats) -> Mask:
    """For which labellings unweighted generators were found and verified."""
    slopes, heights = scene.functions(costs)
    found, rows = np.zeros(len(labels), bool), np.arange(len(labels))
    for attempt in _CONSTRUCTIONS * (costs.shape[1] == 3) + _DESCENTS:
        good = scene.verify(attempt(scene, slopes, heights, labels), labels)
        found[rows[good]] = True
        rows, slopes, heights, labels = rows[~good], slopes[~good], heights[~good], labels[~good]
        if not len(rows):
            break
    return found


def candidates(scene: Scene, labels: Labels, costs: Floats, patient: bool) -> Iterator[Floats]:
    """Sets of generators (k, d) to try for one labelling: the quick ones, or else the others."""
    slopes, heights = scene.functions(costs[None])
    quick = _DESCENTS[:1] + _CONSTRUCTIONS * (len(costs) == 3)
    for attempt in _DESCENTS[1:] + _LAST_RESORTS if patient else quick:
        yield attempt(scene, slopes, heights, labels[None])[0]
