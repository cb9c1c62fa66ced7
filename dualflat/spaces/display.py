"""A space's formulas, as a notebook or a terminal shows them."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import sympy

if TYPE_CHECKING:
    from dualflat.spaces.space import Space

# Past this dimension the formulas no longer fit on a page.
MOST_DIMENSIONS = 8

_LATEX = str.maketrans({"θ": r"\theta", "η": r"\eta", "ψ": r"\psi", "φ": r"\varphi"})


def formulas(space: Space) -> dict[str, Any]:
    """SymPy objects by their titles."""
    rows = {"parameters": space.params} | (space._summary() or _spelt_out(space))
    return {title: _alone(sympy.S(value)) for title, value in rows.items()}


def _spelt_out(space: Space) -> dict[str, Any]:
    if space.dim > MOST_DIMENSIONS:
        return {}
    rows = {
        "θ": space.formula("theta", "params"),
        "η": space.formula("eta", "params"),
        "ψ(θ)": space.psi,
        "φ(η)": space.phi,
        "η(θ)": space.formula("eta", "theta"),
        "θ(η)": space.formula("theta", "eta"),
    }
    if space.dim <= 3:
        rows["metric"] = space.metric
    for coords, name in (("theta", "θ"), ("eta", "η")):
        if (domain := sympy.And(*space.domain(coords))) is not sympy.true:
            rows[f"{name}-domain"] = domain
    with suppress(ValueError):  # A bare potential has no density.
        rows |= {"F(x)": space.statistics, "C(x)": space.carrier}
    return rows


def note(formula: Any) -> str:
    """What to say after a formula that holds a function for want of a closed form."""
    calls = formula.atoms(sympy.Function)
    return " (found numerically)" * any(hasattr(x, "_imp_") for x in calls)


def latex(space: Space) -> str:
    """The formulas as one LaTeX array."""
    lines = [
        re.sub(r"[-a-z]{2,}", r"\\text{\g<0>}", title).translate(_LATEX)
        + f" & {sympy.latex(value)}"
        + (note(value) and rf"\text{{{note(value)}}}")
        for title, value in formulas(space).items()
    ]
    return r"$$\begin{array}{rl}" + r" \\[4pt] ".join(lines) + r"\end{array}$$"


def _alone(value: Any) -> Any:
    return (
        value[0] if isinstance(value, sympy.Tuple | sympy.MatrixBase) and len(value) == 1 else value
    )
