from decimal import Decimal
from typing import Any

from django.db import migrations

from sibyl.core.amounts import exact
from sibyl.core.chain import hash_of

BATCH = 2_000
DOLLARS = ("USDT", "USDC", "USD")


def enter_fills(apps: Any, editor: Any) -> None:
    """Give each fill its entry. They stay with the trader who had them, or else the house."""
    entry_model, ledger_model = (
        apps.get_model("orders", "Entry"),
        apps.get_model("orders", "Ledger"),
    )
    assignments = apps.get_model("riskguard", "Assignment").objects
    currencies = dict(assignments.values_list("account", "profile__currency"))
    accounts = apps.get_model("access", "Account").objects.all()
    members = {each.pk: list(each.members.values_list("pk", flat=True)) for each in accounts}
    fills = apps.get_model("orders", "Fill").objects.select_related("order").order_by("pk")
    ledgers: dict[tuple[str, int | None], Any] = {}
    last_id, newest = 0, ""
    while batch := list(fills.filter(pk__gt=last_id)[:BATCH]):
        entries = []
        for fill in batch:
            wallet = fill.order.trader_id if fill.account_id == "demo" else None
            if (ledger := ledgers.get((fill.account_id, wallet))) is None:
                ledger = ledger_model.objects.create(account_id=fill.account_id, trader_id=wallet)
                ledgers[fill.account_id, wallet] = ledger
            ledger.repost_at = min(ledger.repost_at or fill.counted_at, fill.counted_at)
            owners = [wallet] if wallet else members[fill.account_id]
            terms = _terms_of(fill, currencies.get(fill.account_id, ""), owners)
            entry = entry_model(ledger=ledger, **terms)
            newest = entry.hash = hash_of(entry, newest)
            entries.append(entry)
        entry_model.objects.bulk_create(entries, 500)
        last_id = batch[-1].pk
    for ledger in ledgers.values():
        ledger.save()
    apps.get_model("core", "ChainHead").objects.create(name="orders.Entry", hash=newest)


@exact
def _terms_of(fill: Any, currency: str, members: list[int]) -> dict[str, Any]:
    base, _, quote = fill.symbol.partition("/")
    trader, sign = fill.order.trader_id if fill.order else None, 1 if fill.side == "buy" else -1
    cash = (*DOLLARS, "EUR", currency)
    is_for_cash = fill.side == "sell" and quote in cash and base not in cash
    is_at_par = quote == currency or (quote in DOLLARS and currency in DOLLARS)
    return {
        "kind": "fill",
        "at": fill.counted_at,
        "asset": base,
        "quantity": sign * fill.quantity,
        "quote_asset": quote,
        "quote_quantity": -sign * fill.quantity * fill.price,
        "fee": fill.fee,
        "fee_asset": fill.fee_asset,
        "rate": fill.rate or (Decimal(1) if is_at_par else None),
        "giver_id": trader,
        "receiver_id": None if is_for_cash and members != [trader] else trader,
        "is_before_opening": True,
        "fill_id": fill.pk,
    }


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_audit_chain"),
        ("orders", "0007_ledger"),
        ("riskguard", "0005_plain_names"),
    ]
    operations = [migrations.RunPython(enter_fills)]
