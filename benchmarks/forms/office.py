"""The admin's forms for freezes, limits, prices, the ledger and webhooks."""

from contextlib import closing

from benchmarks.forms.person import People, new_name
from benchmarks.writes import next_price
from tests.support.desk import eventually
from tests.support.receiver import Receiver

RISK = "/admin/riskguard"


def freeze(people: People) -> None:
    officer, terms = people.officer, {"symbol": "C2/USDT", "reason": "A drill"}
    officer.open("/admin/").press("Freeze", **terms).press("Lift", answer="It is over")
    officer.open(f"{RISK}/freeze/add/").press("Save", **terms)
    [frozen] = people.site.officer.get("/risk/freezes")
    officer.open(f"{RISK}/freeze/{frozen['id']}/change/").follow("Lift…")
    officer.press("Lift", answer="It is over")


def set_limits(people: People) -> None:
    officer, stay = people.officer, "Save and continue editing"
    officer.open(f"{RISK}/limit/add/")
    officer.press(stay, profile="crypto", symbol="C1", max_quantity="5", reason="Thin")
    officer.press(stay, max_quantity="4", reason="Thinner")
    officer.follow("Remove…").press("Remove", answer="It is over")

    officer.open(f"{RISK}/rate/add/")
    officer.press(stay, profile="crypto", asset="EUR", rate="1.1", reason="Today's")
    officer.press(stay, rate="1.2", reason="Tomorrow's")
    officer.follow("Remove…").press("Remove", answer="Unused")

    officer.open(f"{RISK}/profile/crypto/change/")
    officer.press("Save", max_order_value=f"{next_price()}0000", reason="A review")
    officer.open(f"{RISK}/profile/add/").press(
        "Save", name=new_name(), currency="USD", reason="New"
    )
    for profile in ("crypto", "strict"):
        officer.open(f"{RISK}/assignment/strict/change/").press(
            "Save", profile=profile, reason="Ok"
        )
    officer.open("/admin/try/?profile=crypto").press("Try these limits", days="1")


def pin_a_price(people: People) -> None:
    officer = people.officer.open("/admin/paper/pinnedprice/add/")
    officer.press("Save", symbol="ETH/USDT", bid="3000", ask="3001").follow("ETH/USDT")
    officer.press("Save", ask="3002").follow("ETH/USDT").press("Unpin")


def keep_the_books(people: People) -> None:
    officer = people.officer.open("/admin/record/")
    officer.press("Record", kind="income", account="main", asset="BTC", quantity="1", note="Staked")
    officer.follow("Reverse…").press("Reverse", answer="A slip")
    people.site.officer.post("/accounts/main/reconciliation")
    officer.open(f"/admin/explain/{people.site.call('busy_desk', 'add_a_break')}/")
    officer.press("Explain", kind="income", note="An airdrop")


def add_a_webhook(people: People) -> None:
    with closing(Receiver()) as receiver:
        receiver.status = 500
        owner = people.owner.open("/admin/access/webhook/add/")
        owner.press("Add webhook", url=receiver.url, user="trader").follow("Open the webhook")
        people.site.trader.place(price=next_price())
        eventually(lambda: "Retry now" in owner.open(owner.browser.url).text("body"))
        owner.press("Retry now").press("Switch off").press("Switch on").press("Switch off")


PARTS = (freeze, set_limits, pin_a_price, keep_the_books, add_a_webhook)
