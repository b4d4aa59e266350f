from playwright.sync_api import expect

from tests.browser.steps import go, review, type_phrase


def test_three_strikes_freeze_a_trader_and_an_officer_lifts_it_and_tries_a_limit(page, desk):
    desk.place()
    for _ in range(3):
        review(page, "0.2")
        type_phrase(page, "BUY 0.2 BTC")
        expect(page.locator("#status")).to_have_text("Blocked")
    expect(page.locator(".notice")).to_contain_text("your trading is now frozen")

    go(page, "Risk office")
    page.get_by_label("Reason for lifting").fill("Only practice")
    page.get_by_role("button", name="Lift").click()
    expect(page.locator("#freezes")).to_contain_text("Nobody is frozen")

    page.get_by_role("link", name="Try these limits").click()
    page.get_by_label("Max order value").fill("500")
    page.get_by_role("button", name="Try these limits").click()
    expect(page.locator("#result")).to_contain_text("1 allowed order would have been stopped")
