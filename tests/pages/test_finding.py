"""The monitor's search, its filters and exports, the report of costs, and the inbox."""

import csv
import io
import re
from datetime import timedelta
from decimal import Decimal

import pytest

from sibyl.core.templatetags import formats
from tests.pages.test_trading_screen import words


def found(browser, **query):
    return re.findall('<tr id="order-(.*?)"', browser.get("/orders/", query).text)


def rows_of(response):
    return list(
        csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode("utf-8-sig")))
    )


def test_one_box_finds_an_order_by_any_id_or_its_market(alice, bob, browser, signed_in, clock):
    link = alice.place("buy", "1", symbol="LINK/USDT", idempotency_key="my-own-key")
    alice.place()
    draft = alice.preview()
    ids = [link[name] for name in ("id", "client_order_id", "exchange_order_id")]

    for typed in [*ids, link["id"].upper(), " my-own-key ", "LINK", "linkusdt", "link-usdt"]:
        assert found(browser, q=typed) == [link["id"]], typed
        assert found(signed_in(bob), q=typed) == []
    assert found(browser, q=draft["id"]) == [draft["id"]]
    for typed in ("%", "_", "' OR 1=1", "LIN"):
        assert found(browser, q=typed) == []


def test_filters_narrow_the_list_and_its_export_alike(alice, bob, officer, signed_in, clock):
    first = alice.place()
    clock.advance(days=1)
    office = signed_in(officer)
    sale, resting = alice.place("sell"), bob.place(price="49000")

    for query, orders in [
        ({"side": "sell"}, [sale]),
        ({"order_type": "limit"}, [resting]),
        ({"trader": bob.user.pk}, [resting]),
        ({"until": "2026-03-10"}, [first]),
        ({"since": "2026-03-11", "trader": alice.user.pk}, [sale]),
    ]:
        exported = [row["id"] for row in rows_of(office.get("/orders/orders.csv", query))]
        assert found(office, **query) == exported == [order["id"] for order in orders]
    [row] = rows_of(office.get("/orders/orders.csv", {"q": first["id"]}))
    assert (row["cost"], row["fees"], row["slippage_bps"]) == ("500", "0.5 USDT", "1")
    for bad in (
        {"since": "soon"},
        {"since": "2026-03-11", "until": "2026-03-10"},
        {"until": "9999-12-31"},
    ):
        assert office.get("/orders/orders.csv", bad).status_code == 422


def test_times_and_days_are_the_users_own(alice, browser, clock):
    order = alice.place()
    browser.cookies["sibyl_zone"] = "Pacific%2FAuckland"
    assert "01:00:00" in browser.get("/orders/").text
    assert found(browser, since="2026-03-11") == [order["id"]]

    browser.post("/security/time-zone/", {"time_zone": "America/New_York"})
    assert ("08:00:00" in browser.get("/orders/").text, found(browser, since="2026-03-11")) == (
        True,
        [],
    )
    assert alice.read(order)["created_at"].startswith("2026-03-10T12:00:00")

    browser.post("/security/time-zone/", {"time_zone": ""})
    browser.cookies["sibyl_zone"] = "../../etc/passwd"
    assert "Times are in UTC." in words(browser.get("/orders/"))


def test_costs_add_up_by_period_and_trader_and_keep_currencies_apart(
    alice, bob, officer, signed_in, clock, track
):
    officer.pin("49950", "50050")
    officer.pin("0.0499", "0.0501", "ETH/BTC")
    for desk in (alice, bob):
        desk.place()
    alice.place(price="49000")
    alice.place("buy", "1", symbol="ETH/BTC")
    clock.advance(days=1)
    alice.place("sell", "0.02")
    officer.pin("48000", "48010")
    track(2)
    office, browser = signed_in(officer), signed_in(alice)

    def costs(client, **query):
        names = ("period", "trader", "currency", "value", "fees", "slippage", "slippage_bps")
        rows = rows_of(client.get("/costs/costs.csv", query))
        return [" ".join(row[name] for name in names).strip() for row in rows]

    # The limit order that waited counts in the value and the fees, but not in the slippage.
    assert costs(office, period="day") == [
        "2026-03-11 alice USDT 1489 1.489 1 10",
        "2026-03-10 alice BTC 0.0501 0.0000501 0.0001 20",
        "2026-03-10 alice USDT 500.5 0.5005 0.5 10",
        "2026-03-10 bob USDT 500.5 0.5005 0.5 10",
    ]
    assert costs(browser)[1:] == ["alice USDT 1989.5 1.9895 1.5 10"]
    assert "1,989.50 USDT 1.99 USDT 10.0 bps 1.50 USDT" in words(browser.get("/costs/"))


def test_a_programs_drafts_wait_in_the_inbox_until_they_are_dealt_with(
    alice, bob, browser, signed_in, clock
):
    def waiting(client=browser):
        return set(re.findall('<tr id="draft-(.*?)"', client.get("/inbox/").text))

    alice.place()
    taken, dismissed, left = (alice.preview(quantity=q)["id"] for q in ("0.02", "0.03", "0.04"))
    plan = alice.plan(stop_loss="49000")["id"]
    clock.advance(minutes=5)
    assert (waiting(), waiting(signed_in(bob))) == ({taken, dismissed, left, plan}, set())

    browser.post(browser.get(f"/orders/{taken}/draft/").url, {"confirmation": "BUY 0.02 BTC"})
    browser.post(browser.get(f"/plans/{plan}/draft/").url, {"confirmation": "BRACKET BUY 0.01 BTC"})
    browser.post(f"/inbox/drafts/{dismissed}/dismiss/")
    signed_in(bob).post(f"/inbox/drafts/{left}/dismiss/")
    assert waiting() == {left}

    clock.advance(timedelta(days=1).total_seconds())
    assert waiting(signed_in(alice)) == set()


@pytest.mark.parametrize(
    ("name", "value", "unit", "shown"),
    [
        ("money", "1234.565", "USDT", '<span title="1,234.565">1,234.57</span>'),
        ("money", "5", "USD", "5.00"),
        ("money", "0.004", "USD", "0.004"),
        ("money", "0.123456789", "BTC", '<span title="0.123456789">0.12345679</span>'),
        ("about", "-0.001", "0.01", '<span title="-0.001">0.00</span>'),
        (
            "price",
            "50000.333333333333333333",
            Decimal("0.01"),
            '<span title="50,000.333333333333333333">50,000.33</span>',
        ),
        (
            "price",
            "0.000000171234567",
            Decimal("1e-8"),
            '<span title="0.000000171234567">0.000000171235</span>',
        ),
    ],
)
def test_figures_are_rounded_with_the_exact_one_on_hover(name, value, unit, shown):
    assert getattr(formats, name)(Decimal(value), unit) == shown
