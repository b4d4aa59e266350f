import logging
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from django.db import connection

P = ParamSpec("P")


def as_job(work: Callable[P, None]) -> Callable[P, None]:
    """For a pool's thread, which would swallow a failure and keep its connection open."""

    @wraps(work)
    def job(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            work(*args, **kwargs)
        except Exception:
            logging.getLogger(work.__module__).exception("%s failed", work.__name__)
        finally:
            connection.close()

    return job
