"""Train on some speakers and test on others, with settings chosen on the training speakers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualflat.runtime.threads import thread_count
from dualflat.structures.corpus import Corpus

Speakers = frozenset[str]
Setting = tuple[int, float]  # The HMM's states and prior.
Parts = Sequence[NDArray[np.floating]]

_MOST_INNER_FOLDS = 5
_WORTH_THREADS = 2_000  # Utterances.


class Fold(NamedTuple):
    """Who trains a classifier, and who tests it."""

    train: Speakers
    test: Speakers


class Study:
    """How classifiers fare across the speakers of a corpus, on one kind of features.

    `features` holds, for each setting, arrays of shape (utterances, columns). Several arrays are
    joined, each scaled to a total variance of one over the training speakers.
    """

    def __init__(
        self, corpus: Corpus, folds: Sequence[Fold], features: Mapping[Setting, Parts]
    ) -> None:
        self._corpus, self._folds, self._features = corpus, folds, features
        # Leaving out a and then b trains on the same speakers as leaving out b and then a.
        self._outcomes: dict[tuple[Setting, str, Speakers], NDArray[np.bool_]] = {}

    def accuracy(self, kind: str) -> float:
        """The share of all the folds' test utterances that a kind of classifier gets right."""
        return float(np.concatenate([self.hits(kind, fold) for fold in self._folds]).mean())

    def accuracy_with(self, size: int, kind: str, repeats: int, seed: int) -> float:
        """The same with only `size` of each fold's training speakers, over `repeats` draws."""
        rng = np.random.default_rng([seed, size])
        hits = []
        for train, test in self._folds:
            setting = self.choice(kind, train)
            for _ in range(math.ceil(repeats / len(self._folds))):
                few = frozenset(rng.choice(sorted(train), size, replace=False))
                hits.append(self._hits(setting, kind, Fold(few, test)))
        return float(np.concatenate(hits).mean())

    def hits(self, kind: str, fold: Fold) -> NDArray[np.bool_]:
        """For each test utterance, whether it is recognised under the chosen setting."""
        return self._hits(self.choice(kind, fold.train), kind, fold)

    def choice(self, kind: str, speakers: Speakers) -> Setting:
        """The first setting that does best in a cross-validation among `speakers` alone."""
        if len(self._features) == 1:
            return next(iter(self._features))
        count = min(len(speakers), _MOST_INNER_FOLDS)
        groups = [frozenset(sorted(speakers)[i::count]) for i in range(count)]
        folds = [Fold(speakers - group, group) for group in groups]
        return max(self._features, key=lambda s: sum(self._hits(s, kind, f).sum() for f in folds))

    def _hits(self, setting: Setting, kind: str, fold: Fold) -> NDArray[np.bool_]:
        seen, tested = (np.isin(self._corpus.speakers, list(speakers)) for speakers in fold)
        key = setting, kind, fold.train
        if key not in self._outcomes:
            labels = self._corpus.labels
            guesses = _guess_the_rest(kind, self._features[setting], labels, seen)
            self._outcomes[key] = guesses == labels[~seen]
        return self._outcomes[key][tested[~seen]]


def suitable_threads(corpus: Corpus) -> AbstractContextManager[Any]:
    """Cap the threads of BLAS and OpenMP, which on small fits mostly wait for each other."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(thread_count() if len(corpus.frames) > _WORTH_THREADS else 1)


def _guess_the_rest(
    kind: str, parts: Parts, labels: NDArray[np.str_], seen: NDArray[np.bool_]
) -> NDArray[np.str_]:
    from dualflat.structures.estimators import classifier

    if len(set(labels[seen])) == 1:
        return labels[seen][:1]
    features = parts[0]
    if len(parts) > 1:
        features = np.hstack([x / (np.sqrt(x[seen].var(axis=0).sum()) or 1) for x in parts])
    return classifier(kind).fit(features[seen], labels[seen]).predict(features[~seen])
