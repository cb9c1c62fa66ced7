import numpy as np
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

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
