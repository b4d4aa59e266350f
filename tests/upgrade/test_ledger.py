"""An install of release 0.1.0 opens its books with the venue's balances."""

import pytest

from tests.support.books import balances, holdings, totals
from tests.support.desk import eventually
from tests.upgrade.test_upgrade import OldInstall
from tests.venues.fake_binance import FakeBinance

# A sale that the release had imported: 1 of the 2 ETH that had cost 5,000.0075.
SALE = """
    INSERT INTO orders_fill (
        id, account_id, exchange_order_id, exchange_fill_id, symbol, side, quantity, price, fee,
        fee_asset, executed_at, counted_at, rate, is_posted
    )
    SELECT 9000, 'main', '9000', '9000', 'ETH/USDT', 'sell', '1', '3000', '3', 'USDT',
        MAX(counted_at), MAX(counted_at), '1', FALSE
    FROM orders_fill
"""


@pytest.fixture
def old(new_install):
    venue = FakeBinance()
    yield OldInstall(new_install, venue)
    venue.close()


def test_fills_and_realised_profit_stay_and_phantom_positions_go(old):
    old.database.execute(SALE)
    [[fills]] = old.database.query("SELECT COUNT(*) FROM orders_fill")
    # The release shows Alice with 0.035 BTC, but it has been sold on the exchange's site.
    old.venue.balances = {"USDT": "70000", "ETH": "6", "SOL": "40"}
    old.install.start()
    owner = old.desk("owner")

    eventually(lambda: totals(owner) == balances(old.venue))

    held = holdings(owner, "quantity", "realised_profit")
    assert held["alice", "BTC"] == ("0", "0")
    assert held[None, "ETH"][1] == "496.99625"
    assert (held["alice", "ETH"][0], held[None, "SOL"][0]) == ("0.05", "40")
    assert owner.get("/fills")["count"] >= fills
    assert owner.get("/breaks")["count"] == 0
    assert holdings(old.desk("alice", "demo"))["alice", "BTC"] == "0.89"
    assert old.install.ctrl_c() == 0
    old.install.ok("verify")
