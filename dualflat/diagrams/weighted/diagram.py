"""Diagrams with multiplicative weights: one hull in d + 2 dimensions, cut by z = φ."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.diagrams.diagram import Diagram, frozen
from dualflat.diagrams.domain import inequalities
from dualflat.diagrams.slices import Slice
from dualflat.diagrams.surface import SliceSurface, Surface, embedding
from dualflat.diagrams.weighted.arcs import Arcs
from dualflat.diagrams.weighted.cut import Cut
from dualflat.diagrams.weighted.faces import Faces
from dualflat.diagrams.weighted.lifts import weighted_lift
from dualflat.diagrams.weighted.line import pieces, sole_owner
from dualflat.diagrams.weighted.vertices import Vertices
from dualflat.polyhedral.hull import Envelope, Lift, upper_bound
from dualflat.polyhedral.hull.lift import Floats, Indices
from dualflat.runtime.errors import InputError, whole_number
from dualflat.runtime.rationals import precision
from dualflat.spaces import Points, divergence

if TYPE_CHECKING:
    from dualflat.diagrams.weighted.curves import Stretches

_WIDEST = 1e100  # Beyond this ratio of weights, the envelope's corners can overflow.
_FARTHEST = 1e140  # Beyond this size of coordinates, or its reciprocal, their squares can.


class WeightedDiagram(Diagram):
    """A diagram whose sites have different multiplicative weights. Make it with `voronoi`.

    A cell can be empty, in several pieces, or have holes. Every decision is that of the true
    divergences and weights, so curves that touch are told from curves that miss by one rounding.

    Examples
    --------
    >>> sites = dualflat.Euclidean(2).points([[0, 0], [3, 0]])
    >>> diagram = dualflat.voronoi(sites, multiplicative=[1, 4])
    >>> diagram.f_vector, round(diagram.cells((-9, -9, 9, 9))[1].area, 1)
    ((0, 1, 2), 12.6)

    A line has at most 2n − 1 `intervals`.

    >>> sites = dualflat.Euclidean(1).points([0, 3])
    >>> dualflat.voronoi(sites, multiplicative=[1, 4]).intervals().cells.tolist()
    [0, 1, 0]
    """

    @cached_property
    def neighbors(self) -> Indices:
        """(m, 2): the pairs i < j whose cells share a (d − 1)-face inside the domain, in order."""
        if self.sites.space.dim > 1:
            return frozen(self.structure.faces.of_size(2).astype(np.intp))
        cells = self._line[0]
        return frozen(np.unique(np.sort(np.column_stack([cells[:-1], cells[1:]]), axis=1), axis=0))

    @cached_property
    def vertices(self) -> Points:
        """The points inside the domain where d + 1 or more cells meet, each once.

        Those so close to its edge that float64 cannot hold their coordinates are left out.
        """
        if self.sites.space.dim == 1:
            return self._line[1]
        params, held = self.structure.vertices.placed
        return Points(self.sites.space, params[held])

    @cached_property
    def hidden(self) -> Indices:
        """The sites that have no cell."""
        return frozen(np.setdiff1d(np.arange(len(self.sites)), self._occupied))

    def faces(self, dim: int) -> list[tuple[int, ...]]:
        """The sets of cells that meet in dimension `dim`, and for 0 those at each of `vertices`.

        A set comes once even if its cells meet in several pieces.
        """
        size = self.sites.space.dim + 1 - whole_number(dim, "dim", 0)
        if size < 1:
            raise InputError("dim", f"must be at most {self.sites.space.dim}, but is {dim}")
        if size == 1:
            return [(cell,) for cell in self._occupied.tolist()]
        if self.sites.space.dim == 1:
            cells = self._line[0].tolist()
            return [tuple(sorted(pair)) for pair in itertools.pairwise(cells)]
        if dim == 0:
            return list(
                map(
                    tuple,
                    self.structure.vertices.cells[self.structure.vertices.placed[1]].tolil().rows,
                )
            )
        members, corners = self.structure.faces.with_corners(self.structure.faces.of_size(size))
        merged: dict[Any, set[int]] = {}
        # The simplices that a degenerate face was cut into share its corners.
        for cells, ids in zip(members.tolist(), corners.tolil().rows, strict=True):
            merged.setdefault(tuple(ids) if size > 2 else tuple(cells), set()).update(cells)
        return sorted(tuple(sorted(cells)) for cells in merged.values())

    @cached_property
    def f_vector(self) -> tuple[int, ...]:
        """The size of the diagram on the manifold, from its vertices to its cells.

        Each cell counts once, however many pieces it has. In the plane, every arc and closed curve
        is an edge. In three or more dimensions, entry k between the first and the last is
        ``len(faces(k))``: it counts **sets of cells** that meet in dimension k, not the connected
        pieces in which they meet.
        """
        dim, cells = self.sites.space.dim, len(self._occupied)
        if dim == 1:
            return len(self.vertices), cells
        vertices = int(self.structure.vertices.genuine.sum())
        if dim == 2:
            return vertices, self.structure.arcs.count(), cells
        return vertices, *(len(self.faces(k)) for k in range(1, dim)), cells

    @property
    def upper_bound(self) -> tuple[int, ...]:
        """Theorem 2's bound on `f_vector`, from the upper bound theorem one dimension higher.

        An edge of the envelope has at most two vertices on it. In the plane, an arc has two
        vertices or is one of the few pieces into which the domain's sides cut a whole bisector.
        """
        space = self.frame.space
        _, edges, *faces = upper_bound(len(self.sites), space.dim + 1)
        edges = max(edges, int(len(self.sites) > space.dim))
        if space.dim == 2:
            faces[0] = 3 * edges + max(inequalities(space), 1) * faces[0]
        return 2 * edges, *faces

    def slice(self, origin: Points | ArrayLike, u: ArrayLike, v: ArrayLike) -> Slice:
        """The diagram on the plane ``origin + s * u + t * v``, in η, or θ if primal."""
        return WeightedSlice(self, origin, u, v)

    @cached_property
    def structure(self) -> Structure:
        """What the surface z = φ cuts from the envelope."""
        return Structure(self.envelope, Surface(self))

    @property
    def delaunay(self) -> Any:
        """Weighted cells have no dual triangulation."""
        raise ValueError("with multiplicative weights there is no Delaunay triangulation")

    def _queries(self, points: Points) -> Lift:
        return self.frame.queries(points, phi=True)

    def _site_lift(self) -> Lift:
        return weighted_lift(self.frame, *self._weights)

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """Both kinds, times a power of two if their squares would leave the range of floats."""
        weights = np.asarray(self.multiplicative)
        shifts = np.zeros(len(weights)) if self.additive is None else self.additive
        power = -256 * int(np.log2([weights.min(), weights.max()]).mean() / 256)
        with np.errstate(over="ignore"):
            return np.ldexp(weights, power), np.ldexp(shifts, power)

    @cached_property
    def _occupied(self) -> Indices:
        if len(self.neighbors):
            return np.unique(self.neighbors)
        return self._line[0] if self.sites.space.dim == 1 else sole_owner(self)

    @cached_property
    def _line(self) -> tuple[Indices, Points]:
        """The cells of a line by increasing x, and the points between them."""
        params, held = Vertices(self.structure.faces.cut, np.ones(len(self.sites), bool)).placed
        return pieces(self, Points(self.sites.space, params[held]))


class WeightedSlice(Slice):
    """A planar section of a weighted diagram. Its envelope lies over (s, t, z)."""

    @cached_property
    def structure(self) -> Structure:
        """What the surface z = φ cuts from the envelope."""
        return Structure(self.envelope, SliceSurface(self))

    def _balls(self, rows: Indices, bits: int) -> Any:
        functions, plane = self.diagram.lift.balls(rows, bits), embedding(self, bits).T
        with precision(bits):
            slopes = functions[:, :-2] @ plane
            return np.column_stack(
                [slopes[:, :2], functions[:, -2], functions[:, -1] - slopes[:, 2]]
            )


class Structure:
    """The faces, vertices and arcs that a surface cuts from an envelope."""

    def __init__(self, envelope: Envelope, surface: Surface) -> None:
        _check_range(surface)
        self.faces = Faces(Cut(envelope, surface))

    @cached_property
    def vertices(self) -> Vertices:
        """Those among the cells that have a neighbour."""
        cut, walls = self.faces.cut, self.faces.of_size(2)
        return Vertices(cut, np.bincount(walls.ravel(), minlength=len(cut.envelope.lift)) > 0)

    @cached_property
    def arcs(self) -> Arcs:
        """The arcs, in a plane."""
        return Arcs(self.faces, self.vertices)

    @cached_property
    def stretches(self) -> Stretches:
        """The same, ready to draw."""
        from dualflat.diagrams.weighted.curves import Stretches  # This brings in Shapely.

        return Stretches(self.arcs)


def _check_range(surface: Surface) -> None:
    diagram, sites, weights = surface.diagram, surface.diagram.sites, surface.weights[0]
    if weights.max() / _WIDEST > weights.min():
        cause = f"is over {_WIDEST:g} times the least weight, too much for all but locate"
        raise InputError("multiplicative", cause, int(weights.argmax()))
    slopes = float(np.abs(diagram.lift.values[:, :-2] / weights[:, None]).max())
    places = surface.extent
    if not np.isfinite(surface.sites).all() and np.isinf(surface.sites[sites.interior]).any():
        places = np.inf  # Only on the domain's edge is that no overflow.
    if max(slopes, places, slopes * places) > _FARTHEST or 0 < places < 1 / _FARTHEST:
        cause = f"have θ, η or θ·η beyond {_FARTHEST:g} or its reciprocal. Rescale them"
    elif slopes < 1 / _FARTHEST and diagram.additive is None and _are_too_close(sites):
        cause = f"have divergences below {_FARTHEST**-2:g}"
    else:
        return
    raise InputError("sites", f"{cause}: at such sizes a weighted diagram can only locate")


def _are_too_close(sites: Points) -> bool:
    distinct = np.ptp(sites.values, axis=0).any()
    return bool(distinct and divergence(sites[0], sites).max() < _FARTHEST**-2)
