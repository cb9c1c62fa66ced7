import numpy as np
import pytest
from scipy.optimize import minimize

import dualflat
from dualflat.clustering import fractional_clustering
from tests.clustering.oracle import awkward
from tests.spaces.registry import SPACES


def objective(memberships, points, w, weights):
    shares = memberships * weights[:, None]
    masses = shares.sum(axis=0)
    phi = points.space.convert(shares.T @ points.eta / masses[:, None], "eta", "phi")
    return sum(
        w(m) * spread for m, spread in zip(masses, points.phi @ shares - masses * phi, strict=True)
    )


def test_a_point_is_split_between_two_poisson_clusters():
    points = dualflat.Poisson(2)([[10, 1], [1, 10], [1, 1]])
    result = fractional_clustering(points, 2, lambda mass: mass)
    assert result.cost == pytest.approx(7.781383, abs=1e-6)
    assert result.memberships == pytest.approx(np.array([[0, 1], [1, 0], [0.5, 0.5]]), abs=1e-5)
    assert objective(np.eye(2)[[0, 1, 0]], points, lambda m: m, np.ones(3)) == pytest.approx(
        8.547244
    )


def test_a_point_is_split_on_the_line():
    result = fractional_clustering(dualflat.Euclidean(1)([-1, 0, 1]), 2, lambda mass: mass**2)
    assert result.cost == pytest.approx(0.75)
    assert "a local optimum" in str(result)


def test_a_constant_w_gives_hard_clusters_that_solve_problem_1():
    points = awkward("one sigma", 30)
    result = fractional_clustering(points, 3, lambda mass: 1)
    assert set(result.memberships.ravel()) == {0, 1}
    assert result.labels.tolist() == dualflat.optimal_clustering(points, 3).labels.tolist()


@pytest.mark.parametrize("name", ["normal", "categorical", "gamma", "own psi"])
@pytest.mark.parametrize("w", [np.sqrt, lambda mass: mass**3])
def test_another_optimiser_cannot_improve_the_result(name, w):
    case, random = SPACES[name], np.random.default_rng(0)
    points, weights = case.space.points(case.params(random, 9)), random.uniform(0.5, 2, 9)
    result = fractional_clustering(points, 2, w, weights=weights, restarts=2)

    def cost(first):
        return objective(np.c_[first, 1 - first], points, w, weights) / result.cost

    assert result.stopped == "converged"
    assert cost(result.memberships[:, 0]) == pytest.approx(1, rel=1e-9)
    assert minimize(cost, result.memberships[:, 0], bounds=[(0, 1)] * 9).fun > 1 - 1e-7


def test_a_shift_changes_nothing():
    mu, sigma = np.random.default_rng(0).integers(1, 40, (2, 25)) / 8
    near, far = (
        fractional_clustering(dualflat.Normal()(mu + shift, sigma), 3, np.square, restarts=1)
        for shift in (0, 1.7e9)
    )
    assert far.cost == pytest.approx(near.cost, rel=1e-9)


@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_zero_counts_and_zero_weights_are_ordinary(kind):
    points = dualflat.Poisson()([0, 0, 0, 7, 8, 9, 10])
    result = fractional_clustering(points, 2, np.sqrt, weights=[1] * 6 + [0], kind=kind)
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert result.centroids.params[0] == 0


@pytest.mark.parametrize("w", [2, lambda mass: -mass, lambda mass: [1, 2], lambda mass: np.nan])
def test_a_bad_w_is_named(w):
    with pytest.raises(ValueError, match=r"^w: must"):
        fractional_clustering(dualflat.Euclidean(1)([0, 1, 2]), 2, w)
