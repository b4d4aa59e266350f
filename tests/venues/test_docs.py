from orders.venues import EXCHANGES
from tests.support.install import ROOT


def row(venue_id, venue):
    can = venue.supports
    cells = [f"`{venue_id}`", venue.name, venue.mode, ", ".join(can.order_types)]
    cells += [", ".join(can.limit_options), can.recovery]
    cells += [can.discovery, *("yes" if has else "no" for has in (can.bulk_reads, can.history))]
    note = "It needs a passphrase. " * venue.needs_passphrase + can.note
    return f"| {' | '.join([*cells, note.strip()])} |"


def test_the_docs_table_says_what_the_code_declares():
    lines = (ROOT / "docs" / "venues.md").read_text().splitlines()
    documented = [line for line in lines if line.startswith("| `")]
    assert sorted(documented) == sorted(row(*each) for each in EXCHANGES.items())
