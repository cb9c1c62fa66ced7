"""From sound to frames of 12 mel cepstra and power. It needs the "audio" extra."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dualflat.runtime.errors import InputError, first_row, import_extra, real_array, whole_number
from dualflat.runtime.threads import blocks

FEATURES = (*(f"c{i}" for i in range(1, 13)), "power")

MOST_SECONDS = 1_800

_RATES = (4_000, 16_000)  # Lower leaves mel bands empty; higher adds little to speech.
_WINDOW_MS, _SHIFT_MS = 25, 10
_PEAK = 2.0**15  # Kaldi's floors are set for 16-bit samples.
_BLOCK = 2**18


def read_cepstra(
    path: str | os.PathLike[str], *, analysis_rate: int | None = None
) -> NDArray[np.float64]:
    """Read a sound file as frames of 12 mel cepstra and power.

    Parameters
    ----------
    path : path-like
        A WAV file of any rate, sample format and number of channels, or another format that
        libsndfile reads, such as FLAC. At most 30 minutes long.
    analysis_rate : int, optional
        See `cepstra`.

    Returns
    -------
    ndarray, shape (frames, 13)

    Examples
    --------
    >>> import soundfile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/hum.wav", np.sin(np.arange(44100) / 20), 44100)
    ...     dualflat.structures.read_cepstra(f"{folder}/hum.wav").shape
    (98, 13)
    """
    name = os.fspath(path)
    with open_sound(path) as sound:
        _check_duration(sound.frames, sound.samplerate, name)
        parts = sound.blocks(_BLOCK, frames=sound.frames, always_2d=True)
        samples = np.concatenate([part.mean(axis=1) for part in parts])
        return _analyse(samples, sound.samplerate, analysis_rate, name)


def cepstra(
    samples: ArrayLike, rate: int, *, analysis_rate: int | None = None
) -> NDArray[np.float64]:
    """Frames of 12 mel cepstra and power: Kaldi's, from 25 ms windows that start every 10 ms.

    Parameters
    ----------
    samples : array_like, shape (samples,) or (samples, channels)
        Channels are averaged. A gain shifts the power, and changes nothing else.
    rate : int
        Samples a second.
    analysis_rate : int, optional
        The rate to resample to, from 4,000 to 16,000; by default the nearest to `rate`. To compare
        recordings of different rates, give the lowest.

    Returns
    -------
    ndarray, shape (frames, 13)
        The columns are c1 to c12, and the logarithm of the window's energy.

    Examples
    --------
    >>> dualflat.structures.cepstra(np.sin(np.arange(8000) / 4), 8000).shape
    (98, 13)
    """
    array = real_array(samples, "samples")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError("samples", f"needs shape (samples, channels), but has {array.shape}")
    _check_duration(len(array), whole_number(rate, "rate"), "samples")
    mono = array if array.ndim == 1 else array.mean(axis=1)
    return _analyse(mono, rate, analysis_rate, "samples")


@contextmanager
def open_sound(path: str | os.PathLike[str]) -> Iterator[Any]:
    """A ``soundfile.SoundFile``, whose failures name the file."""
    soundfile = import_extra("soundfile", "audio")
    try:
        # Python's own `open` says why a file is out of reach; libsndfile says "System error".
        with open(path, "rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        cause = f"cannot be read as sound: {error.error_string}"
        raise InputError(os.fspath(path), cause) from None


def nearest_analysis_rate(rate: int) -> int:
    """The rate at which sound is analysed by default."""
    return int(np.clip(rate, *_RATES))


def _check_duration(length: int, rate: int, argument: str) -> None:
    seconds = length / rate
    if seconds < _WINDOW_MS / 1000:
        cause = f"lasts {1000 * seconds:.3g} ms, less than one window of {_WINDOW_MS} ms"
        raise InputError(argument, cause)
    if seconds > MOST_SECONDS:
        raise InputError(argument, f"lasts {seconds:,.0f} s, past the limit of {MOST_SECONDS:,} s")


def _analyse(
    samples: NDArray[np.float64], rate: int, target: int | None, argument: str
) -> NDArray[np.float64]:
    if target is None:
        target = nearest_analysis_rate(rate)
    elif whole_number(target, "analysis_rate") != nearest_analysis_rate(target):
        raise InputError("analysis_rate", "must be from {} to {}".format(*_RATES))
    if not np.isfinite(samples).all():
        row = first_row(~np.isfinite(samples))
        raise InputError(argument, f"must be finite, but is {samples[row]}", row)
    unit = (np.abs(samples).max() or 1.0) / _PEAK
    samples = samples / unit
    if target != rate:
        samples = import_extra("soxr", "audio").resample(samples, rate, target)
    frames = np.roll(_kaldi_cepstra(samples, target), -1, axis=1)
    frames[:, -1] += 2 * np.log(unit)
    return frames


def _kaldi_cepstra(samples: NDArray[np.float64], rate: int) -> NDArray[np.float64]:
    kaldi = import_extra("kaldi_native_fbank", "audio")
    options = kaldi.MfccOptions()
    options.num_ceps = len(FEATURES)
    # Digital silence counts as 90 dB below the peak, and not as an outlier that dwarfs the rest.
    options.energy_floor = rate * _WINDOW_MS / 1000
    framing = options.frame_opts
    framing.samp_freq, framing.dither = rate, 0
    framing.frame_length_ms, framing.frame_shift_ms = _WINDOW_MS, _SHIFT_MS
    extractor = kaldi.OnlineMfcc(options)
    for block in blocks(len(samples), _BLOCK):
        extractor.accept_waveform(rate, samples[block].tolist())
    extractor.input_finished()
    return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)], float)
