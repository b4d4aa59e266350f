import hashlib
import json
from decimal import Decimal

from django.core import serializers

from orders.models import Order
from riskguard.models import Decision
from sibyl.core import compressed_json, sql
from sibyl.core.statements import fetch


def test_the_dictionary_that_stored_values_need_never_changes():
    digest = hashlib.sha256(compressed_json.DICTIONARY).hexdigest()
    assert digest == "6bb8a5f5858f84bcc92ee884e6e255c143702c71709d53f4f7e00caba0d311a9"


def test_any_text_and_amount_comes_back_through_the_orm_and_through_sql(alice):
    order = Order.objects.get(pk=alice.preview("buy", "0.01")["id"])
    order.risk = {"message": "₹ “é” \0 \\", "value": Decimal("1E-20"), "checks": [None, 7, True]}
    expected = order.risk | {"value": "0.00000000000000000001"}

    for save in (order.save, lambda: sql.save_fields(order, "risk")):
        Order.objects.update(risk=None)
        assert Order.objects.filter(risk=None).count() == 1
        save()
        assert Order.objects.get().risk == sql.row_where(Order, id=order.pk).risk == expected


def test_an_orders_findings_take_under_a_fifth_of_their_length(alice):
    alice.confirm(alice.preview("sell", "0.0123"))
    decision = Decision.objects.get()

    [(stored,)] = fetch("SELECT length(checks) + length(facts) FROM riskguard_decision")

    assert stored < len(json.dumps([decision.checks, decision.facts])) / 5


def test_dumpdata_writes_findings_as_json_and_loaddata_reads_them(alice):
    alice.confirm(alice.preview("buy", "0.01"))
    checks = Decision.objects.get().checks

    dump = serializers.serialize("json", Decision.objects.all())

    assert json.loads(dump)[0]["fields"]["checks"] == checks
    assert next(serializers.deserialize("json", dump)).object.checks == checks


def test_copying_a_column_reaches_every_batch(alice, no_pacing, monkeypatch):
    monkeypatch.setattr(compressed_json, "ROWS_AT_ONCE", 2)
    for digit in range(1, 6):
        alice.confirm(alice.preview("buy", f"0.00{digit}"))
    facts = dict(Decision.objects.values_list("pk", "facts"))

    compressed_json.copy_columns(Decision, checks="facts")

    assert len(facts) == 5
    assert dict(Decision.objects.values_list("pk", "checks")) == facts
