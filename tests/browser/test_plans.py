from playwright.sync_api import expect

from tests.browser.steps import go, open_outcome, type_phrase


def test_a_bracket_on_demo_takes_its_profit_and_its_stop_goes(page, desk):
    go(page, "Ticket")
    page.get_by_label("Quantity").fill("0.02")
    page.get_by_label("Take-profit").fill("51 000")
    page.get_by_label("Stop-loss").fill("49500")
    page.get_by_role("button", name="Review order").click()

    expect(page.locator("#most-spent")).to_contain_text("1,010.00")
    expect(page.locator("#loss-at-stop")).to_contain_text("10.00")
    expect(page.locator("#gain-at-target")).to_contain_text("20.00")
    type_phrase(page, "bracket buy 0.02 btc")
    open_outcome(page)
    stop = page.locator("#children tr", has_text="Stop").first
    expect(stop).to_contain_text("Open")
    expect(page.locator("#resting")).to_contain_text("Bracket take-profit 51,000")

    desk.pin("51000", "51010")

    expect(page.locator("#status")).to_have_text("Completed")
    expect(page.locator("#children tr", has_text="Take-profit")).to_contain_text("Filled")
    expect(stop).to_contain_text("Canceled")
    assert desk.wallet("BTC") == ("0.84", "0", "0.84")


def test_the_ticket_shows_and_sends_only_the_fields_of_the_chosen_type(page, desk):
    def choose(name):
        page.get_by_role("radio", name=name, exact=True).check()

    go(page, "Ticket")
    page.get_by_label("Stop-loss").fill("49500")
    choose("Sell")
    expect(page.get_by_label("Stop-loss")).to_be_hidden()
    choose("Buy")
    choose("Protect")
    expect(page.get_by_role("radio", name="Sell")).to_be_checked()
    expect(page.get_by_label("Stop-loss")).to_have_value("49500")

    choose("TWAP")
    page.get_by_label("Quantity").fill("0.03")
    page.get_by_label("Duration").fill("6")
    page.get_by_label("Unit of time").select_option("s")
    page.get_by_label("Slices").fill("2")
    page.get_by_role("button", name="Review order").click()
    type_phrase(page, "TWAP SELL 0.03 BTC")
    expect(page.locator("#detail")).to_have_text("Filled 0.03 of 0.03 BTC.")
