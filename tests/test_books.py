import io

from django.core.management import call_command

from orders.books import discrepancies
from orders.imports import start_history
from orders.models import Fill, Order
from sibyl.access.models import Account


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
    Order.objects.update(status="closed", next_check_at=None)
    binance.fill(index=0)
    start_history(account=Account.objects.get(pk="main"), days=1)
    run_imports()
    assert (Order.objects.get().filled, Fill.objects.exclude(order=None).count()) == (0, 1)

    assert discrepancies() == []
