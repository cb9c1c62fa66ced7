"""A count that is proved, and an estimate that is not."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real


@dataclass(frozen=True, eq=False)
class Count:
    """A number of partitions. Where `low` and `high` agree, it equals that integer.

    Attributes
    ----------
    low : int
        Those that are proved to exist.
    high : int
        Those that are not ruled out.

    Examples
    --------
    >>> count = dualflat.partitions(dualflat.Poisson()([1, 2, 4, 8]), 2).count()
    >>> count, count == 3
    (Count(low=3, high=3), True)
    """

    low: int
    high: int

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Count):
            return (self.low, self.high) == (other.low, other.high)
        return bool(self.low == self.high == other) if isinstance(other, Real) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.low if self.low == self.high else (self.low, self.high))

    def __index__(self) -> int:
        if self.low != self.high:
            raise ValueError(f"the count is only known to lie {self}: take its low or its high")
        return self.low

    def __bool__(self) -> bool:
        return self.high > 0

    def __format__(self, spec: str) -> str:
        low, high = format(self.low, spec), format(self.high, spec)
        return low if self.low == self.high else f"between {low} and {high}"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True)
class Estimate:
    """An unbiased estimate of a number of partitions, from random walks down the search tree.

    Attributes
    ----------
    value : float
    error : float
        Its standard error.
    seconds : float
        Roughly how long the exact count takes.
    """

    value: float
    error: float
    seconds: float

    def __str__(self) -> str:
        return f"an estimated {self.value:.3g} ± {self.error:.2g}"
