"""Structures: the HMM, edges, cepstra, the classifiers and the experiment."""

import logging
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import Seconds, Unavailable, job


def walk(frames, features=13, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(frames, features)).cumsum(axis=0) + rng.normal(size=(frames, features))


def compile_training():
    """Small jobs never compile, so give the kernel a large one first."""
    from dualflat.structures import train_hmm

    train_hmm(walk(10_000))


def fit_hmmlearn(x, implementation, states=25, steps=10):
    """The same chain, start and prior. Only, its paths need not end in the last state."""
    from hmmlearn.hmm import GaussianHMM

    chain, prior = np.eye(states) + np.eye(states, k=1), 0.1 * x.var(axis=0)
    model = GaussianHMM(
        states,
        transmat_prior=1 + chain,
        means_prior=x.mean(axis=0),
        means_weight=0.1,
        covars_prior=prior,
        covars_weight=1.1,
        n_iter=steps,
        tol=-np.inf,
        params="tmc",
        init_params="",
        implementation=implementation,
    )
    cuts = np.arange(states) * len(x) // states
    sizes = np.diff(cuts, append=len(x))[:, None]
    model.startprob_, model.transmat_ = np.eye(states)[0], chain / chain.sum(1, keepdims=True)
    model.means_ = np.add.reduceat(x, cuts) / sizes
    model.covars_ = (np.add.reduceat(x * x, cuts) + prior) / sizes - model.means_**2
    return model.fit(x)


@job("train_hmm on 10 utterances: frames, 25 states, 10 steps", (30, 100, 1_000), target=10, at=100)
def training(frames):
    from dualflat.structures import train_hmm

    if not find_spec("hmmlearn"):
        raise Unavailable("pip install hmmlearn")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    compile_training()
    utterances = [walk(frames, seed=seed) for seed in range(10)]
    return {
        "dualflat": lambda: [train_hmm(x) for x in utterances],
        "hmmlearn, scaling": lambda: [fit_hmmlearn(x, "scaling") for x in utterances],
        "hmmlearn, default": lambda: [fit_hmmlearn(x, "log") for x in utterances],
    }


@job("structure: normals", (25, 200, 2_000))
def structure_of_normals(states):
    from dualflat.spaces import Normal
    from dualflat.structures import structure

    rng = np.random.default_rng(0)
    mu, sigma = rng.normal(size=states), rng.lognormal(size=states)
    points = Normal()(mu=mu, sigma=sigma)

    def plain():
        total = sigma[:, None] ** 2 + sigma**2
        spread = np.log(total / (2 * sigma[:, None] * sigma)) / 2
        return ((mu[:, None] - mu) ** 2 / (4 * total) + spread)[np.triu_indices(states, 1)]

    return {"dualflat": lambda: structure(points).edges, "NumPy, which cancels": plain}


@job("sequence_structure: frames", (30, 100, 1_000))
def structure_of_frames(frames):
    from dualflat.structures import sequence_structure

    compile_training()
    x = walk(frames)
    return {"dualflat": lambda: sequence_structure(x).edges}


@job("read_cepstra: seconds of 44.1 kHz stereo", (1, 10, 100))
def reading(seconds):
    import soundfile

    from dualflat.structures import read_cepstra

    folder = tempfile.TemporaryDirectory()
    noise = np.random.default_rng(0).uniform(-1, 1, (44_100 * seconds, 2))
    soundfile.write(Path(folder.name, "noise.wav"), noise, 44_100)
    return {"dualflat": lambda: read_cepstra(Path(folder.name, "noise.wav"))}


@job("cepstra: seconds at 16 kHz", (1, 10, 100))
def analysing(seconds):
    from dualflat.structures import cepstra

    noise = np.random.default_rng(0).uniform(-1, 1, 16_000 * seconds)
    return {"dualflat": lambda: cepstra(noise, 16_000)}


@job("read_corpus: files of half a second", (10, 100, 1_000))
def reading_a_folder(files):
    import soundfile

    from dualflat.structures import read_corpus

    folder = tempfile.TemporaryDirectory()
    for take, noise in enumerate(np.random.default_rng(0).uniform(-1, 1, (files, 4_000))):
        soundfile.write(Path(folder.name, f"noise_nobody_{take}.wav"), noise, 8_000)
    return {"dualflat": lambda: read_corpus(folder.name)}


@job("synthesis to structures: utterances", (120, 960, 9_600))
def whole_corpus(utterances):
    from dualflat.structures import synthetic_corpus
    from dualflat.structures.estimators import StructureTransformer

    takes = 5 if utterances == 9_600 else 1

    def run():
        corpus = synthetic_corpus(speakers=utterances // (120 * takes), takes=takes)
        StructureTransformer().transform(corpus.frames)
        return "the target is 120 s and 2,000 MB" if takes == 5 else None

    return {"dualflat": run}


@job("RandomDiscriminants.fit: utterances of 3,900 edges", (240, 480, 4_800))
def discriminants(utterances):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    from dualflat.structures.estimators import RandomDiscriminants

    x, y = np.random.default_rng(0).random((utterances, 3_900)), np.arange(utterances) % 120

    def one_of_twenty():
        start = time.perf_counter()
        LinearDiscriminantAnalysis("lsqr", shrinkage=0.1).fit(x[:, :700], y)
        return Seconds(20 * (time.perf_counter() - start))

    return {
        "dualflat": lambda: RandomDiscriminants().fit(x, y),
        "scikit-learn's LDA, one subset × 20": one_of_twenty,
    }


@job("run_experiment without curves: vowels", (3, 4, 5))
def experiment(vowels):
    from dualflat.structures import run_experiment, synthetic_corpus

    corpus = synthetic_corpus(vowels="aeiou"[:vowels], speakers=4, takes=2)
    return {"dualflat": lambda: run_experiment(corpus, repeats=0)}
