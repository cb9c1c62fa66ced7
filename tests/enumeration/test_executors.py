import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import dualflat
from tests.enumeration.test_partitions import GRID, normals


def test_an_executor_gives_the_same_list():
    with ThreadPoolExecutor(3) as executor:
        found = dualflat.partitions(normals(36), 3, executor=executor).labels()
    assert np.array_equal(found, dualflat.partitions(normals(36), 3).labels())


def test_other_processes_settle_irrational_ties_and_verify_generators():
    jobs = [(dualflat.Poisson(2).points(GRID + 1), 3, "both"), (normals(7), 4, None)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        for job in jobs:
            assert (
                dualflat.partitions(*job, executor=executor).count()
                == dualflat.partitions(*job).count()
            )


def test_a_dask_cluster_gives_the_same_count_when_a_worker_dies():
    distributed = pytest.importorskip("distributed")
    points = normals(56)
    expected = dualflat.partitions(points, 3).count()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        executor, victim, tasks = client.get_executor(pure=False), cluster.workers[0], []
        process = victim.process.process._process

        class Saboteur:
            def submit(self, *task):
                tasks.append(executor.submit(*task))
                if len(tasks) == 6:
                    distributed.wait(client.submit(int, workers=[victim.worker_address]))
                    process.kill()
                return tasks[-1]

        assert dualflat.partitions(points, 3, executor=Saboteur()).count() == expected
        assert len(tasks) > 6
        assert not process.is_alive()
