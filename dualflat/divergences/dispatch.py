"""The public functions: options, lists and matrices."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from dualflat.divergences import reading
from dualflat.divergences.generator import Generator, is_formula
from dualflat.divergences.job import Job
from dualflat.divergences.kinds import NAMES, WITH_ORDER, FDivergence, named
from dualflat.divergences.laws.law import Law
from dualflat.divergences.mixtures import APPROXIMATIONS
from dualflat.divergences.result import Result
from dualflat.runtime.errors import InputError, common_shape, one_of, real_array
from dualflat.spaces import Points, common_space

METHODS = (None, "quadrature", "qmc", *APPROXIMATIONS)


def f_divergence(
    p: Any,
    q: Any,
    name: Any = "kl",
    *,
    alpha: float | None = None,
    method: str | None = None,
    tolerance: float | None = None,
    seed: Any = 0,
    full_output: bool = False,
) -> Any:
    """An f-divergence: the integral of q·g(p/q), plus p·lim g(t)/t wherever q = 0.

    Parameters
    ----------
    p, q : distributions, with shapes that broadcast
        `Points`, ``scipy.stats`` distributions, a `Mixture`, a `FittedMixture`, a fitted
        scikit-learn ``GaussianMixture``, a `pushforward`, probabilities (..., m), or lists of them.
    name : str, function or SymPy expression
        ``"kl"``, ``"jeffreys"``, ``"bhattacharyya"``, ``"squared_hellinger"``, ``"hellinger"``,
        ``"total_variation"``, ``"pearson"``, ``"jensen_shannon"``, ``"renyi"``, ``"alpha"``, or g.
    alpha : float
        The order of ``"renyi"`` and ``"alpha"``. At 1 both are KL(p‖q).
    method : {None, "quadrature", "qmc", "unscented", "variational"}
        By default a closed form within one family, else a sum or quadrature in up to two
        dimensions, else quasi-Monte Carlo. The last two approximate Gaussian mixtures.
    tolerance : float, optional
        The relative error to reach: by default 1e-9, or 1e-2 for quasi-Monte Carlo. Closed forms
        and sums over probability vectors always reach 1e-10.
    seed : int or numpy.random.Generator
        For quasi-Monte Carlo.
    full_output : bool
        Whether to return a `Result`, which also holds the error and the method that ran.

    Returns
    -------
    ndarray of the broadcast shape, or one number. A divergent integral gives inf.

    Raises
    ------
    AccuracyError
        If a sum or an integral does not reach the tolerance.

    Examples
    --------
    >>> normal = dualflat.Normal()
    >>> dualflat.f_divergence(normal(0, 1), normal([0, 2], 1), "bhattacharyya").round(12).tolist()
    [0.0, 0.5]
    >>> print(dualflat.f_divergence([0.5, 0.5], [0.25, 0.75], lambda t: abs(t - 1)).round(12))
    0.5
    """
    job = _job(name, alpha, method, tolerance, seed, full_output)
    _check_spaces(p, q)
    if reading.is_list(p) or reading.is_list(q):
        return job.report(_list_with_list(job, p, q))
    return job.report(job.run(reading.read(p, "p"), reading.read(q, "q")))


def pairwise(
    p: Any,
    q: Any = None,
    name: Any = "kl",
    *,
    alpha: float | None = None,
    method: str | None = None,
    tolerance: float | None = None,
    seed: Any = 0,
    full_output: bool = False,
) -> Any:
    """The matrix of ``f_divergence(p[i], q[j], name)``.

    Parameters
    ----------
    p, q : n and m distributions
        As for `f_divergence`, along one axis. By default q is p.
    name, alpha, method, tolerance, seed, full_output
        See `f_divergence`.

    Returns
    -------
    ndarray, shape (n, m)
        If q is p and the divergence is symmetric, so is the matrix, to the last bit.

    Examples
    --------
    >>> dualflat.pairwise(dualflat.Normal()(mu=[0, 2], sigma=1)).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    job = _job(name, alpha, method, tolerance, seed, full_output)
    _check_spaces(p, q)
    rows = _batches(p, "p")
    columns = rows if q is None or q is p else _batches(q, "q")
    if len(rows) == len(columns) == 1:
        return job.report(job.matrix(rows[0][1], columns[0][1]))
    value, error = np.zeros((2, *(sum(len(index) for index, _ in x) for x in (rows, columns))))
    methods, mirror = set(), columns is rows and job.kind.symmetric
    for (i, first), (j, second) in product(rows, columns):
        if mirror and i[0] > j[0]:
            value[np.ix_(i, j)], error[np.ix_(i, j)] = value[np.ix_(j, i)].T, error[np.ix_(j, i)].T
        else:
            value[np.ix_(i, j)], error[np.ix_(i, j)], used = job.matrix(first, second)
            methods.add(used)
    return job.report(Result(value, error, ", ".join(sorted(methods))))


def resolve(name: Any, *, alpha: float | None = None) -> FDivergence:
    """The divergence that a name or a function g stands for, with its `name` and `symmetric`.

    Examples
    --------
    >>> renyi = dualflat.divergences.resolve("renyi", alpha=0.5)
    >>> renyi.name, renyi.symmetric
    ('renyi(0.5)', True)
    """
    if alpha is not None and not (isinstance(name, str) and name in WITH_ORDER):
        raise InputError("alpha", "is only for the divergences 'renyi' and 'alpha'")
    if isinstance(name, FDivergence):
        return name
    if callable(name) or is_formula(name):
        return Generator(name)
    one_of(name, NAMES, "name")
    return named(name, alpha)


def _job(name: Any, alpha: Any, method: Any, tolerance: Any, seed: Any, full: bool) -> Job:
    one_of(method, METHODS, "method")
    if tolerance is not None:
        number = real_array(tolerance, "tolerance")
        if number.ndim or not 1e-13 <= number < 1:
            raise InputError("tolerance", f"must be from 1e-13 to below 1, but is {tolerance!r}")
    return Job(resolve(name, alpha=alpha), method, tolerance, seed, full)


def _check_spaces(p: Any, q: Any) -> None:
    """Two spaces are most often a slip. Lists, and SciPy's distributions, may mix families."""
    if isinstance(p, Points) and isinstance(q, Points):
        common_space(p=p, q=q)


def _batches(value: Any, argument: str) -> list[tuple[Any, Points | Law]]:
    if reading.is_list(value):
        return reading.read_list(value, argument)
    batch = reading.read(value, argument)
    if len(batch.shape) > 1:
        raise InputError(argument, f"must be a list of distributions, not of shape {batch.shape}")
    return [(np.arange(batch.size), batch)]


def _list_with_list(job: Job, p: Any, q: Any) -> Result:
    """Broadcast, where at least one side is a list."""
    sides = _batches(p, "p"), _batches(q, "q")
    sizes = [sum(len(index) for index, _ in side) for side in sides]
    count = common_shape((sizes[0],), (sizes[1],))[0]
    value, error, methods = np.zeros(count), np.zeros(count), set()
    for (i, first), (j, second) in product(*sides):
        shared = j if sizes[0] == 1 else i if sizes[1] == 1 else np.intersect1d(i, j)
        if shared.size:
            rows = np.searchsorted(i, shared % sizes[0]), np.searchsorted(j, shared % sizes[1])
            value[shared], error[shared], used = job.run(first, second, rows)
            methods.add(used)
    return Result(value, error, ", ".join(sorted(methods)))
