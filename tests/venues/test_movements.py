"""Deposits, withdrawals and transfers must account for every change to a balance but fills."""

import json
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal

import pytest

from orders.venues import EXCHANGES, venue_class
from orders.venues.errors import VenueError, VenueRejected
from orders.venues.movements import rows
from orders.venues.types import Span
from tests.support import exchange as x
from tests.support.exchange import Answer, now_ms
from tests.venues.conftest import MAIN_SITES
from tests.venues.fake_bitstamp import stamp
from tests.venues.steps import GARBAGE, try_balances, use_keys

VENUES = [name for name in MAIN_SITES if EXCHANGES[name].supports.movements]
WEEK = timedelta(days=7)
# More than fit on one page.
MANY = {"binance": 1001, "binanceus": 1001, "bitstamp": 1001, "kucoin": 251}


def at(*venues):
    return pytest.mark.parametrize("venue", venues, indirect=True)


def kind_of_request(venue):
    return x.FILLS if venue.venue == "bitstamp" else x.MOVEMENTS


def totals(reader):
    return {asset: funds.total for asset, funds in reader.funds().items()}


def after(balances, changes):
    balances = defaultdict(Decimal, balances)
    for asset, change in changes:
        balances[asset] += change
    return {asset: total for asset, total in balances.items() if total}


def changes(movements):
    return [(each.asset, each.quantity - each.fee) for each in movements]


def terms(movements):
    return sorted((m.kind, m.asset, m.quantity, m.fee, m.transaction_id) for m in movements)


@pytest.fixture
def listed(reader, clock):
    return lambda: reader.movements(clock.now - WEEK)


def test_movements_sum_to_the_change_in_funds(venue, reader, clock):
    before, since = totals(reader), clock.now
    venue.deposit("BTC", "0.123456789012")
    clock.advance(days=3)
    venue.deposit("DOGE", "700")
    venue.withdraw("USDT", "1000.1", fee="2.5")
    clock.advance(days=3, hours=23)
    venue.withdraw("ETH", "49.999", fee="0.001")

    assert after(before, changes(reader.movements(since))) == totals(reader)


def test_a_movement_has_its_kind_fee_time_and_transaction_id(venue, listed, clock):
    venue.deposit("BTC", "2", transaction_id="ab12")
    venue.withdraw("ETH", "3", fee="0.25", transaction_id="0xcd34")
    moved_at, found = clock.now, listed()

    expected = [("deposit", "BTC", 2, 0, "ab12"), ("withdrawal", "ETH", -3, 0.25, "0xcd34")]
    if venue.has_funding_wallet:
        expected = [("internal", "BTC", 2, 0, ""), ("internal", "ETH", -3.25, 0, "")]
    assert terms(found) == expected
    assert {each.at for each in found} == {moved_at}


def test_fills_unlisted_changes_and_earlier_movements_are_left_out(venue, reader, clock):
    venue.deposit("BTC", "1")
    clock.advance(2)
    since = clock.now
    venue.add_order("BTC/USDT", "buy", "0.5", None)
    venue.credit("BTC", "4")
    assert reader.movements(since) == []


def test_ids_are_unique_and_stay_as_a_withdrawal_completes(venue, listed, clock):
    venue.deposit("BTC", "1")
    clock.advance(1)
    venue.deposit("BTC", "1")
    withdrawal = venue.withdraw("BTC", "1", state="pending")
    first = {each.id for each in listed()}

    withdrawal.transaction_id = "ef56"
    venue.settle(withdrawal, "done")
    venue.deposit("ETH", "1")
    later = listed()

    assert (len(first), len(later)) == (3, 4)
    assert first == {each.id for each in later if each.asset == "BTC"}


def test_only_what_is_credited_or_debited_is_listed(venue, reader, listed):
    before = totals(reader)
    deposit = venue.deposit("BTC", "1", state="pending")
    withdrawal = venue.withdraw("ETH", "2", fee="0.5", state="pending")
    assert changes(listed()) == [("ETH", Decimal("-2.5"))]

    venue.settle(deposit, "done")
    venue.settle(withdrawal, "canceled")
    assert changes(listed()) == [("BTC", 1)]
    assert totals(reader) == after(before, [("BTC", 1)])


def test_every_page_is_read_within_the_rate_limits(venue, listed, clock):
    count = MANY.get(venue.venue, 101)
    for number in range(1, count + 1):
        venue.deposit("BTC", number, transaction_id=f"tx{number}")
        clock.advance(1)

    found = listed()

    assert [each.quantity for each in found] == list(range(1, count + 1))
    if not venue.has_funding_wallet:
        assert all(each.transaction_id == f"tx{each.quantity:.0f}" for each in found)


def test_a_rush_of_reads_stays_within_the_limits(venue, listed):
    venue.deposit("BTC", "1")
    assert [len(listed()) for _ in range(8)] == [1] * 8


def test_a_key_without_the_permission_is_told_from_a_wrong_key(venue, listed):
    venue.may_list_movements = False
    with pytest.raises(VenueRejected) as refused:
        listed()
    assert refused.value.code == "no_permission"

    venue.keys = ("another", *venue.keys[1:])
    with pytest.raises(VenueRejected) as refused:
        listed()
    assert refused.value.code == "bad_key"


@pytest.mark.parametrize("bad", ["NaN", "1e99"])
def test_a_row_that_cannot_be_read_is_skipped(venue, listed, bad):
    venue.deposit("BTC", "1")
    venue.deposit("BTC", "7777")

    def spoil(act):
        text = json.dumps(act().body).replace("7777.00000000", bad).replace('"7777"', f'"{bad}"')
        return Answer(body=text.encode())

    venue.script(kind_of_request(venue), spoil, times=50)
    assert changes(listed()) == [("BTC", 1)]


def test_garbage_is_not_an_empty_list(venue, listed):
    for garbage in GARBAGE:
        venue.answer(kind_of_request(venue), garbage)
        with pytest.raises(VenueError):
            listed()


@at("okx")
def test_a_list_that_does_not_end_is_an_error(venue, listed, monkeypatch):
    monkeypatch.setattr(rows, "MAX_PAGES", 1)
    for _ in range(101):
        venue.deposit("BTC", "1")
    with pytest.raises(VenueError, match="pages"):
        listed()


@at("binance-testnet", "coinbase-sandbox")
def test_a_test_venue_lists_nothing(venue, listed):
    venue.deposit("BTC", "1")
    assert (listed(), venue.requests) == ([], [])


def test_demo_and_read_only_exchanges_list_nothing():
    assert [venue_class(name).supports.movements for name in ("demo", "bitfinex")] == ["", ""]


@at(*MAIN_SITES)
def test_balances_move_by_exactly_each_fill_and_its_fee(venue, reader, clock):
    before, since = totals(reader), clock.now - timedelta(minutes=1)
    venue.balances["SOL"] = "1"
    for side, paid_in in zip(("buy", "sell", "buy"), venue.fee_assets * 3, strict=False):
        order = venue.add_order("ETH/BTC", side, "2", "0.04999")
        fee_asset = {"base": "ETH", "quote": "BTC", "third": "SOL"}[paid_in]
        venue.add_fill(order, "0.0007" if side == "buy" else "0.0003", None, "3.5e-11", fee_asset)

    expected = [("SOL", 1)]
    for fill in reader.fills_page(Span("ETH/BTC", since, clock.now), None).items:
        bought = fill.quantity if fill.side == "buy" else -fill.quantity
        expected += [("ETH", bought), ("BTC", -bought * fill.price), (fill.fee_asset, -fill.fee)]
    assert (len(expected), totals(reader)) == (10, after(before, expected))


@at(*MAIN_SITES)
def test_a_fake_accepts_the_keys_of_a_further_account(venue, desk):
    use_keys(*venue.keys_for("other"))
    assert try_balances(desk).status_code == 200


@at("binance")
def test_binance_lists_only_its_spot_wallet(venue, listed):
    transfer = {"asset": "USDT", "amount": "5", "status": "CONFIRMED", "timestamp": now_ms()}
    venue.wallet_transfers = [
        *(transfer | {"tranId": n, "type": "FUNDING_MAIN"} for n in range(101)),
        transfer | {"tranId": 200, "type": "MAIN_FUNDING"},
        transfer | {"tranId": 201, "type": "MAIN_FUNDING", "status": "FAILED"},
    ]
    venue.deposit("BTC", "1")
    venue.script(x.MOVEMENTS, lambda act: Answer(body=[act().body[0] | {"walletType": 1}]))
    assert after({}, changes(listed())) == {"USDT": 500}


@at("binance")
def test_binance_dates_a_slow_deposit_from_when_it_completed(venue, listed, clock):
    venue.deposit("BTC", "1", transaction_id="Off-chain transfer 5")
    clock.advance(days=8)
    completed = {"completeTime": now_ms()}
    venue.script(x.MOVEMENTS, lambda act: Answer(body=[act().body[0] | completed]))
    assert terms(listed()) == [("deposit", "BTC", 1, 0, "")]


@at("kraken")
def test_kraken_reads_by_type_when_fills_crowd_its_ledger(venue, listed):
    for _ in range(500):
        venue.add_order("SOL/USDT", "buy", "1", None)
    reward = {"type": "staking", "asset": "XBT.F", "amount": "0.5", "fee": "0.125", "refid": "R"}
    venue.other_entries = {"LREWARD": reward | {"time": now_ms() / 1000}}

    assert terms(listed()) == [("income", "BTC", 0.5, 0.125, "")]
    assert len(venue.calls(x.MOVEMENTS)) == 6


@at("kraken")
def test_kraken_lists_earn_rewards_but_no_move_within_one_balance(venue, listed):
    entries = [
        ("R1", "earn", "reward", "XBT.F", "0.5"),
        ("R2", "earn", "autoallocation", "XXBT", "-2"),
        ("R2", "earn", "autoallocation", "XBT.F", "2"),
        ("R3", "transfer", "", "XXBT", "-4"),
        ("R3", "transfer", "", "XBT.F", "4"),
        ("R4", "earn", "allocation", "SOL", "-3"),
        ("R4", "earn", "allocation", "SOL.B", "3"),
    ]
    names = ("refid", "type", "subtype", "asset", "amount")
    venue.other_entries = {
        f"L{number}": dict(zip(names, entry, strict=True), time=now_ms() / 1000, fee="0")
        for number, entry in enumerate(entries)
    }
    assert terms(listed()) == [
        ("income", "BTC", 0.5, 0, ""),
        ("internal", "SOL", -3, 0, ""),
        ("internal", "SOL.B", 3, 0, ""),
    ]


@at("gemini")
def test_gemini_lists_a_deposit_and_its_advance_as_one(venue, listed):
    advance = venue.shown_move(venue.deposit("USDT", "36")) | {"status": "Advanced"}
    settled = advance | {"status": "Complete", "eid": 99, "advanceEid": advance["eid"]}
    venue.answer(x.MOVEMENTS, Answer(body=[advance]))
    first = listed()
    venue.answer(x.MOVEMENTS, Answer(body=[settled, advance]))
    assert (listed(), changes(first)) == (first, [("USDT", 36)])


@at("gemini")
def test_gemini_pages_do_not_part_movements_of_one_millisecond(venue, listed, clock):
    for _ in range(2):
        for _ in range(30):
            venue.deposit("BTC", "1")
        clock.advance(1)
    assert len(listed()) == 60


@at("kraken", "bitstamp")
@pytest.mark.parametrize("is_denied", [True, False])
def test_the_amounts_are_listed_when_transaction_ids_cannot_be_read(venue, listed, is_denied):
    venue.deposit("BTC", "1", transaction_id="ab12")
    venue.script(kind_of_request(venue), lambda act: act())
    venue.answer(x.MOVEMENTS, venue.movements_denied if is_denied else Answer(404))
    assert terms(listed()) == [("deposit", "BTC", 1, 0, "")]


@at("bitstamp")
def test_bitstamp_gives_no_transaction_id_that_could_be_another_movements(venue, listed):
    venue.deposit("BTC", "1", transaction_id="ab12")
    venue.deposit("BTC", "1")
    reward = {"id": 9, "type": "27", "datetime": stamp(now_ms()), "eth": "2", "fee": "0.00"}
    venue.other_transactions = [reward]
    assert terms(listed()) == [("deposit", "BTC", 1, 0, "")] * 2 + [("income", "ETH", 2, 0, "")]


@at("coinbase")
def test_coinbase_is_not_asked_about_wallets_that_have_long_been_empty(venue, listed):
    venue.balances = {"BTC": "1", "ETH": "0", "SOL": "0"}
    listed()
    assert len(venue.calls(x.MOVEMENTS)) == 1


@at("coinbase")
def test_coinbase_is_asked_about_an_emptied_wallet_whose_time_is_old(venue, reader, clock):
    venue.withdraw("ETH", "50")
    venue.changed_at = lambda asset: 1
    assert changes(reader.movements(clock.now - WEEK, held=["ETH"])) == [("ETH", -50)]


@at("coinbase")
def test_reading_coinbases_wallets_is_paced_but_holds_up_no_other_request(
    venue, reader, listed, clock
):
    venue.balances = {f"COIN{number}": "1" for number in range(60)}
    began = clock.now
    listed()
    ended = clock.now
    reader.funds()
    assert ended - began > timedelta(seconds=20)
    assert clock.now == ended


@at("kucoin")
def test_kucoin_lists_a_withdrawal_from_the_trading_wallet(venue, listed):
    row = {"currency": "ETH", "amount": "2.5", "fee": "0.5", "direction": "out"}
    row |= {"bizType": "Withdrawal", "createdAt": now_ms(), "context": '{"txId": "0xab@main@0"}'}
    venue.other_entries = [row | {"id": name, "accountType": name} for name in ("TRADE", "MAIN")]
    assert terms(listed()) == [("withdrawal", "ETH", -2, 0.5, "0xab")]


@at("kucoin")
def test_kucoin_lists_the_high_frequency_wallet_of_an_account_that_trades_from_it(venue, listed):
    venue.is_high_frequency, venue.wallets["trade_hf"] = True, {"BTC": "201"}
    for _ in range(201):
        venue.deposit("BTC", "1")
    assert after({}, changes(listed())) == {"BTC": 201}
