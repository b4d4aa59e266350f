from playwright.sync_api import expect

from tests.browser.steps import (
    PASSWORD,
    go,
    open_outcome,
    pick_market,
    review,
    set_password,
    type_phrase,
)


def test_a_trader_signs_in_sees_a_hold_and_a_fill_and_cancels_another(page, desk):
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Username").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#ask")).to_have_text("50,000.00")

    review(page, "0.01", "49000")
    expect(page.locator(".headline")).to_have_text("Buy 0.01 BTC at 49,000.00 USDT or less")
    expect(page.get_by_role("timer")).to_contain_text("s left to confirm")
    type_phrase(page, "buy 0.01 btc")
    expect(page.locator("#status")).to_have_text("Open")
    go(page, "Wallet")
    usdt = page.locator("#asset-USDT td")
    expect(usdt).to_have_text(["24,359.51", "490.49", "24,850.00"])

    go(page, "Orders")
    expect(page.locator(".orders .status")).to_have_text("Open")
    desk.pin("48980", "48990")
    expect(page.locator(".orders .status")).to_have_text("Filled")

    review(page, "0.02", "48000")
    type_phrase(page, "BUY 0.02 BTC")
    page.get_by_role("button", name="Cancel…").click()
    type_phrase(page, "CANCEL BTC/USDT")
    expect(page.locator("#status")).to_have_text("Canceled")
    go(page, "Wallet")
    expect(usdt).to_have_text(["24,359.51", "0.00", "24,359.51"])


def test_the_monitor_updates_without_taking_focus_or_typed_text(page, desk):
    desk.place("buy", "0.01", "49000")
    desk.place("buy", "0.01", "40000")
    go(page, "Orders")
    statuses, market = page.locator(".orders .status"), page.get_by_label("Search")

    market.press_sequentially("eth/")
    desk.pin("48980", "48990")
    expect(statuses).to_have_text(["Open", "Filled"])
    expect(market).to_be_focused()
    expect(market).to_have_value("eth/")

    page.get_by_role("button", name="Pause").click()
    resume = page.get_by_role("button", name="Resume")
    expect(resume).to_be_focused()
    desk.place("sell", "0.01")
    expect(statuses).to_have_text(["Filled", "Open", "Filled"])
    expect(resume).to_be_focused()
    expect(market).to_have_value("eth/")


def test_the_ticket_follows_the_market_and_says_when_it_cannot(page, desk, install):
    desk.pin("3000", "3001", "ETH/USDT")
    pick_market(page, "eth")
    expect(page.locator("#ask")).to_have_text("3,001.00")
    page.get_by_label("Quantity").fill("1.5")
    desk.pin("3100", "3101", "ETH/USDT")
    expect(page.locator("#ask")).to_have_text("3,101.00")
    expect(page.get_by_label("Quantity")).to_have_value("1.5")

    install.ctrl_c()
    expect(page.get_by_text("Not updating")).to_be_visible()


def test_escape_backs_out_of_a_review_with_the_ticket_filled_in(page):
    review(page, "0.01", "49000")
    expect(page.get_by_label("to confirm")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Limit price")).to_be_visible()
    expect(page.get_by_label("Limit price")).to_have_value("49000")


def test_the_forms_work_without_javascript_on_a_phone(open_page, install, desk):
    page = open_page(java_script_enabled=False, viewport={"width": 375, "height": 700})
    set_password(page, install.password_link)

    pick_market(page, "ethusdt")
    expect(page.get_by_role("heading", name="ETH/USDT")).to_be_visible()

    review(page, "0.01", "49000")
    type_phrase(page, "BUY 0.01 BTC")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#status")).to_contain_text("Paused")
    page.get_by_role("button", name="Cancel…").click()
    type_phrase(page, "CANCEL BTC/USDT")
    expect(page.locator("#status")).to_contain_text("Canceled")
    for name in ("Ticket", "Orders", "Wallet"):
        go(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_trader_places_a_stop_moves_it_and_sees_it_fire(page, desk):
    page.get_by_role("radio", name="Sell").check()
    expect(page.get_by_label("Trigger price")).to_be_hidden()
    page.get_by_role("radio", name="Stop-market").check()
    expect(page.get_by_label("Limit price")).to_be_hidden()
    page.get_by_label("Quantity").fill("0.01")
    page.get_by_label("Trigger price").fill("51000")
    page.get_by_role("button", name="Review order").click()
    expect(page.get_by_role("alert")).to_contain_text("would fire at once")

    page.get_by_label("Trigger price").fill("48000")
    page.get_by_role("button", name="Review order").click()
    expect(page.locator(".headline")).to_contain_text("once the price falls to 48,000.00")
    type_phrase(page, "SELL 0.01 BTC")
    expect(page.locator("#status")).to_have_text("Open")

    page.get_by_role("link", name="Change…").click()
    page.locator("#panel").get_by_label("Trigger price").fill("49000")
    page.get_by_role("button", name="Review change").click()
    expect(page.locator(".compare .changed td")).to_have_text(["48,000.00", "49,000.00"])
    type_phrase(page, "REPLACE WITH SELL 0.01 BTC")
    open_outcome(page)
    expect(page.locator("#status")).to_have_text("Open")
    expect(page.locator(".relative")).to_contain_text("Canceled")

    desk.pin("48900", "48910")
    expect(page.locator("#status")).to_have_text("Filled")
    expect(page.locator(".timeline")).to_contain_text("at an average of 48,900 USDT")


def test_every_button_of_the_monitor_is_inside_its_card(page, desk):
    desk.place(price="49000", post_only=True)
    desk.place()
    page.set_viewport_size({"width": 1200, "height": 700})
    go(page, "Orders")

    expect(page.get_by_role("button", name="Cancel…")).to_be_in_viewport(ratio=1)
    assert page.locator("#live").evaluate("card => card.scrollWidth <= card.clientWidth")
