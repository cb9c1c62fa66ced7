"""The vertices and edges of a diagram whose cells are straight in x."""

from __future__ import annotations

import numpy as np

from dualflat.diagrams.brackets import lowest, spread
from dualflat.diagrams.planar.chains import Edges, merge_close
from dualflat.diagrams.planar.lens import Lens
from dualflat.diagrams.planar.window import Window
from dualflat.diagrams.surface import Ties
from dualflat.polyhedral.hull import INFINITE, Envelope
from dualflat.polyhedral.hull.lift import ROUNDING, Floats, Indices, Mask
from dualflat.runtime.threads import blocks, parallel_map

_BLOCK = 1 << 15
# A line runs through foot + sinh(u) · step, so a few parameters u cover every scale.
_HALF = np.array([0.7, 1.4, 2.1, 3, 4, 5.5, 7.5, 10, 14, 20, 30, 50, 100])
_NODES = np.r_[-_HALF[::-1], 0, _HALF]
_REACH = 230.0
_MANY = 1000
_SHORT = 1 / 32  # Windows.


def straight_edges(envelope: Envelope, lens: Lens, window: Window) -> Edges:
    """The edges of an envelope in the plane."""
    if envelope.rank < 2:
        sides = np.zeros((0, 2), np.intp) if envelope.rank == 0 else envelope.simplices
        sides = sides[(sides != INFINITE).all(axis=1)].astype(np.intp)
        corners, triples = np.zeros_like(sides), np.full((1, 3), INFINITE)
    else:
        (sides, corners), triples = envelope.edges, envelope.simplices[envelope.examples]
    vertices, errors = _vertices(triples, lens)
    ends, vertices = merge_close(corners, vertices, errors, window)

    def curves(chosen: Indices) -> Lines:
        return Lines(
            lens, sides[chosen], _third_cells(envelope, chosen, sides, corners), window.tolerance
        )

    return Edges(sides, ends, vertices, np.full(len(sides), lens.straight), curves)


@np.errstate(all="ignore")
def straightened(edges: Edges, lens: Lens, window: Window) -> Edges:
    """The same edges, with the short ones that bend by less than the tolerance called straight.

    One look at each edge's middle is far quicker than sampling, and good enough for a picture.
    """
    if lens.straight or window.periods.any() or len(edges.ends) < _MANY:
        return edges
    y = np.where(window.stranded(edges.vertices)[:, None], np.nan, edges.vertices)
    ends = np.append(y, [[np.nan, np.nan]], axis=0).take(edges.ends.T, axis=0)
    short = np.flatnonzero(np.hypot(*((ends[1] - ends[0]) / window.size).T) < _SHORT)
    x = lens.position(y).take(edges.ends[short].T, axis=0)
    middles = (x[0] + x[1]) / 2
    start, end = ends.take(short, axis=1)
    probes = lens.picture(middles, ROUNDING * np.abs(middles), None)
    (a, b), (c, d) = ((end - start) / window.slack).T, ((probes - start) / window.slack).T
    lengths = np.hypot(a, b)
    central = np.abs((a * c + b * d) / lengths**2 - 1 / 2) < 1 / 4
    straight = edges.straight.copy()
    straight[short] = central & (np.abs(a * d - b * c) < lengths / 2)
    return edges._replace(straight=straight)


def _third_cells(envelope: Envelope, chosen: Indices, sides: Indices, corners: Indices) -> Indices:
    """(k, 2): a cell that cuts each end of the chosen edges off, or INFINITE."""
    if envelope.rank < 2:
        return np.full((len(chosen), 2), INFINITE)
    triples = envelope.simplices[envelope.examples[corners[chosen]]]
    foreign = (triples[..., None] != sides[chosen, None, None]).all(axis=-1)
    thirds = np.take_along_axis(triples, foreign.argmax(axis=-1)[..., None], axis=-1)[..., 0]
    return np.where((triples == INFINITE).any(axis=-1), INFINITE, thirds)


def _vertices(triples: Indices, lens: Lens) -> tuple[Floats, Floats]:
    """The y of the point where each three cells meet, and its errors; NaN if it is not inside."""
    surface = lens.surface
    y, errors = np.full((2, len(triples), 2), np.nan)

    def rough(block: slice) -> tuple[Indices, Indices]:
        cells = np.ascontiguousarray(triples[block].T)
        finite = cells.min(axis=0) != INFINITE
        ties = surface.ties(cells, None, refine=False)
        y[block], errors[block] = lens.picture_with_errors(*_meeting(ties, finite), None)
        vague = np.flatnonzero(ties.vague.any(axis=0) & finite)
        return block.start + vague, cells[ties.sizes[:, vague].argmin(axis=0), vague]

    found = parallel_map(rough, blocks(len(triples), _BLOCK))
    vague, nearby = map(np.concatenate, zip(*found, strict=True))
    for block in blocks(len(vague), _BLOCK):
        rows, origins = vague[block], surface.origins(nearby[block])
        ties = surface.ties(triples[rows].T, origins)
        y[rows], errors[rows] = lens.picture_with_errors(*_meeting(ties, True), origins)
    return y, errors


@np.errstate(all="ignore")
def _meeting(ties: Ties, finite: Mask | bool) -> tuple[Floats, Floats]:
    """Cramer's rule on the two bisectors at the widest angle: those of the closer pairs."""
    count = ties.sizes.shape[1]
    first, second, third = ties.sizes
    longest = np.where(first > np.maximum(second, third), 0, 2 - (second > third))
    places = ((longest + np.array([[1], [2]])) % 3) * count + np.arange(count)
    (a, b, c), (da, db, dc) = (part.reshape(3, -1).take(places, axis=1) for part in ties[:2])
    determinant = np.where(finite, a[0] * b[1] - a[1] * b[0], np.nan)
    x = np.array([c[0] * b[1] - c[1] * b[0], a[0] * c[1] - a[1] * c[0]]) / determinant
    shifts = da * np.abs(x[0]) + db * np.abs(x[1]) + dc
    errors = [(np.abs(slopes[::-1]) * shifts).sum(axis=0) for slopes in (b, a)]
    x[:, ~(np.abs(determinant) > 4 * (da * np.abs(b[::-1]) + db * np.abs(a[::-1])).sum(axis=0))] = (
        np.nan
    )
    return x.T, (errors / np.abs(determinant)).T


class Lines:
    """Bisectors with their first cell on the left, between the places where third cells begin."""

    @np.errstate(all="ignore")
    def __init__(self, lens: Lens, sides: Indices, thirds: Indices, tolerance: float) -> None:
        self._lens, surface = lens, lens.surface
        self.bits = int(
            np.clip(6 - 2 * np.log2(tolerance), 24, 44)
        )  # Other coordinates go as a root of x there.
        self._origins = origins = surface.origins(sides[:, 0])
        left, right = sides.T
        start, end = np.where(thirds == INFINITE, sides[:, :1], thirds).T
        # Round this cycle come the bisector itself, and then a bisector through each end with
        # either of its cells; one of these is the better conditioned.
        ties = surface.ties(np.array([left, right, start, left, end, right]), origins)
        self._feet, self._steps = _parametrise(ties.values[:, 0], ties.spots[:, :2])
        rates = np.abs((ties.values[:2] * self._steps.T[:, None]).sum(axis=0))
        leads = ((ties.values[:2] * self._feet.T[:, None]).sum(axis=0) - ties.values[2]) / rates
        low = np.where(ties.sizes[1] < ties.sizes[2], -leads[1], leads[2])
        high = np.where(ties.sizes[3] < ties.sizes[4], leads[3], -leads[4])
        spans = np.where(thirds == INFINITE, [-np.inf, np.inf], np.column_stack([low, high]))
        self._spans = np.nan_to_num(np.arcsinh(spans)).clip(-_REACH, _REACH)
        self._spans[:, 1] = np.maximum(*self._spans.T)

    def __call__(self, arcs: Indices, u: Floats) -> Floats:
        """(k, 2): the y of each line at each parameter, or NaN."""
        origins = None if self._origins is None else self._origins[arcs]
        return self._lens.picture(*self._x(arcs, u), origins)

    def are_covered(self, arcs: Indices, u: Floats) -> Mask:
        """Never: the hull says exactly where a line ends."""
        return np.zeros(len(arcs), bool)

    def nodes(self) -> tuple[Indices, Floats]:
        """Parameters along each line from end to end, with one inside the domain if any is."""
        low, high = self._spans.T
        first = np.asarray(np.searchsorted(_NODES, low, side="right"))
        counts = np.maximum(np.searchsorted(_NODES, high) - first, 0)
        inner, place = spread(counts)
        every = np.arange(len(low))
        arcs = np.r_[every, inner, every]
        u = np.r_[low, _NODES[first[inner] + place], high]
        lost, deepest = self._deepest()
        arcs, u = np.r_[arcs, lost], np.r_[u, deepest.clip(low[lost], high[lost])]
        order = np.lexsort((u, arcs))
        return arcs[order], u[order]

    @np.errstate(all="ignore")
    def _x(self, arcs: Indices, u: Floats) -> tuple[Floats, Floats]:
        feet, moves = self._feet[arcs], self._steps[arcs] * np.sinh(u)[:, None]
        return feet + moves, ROUNDING * (np.abs(feet) + np.abs(moves))

    def _deepest(self) -> tuple[Indices, Floats]:
        """The lines whose foot is outside the domain, and where they come well into it."""
        surface = self._lens.surface
        lost = np.flatnonzero(~(surface.margins(self._feet) > 0).all(axis=1))

        def heights(rows: Indices, t: Floats) -> tuple[Floats, Floats]:
            depths = surface.margins(self._x(lost[rows], np.arcsinh(t))[0]).min(axis=1)
            return -depths, depths

        return lost, np.arcsinh(lowest(heights, np.full(len(lost), -np.inf)))


def _parametrise(lines: Floats, spots: Floats) -> tuple[Floats, Floats]:
    """A foot (k, 2) on each line (3, k), and a step along it about as long as its sites are apart.

    The foot is where the line through the sites crosses. With no weights that is inside the domain.
    """
    normals, height = lines[:2], lines[2]
    spots = np.where(np.isfinite(spots), spots, 0.0)
    base, across = spots[:, 0], spots[:, 1] - spots[:, 0]
    across = np.where((normals * across).sum(axis=0) != 0, across, normals)
    feet = base + across * (height - (normals * base).sum(axis=0)) / (normals * across).sum(axis=0)
    # Solving for one coordinate again puts the foot on the line to its last bit.
    axis, every = np.abs(normals * feet).argmax(axis=0), np.arange(len(height))
    solved = (height - (normals * feet)[1 - axis, every]) / normals[axis, every]
    feet[axis, every] = np.where(np.isfinite(solved), solved, feet[axis, every])
    scale = np.abs(
        np.sort(spots[:, 1] - spots[:, 0], axis=1)[:, [len(height) // 4, -len(height) // 4]]
    )
    scale = scale.sum(axis=1, keepdims=True) if scale.any(axis=1).all() else np.ones((2, 1))
    steps = np.array([normals[1], -normals[0]])
    return feet.T, (steps * np.hypot(*(across / scale)) / np.hypot(*(steps / scale))).T
