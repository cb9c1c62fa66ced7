"""Keep what SymPy has derived on disk, so that later runs need not spend 0.3 s importing it."""

from __future__ import annotations

import functools
import io
import os
import pickle
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# A call overwrites whatever had its file before, so the folder never needs cleaning.
_FILES = 1 << 14
_MOST_BYTES = 1 << 16


def remembered(derive: F) -> F:
    """Store a pure function's results where the compiled kernels are, if that is writable.

    The results must be plain data. Calls on a user's own space are never stored, since the code
    behind it may change unseen.
    """

    @functools.wraps(derive)
    def recall(*arguments: Any) -> Any:
        try:
            call = _Key.of((derive.__module__, derive.__qualname__, arguments))
        except pickle.PicklingError:
            return derive(*arguments)
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__", "dualflat")
        path, heading = folder / f"{zlib.crc32(call) % _FILES:04x}", _edition() + call
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            if (stored := path.read_bytes()).startswith(heading):
                return pickle.loads(stored[len(heading) :])
        result = derive(*arguments)
        _store(path, heading + pickle.dumps(result))
        return result

    return cast(F, recall)


class _Key(pickle.Pickler):
    """Pickles only plain data and the package's own classes."""

    @classmethod
    def of(cls, value: Any) -> bytes:
        pickler = cls(stream := io.BytesIO())
        pickler.fast = True  # Equal values then give equal bytes.
        pickler.dump(value)
        return stream.getvalue()

    def reducer_override(self, value: Any) -> Any:
        home = (value if isinstance(value, type) else type(value)).__module__
        if not home.startswith("dualflat."):
            raise pickle.PicklingError(home)
        return NotImplemented


@functools.cache
def _edition() -> bytes:
    """Changes with any source file of the package."""
    marks = sorted((x.st_mtime_ns, x.st_size) for x in map(os.stat, _PACKAGE.rglob("*.py")))
    return b"%08x" % zlib.crc32(pickle.dumps(marks))


def _store(path: Path, content: bytes) -> None:
    if len(content) <= _MOST_BYTES:
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
