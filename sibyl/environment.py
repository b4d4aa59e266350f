"""Settings that are checked once at start-up."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from sibyl.home import private_file

# The value of psycopg.IsolationLevel.READ_COMMITTED, without importing psycopg.
READ_COMMITTED = 2
# Each process's connections to PostgreSQL. The times are in seconds, and are short so that the pool
# recovers soon after an outage.
POOL = {"min_size": 1, "max_size": 24, "timeout": 5, "max_idle": 10, "reconnect_timeout": 3}
VENUE_URL_PREFIX = "SIBYL_VENUE_URL_"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origin_setting(name: str) -> str:
    """The variable's `scheme://host:port`, or "" if it is not set."""
    value = os.environ.get(name, "").strip().rstrip("/")
    if not value:
        return ""
    url = urlsplit(value)
    has_more = url.path or url.query or url.fragment or url.username
    if url.scheme not in ("http", "https") or not url.hostname or has_more:
        raise ImproperlyConfigured(f"{name} must look like https://host or https://host:port.")
    if url.scheme == "http" and not is_loopback(url.hostname):
        raise ImproperlyConfigured(f"{name} must use https: plain HTTP is for loopback only.")
    return f"{url.scheme}://{url.netloc}"


def count_setting(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not (value.isdecimal() and len(value) < 10 and int(value) > 0):
        raise ImproperlyConfigured(f"{name} must be a whole number above zero, such as {default}.")
    return int(value)


def switch_setting(name: str, *, default: bool) -> bool:
    words = {"": default} | dict.fromkeys(["true", "on", "yes", "1"], True)
    words |= dict.fromkeys(["false", "off", "no", "0"], False)
    if (value := os.environ.get(name, "").strip().lower()) not in words:
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return words[value]


def venue_urls() -> dict[str, str]:
    """Return the origins that SIBYL_VENUE_URL_* variables override, by venue id."""
    return {
        name.removeprefix(VENUE_URL_PREFIX).lower().replace("_", "-"): origin_setting(name)
        for name in os.environ
        if name.startswith(VENUE_URL_PREFIX)
    }


def database_setting(home: Path) -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL", "").strip()
    if not url:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": private_file(home / "sibyl.sqlite3"),
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                # IMMEDIATE makes every transaction hold the write lock from its first read.
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
                "timeout": 20,
            },
        }
    if urlsplit(url).scheme not in ("postgres", "postgresql"):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql://, or be left unset.")
    database: dict[str, Any] = environ.Env.db_url_config(url)
    # The write lock counts on each statement seeing what was committed before it.
    options = {
        "connect_timeout": 5,
        # A statement that runs often on a connection is then prepared, and not planned each time.
        "server_side_binding": True,
        "prepare_threshold": 2,
        "pool": POOL,
        **database.get("OPTIONS", {}),
        "isolation_level": READ_COMMITTED,
    }
    return database | {"CONN_MAX_AGE": 0, "OPTIONS": options}


def keys_setting(name: str) -> list[str]:
    """The variable's Fernet keys, which commas or spaces separate."""
    keys = os.environ.get(name, "").replace(",", " ").split()
    for number, key in enumerate(keys, 1):
        if not re.fullmatch(r"[A-Za-z0-9_+/-]{43}=", key):
            advice = "Make one with: openssl rand -base64 32"
            raise ImproperlyConfigured(f"Key {number} in {name} is not a key. {advice}")
    return keys
