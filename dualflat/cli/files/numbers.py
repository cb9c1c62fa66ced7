"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "."})

_TYPOGRAPHY = str.maketrans("−–－\u00a0\u202f\u2009’．，", "---   '.,")
_ACCOUNTING = re.compile(r"\(([\d., ]+)\)|([\d., ]+)-")
# A number with a currency or a unit is not read, but neither is it passed over as a label.
_DRESSED = re.compile(r"\W{0,2}\d[\d., ]*(?:\W| \D{1,4})?")


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    """The sign, the whole part, the fraction, the exponent and the percent sign."""
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?!.*[eE])"
    return re.compile(
        rf"([+-]?)(?=[{decimal}]?\d)({whole})(?:[{decimal}](\d*))?(?:[eE]([+-]?\d{{1,4}}))? ?(%?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse(cell: str, decimal: str) -> float | None:
    """The value of a cell with this decimal mark, or None. It may group thousands, or end in %."""
    cell = cell if cell.isascii() else cell.translate(_TYPOGRAPHY)
    if not (match := _PATTERNS[decimal].fullmatch(cell)):
        negative = _ACCOUNTING.fullmatch(cell)
        return parse("-" + (negative[1] or negative[2]), decimal) if negative else None
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = whole if whole.isdecimal() else "".join(filter(str.isdecimal, whole))
    return float(f"{sign}{digits}.{fraction}e{int(exponent or 0) - 2 * len(percent)}")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(parse(cell, decimal) is not None for decimal in _PATTERNS)


def resembles_number(cell: str) -> bool:
    """Whether a cell was meant as a number, readable or not."""
    return is_number(cell) or bool(_DRESSED.fullmatch(cell))


def readings(cell: str) -> set[float]:
    """The values that a cell could have: two for 1,234, and none for text."""
    return {value for decimal in _PATTERNS if (value := parse(cell, decimal)) is not None}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the first telling cell uses, such as 1,5 or 0.250. None if no cell tells."""
    for cell in cells:
        if "," in cell or "." in cell:
            fitting = [decimal for decimal in _PATTERNS if parse(cell, decimal) is not None]
            if len(fitting) == 1:
                return fitting[0]
    return None
