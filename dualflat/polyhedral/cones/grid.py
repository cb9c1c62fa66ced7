"""How far from zero a non-zero value must be, when the points are rational.

The value of a comparison on a ray is a determinant of constraints, divided by the 1-norm of its
cofactors. The determinant has a bounded denominator, and Hadamard's inequality bounds that norm.
"""

from __future__ import annotations

import functools
import math
from itertools import count, islice

import numpy as np
from flint import fmpq, fmpz_mat

from dualflat.polyhedral.cones.exact import Numbers
from dualflat.polyhedral.cones.state import Grid
from dualflat.polyhedral.modular import word_prime, words

_MOST_PRIMES = 40


def grid_of(points: Numbers, k: int) -> Grid:
    """The gap around zero, and the points modulo enough primes to tell any value from zero."""
    if not isinstance(points[0, 0], fmpq):
        return Grid()
    size = (k - 1) * points.shape[1]
    denominators = [math.lcm(*(int(x.q) for x in point)) for point in points.tolist()]
    longest = 2 * np.square(points.astype(float)).sum(axis=1).max()
    cofactors = math.log2(size) / 2 + math.log2(longest) * (size - 1) / 2
    bits = (k - 1) * math.log2(_volume(points, denominators)) + cofactors + 1
    usable = (p for p in map(word_prime, count()) if all(q % p for q in denominators))
    primes = list(islice(usable, min(words(int(bits)) + 1, _MOST_PRIMES)))
    fractions = [(int(x.p), int(x.q)) for x in points.ravel().tolist()]
    inverse = functools.cache(lambda q, prime: pow(q, -1, prime))
    residues = [[p * inverse(q, prime) % prime for p, q in fractions] for prime in primes]
    shape = (len(primes), *points.shape)
    return Grid(2.0**-bits, bits, np.array(primes, np.int64), np.array(residues).reshape(shape))


def _volume(points: Numbers, denominators: list[int]) -> int:
    """A number whose power k − 1 bounds the denominator of every determinant of constraints.

    Either clear the denominator of each row, or change to a basis of the lattice that the points
    generate, in which the simplex has this volume.
    """
    corners = points.shape[1]
    by_rows, common = max(denominators) ** corners, 1
    for denominator in denominators:
        if (common := math.lcm(common, denominator)) > by_rows:
            return by_rows
    basis = fmpz_mat([[(x * common).p for x in point] for point in points.tolist()]).hnf()
    return min(by_rows, common**corners // math.prod(int(basis[i, i]) for i in range(corners)))
