"""The real Freqtrade, with the manual's settings. Only `make test-freqtrade` runs this file."""

import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager

from tests.bots.served import serve_kraken, start
from tests.support.desk import eventually
from tests.support.exchange import CREATE, HANG_UP, LIST, PAST_ORDERS, READ, Answer
from tests.support.install import ROOT
from tests.venues.fake_kraken import FakeKraken

FREQTRADE = ROOT / ".venv" / "freqtrade" / "bin" / "freqtrade"
STRATEGY = """
from freqtrade.strategy import IStrategy


class AlwaysIn(IStrategy):
    timeframe = "5m"
    stoploss = -0.01
    minimal_roi = {"0": 0.01}
    order_types = {
        "entry": "limit", "exit": "limit", "stoploss": "limit", "stoploss_on_exchange": True
    }

    def populate_indicators(self, dataframe, metadata):
        return dataframe

    def populate_entry_trend(self, dataframe, metadata):
        return dataframe.assign(enter_long=1)

    def populate_exit_trend(self, dataframe, metadata):
        return dataframe
"""
PRICING = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
OWN_SETTINGS = {
    "max_open_trades": 1,
    "stake_currency": "USDT",
    "stake_amount": 500,
    "entry_pricing": PRICING,
    "exit_pricing": PRICING,
    "exchange": {"name": "binance", "pair_whitelist": ["BTC/USDT"]},
    "initial_state": "running",
    "internals": {"process_throttle_secs": 1},
}


@contextmanager
def freqtrade(install, folder, desk, base):
    """Yields a function that reads its log. Like the server, it can reach only loopback."""
    settings = (ROOT / "examples" / "freqtrade.json").read_text()
    settings = settings.replace("http://127.0.0.1:8000/binance/demo", base)
    (folder / "freqtrade.json").write_text(settings.replace("YOUR-SIBYL-TOKEN", desk.token))
    (folder / "config.json").write_text(json.dumps(OWN_SETTINGS))
    (strategies := folder / "user_data" / "strategies").mkdir(parents=True)
    (strategies / "always_in.py").write_text(STRATEGY)
    command = [FREQTRADE, "trade", "-c", "config.json", "-c", "freqtrade.json", "-s", "AlwaysIn"]
    with (log := folder / "freqtrade.log").open("w") as output:
        env = install.env | {"COLUMNS": "500"}
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
    try:
        yield log.read_text
        assert process.poll() is None
        assert "only reach loopback" not in log.read_text()
    finally:
        process.kill()
        process.wait()
        sys.stdout.write(log.read_text())


def sent(desk):
    return [(o["side"], o["order_type"], o["status"]) for o in desk.get("/exchange-orders")[::-1]]


def test_it_buys_rests_its_stop_and_takes_its_profit_on_demo(install, tmp_path):
    install.add_owner()
    desk, base = start(install, "demo")
    with freqtrade(install, tmp_path, desk, base) as log:
        eventually(lambda: ("sell", "stop_limit", "open") in sent(desk), 180)
        desk.pin("51000", "51010")
        eventually(lambda: "as closed as the trade is fulfilled" in log(), 120)

    assert sent(desk)[:3] == [
        ("buy", "limit", "filled"),
        ("sell", "stop_limit", "canceled"),
        ("sell", "limit", "filled"),
    ]


def test_an_unknown_outcome_does_not_make_it_send_another(install, tmp_path):
    install.add_owner()
    with closing(FakeKraken()) as kraken:
        serve_kraken(install, kraken)
        desk, base = start(install, "main")
        kraken.act_then(CREATE, HANG_UP)
        for kind in (READ, LIST, PAST_ORDERS):
            kraken.answer(kind, Answer(503), times=1000)
        with freqtrade(install, tmp_path, desk, base):
            eventually(lambda: sent(desk) == [("buy", "limit", "unknown")], 180)
            # It looks at its orders about twenty times.
            time.sleep(20)
            assert sent(desk) == [("buy", "limit", "unknown")]

            kraken.fill()
            kraken.behave()
            eventually(lambda: ("sell", "stop_limit", "open") in sent(desk), 180)

        assert [order.side for order in kraken.orders] == ["buy", "sell"]
