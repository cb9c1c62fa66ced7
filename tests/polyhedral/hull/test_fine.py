from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.polyhedral.hull.fine import PRIME, Fine
from tests.diagrams.exact_diagrams import BITS, PLANES, functions, positive_points

SEEDS = st.integers(0, 2**32)


def parts(number):
    columns = np.broadcast_arrays(*number.pair, number.error, number.residue % PRIME)
    return zip(*(column.tolist() for column in columns), strict=True)


@given(seed=SEEDS, count=st.integers(1, 40))
def test_a_rational_formula_has_its_residue_and_lies_within_its_error(seed, count):
    random = np.random.default_rng(seed)
    table = random.normal(size=(3, count)) * 10.0 ** random.integers(-20, 20, (3, count))

    def formula(a, b, c):
        return (a / b + c) * (a - c * b) / (-b * b - a * a)

    exact = formula(*np.frompyfunc(Fraction, 1, 1)(table))
    for true, (head, tail, error, residue) in zip(
        exact, parts(formula(*map(Fine.of, table))), strict=True
    ):
        assert abs(Fraction(head) + Fraction(tail) - true) <= error <= 1e-24 * abs(true)
        assert (residue * true.denominator - true.numerator) % PRIME == 0


@given(seed=SEEDS)
@mpmath.workprec(BITS)
def test_a_logarithm_has_a_hundred_bits_near_one_and_far_from_it(seed):
    random = np.random.default_rng(seed)
    x = np.exp(random.normal(size=30) * 10.0 ** random.uniform(-14, 2, 30))
    for value, (head, tail, error, _) in zip(x.tolist(), parts(Fine.of(x).log()), strict=True):
        true = mpmath.log(value)
        assert abs(mpmath.mpf(head) + tail - true) <= error <= 1e-28 * abs(true) + 1e-300


@pytest.mark.parametrize("space", PLANES, ids=repr)
@pytest.mark.parametrize("kind", ["dual", "primal"])
@mpmath.workprec(BITS)
def test_fine_rows_hold_the_true_functions(space, kind):
    random = np.random.default_rng(0)
    sites, additive = (
        positive_points(space, 10 ** random.uniform(-3, 3, (20, 2))),
        random.random(20),
    )
    columns = dualflat.voronoi(sites, kind, additive, farthest=True).lift.fine(np.arange(20))
    for column, true in zip(columns, functions(sites, kind, additive, -1).T, strict=True):
        # Potentials may differ by a constant.
        misses, errors = np.transpose(
            [(x - h - t, e) for x, (h, t, e, _) in zip(true, parts(column), strict=True)]
        )
        assert (abs(misses - misses[0]) <= errors + errors[0]).all()
        assert errors.max() < 1e-25 * abs(true).max()


@pytest.mark.parametrize(
    "space",
    [dualflat.Dirichlet(3), dualflat.MultivariateNormal(2), dualflat.Categorical(4)],
    ids=repr,
)
@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_formulas_over_whole_vectors_have_fine_rows_too(space, kind):
    steps = np.random.default_rng(0).normal(0, 0.03, (5, space.dim))
    lift = dualflat.voronoi(space.points(space.anchor.theta + steps, "theta"), kind).lift
    heads = np.transpose([column.pair[0] for column in lift.fine(np.arange(5))])
    assert heads == pytest.approx(lift.values, rel=1e-11)
