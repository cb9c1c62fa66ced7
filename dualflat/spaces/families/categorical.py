"""Categorical distributions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, first_row, real_array
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.families.multinomial import Multinomial
from dualflat.spaces.families.poisson import Poisson
from dualflat.spaces.points import Points


@dataclass(frozen=True)
class Categorical(Multinomial):
    """Distributions on `m` outcomes. Its parameters are all m probabilities; its dimension, m − 1.

    An observation is a row of m − 1 zeros and a one. `fit` also takes rows of counts, or a list
    of outcomes numbered from 0.

    Examples
    --------
    >>> die = dualflat.Categorical(3)
    >>> print(dualflat.kl(die([0.5, 0.5, 0]), die([0.333, 0.333, 0.333])).round(6))
    0.405465
    >>> die.fit([[2, 3, 5]]).params.tolist()
    [0.2, 0.3, 0.5]
    """

    n: int = field(default=1, init=False, repr=False)

    def fit(self, observations: Any, *, weights: Any = None, groups: Any = None) -> Points:
        """Fit to a list of outcomes (n,), or to rows of counts (n, m). See `Space.fit`."""
        whole = type(observations) is np.ndarray and observations.dtype.kind == "i"
        x = observations if whole else real_array(observations, "observations")
        if x.ndim == 1 and len(x):
            counts = Groups(len(x), weights, groups).tally(self._outcomes(x), self.m)
            counts = counts[0] if groups is None else counts
        else:
            if x.ndim == 2 and (bad := (x < 0) | (x > np.floor(x))).any():
                cause = f"counts must be whole and not negative, but one is {x[bad][0]}"
                raise InputError("observations", cause, first_row(bad.any(axis=1)))
            counts = Poisson(self.m).fit(x, weights=weights, groups=groups).params
        totals = counts.sum(axis=-1, keepdims=True)
        if not totals.all():
            raise InputError("observations", "hold a group whose counts are all zero")
        return self.points(counts / totals)

    def _outcomes(self, x: NDArray[Any]) -> NDArray[np.intp]:
        whole = x.dtype.kind == "i" or (x == np.floor(x)).all()
        if not (whole and x.min() >= 0 and x.max() < self.m):
            row = first_row(~np.isin(x, np.arange(self.m)))
            cause = f"{x[row]} is no outcome from 0 to {self.m - 1}. Give counts as rows (n, m)"
            raise InputError("observations", cause, row)
        return x.astype(np.intp, copy=False)
