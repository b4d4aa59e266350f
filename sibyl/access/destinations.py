"""Where a webhook may point: a public address over HTTPS, or a host in SIBYL_WEBHOOK_HOSTS."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from django.conf import settings

from sibyl.core.errors import Invalid

# IPv6 addresses outside this range include those that only wrap an IPv4 one.
GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")


def check_url(url: str) -> None:
    """What can be told without looking the host up. Each delivery also checks its addresses."""
    try:
        parts = urlsplit(url)
        host, _ = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not (host and re.fullmatch(r"https?://[!-~]+", url, re.IGNORECASE)) or "@" in parts.netloc:
        detail = "Give a URL such as https://host/path, in ASCII, with no spaces and no user name."
        raise Invalid("invalid_input", detail, field="url")
    with suppress(ValueError):
        check_address(host, "127.0.0.1" if host == "localhost" else host)
    if parts.scheme != "https" and not _is_listed(host):
        detail = "Use https. Plain HTTP is only for the hosts in SIBYL_WEBHOOK_HOSTS."
        raise Invalid("invalid_input", detail, field="url")


def check_address(host: str, address: str) -> None:
    if not (_is_listed(host) or _is_public(ip_address(address))):
        detail = f"{host} has a private or local address, and SIBYL_WEBHOOK_HOSTS does not list it."
        raise Invalid("private_address", detail, field="url")


def _is_listed(host: str) -> bool:
    return host.lower() in settings.SIBYL_WEBHOOK_HOSTS


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(int(address) % 2**32) if address in NAT64 else address.sixtofour
        if wrapped:
            return _is_public(wrapped)
        if address not in GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast
