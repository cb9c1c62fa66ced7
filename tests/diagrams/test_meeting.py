import itertools

import mpmath
import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.diagrams.meeting import best_strategies


@pytest.mark.parametrize("number", [float, arb])
@given(seed=st.integers(0, 2**32), rows=st.integers(1, 6), columns=st.integers(1, 9))
def test_the_two_strategies_pin_the_value_between_them(number, seed, rows, columns):
    payoffs = np.random.default_rng(seed).integers(-2, 3, (5, rows, columns)) / 2
    given = payoffs if number is float else np.frompyfunc(arb, 1, 1)(payoffs)
    shares, weights = (x.astype(float) for x in best_strategies(given, 1e-11))
    assert min(shares.min(), weights.min()) > -1e-9
    assured = np.einsum("mrc,mc->mr", payoffs, weights).min(axis=1) / weights.sum(axis=1)
    conceded = np.einsum("mrc,mr->mc", payoffs, shares).max(axis=1) / shares.sum(axis=1)
    assert np.allclose(assured, conceded, rtol=0, atol=1e-9)


@mpmath.workdps(200)
def _gabriel_pairs(table):
    """The inverse Gaussians that are the two nearest where their segment meets their bisector."""
    sites = [tuple(map(mpmath.mpf, row)) for row in table.tolist()]
    rows = np.array([[-s / m**2, -s, 2 * s / m + mpmath.log(s)] for m, s in sites])
    values = np.array([[m, 1 / m + 1 / s, 1] for m, s in sites]) @ rows.T
    for i, j in itertools.combinations(range(len(sites)), 2):
        there = (values[j, j] - values[j, i]) * values[i] + (values[i, i] - values[i, j]) * values[
            j
        ]
        if np.delete(there, [i, j]).max() < there[i]:
            yield [i, j]


@pytest.mark.parametrize(("seed", "spread"), [(6, 16), (8, 16), (14, 16), (23, 16), (4, 40)])
def test_walls_are_kept_where_the_inequality_of_the_domain_is_not_concave(seed, spread):
    table = np.exp(np.random.default_rng(seed).normal(0, spread, (10, 2)))
    sites = dualflat.InverseGaussian().points(table)
    by_sites = dualflat.voronoi(sites).neighbors.tolist()
    assert dualflat.voronoi(sites, additive=np.zeros(10)).neighbors.tolist() == by_sites
    assert all(pair in by_sites for pair in _gabriel_pairs(table))
