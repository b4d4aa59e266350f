import pytest
from django.db import transaction

from orders.lifecycle.transitions import withdraw
from orders.models import Order
from sibyl.core.locks import holds_write_lock, write_lock
from tests.support.desk import at_once


def test_a_status_does_not_change_in_a_transaction_that_lacks_the_write_lock(alice):
    order = alice.preview()

    with pytest.raises(RuntimeError, match="move needs the write lock"), transaction.atomic():
        withdraw(Order.objects.get(), "No longer wanted.")

    assert alice.read(order)["status"] == "preview"


def test_the_lock_is_held_only_by_its_own_thread_and_until_its_outermost_block_ends(database):
    with write_lock():
        with pytest.raises(ZeroDivisionError), write_lock():
            raise ZeroDivisionError
        assert (holds_write_lock(), at_once([holds_write_lock])) == (True, [False])
    assert not holds_write_lock()
