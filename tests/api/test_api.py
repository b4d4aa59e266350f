from urllib.parse import quote

import pytest

from orders.models import Order
from orders.venues.exchanges.binance import Binance
from sibyl.access.models import Account, Token, User
from sibyl.access.tokens import issue_token, revoke_token
from tests.support.desk import Desk, refusal


def with_scopes(desk, *scopes):
    return Desk(issue_token(desk.user, scopes, actor="test"), account=desk.account)


def test_a_token_must_be_known_unrevoked_and_its_owner_active(alice, bob):
    revoke_token(Token.objects.get(user=alice.user), actor="test")
    User.objects.filter(username="bob").update(is_active=False)
    for desk in (Desk("nonsense"), Desk(""), alice, bob):
        assert refusal(desk.request("GET", "/accounts")) == (401, "unauthenticated")


def test_a_token_is_stored_only_as_a_digest(alice):
    assert alice.token not in str(list(Token.objects.values()))


def test_each_scope_allows_only_its_own_work(alice):
    reader, drafter = with_scopes(alice, "read"), with_scopes(alice, "preview")
    resting, draft = alice.place(price="49000"), drafter.preview()
    review = drafter.act(resting, "cancel/preview")
    cancel = {"cancel_id": review["cancel_id"], "confirmation": review["confirmation"]}

    for response in (
        reader.try_preview(),
        reader.try_act(resting, "tracking", enabled=False),
        reader.try_act(resting, "cancel/preview"),
        drafter.try_confirm(draft),
        drafter.try_act(resting, "cancel", **cancel),
        drafter.request("POST", "/orders", alice.terms()),
        drafter.request("GET", "/exchange-orders"),
    ):
        assert refusal(response) == (403, "scope_required")


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/risk/limits", None),
        ("GET", "/risk/freezes", None),
        ("GET", "/risk/status?connection_id=demo&trader=officer", None),
        ("POST", "/risk/limits", {"profile": "practice", "max_order_value": "1"}),
        ("POST", "/risk/freezes", {"reason": "x"}),
        ("DELETE", "/risk/limits/1", None),
        ("DELETE", "/risk/freezes/1", None),
        ("POST", "/paper/prices", {"symbol": "BTC/USDT", "bid": "1", "ask": "1"}),
    ],
)
def test_a_trader_cannot_do_an_officers_work(alice, method, path, body):
    assert alice.request(method, path, body).status_code == 403


def test_a_token_never_exceeds_its_owners_roles(officer, alice):
    User.objects.filter(username="officer").update(is_officer=False, is_trader=True)
    response = officer.request("POST", "/risk/freezes", {"reason": "x"})
    assert refusal(response) == (403, "role_required")


def test_other_traders_orders_and_accounts_are_a_404(alice, live, bob, officer):
    for order in (alice.place(), live.place()):
        assert bob.request("GET", f"/exchange-orders/{order['id']}").status_code == 404
        for action in ("refresh", "recover", "cancel/preview"):
            assert bob.try_act(order, action).status_code == 404
        assert bob.try_confirm(order).status_code == 404
        assert officer.read(order)["id"] == order["id"]
    assert bob.on("main").try_preview().status_code == 404
    assert bob.request("GET", "/accounts/main/balances").status_code == 404
    assert (bob.get("/exchange-orders"), bob.get("/fills")["count"]) == ([], 0)
    assert [account["id"] for account in bob.get("/accounts")] == ["demo"]


def test_a_fellow_member_may_cancel_an_order_but_not_confirm_it(live, bob):
    Account.objects.get(pk="main").members.add(bob.user)
    assert refusal(bob.try_confirm(live.preview())) == (403, "not_yours")
    assert bob.cancel(live.place(price="49000"))["status"] == "canceled"


def test_canceling_another_desks_order_takes_the_risk_scope(alice, desk_for):
    owner, order = desk_for("owner", "trader", "officer"), alice.place(price="49000")
    as_trader = with_scopes(owner, "read", "preview", "confirm")
    assert as_trader.try_act(order, "cancel/preview").status_code == 403
    assert owner.cancel(order)["status"] == "canceled"


def test_the_monitor_filters_before_it_pages(alice, live, clock):
    placed = []
    for desk, price in [(live, "49000"), (alice, "48000"), (alice, None), (alice, "47000")]:
        placed.append(desk.place(price=price)["id"])
        clock.advance(1)
    draft = alice.preview()["id"]

    def monitor(query):
        page = alice.get(f"/exchange-orders/monitor?{query}")
        return [order["id"] for order in page["items"]], page["count"]

    assert monitor("") == (placed[::-1], 4)
    assert monitor("status=open&limit=1&offset=1") == ([placed[1]], 3)
    assert monitor("exchange=binance") == monitor("connection_id=main") == ([placed[0]], 1)
    assert monitor(f"updated_since={quote(clock.after(-1))}") == ([placed[3]], 1)
    assert (monitor("origin=imported"), monitor("status=preview")) == (([], 0), ([draft], 1))
    assert [order["id"] for order in alice.get("/exchange-orders")] == [draft, *placed[::-1]]


@pytest.mark.parametrize(
    "query", ["staus=open", "status=nope", "limit=0", "offset=-1", "updated_since=0001-01-01"]
)
def test_a_bad_filter_is_an_error(alice, query):
    assert alice.request("GET", f"/exchange-orders/monitor?{query}").status_code == 422


def test_the_example_has_four_rows_and_stores_nothing(alice):
    rows = alice.get("/exchange-orders/example")
    assert [(row["status"], row["filled"], row["origin"]) for row in rows] == [
        ("open", "0.02", "local"),
        ("unknown", None, "local"),
        ("open", "0", "imported"),
        ("filled", "100", "local"),
    ]
    assert alice.try_act(rows[0], "refresh").status_code == 404
    assert not Order.objects.exists()


def test_an_account_gives_what_a_ticket_needs(live):
    markets = {market["symbol"]: market for market in live.get("/accounts/main/markets")}
    assert (markets["PEPE/USDT"]["price_step"], markets["BTC/USDT"]["min_cost"]) == (
        "0.00000001",
        "5",
    )
    assert live.get("/accounts/main/balances")["balances"]["BTC"] == "10"
    assert live.get("/accounts/main/quote?symbol=PEPE/USDT")["bid"] == "0.00000017"
    assert live.get("/accounts")[1] == {
        "order_types": list(Binance.supports.order_types),
        "limit_options": list(Binance.supports.limit_options),
        "id": "main",
        "venue": "binance",
        "mode": "live",
        "is_active": True,
        "is_tracked": True,
        "is_archived": False,
        "profile": "crypto",
    }


@pytest.mark.parametrize("path", ["/nothing", "/exchange-orders/1", f"/risk/limits/{10**30}"])
def test_a_wrong_address_gets_the_usual_error_body(officer, path):
    assert refusal(officer.request("DELETE", path)) == (404, "not_found")


def test_health_and_the_api_pages_need_no_sign_in(database, client):
    assert client.get("/healthz").status_code == 200
    assert "/static/ninja/swagger-ui-bundle.js" in client.get("/api/v1/docs").text
    assert "/api/v1/orders" in client.get("/api/v1/openapi.json").json()["paths"]


def test_a_wrong_method_or_a_stray_parameter_gets_the_usual_error_body(officer):
    assert refusal(officer.request("PUT", "/risk/limits")) == (405, "wrong_method")
    for path in ("/exchange-orders?status=open", "/risk/limits?a=1", "/fills?" + "a=1&" * 1001):
        assert refusal(officer.request("GET", path)) == (422, "invalid_input")


def test_each_operation_has_a_plain_id_of_its_own(client):
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    ids = [operation["operationId"] for methods in paths.values() for operation in methods.values()]
    assert len(set(ids)) == len(ids)
    assert {"preview", "confirm", "ask_for_room"} <= set(ids)
