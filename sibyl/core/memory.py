"""Keep a long-running process from holding on to memory that it has freed."""

import ctypes
import gc
import os
import sys
from functools import cache
from importlib import import_module
from types import ModuleType

# From glibc's malloc.h.
M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads allocate from one malloc arena. Call it before any thread starts.

    By default glibc spreads threads over eight arenas for each core. Each arena keeps the most that
    its threads ever needed, such as a query's SQLite pages, and no other can reuse that. Python
    runs one thread at a time, so it gains little from having several.
    """
    if sys.platform != "linux" or "MALLOC_ARENA_MAX" in os.environ:
        return
    # Other C libraries may not have it.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def collect_garbage_little_and_often() -> None:
    """Call it once a server's process has loaded. What it has loaded is never scanned again.

    A scan of all that would stall orders for a tenth of a second or more. Without it, a full
    collection is quick enough to come every few minutes, and free what dropped streams leave.
    """
    gc.freeze()
    # By default the first runs several times in each request, whose objects are still in use.
    gc.set_threshold(10_000, 1, 1)


@cache
def import_for_good(name: str) -> ModuleType:
    """Import a large library late, and exempt it from garbage collection like the rest.

    That also exempts the few objects that are in use just then. Any in a cycle are never freed.
    """
    module = import_module(name)
    gc.freeze()
    return module
