"""Pages that follow events."""

import pytest
from playwright.sync_api import expect

from tests.support.desk import eventually

# The pages' timers go by this clock, so under it only an event refreshes a page in time.
SLOW_CLOCK = (
    "{ const now = performance.now.bind(performance); performance.now = () => now() / 20; }"
)


def open_live(page, url):
    page.goto(url)
    expect(page.locator("html[data-live]")).to_be_attached()
    return page


@pytest.fixture
def streamed(install, binance):
    """It must come before the fixtures that start the server."""
    del install.env["SIBYL_STREAMS"]
    install.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
    return binance


def test_ten_tabs_share_one_stream_and_each_follows_events(page, desk, install):
    order, streams = desk.place(price="49000"), []
    page.goto("about:blank")
    page.context.add_init_script(SLOW_CLOCK)
    page.context.on("request", lambda request: "/live/" in request.url and streams.append(request))
    tabs = [
        open_live(page.context.new_page(), f"{install.url}/orders/{order['id']}/")
        for _ in range(10)
    ]
    assert len(streams) == 1

    # The first has the stream.
    tabs.pop(0).close()
    desk.pin("48000", "48010")

    for tab in tabs:
        expect(tab.locator("#live .status").first).to_have_text("Filled")
    assert len(streams) == 2


def test_without_its_stream_a_page_polls(page, desk, install):
    order = desk.place(price="49000")
    page.route("**/live/*", lambda route: route.abort())
    page.goto(f"{install.url}/orders/{order['id']}/")
    desk.pin("48000", "48010")
    expect(page.locator("#live .status").first).to_have_text("Filled", timeout=12_000)
    expect(page.locator("html[data-live]")).to_have_count(0)


def test_the_tickets_prices_move_with_the_venues_stream(streamed, page, desk, install):
    install.connect(streamed)
    # The panel's own refreshes are never answered.
    page.route("**/market/*", lambda route: None)
    open_live(page, f"{install.url}/?account=main")

    def shows(symbol, bid, ask, text):
        streamed.streams.tick(symbol, bid, ask)
        return page.locator("#bid").inner_text() == text

    eventually(lambda: shows("BTC/USDT", "51234.5", "51235", "51,234.50"))
    eventually(lambda: shows("BTC/USDT", "51300", "51301", "51,300.00"))
    page.goto(f"{install.url}/desk/")
    expect(page.locator("#health-main")).to_contain_text("Quotes: live")
    expect(page.locator("#health-main")).to_contain_text("Orders: live")
