from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from riskguard.engine.facts import Scope
from riskguard.engine.places import ByPlace

TRADERS, ACCOUNTS = st.sampled_from(["ann", "bob", "cy"]), st.sampled_from(["demo", "main"])
MARKETS = ["BTC/USDT", "BTCUSDT", "W/BTC", "WBTC/USDT", "BTC/BTC", "BTC-X/USD", "M M", "INFY"]
NAMES = [*MARKETS, "BTC", "WBTC", "USDT", "BTC-X", "BTCX", "BTC-USDT", "MM", "", "SOL"]
ROWS = st.lists(st.tuples(TRADERS, ACCOUNTS, st.sampled_from(MARKETS)), min_size=10)
SCOPES = st.builds(
    Scope,
    st.none() | st.frozensets(TRADERS),
    st.none() | ACCOUNTS,
    st.none() | st.sampled_from(NAMES),
    st.booleans(),
)


@given(ROWS, st.lists(SCOPES, min_size=10))
def test_it_finds_exactly_the_rows_that_each_scope_covers(rows, scopes):
    index = ByPlace(rows)
    for scope in scopes:
        assert Counter(index.covered_by(scope)) == Counter(r for r in rows if scope.covers(*r))
