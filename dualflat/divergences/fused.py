"""The screen of a matrix as one compiled loop, generated from a potential of one or two variables.

NumPy passes over the matrix some twenty times. This does it twice, but takes about a second to
compile, so it serves only large matrices.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from dualflat.divergences.affinity import is_elementary
from dualflat.runtime.compiler import compiled, kernel
from dualflat.runtime.intrinsics import fma
from dualflat.spaces import Space

_LOG_SERIES = tuple(2 / k for k in range(21, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14, 0, -1))
_LOG_2, _LOG_2_REST = math.log(2), 2.3190468138462996e-17
_ROUNDER = 1.5 * 2.0**52
_ROOT_OF_HALF = 0x3FE6A09E667F3BCD


# Unlike the C library's, these two become vector instructions.


@kernel(forceinline=True)
def _log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_OF_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = fma(series, s * s, coefficient)
    return fma(float(exponent), _LOG_2, s * series) if (x > 1e-300) & (x < 1e300) else np.nan


@kernel(forceinline=True)
def _expm1(x: float) -> float:
    within = x if x > -40 else -40.0
    rounded = fma(within, 1 / _LOG_2, _ROUNDER)  # Its last bits are the nearest integer.
    n = rounded - _ROUNDER
    r, odd, even = fma(-n, _LOG_2_REST, fma(-n, _LOG_2, within)), 0.0, 0.0
    for k in range(0, len(_EXP_SERIES), 2):
        even, odd = fma(even, r * r, _EXP_SERIES[k]), fma(odd, r * r, _EXP_SERIES[k + 1])
    series = fma(even, r, odd)
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value, beyond = fma(scale, r * series, scale - 1), np.inf if x > 710 else np.nan
    return value if x <= 700 else beyond


@functools.lru_cache(maxsize=64)
def fused(space: Space) -> Any:
    """The compiled loop, or None unless ψ is algebraic but for logarithms."""
    margins = [rule.gts - rule.lts for rule in space.domain("theta")]
    if len(margins) > 2 or not is_elementary(space):
        return None
    import numba
    import sympy

    compiled(_log)  # This registers the kernels that the loop calls, and announces the wait.
    jit = numba.njit(nogil=True, error_model="numpy")
    arguments, names = [*space.theta, sympy.Dummy()][:2], [{"log": _log}, "math"]
    outputs = (sympy.nfloat(space.psi, 20), *[*margins, 1.0, 1.0][:2])
    potential = numba.njit(forceinline=True, error_model="numpy")(
        sympy.lambdify(arguments, outputs, names)
    )

    def fill(
        p: Any,
        q: Any,
        out: Any,
        start: int,
        mixing: float,
        factor: float,
        exponential: bool,
        root: bool,
    ) -> None:
        """Rows of p and columns of q: θ₁, θ₂, ψ, the least trusted size, and p's 1/margins."""
        q1, q2, q_psi, q_least = q[0, start:], q[1, start:], q[2, start:], q[3, start:]
        most = 1.0 if exponential and mixing else np.inf
        for i in range(len(p)):
            p1, p2, p_psi, p_least, closeness_1, closeness_2 = p[i]
            row = out[i, start:]
            for j in range(len(row)):
                psi, margin_1, margin_2 = potential(p1 + q1[j], p2 + q2[j])
                value, least = psi - (p_psi + q_psi[j]), p_least + q_least[j]
                room = (
                    min(min(margin_1 * closeness_1, margin_2 * closeness_2), 1.0) if mixing else 1.0
                )
                size, blur = abs(value), 1e-9 * (least + 1)
                trusted = (room * min(size, most) > fma(mixing, size, least)) & (size < np.inf)
                infinite = (room < -blur) | ((room > blur) & (value > 710 * most + least))
                row[j] = np.inf if infinite else value if trusted else np.nan
            if root:
                for j in range(len(row)):
                    row[j] = np.sqrt(factor * _expm1(row[j]))
            elif exponential:
                for j in range(len(row)):
                    row[j] = factor * _expm1(row[j])
            else:
                row *= factor

    return jit(fill)
