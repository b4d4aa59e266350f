"""A pytest plugin that makes the tests about a fifth faster.

CPython keeps frames in blocks of 16 KB, which it maps and unmaps whenever a call crosses the end of
one. Under pytest and Django that happens thousands of times in a test. Above one large frame, all
the others share its block.
"""

import sys

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    plugins = session.config.pluginmanager
    the_others = plugins.subset_hook_caller("pytest_runtestloop", [sys.modules[__name__]])
    return the_others(session=session)


pytest_runtestloop.__code__ = pytest_runtestloop.__code__.replace(co_stacksize=33_000)
