"""`sibyl verify`."""

import io

import pytest
from django.core.management import CommandError, call_command

from orders.imports.jobs import start_history
from orders.ledger.verify import discrepancies
from orders.models import Fill, Order, PollingState, Position, Posting
from paper.models import Hold, Wallet
from riskguard.models import DayTotal, Decision, TraderUsage
from sibyl.access.models import Account


@pytest.fixture
def verify(alice, live, officer, clock):
    alice.place()
    alice.place("sell", "0.01", "51000")
    alice.cancel(alice.place(price="49000"))
    live.place()

    def run():
        run.output = io.StringIO()
        call_command("verify", stdout=run.output)

    return run


def test_verify_passes_sound_books(verify):
    verify()
    assert "agree" in verify.output.getvalue()


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            lambda: Wallet.objects.filter(asset="BTC").update(total=1),
            "alice has 1 BTC; the fills give 0.85",
        ),
        (lambda: Wallet.objects.all().delete(), "alice has 24850 USDT"),
        (lambda: Hold.objects.update(amount=2), "holds 2 BTC, not 0.01 BTC"),
        (lambda: Hold.objects.update(released_at=None), "still holds 490.49 USDT"),
        (
            lambda: DayTotal.objects.update(value=1),
            "shows 3 orders worth 1; its decisions give 3 worth 1505",
        ),
        (lambda: TraderUsage.objects.update(running_orders=9), "Baseline: the sums of alice"),
        (
            lambda: Decision.objects.update(released_at="2026-01-01T00:00Z"),
            "its reservation was given back",
        ),
        (lambda: Fill.objects.update(order=None), "no fill is on record"),
        (lambda: Fill.objects.update(price=5), "differs from its fill"),
        (lambda: Posting.objects.update(figures={}), "Posting: those of entry"),
        (lambda: Position.objects.filter(asset="BTC").update(figures={}), "BTC that nobody owns"),
        (lambda: Fill.objects.update(quantity=5), "its fills add up to 5"),
    ],
)
def test_verify_names_what_is_off(verify, damage, named):
    damage()
    with pytest.raises(CommandError):
        verify()
    assert named in verify.output.getvalue()


def test_verify_accepts_a_fill_that_was_imported_before_its_order_was_read_again(
    live, binance, run_imports
):
    order = live.place(price="49000")
    binance.fill(index=0)
    start_history(account=Account.objects.get(pk="main"), days=1)
    run_imports()
    assert (live.read(order)["filled"], str(Fill.objects.get().order_id)) == ("0", order["id"])

    call_command("verify", stdout=(output := io.StringIO()))

    assert "agree" in output.getvalue()


def test_verify_accepts_a_fill_that_was_imported_after_its_order_was_closed(
    live, binance, run_imports
):
    live.place(price="49000")
    Order.objects.update(status="closed")
    PollingState.objects.update(next_check_at=None)
    binance.fill(index=0)
    start_history(account=Account.objects.get(pk="main"), days=1)
    run_imports()
    assert (Order.objects.get().filled, Fill.objects.exclude(order=None).count()) == (0, 1)

    assert discrepancies() == []
