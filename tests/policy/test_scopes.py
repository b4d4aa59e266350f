"""Freezes, kills and limits that name an asset, or a name that matches nothing."""

import io

import pytest
from django.core.management import call_command

from orders.accounts.manage import add_account
from orders.controls import market_lists
from paper.listings import LISTINGS
from riskguard.models import Freeze, Limit, MarketList
from tests.support.desk import refusal, verdict
from tests.support.exchange import HANG_UP, MARKETS
from tests.support.jobs import run_job


@pytest.fixture
def read_markets(clock):
    def run(seconds=0):
        clock.advance(seconds)
        run_job(market_lists.JOB)

    return run


def verdicts(desk):
    orders = [("0.01", "BTC/USDT"), ("0.1", "ETH/BTC"), ("0.1", "ETH/USDT")]
    return [verdict(desk.preview("buy", quantity, symbol=symbol)) for quantity, symbol in orders]


def test_a_freeze_on_an_asset_covers_it_as_base_and_as_quote(alice, officer):
    coverage = officer.freeze(symbol=" btc ")["coverage"]

    assert verdicts(alice) == ["trading_frozen", "trading_frozen", "allowed"]
    assert (coverage["accounts"], coverage["markets"], coverage["unmatched"]) == (
        ["demo"],
        2,
        False,
    )


def test_a_cap_on_an_asset_adds_up_its_markets(alice, officer):
    officer.limit(symbol="BTC", max_orders_per_day=2)
    alice.place()
    alice.place("buy", "0.1", symbol="ETH/BTC")
    assert verdicts(alice) == ["daily_order_limit", "daily_order_limit", "allowed"]


def test_an_asset_applies_to_a_gate_only_pair_and_in_replay(alice, officer, tmp_path):
    terms = {"venue": "external", "members": ["alice"], "profile": "crypto", "actor": "test"}
    add_account(account_id="broker", credentials=None, **terms)
    officer.limit("crypto", symbol="SOL", max_order_value="0")
    names = ["SOL/USDT", "solusdt", "SOLAR", "SOL-AUTO"]
    expected = ["order_value_limit"] * 2 + ["allowed"] * 2

    assert [verdict(alice.on("broker").check(symbol=n, last_price="9")) for n in names] == expected

    rows = [f"2026-03-10 12:00:0{n},eve,{name},buy,1,9" for n, name in enumerate(names)]
    file, output = tmp_path / "orders.csv", io.StringIO()
    file.write_text("\n".join(["time,trader,symbol,side,quantity,last_price", *rows]))
    call_command("replay", file, profile="crypto", stdout=output, stderr=io.StringIO())
    assert [line.split(",")[6] for line in output.getvalue().splitlines()[1:]] == expected


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/risk/freezes", {"reason": "A drill"}),
        ("/risk/freezes", {"reason": "A drill", "cancel_open_orders": True}),
        ("/risk/limits", {"profile": "practice", "max_quantity": "1"}),
        ("/kills/preview", {}),
    ],
)
def test_a_name_that_matches_nothing_is_refused_with_the_nearest(desk_for, path, body):
    response = desk_for("both", "trader", "officer").request(
        "POST", path, body | {"symbol": "SOLL"}
    )

    assert refusal(response) == (422, "unknown_symbol")
    assert "The nearest names: SOL" in response.json()["detail"]
    assert Freeze.objects.count() == Limit.objects.count() == 0


@pytest.mark.parametrize(
    "path", ["/admin/", "/admin/riskguard/freeze/add/", "/admin/riskguard/limit/add/", "/kill/"]
)
def test_a_form_refuses_it_and_keeps_what_was_typed(office, path):
    typed = {"symbol": "SOLL", "reason": "A typed reason", "level": "halt"}
    page = office.post(path, typed | {"profile": "practice", "max_quantity": "1"}).text

    assert "The nearest names: SOL" in page
    assert ('value="SOLL"' in page, 'value="A typed reason"' in page) == (True, True)


def test_an_exchanges_names_are_known_from_its_stored_list(live, officer, binance, read_markets):
    binance.halted.add("PEPE/USDT")
    read_markets()
    binance.requests.clear()

    assert officer.freeze(symbol="PEPE")["coverage"]["accounts"] == ["main"]
    assert (
        officer.freeze(symbol="SOL")["coverage"]["message"]
        == "It covers 1 market on demo and main."
    )
    for scope in ({"symbol": "DOGG"}, {"symbol": "DOGE", "mode": "paper"}):
        body = {"reason": "A drill", **scope}
        assert refusal(officer.request("POST", "/risk/freezes", body)) == (422, "unknown_symbol")
    read_markets(60)
    assert binance.requests == []


@pytest.mark.parametrize("hours_since_a_read", [None, 1])
def test_where_markets_cannot_be_read_a_freeze_holds_and_is_marked(
    live, officer, binance, read_markets, clock, signed_in, hours_since_a_read
):
    if hours_since_a_read:
        read_markets()
        clock.advance(hours=hours_since_a_read)
    binance.answer(MARKETS, HANG_UP, times=9)
    read_markets()
    binance.requests.clear()

    coverage = officer.freeze(symbol="NEWCOIN")["coverage"]

    assert (coverage["unmatched"], coverage["unchecked_accounts"]) == (True, ["main"])
    assert binance.requests == []
    assert "Unmatched" in signed_in(officer).get("/admin/").text


def test_with_a_gate_only_account_in_scope_any_name_is_taken_and_marked(program, officer, bob):
    assert officer.freeze(symbol="INFY")["coverage"]["unmatched"]
    assert verdict(program.check()) == "trading_frozen"

    body = {"reason": "A drill", "symbol": "INFY", "trader": "bob"}
    assert refusal(officer.request("POST", "/risk/freezes", body)) == (422, "unknown_symbol")


def test_a_limit_that_cannot_apply_to_a_gate_only_account_says_so(program, officer, office):
    saved = officer.limit("india-equities", max_daily_loss="9", max_quantity="9")
    assert saved["coverage"]["inapplicable_limits"] == ["max_daily_loss"]
    assert officer.limit(max_daily_loss="9")["coverage"]["inapplicable_limits"] == []

    typed = {"profile": "india-equities", "account": "broker", "max_open_orders": 1, "reason": "x"}
    page = office.post("/admin/riskguard/limit/add/", typed, follow=True).text
    assert "cannot apply to a gate-only account (broker): open orders" in page


@pytest.mark.parametrize("path", ["/admin/", "/admin/riskguard/freeze/add/"])
def test_a_freeze_says_what_it_covers_and_a_repeated_one_that_nothing_changed(office, path):
    def said():
        page = office.post(path, {"symbol": "ETH", "reason": "x", "level": "halt"}, follow=True)
        return [str(message) for message in page.context["messages"]]

    assert said() == ["Trading is frozen for everyone in ETH. It covers 2 markets on demo."]
    [again] = said()
    assert again.startswith("Nothing changed.")


def test_an_officer_cannot_loosen_their_limits_where_two_assets_meet(desk_for, officer, clock):
    both, ends = desk_for("both", "trader", "officer"), {"expires_at": clock.after(60)}
    officer.limit(trader="both", symbol="USDT", max_order_value="9000", **ends)
    tighter = officer.limit(trader="both", symbol="SOL", max_order_value="6000", **ends)
    assert refusal(both.request("DELETE", f"/risk/limits/{tighter['id']}")) == (403, "own_limits")


def test_demos_stored_list_has_its_markets(database):
    assert MarketList.objects.get(venue="demo").symbols == sorted(LISTINGS)


def test_an_asset_is_not_taken_for_the_market_that_it_spells(connect, binance, officer, work):
    for symbol in ("W/BTC", "WBTC/USDT"):
        binance.markets[symbol] = binance.markets[
            symbol.replace("WBTC", "BTC").replace("W/", "ETH/")
        ]
        binance.book[symbol] = binance.markets[symbol][2:]
    live = connect(binance)
    live.place("buy", "1", "0.049", "W/BTC")
    live.place("buy", "0.01", "49000", "WBTC/USDT")

    officer.freeze(symbol="WBTC", cancel_open_orders=True)
    work()

    assert [order.symbol for order in binance.open_orders()] == ["W/BTC"]
    assert verdict(live.preview("buy", "1", symbol="W/BTC")) == "allowed"
    officer.freeze(symbol="ethbtc")
    assert verdict(live.preview("buy", "1", symbol="ETH/BTC")) == "trading_frozen"


def test_a_kill_reaches_what_a_former_member_left_behind(live, officer, binance, work):
    live.place("buy", "100", "0.09", "DOGE/USDT")
    live.user.accounts.clear()

    officer.freeze(trader="alice", symbol="DOGE", cancel_open_orders=True)
    work()

    assert binance.open_orders() == []
