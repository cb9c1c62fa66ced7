"""Qiao and Minematsu's recognition experiment, on a synthetic corpus or on recordings."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.errors import InputError, import_extra, whole_number
from dualflat.runtime.progress import progress
from dualflat.structures.corpus import Corpus, read_corpus, synthetic_corpus
from dualflat.structures.evaluation import Fold, Setting, Study, suitable_threads
from dualflat.structures.hmm import HMM, PRIOR, STATES, STEPS, train_hmms
from dualflat.structures.sequences import edge_vectors

CLASSIFIERS = ("nearest_neighbor", "nearest_mean", "gaussian", "rdsa")
FEATURES = (
    "bhattacharyya",
    "squared_hellinger",
    "jeffreys",
    "state means",
    "standardised means",
    "bhattacharyya + state means",
)

# The first has the paper's number of states. It is the default, and wins ties.
_SETTINGS = tuple(itertools.product((STATES, 10, 5), (PRIOR, 1.0)))
_CURVE_POINTS = 8


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """What `run_experiment` measured. Printing it gives both tables.

    Attributes
    ----------
    corpus, protocol : str
        What was recognised, and who trained and tested.
    synthetic : bool
    features, classifiers : tuple of str
        The names of the rows and columns of `accuracy`.
    accuracy : ndarray, shape (features, classifiers)
        The share of test utterances recognised: the paper's Table 2.
    speakers : ndarray of int, shape (k,)
    curves : ndarray, shape (features, k)
        The RDSA-style accuracy when so many speakers train it: the paper's Figure 4.
    settings : list of dict
        For each features, classifier and group of test speakers, the states and prior chosen and
        the accuracy reached.
    """

    corpus: str
    protocol: str
    synthetic: bool
    features: tuple[str, ...]
    classifiers: tuple[str, ...]
    accuracy: NDArray[np.float64]
    speakers: NDArray[np.int_]
    curves: NDArray[np.float64]
    settings: list[dict[str, Any]]

    def __repr__(self) -> str:
        parts = [f"{self.corpus}\n{self.protocol}"]
        parts.append(self._table("Accuracy, %", self.classifiers, self.accuracy))
        if len(self.speakers):
            parts.append(self._table("rdsa by training speakers, %", self.speakers, self.curves))
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """The attributes in plain Python types, ready for JSON."""
        items = dataclasses.asdict(self).items()
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in items}

    def _table(self, corner: str, columns: Iterable[Any], shares: NDArray[np.float64]) -> str:
        rows = [list(map(str, columns)), *([f"{100 * x:.1f}" for x in row] for row in shares)]
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
        return "\n".join(
            f"{name:<28}" + "".join(map(str.rjust, row, widths))
            for name, row in zip([corner, *self.features], rows, strict=True)
        )


def run_experiment(
    folder: str | os.PathLike[str] | Corpus | None = None,
    *,
    pattern: str | None = None,
    takes: int = 5,
    repeats: int = 8,
    seed: int = 0,
) -> Experiment:
    """Recognise words by their structures, by plain state means, and by both, across speakers.

    On a synthetic corpus half of the speakers train and the others test, with 25 states. On any
    other each speaker is left out in turn, and the number of states and the prior are chosen by
    cross-validation among the rest. It needs the extras "audio" and "sklearn".

    Parameters
    ----------
    folder : path-like or Corpus, optional
        Recordings for `read_corpus`. By default the paper's 120 words by 16 speakers are
        synthesised, and the whole takes a few minutes.
    pattern : str, optional
        See `read_corpus`.
    takes : int
        See `synthetic_corpus`.
    repeats : int
        The least number of random sets of training speakers behind each point of the curves.
        0 skips the curves.
    seed : int
        Seeds the synthesis and those sets.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> corpus = dualflat.structures.synthetic_corpus(vowels="ai", speakers=2, takes=2)
    >>> dualflat.structures.run_experiment(corpus, repeats=0).accuracy.shape
    (6, 4)
    """
    import_extra("sklearn", "sklearn")
    whole_number(repeats, "repeats", least=0)
    whole_number(seed, "seed", least=0)
    corpus = _corpus(folder, pattern, takes, seed)
    protocol, folds, settings = _design(corpus)
    models = {setting: train_hmms(corpus.frames, *setting, STEPS) for setting in settings}
    points = _CURVE_POINTS if repeats else 0
    sizes = np.unique(np.linspace(1, len(folds[0].train), points, dtype=int))

    accuracy = np.empty((len(FEATURES), len(CLASSIFIERS)))
    curves, records = np.empty((len(FEATURES), len(sizes))), []
    with suitable_threads(corpus), progress("Classifying", accuracy.size + curves.size) as bar:
        for i, name in enumerate(FEATURES):
            study = Study(corpus, folds, {s: _parts(name, each) for s, each in models.items()})
            for j, kind in enumerate(CLASSIFIERS):
                accuracy[i, j] = study.accuracy(kind)
                records += [_record(name, kind, fold, study) for fold in folds]
                bar.update()
            for j, size in enumerate(sizes):
                curves[i, j] = study.accuracy_with(size, "rdsa", repeats, seed)
                bar.update()
    about = str(corpus), protocol, corpus.synthetic
    return Experiment(*about, FEATURES, CLASSIFIERS, accuracy, sizes, curves, records)


def _corpus(source: Any, pattern: str | None, takes: int, seed: int) -> Corpus:
    if source is None:
        return synthetic_corpus(takes=takes, seed=seed)
    return source if isinstance(source, Corpus) else read_corpus(source, pattern=pattern)


def _design(corpus: Corpus) -> tuple[str, list[Fold], Sequence[Setting]]:
    """The protocol in words, its folds, and the settings to choose from."""
    speakers = list(dict.fromkeys(map(str, corpus.speakers)))
    if len(speakers) < 2 or len(set(corpus.labels)) < 2:
        raise InputError("folder", f"needs at least two speakers and two words ({corpus})")
    if corpus.synthetic:
        half = len(speakers) // 2
        fold = Fold(frozenset(speakers[:half]), frozenset(speakers[half:]))
        return f"{half} speakers train, and the other {len(fold.test)} test", [fold], _SETTINGS[:1]
    folds = [Fold(frozenset(speakers) - {one}, frozenset({one})) for one in speakers]
    if len(speakers) == 2:  # One training speaker cannot be split to validate a choice.
        return "Each speaker trains for the other, with default settings", folds, _SETTINGS[:1]
    return "Each speaker is left out in turn, and settings are chosen on the rest", folds, _SETTINGS


def _parts(name: str, models: list[HMM]) -> list[NDArray[np.floating]]:
    """The features of one row of the table. Single precision halves the memory and the time."""
    if " + " in name:
        return [part for term in name.split(" + ") for part in _parts(term, models)]
    if name == "state means":
        return [np.array([model.means.ravel() for model in models], np.float32)]
    if name == "standardised means":
        return [np.array([model.mu.ravel() for model in models], np.float32)]
    return [edge_vectors(models, name, dtype=np.float32)]


def _record(name: str, kind: str, fold: Fold, study: Study) -> dict[str, Any]:
    states, prior = study.choice(kind, fold.train)
    return {
        "features": name,
        "classifier": kind,
        "test_speakers": sorted(fold.test),
        "states": states,
        "prior": prior,
        "accuracy": float(study.hits(kind, fold).mean()),
    }
