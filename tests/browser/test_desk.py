from playwright.sync_api import expect

from tests.browser.steps import go, pick_market


def after_a_poll(page):
    with page.expect_response("**/tracking/?after=*") as polled:
        pass
    polled.value.finished()
    page.evaluate("new Promise(requestAnimationFrame)")


def test_the_desk_updates_in_place_and_keeps_its_chart_and_the_focus(page, desk):
    desk.place("buy", "0.01")
    page.get_by_role("heading", name="New order").click()
    page.keyboard.press("d")
    expect(page.locator("#positions tr", has_text="BTC")).to_contain_text("-0.60")
    canvas = page.locator("#budget-plot canvas").element_handle()
    hours = page.get_by_text("By hour")
    hours.click()

    desk.pin("51000", "51010")

    # 9.50 on the new 0.01 BTC, and 848.40 on the wallet's first 0.84.
    expect(page.locator("#positions tr", has_text="BTC")).to_contain_text("+857.90")
    expect(hours).to_be_focused()
    expect(page.locator("#hours dl")).to_be_visible()
    assert canvas.evaluate("canvas => canvas.isConnected")


def test_the_tickets_chart_draws_a_new_order_and_follows_the_market(page, desk):
    canvas = page.locator("#price-plot canvas").first
    expect(canvas).to_be_visible()
    page.evaluate("""() => {
      const fillText = CanvasRenderingContext2D.prototype.fillText;
      CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        if (text.includes("BUY")) document.body.dataset.drawn = text;
        fillText.call(this, text, ...place);
      };
    }""")

    desk.place("buy", "0.01", "49000")
    expect(page.locator("body")).to_have_attribute("data-drawn", "BUY 0.01 limit 49,000")
    page.get_by_role("radio", name="1h").check()
    expect(page.locator("#price-chart h2")).to_have_text("BTC/USDT 1h")

    pick_market(page, "eth")
    expect(page.locator("#price-chart h2")).to_contain_text("ETH/USDT")
    expect(page.locator("#resting")).to_contain_text("no resting order")
    expect(canvas).to_be_visible()


def test_a_fill_between_two_pages_shows_once_even_in_the_admin(open_page, page, desk, install):
    page.goto("about:blank")
    order = desk.place("buy", "0.01")
    page.goto(f"{install.url}/admin/")
    reason, notices = page.get_by_label("Reason"), page.locator("#fill-notices a")
    reason.focus()

    expect(notices).to_have_text(["Filled: BUY 0.01 BTC/USDT on demo (PAPER)"])
    expect(reason).to_be_focused()
    notices.click()
    expect(page).to_have_url(f"{install.url}/orders/{order['id']}/")
    after_a_poll(page)
    expect(notices).to_have_count(0)

    # A browser that was not there is told nothing of the past.
    newcomer = open_page(storage_state={"cookies": page.context.cookies()})
    newcomer.goto(install.url)
    go(newcomer, "Desk")
    desk.place("buy", "0.02")
    expect(newcomer.locator("#fill-notices a")).to_have_text(
        ["Filled: BUY 0.02 BTC/USDT on demo (PAPER)"]
    )


def test_a_fills_notice_covers_neither_the_ticket_nor_the_close(page, desk):
    page.set_viewport_size({"width": 1366, "height": 850})
    desk.place("buy", "0.01")

    notice = page.locator("#fill-notices p").bounding_box()

    for control in (page.get_by_text("Review order"), page.get_by_text("Close…")):
        assert notice["x"] + notice["width"] < control.bounding_box()["x"]


def test_the_portfolio_follows_prices_and_leads_to_a_statement_and_its_download(page, desk):
    page.get_by_role("heading", name="New order").click()
    page.keyboard.press("p")
    expect(page.locator("#asset-BTC")).to_contain_text("41,991.60")
    desk.pin("51000", "51010")
    expect(page.locator("#asset-BTC")).to_contain_text("42,840.00")

    desk.place("buy", "0.01")
    page.get_by_role("link", name="Statements and exports").click()

    expect(page.locator("#line-BTC [data-label=Closing]")).to_have_text("0.85")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert '"BTC","0.84","0.01"' in download.value.path().read_text(encoding="utf-8")
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation", name="Main")).to_be_hidden()
    expect(page.locator("#assets thead")).to_be_visible()
