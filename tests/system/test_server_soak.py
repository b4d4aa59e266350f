"""That `make soak-server` starts, and that its checks can fail."""

from tests.server_soak import checks
from tests.server_soak.run import started
from tests.support.desk import eventually


def test_books_that_agree_pass_and_an_order_placed_twice_does_not(install):
    with started(install, seed=1, earlier_orders=3) as soak:
        desk, binance = next(iter(soak.accounts.items()))
        desk.place()
        eventually(lambda: not soak.disagreements())

        placed = binance.orders[-1]
        binance.add_order("BTC/USDT", "buy", "0.01", None, placed.client_id)

        assert f"binance: {placed.client_id} was placed 2 times." in soak.disagreements()


def test_growth_that_levels_off_passes_and_a_steady_leak_does_not():
    warming_up = [checks.Sample(200 + min(turn, 40), 150, 60, 30) for turn in range(100)]
    leaking = [checks.Sample(200 + turn, 150 + turn, 60 + turn, 30) for turn in range(100)]

    assert list(checks.growth(warming_up)) == []
    assert list(checks.growth(leaking)) == [
        "The server's megabytes grew from 250 to 290.",
        "The server's heap_megabytes grew from 200 to 240.",
        "The server's descriptors grew from 110 to 150.",
    ]


def test_a_slow_leak_does_not_pass():
    leaking = [checks.Sample(300 + turn / 2, 300 + turn / 5, 60, 30) for turn in range(100)]

    assert list(checks.growth(leaking)) == [
        "The server's megabytes grew from 325 to 345.",
        "The server's heap_megabytes grew from 310 to 318.",
    ]


def test_only_errors_that_no_venue_explains_count():
    line = '{{"level": "error", "logger": "django.request", "message": "{}: /api/v1/orders"}}'
    lines = [line.format(each) for each in ("Bad Gateway", "Internal Server Error")]

    assert checks.logged_errors("\n".join(lines)) == lines[1:]
