import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from dualflat.runtime.compiler import compiled
from dualflat.structures import hmm, train_hmm


@pytest.fixture(params=["uncompiled", "compiled"])
def either_path(request, monkeypatch):
    pick = compiled if request.param == "compiled" else lambda function: function
    monkeypatch.setattr(hmm, "choose", lambda function, seconds: pick(function))


def walk(seed, frames, features):
    return np.random.default_rng(seed).normal(size=(frames, features)).cumsum(axis=0)


def map_estimate(x, weights, prior):
    """Gauvain and Lee's update, in the units of the frames."""
    n = weights.sum(axis=0)[:, None]
    mean = (prior * x.mean(axis=0) + weights.T @ x) / (prior + n)
    scatter = np.einsum("tj,tjk->jk", weights, (x[:, None] - mean) ** 2)
    variance = (prior * (x.var(axis=0) + (mean - x.mean(axis=0)) ** 2) + scatter) / (prior + n)
    return mean, np.sqrt(variance), n[:, 0]


def train_over_all_paths(x, states, prior, steps):
    def path(cuts):
        return np.eye(states)[np.searchsorted(cuts, np.arange(len(x)), side="right")]

    paths = np.array([path(c) for c in itertools.combinations(range(1, len(x)), states - 1)])
    weights = path(np.arange(1, states) * len(x) // states)
    for _ in range(steps):
        mean, deviation, n = map_estimate(x, weights, prior)
        emission = stats.norm.logpdf(x[:, None], mean, deviation).sum(axis=2)
        timing = stats.geom.logpmf(paths.sum(axis=1), 2 / (n + 2)).sum(axis=1)
        chances = special.softmax((paths * emission).sum(axis=(1, 2)) + timing)
        weights = np.tensordot(chances, paths, 1)
    return map_estimate(x, weights, prior)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    ("frames", "features", "states", "prior", "steps"),
    [
        (12, 3, 4, 1, 5),
        (9, 1, 3, 0.1, 10),
        (5, 2, 5, 2, 2),
        (7, 2, 1, 1, 1),
        (10, 2, 3, 1, 0),
        (11, 400, 4, 1e-3, 3),  # Likelihoods far below the smallest float.
        (20, 1500, 3, 1, 1),  # More than one block of frames.
    ],
)
def test_training_agrees_with_a_sum_over_every_path(frames, features, states, prior, steps):
    x = 7 + 3 * walk(frames, frames, features)
    model = train_hmm(x, states, prior=prior, steps=steps)
    expected = train_over_all_paths(x, states, prior, steps)
    for found, right in zip(
        (model.means, model.deviations, model.durations), expected, strict=True
    ):
        np.testing.assert_allclose(found, right, rtol=1e-9)


@pytest.mark.usefixtures("either_path")
def test_states_find_segments_of_unequal_length():
    lengths, levels = [30, 60, 40, 70], [0, 5, -5, 2]
    x = np.repeat(levels, lengths) + np.random.default_rng(0).normal(0, 0.2, 200)
    model = train_hmm(x, 4, prior=0.01)
    np.testing.assert_allclose(model.durations, lengths, atol=0.01)
    np.testing.assert_allclose(model.means[:, 0], levels, atol=0.1)


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 8))
def test_every_state_gets_a_frame_and_every_frame_a_state(seed, frames, states):
    model = train_hmm(walk(seed, frames, 2), states, steps=3)
    assert model.durations.min() >= 1 - 1e-12
    assert model.durations.sum() == pytest.approx(max(frames, states))
    assert (model.sigma > 0).all()


def test_fewer_frames_than_states_are_interpolated():
    model = train_hmm([0, 4, 2], 5, prior=1e-6)
    np.testing.assert_allclose(model.means[:, 0], [0, 2, 4, 3, 2], atol=1e-5)


@pytest.mark.usefixtures("either_path")
def test_a_constant_feature_leaves_the_others_alone():
    x = walk(0, 30, 2)
    alone, beside = train_hmm(x, 5), train_hmm(np.insert(x, 1, 0.1, axis=1), 5)
    np.testing.assert_allclose(beside.means[:, ::2], alone.means, rtol=1e-12)
    assert (beside.means[:, 1] == 0.1).all()
    assert (beside.deviations[:, 1] == 0).all()
    assert (train_hmm(np.full((9, 2), 3.0), 4).means == 3).all()


def test_every_container_gives_the_same_model_and_is_left_unchanged():
    x = walk(1, 20, 3).round()
    before, expected = x.copy(), train_hmm(x, 4).means
    for same in (x.tolist(), x.astype(int), x.astype("f4"), np.asfortranarray(x), pd.DataFrame(x)):
        np.testing.assert_array_equal(train_hmm(same, 4).means, expected)
    np.testing.assert_array_equal(x, before)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(train_hmm(x, 4))).means, expected)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([], {}, "frames: needs at least one frame"),
        (np.ones((2, 2, 2)), {}, r"has shape \(2, 2, 2\)"),
        ([[0, 1], [2, np.nan]], {}, "frames, row 1, feature 1: must be finite"),
        ([0, 1], {"states": 0}, "states: must be a whole number"),
        ([0, 1], {"states": 10**6}, "pass the limit"),
        ([0, 1], {"prior": 0}, "prior: must be a number"),
        ([0, 1], {"prior": np.nan}, "prior: must be a number"),
        ([0, 1], {"steps": -1}, "steps: must be a whole number"),
    ],
)
def test_bad_input_is_named(frames, options, message):
    with pytest.raises(ValueError, match=message):
        train_hmm(frames, **options)
