import re

from playwright.sync_api import expect

from tests.browser.steps import go, review, set_password, type_phrase
from tests.support.books import holdings


def test_a_trader_and_an_officer_go_through_a_refusal_an_exception_an_approval_and_a_kill(
    page, desk, install, open_page
):
    link = re.search(r"http\S+", install.ok("adduser", "alice", "--role", "trader"))[0]
    officer, trader = page, set_password(open_page(), link)
    desk.limit(trader="alice", approval_above="3000")

    review(trader, "0.12", "49000")
    type_phrase(trader, "BUY 0.12 BTC")
    expect(trader.locator("#status")).to_have_text("Blocked")
    trader.get_by_role("link", name="Request a limit increase").click()
    trader.get_by_label("Reason").fill("Rebalancing")
    trader.get_by_role("button", name="Ask a risk officer").click()

    go(officer, "Risk office")
    officer.get_by_role("link", name="Limit increase for BUY 0.12").click()
    expect(officer.get_by_label("Value of one order")).to_have_value("6000")
    officer.get_by_label("Reason").fill("Agreed, for an hour")
    officer.get_by_role("button", name="Grant the exception").click()

    trader.get_by_role("link", name="Review the order again").click()
    expect(trader.get_by_text("This order needs a second person.")).to_be_visible()
    type_phrase(trader, "BUY 0.12 BTC")
    expect(trader.locator("#status")).to_have_text("Awaiting approval")

    go(officer, "Risk office")
    officer.get_by_role("link", name="Approve BUY 0.12").click()
    expect(officer.locator(".headline")).to_have_text("Buy 0.12 BTC at 49,000.00 USDT or less")
    officer.get_by_label("Note").fill("As discussed")
    officer.get_by_label("Note").press("Enter")
    assert desk.get("/exchange-orders")[0]["status"] == "awaiting_approval"
    officer.get_by_role("button", name="Approve and send").click()
    expect(trader.locator("#status")).to_have_text("Open")

    go(officer, "Orders")
    officer.get_by_role("link", name="Kill switch").click()
    officer.get_by_label("Reason").fill("A drill")
    officer.get_by_role("button", name="Review").click()
    expect(officer.locator("#count-open")).to_have_text("1")
    type_phrase(officer, "freeze and cancel")
    expect(officer.locator("#verdict")).to_contain_text("Clear.")
    expect(officer.get_by_role("heading", level=1)).to_contain_text("Finished canceling")
    expect(officer.locator("#count-canceled")).to_have_text("1")
    expect(trader.locator("#status")).to_have_text("Canceled")
    go(trader, "Ticket")
    expect(trader.get_by_text("Trading is frozen for everyone")).to_be_visible()


def test_a_position_from_several_buys_takes_one_stop_and_one_order_to_close(page, desk):
    def sell_all(kind, trigger=None):
        go(page, "Ticket")
        page.get_by_role("radio", name="Sell").check()
        page.get_by_role("radio", name=kind, exact=True).check()
        page.get_by_label("Quantity").fill("0.21")
        if trigger:
            page.get_by_label("Trigger").fill(trigger)
        page.get_by_role("button", name="Review order").click()

    review(page, "0.21")
    expect(page.locator(".notice.error")).to_contain_text("your limit is 5,000 USD")
    for quantity in ("0.08", "0.07", "0.06"):
        review(page, quantity)
        type_phrase(page, f"BUY {quantity} BTC")
        expect(page.locator("#status")).to_have_text("Filled")

    sell_all("Stop-market", "48000")
    expect(page.locator("#exit")).to_contain_text("This is an exit")
    type_phrase(page, "SELL 0.21 BTC")
    expect(page.locator("#status")).to_have_text("Open")
    page.get_by_role("button", name="Cancel…").click()
    type_phrase(page, "CANCEL BTC/USDT")
    expect(page.locator("#status")).to_have_text("Canceled")

    sell_all("Market")
    expect(page.locator("#estimated-price")).to_contain_text("49,990.00")
    type_phrase(page, "SELL 0.21 BTC")
    expect(page.locator("#status")).to_have_text("Filled")
    assert holdings(desk)["owner", "BTC"] == "0.84"
    assert desk.status()["strikes"] == 0
