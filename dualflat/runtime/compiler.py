"""Kernels: plain Python functions that Numba compiles only when a job is worth the wait."""

from __future__ import annotations

import functools
import hashlib
import sys
import threading
import types
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from dualflat.runtime.progress import notify

F = TypeVar("F", bound=Callable[..., Any])

# Compiling takes seconds, loading Numba a fraction of one, and a further cached kernel far less.
WORTH_COMPILING = 2.0
WORTH_LOADING = 0.3
WORTH_LOADING_ANOTHER = 0.02
LONG_LOOP = 20.0

# fastmath would break the error bounds that exact predicates rest on. No C code calls a kernel.
_OPTIONS: dict[str, Any] = {"fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_lock = threading.RLock()
_unregistered: list[Callable[[], Any]] = []
_dispatchers: dict[Callable[..., Any], Any] = {}
_on_disk: set[Callable[..., Any]] = set()
_interpreted: dict[Callable[..., Any], float] = defaultdict(float)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Mark a function as compilable and callable from other kernels.

    The function stays plain Python, and Numba is not imported. `options` go to Numba:
    ``forceinline=True``, or ``_nrt=False`` to drop reference counting from a function that
    allocates nothing.
    """
    if function is None:
        return functools.partial(kernel, **options)
    function.numba_options = {**_OPTIONS, **options}

    def register() -> None:
        from numba.extending import register_jitable

        register_jitable(**function.numba_options)(function)

    before_compiling(register)
    return function


def before_compiling(register: Callable[[], Any]) -> None:
    """Put off a registration with Numba until something needs the compiler."""
    _unregistered.append(register)


def compiled(function: F) -> F:
    """The compiled form of a kernel. It releases the GIL, and is cached on disk if possible."""
    if not _is_ready(function):
        notify("Compiling for a large job. This takes a few seconds, once.")
    return cast(F, _dispatchers[function])


def choose(function: F, seconds: float) -> F:
    """A kernel itself or its compiled form, whichever should finish first.

    `seconds` estimates how long the whole job takes uncompiled. A small job never waits for the
    compiler by itself. Many of them add up to loading a kernel that was compiled earlier, and a
    long loop of them counts as a large job.
    """
    _interpreted[function] += seconds
    if seconds >= WORTH_COMPILING or _interpreted[function] >= LONG_LOOP:
        return compiled(function)
    loading = WORTH_LOADING_ANOTHER if _dispatchers else WORTH_LOADING
    if (function in _dispatchers or _interpreted[function] >= loading) and _is_ready(function):
        return cast(F, _dispatchers[function])
    return function


def _is_ready(function: Any) -> bool:
    """Make a kernel's dispatcher, and say whether it can run without compiling."""
    with _lock:
        if function not in _dispatchers:
            made = _dispatchers[function] = _dispatcher(function)
            folder = made.stats.cache_path
            if folder is not None and any(Path(folder).glob(f"*.{made.__qualname__}-*.nbi")):
                _on_disk.add(function)
        return function in _on_disk or bool(_dispatchers[function].signatures)


def _dispatcher(function: Any) -> Any:
    import numba

    while _unregistered:
        _unregistered.pop()()
    # Numba's cache misses a change to a callee in another file. It files a kernel under its
    # qualified name, so a digest of those files in the name retires stale entries.
    twin = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__
    )
    twin.__qualname__ = f"{function.__name__}_{_digest(function)}"
    options = getattr(function, "numba_options", _OPTIONS)
    try:
        return numba.njit(nogil=True, cache=True, **options)(twin)
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(nogil=True, **options)(twin)


def _digest(function: Any) -> str:
    seen, stack = set(), [function]
    while stack:
        current = stack.pop()
        if isinstance(current, types.FunctionType) and current not in seen:
            seen.add(current)
            stack.extend(current.__globals__.get(name) for name in current.__code__.co_names)
    files = sorted({sys.modules[callee.__module__].__file__ or "" for callee in seen})
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()[:12]
