from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger

from django.db import connection


@contextmanager
def as_job(logger: Logger, name: str) -> Iterator[None]:
    """For a pool's thread, which would swallow a failure and keep its connection open."""
    try:
        yield
    except Exception:
        logger.exception("%s failed", name)
    finally:
        connection.close()
