"""A Voronoi diagram: the upper envelope of its sites' functions, within the domain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat.diagrams import checks, location, solids
from dualflat.diagrams.delaunay import Delaunay
from dualflat.diagrams.frame import Frame
from dualflat.diagrams.interior import Interior
from dualflat.diagrams.intervals import Intervals, line_intervals, sorted_line
from dualflat.diagrams.slices import Slice
from dualflat.polyhedral.hull import Envelope, Lift, upper_bound
from dualflat.polyhedral.hull.lift import Floats, Indices
from dualflat.runtime.errors import InputError, one_of, whole_number
from dualflat.spaces import Points
from dualflat.spaces.coordinates import COORDS


class Diagram:
    """A Voronoi diagram, made by `voronoi`. Cell i belongs to site i.

    Every decision is that of the true divergences, not of their rounding. Only `locate`, `nearest`
    and `slice` work without the hull of the sites, which is built once, when first needed.

    Attributes
    ----------
    sites : Points, shape (n,)
    kind : {"dual", "primal"}
    additive, multiplicative : (n,) arrays or None
    farthest : bool
    order : int

    Examples
    --------
    >>> diagram = dualflat.voronoi(dualflat.Euclidean(2).points([[0, 0], [2, 0], [0, 2], [2, 2]]))
    >>> diagram
    <Dual Voronoi diagram of 4 sites in Euclidean(d=2)>
    >>> diagram.vertices.params.tolist(), diagram.f_vector
    ([[1.0, 1.0]], (1, 4, 4))
    """

    def __init__(
        self,
        sites: Points,
        kind: str,
        additive: Floats | None,
        multiplicative: Floats | None,
        *,
        farthest: bool = False,
        order: int = 1,
    ) -> None:
        self.sites, self.kind, self.farthest, self.order = sites, kind, farthest, order
        self.additive, self.multiplicative = frozen(additive), frozen(multiplicative)
        self.frame = Frame(sites, kind)
        self.site_lift = self._site_lift()  # At once, so that a bad site is reported at once.

    def __repr__(self) -> str:
        weights = [
            name for name in ("additive", "multiplicative") if getattr(self, name) is not None
        ]
        words = [
            self.kind.capitalize(),
            f"order-{self.order}" if self.order > 1 else "",
            "farthest-site" if self.farthest else "",
            f"Voronoi diagram of {len(self.sites):,} site{'s' * (len(self.sites) > 1)}",
            f"in {self.sites.space!r}",
            f"with {' and '.join(weights)} weights" if weights else "",
        ]
        return f"<{' '.join(filter(None, words))}>"

    # Points.

    def locate(self, points: Points | ArrayLike, *, coords: str = "params") -> Indices:
        """The cell of each point, exactly. A tie goes to the lowest index.

        Parameters
        ----------
        points : Points, or array_like of shape (..., coordinates)
            They may lie on the edge of the domain.
        coords : {"params", "theta", "eta"}
            The coordinates of an array.

        Examples
        --------
        >>> dualflat.voronoi(dualflat.Poisson()([1, 4])).locate([0, 2.1, 2.2]).tolist()
        [0, 0, 1]
        """
        return location.rank(self, self.lift, points, coords, 1)[..., 0][()]

    def nearest(self, points: Points | ArrayLike, m: int, *, coords: str = "params") -> Indices:
        """The `m` nearest sites of each point, nearest first, shape (..., m); as in `locate`.

        A farthest-site diagram gives the farthest, farthest first.

        Examples
        --------
        >>> dualflat.voronoi(dualflat.Poisson()([1, 4, 9])).nearest([5], 2).tolist()
        [[1, 2]]
        """
        if whole_number(m, "m") > len(self.sites):
            raise InputError("m", f"must be at most the {len(self.sites)} sites, but is {m}")
        lift = self.site_lift if self.order > 1 else self.lift
        return location.rank(self, lift, points, coords, m)

    # Structure.

    @cached_property
    def neighbors(self) -> Indices:
        """(m, 2): the pairs i < j whose cells share a (d − 1)-face inside the domain, in order."""
        return frozen(self.interior.pairs)

    @cached_property
    def vertices(self) -> Points:
        """The points inside the domain where d + 1 or more cells meet, each once."""
        pointed = self.envelope.rank == self.envelope.dim
        return self.interior.points(np.flatnonzero(self.interior.vertices & pointed))

    @cached_property
    def hidden(self) -> Indices:
        """The sites that have no cell. Without weights, these are the repeats of earlier sites."""
        lift, absent = self.lift, np.ones(len(self.sites), bool)
        if self.is_plain:
            absent[lift.first_equal[lift.distinct]] = False
        else:
            absent[self.interior.cells] = False
        return frozen(np.flatnonzero(absent))

    @cached_property
    def subsets(self) -> Indices:
        """(cells, order): the sites that each cell is nearest to."""
        return frozen(np.arange(len(self.sites))[:, None])

    def faces(self, dim: int) -> list[tuple[int, ...]]:
        """The faces of dimension `dim` inside the domain, each as the cells that meet there.

        Vertices come in the order of `vertices`.

        Examples
        --------
        >>> square = dualflat.Euclidean(2).points([[0, 0], [2, 0], [0, 2], [2, 2]])
        >>> dualflat.voronoi(square).faces(0)
        [(0, 1, 2, 3)]
        """
        if whole_number(dim, "dim", 0) > self.envelope.dim:
            raise InputError("dim", f"must be at most {self.envelope.dim}, but is {dim}")
        if (codimension := self.envelope.dim - dim) > self.envelope.rank:
            return []
        rows, corners = self.interior.faces(codimension)
        found = [tuple(ids.tolist()) for ids in np.split(rows.indices, rows.indptr[1:])[:-1]]
        return sorted(found) if dim else [found[face] for face in np.argsort(corners.indices)]

    @cached_property
    def f_vector(self) -> tuple[int, ...]:
        """The number of faces of each dimension inside the domain, from vertices to cells."""
        dim, rank = self.envelope.dim, self.envelope.rank
        known = {0: lambda: self.interior.cells, 1: lambda: self.neighbors}
        counts = [
            len(known[k]()) if k in known else self.interior.faces(k).rows.shape[0]
            for k in range(rank, -1, -1)
        ]
        return (0,) * (dim - rank) + tuple(counts)

    @property
    def upper_bound(self) -> tuple[int, ...]:
        """The most that `f_vector` can be with so many cells, by the upper bound theorem.

        Examples
        --------
        >>> dualflat.voronoi(dualflat.Normal()(mu=range(48), sigma=1)).upper_bound
        (91, 138, 48)
        """
        return upper_bound(len(self.lift), self.envelope.dim)

    @cached_property
    def delaunay(self) -> Delaunay:
        """The dual triangulation, with its circumscribed balls."""
        return Delaunay(self.interior, self._shifts)

    def check(self, window: Any = None, coords: str = "params") -> None:
        """Test the diagram's invariants, and raise `InvariantError` at the first that fails.

        Every distinct site has a cell and lies in it, neighbours are mutual, no ball holds a site,
        and the faces obey Euler's relation. Planar ``cells(window, coords)`` tile the window.

        Examples
        --------
        >>> dualflat.voronoi(dualflat.Normal()(mu=[0, 1, 3], sigma=[1, 2, 1])).check()
        """
        checks.check(self, window, coords)

    # Cells.

    def intervals(self, coords: str = "params") -> Intervals:
        """The cells of a diagram on a line, from left to right.

        Examples
        --------
        >>> cells, bounds = dualflat.voronoi(dualflat.Poisson()([4, 1])).intervals()
        >>> cells.tolist(), bounds.round(3).tolist()
        ([1, 0], [[0.0, 2.164], [2.164, inf]])
        """
        one_of(coords, COORDS, "coords")
        if self.sites.space.dim != 1:
            raise ValueError(f"only a line has intervals, and {self.sites.space!r} is not one")
        return line_intervals(self.frame, *self._line, coords)

    def cells(self, window: Any = None, coords: str = "params", *, tolerance: float = 1e-5) -> Any:
        """The cells of a planar diagram as Shapely geometries, clipped to a window and the domain.

        Parameters
        ----------
        window : (x0, y0, x1, y1) or Shapely polygon, optional
            By default, one that shows all the sites.
        coords : {"params", "theta", "eta"}
        tolerance : float
            How far a sampled curve may stray, as a share of the window's width and height.

        Returns
        -------
        (n,) array of geometries. Neighbours share their boundary coordinates exactly.

        Examples
        --------
        >>> diagram = dualflat.voronoi(dualflat.Euclidean(2).points([[0, 0], [2, 0]]))
        >>> [cell.area for cell in diagram.cells((0, 0, 4, 1))]
        [1.0, 3.0]
        """
        from dualflat.diagrams import planar

        return planar.cells(self, window, coords, tolerance)

    def halfspaces(self, cell: int) -> tuple[Floats, Floats]:
        """A cell as ``normals @ x <= offsets``, a row for each neighbour; x is η, or θ if primal.

        Examples
        --------
        >>> diagram = dualflat.voronoi(dualflat.Euclidean(3).points([[0, 0, 0], [2, 0, 0]]))
        >>> normals, offsets = diagram.halfspaces(0)
        >>> normals.tolist(), offsets.tolist()
        ([[2.0, 0.0, 0.0]], [2.0])
        """
        return solids.halfspaces(self, cell)

    def cell_vertices(self, cell: int, box: ArrayLike) -> Floats:
        """The (k, d) vertices of a cell within a box; both are as in `volumes`.

        Examples
        --------
        >>> diagram = dualflat.voronoi(dualflat.Euclidean(3).points([[0, 0, 0], [2, 0, 0]]))
        >>> diagram.cell_vertices(0, (0, 0, 0, 4, 1, 1)).max(axis=0).tolist()
        [1.0, 1.0, 1.0]
        """
        return solids.cell_vertices(self, cell, box)

    def volumes(self, box: ArrayLike) -> Floats:
        """The volume of each cell within a box and the domain, in η, or θ if primal.

        `box` is the d lower bounds and then the d upper ones. It may cross flat sides of the
        domain, but not curved ones.

        Examples
        --------
        >>> diagram = dualflat.voronoi(dualflat.Euclidean(3).points([[0, 0, 0], [2, 0, 0]]))
        >>> diagram.volumes((0, 0, 0, 4, 1, 1)).round(12).tolist()
        [1.0, 3.0]
        """
        return solids.volumes(self, box)

    def slice(self, origin: Points | ArrayLike, u: ArrayLike, v: ArrayLike) -> Slice:
        """The diagram on the plane ``origin + s * u + t * v``, in η, or θ if primal.

        Examples
        --------
        >>> diagram = dualflat.voronoi(dualflat.Euclidean(3).points([[0, 0, 0], [2, 0, 2]]))
        >>> section = diagram.slice([0, 0, 0], [1, 0, 0], [0, 1, 0])
        >>> [cell.area for cell in section.cells((0, 0, 3, 1))]
        [2.0, 1.0]
        """
        return Slice(self, origin, u, v)

    def plot(self, ax: Any = None, coords: str | Sequence[str] = "params", **style: Any) -> Any:
        """Draw the diagram with `dualflat.plot.diagram`."""
        from dualflat import plot

        return plot.diagram(self, ax, coords, **style)

    # The machinery, which other kinds of diagram replace.

    @property
    def is_plain(self) -> bool:
        """Whether this is the nearest-site diagram of order 1 with no weights that matter."""
        equal = self.multiplicative is None or np.ptp(self.multiplicative) == 0
        return bool(equal) and self.additive is None and not self.farthest and self.order == 1

    @cached_property
    def lift(self) -> Lift:
        """One affine function for each cell, over the coordinates of `frame`."""
        return self.site_lift

    @cached_property
    def envelope(self) -> Envelope:
        """Their upper envelope, which goes on beyond the domain."""
        return Envelope(self.lift)

    @cached_property
    def interior(self) -> Interior:
        """Its part inside the domain."""
        return Interior(self.envelope, self.frame, plain=self.is_plain)

    @cached_property
    def _line(self) -> tuple[Indices, Points]:
        """On a line: the cells by increasing x, and the points between them."""
        if self.is_plain and self.sites.values.shape[1] == 1:
            return sorted_line(self.frame, self.lift)
        cells, corners = self.envelope.along_line(self.interior.vertices)
        return cells if len(corners) else self.interior.cells, self.interior.points(corners)

    def _queries(self, points: Points) -> Lift:
        return self.frame.queries(points)

    def _site_lift(self) -> Lift:
        common = 1.0 if self.multiplicative is None else self.multiplicative[0]
        lift = self.frame.functions(self.additive, common)
        return lift.negated() if self.farthest else lift

    @property
    def _shifts(self) -> Floats | None:
        """The additive weights, over a multiplicative one that all sites share."""
        if self.additive is None or self.multiplicative is None:
            return self.additive
        return self.additive / self.multiplicative


def frozen(array: Any) -> Any:
    """The same array, read-only; None stays None."""
    if array is not None:
        array.flags.writeable = False
    return array
