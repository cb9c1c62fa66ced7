"""Reading points, indexing them, and the edges of the domain."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from flint import fmpq
from numpy.testing import assert_allclose

import dualflat
from dualflat import kl
from dualflat.spaces import divergence_matrix

normal, die = dualflat.Normal(), dualflat.Categorical(3)
ROWS = np.array([[0.0, 1], [1, 2], [3, 1]])


@pytest.mark.parametrize(
    "values",
    [
        ROWS.tolist(),
        ROWS.astype(int),
        ROWS.astype(np.float32),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=1)[:, ::2],
        np.broadcast_to(ROWS, ROWS.shape),
        pd.DataFrame(ROWS),
        pd.DataFrame({"sigma": [1, 2, 1], "mu": np.float32([0, 1, 3])}),
    ],
)
def test_every_form_of_the_same_values_gives_the_same_points(values):
    assert normal.points(values).eta.tolist() == [[0, 1], [1, 5], [3, 10]]


def test_points_are_immutable_and_leave_the_callers_array_alone():
    values = ROWS.copy()
    points = normal.points(values)
    values[0] = 9
    assert (points.params == ROWS).all()
    for array in (points.params, points.theta, points.psi):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(AttributeError):
        points.coords = "eta"


def test_points_index_and_broadcast_like_an_array():
    grid = normal(mu=np.arange(3)[:, None], sigma=[1, 2])
    assert (grid.shape, grid[0].shape, grid[..., 1].shape, grid[1, 1].shape) == (
        (3, 2),
        (2,),
        (3,),
        (),
    )
    assert grid[grid.params[..., 0] > 1].params.tolist() == [[2, 1], [2, 2]]
    assert kl(grid[:, :, None], grid[0]).shape == (3, 2, 2)
    assert kl(grid[:0], grid[0]).shape == (0, 2)
    assert [point.psi for point in grid[0]] == grid[0].psi.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: normal(mu=[0, 1], sigma=[1, -2]),
            "row 1, sigma: must satisfy sigma >= 0, but is -2",
        ),
        (lambda: normal.points([[0, 1], [np.nan, 1]]), "row 1, mu: must be finite"),
        (lambda: normal.points([[0, np.inf]]), "row 0, sigma: must be finite"),
        (lambda: normal.points([[0, 1, 2]]), r"needs 2 numbers a row \(mu, sigma\)"),
        (lambda: normal.points([[2, 1]], "eta"), r"eta, row 0: .* needs eta_2 >= eta_1\*\*2"),
        (lambda: normal.points([[1, 0]], "theta"), "theta_2 < 0"),
        (lambda: normal.points(ROWS, "mu"), "coords: must be one of"),
        (lambda: normal(mu=[0, 1, 2], sigma=[1, 2]), "do not broadcast"),
        (lambda: dualflat.Categorical(2).points([[0.5, 0.5], [0.3, 0.3]]), "row 1: .* sum to 0.6"),
        (lambda: die.points([[0.31234, 0.31234, 0.37]]), "sum to"),
        (lambda: die.points([[0.6, 0.6, -0.2]]), "p_3"),
        (lambda: dualflat.MultivariateNormal(2)([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: normal.points(dualflat.Poisson(2)([1, 1])), "different space"),
        (lambda: dualflat.Euclidean(0), "d: must be a whole number"),
        (lambda: kl(normal(0, 1), dualflat.Poisson(2)([1, 1])), "q: .* different space"),
        (lambda: kl(normal(0, 1), [0, 1]), "q: must be Points"),
        (lambda: kl(normal([0, 1], 1), normal([0, 1, 2], 1)), "do not broadcast"),
    ],
)
def test_bad_input_names_the_argument_the_row_and_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_rounded_probabilities_are_rescaled_and_exact_ones_kept():
    points = die.points([[0.333, 0.333, 0.333], [0.33, 0.33, 0.33], [0.1, 0.2, 0.7]])
    assert_allclose(points.params[:2], 1 / 3, rtol=1e-15)
    assert points.params[2].tolist() == [0.1, 0.2, 0.7]
    assert kl(points[0], points[1]) == 0


def test_edges_of_the_domain_give_limits():
    half, uniform = die([0.5, 0.5, 0]), die([1 / 3] * 3)
    assert (kl(half, uniform), kl(uniform, half), kl(half, half)) == (
        pytest.approx(np.log(1.5)),
        np.inf,
        0,
    )
    assert kl(half.to("eta"), uniform.to("theta")) == pytest.approx(np.log(1.5))
    coins = dualflat.Bernoulli()([0, 1])
    assert kl(coins[:, None], coins).tolist() == [[0, np.inf], [np.inf, 0]]
    counts = dualflat.Poisson()([0, 3])
    assert kl(counts[:, None], counts).tolist() == [[0, 3], [np.inf, 0]]
    spikes = normal([0, 1, 0], [0, 0, 1])
    assert (kl(spikes[:, None], spikes) == np.where(np.eye(3), 0, np.inf)).all()
    assert spikes.psi[:2].tolist() == [-np.inf, np.inf]
    mixed = dualflat.Gamma() * dualflat.Poisson()
    assert kl(mixed(1, 1, 0), mixed(1, 1, 2)) == 2


@pytest.mark.parametrize(
    "points",
    [
        normal([0, 2], 0),
        die([[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]]),
        dualflat.Exponential()([0]),
        dualflat.Binomial(3)([0, 1]),
        dualflat.Geometric()([1]),
        dualflat.Rayleigh()([0]),
        dualflat.Poisson(2)([[0, 1]]),
        dualflat.VonMises()([1], 0),
    ],
    ids=lambda points: repr(points.space),
)
def test_no_quantity_is_nan_on_an_edge(points):
    for given in (points, points.space.points(points.eta, "eta")):
        for quantity in ("params", "theta", "eta", "psi", "phi"):
            assert not np.isnan(given.get(quantity)).any()
        assert not np.isnan(kl(given, points.space.anchor)).any()
        assert not np.isnan(kl(points.space.anchor, given)).any()


def test_known_divergences():
    poisson = dualflat.Poisson()
    assert dualflat.divergence(poisson(1), poisson(4)) == pytest.approx(2.545177, abs=1e-6)
    assert kl(poisson(1), poisson(4)) == pytest.approx(1.613706, abs=1e-6)
    assert kl(normal(1e8, 1), normal(1e8 + 1, 1)) == 0.5


def test_the_matrix_handles_zeros_and_groups_far_apart():
    random = np.random.default_rng(0)
    counts = dualflat.Poisson(6).points(random.poisson(1.5, (90, 6)))
    groups = normal(random.normal(size=200) + 1e6 * (np.arange(200) % 2), random.uniform(1, 2, 200))
    histograms = random.multinomial(12, [0.2] * 5, 90) / 12
    shares = dualflat.Categorical(5).points(histograms)
    for points in (counts, counts.dual, shares, shares.dual, groups):
        expected = dualflat.divergence(points[:, None], points)
        assert_allclose(divergence_matrix(points, points), expected, rtol=1e-10, atol=0)


def test_short_decimals_count_as_typed_in_their_own_type():
    plane = dualflat.Euclidean(2)
    for values in ([[0.1, 1 / 3]], pd.DataFrame({"a": np.float32([0.1]), "b": [1 / 3]})):
        exact = plane.points(values)[:1].rationals("eta", decimal=True)
        assert exact.tolist() == [[fmpq(1, 10), fmpq(*(1 / 3).as_integer_ratio())]]
    exact = plane.points([[Fraction(1, 3), 10**20 + 1]]).rationals("eta", decimal=True)
    assert exact.tolist() == [[fmpq(1, 3), 10**20 + 1]]
    assert normal(0.5, 2).rationals("psi") is None


@pytest.mark.parametrize("kind", [pd.DataFrame, dict])
def test_named_columns_are_matched_whatever_their_case_and_company(kind):
    table = kind({"name": ["a", "b"], "Sigma ": [1, 2], "MU": [3, 4]})
    assert normal.points(table).params.tolist() == [[3, 1], [4, 2]]


def test_one_row_of_a_data_frame_is_matched_by_name():
    assert normal.points(pd.Series({"sigma": 1, "mu": 3})).params.tolist() == [3, 1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.DataFrame({"sigma": [1], "mean": [3]}), "needs the columns mu, sigma"),
        (pd.DataFrame({"mu": [1, 2], "sigma": [3, "?"]}), "sigma, row 1"),
        ([[0, 1], [1, "a"]], "row 1: must hold real numbers"),
        ([[0, 1], [1]], "row 1: has the shape"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_its_row(values, message):
    with pytest.raises(ValueError, match=message):
        normal.points(values)


def test_joined_points_keep_the_decimals_they_were_typed_as():
    line = dualflat.Euclidean(1)
    joined = dualflat.Points.concatenate([line(np.float32([0.1])), line([0.2])])
    assert joined.rationals("eta", decimal=True).tolist() == [[fmpq(1, 10)], [fmpq(1, 5)]]
