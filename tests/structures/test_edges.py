import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dualflat.spaces import Normal, Poisson
from dualflat.structures import sequence_structure, structure, train_hmm

MU, SIGMA = np.array([0, 1, -0.5, 0.4]), np.array([0.5, 0.8, 0.6, 0.3])


def walk(seed, frames, features):
    return np.random.default_rng(seed).normal(size=(frames, features)).cumsum(axis=0)


def bhattacharyya(mu, sigma):
    """Between the rows of two (states, features) arrays."""
    total = sigma[:, None] ** 2 + sigma**2
    return (mu[:, None] - mu) ** 2 / (4 * total) + np.log(total / (2 * sigma[:, None] * sigma)) / 2


def test_a_symmetric_divergence_gives_the_upper_triangle():
    found = structure(Normal()(mu=MU, sigma=SIGMA))
    expected = bhattacharyya(MU, SIGMA)
    np.testing.assert_allclose(found.matrix, expected, atol=1e-15)
    np.testing.assert_allclose(found.edges, expected[np.triu_indices(4, 1)])


def test_an_asymmetric_divergence_gives_both_directions():
    expected = [1.613706, 2.545177]
    np.testing.assert_allclose(structure(Poisson().points([[1], [4]]), "kl").edges, expected, 1e-6)
    streams = structure(Poisson().points([[[1], [4]], [[4], [1]]]), "kl")
    np.testing.assert_allclose(streams.edges, expected + expected[::-1], 1e-6)


def test_the_number_of_edges_does_not_depend_on_the_data():
    states = Normal()(mu=[0, 1, 2], sigma=1)  # KL happens to be symmetric between these.
    assert len(structure(states, "kl").edges) == 6
    assert len(structure(states, lambda t: (t - 1) ** 2).edges) == 6
    assert len(structure(states, "renyi", alpha=0.3).edges) == 6
    assert len(structure(states, "renyi", alpha=0.5).edges) == 3
    assert len(structure(states[:1]).edges) == 0


@pytest.mark.parametrize("name", ["bhattacharyya", "kl", "total_variation", "jensen_shannon"])
def test_a_non_linear_map_leaves_the_structure_unchanged(name):
    before = structure(Normal()(mu=MU, sigma=SIGMA), name)
    exponentiated = [stats.lognorm(s, scale=np.exp(m)) for m, s in zip(MU, SIGMA, strict=True)]
    assert before.distance(structure(exponentiated, name)) < 1e-7 < before.edges.min()


def test_distance_is_euclidean_and_equal_infinities_cancel():
    a, b = (structure(Normal()(mu=mu, sigma=1)) for mu in ([0, 2, 4], [0, 4, 4]))
    assert a.distance(b) == pytest.approx(np.hypot(1.5, 0.5))
    assert a.distance(pickle.loads(pickle.dumps(a))) == 0
    sharp, flat = (
        structure([p, [0.25, 0.25, 0.5]], "kl") for p in ([0.5, 0.5, 0], [0.4, 0.4, 0.2])
    )
    assert sharp.distance(sharp) == 0
    assert sharp.distance(flat) == np.inf


def test_unlike_structures_are_not_compared():
    states = Normal()(mu=MU, sigma=SIGMA)
    for other in (structure(states[:3]), structure(states, "jeffreys"), np.zeros(6)):
        with pytest.raises(ValueError, match=r"^other: "):
            structure(states).distance(other)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_streams_hold_the_divergences_of_the_states_in_their_own_units(width):
    x = 50 + walk(0, 40, 4) * [1, 10, 0.1, 3]
    model = train_hmm(x, 6)
    each = bhattacharyya(model.means, model.deviations)
    expected = [each[..., k : k + width].sum(axis=-1) for k in range(5 - width)]
    found = sequence_structure(x, states=6, stream_width=width)
    np.testing.assert_allclose(found.matrix, expected, atol=1e-12)


@given(
    st.integers(0, 999),
    st.integers(1, 40),
    st.lists(st.integers(-200, 200), min_size=4, max_size=4),
    st.sampled_from(["bhattacharyya", "jeffreys", "kl"]),
)
def test_scaling_and_shifting_each_feature_changes_no_edge(seed, frames, exponents, name):
    x = np.column_stack([walk(seed, frames, 3), np.full(frames, 0.1)])
    moved = (x + np.array([300, -7, 0, 0.7])) * [1, -1, 1, -1] * 10.0 ** np.array(exponents)
    before, after = (sequence_structure(y, name, states=6, steps=4) for y in (x, moved))
    np.testing.assert_allclose(after.edges, before.edges, rtol=1e-8, atol=1e-10)
    assert not after.matrix[3].any()


def test_a_shift_far_larger_than_the_spread_costs_no_digits():
    x = walk(0, 30, 2).round()
    before, after = (sequence_structure(y, states=5) for y in (x, x + 1e15))
    np.testing.assert_array_equal(after.edges, before.edges)


def test_a_stream_cannot_be_wider_than_the_frames():
    with pytest.raises(ValueError, match="stream_width: is 3, but there are 2 features"):
        sequence_structure(walk(0, 9, 2), states=3, stream_width=3)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"distributions: .* past the limit"):
        structure(Normal()(mu=np.zeros((13, 5000)), sigma=1))
    with pytest.raises(ValueError, match=r"distributions, row 1: .* sum to 0\.6"):
        structure([[0.5, 0.5], [0.3, 0.3]])
    with pytest.raises(ValueError, match="divergence: must be one of"):
        structure(Normal()(mu=MU, sigma=SIGMA), "euclid")
