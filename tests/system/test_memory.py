"""What a real server does with its memory."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

# glibc maps 64 MiB for each arena but the first, at a multiple of that size.
ARENA_BYTES = 64 * 2**20
# The part of it that is in use, and then the part that is only reserved.
ANONYMOUS_PAIR = r"^(\w+)-(\w+) rw-p 0+ 00:00 0 *\n\2-(\w+) ---p "

DROP_AN_OLD_CLIENT = """
import gc, weakref
from sibyl.core.memory import collect_garbage_little_and_often, import_for_good

collect_garbage_little_and_often()
client = import_for_good("ccxt.pro").binance()
client.on_error = client.close
gc.collect()
scanned, is_there = len(gc.get_objects()), weakref.ref(client)
del client
assert is_there()
kept = [[] for _ in range(100_000)]
print(scanned, bool(is_there()))
"""


def extra_arenas(pid):
    """It misses one that the kernel has merged with a neighbouring mapping."""
    pairs = re.findall(ANONYMOUS_PAIR, Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    spans = [(int(start, 16), int(end, 16)) for start, _, end in pairs]
    return sum(start % ARENA_BYTES == 0 and end - start == ARENA_BYTES for start, end in spans)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has these arenas.")
@pytest.mark.parametrize("setting", [None, "16"])
def test_each_process_has_one_heap_unless_the_operator_asks_for_more(install, setting):
    install.env.pop("MALLOC_ARENA_MAX", None)
    install.env |= {"MALLOC_ARENA_MAX": setting} if setting else {}
    install.add_owner()

    install.start().desk().place()

    assert any(map(extra_arenas, install.process_ids())) == bool(setting)


def test_a_dropped_client_is_soon_freed_by_a_scan_that_leaves_ccxt_out():
    command = [sys.executable, "-c", DROP_AN_OLD_CLIENT]
    scanned, is_there = subprocess.check_output(command, text=True).split()

    assert int(scanned) < 20_000
    assert is_there == "False"
