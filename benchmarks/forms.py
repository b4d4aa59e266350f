"""A desk's day in the browser, with the time of each form's post by its route."""

import re
import time
from collections import defaultdict
from html import unescape
from urllib.parse import urlsplit

import requests

from benchmarks.sites import Site
from benchmarks.writes import next_price, route_of
from tests.support.desk import eventually

HERE = "?account=main&symbol=BTC/USDT"


class Person:
    def __init__(self, site: Site, cookie: str, times: dict[str, list[float]]) -> None:
        self.url, self.times, self.session = site.url, times, requests.Session()
        self.session.cookies.set(*cookie.split("="))

    def open(self, path: str) -> str:
        reply = self.session.get(self.url + path, timeout=60)
        reply.raise_for_status()
        return reply.text

    def post(self, path: str, **fields: str) -> str:
        """Return the path that the form leads to."""
        # Each page has a token of its own. Without a new one, this would count as a double click.
        token = _first(r'name="csrfmiddlewaretoken" value="(\w+)"', self.open("/security/"))
        fields["csrfmiddlewaretoken"] = token
        started = time.perf_counter()
        reply = self.session.post(self.url + path, fields, allow_redirects=False, timeout=60)
        self.times[route_of(f"POST {urlsplit(path).path}")].append(time.perf_counter() - started)
        assert reply.status_code == 302, (path, reply.status_code, reply.text)
        leads_to = reply.headers["Location"]
        # A refusal can redirect too.
        assert 'class="notice error"' not in self.open(leads_to), path
        return leads_to

    def confirm(self, review: str) -> str:
        phrase = _first(r'<code class="phrase">(.*?)</code>', self.open(review))
        return self.post(review, confirmation=unescape(phrase))

    def review(self, order_type: str = "limit", symbol: str = "BTC/USDT", **more: str) -> str:
        terms = {"symbol": symbol, "side": "buy", "quantity": "0.01", "limit_price": next_price()}
        return self.post(f"/{HERE}", order_type=order_type, **terms, **more)


class DayInTheBrowser:
    def __init__(self, site: Site) -> None:
        self.site, self.times = site, defaultdict[str, list[float]](list)
        self.trader = Person(site, site.cookie, self.times)
        self.officer = Person(site, site.officers_cookie, self.times)

    def run(self) -> None:
        self.trade()
        self.plan()
        self.approve()
        self.kill()
        self.freeze()

    def trade(self) -> None:
        trader = self.trader
        order = trader.confirm(trader.review())
        for action in ("refresh", "reconcile"):
            trader.post(f"{order}{action}/")
        self.officer.post(f"{order}tracking/", enabled="true")
        trader.post(f"{order}change/", quantity="0.01", limit_price=next_price())
        trader.confirm(trader.post(f"{order}cancel/"))
        trader.post(f"/favourite/{HERE}", add="yes")
        trader.post("/close/?account=demo&symbol=BTC/USDT")

    def plan(self) -> None:
        plan = self._start_an_iceberg()
        self.trader.post(f"{plan}pause/", pause="yes")
        self.trader.confirm(self.trader.post(f"{plan}cancel/"))

    def approve(self) -> None:
        api, trader = self.site.officer, self.trader
        limit = api.limit("crypto", trader="trader", symbol="BTC/USDT", approval_above="1")
        for waiting in (trader.confirm(trader.review()), self._start_an_iceberg()):
            self.officer.post(f"{waiting}approval/", approve="yes", note="Seen")
        api.ok("DELETE", f"/risk/limits/{limit['id']}")

    def kill(self) -> None:
        """Of one market on one account, so that the other open orders stay."""
        trader, scope = self.trader, {"account": "main", "symbol": "C2/USDT"}
        trader.confirm(trader.review(symbol="C2/USDT"))
        kill = trader.confirm(trader.post("/kill/mine/", **scope))
        eventually(lambda: self.site.trader.get(f"/kills/{kill.split('/')[2]}")["finished"])
        trader.confirm(trader.review(symbol="C2/USDT"))
        trader.post(f"{kill}rest/")
        self.officer.post("/kill/", reason="A drill", level="halt", **scope)

    def freeze(self) -> None:
        self.officer.post("/admin/", symbol="C2/USDT", level="halt", reason="A drill")
        [freeze] = self.site.officer.get("/risk/freezes")
        self.officer.post(f"/admin/lift/{freeze['id']}/", answer="It is over")

    def _start_an_iceberg(self) -> str:
        return self.trader.confirm(self.trader.review("iceberg", visible_quantity="0.005"))


def _first(pattern: str, page: str) -> str:
    found = re.search(pattern, page)
    assert found, (pattern, page)
    return found[1]
