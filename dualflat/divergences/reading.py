"""Turn whatever users pass into Points, where a family fits, or else into a law."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualflat import spaces
from dualflat.divergences.laws.blend import Blend
from dualflat.divergences.laws.families import law_of_points
from dualflat.divergences.laws.gaussians import Gaussians, Student
from dualflat.divergences.laws.law import Law
from dualflat.divergences.laws.univariate import Atoms, Variable, Vectors, frozen_law
from dualflat.runtime.errors import InputError, first_row, real_array
from dualflat.spaces import Points
from dualflat.spaces.densities.stated import frozen_arguments
from dualflat.spaces.points import Array

# Above this width a covariance is factored numerically, which is quicker than writing out ψ.
_MOST_SYMBOLIC = 8

# The family of a SciPy distribution, and the shape that is fixed within it, if any.
_FAMILIES: dict[str, tuple[Any, str | None]] = {
    "bernoulli": (spaces.Bernoulli, None),
    "beta": (spaces.Beta, None),
    "binom": (spaces.Binomial, "n"),
    "expon": (spaces.Exponential, None),
    "gamma": (spaces.Gamma, None),
    "geom": (spaces.Geometric, None),
    "invgauss": (spaces.InverseGaussian, None),
    "lognorm": (spaces.LogNormal, None),
    "nbinom": (spaces.NegativeBinomial, "n"),
    "norm": (spaces.Normal, None),
    "poisson": (spaces.Poisson, None),
    "rayleigh": (spaces.Rayleigh, None),
    "vonmises": (spaces.VonMises, None),
}


class Mixture(Blend):
    """A finite mixture of distributions, such as a Gaussian mixture.

    Parameters
    ----------
    weights : array_like, shape (k,)
        Probabilities.
    components : Points of shape (k,), or a list of k distributions

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> pair = dualflat.divergences.Mixture([0.5, 0.5], normal(mu=[0, 100], sigma=1))
    >>> print(dualflat.f_divergence(normal(0, 1), pair, "kl").round(6))
    0.693147
    """

    def __init__(self, weights: ArrayLike, components: Any) -> None:
        items = components if isinstance(components, list | tuple) else [components]
        parts = [as_law(read(item, "components")) for item in items]
        chances, count = probabilities(weights, "weights"), sum(law.size for law in parts)
        if chances.shape != (count,):
            raise InputError("weights", f"needs {count} numbers, but has shape {chances.shape}")
        if len({law.discrete for law in parts}) > 1 or any(law.degenerate.any() for law in parts):
            raise InputError(
                "components", "must all have densities of the same kind of observation"
            )
        super().__init__(chances, parts)

    def __repr__(self) -> str:
        return f"<Mixture of {len(self.members)} components in {self.width} dimensions>"


def as_law(distribution: Points | Law) -> Law:
    """The law of something that has been read."""
    return law_of_points(distribution) if isinstance(distribution, Points) else distribution


def read(value: Any, argument: str) -> Points | Law:
    """One distribution, or an array of distributions of one kind."""
    if isinstance(value, Points | Law):
        return value
    if hasattr(value, "covariance_type"):
        return _from_sklearn(value, argument)
    if hasattr(value, "components"):  # A mixture of SciPy's, or one fitted by dualflat.
        weights = value.proportions if hasattr(value, "proportions") else value.weights
        return Mixture(weights, value.components)
    if _is_scipy(value):
        return _from_scipy(value, argument)
    return Vectors(probabilities(value, argument))


def is_list(value: Any) -> bool:
    """Whether this is a list of distribution objects, and not of numbers."""
    if isinstance(value, np.ndarray):
        return value.dtype == object and value.ndim == 1 and is_list(list(value))
    return isinstance(value, list | tuple) and any(
        isinstance(x, Points | Law)
        or _is_scipy(x)
        or hasattr(x, "covariance_type")
        or hasattr(x, "components")
        for x in value
    )


def read_list(items: Sequence[Any], argument: str) -> list[tuple[Any, Points | Law]]:
    """Single distributions gathered into arrays of one kind, each with its rows in the list."""
    groups: dict[Any, list[int]] = {}
    for row, item in enumerate(items):
        groups.setdefault(_batch_key(item) or row, []).append(row)
    found = []
    for key, rows in groups.items():
        members = [items[row] for row in rows]
        try:
            if isinstance(key, int):
                batch = read(members[0], argument)
            elif isinstance(members[0], Points):
                batch = Points.concatenate(members)
            else:
                columns = zip(*(frozen_arguments(x).values() for x in members), strict=True)
                batch = _from_frozen(members[0].dist, list(columns), argument)
        except InputError as error:
            row = rows[0 if isinstance(key, int) else error.row]  # type: ignore[index]
            raise InputError(argument, error.cause, row) from None
        if batch.size != len(rows):
            raise InputError(argument, f"must be one distribution, not {batch.size}", rows[0])
        found.append((np.array(rows), batch))
    return found


def _batch_key(item: Any) -> Any:
    if isinstance(item, Points):
        return (item.space, item.coords) if item.size == 1 else None
    if hasattr(item, "dist") and _is_builtin(item.dist):
        return None if any(map(np.ndim, frozen_arguments(item).values())) else (item.dist.name,)
    return None


def probabilities(values: Any, argument: str) -> Array:
    """Check rows of probabilities. A sum that misses 1 only by rounding is rescaled."""
    try:
        is_ready = type(values) is np.ndarray and values.dtype == float  # Copying is slow.
        array = values if is_ready else real_array(values, argument)
    except InputError:
        array = np.zeros(())
    if not array.ndim or not array.shape[-1]:
        cause = "must be Points, a scipy.stats distribution, a mixture, rows of probabilities"
        raise InputError(argument, f"{cause} or a list of those, not {type(values).__name__}")
    try:
        if array.min(initial=0) >= 0:
            return Points(spaces.Categorical(max(array.shape[-1], 2)), array).params
    except InputError as error:
        if np.isfinite(array).all():
            raise InputError(argument, error.cause, error.row) from None
    good = (array >= 0) & (array < np.inf)
    cause = f"probabilities must be finite and not negative, but one is {array[~good][0]}"
    raise InputError(argument, cause, first_row(~good.all(axis=-1)))


def _is_scipy(value: Any) -> bool:
    return "scipy.stats" in sys.modules and (hasattr(value, "logpdf") or hasattr(value, "logpmf"))


def _is_builtin(family: Any) -> bool:
    from scipy import stats

    return type(family) is type(getattr(stats, family.name, None))


def _from_scipy(value: Any, argument: str) -> Points | Law:
    from scipy import stats

    if isinstance(value, stats.rv_continuous | stats.rv_discrete):
        if value.numargs:
            raise InputError(argument, f"needs its parameters, as in {value.name}({value.shapes})")
        value = value()
    if hasattr(value, "dist"):
        return _from_frozen(value.dist, list(frozen_arguments(value).values()), argument)
    if not hasattr(value, "icdf"):
        return _from_multivariate(value, argument)
    if isinstance(value, stats.Normal):
        return _from_frozen(stats.norm, [value.mu, value.sigma], argument)
    if type(value) is getattr(stats, "Binomial", None):
        return _from_frozen(stats.binom, [value.n, value.p, 0, 1], argument)
    law = Variable(value)
    law.check(argument)
    return law


def _from_frozen(family: Any, arguments: list[Any], argument: str) -> Points | Law:
    if hasattr(family, "xk"):
        return Atoms(family.xk + float(arguments[0]), probabilities(family.pk, argument))
    if family.name == "poisson_binom" and np.ndim(arguments[0]) == 1:  # Its shape is a vector.
        counts = np.arange(len(arguments[0]) + 1.0)
        return Atoms(
            counts + arguments[1], probabilities(family.pmf(counts, arguments[0]), argument)
        )
    law = frozen_law(family, arguments)
    law.check(argument)
    if family.name in _FAMILIES and _is_builtin(family) and law.size:
        make, fixed = _FAMILIES[family.name]
        with contextlib.suppress(InputError):  # A shift or a scale can leave the family.
            size = float(law.shapes[0][0]) if fixed else None
            space = make() if size is None else make(int(size) if size.is_integer() else size)
            return space.from_scipy(family(*law.columns[: -1 if law.discrete[0] else None]))
    return law


def _from_multivariate(value: Any, argument: str) -> Points | Law:
    name = type(value).__name__.removesuffix("_frozen")
    if name == "dirichlet":
        return spaces.Dirichlet(len(value.alpha))(value.alpha)
    if name == "multinomial" and not np.ndim(value.n):
        return spaces.Multinomial(int(value.n), value.p.shape[-1])(value.p)
    if name == "multivariate_t":
        return Student(value.loc[None], _roots(value.shape[None], argument), value.df)
    if name != "multivariate_normal":
        raise InputError(argument, f"is a {name}, which is not among the supported distributions")
    mean, root = real_array(value.mean, argument), _roots(value.cov[None], argument)
    if not np.isfinite(mean).all():
        raise InputError(argument, f"needs a finite mean, not {mean}")
    if value.dim > _MOST_SYMBOLIC:
        return Gaussians((), mean[None], root)
    return spaces.MultivariateNormal(value.dim).from_scipy(value)


def _roots(covariances: Array, argument: str) -> Any:
    try:
        return np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        raise InputError(argument, "needs a positive definite covariance") from None


def _from_sklearn(model: Any, argument: str) -> Mixture:
    if not hasattr(model, "means_"):
        raise InputError(argument, "must be fitted first")
    means, spreads = (real_array(x, argument) for x in (model.means_, model.covariances_))
    k, d = means.shape
    if model.covariance_type in ("full", "tied"):
        root = _roots(np.broadcast_to(spreads, (k, d, d)), argument)
    else:
        root = np.broadcast_to(np.sqrt(spreads).reshape(k, -1), (k, d))
    return Mixture(model.weights_, Gaussians((k,), means, root))
