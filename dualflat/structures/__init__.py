"""Invariant structures: a sequence of distributions, described by the divergences among them.

The transformer and the classifiers are in `dualflat.structures.estimators`, which needs
scikit-learn.
"""

from dualflat.structures.audio import FEATURES, cepstra, read_cepstra
from dualflat.structures.corpus import Corpus, read_corpus, synthetic_corpus
from dualflat.structures.edges import Structure, structure
from dualflat.structures.experiment import Experiment, run_experiment
from dualflat.structures.hmm import HMM, train_hmm
from dualflat.structures.sequences import sequence_structure

__all__ = [
    "FEATURES",
    "HMM",
    "Corpus",
    "Experiment",
    "Structure",
    "cepstra",
    "read_cepstra",
    "read_corpus",
    "run_experiment",
    "sequence_structure",
    "structure",
    "synthetic_corpus",
    "train_hmm",
]
