"""Log-normal distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import log

from dualflat.spaces.chart import Chart
from dualflat.spaces.densities.groups import Groups
from dualflat.spaces.families.normal import Normal, log_density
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

    def _observation(self, x: Any, mu: Any, sigma: Any) -> Chart:
        density = log_density(log(x), mu, sigma) - log(x)
        return Chart([x], [x > 0], eta=[log(x), log(x) ** 2], carrier=-log(x), log_density=density)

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
