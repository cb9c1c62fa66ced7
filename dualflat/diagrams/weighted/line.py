"""The order of the cells along a weighted diagram on a line."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.diagram import Diagram
from dualflat.polyhedral.hull.lift import Indices
from dualflat.spaces import Points


def pieces(diagram: Diagram, breaks: Points) -> tuple[Indices, Points]:
    """The cells by increasing x, and the points between them, from points where cells tie."""
    space, straight = diagram.sites.space, diagram.frame.straight
    if not len(breaks):
        return sole_owner(diagram), breaks
    breaks = breaks[np.argsort(breaks.get(straight)[:, 0])]
    x, params = breaks.get(straight)[:, 0], breaks.params
    steps = 2.0 ** np.arange(-1, -1100, -1)
    outer = [
        end + side * (abs(end) + x[-1] - x[0] or 1) * steps
        for end, side in ((x[0], -1), (x[-1], 1))
    ]
    low, high = (trials[space.contains(trials[:, None], straight).argmax()] for trials in outer)
    first, last = diagram.locate(Points(space, np.array([[low], [high]]), straight))
    # Both ends of an interval can round to one float, which it then holds.
    cells = np.r_[first, diagram.locate(Points(space, params[:-1] / 2 + params[1:] / 2)), last]
    changes = cells[1:] != cells[:-1]
    return cells[np.r_[True, changes]], breaks[changes]


def sole_owner(diagram: Diagram) -> Indices:
    """The one cell of a diagram without walls. Another may still tie with it at single points."""
    space = diagram.sites.space
    theta = space.anchor.theta
    nearby = theta + np.outer([0.011, -0.007, 0.003], np.abs(theta) + (theta == 0))
    return np.bincount(diagram.locate(Points(space, nearby, "theta"))).argmax(axis=0, keepdims=True)
