"""Progress bars and notices, shown on standard error only when a person is watching."""

from __future__ import annotations

import functools
import sys
from typing import Any


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def progress(description: str, total: float | None = None, **options: Any) -> Any:
    """A tqdm bar that appears once the work has lasted a second, and then clears itself."""
    from tqdm import tqdm

    return tqdm(
        desc=description, total=total, delay=1, leave=False, disable=not _watched(), **options
    )


@functools.cache
def notify(message: str) -> None:
    """Tell a watching user something, once a process."""
    if _watched():
        print(message, file=sys.stderr, flush=True)
