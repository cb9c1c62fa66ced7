"""Exact arithmetic of any size in machine words: a number is its residues modulo several primes.

Every number met here is a minor of the input, up to a factor that no prime divides. Once the
product of the primes passes Hadamard's bound, the residues therefore prove whether it is zero, and
its sign. Uncompiled kernels run on Python integers, where a single large prime is quicker.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from flint import fmpz
from numpy.typing import NDArray

from dualflat.runtime.compiler import before_compiling, kernel

Residues = NDArray[Any]

# Each word prime holds so many bits. It lies just below twice that range, where a float quotient
# is off by less than one.
WORD_BITS = 48
# Each 2ᵉ − 1 is a Mersenne prime.
LARGE_PRIME_BITS = (61, 127, 521, 1279, 2281, 4423, 9941, 19937)


def large_prime(bits: int) -> Residues:
    """One prime that holds `bits` bits, for an uncompiled kernel."""
    return np.array([2 ** min(size for size in LARGE_PRIME_BITS if size > bits) - 1], dtype=object)


def words(bits: int) -> int:
    """How many word primes hold `bits` bits."""
    return bits // WORD_BITS + 1


def word_primes(count: int) -> Iterator[Residues]:
    """Endless disjoint sets of `count` word primes, always the same."""
    for start in itertools.count(0, count):
        yield np.array([word_prime(index) for index in range(start, start + count)])


@functools.cache
def word_prime(index: int) -> int:
    """The word primes from the largest down. Ask for them in order."""
    above = word_prime(index - 1) if index else 2 ** (WORD_BITS + 1) + 1
    return next(odd for odd in range(above - 2, 2, -2) if fmpz(odd).is_prime())


def residues(rows: Sequence[Sequence[int]], primes: Residues) -> Residues:
    """The rows modulo each prime, with shape (primes, columns, rows)."""
    columns = np.array(rows, dtype=object).T
    return np.array([columns % int(prime) for prime in primes], dtype=primes.dtype, order="C")


def mixed_radix_inverses(primes: Residues) -> Residues:
    """The inverse of prime i modulo prime j > i, at [i, j], for `write_signs`."""
    table = np.zeros((len(primes), len(primes)), primes.dtype)
    for (i, p), (j, q) in itertools.combinations(enumerate(primes.tolist()), 2):
        table[i, j] = inverse(p, q)
    return table


def cross(a: int, b: int, c: int, d: int, prime: int) -> int:
    """``a * b − c * d`` modulo a prime."""
    return (a * b - c * d) % prime


def inverse(a: int, prime: int) -> int:
    """The inverse of a non-zero residue."""
    return int(pow(fmpz(a), -1, prime))


@kernel(_nrt=False)
def write_signs(numbers: Residues, primes: Residues, inverses: Residues, signs: Any) -> None:
    """The signs of the integers nearest zero with the residues ``numbers[:, 0]``, which are lost.

    Garner's algorithm gives their digits in balanced mixed radix; the last non-zero one decides.
    """
    for i in range(len(primes)):
        digits, prime = numbers[i, 0], primes[i]
        for row in range(len(signs)):
            digit = digits[row] - prime if 2 * digits[row] > prime else digits[row]
            digits[row] = digit
            if digit != 0 or i == 0:
                signs[row] = int(digit > 0) - int(digit < 0)
        for j in range(i + 1, len(primes)):
            later, scale, prime = numbers[j, 0], inverses[i, j], primes[j]
            for row in range(len(signs)):
                later[row] = cross(later[row], scale, digits[row], scale, prime)


def _word_cross(a, b, c, d, prime):  # type: ignore[no-untyped-def]
    # The products wrap around, but the true remainder is small, so its low 64 bits are all of it.
    word = np.uint64
    quotient = np.int64(np.rint((float(a) * float(b) - float(c) * float(d)) * (1.0 / prime)))
    rest = np.int64(word(a) * word(b) - word(c) * word(d) - word(quotient) * word(prime))
    return rest + prime if rest < 0 else rest


def _word_inverse(a, prime):  # type: ignore[no-untyped-def]
    large, small, before, factor = np.uint64(prime), np.uint64(a), 0, 1
    while small > 1:
        quotient = large // small
        large, small = small, large - quotient * small
        before, factor = factor, before - int(np.int64(quotient)) * factor
    return factor + prime if factor < 0 else factor


def _register() -> None:
    from numba.extending import overload

    options: Any = {"error_model": "numpy", "fastmath": False}
    overload(cross, jit_options=options)(lambda a, b, c, d, prime: _word_cross)
    overload(inverse, jit_options=options)(lambda a, prime: _word_inverse)


before_compiling(_register)
