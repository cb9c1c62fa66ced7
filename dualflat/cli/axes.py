"""Names for the axes of parameters, from the headings of a table."""

from __future__ import annotations

from collections.abc import Sequence

from dualflat.cli.columns import spellings, stem_of
from dualflat.cli.files.table import UNIT
from dualflat.plot.text import plain, symbol_name
from dualflat.spaces import Gamma, LogNormal, Space

# The parameters that are in the unit of the observations. Poisson's rate is a mean count.
_IN_THEIR_UNIT = ("x", "mu", "sigma", "mean", "rate")


def given_names(space: Space, headings: Sequence[str]) -> dict[str, str]:
    """By a parameter's usual text, the heading of its column, where that says more."""
    return {
        symbol_name(name): _escaped(heading)
        for name, heading in zip(space.names(), headings, strict=True)
        if heading and _bare(heading) not in map(_bare, spellings(name))
    }


def fitted_names(space: Space, headings: Sequence[str]) -> dict[str, str]:
    """By a parameter's usual text, one that says what was observed, as in "μ of F2 (Hz)"."""
    names, found = space.names(), {}
    subjects = [*headings] * len(names) if len(headings) == 1 else headings
    for name, heading in zip(names, subjects, strict=False):
        stem, unit = stem_of(name).split("_")[0], "".join(UNIT.findall(heading))
        quantity = heading.removesuffix(unit).strip()
        if isinstance(space, LogNormal):
            heading = f"log({heading})"
        elif isinstance(space, Gamma) and stem == "rate" and unit:
            heading = f"{quantity} (per {unit[1:-1]})"
        elif stem not in _IN_THEIR_UNIT:
            heading = quantity
        symbol = "mean" if stem == "x" else name if len(headings) == 1 else stem
        found[symbol_name(name)] = f"{symbol_name(symbol)} of {_escaped(heading)}"
    return found


def _bare(heading: str) -> str:
    return heading.casefold().replace("_", "").replace(" ", "")


def _escaped(heading: str) -> str:
    return plain(heading).replace("\n", " ").replace("$", r"\$")
