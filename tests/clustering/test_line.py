import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualflat
from dualflat.clustering.exact import line, segments
from tests.clustering.oracle import awkward, total, true_cost


def textbook_optimum(x, w, k, phi):
    """The O(kn²) program, in extended precision."""
    order = np.argsort(x)
    x, w = x[order].astype(np.longdouble), w[order]
    heights = phi(x)
    mass, moment, potential = (np.append(0, np.cumsum(w * column)) for column in (x**0, x, heights))
    a, b = np.triu_indices(len(mass), 1)
    costs = np.full((len(mass), len(mass)), np.inf)
    m = mass[b] - mass[a]
    costs[a, b] = potential[b] - potential[a] - m * phi((moment[b] - moment[a]) / m)
    best = costs[0]
    for _ in range(k - 1):
        best = (best[:, None] + costs).min(axis=0)
    return best[-1]


FAMILIES = [
    (dualflat.Euclidean(1), lambda x: x * x / 2),
    (dualflat.Poisson(), lambda x: x * np.log(x)),
    (dualflat.Exponential(), lambda x: -np.log(x)),
]


@given(st.integers(0, 2**32), st.sampled_from(FAMILIES), st.integers(2, 7), st.floats(0.3, 2))
def test_coarse_to_fine_finds_the_textbook_optimum(seed, family, k, spread):
    random, (space, phi) = np.random.default_rng(seed), family
    x = np.exp(spread * random.normal(size=300)) + random.integers(0, 3, 300)
    w = np.exp(spread * random.normal(size=300))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line, "_BUCKETS", 2)
        patch.setattr(line, "_FEW", 2)
        patch.setattr(segments.FloatLine, "dense", 50)
        result = dualflat.optimal_clustering(space(x), k, weights=w)
    assert result.optimal
    assert result.cost == pytest.approx(textbook_optimum(x, w, k, phi), rel=1e-9)


@given(st.integers(0, 2**32), st.sampled_from(FAMILIES), st.integers(2, 39), st.booleans())
def test_any_number_of_clusters_is_reached_although_prices_tie(seed, family, k, repeats):
    random, (space, phi) = np.random.default_rng(seed), family
    steps = np.resize(random.integers(1, 4, 4), 40) if repeats else random.pareto(1, 40) + 0.1
    x = np.cumsum(steps)
    result = dualflat.optimal_clustering(space(x), k)
    assert result.optimal
    assert result.sizes.all()
    assert result.cost == pytest.approx(textbook_optimum(x, np.ones(40), k, phi), rel=1e-7)


@pytest.mark.parametrize("n", [500, 3000])
@pytest.mark.parametrize("decades", [8, 60])
@pytest.mark.parametrize("kind", ["dual", "primal"])
def test_points_over_many_decades_keep_their_digits(kind, decades, n):
    x, w = 10 ** (np.random.default_rng(n).uniform(-1, 1, (2, n)) * [[decades], [3]])
    points = dualflat.Exponential()(x)
    result = dualflat.optimal_clustering(points, 10, weights=w, kind=kind)
    x = x if kind == "dual" else 1 / x
    means = np.bincount(result.labels, w * x) / np.bincount(result.labels, w)
    assert result.optimal
    assert result.cost == pytest.approx(w @ np.log(means[result.labels] / x), rel=1e-11)
    rising = dualflat.optimal_clustering(dualflat.Exponential()(x), 10, weights=w)
    assert result.cost == pytest.approx(rising.cost, rel=1e-9)


def test_equal_steps_give_equal_intervals():
    result = dualflat.optimal_clustering(dualflat.Euclidean(1)(np.arange(70_000)[::-1]), 7)
    assert result.labels.tolist() == (np.arange(70_000)[::-1] // 10_000).tolist()
    assert result.cost == pytest.approx(70_000 * (10_000**2 - 1) / 24, rel=1e-12)


def test_hundreds_of_clusters_are_proved_although_their_costs_cancel():
    result = dualflat.optimal_clustering(dualflat.Euclidean(1)(np.arange(1000)), 250)
    assert result.optimal
    assert result.labels.tolist() == (np.arange(1000) // 4).tolist()


def test_two_distant_groups_are_solved_as_if_apart():
    points = awkward("two groups on a line", 3000)
    apart = [
        sum(dualflat.optimal_clustering(points[g::2], k).cost for g, k in enumerate([j, 5 - j]))
        for j in range(1, 5)
    ]
    result = dualflat.optimal_clustering(points, 5)
    assert result.optimal
    assert result.cost == pytest.approx(min(apart), rel=1e-10)


def test_large_rates_cluster_like_their_offsets():
    points = awkward("large rates on a line", 2000)
    result = dualflat.optimal_clustering(points, 4)
    offsets = dualflat.optimal_clustering(dualflat.Euclidean(1).points(points.params - 1e9), 4)
    assert result.optimal
    assert result.labels.tolist() == offsets.labels.tolist()
    assert result.cost == pytest.approx(total(result.labels, true_cost(points)), rel=1e-10)


def test_a_parameter_that_falls_as_eta_rises_changes_nothing():
    p = np.random.default_rng(0).uniform(0.01, 1, 2000)
    geometric = dualflat.optimal_clustering(dualflat.Geometric()(np.append(p, 1)), 3)
    assert geometric.optimal
    assert geometric.cost <= dualflat.kmeans(geometric.points, 3).cost * (1 + 1e-12)

    coins = dualflat.optimal_clustering(dualflat.Bernoulli()(np.r_[0, p, 1]), 3)
    shares = dualflat.Categorical(2)(np.c_[1 - np.r_[0, p, 1], np.r_[0, p, 1]])
    assert dualflat.optimal_clustering(shares, 3).labels.tolist() == (2 - coins.labels).tolist()
