"""Define a timed job, and measure it beside its peers."""

import gc
import importlib
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    name: str
    sizes: tuple
    setup: Callable
    target: float | None
    at: object

    @property
    def area(self):
        return self.setup.__module__


class Unavailable(Exception):
    """Raised by a job's setup when a peer or a data file is missing."""


class Seconds(float):
    """Returned by a contender that times itself: an outside program, or one scaled to a rate."""


JOBS: list[Job] = []


def job(name, sizes, *, target=None, at=None):
    """Register ``setup(size) -> {"dualflat": callable, peer: callable, ...}``.

    `sizes` are a classroom size, a usual size and ten times that. `target` is the wanted ratio of
    the first peer's time to ours, at the size `at`. A contender that returns a string has it shown
    as a remark. A job that needs real data reads the folder in ``DUALFLAT_DATA``.
    """

    def register(setup):
        JOBS.append(Job(name, tuple(sizes), setup, target, at))
        return setup

    return register


def peer(module):
    """Import a peer, or skip the job that needs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Unavailable(f"{module} is not installed") from None


def timed(run):
    gc.collect()
    start = time.perf_counter()
    result = run()
    seconds = float(result) if isinstance(result, Seconds) else time.perf_counter() - start
    return seconds, result if isinstance(result, str) else None


def best(run, budget=0.5):
    """The first call's time, and the best of the calls that fit in `budget` seconds after it."""
    first, remark = timed(run)
    times, deadline = [], time.perf_counter() + budget
    while first < 10 and len(times) < 7 and (not times or time.perf_counter() < deadline):
        times.append(timed(run)[0])
    return first, min([first, *times]), remark


def peak(who):
    return resource.getrusage(who).ru_maxrss / 1024


def measure(job, size):
    """Time one job at one size. Run it in a process of its own, so the peak memory is its own."""
    gc.freeze()
    row = {"job": job.name, "size": size}
    try:
        contenders = job.setup(size)
    except Unavailable as reason:
        return row | {"remark": f"skipped: {reason}"}
    before = peak(resource.RUSAGE_CHILDREN)
    row["first"], row["seconds"], row["remark"] = best(contenders.pop("dualflat"))
    # A command's memory is that of the process it starts.
    child = peak(resource.RUSAGE_CHILDREN)
    row["megabytes"] = max(peak(resource.RUSAGE_SELF), child if child > before else 0)
    row["peers"] = {name: best(run)[1] for name, run in contenders.items()}
    row["target"] = job.target if job.at in (None, size) else None
    return row
