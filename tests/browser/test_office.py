import re

from playwright.sync_api import expect

from tests.browser.steps import go, review, set_password, type_phrase


def test_three_strikes_freeze_a_trader_and_an_officer_lifts_it_and_tries_a_limit(page, desk):
    desk.place()
    for _ in range(3):
        review(page, "0.2")
        type_phrase(page, "BUY 0.2 BTC")
        expect(page.locator("#status")).to_have_text("Blocked")
    expect(page.locator("#outcome")).to_contain_text("your trading is now frozen")

    go(page, "Risk office")
    page.get_by_label("Reason for lifting").fill("Only practice")
    page.get_by_role("button", name="Lift").click()
    expect(page.locator("#freezes")).to_contain_text("Nobody is frozen")

    page.get_by_role("link", name="Try these limits").click()
    page.get_by_label("Max order value").fill("500")
    page.get_by_role("button", name="Try these limits").click()
    expect(page.locator("#result")).to_contain_text("1 allowed order would have been stopped")


def test_two_officers_edit_one_limit_and_neither_change_is_lost(page, desk, install, open_page):
    install.ok("adduser", "alice", "--role", "trader")
    link = re.search(r"http\S+", install.ok("adduser", "ben", "--role", "officer"))[0]
    owner, ben = page, set_password(open_page(), link)
    desk.limit(trader="alice", max_order_value="4000", max_orders_per_day=10)
    for officer in (owner, ben):
        officer.goto(f"{install.url}/admin/riskguard/limit/")
        officer.get_by_role("link", name="The limits for alice").click()

    owner.get_by_label("Max order value").fill("100")
    owner.get_by_label("Reason").fill("Tighter")
    owner.get_by_role("button", name="Save", exact=True).click()
    expect(owner.locator("#result_list")).to_contain_text("max order value 100;")
    ben.get_by_label("Max orders per day").fill("7")
    ben.get_by_label("Reason").fill("Fewer orders")
    ben.get_by_role("button", name="Save", exact=True).click()

    difference = ben.locator("#conflict tbody tr > *")
    expect(difference).to_have_text(["Max order value", "4000", "100", "stays 100"])
    expect(ben.get_by_label("Max order value")).to_have_value("100")
    expect(ben.get_by_label("Max orders per day")).to_have_value("7")
    ben.get_by_role("button", name="Save", exact=True).click()
    expect(ben.locator("#result_list")).to_contain_text("max order value 100; max orders per day 7")

    ben.locator("#result_list").get_by_role("link", name="The limits for alice").click()
    ben.get_by_role("link", name="Remove…").click()
    expect(ben.get_by_text("Remove this row?")).to_be_visible()
    expect(ben.locator(".errorlist, #conflict")).to_have_count(0)
