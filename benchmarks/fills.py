"""From a fill at the venue, among many open orders, to a program and to an open page."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from playwright.sync_api import Page, sync_playwright

from benchmarks.report import Row, duration
from benchmarks.resting import TimedBinance, has_live_stream, resting_orders
from benchmarks.sites import Site
from tests.support.desk import eventually

# Binance's rate limit lets Sibyl read an order and its fills about three times a second.
GAP_SECONDS = 0.6
NOTE_WHEN_FILLED = """new MutationObserver(() => {
  if (document.querySelector("#live .status.filled")) window.filledAt ??= Date.now();
}).observe(document.body, { subtree: true, childList: true, attributes: true })"""


def measure(quick: bool) -> list[Row]:
    count, to_programs, to_pages = (50, 10, 3) if quick else (1000, 200, 25)
    with resting_orders(count + to_programs + to_pages) as (site, binance):
        eventually(lambda: has_live_stream(site, "orders", "main"))
        program = [_to_a_program(site, binance) for _ in range(to_programs)]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page, (cookie, _, value) = browser.new_page(), site.cookie.partition("=")
            page.context.add_cookies([{"name": cookie, "value": value, "url": site.url}])
            shown = [_to_a_page(site, binance, page) for _ in range(to_pages)]

    name, p99 = (
        f"From a fill among {count:,} open orders",
        quantiles(program, n=100, method="inclusive")[-1],
    )
    return [
        Row(
            f"{name} to its event at a program: median / p99",
            f"{duration(median(program))} / {duration(p99)}",
            "",
            "",
            "100 ms / 500 ms",
            median(program) <= 0.1 and p99 <= 0.5,
        ),
        Row(
            f"{name} to its open page",
            duration(median(shown)),
            "",
            "",
            "300 ms",
            median(shown) <= 0.3,
        ),
    ]


def _to_a_program(site: Site, binance: TimedBinance) -> float:
    def wait() -> tuple[float, dict]:
        [event] = site.trader.get("/events?types=fill.created&wait=25")["items"]
        return time.perf_counter(), event

    order = binance.open_orders()[-1]
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(wait)
        time.sleep(GAP_SECONDS)
        filled_at = time.perf_counter()
        binance.add_fill(order, order.quantity)
        arrived_at, event = waiting.result()
    assert event["data"]["exchange_order_id"] == order.id
    return arrived_at - filled_at


def _to_a_page(site: Site, binance: TimedBinance, page: Page) -> float:
    [ours] = site.trader.get("/exchange-orders/monitor?status=open&limit=1")["items"]
    page.goto(f"{site.url}/orders/{ours['id']}/")
    page.wait_for_selector("html[data-live]")
    page.evaluate(f"void {NOTE_WHEN_FILLED}")
    page.wait_for_timeout(GAP_SECONDS * 1000)
    order, filled_at = binance.find(ours["exchange_order_id"]), time.time()
    binance.add_fill(order, order.quantity)
    page.wait_for_selector("#live .status.filled")
    return page.evaluate("window.filledAt") / 1000 - filled_at
