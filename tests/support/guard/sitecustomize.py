"""Stops a process from reaching any host but loopback.

The test process imports this. Processes that tests start find it on PYTHONPATH.
"""

import ipaddress
import sys


class LeftLoopback(BaseException):
    """Not an Exception, so that no error handling under test can swallow it."""


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in (None, "", "localhost")
    return address.is_loopback or address.is_unspecified


def guard(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    if not is_loopback(host):
        raise LeftLoopback(f"Tests may only reach loopback, not {host}.")


sys.addaudithook(guard)
