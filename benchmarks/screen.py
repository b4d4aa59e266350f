"""The trading screen and the searches on a large install, beside a hundredth of it."""

from functools import partial

from benchmarks.history import in_turns
from benchmarks.load import page_views
from benchmarks.report import Row, medians
from benchmarks.sites import new_site

HERE = "?account=main&symbol=BTC/USDT"
# Each page's address, and words that it must have.
PAGES = {
    "The trading screen": (f"/{HERE}", "New order"),
    "The same, for a market typed as an asset": ("/?account=main&symbol=c7", "<h1>C7/USDT"),
    "The chart, with 240 candles and the trader's fills": (f"/chart/{HERE}", "data-candles"),
    "The order book": (f"/book/{HERE}", "data-price"),
    "The position and working orders": (f"/recent/{HERE}", "Your working orders"),
    "A search for an id that no order has": ("/orders/?q=51b1-00", "No order matches"),
    "A search for a market": ("/orders/?q=btcusdt", '<tr id="order-'),
    "This month's trading costs": ("/costs/", "bps"),
    "The inbox": ("/inbox/", "Drafts from programs"),
}


def measure(quick: bool) -> list[Row]:
    stored, today, rounds = (10_000, 200, 2) if quick else (100_000, 1_000, 8)
    with (
        new_site("instant", BENCH_MARKETS="3000") as large,
        new_site("instant", BENCH_MARKETS="30") as small,
    ):
        for site, share in ((large, 1), (small, 100)):
            site.call("seed", "history", (stored - today) // share, today // share)
            site.serve()
        sizes = f"3,000 markets and {stored:,} orders beside a hundredth"
        return [
            medians(
                f"{name}, {sizes}",
                *in_turns((large, small), partial(page_views, path=path, words=words), rounds, 3),
                None,
            )
            for name, (path, words) in PAGES.items()
        ]
