"""Ordered parallel maps over short tasks that release the GIL."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

from dualflat.runtime.errors import whole_number

T = TypeVar("T")
R = TypeVar("R")

_VARIABLE = "DUALFLAT_THREADS"
_alone = ContextVar("alone", default=False)


def set_threads(count: int | None) -> None:
    """Cap the threads that dualflat starts. Results do not depend on their number.

    The cap is kept in the environment variable ``DUALFLAT_THREADS``, so child processes inherit it.

    Parameters
    ----------
    count : int or None
        The cap, or None for one thread a core.

    Examples
    --------
    >>> dualflat.set_threads(1)
    >>> dualflat.set_threads(None)
    """
    if count is None:
        os.environ.pop(_VARIABLE, None)
    else:
        os.environ[_VARIABLE] = str(whole_number(count, "count"))


def thread_count() -> int:
    """How many threads a job may use."""
    if cap := os.environ.get(_VARIABLE):
        return whole_number(int(cap) if cap.isdecimal() else cap, _VARIABLE)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def alone() -> Iterator[None]:
    """Keep `parallel_map` on this thread, which holds a lock that its tasks may want."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def blocks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, with a bounded number of tasks under way.

    Ctrl-C waits only for the running tasks. Each call has its own pool, which keeps it safe under
    ``fork`` and under the caller's own threads.
    """
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2 or (threads := thread_count()) == 1 or _alone.get():
        yield from map(function, chain(head, items))
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from ordered_map(pool, function, chain(head, items), 8 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def ordered_map(
    executor: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """`Executor.map`, which would submit every task at once, with at most `ahead` under way."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def parallel_for(function: Callable[[T], object], items: Iterable[T]) -> None:
    """Run ``function(item)`` for its effect on every item."""
    deque(parallel_map(function, items), maxlen=0)


def interruptible(function: Callable[[], R]) -> R:
    """Wait for a long library call that releases the GIL, so that Ctrl-C need not.

    An interrupted call runs on unseen until it ends, or the process does.
    """
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()
