from contextlib import suppress

from django.db.models.signals import post_save

from orders.lifecycle.selectors import read_order
from orders.lifecycle.transitions import log
from orders.models import Order
from sibyl.core.locks import write_lock


def test_an_edit_inside_the_json_is_saved_and_signalled(alice):
    order_id, saved = alice.preview()["id"], []

    def note(update_fields, **signal):
        saved.append(update_fields)

    post_save.connect(note, Order)
    with write_lock():
        order = read_order(Order.objects.get().pk)
        order.risk["checks"][0]["message"] = "Edited."
        log(order, "Changed.")
    post_save.disconnect(note, Order)

    assert Order.objects.get(pk=order_id).risk["checks"][0]["message"] == "Edited."
    assert saved == [{"risk"}]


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
