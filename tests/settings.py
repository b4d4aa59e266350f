"""Sibyl's own settings, on a throwaway data folder and with nothing from the shell."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("SIBYL_")]:
    del os.environ[name]
os.environ["SIBYL_HOME"] = tempfile.mkdtemp(prefix="sibyl-test-")
atexit.register(shutil.rmtree, os.environ["SIBYL_HOME"], ignore_errors=True)

from sibyl.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would index the static files anew.
WHITENOISE_AUTOREFRESH = True
