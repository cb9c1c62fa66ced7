import json

import numpy as np
import pytest
import soundfile

from dualflat.structures import Corpus, experiment, run_experiment, synthetic_corpus
from dualflat.structures.evaluation import Fold, Study
from dualflat.structures.synthesis import RATE, Voice


@pytest.fixture(autouse=True)
def few_states(monkeypatch):
    monkeypatch.setattr(experiment, "_SETTINGS", ((6, 1.0), (2, 1.0)))


def test_half_of_the_synthetic_speakers_train_and_the_result_says_synthetic():
    result = run_experiment(synthetic_corpus(vowels="aiu", speakers=4, takes=2), repeats=2)
    assert result.synthetic
    assert str(result).startswith("Synthetic vowels: 48 utterances")
    assert {tuple(record["test_speakers"]) for record in result.settings} == {("f04", "m03")}
    assert result.accuracy.min() > 2 / 6  # Twice chance.
    assert list(result.speakers) == [1, 2]
    np.testing.assert_allclose(result.curves[:, -1], result.accuracy[:, -1])
    assert json.loads(json.dumps(result.to_dict()))["accuracy"] == result.accuracy.tolist()


@pytest.mark.parametrize(("speakers", "takes"), [(3, 2), (2, 1)])
def test_each_recorded_speaker_is_left_out_in_turn(tmp_path, speakers, takes):
    rng = np.random.default_rng(0)
    for speaker in range(speakers):
        voice = Voice.draw(False, rng)
        for word in ("aia", "aiu"):
            for take in range(takes):
                soundfile.write(
                    tmp_path / f"{word}_{speaker}_{take}.wav", voice.say(word, rng), RATE
                )
    result = run_experiment(tmp_path, repeats=0)
    assert not result.synthetic
    assert result.curves.size == 0
    assert [r["test_speakers"] for r in result.settings[:2]] == [["0"], ["1"]]
    by_speaker = np.reshape([r["accuracy"] for r in result.settings], (6, 4, speakers))
    np.testing.assert_allclose(by_speaker.mean(axis=2), result.accuracy)
    assert result.accuracy[:3].mean() > 0.75


def study(features):
    corpus = Corpus("", [None] * 8, list("01010101"), list("aabbccdd"))
    parts = {key: [np.array(x, float)[:, None] for x in each] for key, each in features.items()}
    return Study(corpus, [Fold(frozenset("abc"), frozenset("d"))], parts)


def test_the_test_speaker_has_no_say_in_the_choice():
    best_for_d = [0, 10, 1, 9, 8, 2, 0, 10]
    best_for_the_rest = [0, 10, 1, 9, 2, 8, 10, 0]
    found = study({"for d": [best_for_d], "for the rest": [best_for_the_rest]})
    assert found.choice("nearest_mean", frozenset("abc")) == "for the rest"
    assert found.accuracy("nearest_mean") == 0


def test_joined_features_weigh_the_same_whatever_their_units():
    good, misleading = np.array([0, 1] * 4), np.array([0, 1, 0, 1, 0, 1, 0.9, 0.1])
    assert study({"only": [good * 1e-6, misleading * 1e6]}).accuracy("nearest_neighbor") == 1


def test_one_speaker_is_not_enough():
    with pytest.raises(ValueError, match="needs at least two speakers"):
        run_experiment(synthetic_corpus(vowels="ai", speakers=1, takes=1))
