import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.steps import PASSWORD, go, set_password
from tests.support.authenticator import code_for
from tests.support.desk import Desk, eventually


def test_the_owner_enrols_signs_in_with_a_recovery_code_and_manages_a_token(page, install):
    page.get_by_role("link", name="Security").click()
    page.get_by_role("link", name="Set it up").click()
    expect(page.locator("svg.qr")).to_be_visible()
    page.get_by_label("Code", exact=True).fill(code_for(page.locator("#key").inner_text()))
    page.get_by_role("button", name="Turn it on").click()
    recovery_code = page.locator(".codes code").first.inner_text()

    page.get_by_role("button", name="Sign out").click()
    page.goto(f"{install.url}/security/tokens/")
    page.get_by_label("Username").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Code").fill(recovery_code)
    page.get_by_role("button", name="Continue").click()

    page.get_by_label("Name").fill("Reports")
    page.get_by_role("button", name="Create token").click()
    reports = Desk(page.locator("#secret").inner_text(), install.url)
    assert reports.get("/accounts")[0]["id"] == "demo"
    page.get_by_role("row", name="Reports").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="Reports")).to_contain_text("Revoked")
    assert reports.request("GET", "/accounts").status_code == 401


def test_the_policy_stops_inline_script_and_style_and_the_tests_hear_of_it(page, open_page):
    page.evaluate("""() => {
      document.body.append(Object.assign(document.createElement("script"), {text: "ran = 1"}));
      document.body.setAttribute("style", "display: none");
    }""")
    # Playwright delivers reports only while it is being called.
    eventually(lambda: page.title() and len(open_page.errors) >= 2)

    heard = sorted(error.split()[0] for error in open_page.errors)
    assert heard == ["script-src-elem", "style-src-attr"]
    open_page.errors.clear()


def test_the_api_pages_send_a_request_under_the_policy(page, install, desk):
    page.goto(f"{install.url}/api/v1/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".modal-ux input").fill(desk.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator('[data-path="/api/v1/exchange-orders/preview"]').click()
    page.locator('[data-path="/api/v1/paper/balances"]').click()
    balances = page.locator(".opblock", has=page.locator('[data-path="/api/v1/paper/balances"]'))
    balances.get_by_role("button", name="Try it out").click()
    balances.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text('"USDT": "24850"')


def test_every_kind_of_page_loads_under_the_policy(page, install, desk):
    desk.place()
    desk.cancel(desk.place(price="49000"))
    desk.limit(max_quantity="5")
    desk.freeze()

    def links(selector):
        return page.locator(selector).evaluate_all("links => links.map(link => link.href)")

    pages = [*links("nav a"), f"{install.url}/connect/", f"{install.url}/accounts/demo/"]
    go(page, "Risk office")
    pages += dict.fromkeys(links('a[href^="/admin/"]'))
    for url in pages:
        assert page.goto(url).status == 200, url
        for first_row in links("#result_list tbody th a")[:1]:
            assert page.goto(first_row).status == 200, first_row
    assert f"{install.url}/admin/riskguard/limit/add/" in pages


@pytest.fixture
def member(browser, open_page, install, binance):
    """Ann's page, on a server where she is the only member of the account `main`."""
    link = re.search(r"http\S+", install.ok("adduser", "ann"))[0]
    install.connect(binance, member="ann")
    install.start()
    return set_password(open_page(), install.url + urlsplit(link).path)


def test_a_page_that_a_post_led_to_comes_back_after_the_session_ends(member, install):
    member.goto(f"{install.url}/accounts/main/")
    member.get_by_role("button", name="Test the connection").click()
    expect(member.locator("#test")).to_contain_text("Accepted.")

    member.context.clear_cookies(name="sibyl_session")
    member.get_by_label("Username").fill("ann")
    expect(member.get_by_text("Nothing was done")).to_have_count(0)
    member.get_by_label("Password").fill(PASSWORD)
    member.get_by_role("button", name="Sign in").click()

    expect(member).to_have_url(f"{install.url}/accounts/main/")


def test_a_removed_members_open_page_says_so_and_keeps_saying_so(member, install):
    member.goto(f"{install.url}/?account=main")
    install.ok("adduser", "root", "--role", "officer")
    officer = install.sign_in("root")
    token = {"csrfmiddlewaretoken": officer.cookies["sibyl_csrf"]}
    officer.post(f"{install.url}/accounts/main/members/", token)

    band = member.locator("#offline")
    expect(band).to_contain_text("you no longer have access")
    member.evaluate("""() => new Promise((done) =>
      document.getElementById("poll").addEventListener("htmx:afterRequest", () => setTimeout(done)))
    """)
    assert band.is_visible()
