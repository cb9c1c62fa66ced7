"""Spaces by the names that users type. The list comes from the families themselves."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import math
import pkgutil
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dualflat.cli.files.table import key
from dualflat.spaces import Product, Space, families
from dualflat.spaces.family import Family

# A family's fields with these names are its size, which a table's columns can settle.
_SIZES = ("d", "m")
_MOST_SIZE = 100_000
_ALIASES = {"gaussian": "normal", "wald": "inversegaussian"}


@functools.cache
def catalogue() -> dict[str, Any]:
    """Every family's class, by its name on the command line."""
    modules = (f"{families.__name__}.{m.name}" for m in pkgutil.iter_modules(families.__path__))
    classes = {
        x for m in modules for x in vars(importlib.import_module(m)).values() if isinstance(x, type)
    }
    found = (x for x in classes if issubclass(x, Family) and x is not Family)
    return dict(sorted((re.sub(r"\B([A-Z])", r"-\1", x.__name__).lower(), x) for x in found))


def usage(name: str) -> str:
    """How to type a family, such as ``binomial:N``. What is in brackets may be left out."""
    required = [f.name for f in _fields(catalogue()[name]) if _is_required(f)]
    optional = [f.name for f in _fields(catalogue()[name]) if not _is_required(f)]
    text = name + "".join(f":{field.upper()}" for field in required)
    return text + "".join(f"[:{field.upper()}]" for field in optional)


def examples() -> dict[str, Space]:
    """One space of each family, with 2 for any number that it needs."""
    needs = {name: sum(map(_is_required, _fields(family))) for name, family in catalogue().items()}
    return {name: _family(name + ":2" * count).space for name, count in needs.items()}


def _fields(family: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(family) if field.init]


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.name not in _SIZES


@dataclass(frozen=True)
class Choice:
    """A space, or a family whose size is still open: then `space` is only an example of it."""

    space: Space
    size: str | None = None

    def sized(self, columns: int, width: Any) -> Space | None:
        """The space for which ``width(space)`` is `columns`, if there is one."""
        example: Any = self.space
        if self.size is None:
            return example if width(example) == columns else None
        # A size takes a triangle of columns, two columns, one, or one but for the last.
        for size in ((math.isqrt(9 + 8 * columns) - 3) // 2, columns // 2, columns, columns + 1):
            _check_size(size)
            with suppress(ValueError):  # The family has no member of this size.
                if width(space := dataclasses.replace(example, **{self.size: size})) == columns:
                    return space
        return None


def choose(space: str | None, potential: str | None, of: str, domain: str | None) -> Choice:
    """The space that the options name."""
    if (space is None) == (potential is None):
        raise ValueError("give either --space or --potential. `dualflat spaces` lists the families")
    if potential is not None:
        from dualflat.cli.files.formula import parse_formula, parse_inequalities

        conditions = None if domain is None else parse_inequalities(domain)
        formula = {"psi" if of == "theta" else "phi": parse_formula(potential)}
        return Choice(Space.from_potential(**formula, domain=conditions))
    if domain is not None:
        raise ValueError("--domain goes with --potential")
    factors = [_family(part) for part in str(space).split("*")]
    return factors[0] if len(factors) == 1 else Choice(Product(*(f.space for f in factors)))


def _check_size(size: float) -> None:
    if size > _MOST_SIZE:
        raise ValueError(f"a family of size {size:,} is past the limit of {_MOST_SIZE:,}")


def _family(text: str) -> Choice:
    typed, *arguments = re.split(r"[:(),]+", text.strip().rstrip(")").rstrip("("))
    names = {key(name): name for name in catalogue()}
    if (name := names.get(_ALIASES.get(key(typed), key(typed)))) is None:
        raise ValueError(f"there is no space {typed!r}. The families are {', '.join(catalogue())}")
    family, wrong = catalogue()[name], ValueError(f"write the space as {usage(name)}, not {text!r}")
    fields = _fields(family)
    try:
        values: list[Any] = [int(x) if x.strip().isdecimal() else float(x) for x in arguments]
    except ValueError:
        raise wrong from None
    if [field.name for field in fields] == ["cov"] and (side := math.isqrt(len(values))):
        values = [[values[row : row + side] for row in range(0, len(values), side)]]
    given = dict(zip((field.name for field in fields), values, strict=False))
    if len(values) > len(fields) or any(_is_required(f) and f.name not in given for f in fields):
        raise wrong
    _check_size(max(given.get(size, 0) for size in _SIZES))
    size = next((f for f in fields if f.name in _SIZES and f.name not in given), None)
    if size and size.default is dataclasses.MISSING:
        given[size.name] = 3 if size.name == "m" else 2
    return Choice(family(**given), size.name if size else None)
