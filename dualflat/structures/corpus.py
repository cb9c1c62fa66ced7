"""Labelled utterances: a synthetic corpus in the paper's shape, or a folder of recordings."""

from __future__ import annotations

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, whole_number
from dualflat.runtime.progress import progress
from dualflat.structures.audio import cepstra, nearest_analysis_rate, open_sound, read_cepstra
from dualflat.structures.synthesis import FORMANTS, RATE, Voice

MOST_UTTERANCES = 200_000  # Their frames take about 2 GB.

_NAMES = r"(?P<label>[^_/]+)_(?P<speaker>[^/]+)_[^_/]+$"


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Utterances as frames, with what was said and by whom.

    Attributes
    ----------
    name : str
        Where the utterances come from.
    frames : list of ndarray, each of shape (frames, features)
    labels, speakers : ndarray of str, shape (utterances,)
    synthetic : bool
    """

    name: str
    frames: list[NDArray[np.float64]]
    labels: NDArray[np.str_]
    speakers: NDArray[np.str_]
    synthetic: bool = False

    def __post_init__(self) -> None:
        for name in ("labels", "speakers"):
            column = np.asarray(getattr(self, name), dtype=str)
            if column.shape != (len(self.frames),):
                cause = f"needs {len(self.frames)} entries, but has shape {column.shape}"
                raise InputError(name, cause)
            object.__setattr__(self, name, column)

    def __str__(self) -> str:
        words, speakers = len(set(self.labels)), len(set(self.speakers))
        return f"{self.name}: {len(self.frames):,} utterances, {words} words, {speakers} speakers"

    def __repr__(self) -> str:
        return f"<{self}>"


def synthetic_corpus(
    *, vowels: str = "aeiou", speakers: int = 16, takes: int = 5, seed: int = 0
) -> Corpus:
    """Synthesise every ordering of some vowels, and analyse the sound with `cepstra`.

    Speakers differ by the length of the vocal tract, the pitch, the channel and a slight accent;
    takes by timing, formants, loudness and noise. The defaults give 9,600 utterances, and the
    limit is 200,000.

    Parameters
    ----------
    vowels : str
        Two or more of "aeiou".
    speakers : int
        How many. They are named m01, f02, m03, ..., with men's and women's voices in turn.
    takes : int
        How often each speaker says each word.
    seed : int

    Returns
    -------
    Corpus

    Examples
    --------
    >>> dualflat.structures.synthetic_corpus(vowels="aiu", speakers=2, takes=1)
    <Synthetic vowels: 12 utterances, 6 words, 2 speakers>
    """
    if not isinstance(vowels, str) or not 2 <= len(vowels) == len(FORMANTS.keys() & set(vowels)):
        raise InputError("vowels", f"must be two or more of 'aeiou', once each, but is {vowels!r}")
    orderings = list(map("".join, itertools.permutations(vowels)))
    size = len(orderings) * whole_number(takes, "takes") * whole_number(speakers, "speakers")
    if size > MOST_UTTERANCES:
        cause = f"would give {size:,} utterances, past the limit of {MOST_UTTERANCES:,}"
        raise InputError("speakers, takes", cause)
    words, names = orderings * takes, [f"{'mf'[i % 2]}{i + 1:02}" for i in range(speakers)]
    generators = np.random.default_rng(whole_number(seed, "seed", least=0)).spawn(speakers)
    frames = []
    with progress("Synthesising", size) as bar:
        for name, rng in zip(names, generators, strict=True):
            voice = Voice.draw(name.startswith("f"), rng)
            for word in words:
                frames.append(cepstra(voice.say(word, rng), RATE))
                bar.update()
    labels, voices = np.tile(words, speakers), np.repeat(names, len(words))
    return Corpus("Synthetic vowels", frames, labels, voices, synthetic=True)


def read_corpus(folder: str | os.PathLike[str], *, pattern: str | None = None) -> Corpus:
    """Read the WAV files in a folder and below it, all analysed at the lowest of their rates.

    Parameters
    ----------
    folder : path-like
        By default its files are named ``LABEL_SPEAKER_TAKE.wav``. Hidden ones are skipped.
    pattern : str, optional
        A regular expression with the groups ``label`` and ``speaker``. It is searched for in each
        path below `folder`, written with slashes and without ".wav".

    Returns
    -------
    Corpus

    Examples
    --------
    >>> import soundfile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     soundfile.write(f"{folder}/hum_ada_1.wav", np.sin(np.arange(8000) / 4), 8000)
    ...     dualflat.structures.read_corpus(folder).speakers
    array(['ada'], dtype='<U3')
    """
    root, expression = Path(folder), _compiled(pattern or _NAMES)
    paths = _wav_files(root)
    names = []
    for path in paths:
        match = expression.search(path.relative_to(root).with_suffix("").as_posix())
        if match is None or not (match["label"] and match["speaker"]):
            wanted = f"match {pattern!r}" if pattern else "have the form LABEL_SPEAKER_TAKE.wav"
            raise InputError(str(path), f"the name does not {wanted}")
        names.append((match["label"], match["speaker"]))
    rate = nearest_analysis_rate(min(map(_rate, paths)))
    with progress("Reading", iterable=paths) as bar:
        frames = [read_cepstra(path, analysis_rate=rate) for path in bar]
    labels, speakers = np.array(names).T
    return Corpus(f"Recordings in {root.resolve().name}", frames, labels, speakers)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError("pattern", f"is not a regular expression: {error}") from None
    if not {"label", "speaker"} <= expression.groupindex.keys():
        raise InputError("pattern", "needs the groups (?P<label>...) and (?P<speaker>...)")
    return expression


def _wav_files(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InputError(str(root), "is not a folder")
    found = (path for path in root.rglob("*.[wW][aA][vV]") if path.is_file())
    paths = sorted(
        p for p in found if not any(s.startswith(".") for s in p.relative_to(root).parts)
    )
    if not paths:
        raise InputError(str(root), "holds no WAV files")
    return paths


def _rate(path: Path) -> int:
    with open_sound(path) as sound:
        return int(sound.samplerate)
