"""What a computation reports."""

from __future__ import annotations

from typing import Any, NamedTuple


class Result(NamedTuple):
    """A divergence, with how it was found.

    Attributes
    ----------
    value : float or ndarray
    error : float or ndarray
        Its absolute error: a bound for a closed form or a finite sum, an estimate for quadrature,
        and half of a 99.5 % interval for quasi-Monte Carlo. An approximation's is unknown, so inf.
    method : str
        ``"closed form"``, ``"sum"``, ``"quadrature"``, ``"quasi-Monte Carlo"``, ``"unscented"`` or
        ``"variational"``. Lists of mixed distributions can need several, joined by commas.

    Examples
    --------
    >>> from scipy import stats
    >>> dualflat.f_divergence(stats.norm(), stats.t(3), "kl", full_output=True).method
    'quadrature'
    """

    value: Any
    error: Any
    method: str


class AccuracyError(ArithmeticError):
    """A sum or an integral did not reach its tolerance."""
