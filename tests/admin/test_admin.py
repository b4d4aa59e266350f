import re
from contextlib import nullcontext
from datetime import time
from decimal import Decimal
from html import unescape

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders.models import Cancellation, Fill, Order
from paper.models import Hold, PinnedPrice
from riskguard.models import Decision, Freeze, Limit, Profile, Rate
from riskguard.policy.limits import save_rule
from sibyl.access import backoffice
from sibyl.access.backoffice import admin_url
from sibyl.access.models import User
from sibyl.core.errors import Forbidden
from sibyl.core.models import Alert, AuditEvent
from tests.support.desk import verdict
from tests.support.exchange import CANCEL, CREATE, HANG_UP

RECORDS = [Order, Cancellation, Decision, Fill, Hold]
PROFILE = {
    "day_starts_at": "00:00",
    "time_zone": "UTC",
    "require_confirmation": "on",
    "band_through_percent": "2",
    "band_away_percent": "50",
    "reason": "A test",
}


@pytest.fixture
def root(desk_for, signed_in):
    return signed_in(desk_for("root", "trader", "officer", superuser=True))


@pytest.fixture
def history(alice, officer):
    alice.place()
    alice.cancel(alice.place(price="49000"))
    officer.limit(trader="alice", max_open_orders=5)
    officer.freeze(symbol="ETH/USDT")


def list_url(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def act(client, row, name, **data):
    return client.post(admin_url(row, "act", name), data, follow=True)


def test_every_list_and_every_row_opens(history, root):
    for model in admin.site._registry:
        assert root.get(list_url(model), {"q": "x"}).status_code == 200
        assert root.get(list_url(model)).status_code == 200
        for row in model.objects.all():
            assert root.get(admin_url(row)).status_code == 200


@pytest.mark.parametrize("model", RECORDS)
def test_not_even_a_superuser_adds_edits_or_deletes_a_record(history, root, model):
    row, before = model.objects.first(), list(model.objects.values())

    for url in (f"{list_url(model)}add/", admin_url(row), admin_url(row, "delete")):
        assert root.post(url, {"post": "yes", "status": "filled"}).status_code == 403
    bulk = {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"}
    root.post(list_url(model), bulk)

    assert list(model.objects.values()) == before


@pytest.mark.parametrize("model", RECORDS)
@pytest.mark.parametrize("few_rows", [1, 1000])
def test_records_are_searched(history, office, monkeypatch, model, few_rows):
    monkeypatch.setattr(backoffice, "FEW_ROWS", few_rows)

    def found(text):
        return office.get(list_url(model), {"q": text}).context["cl"].result_count

    assert (found("alice"), found("nobody")) == (model.objects.count(), 0)


def test_a_trader_has_no_way_in(alice, signed_in):
    alice.place(price="49000")
    client = signed_in(alice)
    assert client.get("/admin/", follow=True).status_code == 403
    assert act(client, Order.objects.get(), "pause").status_code == 403


def test_an_officer_recovers_pauses_and_cancels_through_the_use_cases(live, binance, office):
    binance.act_then(CREATE, HANG_UP)
    placed = live.place(price="49000")
    order = Order.objects.get()

    assert "is open" in act(office, order, "recover").text
    office.post(list_url(Order), {"action": "pause", "_selected_action": order.pk})
    assert not live.read(placed)["tracking"]
    assert "type: CANCEL BTC/USDT" in act(office, order, "cancel").text
    review = Cancellation.objects.get()
    assert "not the phrase" in act(office, review, "confirm", answer="yes").text
    for _ in range(2):
        act(office, review, "confirm", answer="cancel btc/usdt")

    assert (live.read(placed)["status"], len(binance.calls(CANCEL))) == ("canceled", 1)


def test_an_act_needs_a_post(alice, office):
    alice.place(price="49000")
    order = Order.objects.get()
    assert office.get(admin_url(order, "act", "pause")).url == admin_url(order)
    assert Order.objects.get().polling.is_enabled


def test_an_officer_marks_an_order_not_placed_with_a_note(live, binance, office, clock):
    binance.answer(CREATE, HANG_UP)
    placed = live.place()
    clock.advance(300)
    page = act(office, Order.objects.get(), "not-placed", answer="Not in the history")
    assert "Marked as not placed: “Not in the history”" in page.text
    assert live.read(placed)["status"] == "not_placed"


def test_a_profile_change_holds_at_once_and_is_kept(alice, office):
    office.post("/admin/riskguard/profile/practice/change/", PROFILE | {"max_order_value": "100"})

    assert verdict(alice.place()) == "order_value_limit"
    event = AuditEvent.objects.get(kind="profile_changed")
    assert (event.before["max_order_value"], event.after["max_order_value"]) == ("5000", "100")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"max_order_value": "1,000"}, "could mean 1000 or 1."),
        ({"max_order_value": "-5"}, "greater than or equal to 0"),
        ({"time_zone": "Mars/Base"}, "Name a time zone"),
        ({"reason": ""}, "required"),
    ],
)
def test_a_bad_profile_is_refused(office, change, words):
    assert words in office.post("/admin/riskguard/profile/practice/change/", PROFILE | change).text


def test_saving_a_limit_shows_what_is_now_in_force(alice, office):
    row = {
        "profile": "practice",
        "trader": alice.user.pk,
        "max_order_value": "750",
        "reason": "New",
    }

    page = office.post(f"{list_url(Limit)}add/", row, follow=True)

    assert "Now in force for alice: max order value 750; max daily value 100,000" in page.text
    assert Limit.objects.get().require_confirmation is None
    assert "has a permanent row already" in office.post(f"{list_url(Limit)}add/", row).text
    act(office, Limit.objects.get(), "remove", answer="Over")
    assert not Limit.objects.exists()


def test_the_admin_is_no_way_round_the_rule_on_ones_own_limits(officer, desk_for, signed_in):
    owner = desk_for("owner", "trader", "officer")
    row = {"profile": "practice", "trader": owner.user.pk, "max_order_value": "9000", "reason": "x"}

    page = signed_in(owner).post(f"{list_url(Limit)}add/", row, follow=True)

    assert "would loosen your own limits" in page.text
    assert not Limit.objects.exists()


def test_an_officer_freezes_and_lifts(alice, office):
    for _ in range(2):
        office.post(
            f"{list_url(Freeze)}add/", {"symbol": "btc-usdt", "level": "halt", "reason": "x"}
        )
    assert verdict(alice.preview()) == "trading_frozen"

    act(office, Freeze.objects.get(), "lift", answer="Calm again")

    assert verdict(alice.preview()) == "allowed"


def test_an_officers_rate_values_an_asset_that_the_venue_cannot(live, office):
    rate = {"profile": "crypto", "asset": "BRL", "rate": "0.2", "reason": "x"}
    office.post("/admin/riskguard/rate/add/", rate)
    live.place("buy", "0.001", "250000", "BTC/BRL")
    assert live.used_today() == (1, "50")


def test_an_act_that_does_not_apply_says_so(alice, office):
    alice.preview()
    assert "does not apply" in act(office, Order.objects.get(), "not-placed").text


def test_two_profiles_cannot_differ_only_in_case(office):
    page = office.post(
        "/admin/riskguard/profile/add/", PROFILE | {"name": "Crypto", "currency": "USD"}
    )
    assert "Use lower-case letters" in page.text


def test_an_officer_who_trades_leaves_loosening_a_profile_to_one_who_does_not(
    officer, desk_for, signed_in
):
    owner = signed_in(desk_for("owner", "trader", "officer"))
    url = "/admin/riskguard/profile/practice/change/"
    assert "would loosen your own limits" in owner.post(url, PROFILE, follow=True).text

    User.objects.update(is_trader=True)
    owner.post(url, PROFILE)

    assert Alert.objects.get().title == "owner changed limits that apply to their own orders"


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [
        ({"band_through_percent": Decimal(1), "max_orders_per_day": 1}, False),
        ({"band_through_percent": Decimal(90)}, True),
        ({"band_through_percent": Decimal(1), "band_away_percent": Decimal(90)}, True),
        ({"option_band_percent": Decimal(10)}, False),
        ({"option_band_percent": Decimal(90)}, True),
        ({"option_band_percent": None}, True),
        ({"day_starts_at": time(12)}, True),
        ({"time_zone": "Asia/Tokyo"}, True),
        ({"session_opens": time(1), "session_closes": time(2)}, True),
    ],
)
def test_an_officer_who_trades_may_only_tighten_their_profiles_rules(
    officer, desk_for, change, is_refused
):
    Profile.objects.update(option_band_percent=Decimal(40))
    owner, profile = desk_for("owner", "trader", "officer").user, Profile.objects.get(pk="practice")
    vars(profile).update(change)

    with pytest.raises(Forbidden) if is_refused else nullcontext():
        save_rule(owner, profile, "A test")

    assert Profile.objects.filter(pk="practice", **change).exists() != is_refused


def test_an_officer_who_trades_leaves_removing_a_rate_to_one_who_does_not(
    office, desk_for, signed_in
):
    rate = Rate.objects.create(profile_id="practice", asset="USDT", rate=Decimal(2))
    act(signed_in(desk_for("owner", "trader", "officer")), rate, "remove", answer="Mine")
    assert Rate.objects.filter(pk=rate.pk).exists()

    act(office, rate, "remove", answer="Theirs")
    assert not Rate.objects.filter(pk=rate.pk).exists()


def test_a_groups_changes_are_audited(root):
    root.post("/admin/auth/group/add/", {"name": "Juniors"})
    root.post(admin_url(Group.objects.get(), "delete"), {"post": "yes"})
    assert AuditEvent.objects.filter(kind="group_changed").count() == 2


def test_every_act_that_asks_opens_a_clean_form(history, live, binance, office):
    Rate.objects.create(profile_id="crypto", asset="BRL", rate=Decimal("0.2"))
    binance.answer(CREATE, HANG_UP)
    live.place()
    opened = set()

    for model in (Limit, Rate, Freeze, Order):
        for row in model.objects.all():
            buttons = office.get(admin_url(row)).text
            for link, label in re.findall(r'<a class="button" href="([^"]*)">([^<]*)…', buttons):
                form = office.get(unescape(link)).text
                assert ('name="answer"' in form, "is required" in form) == (True, False)
                opened.add(label)

    assert opened == {"Remove", "Lift", "Attach a venue id", "Mark not placed"}


def test_pinning_moving_and_unpinning_a_price_are_audited(officer, office):
    for _ in range(2):
        officer.pin("49000", "49001.50")
    act(office, PinnedPrice.objects.get(), "unpin")
    officer.pin(None, None)

    events = AuditEvent.objects.filter(kind="price_pinned").order_by("id")
    first, moved = {"bid": "49990", "ask": "50000"}, {"bid": "49000", "ask": "49001.5"}
    assert [(e.before, e.after) for e in events] == [({}, first), (first, moved), (moved, {})]
    assert {(e.actor, e.subject) for e in events} == {("officer", "BTC/USDT")}


def test_an_order_is_found_by_a_whole_id_without_a_scan_and_by_a_part_of_it_with_one(alice, office):
    order, _ = alice.place(price="49000"), alice.place(price="48000", idempotency_key="BTC/USDT")

    def search(typed):
        with CaptureQueriesContext(connection) as queries:
            found = office.get("/admin/orders/order/", {"q": typed}).context["cl"].result_list
        return [str(each.pk) for each in found], sum(" LIKE " in each["sql"] for each in queries)

    for whole in (order["id"], f" {order['client_order_id'].upper()} "):
        assert search(whole) == ([order["id"]], 0)
    assert search(order["client_order_id"][-12:]) == ([order["id"]], 1)
    assert len(search("BTC/USDT")[0]) == 2
