import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from dualflat.structures import sequence_structure, sequences
from dualflat.structures.estimators import RandomDiscriminants, StructureTransformer, classifier


def shapes(seed, count):
    """Ramps, arches and waves of any length, scale and offset."""
    rng, frames = np.random.default_rng(seed), []
    for i in range(count):
        t = np.linspace(0, 1, rng.integers(15, 30))
        shape = np.cos(np.pi * t * (1 + i % 3)) + rng.normal(0, 0.03, len(t))
        frames.append(rng.normal(0, 100) + rng.normal(0, 10) * shape)
    return frames, np.arange(count) % 3


@pytest.mark.parametrize("name", ["nearest_neighbor", "nearest_mean", "gaussian", "rdsa"])
def test_a_pipeline_recognises_shapes_at_any_scale(name):
    model = make_pipeline(StructureTransformer(states=6, steps=2), classifier(name))
    model = pickle.loads(pickle.dumps(model.fit(*shapes(0, 30))))
    assert model.score(*shapes(1, 15)) == 1


def test_a_grid_search_tunes_the_transformer():
    model = make_pipeline(StructureTransformer(steps=1), classifier("nearest_mean"))
    search = GridSearchCV(model, {"structuretransformer__states": [2, 6]}, cv=2).fit(*shapes(0, 18))
    assert search.best_params_ == {"structuretransformer__states": 6}


def test_each_row_is_the_structure_of_its_own_sequence(monkeypatch):
    monkeypatch.setattr(sequences, "_BLOCK_EDGES", 60)
    frames = [np.random.default_rng(n).normal(size=(n, 3)) for n in (2, 9, 20, 4, 11)]
    settings = {"states": 4, "stream_width": 2, "prior": 0.5, "steps": 3}
    rows = StructureTransformer("renyi", options={"alpha": 0.3}, **settings).transform(frames)
    expected = [sequence_structure(x, "renyi", alpha=0.3, **settings).edges for x in frames]
    np.testing.assert_allclose(rows, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([], "sequences: is empty"),
        ([np.ones((5, 2)), np.ones((5, 3))], "sequence 1: has 3 features, but the first has 2"),
        ([[1, 2], [1, np.inf]], "sequence 1, row 1, feature 0: must be finite"),
    ],
)
def test_a_bad_sequence_is_named(frames, message):
    with pytest.raises(ValueError, match=message):
        StructureTransformer().transform(frames)


def blobs():
    rng, y = np.random.default_rng(0), np.arange(120) % 4
    return (rng.normal(size=(4, 9))[y] + rng.normal(size=(120, 9))) @ rng.normal(size=(9, 9)), y


def test_rdsa_adds_the_scores_of_discriminant_analyses():
    x, y = blobs()
    found = (
        RandomDiscriminants(5, 4, shrinkage=1e-12, random_state=3).fit(x, y).decision_function(x)
    )
    rng, expected = np.random.RandomState(3), 0
    for _ in range(5):
        part = x[:, rng.permutation(9)[:4]]
        expected += LinearDiscriminantAnalysis("lsqr").fit(part, y).decision_function(part)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-7)


def test_full_shrinkage_is_the_nearest_mean_in_standard_units():
    x, y = blobs()
    means = np.array([x[y == c].mean(axis=0) for c in range(4)])
    expected = cdist(x, means, "seuclidean", V=(x - means[y]).var(axis=0)).argmin(axis=1)
    np.testing.assert_array_equal(RandomDiscriminants(shrinkage=1).fit(x, y).predict(x), expected)


@pytest.mark.parametrize("samples", [8, 40])
def test_rdsa_shrinks_towards_the_diagonal_with_few_samples_or_many(samples):
    x, y = np.random.default_rng(0).lognormal(size=(samples, 30)), np.arange(samples) % 2
    means = np.array([x[y == c].mean(axis=0) for c in range(2)])
    covariance = np.cov((x - means[y]).T, ddof=0)
    shrunk = 0.9 * covariance + 0.1 * np.diag(np.diag(covariance))
    expected = (x - means.mean(axis=0)) @ np.linalg.solve(shrunk, means[1] - means[0])
    np.testing.assert_allclose(RandomDiscriminants().fit(x, y).decision_function(x), expected)


def test_with_one_example_a_class_rdsa_takes_the_nearest():
    x, _ = blobs()
    found = RandomDiscriminants().fit(x[:4], range(4)).predict(x)
    np.testing.assert_array_equal(found, cdist(x, x[:4]).argmin(axis=1))


def test_a_constant_edge_has_no_effect_on_rdsa():
    x, y = (array[:-3] for array in blobs())
    padded = np.insert(x, 2, 0.1, axis=1)
    plain, beside = (RandomDiscriminants().fit(z, y).decision_function(z) for z in (x, padded))
    np.testing.assert_allclose(beside, plain, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_rdsa_keeps_the_conventions_of_scikit_learn():
    check_estimator(RandomDiscriminants(3, 2))


def test_structures_need_no_extra_and_a_missing_one_is_named():
    script = """
import sys, pytest
sys.modules.update(dict.fromkeys(["sklearn", "soundfile", "soxr", "kaldi_native_fbank"]))
from dualflat.structures import *
assert sequence_structure([1, 2, 4, 8], states=3).edges.shape == (3,)
with pytest.raises(ModuleNotFoundError, match="'audio' extra"):
    read_cepstra("a.wav")
with pytest.raises(ModuleNotFoundError, match="'sklearn' extra"):
    import dualflat.structures.estimators
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
