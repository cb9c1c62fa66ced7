"""The structure of a weighted Euclidean diagram, from circles and lines at 150 digits."""

import itertools

import mpmath
from mpmath import mpf

_TIE, _NUDGE = mpf(10) ** -110, mpf(10) ** -55


def structure(sites, additive, multiplicative):
    """The pairs of neighbours, the cells at each vertex, and the f-vector."""
    with mpmath.workdps(150):
        costs = [
            (mpf(w) / 2, -mpf(w) * mpmath.mpc(*p), mpf(w) * abs(mpmath.mpc(*p)) ** 2 / 2 + a)
            for p, a, w in zip(sites.tolist(), additive, multiplicative, strict=True)
        ]
        walls = {
            pair: pieces
            for pair in itertools.combinations(range(len(costs)), 2)
            if (pieces := _pieces(costs, *pair))
        }
        shown, vertices, arcs = {*itertools.chain(*walls)}, {}, 0
        for pieces in walls.values():
            tips = 0
            for point in itertools.chain(*pieces):
                cells = () if point is None else tuple(sorted(shown & _cheapest(costs, point)))
                tips += point is None or len(cells) > 2
                if len(cells) > 2:
                    vertices[mpmath.nstr(point + mpmath.pi * (1 + 1j), 50)] = cells
            arcs += max(tips // 2, 1)
    return sorted(walls), sorted(vertices.values()), (len(vertices), arcs, max(len(shown), 1))


def _cheapest(costs, z):
    values = [a * abs(z) ** 2 + (b.conjugate() * z).real + c for a, b, c in costs]
    least = min(values)
    return {cell for cell, value in enumerate(values) if value - least < _TIE * (1 + abs(least))}


def _pieces(costs, i, j):
    """The ends of the stretches of a bisector, between its crossings, that divide i from j."""
    a, b, c = (first - second for first, second in zip(costs[i], costs[j], strict=True))
    if (not a and not b) or (a and abs(b) ** 2 - 4 * a * c < _TIE):
        return []
    leads = [[x - y for x, y in zip(cost, costs[i], strict=True)] for cost in costs]
    at, cuts = _circle(a, b, c, leads) if a else _line(b, c, leads)
    cuts = sorted(cuts)
    cuts = [t for t, later in itertools.pairwise([*cuts, mpmath.inf]) if later - t > _NUDGE]
    if a:
        cuts = cuts or [mpf(1)]
        cuts = cuts[1:] if cuts[-1] - cuts[0] > 2 * mpmath.pi - _NUDGE else cuts
        bounds = [*cuts, cuts[0] + 2 * mpmath.pi]
    else:
        bounds = [min(cuts, default=0) - 1, *cuts, max(cuts, default=0) + 1]
    ends = [at(t) if a or t in cuts else None for t in bounds]
    pieces = []
    for place, (low, high) in enumerate(itertools.pairwise(bounds)):
        z = at(low + (high - low) / mpmath.e)
        step = _NUDGE * (2 * a * z + b) / abs(2 * a * z + b)
        if {min(_cheapest(costs, z + step)), min(_cheapest(costs, z - step))} == {i, j}:
            pieces.append(ends[place : place + 2])
    return pieces


def _circle(a, b, c, leads):
    centre, radius, cuts = -b / (2 * a), mpmath.sqrt(abs(b) ** 2 - 4 * a * c) / abs(2 * a), []
    for p, q, r in leads:
        level = p * (abs(centre) ** 2 + radius**2) + (q.conjugate() * centre).real + r
        swing = radius * (2 * p * centre + q)
        if abs(swing) > _TIE and (room := 1 - (level / abs(swing)) ** 2) > -_TIE:
            half = mpmath.atan2(mpmath.sqrt(room * (room > _TIE)), -level / abs(swing))
            cuts += [(mpmath.arg(swing) + turn) % (2 * mpmath.pi) for turn in (half, -half)]
    return lambda t: centre + radius * mpmath.expj(t), cuts


def _line(b, c, leads):
    foot, along, cuts = -c * b / abs(b) ** 2, 1j * b / abs(b), []
    for p, q, r in leads:
        slope = (q.conjugate() * along).real
        level = p * abs(foot) ** 2 + (q.conjugate() * foot).real + r
        if not p:
            cuts += [-level / slope] if abs(slope) > _TIE else []
        elif (room := slope**2 - 4 * p * level) > -_TIE:
            root = mpmath.sqrt(room * (room > _TIE))
            cuts += [(root - slope) / (2 * p), (-root - slope) / (2 * p)]
    return lambda t: foot + t * along, cuts
