import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import dualflat
from dualflat.clustering.estimators import BregmanKMeans, OptimalClustering


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator", [BregmanKMeans(), OptimalClustering(time_limit=0.1)], ids=repr
)
def test_scikit_learn_accepts_the_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("estimator", [BregmanKMeans, OptimalClustering])
def test_rows_are_the_parameters_of_the_space(estimator):
    normal, rows = dualflat.Normal(), np.random.default_rng(0).uniform(0.5, 4, (30, 2))
    model = clone(estimator(2, space=normal, kind="primal")).fit(rows)
    expected = dualflat.optimal_clustering(normal.points(rows), 2, kind="primal")
    assert model.labels_.tolist() == model.predict(rows).tolist() == expected.labels.tolist()
    assert model.cost_ == pytest.approx(expected.cost) == -model.score(rows)


def test_a_fit_without_a_proof_warns():
    with pytest.warns(ConvergenceWarning, match="not proved optimal"):
        OptimalClustering(time_limit=0).fit(np.random.default_rng(0).random((40, 10)))


def test_clustering_works_without_scikit_learn_and_the_extra_is_named():
    script = (
        "import sys; sys.modules['sklearn'] = None; import dualflat\n"
        "print(dualflat.kmeans(dualflat.Poisson()([1, 2, 9]), 2).labels)\n"
        "import dualflat.clustering.estimators"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[0 0 1]\n"
    assert "'sklearn' extra" in run.stderr
