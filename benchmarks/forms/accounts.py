"""The forms of an account's life, and those that resolve trouble at its venue."""

from benchmarks.forms.person import People, Person, new_name
from benchmarks.inside import LOSES_ITS_REPLY
from benchmarks.writes import next_price


def connect(owner: Person, venue: str) -> str:
    name = new_name()
    terms = {"id": name, "venue": venue, "key": f"key-{name}", "secret": "secret"}
    owner.open("/connect/").press("Connect", **terms).follow("Switch on…")
    owner.press("Switch on this LIVE account")
    return name


def manage(people: People) -> None:
    owner = people.owner
    owner.press("Delete the account", confirmation=connect(owner, "instant"))

    name = connect(owner, "troubled")
    owner.press("Test the connection").press("Save members")
    owner.press("Save keys", key=f"other-{name}", secret="secret")
    owner.press("Turn discovery off").press("Turn discovery on")
    owner.press("Turn the endpoint on")
    people.site.officer.post(f"/accounts/{name}/reconciliation")
    people.officer.open(f"/accounts/{name}/costs/").press("Preview", **{"form-0-cost": "60000"})
    people.officer.press("Save the costs")
    _resolve_trouble(people, name)
    owner.open(f"/accounts/{name}/").press("Deactivate")
    owner.press("Import past fills").press("Stop the import")
    owner.press("Archive the account").press("Unarchive")
    owner.press("Remove the keys", confirmation=name)


def _resolve_trouble(people: People, account: str) -> None:
    site, owner = people.site, people.owner
    owner.open(f"/?account={account}&symbol=BTC/USDT&order_type=limit")
    owner.press("Review order", quantity=LOSES_ITS_REPLY, limit_price=next_price()).confirm(
        "Send LIVE order"
    )
    [order] = site.officer.get(f"/exchange-orders/monitor?connection_id={account}")["items"]
    owner.open("/admin/queue/").press("Look again")
    site.call("busy_desk", "send_a_day_earlier", order["id"])
    owner.follow("Mark not placed…").press("Mark not placed", answer="Not there")
    owner.follow("Attach a venue id…").press("Attach a venue id", answer=account, note="Found")
    site.call("busy_desk", "lose_at_the_venue", order["id"])
    owner.open("/admin/queue/").follow("Close…").press("Close", answer="Gone")

    site.call("busy_desk", "hold_as_restored", account)
    owner.open(f"/admin/orders/restorehold/{account}/change/").follow("Mark compared…")
    owner.press("Mark compared", answer="All there")


PARTS = (manage,)
