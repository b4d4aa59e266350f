"""A request for each URL that can be read, taken from the tests' list of all URLs."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import requests

from benchmarks.load import Request
from benchmarks.sites import Site
from tests.access.url_rules import RULES

READS = [rule.removeprefix("GET ") for rule in RULES if rule.startswith("GET ")]
# These never end, or are the same at any size.
LEFT_OUT = re.compile(r"live/|events/stream|welcome/|security/enrol/|admin/.*(delete|act/<name>)/")
# These write out all that they cover, so they are as slow as that is large.
EXPORTS = re.compile(r"\.csv|statement/entries/")
HERE, LIVE = "?account=main&symbol=BTC/USDT", "?tab=crypto:live"
TODAY = datetime.now(UTC).date()
QUERIES = {
    **dict.fromkeys(["", "market/", "chart/", "book/", "recent/", "limits/"], HERE),
    **dict.fromkeys(["desk/", "portfolio/", "statement/", "statement/statement.csv"], LIVE),
    "statement/entries/<layout>/": LIVE,
    "api/v1/accounts/<connection_id>/quote": "?symbol=BTC/USDT",
    "api/v1/risk/status": "?connection_id=main",
    "api/v1/statements": f"?from={TODAY.replace(day=1)}&to={TODAY}",
}
SEARCHES = [
    "?account=main&symbol=c7",
    "orders/?q=51b1-00",
    "orders/?q=btcusdt",
    "orders/?q=c7",
    "admin/orders/order/?q=51b1-00",
    "admin/orders/order/?q=<order_id>",
]


class Routes:
    def __init__(self, site: Site) -> None:
        self.site, self.admin_ids = site, site.call("busy_desk", "admin_ids")
        trader = site.trader.on("main")
        plan = trader.plan("iceberg", limit_price="40000", visible_quantity="0.005")
        self.values = {
            "order_id": trader.place(price="40000")["id"],
            "plan_id": plan["id"],
            "kill_id": trader.post("/kills/preview")["id"],
            "account_id": "main",
            "connection_id": "main",
            "app_label": "orders",
            "layout": "koinly",
        }

    def requests_for(self, route: str) -> Iterator[tuple[str, Request]]:
        """For the trader and for the officer, if the page opens for them."""
        table = re.match(r"admin/(\w+/\w+)/", route)
        values = self.values | {"object_id": table and self.admin_ids.get(table[1])}
        path = re.sub(r"<(\w+)>", lambda name: values.get(name[1]) or "none", route)
        path = f"/{path}{QUERIES.get(route, '')}"
        site = self.site
        for who, cookie, desk in (
            ("a trader", site.cookie, site.trader),
            ("an officer", site.officers_cookie, site.officer),
        ):
            headers = {"Cookie": cookie, "Authorization": f"Bearer {desk.token}"}
            options = {"headers": headers, "allow_redirects": False, "stream": True}
            with requests.get(site.url + path, timeout=600, **options) as reply:
                assert reply.status_code < 500, (path, reply.status_code)
            if reply.status_code == 200:
                yield who, Request(path, headers, None, "")


def export_routes() -> list[str]:
    return list(filter(EXPORTS.search, READS))


def readable_routes() -> list[str]:
    # Reviews expire, so they are read first.
    routes = sorted(READS, key=lambda route: not re.search("<(plan|kill)_id>", route))
    return [
        route
        for route in routes + SEARCHES
        if not (LEFT_OUT.search(route) or EXPORTS.search(route))
    ]
