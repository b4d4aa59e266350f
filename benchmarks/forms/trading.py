"""The forms of orders, plans, approvals, kills and the inbox."""

import requests

from benchmarks.forms.person import People, Person
from benchmarks.writes import LOW_EXCEPTION, after, next_price
from tests.support.desk import eventually


def review(trader: Person, kind: str = "limit", symbol: str = "BTC/USDT", **more: object) -> Person:
    trader.open(f"/?account=main&symbol={symbol}&order_type={kind}")
    return trader.press("Review order", quantity="0.01", limit_price=next_price(), **more)


def trade(people: People) -> None:
    trader = review(people.trader).confirm("Send LIVE order")
    trader.press("Refresh").press("Pause").press("Resume")
    trader.follow("Change…").press("Review change", limit_price=next_price())
    trader.confirm("Replace LIVE order").press("Cancel…").confirm("Cancel LIVE order")
    trader.open("/?account=main&symbol=BTC/USDT").press("[☆★].*")
    filled = people.site.trader.place(quantity=f"0.001{next_price()[-2:]}", price="50000")
    trader.open(f"/orders/{filled['id']}/").press("Reconcile")
    people.site.trader.on("demo").place(quantity=f"0.001{next_price()[-2:]}")
    trader.open("/?account=demo&symbol=BTC/USDT").press("Close…").confirm("Close PAPER position")


def manage_an_order_in_the_admin(people: People) -> None:
    order = people.site.trader.place(price=next_price())
    officer = people.officer.open(f"/admin/orders/order/{order['id']}/change/")
    officer.press("Pause").press("Resume").press("Refresh").press("Reconcile")
    for action in ("pause", "refresh", "resume"):
        officer.open(f"/admin/orders/order/?q={order['id']}")
        officer.press("Go|Run", action=action, _selected_action=[order["id"]])
    officer.open(f"/admin/orders/order/{order['id']}/change/").press("Review cancel")
    officer.press("Confirm cancel", answer="CANCEL BTC/USDT")


def plan(people: People) -> None:
    trader = review(people.trader, "iceberg", visible_quantity="0.005").confirm("Start LIVE plan")
    trader.press("Pause").press("Resume").press("Cancel plan…").confirm("Cancel LIVE plan")

    started = people.site.trader.start(
        "iceberg", limit_price=next_price(), visible_quantity="0.005"
    )
    officer = people.officer.open(f"/admin/orders/plan/{started['id']}/change/")
    officer.press("Pause").press("Resume").follow("Cancel plan…")
    officer.press("Cancel plan", answer="CANCEL BTC/USDT")


def approve(people: People) -> None:
    api, trader, officer = people.site.officer, people.trader, people.officer
    limit = api.limit("crypto", trader="trader", symbol="BTC/USDT", approval_above="1")
    review(trader).confirm("Send LIVE order for approval").press("Withdraw")
    for answer in ("Approve and send LIVE order", "Decline"):
        review(trader).confirm("Send LIVE order for approval")
        officer.open("/admin/").follow("Approve BUY").press(answer, note="Seen")
    review(trader, "iceberg", visible_quantity="0.005").confirm("Send LIVE plan for approval")
    officer.open("/admin/").follow("Approve Iceberg").press("Approve and start.*", note="Seen")
    api.ok("DELETE", f"/risk/limits/{limit['id']}")


def ask_for_more(people: People) -> None:
    api, trader, officer = people.site.officer, people.trader, people.officer
    limit = api.limit("crypto", **LOW_EXCEPTION, expires_at=after(hours=1))
    for answer in ("Decline", "Grant the exception"):
        review(trader, symbol="C1/USDT", trouble=1).follow("Request a limit increase")
        trader.press("Ask a risk officer", reason="Large", trouble=1)
        officer.open("/admin/").follow("Limit increase for").press(answer, reason="Ok", trouble=1)
    api.ok("DELETE", f"/risk/limits/{limit['id']}")
    people.site.call("busy_desk", "end_exceptions", "C1/USDT")


def kill(people: People) -> None:
    """Of one market on one account, so that the other open orders stay."""
    site, scope = people.site, {"account": "main", "symbol": "C2/USDT"}
    for person, page, more in (
        (people.trader, "/kill/mine/", {}),
        (people.officer, "/kill/", {"reason": "A drill"}),
    ):
        order = site.trader.place(price=next_price(), symbol="C2/USDT")
        person.open(page).press("Review", **scope, **more).confirm("(Cancel|Freeze) .*")
        eventually(lambda order=order: site.trader.read(order)["status"] == "canceled")
    people.officer.open("/admin/").press("Lift", answer="It is over")


def stop_a_kill(people: People) -> None:
    people.site.trader.on("troubled").place(price=next_price())
    trader = people.trader.open("/kill/mine/").press("Review", account="troubled")
    trader.confirm("Cancel .*").press("Stop canceling", reason="By hand")
    trader.press("Review what is left…")


def use_the_inbox(people: People) -> None:
    people.site.trader.preview(price=next_price())
    trader = people.trader.open("/inbox/").press("Dismiss").press("Create a URL", name="Trend")
    alert = {"symbol": "BTCUSDT", "side": "buy", "quantity": "0.01"}
    requests.post(trader.text("#secret"), json=alert, timeout=60).raise_for_status()
    trader.open("/inbox/").press("Dismiss").press("Revoke")


PARTS = (
    trade,
    manage_an_order_in_the_admin,
    plan,
    approve,
    ask_for_more,
    kill,
    stop_a_kill,
    use_the_inbox,
)
