"""A source–filter synthesiser of connected vowels, for speakers of many tracts and channels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATE = 8_000

# Four formants in Hz: round figures for a man's voice, not measurements.
FORMANTS = {
    "a": (750, 1200, 2600, 3500),
    "e": (480, 1900, 2550, 3500),
    "i": (290, 2250, 2950, 3600),
    "o": (480, 820, 2600, 3400),
    "u": (340, 1300, 2300, 3400),
}
_BANDWIDTHS = np.array([90.0, 110.0, 160.0, 220.0])

_HOP = 80
_SIZE = 256  # Two hops of sound, and room for the filter to ring.
_FREQUENCIES = np.fft.rfftfreq(_SIZE, 1 / RATE)
_WINDOW = np.hanning(2 * _HOP + 1)[:-1]


@dataclass(frozen=True, eq=False)
class Voice:
    """A speaker's pitch in Hz, formants for each vowel, and channel's gain at each frequency."""

    pitch: float
    formants: dict[str, NDArray[np.float64]]
    channel: NDArray[np.float64]

    @classmethod
    def draw(cls, female: bool, rng: np.random.Generator) -> Voice:
        """A random speaker. A shorter tract raises every formant; an accent moves each a little."""
        tract = (1.17 if female else 1.0) * rng.lognormal(0, 0.05)
        accent = {v: tract * rng.lognormal(np.log(hz), 0.04) for v, hz in FORMANTS.items()}
        ripples = np.cos(np.outer(2 * np.pi * _FREQUENCIES / RATE, np.arange(1, 7)))
        decibels = ripples @ rng.normal(0, 6 / np.sqrt(np.arange(1, 7)))
        pitch = (215 if female else 120) * rng.lognormal(0, 0.1)
        return cls(pitch, accent, 10 ** (decibels / 20))

    def say(self, word: str, rng: np.random.Generator) -> NDArray[np.float64]:
        """One take of a word of vowels, as samples at `RATE` that peak at one half."""
        formants, loudness = self._tracks(word, rng)
        source = self._source(len(formants) + 1, rng)
        pieces = np.hstack([source[:-1], source[1:]]) * _WINDOW * loudness[:, None]
        spectra = np.fft.rfft(pieces, _SIZE) * _resonances(formants) * self.channel
        sound = _overlap_add(np.fft.irfft(spectra))[_HOP : len(formants) * _HOP]
        sound += rng.normal(0, sound.std() * 0.01, len(sound))  # 40 dB below the speech
        return sound / (2 * np.abs(sound).max())

    def _tracks(
        self, word: str, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The formants and the loudness at each hop, gliding from one vowel's to the next's."""
        hops = 16 * rng.lognormal(0, 0.1) * rng.lognormal(0, 0.15, len(word))
        ends = np.cumsum(hops)
        targets = rng.lognormal(np.log([self.formants[vowel] for vowel in word]), 0.03)
        targets = np.column_stack([targets, rng.lognormal(0, 0.2, len(word))])
        passed = (1 + np.tanh((np.arange(ends[-1])[:, None] - ends[:-1]) / 2.5)) / 2
        tracks = targets[0] + passed @ np.diff(targets, axis=0)
        return tracks[:, :-1], tracks[:, -1]

    def _source(self, hops: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """A sawtooth of falling pitch with a little breath, one hop a row."""
        pitch = self.pitch * rng.lognormal(0, 0.05) * np.linspace(1.1, 0.9, hops * _HOP)
        phase = np.cumsum(pitch / RATE) % 1
        return (phase - 0.5 + rng.normal(0, 0.02, len(phase))).reshape(hops, _HOP)


def _resonances(formants: NDArray[np.float64]) -> NDArray[np.complex128]:
    """The frequency response at each hop of a cascade of two-pole resonators."""
    squares = formants[:, :, None] ** 2
    damping = 1j * np.outer(_BANDWIDTHS, _FREQUENCIES) - _FREQUENCIES**2
    return squares.prod(axis=1) / (squares + damping).prod(axis=1)


def _overlap_add(pieces: NDArray[np.float64]) -> NDArray[np.float64]:
    places = _HOP * np.arange(len(pieces))[:, None] + np.arange(_SIZE)
    return np.bincount(places.ravel(), pieces.ravel()).astype(np.float64)
