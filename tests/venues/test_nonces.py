"""One key that needs rising nonces, shared by the web process and the tracker's."""

import sqlite3
import threading
import time
from contextlib import closing
from functools import partial

import psycopg

from tests.support import exchange as x
from tests.support.desk import at_once, eventually

VENUES = ["kraken", "gemini"]


def serve(install, venue):
    install.add_owner()
    install.env |= {
        f"SIBYL_VENUE_URL_{venue.venue.upper()}": venue.url,
        "SIBYL_ALLOW_LIVE_TRADING": "true",
    }
    keys = {"SIBYL_API_KEY": venue.keys[0], "SIBYL_API_SECRET": venue.keys[1]}
    install.ok("addaccount", "main", "--venue", venue.venue, "--member", "owner", **keys)
    return install.start().desk().on("main")


def make_orders_due(install):
    url, file = install.env.get("DATABASE_URL"), install.home / "sibyl.sqlite3"
    with closing(psycopg.connect(url) if url else sqlite3.connect(file, timeout=30)) as db, db:
        db.execute(
            "UPDATE orders_pollingstate SET next_check_at = '2000-01-01' "
            "WHERE next_check_at NOTNULL"
        )


def test_no_nonce_is_refused_while_the_tracker_polls_and_orders_are_confirmed(install, venue):
    desk = serve(install, venue)
    desk.limit("crypto", max_orders_per_second=10, max_orders_per_minute=60, auto_freeze=False)
    orders = [desk.place(price="49000")]
    is_polling = threading.Event()

    def slow_on_its_way(act):
        """Any request that is signed meanwhile would overtake this one."""
        is_polling.set()
        time.sleep(1.5)
        return act()

    for kind in (x.READ, x.LIST):
        venue.script(kind, slow_on_its_way, times=100)

    for prices in (["49001", "49002"], ["49003", "49004"]):
        previews = [desk.preview(price=price) for price in prices]
        is_polling.clear()
        make_orders_due(install)
        assert is_polling.wait(60)
        orders += at_once([partial(desk.confirm, preview) for preview in previews])

    eventually(lambda: desk.read(orders[0])["status"] == "open" or venue.refused_nonces)
    assert install.ctrl_c() == 0
    assert venue.refused_nonces == []
    assert {order["exchange_order_id"] for order in orders} == {each.id for each in venue.orders}
    assert len(venue.calls(x.CREATE)) == len(venue.orders) == 5
