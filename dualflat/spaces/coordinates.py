"""The names of the coordinate systems and potentials, and how coordinates are laid out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

COORDS = ("params", "theta", "eta")
POTENTIALS = ("psi", "phi")
POTENTIAL_OF = {"theta": "psi", "eta": "phi"}
SWAPPED = {"theta": "eta", "eta": "theta", "psi": "phi", "phi": "psi"}


def spans(widths: Sequence[int]) -> list[slice]:
    """Consecutive slices of these widths."""
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def told_apart(groups: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The names of all groups. One that two share gets a letter: a for the first group."""
    seen = Counter(name for group in groups for name in group)
    letters = (chr(ord("a") + index % 26) * (1 + index // 26) for index in range(len(groups)))
    return tuple(
        f"{name}_{letter}" if seen[name] > 1 else name
        for group, letter in zip(groups, letters, strict=True)
        for name in group
    )
