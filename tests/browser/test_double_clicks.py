"""Every form that creates or sends something, double-clicked over a slow connection.

With scripts, the page posts once. Without them it posts twice, and the server acts once.
Each test names what it posts to, and tests/access/test_double_click_coverage.py finds what is left.
"""

import csv
import io
import re
from collections import Counter
from contextlib import closing
from functools import wraps
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.urls import resolve
from playwright.sync_api import expect

from tests.browser.steps import PASSWORD, TROUBLE, open_outcome, set_password
from tests.support.authenticator import code_for
from tests.support.desk import Desk, eventually
from tests.support.exchange import API_KEY, API_SECRET, CANCEL, CREATE, HANG_UP, READ, Answer
from tests.support.receiver import Receiver
from tests.upgrade.stored import Postgresql, Sqlite

LATENCY_MS, CLICK_MS = 400, 50
OPENS_IN_THE_PANEL = "button => button.form?.getAttribute('hx-target') === '#panel'"
KILL_HAS_BEGUN = re.compile("Canceling|Finished canceling|No order canceled")
DOUBLE_CLICKED = set()


def posts_to(*lines):
    """Fail the test unless its double clicks post to exactly these views and actions."""
    names = set(" ".join(lines).split())
    DOUBLE_CLICKED.update(names)

    def decorate(test):
        @wraps(test)
        def checked(**fixtures):
            test(**fixtures)
            assert fixtures["owner"].posted_to == names

        return checked

    return decorate


def name_of(post):
    """The view's name and, if it has several actions, the one that the address or form names."""
    view = resolve(urlsplit(post.url).path)
    [in_form] = parse_qs(post.post_data or "").get("action", [None])
    action = view.kwargs.get("action") or view.kwargs.get("name") or in_form
    return f"{view.view_name}/{action}" if action else view.view_name


def database_of(install):
    url = install.env.get("DATABASE_URL")
    return Postgresql(url) if url else Sqlite(install.home / "sibyl.sqlite3")


def reads_once_idle(venue, install):
    """A pause does not stop a check that the tracker has begun, so wait for that to end."""
    at_work = "SELECT key FROM core_lease WHERE holder IS NOT NULL"
    eventually(lambda: not database_of(install).query(at_work))
    return len(venue.calls(READ))


class Person:
    def __init__(self, page, url, has_scripts, posted_to):
        self.page, self.url, self.has_scripts, self.posts = page, url, has_scripts, []
        self.posted_to = posted_to
        self.network = page.context.new_cdp_session(page)
        self.network.send("Network.enable")
        page.on("request", self._count)

    def _count(self, request):
        if request.method == "POST" and self.posts:
            self.posts[-1] += 1

    def _set_latency(self, latency):
        speeds = {"downloadThroughput": -1, "uploadThroughput": -1}
        conditions = {"offline": False, "latency": latency, **speeds}
        self.network.send("Network.emulateNetworkConditions", conditions)

    def open(self, path):
        self.page.goto(path if path.startswith("http") else self.url + path)
        return self

    def fill(self, **typed):
        for name, value in typed.items():
            self.page.locator(f"[name={name}]:visible").last.fill(value)
        return self

    def expand(self, summary):
        self.page.locator("summary", has_text=summary).click()
        return self

    def follow(self, link):
        self.page.get_by_role("link", name=link).first.click()
        self.page.wait_for_load_state()
        return self

    def see_its_page(self):
        """With scripts, a confirmation ends on the trading screen."""
        if self.has_scripts:
            open_outcome(self.page)
        return self

    def double_click(self, name, then_shows, trouble=0, in_place=False):
        button = self.page.get_by_role("button", name=re.compile(f"^{name}$")).last
        button.hover()
        box = button.bounding_box()
        self.posts.append(0)
        self._set_latency(LATENCY_MS)
        # With scripts, a button that acts in place loads no new page.
        in_place |= self.has_scripts and button.evaluate(OPENS_IN_THE_PANEL)
        answered = (
            self.page.expect_response(lambda response: response.request.redirected_from)
            if in_place and self.has_scripts
            else self.page.expect_event("domcontentloaded")
        )
        with answered, self.page.expect_request(lambda request: request.method == "POST") as post:
            self.page.mouse.dblclick(
                box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=CLICK_MS
            )
        self._set_latency(0)
        self.posted_to.add(name_of(post.value))
        self.page.wait_for_load_state()
        expect(self.page.locator("form.htmx-request")).to_have_count(0)
        expect(self.page.locator("body")).to_contain_text(then_shows)
        expect(self.page.locator(TROUBLE)).to_have_count(trouble)
        assert self.posts[-1] == 1 or not self.has_scripts, name
        return self

    def text(self, selector):
        return self.page.locator(selector).first.inner_text()

    def audited(self, *kinds):
        export = self.page.request.get(f"{self.url}/admin/core/auditevent/export.csv")
        counts = Counter(row["kind"] for row in csv.DictReader(io.StringIO(export.text())))
        return [counts[kind] for kind in kinds]


@pytest.fixture(params=[True, False], ids=["with scripts", "without scripts"])
def person(request, open_page, install):
    people, posted_to = [], set()

    def new():
        page = open_page(java_script_enabled=request.param)
        people.append(Person(page, install.url, request.param, posted_to))
        return people[-1]

    yield new
    assert request.param or 2 in [count for each in people for count in each.posts]


@pytest.fixture
def owner(person, install, desk):
    owner = person()
    set_password(owner.page, install.password_link)
    return owner


@pytest.fixture
def venue(install, binance):
    """It must come before the fixtures that start the server."""
    install.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
    return binance


@posts_to(
    "sign-in sign-out ask-code set-password password enrol security",
    "users user tokens revoke-token time-zone",
)
def test_signing_in_security_and_users(owner, person, install):
    owner.open("/security/users/").fill(name="ann").double_click("Invite", "Send this link to ann")
    link = owner.text("#link")
    owner.page.reload()

    ann = person().open(link).fill(new_password1=PASSWORD, new_password2=PASSWORD)
    ann.double_click("Save and sign in", "New order").open("/security/enrol/")
    ann.fill(code=code_for(ann.text("#key"))).double_click("Turn it on", "Save your recovery codes")
    code = ann.text(".codes code")
    ann.open("/security/").fill(code=code).double_click("Replace the recovery codes", "Save your")
    codes = ann.page.locator(".codes code").all_inner_texts()
    ann.page.reload()
    ann.open("/security/password/").fill(old_password=PASSWORD)
    ann.fill(new_password1=PASSWORD * 2, new_password2=PASSWORD * 2)
    ann.double_click("Change the password", "Your password is changed")
    ann.double_click("Sign out", "Sign in").fill(username="ann", password=PASSWORD * 2)
    ann.double_click("Sign in", "Enter your code").fill(code=codes[0])
    ann.double_click("Continue", "New order")

    ann.open("/security/time-zone/").double_click("Save", "Your time zone is saved")
    ann.open("/security/tokens/").fill(name="Reports").double_click(
        "Create token", "Copy the token"
    )
    reports = Desk(ann.text("#secret"), install.url)
    ann.page.reload()
    expect(ann.page.get_by_role("row", name="Reports")).to_have_count(1)
    assert reports.get("/accounts")
    ann.double_click("Revoke", "no longer works")
    ann.open("/security/").fill(code=codes[1]).double_click("Remove", "second factor is removed")
    ann.open("/security/enrol/").fill(code=code_for(ann.text("#key")))
    ann.double_click("Turn it on", "Save your recovery codes")

    owner.open("/security/users/").follow("ann")
    owner.expand("End a lockout").double_click("End the lockout", "not locked out")
    owner.expand("second factor").double_click("Reset the second factor", "ann is signed out")
    owner.expand("password").double_click("Reset the password", "Send this link to ann")
    link = owner.text("#link")
    owner.page.reload()
    set_password(ann.page, link)
    kinds = ("user_invited", "recovery_codes_renewed", "token_revoked", "second_factor_failed")
    assert owner.audited(*kinds) == [1, 1, 1, 0]

    owner.open("/admin/").double_click("Sign out", "Sign in")
    expect(owner.open("/admin/").page.get_by_role("button", name="Sign in")).to_be_visible()
    owner.fill(username="owner", password=PASSWORD).double_click("Sign in", "Freezes")
    # The other is Ann's.
    assert owner.audited("signed_out") == [2]


@posts_to(
    "ticket review change cancel cancel-review approval limit-request",
    "cancel-mine kill-switch kill",
)
def test_orders_approvals_and_kills(owner, person, install, desk):
    ann = person()
    set_password(ann.page, re.search(r"http\S+", install.ok("adduser", "ann"))[0])
    desk.limit(trader="ann", approval_above="3000")

    def review(quantity, trouble=0):
        ann.open("/?order_type=limit").fill(quantity=quantity, limit_price="49000")
        return ann.double_click("Review order", f"BUY {quantity} BTC", trouble)

    def send_for_approval(quantity):
        review(quantity).fill(confirmation=f"BUY {quantity} BTC")
        ann.double_click("Send PAPER order for approval", "Awaiting approval")

    review("0.01").fill(confirmation="BUY 0.01 BTC").double_click("Send PAPER order", "Open")
    # Until the form is in the panel, the field of that name is the ticket's.
    expect(ann.follow("Change…").page.get_by_role("button", name="Review change")).to_be_visible()
    ann.fill(limit_price="48000").double_click("Review change", "48,000")
    ann.fill(confirmation=ann.text(".phrase")).double_click("Replace PAPER order", "Open")
    ann.double_click("Cancel…", "Cancel this order?").fill(confirmation="CANCEL BTC/USDT")
    ann.double_click("Cancel PAPER order", "Canceled")

    send_for_approval("0.07")
    ann.double_click("Withdraw", "Withdrawn")
    send_for_approval("0.08")
    owner.open("/admin/").follow("Approve BUY").fill(note="No").double_click("Decline", "Withdrawn")
    send_for_approval("0.09")
    owner.open("/admin/").follow("Approve BUY").fill(note="Yes")
    owner.double_click("Approve and send PAPER order", "Open")

    review("0.13", trouble=1).follow("Request a limit increase").fill(reason="A hunch")
    ann.double_click("Ask a risk officer", "officers are alerted", trouble=1)
    owner.open("/admin/").follow("Limit increase for").fill(reason="Too much")
    owner.double_click("Decline", "owner declined: “Too much”", trouble=1)
    review("0.12", trouble=1).follow("Request a limit increase").fill(reason="Rebalancing")
    ann.double_click("Ask a risk officer", "officers are alerted", trouble=1)
    owner.open("/admin/").follow("Limit increase for").fill(reason="Agreed")
    owner.double_click("Grant the exception", "granted it until", trouble=1)

    ann.open("/kill/mine/").double_click("Review", "to confirm").fill(
        confirmation=ann.text(".phrase")
    )
    ann.double_click("Cancel.*", KILL_HAS_BEGUN)
    owner.open("/kill/").fill(reason="A drill").double_click("Review", "to confirm")
    owner.fill(confirmation=owner.text(".phrase")).double_click("Freeze.*", KILL_HAS_BEGUN)

    def statuses():
        return Counter(order["status"] for order in desk.get("/exchange-orders"))

    eventually(lambda: statuses()["canceled"] == 3)
    assert (statuses()["withdrawn"], statuses()["open"], statuses()["blocked"]) == (2, 0, 0)
    kinds = ("room_requested", "room_declined", "room_granted", "orders_killed", "frozen")
    assert owner.audited(*kinds) == [2, 1, 1, 2, 1]


@posts_to(
    "ticket plan-review plan-approval plan-pause plan-cancel plan-cancel-review",
    "admin:orders_plan_act/pause admin:orders_plan_act/resume admin:orders_plan_act/cancel",
)
def test_plans(owner, person, install, desk):
    ann = person()
    set_password(ann.page, re.search(r"http\S+", install.ok("adduser", "ann"))[0])
    desk.limit(trader="ann", approval_above="3000")

    def review(quantity):
        ann.open("/?order_type=iceberg").fill(quantity=quantity, limit_price="49000")
        ann.fill(visible_quantity="0.01").double_click("Review order", "Review this plan")
        return ann.fill(confirmation=f"ICEBERG BUY {quantity} BTC")

    review("0.05").double_click("Start PAPER plan", "resting slice").see_its_page()
    ann.double_click("Pause", "Paused by ann").double_click("Resume", "Resumed by ann")
    ann.double_click("Cancel plan…", "Cancel this plan?").fill(confirmation="CANCEL BTC/USDT")
    ann.double_click("Cancel PAPER plan", "Canceled by ann")

    review("0.09").double_click("Send PAPER plan for approval", "Awaiting approval")
    owner.open("/admin/").follow("Approve Iceberg").fill(note="Yes")
    owner.double_click("Approve and start PAPER plan", "resting slice")
    owner.open(f"/admin/orders/plan/{desk.get('/plans')['items'][0]['id']}/change/")
    owner.double_click("Pause", "Paused by owner").double_click("Resume", "is working")
    owner.follow("Cancel plan…").fill(answer="CANCEL BTC/USDT")
    owner.double_click("Cancel plan", "is canceled")

    eventually(lambda: [o["status"] for o in desk.get("/exchange-orders")] == ["canceled"] * 2)
    assert owner.audited("plan_moved") == [9]


@posts_to("favourite close review")
def test_starring_a_market_and_closing_a_position(owner, desk):
    desk.place("sell", order_type="stop_market", trigger_price="48000")
    owner.open("/").double_click("Add to favourites", "★")
    owner.double_click("Close BTC on demo", "This first cancels").fill(
        confirmation="CLOSE 0.84 BTC"
    )
    owner.double_click("Close PAPER position", "0.84 BTC")
    eventually(lambda: desk.wallet("BTC")[2] == "0")
    assert owner.audited("order_moved") == [6]


@posts_to("inbox inbox-dismiss draft-dismiss inbox-revoke account-change/binance-endpoint")
def test_bots_and_signals(owner, desk):
    desk.preview()
    owner.open("/inbox/").double_click("Dismiss", "One that you make with an API token")
    owner.open("/accounts/demo/").double_click("Turn the endpoint off", "endpoint is off")
    owner.open("/inbox/").fill(name="Trend").double_click("Create a URL", "Copy the URL now")
    alert = {"symbol": "BTCUSDT", "side": "buy", "quantity": "0.01"}
    assert requests.post(owner.text("#secret"), json=alert).status_code == 200

    owner.open("/inbox/").double_click("Dismiss", "Last deliveries")
    expect(owner.page.locator("#waiting")).to_contain_text("No draft is waiting")
    owner.double_click("Revoke", "The URL no longer works")

    assert owner.audited("account_changed", "signal_added", "signal_revoked") == [1, 1, 1]


@posts_to(
    "limit-request cancel-mine kill kill-rest",
)
def test_an_officers_own_increase_and_canceling_stops(owner, desk):
    large = desk.preview(quantity="0.12")
    owner.open(f"/orders/{large['id']}/room/").double_click("Grant the exception", "BUY 0.12 BTC")
    assert owner.audited("room_requested", "room_granted") == [1, 1]

    desk.place()
    desk.place(price="49000")
    stop = desk.place("sell", order_type="stop_market", trigger_price="48000")
    owner.open("/kill/mine/").double_click("Review", "to confirm")
    owner.fill(confirmation=owner.text(".phrase")).double_click("Cancel", KILL_HAS_BEGUN)
    owner.double_click("Review with the stops…", "stops are canceled too")
    owner.fill(confirmation=owner.text(".phrase")).double_click("Cancel", KILL_HAS_BEGUN)
    eventually(lambda: desk.read(stop)["status"] == "canceled")
    assert owner.audited("orders_killed") == [2]


@posts_to(
    "refresh tracking admin:orders_order_changelist/refresh",
    "admin:orders_order_changelist/pause admin:orders_order_changelist/resume",
)
def test_refreshing_and_pausing(venue, owner, install, desk):
    install.connect(venue)
    order = desk.on("main").place(price="49000")
    [at_venue] = venue.open_orders()

    def click(name, then_shows, trouble=0):
        owner.double_click(name, then_shows, trouble, in_place=True)

    def run_on_the_list(action, then_shows):
        owner.open("/admin/orders/order/").page.check("[name=_selected_action]")
        owner.page.select_option("[name=action]", action)
        owner.double_click("Go", then_shows)
        expect(owner.page.locator(".messagelist li")).to_have_count(1)

    # While tracking is paused, every read at the venue comes from a click.
    for path, filled in [(f"/orders/{order['id']}/", "0.001"), ("/orders/", "0.002")]:
        owner.open(path)
        click("Pause", "Paused")
        reads = reads_once_idle(venue, install)
        venue.add_fill(at_venue, at_venue.quantity / 10)
        click("Refresh", filled)
        assert len(venue.calls(READ)) == reads + 1
        click("Resume", "Pause")
        expect(owner.page.get_by_text("Paused", exact=True)).to_have_count(0)

    run_on_the_list("pause", "is paused")
    reads = reads_once_idle(venue, install)
    run_on_the_list("refresh", "is open")
    assert len(venue.calls(READ)) == reads + 1
    run_on_the_list("resume", "is resumed")

    timeline = owner.open(f"/orders/{order['id']}/").text(".timeline")
    assert re.findall(r"Tracking (\w+)", timeline) == ["paused", "resumed"] * 3
    venue.answer(READ, Answer(503), times=1000)
    click("Refresh", "could not be read", trouble=1)


@posts_to(
    "connect account-test account-activate ticket review",
    "account-change/delete account-change/members account-change/keys account-change/discovery",
    "account-change/deactivate account-change/history account-change/stop-history",
    "account-change/archive account-change/unarchive account-change/remove-keys",
    "admin:orders_order_act/pause admin:orders_order_act/resume admin:orders_order_act/refresh",
    "admin:orders_order_act/reconcile admin:orders_order_act/cancel",
    "admin:orders_cancellation_act/confirm",
)
def test_accounts_and_orders_at_a_venue(venue, owner, desk):
    def connect(name):
        owner.open("/connect/").fill(id=name, venue="binance", key=API_KEY, secret=API_SECRET)
        return owner.double_click("Connect", f"{name} is connected to Binance")

    connect("oops").expand("Delete").fill(confirmation="oops")
    owner.double_click("Delete the account", "oops is deleted")

    connect("main").double_click("Test the connection", "Accepted. Assets held")
    owner.page.reload()
    owner.follow("Switch on…").double_click("Switch on this LIVE account", "main is active")
    owner.expand("Choose members").double_click("Save members", "members are saved")
    owner.expand("new keys").fill(key=API_KEY, secret=API_SECRET).double_click(
        "Save keys", "replaced"
    )
    owner.double_click("Turn discovery off", "Discovery is off")
    owner.double_click("Turn discovery on", "Discovery is on")
    owner.double_click("Turn discovery off", "Discovery is off")

    owner.open("/?account=main&order_type=limit").fill(quantity="0.01", limit_price="49000")
    owner.double_click("Review order", "BUY 0.01 BTC").fill(confirmation=owner.text(".phrase"))
    owner.double_click("Send LIVE order", "Open")
    [order] = desk.get("/exchange-orders")
    owner.open(f"/admin/orders/order/{order['id']}/change/").double_click("Pause", "is paused")
    owner.double_click("Resume", "is resumed").double_click("Refresh", "is open")
    owner.double_click("Reconcile", "Fills: 0").double_click("Review cancel", "CANCEL BTC/USDT")
    owner.fill(answer=re.search(r"CANCEL [A-Z/ ]*[A-Z]\b", owner.text("form.row-action"))[0])
    owner.double_click("Confirm cancel", "ancel")
    eventually(lambda: desk.read(order)["status"] == "canceled")
    assert (len(venue.calls(CREATE)), len(venue.calls(CANCEL))) == (1, 1)

    owner.open("/accounts/main/").expand("Deactivate").double_click("Deactivate", "is not tracked")
    owner.double_click("Import past fills", "has started").double_click(
        "Stop the import", "stopped"
    )
    owner.expand("Archive").double_click("Archive the account", "main is archived")
    owner.double_click("Unarchive", "no longer archived").expand("Remove the keys")
    owner.fill(confirmation="main").double_click("Remove the keys", "keys are removed")
    kinds = (
        "account_deleted",
        "keys_replaced",
        "discovery_switched",
        "import_stopped",
        "keys_removed",
    )
    assert owner.audited(*kinds) == [1, 1, 3, 1, 1]


@posts_to(
    "refresh reconcile cancel cancel-mine kill kill-stop kill-rest",
    "admin:orders_order_act/recover admin:orders_order_act/not-placed",
    "admin:orders_order_act/attach admin:orders_order_act/close",
    "admin:orders_restorehold_act/compared",
)
def test_resolving_trouble_at_a_venue(venue, owner, install, desk):
    install.connect(venue)
    database, main = database_of(install), desk.on("main")
    venue.answer(CREATE, HANG_UP)
    order = main.place(price="49000")
    main.act(order, "tracking", enabled=False)
    owner.open(f"/orders/{order['id']}/")
    reads = reads_once_idle(venue, install)
    owner.double_click("Recover", "has not shown this order", in_place=True)
    assert len(venue.calls(READ)) == reads + 1
    main.act(order, "tracking", enabled=True)
    owner.open("/admin/queue/").double_click("Look again", "is unknown")
    database.execute("UPDATE orders_order SET submitted_at = '2020-01-01 00:00:00'")
    owner.follow("Mark not placed…").fill(answer="Not there")
    owner.double_click("Mark not placed", "budget is given back")
    found = venue.add_order("BTC/USDT", "buy", "0.01", "49000")
    owner.follow("Attach a venue id…").fill(answer=found.id, note="Same terms")
    owner.double_click("Attach a venue id", "is attached")

    venue.add_fill(found, found.quantity / 2)
    main.act(order, "refresh")
    owner.open(f"/orders/{order['id']}/").double_click("Reconcile", "The fills")
    venue.answer(CANCEL, Answer(503), times=1000)
    owner.open("/kill/mine/").double_click("Review", "to confirm")
    owner.fill(confirmation=owner.text(".phrase")).double_click("Cancel LIVE orders", "may still")
    owner.expand("Stop canceling").fill(reason="By hand")
    owner.double_click("Stop canceling", "has stopped canceling")
    owner.double_click("Review what is left…", "to confirm")

    venue.answer(READ, Answer(503), times=1000)
    owner.open(f"/orders/{order['id']}/").double_click("Cancel…", "could not be read")
    owner.double_click("Review on stale figures", "Stale.")
    database.execute("UPDATE orders_pollingstate SET needs_review = TRUE")
    owner.open("/admin/queue/").follow("Close…").fill(answer="Gone")
    owner.double_click("Close", "Closed without a final status")
    database.execute(
        "INSERT INTO orders_restorehold (account_id, since) VALUES ('main', '2020-01-01 00:00:00')"
    )
    owner.open("/admin/orders/restorehold/main/change/").follow("Mark compared…")
    owner.fill(answer="All there").double_click("Mark compared", "compare")

    assert owner.audited("orders_killed", "kill_stopped", "account_compared") == [1, 1, 1]
    assert (main.read(order)["status"], len(venue.calls(CREATE))) == ("closed", 1)


@posts_to(
    "office office-lift office-try admin:riskguard_freeze_add admin:riskguard_freeze_act/lift",
    "admin:riskguard_limit_add admin:riskguard_limit_change admin:riskguard_limit_act/remove",
    "admin:riskguard_profile_add admin:riskguard_profile_change admin:riskguard_assignment_change",
    "admin:riskguard_rate_add admin:riskguard_rate_change admin:riskguard_rate_act/remove",
    "admin:paper_pinnedprice_add admin:paper_pinnedprice_change admin:paper_pinnedprice_act/unpin",
    "admin:auth_group_add admin:auth_group_change admin:auth_group_delete",
    "admin:access_user_change admin:access_token_act/revoke",
)
def test_the_admin(owner, desk):
    owner.open("/admin/").fill(reason="A drill").double_click("Freeze", "Trading is frozen")
    owner.fill(answer="Over").double_click("Lift", "The freeze is lifted")
    owner.open("/admin/riskguard/freeze/add/").fill(reason="Again").double_click("Save", "frozen")
    owner.open(f"/admin/riskguard/freeze/{desk.get('/risk/freezes')[0]['id']}/change/").follow(
        "Lift…"
    )
    owner.fill(answer="Over").double_click("Lift", "lifted")

    owner.open("/admin/riskguard/limit/add/").page.select_option("[name=profile]", "practice")
    owner.fill(symbol="ETH/USDT", max_quantity="5", reason="Thin").double_click("Save", "ETH/USDT")
    [limit] = desk.get("/risk/limits")
    row = f"/admin/riskguard/limit/{limit['id']}/change/"
    owner.open(row).fill(max_quantity="4", reason="Thinner").double_click("Save", "max quantity 4")
    owner.open(row).follow("Remove…").fill(answer="Over").double_click("Remove", "removed")

    owner.open("/admin/riskguard/profile/practice/change/").fill(
        max_order_value="4000", reason="Less"
    )
    owner.double_click("Save", "practice")
    owner.open("/admin/riskguard/rate/add/").page.select_option("[name=profile]", "crypto")
    owner.fill(asset="EUR", rate="1.1", reason="Today's").double_click("Save", "EUR")
    owner.follow("EUR").fill(rate="1.2", reason="Tomorrow's")
    owner.double_click("Save and continue editing", "changed successfully")
    owner.follow("Remove…").fill(answer="Unused").double_click("Remove", "The rate is removed")
    owner.open("/admin/riskguard/profile/add/").fill(name="careful", currency="USD", reason="New")
    owner.double_click("Save and add another", "added successfully")
    owner.open("/admin/riskguard/assignment/demo/change/").fill(reason="Stricter")
    owner.page.select_option("[name=profile]", "careful")
    owner.double_click("Save", "changed successfully")
    expect(owner.page.get_by_role("row", name="demo")).to_contain_text("careful")
    owner.open("/admin/paper/pinnedprice/add/").page.select_option("[name=symbol]", "ETH/USDT")
    owner.fill(bid="3000", ask="3001")
    owner.double_click("Save", "ETH/USDT").follow("ETH/USDT").fill(ask="3002")
    owner.double_click("Save", "3,002").follow("ETH/USDT").double_click("Unpin", "drifts again")
    owner.open("/admin/auth/group/add/").fill(name="Juniors").double_click("Save", "Juniors")
    owner.follow("Juniors").fill(name="Seniors").double_click("Save", "changed successfully")
    owner.follow("Seniors").follow("Delete").double_click("Yes, I.m sure", "deleted")
    owner.open("/admin/try/?profile=practice").double_click("Try these limits", "no decisions")
    owner.open("/admin/access/user/1/change/").page.uncheck("[name=is_trader]")
    owner.double_click("Save", "changed successfully")
    owner.open("/admin/access/token/1/change/").double_click("Revoke", "no longer works")

    expected = {
        "frozen": 2,
        "freeze_lifted": 2,
        "limit_changed": 3,
        "profile_changed": 2,
        "assignment_changed": 1,
        "rate_changed": 3,
        # The first is BTC's, from before the test.
        "price_pinned": 4,
        "group_changed": 3,
        "token_revoked": 1,
    }
    assert dict(zip(expected, owner.audited(*expected), strict=True)) == expected


@posts_to(
    "account-costs account-costs-save",
    "office-record office-explain admin:orders_entry_act/reverse",
)
def test_the_books(venue, owner, desk, install):
    venue.balances = {"BTC": "2", "USDT": "1000"}
    install.connect(venue)
    desk.post("/accounts/main/reconciliation")
    venue.credit("ETH", "3")

    owner.open("/accounts/main/costs/").fill(**{"form-0-cost": "60000"})
    owner.double_click("Preview", "Nothing is saved yet")
    owner.double_click("Save the costs", "The opening costs are saved")

    def opened():
        desk.post("/accounts/main/reconciliation")
        return desk.get("/breaks")["count"]

    eventually(opened)
    owner.open("/admin/").follow("Explain").page.select_option("[name=kind]", "income")
    owner.fill(note="Staking").double_click("Explain", "explained by owner")

    owner.open("/admin/record/").page.select_option("[name=kind]", "assignment")
    owner.page.select_option("[name=account]", "main")
    owner.page.select_option("[name=from_trader]", label="owner")
    owner.fill(asset="BTC", quantity="1", note="Reserve").double_click("Record", "is recorded")
    owner.follow("Reverse…").fill(answer="A slip").double_click("Reverse", "is reversed")

    kinds = ("opening_costs_set", "break_explained", "entry_recorded", "entry_reversed")
    assert owner.audited(*kinds) == [1, 1, 1, 1]


@pytest.fixture
def receiver(install):
    """It must come before the fixtures that start the server."""
    install.env["SIBYL_WEBHOOK_HOSTS"] = "127.0.0.1"
    with closing(Receiver()) as receiver:
        yield receiver


@posts_to(
    "admin:access_webhook_add admin:access_webhook_act/off",
    "admin:access_webhook_act/on admin:access_webhook_act/retry",
)
def test_webhooks(receiver, owner, desk):
    receiver.status = 500
    owner.open("/admin/access/webhook/add/").fill(url=receiver.url)
    owner.page.get_by_label("User").select_option(label="owner")
    owner.double_click("Add webhook", "It is not shown again").follow("Open the webhook")
    owner.double_click("Switch off", "The webhook is switched off")
    owner.double_click("Switch on", "goes on from where it stopped")
    desk.preview()
    retry = owner.page.get_by_role("button", name="Retry now")
    eventually(lambda: owner.page.reload() and retry.count() and "Failing." in owner.text("body"))
    owner.double_click("Retry now", "goes on from where it stopped")

    assert owner.audited("webhook_added", "webhook_switched") == [1, 3]
