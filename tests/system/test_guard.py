import subprocess
import sys

import pytest

from tests.support.guard.sitecustomize import LeftLoopback

# These raise the interpreter's audit events by hand, so no socket is ever opened.
LEAVING = [
    ("socket.connect", None, ("192.0.2.1", 443)),
    ("socket.getaddrinfo", "venue.invalid", 443),
]


@pytest.mark.parametrize("event", LEAVING)
def test_the_suite_cannot_reach_past_loopback(event):
    with pytest.raises(LeftLoopback):
        sys.audit(*event)


def test_processes_that_tests_start_cannot_either(install):
    code = f"import sys; sys.audit(*{LEAVING[0]!r})"
    done = subprocess.run([sys.executable, "-c", code], env=install.env, capture_output=True)
    assert b"Tests may only reach loopback" in done.stderr
