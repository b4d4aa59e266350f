"""Sibyl's own settings, on a throwaway data folder and with nothing from the shell."""

import atexit
import os
import shutil
import tempfile

from tests.support.services import MEMORY, Postgres

for name in [*os.environ]:
    if name.startswith("SIBYL_") or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]
# `make test-postgres` runs the tests on a server of its own, which a fixture starts.
POSTGRES = Postgres() if os.environ.get("TEST_ON_POSTGRES") else None
if POSTGRES:
    os.environ["DATABASE_URL"] = POSTGRES.url("sibyl")
os.environ["SIBYL_HOME"] = tempfile.mkdtemp(prefix="sibyl-test-", dir=MEMORY)
atexit.register(shutil.rmtree, os.environ["SIBYL_HOME"], ignore_errors=True)

from sibyl.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would index the static files anew.
WHITENOISE_AUTOREFRESH = True
