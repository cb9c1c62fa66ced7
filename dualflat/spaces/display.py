"""A space's formulas, as a notebook or a terminal shows them."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import sympy

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

# Past this dimension the formulas no longer fit on a page.
MOST_DIMENSIONS = 8


def formulas(space: Space) -> list[tuple[str, str, Any]]:
    """Rows of a name in plain text, that name in LaTeX, and a SymPy object."""
    rows = [("parameters", r"\text{parameters}", sympy.Tuple(*space.params))]
    if space.dim > MOST_DIMENSIONS:
        return rows
    rows += [
        ("θ", r"\theta", sympy.Tuple(*space.formula("theta", "params"))),
        ("η", r"\eta", sympy.Tuple(*space.formula("eta", "params"))),
        ("ψ(θ)", r"\psi(\theta)", space.psi),
        ("φ(η)", r"\varphi(\eta)", space.phi),
        ("η(θ)", r"\eta(\theta)", sympy.Tuple(*space.formula("eta", "theta"))),
        ("θ(η)", r"\theta(\eta)", sympy.Tuple(*space.formula("theta", "eta"))),
    ]
    if space.dim <= 3:
        rows.append(("metric", r"g(\theta)", space.metric))
    for coords, name in (("theta", "θ"), ("eta", "η")):
        domain = sympy.And(*space.domain(coords))
        if domain is not sympy.true:
            rows.append((f"{name}-domain", rf"\{coords}\text{{-domain}}", domain))
    with suppress(ValueError):  # A bare potential has no density.
        rows += [("F(x)", "F(x)", sympy.Tuple(*space.statistics)), ("C(x)", "C(x)", space.carrier)]
    return [(text, tex, _alone(value)) for text, tex, value in rows]


def latex(space: Space) -> str:
    """The formulas as one LaTeX array."""
    lines = [f"{name} & {sympy.latex(value)}" for _, name, value in formulas(space)]
    return r"$$\begin{array}{rl}" + r" \\[4pt] ".join(lines) + r"\end{array}$$"


def _alone(value: Any) -> Any:
    return (
        value[0] if isinstance(value, sympy.Tuple | sympy.MatrixBase) and len(value) == 1 else value
    )
