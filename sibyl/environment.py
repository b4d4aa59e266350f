"""Settings that are addresses, checked once at start-up."""

import os
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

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


def venue_urls() -> dict[str, str]:
    """Replacement origins by venue id."""
    return {
        name.removeprefix(VENUE_URL_PREFIX).lower().replace("_", "-"): origin_setting(name)
        for name in os.environ
        if name.startswith(VENUE_URL_PREFIX)
    }
