import numpy as np
import pytest
import soundfile
from scipy import signal

from dualflat.structures import Corpus, read_cepstra, read_corpus, synthetic_corpus
from dualflat.structures.synthesis import RATE, Voice


def write(path, rate=8000):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, rate // 10), rate, format="WAV")


def test_each_speaker_says_all_120_orderings():
    corpus = synthetic_corpus(speakers=2, takes=1)
    assert str(corpus) == "Synthetic vowels: 240 utterances, 120 words, 2 speakers"
    assert len(set(zip(corpus.labels, corpus.speakers, strict=True))) == 240
    assert all(sorted(word) == list("aeiou") for word in corpus.labels)


def test_the_seed_fixes_the_corpus():
    a, b, c = (synthetic_corpus(vowels="ai", speakers=1, takes=1, seed=s) for s in (1, 1, 2))
    assert np.array_equal(a.frames[0], b.frames[0])
    assert not np.array_equal(a.frames[0], c.frames[0])


def test_a_vowel_has_its_second_formant_where_the_voice_puts_it():
    rng = np.random.default_rng(0)
    drawn = Voice.draw(False, rng)
    voice = Voice(100, drawn.formants, np.ones_like(drawn.channel))
    hertz, power = signal.welch(voice.say("e" * 20, rng), RATE, nperseg=64, nfft=512)
    band = (hertz > 1200) & (hertz < 2300)
    assert hertz[band][power[band].argmax()] == pytest.approx(voice.formants["e"][1], rel=0.05)


def test_a_folder_is_read_at_its_lowest_rate(tmp_path):
    write(tmp_path / "no_ada_1.wav", 44100)
    write(tmp_path / "sub_dir" / "yes_van_dyk_2.WAV")
    (tmp_path / "._no_ada_1.wav").write_text("metadata")
    corpus = read_corpus(tmp_path)
    assert (list(corpus.labels), list(corpus.speakers)) == (["no", "yes"], ["ada", "van_dyk"])
    expected = read_cepstra(tmp_path / "no_ada_1.wav", analysis_rate=8000)
    np.testing.assert_array_equal(corpus.frames[0], expected)


def test_a_pattern_reads_other_names(tmp_path):
    write(tmp_path / "yes" / "ada-1.wav")
    corpus = read_corpus(tmp_path, pattern=r"(?P<label>\w+)/(?P<speaker>\w+)")
    assert (corpus.labels[0], corpus.speakers[0]) == ("yes", "ada")
    with pytest.raises(ValueError, match=r"ada-1\.wav: the name does not have the form"):
        read_corpus(tmp_path)


def test_bad_input_is_named(tmp_path):
    for call, message in [
        (lambda: read_corpus(tmp_path), "holds no WAV files"),
        (lambda: read_corpus(tmp_path / "absent"), "is not a folder"),
        (lambda: read_corpus(tmp_path, pattern="("), "pattern: is not a regular expression"),
        (lambda: read_corpus(tmp_path, pattern="x"), "pattern: needs the groups"),
        (lambda: synthetic_corpus(vowels="aa"), "vowels: must be two or more"),
        (lambda: Corpus("", [[0]], ["a", "b"], ["s"]), "labels: needs 1 entries"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_corpus_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="past the limit"):
        synthetic_corpus(takes=10**9)
