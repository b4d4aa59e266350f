from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger

from django.db import connection


@contextmanager
def as_job(logger: Logger, name: str) -> Iterator[None]:
    """Log a background job's failure and close its connection; a pool thread would do neither."""
    try:
        yield
    except Exception:
        logger.exception("%s failed", name)
    finally:
        connection.close()
