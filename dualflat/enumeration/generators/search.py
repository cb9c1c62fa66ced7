"""The attempts to find generators, from the cheapest to the most patient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dualflat.enumeration.generators.barrier import Descent
from dualflat.enumeration.generators.scene import Floats, Mask, Scene
from dualflat.enumeration.generators.triples import Construction
from dualflat.polyhedral.cones import Configuration, Labels
from dualflat.spaces import Points, Space

Attempt = Callable[[Scene, Floats, Floats, Labels], Floats]


_CONSTRUCTIONS: list[Attempt] = [
    Construction(radius=1e-3, steps=1, last=False),
    Construction(radius=3e-2, steps=10, last=True),
    Construction(radius=1e-5, steps=3, last=False),
]
_DESCENTS: list[Attempt] = [
    Descent(steps=25, urge=4, pull=1, size=1),
    Descent(steps=80, urge=12, pull=0.01, size=1e-3, drag=0.01),
    Descent(steps=100, urge=1.2, pull=1, size=1),
    Descent(steps=100, urge=10, pull=0.01, size=10),
    Descent(steps=80, urge=3, pull=0.01, size=1, drag=0.003, spread=1),
    Descent(steps=80, urge=20, pull=10, size=0.1),
]
# A count can start from other costs than a witness does, so a witness must try harder to keep up.
_LAST_RESORTS: list[Attempt] = [
    Descent(steps=150, urge=urge, pull=pull, size=size)
    for urge, pull, size in itertools.product((1.5, 20), (0.1, 10), (0.1, 3))
]
# Whether floats lie in a thin cone is partly chance, and they aim more finely from farther away.
_CONSTRUCTIONS_IN_BALLS: list[Attempt] = [
    Construction(radius=0.1, steps=40, last=False),
    Construction(radius=1e-3, steps=15, last=True),
]
_DESCENTS_IN_BALLS: list[Attempt] = [
    Descent(steps=60, urge=3, pull=1, size=1),
    Descent(steps=60, urge=3, pull=1, size=1, spread=0.1),
    Descent(steps=200, urge=3, pull=1, size=1, drag=0.03),
    Descent(steps=200, urge=3, pull=0.01, size=1e-3, drag=0.03),
    Descent(steps=100, urge=30, pull=0.01, size=0.01),
    Descent(steps=60, urge=3, pull=1e-3, size=1),
    Descent(steps=30, urge=10, pull=0.1, size=1, spread=10),
]
# The blurs of a scene from which floats alone prove little, and from which they can miss some.
HOPELESS, _HARMFUL = 1e-3, 1e-11


def proof_seconds(k: int) -> float:
    """Roughly the time that it takes to find and verify the generators of one partition."""
    return 2e-6 if k == 3 else 1e-5 * k * k


@np.errstate(all="ignore")
def scenes_of(points: Points, configuration: Configuration, order: Any) -> list[Scene]:
    """The points in plain floats, and recentred if their divergences cancel in those."""
    plain = Scene(points, configuration, order)
    if (blur := plain.blur) < _HARMFUL:
        return [plain]
    return [plain] * (blur < HOPELESS) + [Scene(points, configuration, order, float)]


@np.errstate(all="ignore")
def have_generators(scenes: Sequence[Scene], labels: Labels, costs: Floats) -> Mask:
    """For which labellings unweighted generators were found and verified."""
    found, rows = np.zeros(len(labels), bool), np.arange(len(labels))
    ways = _CONSTRUCTIONS * (costs.shape[1] == 3) + _DESCENTS
    for scene, attempt in itertools.product(scenes, ways):
        good = scene.verify(attempt(scene, *scene.functions(costs), labels), labels)
        found[rows[good]] = True
        rows, costs, labels = rows[~good], costs[~good], labels[~good]
        if not len(rows):
            break
    return found


def attempts(k: int, space: Space) -> tuple[list[Attempt], list[Attempt], list[Attempt]]:
    """For the witness of one labelling: the quick ones, those for balls, and the patient ones."""
    # Roundings cannot cancel in a bisector of nearly rational slope. A tiny coordinate can tilt it.
    pins = itertools.product(range(k), space.location)
    pinned = [Descent(steps=80, urge=3, pull=1, size=1, pin=pin) for pin in pins]
    first, *others = _DESCENTS_IN_BALLS
    return (
        _DESCENTS[:1] + _CONSTRUCTIONS * (k == 3),
        [first, *_CONSTRUCTIONS_IN_BALLS * (k == 3), *others, *pinned],
        _DESCENTS[1:] + _LAST_RESORTS,
    )
