from orders.venues import EXCHANGES
from orders.venues.base import LIMIT_OPTIONS
from tests.support.install import ROOT


def row(venue_id, venue):
    if venue.hostname:
        host = "api." * venue_id.startswith("bybit") + venue.hostname
        return f"| `{venue_id}` | {venue.name} | `{host}` |"
    can = venue.supports
    cells = [f"`{venue_id}`", venue.name, venue.mode, ", ".join(can.order_types)]
    note = "It needs a passphrase. " * venue.needs_passphrase + can.note
    dialect = venue.stream_dialect
    streams = "orders" + ", balances" * dialect.has_balances + ", quotes" * dialect.has_quotes
    return f"| {' | '.join([*cells, can.recovery, can.discovery, streams, note.strip()])} |"


def test_the_docs_table_says_what_the_code_declares():
    lines = (ROOT / "docs" / "venues.md").read_text().splitlines()
    documented = [line for line in lines if line.startswith("| `")]
    assert sorted(documented) == sorted(row(*each) for each in EXCHANGES.items())


def test_every_venue_has_what_the_docs_say_of_them_all():
    for venue in EXCHANGES.values():
        can = venue.supports
        assert (can.limit_options, can.bulk_reads, can.history) == (LIMIT_OPTIONS, True, True)
