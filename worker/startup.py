"""Keeps a process's start short."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Libraries import these if they are installed, for features that we do not use: structlog the first two, httpx its own
# command line, and botocore the last.
_OPTIONAL = ("rich", "twisted", "httpx._main", "urllib3.contrib.pyopenssl")


@contextmanager
def loading() -> Iterator[None]:
    """For a block that imports much, and none of a user's code. It runs without optional modules or the collector."""
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        # Or else the next collection would go over all of it.
        gc.freeze()
        if was_collecting:
            gc.enable()
