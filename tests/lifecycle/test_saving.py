import re
from contextlib import suppress

from django.db import connection
from django.test.utils import CaptureQueriesContext

from orders.lifecycle.selectors import read_order
from orders.lifecycle.transitions import log
from orders.models import Order
from sibyl.core.locks import write_lock


def test_an_edit_inside_the_json_is_saved_and_no_other_column_is(alice):
    order_id = alice.preview()["id"]

    with CaptureQueriesContext(connection) as queries, write_lock():
        order = read_order(Order.objects.get().pk)
        order.risk["checks"][0]["message"] = "Edited."
        log(order, "Changed.")

    assert Order.objects.get(pk=order_id).risk["checks"][0]["message"] == "Edited."
    [update] = [each["sql"] for each in queries if each["sql"].startswith('UPDATE "orders_order"')]
    assert re.findall(r'"(\w+)" = ', update) == ["risk", "id"]


def test_a_change_is_saved_again_after_its_first_save_was_rolled_back(alice):
    alice.preview()
    with write_lock():
        order = read_order(Order.objects.get().pk)
        with suppress(ZeroDivisionError), write_lock():
            order.failed_confirmations = 2
            log(order, "Changed.")
            raise ZeroDivisionError
        log(order, "Changed.")

    assert Order.objects.get().failed_confirmations == 2
