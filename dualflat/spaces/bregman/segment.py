"""The divergence of near points, as an integral along the segment between them.

D(p‖q) = ∫ δ·(η(θ(q) + tδ) − η(q)) dt over [0, 1], with δ = θ(p) − θ(q). Where ψ + φ − θ·η loses
twice the digits that the points share, this loses them once.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from dualflat.spaces.bregman.lifts import vouched
from dualflat.spaces.numeric.arithmetic import FLOATS, ROUNDING
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Array, Points
from dualflat.spaces.tracing import in_blocks

# Clenshaw–Curtis quadrature. The last two Chebyshev coefficients tell what it leaves out.
_NODES = (1 + chebyshev.chebpts2(13)) / 2
_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, len(_NODES) - 1))
_WEIGHTS = 1 / (1 - np.arange(0, len(_NODES), 2) ** 2) @ _COEFFICIENTS[::2]


def integrated_divergence(p: Points, q: Points) -> Array:
    """D for n pairs, with NaN where they are too far apart or too close for ten digits."""
    if p.space._iterates("theta") and not p.space._iterates("eta"):
        return integrated_divergence(q.dual, p.dual)
    parts = in_blocks(lambda rows: _integral(p[rows], q[rows]), len(p), len(_NODES) * p.space.dim)
    return np.concatenate(parts)


def _integral(p: Points, q: Points) -> Array:
    space = p.space
    end, start = (
        space._evaluate(("theta",), x.coords, Traced(x.values.T.copy(), 0.0), FLOATS)[0]
        for x in (p, q)
    )
    step = (end.value - start.value)[:, None]
    step_error = (end.error + start.error)[:, None] + ROUNDING * np.abs(step)
    nodes = start.value[:, None] + _NODES[:, None] * step
    blur = 2 * step_error + ROUNDING * np.abs(nodes)
    x = Traced(nodes.reshape(space.dim, -1), blur.reshape(space.dim, -1))
    eta, error = (
        a.reshape(nodes.shape) for a in space._evaluate(("eta",), "theta", x, FLOATS)[0][:2]
    )
    rise = eta - eta[:, :1]
    slopes = (step * rise).sum(axis=0)
    noise = np.abs(step) * (error + error[:, :1]) + np.abs(rise) * (
        step_error + (space.dim + 16) * ROUNDING * np.abs(step)
    )
    tail = np.abs(_COEFFICIENTS[-2:] @ slopes).sum(axis=0)
    return vouched(_WEIGHTS @ slopes, 2 * _WEIGHTS @ noise.sum(axis=0) + 4 * tail)
