"""What every dually flat space offers, built on the primitives that each kind supplies."""

from __future__ import annotations

import dataclasses
import functools
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.runtime.errors import one_of
from dualflat.spaces import reading, tracing
from dualflat.spaces.coordinates import COORDS, POTENTIALS
from dualflat.spaces.numeric.traced import Traced
from dualflat.spaces.points import Points, common_space
from dualflat.spaces.primitives import Primitives

if TYPE_CHECKING:
    from dualflat.spaces.densities.density import Density


class Space(Primitives):
    """A convex potential ψ(θ), its Legendre dual φ(η), and the usual parameters of its points.

    Spaces are immutable, compare by value, pickle, and show their formulas in a notebook.

    Examples
    --------
    >>> poisson = dualflat.Poisson()
    >>> poisson.psi, poisson.phi
    (exp(theta), eta*log(eta) - eta)
    >>> poisson(rate=[1, 4]).theta.round(3).tolist()
    [[0.0], [1.386]]
    """

    # What a kind of space tells about itself.

    @abstractmethod
    def symbols(self, coords: str) -> tuple[Any, ...]:
        """The SymPy symbols of ``"params"``, ``"theta"`` or ``"eta"``."""

    @abstractmethod
    def names(self, coords: str = "params") -> tuple[str, ...]:
        """The names of the coordinates, as in tables and messages."""

    @property
    def location(self) -> tuple[int, ...]:
        """The parameters, by index, that can be shifted without changing any divergence."""
        return ()

    @property
    def regular(self) -> bool:
        """Whether it is known that ψ tends to infinity at every boundary point of its domain."""
        return False

    @property
    def free(self) -> tuple[int, ...]:
        """The d parameters, by index, that fix a point. Windows and cells use these."""
        return tuple(range(self.dim))

    def complete(self, values: Any) -> NDArray[np.float64]:
        """All the parameters, from an array (..., d) of the `free` ones."""
        return np.asarray(values, dtype=float)

    @property
    def density(self) -> Density:
        """The distributions behind the points: observations, statistics, fitting and sampling."""
        raise ValueError(f"{self!r} is a bare potential: it has no density to fit or sample")

    # Formulas.

    @functools.cached_property
    def dim(self) -> int:
        """The dimension d."""
        return len(self.names("theta"))

    @property
    def params(self) -> tuple[Any, ...]:
        """The usual parameters, as SymPy symbols."""
        return self.symbols("params")

    @property
    def theta(self) -> tuple[Any, ...]:
        """The natural coordinates θ, as SymPy symbols."""
        return self.symbols("theta")

    @property
    def eta(self) -> tuple[Any, ...]:
        """The expectation coordinates η, as SymPy symbols."""
        return self.symbols("eta")

    @functools.cached_property
    def psi(self) -> Any:
        """The potential ψ, as a SymPy expression in θ."""
        return self.formula("psi", "theta")

    @functools.cached_property
    def phi(self) -> Any:
        """The dual potential φ in η: an expression, or a function if there is no closed form."""
        return self.formula("phi", "eta")

    @functools.cached_property
    def metric(self) -> Any:
        """The Fisher metric in θ, the Hessian of ψ, as a SymPy matrix."""
        from sympy import ImmutableMatrix

        return ImmutableMatrix(self.formula("eta", "theta")).jacobian(self.theta)

    @property
    def statistics(self) -> tuple[Any, ...]:
        """The sufficient statistics F(x), in the symbols ``space.density.symbols``."""
        return self.density.statistics

    @property
    def carrier(self) -> Any:
        """C(x) in the density exp(C(x) + θ·F(x) − ψ(θ))."""
        return self.density.carrier

    def formula(self, quantity: str, coords: str) -> Any:
        """One quantity in terms of one coordinate system.

        Parameters
        ----------
        quantity : {"params", "theta", "eta", "psi", "phi"}
        coords : {"params", "theta", "eta"}

        Returns
        -------
        A tuple of SymPy expressions for coordinates, and one expression for a potential.

        Examples
        --------
        >>> dualflat.Normal().formula("eta", "params")
        (mu, mu**2 + sigma**2)
        """
        one_of(quantity, COORDS + POTENTIALS, "quantity")
        one_of(coords, COORDS, "coords")
        entries = self._formula(quantity, coords)
        return entries[0] if quantity in POTENTIALS else entries

    def domain(self, coords: str = "params") -> tuple[Any, ...]:
        """The inequalities that hold inside the domain. Equality, where allowed, is an edge.

        Examples
        --------
        >>> dualflat.Normal().domain("theta")
        (theta_2 < 0,)
        """
        one_of(coords, COORDS, "coords")
        return self._formula("domain", coords)

    @functools.cached_property
    def dual(self) -> Space:
        """The same manifold with θ and η, ψ and φ exchanged, and so with D reversed."""
        from dualflat.spaces.dual import Dual

        return Dual(self)

    def __mul__(self, other: Space) -> Space:
        from dualflat.spaces.product import Product

        return Product(self, other)

    @staticmethod
    def from_potential(
        psi: Any = None,
        theta: Any = None,
        *,
        phi: Any = None,
        eta: Any = None,
        domain: Any = None,
        time_limit: float = 2.0,
    ) -> Space:
        """The space of a strictly convex potential, given as ψ(θ) or as φ(η).

        Parameters
        ----------
        psi, phi : SymPy expression
            Give one of them. Text is refused: write ``sympy.cosh(sympy.Symbol("x"))``.
        theta, eta : SymPy symbols
            Its variables, in order. They are also the space's parameters.
        domain : SymPy inequality or several, optional
            Restricts the set where the potential is real and finite.
        time_limit : float
            Seconds of processor time to spend on a closed form for the other coordinates. Without
            one they come from Newton's iteration.

        Raises
        ------
        ValueError
            If a search of the domain finds a point where the potential is not strictly convex.

        Examples
        --------
        >>> import sympy
        >>> t = sympy.Symbol("t")
        >>> space = dualflat.Space.from_potential(psi=-sympy.log(-t), theta=[t])
        >>> space.domain("theta"), space.formula("theta", "eta")
        ((t < 0,), (-1/eta,))
        """
        from dualflat.spaces.potential import from_potential

        return from_potential(psi, theta, phi, eta, domain, time_limit)

    # Points.

    def points(self, values: ArrayLike, coords: str = "params") -> Points:
        """Points from an array of coordinates, which is copied and checked.

        Parameters
        ----------
        values : array_like, shape (..., coordinates)
            One row a point. With one coordinate, a plain list of numbers will do. A data frame's
            columns, or a dict's keys, are matched by name if they have the right names.
        coords : {"params", "theta", "eta"}

        Examples
        --------
        >>> dualflat.Normal().points([[0, 1], [1, 2]]).eta.tolist()
        [[0.0, 1.0], [1.0, 5.0]]
        """
        one_of(coords, COORDS, "coords")
        if isinstance(values, Points):
            common_space(space=self.anchor, values=values)
            return values
        return reading.checked(self, *reading.table(self, values, coords), coords)

    def __call__(self, *args: ArrayLike, **kwargs: ArrayLike) -> Points:
        """Points from their parameters, by position or name, broadcast against each other.

        Numbered parameters such as rate_1 and rate_2 come as one argument, along its last axis.

        Examples
        --------
        >>> dualflat.Normal()(mu=[0, 1, 3], sigma=2).shape
        (3,)
        """
        return reading.checked(self, *reading.arguments(self, args, kwargs), "params")

    @functools.cached_property
    def anchor(self) -> Points:
        """One ordinary point inside the domain, such as the standard normal."""
        return Points(self, np.array(self._anchor, dtype=float))

    def fit(self, observations: ArrayLike, *, weights: Any = None, groups: Any = None) -> Points:
        """The maximum-likelihood distribution of some observations, or one for each group.

        Parameters
        ----------
        observations : array_like, shape (n,) or (n, width)
        weights : array_like, shape (n,), optional
            How often each observation counts.
        groups : array_like, shape (n,), optional
            A label for each observation. The fits come **sorted by label**, so their names are
            ``np.unique(groups)``. A data frame's ``unique()`` has another order.

        Examples
        --------
        >>> vowels = ["u", "u", "a", "a"]
        >>> fits = dualflat.Normal().fit([1, 3, 10, 14], groups=vowels)
        >>> np.unique(vowels).tolist(), fits.params.tolist()
        (['a', 'u'], [[12.0, 2.0], [2.0, 1.0]])
        """
        return self.density.fit(observations, weights, groups)

    def from_scipy(self, distribution: Any) -> Points:
        """The point, or points, of a frozen ``scipy.stats`` distribution of this family.

        Examples
        --------
        >>> from scipy import stats
        >>> dualflat.Gamma().from_scipy(stats.gamma(3, scale=0.5)).params.tolist()
        [3.0, 2.0]
        """
        return self.density.from_scipy(distribution)

    # Plain arrays, for algorithms whose trial points may leave the domain.

    def convert(self, values: ArrayLike, coords: str, quantity: str) -> NDArray[np.float64]:
        """A quantity at an array (..., coordinates), in plain floating point and unchecked.

        Examples
        --------
        >>> dualflat.Exponential().convert([[2.0], [4.0]], "eta", "theta").tolist()
        [[-0.5], [-0.25]]
        """
        return self.trace(values, coords, (quantity,))[0].value

    def contains(self, values: ArrayLike, coords: str = "params") -> NDArray[np.bool_]:
        """Which rows of an array (..., coordinates) lie strictly inside the domain.

        Examples
        --------
        >>> dualflat.Normal().contains([[1, 2], [2, 1]], "eta").tolist()
        [True, False]
        """
        return tracing.contains(self, values, coords)

    def trace(
        self,
        values: ArrayLike,
        coords: str,
        quantities: tuple[str, ...],
        *,
        error: ArrayLike | None = None,
        jacobian: bool = False,
    ) -> list[Traced]:
        """Like `convert` for several quantities, with error bounds or derivatives beside them.

        Parameters
        ----------
        values : array_like, shape (..., coordinates)
        coords : str
        quantities : tuple of str
            Also ``"domain"``: one margin for each inequality, positive inside.
        error : array_like, optional
            The absolute error of `values`, 0 if they are exact. It turns error bounds on.
        jacobian : bool
            Whether to differentiate with respect to `values`.

        Returns
        -------
        list of (value, error, tangent)
            Shapes (..., width), the same, and (..., width, coordinates). Potentials have no width
            axis. The error is twice a running first-order bound.
        """
        return tracing.trace(self, values, coords, quantities, error, jacobian)

    def _width(self, quantity: str, coords: str) -> int:
        if quantity == "domain":
            return len(self._closed(coords))
        return 1 if quantity in POTENTIALS else len(self.names(quantity))

    def _repr_latex_(self) -> str:
        from dualflat.spaces.display import latex

        return latex(self)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]
