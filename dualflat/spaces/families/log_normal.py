"""Log-normal distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.families.normal import Normal
from dualflat.spaces.points import Array, Points


@dataclass(frozen=True)
class LogNormal(Normal):
    """Distributions whose logarithm is normal with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> dualflat.LogNormal().statistics
    (log(x), log(x)**2)
    """

    _scipy_name = "lognorm"

    def _variate(self, x: Any) -> tuple[Any, list[Any], Any]:
        from sympy import log

        return log(x), [x > 0], -log(x)

    def _log_jacobian(self, mu: Any) -> Any:
        return mu

    def _fit(self, x: Array, groups: Groups) -> Array:
        return super()._fit(np.log(x), groups)

    def _sample(self, random: np.random.Generator, params: Array) -> Any:
        return np.exp(super()._sample(random, params))

    def _to_scipy(self, params: Array) -> dict[str, Any]:
        return {"s": params[..., 1], "scale": np.exp(params[..., 0])}

    def _from_scipy(self, given: dict[str, Any]) -> Points:
        return self(np.log(given["scale"]), given["s"])
