import numpy as np
import pytest
import soundfile
from scipy import fft

from dualflat.structures import audio, cepstra, read_cepstra


def chord(rate):
    """0.3 s of the same band-limited, swelling sound at any rate."""
    rng, t = np.random.default_rng(0), np.arange(round(0.3 * rate)) / rate
    hertz, phases = rng.uniform(30, 3700, 200), rng.uniform(0, 7, 200)
    return np.sin(2 * np.pi * np.outer(t, hertz) + phases).sum(axis=1) * (0.1 + t) / 20


def textbook_cepstra(x):
    """At 8 kHz, with Kaldi's window, 23 mel bands and lifter."""
    frames = np.lib.stride_tricks.sliding_window_view(x, 200)[::80]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    spectrum = np.abs(np.fft.rfft(emphasised * np.hanning(200) ** 0.85, 256)) ** 2
    mels = np.log1p(np.fft.rfftfreq(256, 1 / 8000) / 700)
    knots = np.linspace(np.log1p(20 / 700), mels[-1], 25)
    bands = np.array([np.interp(mels, knots[i : i + 3], [0, 1, 0]) for i in range(23)])
    lifter = 1 + 11 * np.sin(np.pi * np.arange(1, 13) / 22)
    found = fft.dct(np.log(spectrum @ bands.T), norm="ortho")[:, 1:13] * lifter
    return np.column_stack([found, np.log((frames**2).sum(axis=1))])


def test_frames_are_twelve_mel_cepstra_and_then_power(monkeypatch):
    monkeypatch.setattr(audio, "_BLOCK", 777)
    np.testing.assert_allclose(cepstra(chord(8000), 8000), textbook_cepstra(chord(8000)), atol=2e-3)


@pytest.mark.parametrize("gain", [1e-12, -3, 1e12])
def test_a_gain_only_shifts_the_power(gain):
    change = cepstra(gain * chord(8000), 8000) - cepstra(chord(8000), 8000)
    np.testing.assert_allclose(change - np.eye(13)[12] * np.log(gain**2), 0, atol=1e-3)


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "GSM610"]
)
def test_every_sample_format_is_decoded_and_channels_are_averaged(tmp_path, subtype, channels):
    path = tmp_path / "sön.wav"
    channels = 1 if subtype == "GSM610" else channels
    sound = np.column_stack([np.roll(chord(8000), 9 * i) for i in range(channels)])
    soundfile.write(path, sound, 8000, subtype)
    stored = soundfile.read(path, always_2d=True)[0]
    expected = textbook_cepstra(stored.mean(axis=1))
    np.testing.assert_allclose(read_cepstra(path)[:28], expected[:28], atol=2e-3)
    np.testing.assert_allclose(cepstra(stored, 8000), read_cepstra(path), atol=1e-9)


@pytest.mark.parametrize("rate", [11025, 22050, 44100, 96000])
def test_any_rate_gives_the_same_frames_at_one_analysis_rate(rate):
    found = cepstra(chord(rate), rate, analysis_rate=8000)
    np.testing.assert_allclose(found[1:-1], textbook_cepstra(chord(8000))[1:-1], atol=0.1)
    assert cepstra(chord(rate), rate).shape == (28, 13)


def test_digital_silence_is_no_outlier():
    frames = cepstra(np.concatenate([np.zeros(800), chord(8000)]), 8000)
    assert np.ptp(frames[:, -1]) < np.log(1e9)
    assert np.isfinite(cepstra(np.zeros(800), 8000)).all()


@pytest.mark.parametrize(
    ("samples", "rate", "options", "message"),
    [
        (np.ones(80), 8000, {}, "lasts 10 ms"),
        (np.ones(2000), 1, {}, "past the limit"),
        (np.ones(800), 0, {}, "rate: must be a whole number"),
        (np.ones((800, 1, 1)), 8000, {}, "samples: needs shape"),
        (np.insert(np.ones(800), 5, np.nan), 8000, {}, "samples, row 5: must be finite"),
        (np.ones(800), 8000, {"analysis_rate": 100}, "analysis_rate: must be from 4000"),
    ],
)
def test_bad_sound_is_named(samples, rate, options, message):
    with pytest.raises(ValueError, match=message):
        cepstra(samples, rate, **options)


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.wav").write_text("no sound")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 8000)
    with pytest.raises(ValueError, match=r"text\.wav: cannot be read as sound"):
        read_cepstra(tmp_path / "text.wav")
    with pytest.raises(ValueError, match=r"empty\.wav: lasts 0 ms"):
        read_cepstra(tmp_path / "empty.wav")
    with pytest.raises(FileNotFoundError, match=r"absent\.wav"):
        read_cepstra(tmp_path / "absent.wav")
