"""Keep a long-running process from holding on to memory that it has freed."""

import ctypes
import os
import sys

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
