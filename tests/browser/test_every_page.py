"""What must hold of every trader's page, with something of each kind on it."""

import re

from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve
from playwright.sync_api import expect

from orders.pages.urls import urlpatterns
from tests.browser.steps import review, set_password

# What only a button or a part of a page asks for, and downloads.
NOT_PAGES = """
    market-panel order-book own-orders markets favourite close tracking-state live refresh
    tracking cancel reconcile draft fee comparison inbox-dismiss draft-dismiss inbox-revoke
    plan-chart plan-fee plan-draft plan-pause plan-cancel kill-rest kill-stop account-imports
    account-test account-change account-costs-save statement-download entries-export
    history-export monitor-export trading-costs-export
"""
RAW_NAME = re.compile(r"\b[a-z]+(_[a-z]+)+\b|\.\d{13}|\d…")
# The text outside code samples, and what is wider than its box.
TEXT = """() => {
  for (const each of document.querySelectorAll("main :is(code, pre, textarea)")) each.hidden = true;
  return document.querySelector("main").innerText;
}"""
CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(".card")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.id || box.className)"""


def fill_the_desk(install, desk, binance):
    """Yields the address of each page."""
    install.connect(binance)
    install.ok("adduser", "ann", "--role", "trader", "--role", "officer")
    ann = install.desk("ann")
    desk.limit(trader="ann", approval_above="100")
    for profile in ("practice", "crypto"):
        ann.limit(
            profile,
            trader="owner",
            max_orders_per_minute=100,
            max_orders_per_second=100,
            auto_freeze=False,
        )
    filled = desk.place("buy", "0.03")
    desk.place("sell", "0.0137")
    desk.on("main").place(price="49000")
    resting = desk.place(price="49700")
    desk.place("sell", "0.05", order_type="stop_market", trigger_price="49000")
    desk.place("buy", "0.7", "0.052", "ETH/BTC")
    blocked = desk.place(quantity="0.2")
    desk.place(price="20000")
    plan = desk.start(
        "bracket", "buy", "0.5", symbol="ETH/USDT", take_profit="3700", stop_loss="3300"
    )
    waiting, waiting_plan = ann.place(), ann.start("twap", duration_seconds=60, slices=2)
    kill = desk.post("/kills/preview", symbol="BTC")
    of_order, of_plan = f"/orders/{resting['id']}", f"/plans/{plan['id']}"
    simple = """
        / /?account=main /chart/ /desk/ /portfolio/ /statement/ /orders/ /orders/example/ /inbox/
        /plans/ /kill/ /kill/mine/ /history/ /costs/ /connect/ /accounts/ /accounts/demo/
        /accounts/main/ /accounts/main/costs/ /limits/ /wallet/ /wallet/?account=main /security/
        /security/enrol/ /security/password/ /security/tokens/ /security/time-zone/
    """
    fixed = [*simple.split(), f"{of_order}/change/", f"{of_plan}/", f"/kill/{kill['id']}/"]
    fixed += [f"/orders/{each['id']}/" for each in (filled, resting, blocked)]
    fixed += [f"/orders/{blocked['id']}/room/", f"/orders/{waiting['id']}/approval/"]
    yield from [*fixed, f"/plans/{waiting_plan['id']}/approval/"]
    # These lapse after a minute.
    yield f"/orders/{desk.preview(quantity=None, quote_amount='500')['id']}/review/"
    yield f"/plans/{desk.plan(stop_loss='49000', take_profit='52000')['id']}/review/"
    yield f"{of_order}/cancel/{desk.act(resting, 'cancel/preview')['cancel_id']}/"
    yield f"{of_plan}/cancel/{desk.on_plan(plan, 'cancel/preview')['cancel_id']}/"
    install.ok("shell", "-c", "Account.objects.filter(pk='main').update(is_active=False)")
    yield "/accounts/main/activate/"


def faults_of(page):
    expect(page.locator(".htmx-request")).to_have_count(0)
    faults = []
    for scheme, width in (("light", 1440), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        faults += [
            (width, found["id"], [node["target"] for node in found["nodes"][:3]])
            for found in Axe().run(page).response["violations"]
            if found["impact"] in ("serious", "critical")
        ]
        faults += [(width, "cut off", box) for box in page.evaluate(CUT_OFF)]
    return faults + [found[0] for found in RAW_NAME.finditer(page.evaluate(TEXT))]


def test_no_page_has_a_serious_barrier_a_raw_name_or_a_column_cut_off(open_page, install, binance):
    install.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
    desk, page = install.start().desk(), open_page()
    desk.pin("49990", "50000")
    page.goto(f"{install.url}/sign-in/")
    faults, seen = {"sign-in": faults_of(page)}, set()
    set_password(page, install.password_link)
    review(page, "0.01")
    expect(page.get_by_label("to confirm")).to_be_focused()
    faults["review in place"] = faults_of(page)

    for path in fill_the_desk(install, desk, binance):
        assert (page.goto(install.url + path).status, page.url) == (200, install.url + path)
        faults[path] = faults_of(page)
        seen.add(resolve(path.partition("?")[0]).url_name)

    faults = {path: found for path, found in faults.items() if found}
    assert not faults, str(faults)
    assert {each.name for each in urlpatterns} - seen == set(NOT_PAGES.split())
