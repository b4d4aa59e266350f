"""Coinbase lists transactions only in its API v2, one wallet at a time and fills among them."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import partial
from typing import Any

from orders.venues.ccxt_base import Raw
from orders.venues.movements import rows
from orders.venues.types import Movement
from sibyl.core.amounts import ZERO, exact

# A deposit or a withdrawal, by its sign.
EXTERNAL = ("send", "receive", "fiat_deposit", "fiat_withdrawal")
KINDS = {
    **dict.fromkeys(("transfer", "vault_withdrawal"), rows.INTERNAL),
    **dict.fromkeys(("staking_transfer", "unstaking_transfer"), rows.INTERNAL),
    **dict.fromkeys(("intx_deposit", "intx_withdrawal"), rows.INTERNAL),
    **dict.fromkeys(("interest", "earn_payout", "subscription_rebate"), rows.INCOME),
    "incentives_rewards_payout": rows.INCOME,
}
PAGE_SIZE = 100


def in_use(client: Any, wallets: list[Raw], since: datetime, held: Collection[str]) -> list[Raw]:
    """An account can have hundreds of empty wallets, and each would take a request.

    Coinbase does not always update a wallet's time, so those of `held` assets count in any case.
    """
    return [
        wallet
        for wallet in wallets
        if wallet["type"] in client.options["v3Accounts"]
        and (client.safe_currency_code(wallet["currency"]) in held or not _is_idle(wallet, since))
    ]


def read(
    client: Any, since: datetime, wallets: list[Raw], take_turn: Callable[[], Any]
) -> list[Movement]:
    found = [
        row for wallet in wallets for row in _transactions(client, wallet["uuid"], since, take_turn)
    ]
    return rows.readable(found, partial(_movement, client))


def _is_idle(wallet: Raw, since: datetime) -> bool:
    is_empty = not any(rows.figure(wallet[part]["value"]) for part in ("available_balance", "hold"))
    changed_at = wallet.get("updated_at")
    return is_empty and bool(changed_at) and rows.parse_time(changed_at) < since


def _transactions(
    client: Any, wallet_id: str, since: datetime, take_turn: Callable[[], Any]
) -> list[Raw]:
    found: list[Raw] = []
    query = {"account_id": wallet_id, "limit": PAGE_SIZE, "order": "desc"}
    for _ in rows.pages():
        take_turn()
        reply = client.v2PrivateGetAccountsAccountIdTransactions(query)
        listed = rows.as_list(reply["data"])
        found += listed
        times = rows.readable(listed, lambda row: rows.parse_time(row["created_at"]))
        if not (listed and reply["pagination"]["next_uri"]) or min(times, default=since) < since:
            break
        query = query | {"starting_after": listed[-1]["id"]}
    return found


@exact
def _movement(client: Any, row: Raw) -> Movement | None:
    """The amount is the whole change to the wallet, so it includes the fee."""
    change, currency = rows.figure(row["amount"]["amount"]), row["amount"]["currency"]
    kind = KINDS.get(row["type"])
    if row["type"] in EXTERNAL:
        kind = rows.DEPOSIT if change > 0 else rows.WITHDRAWAL
    has_moved = row["status"] == "completed" or (row["status"] == "pending" and change < 0)
    if not (kind and has_moved):
        return None
    network = row.get("network") or {}
    charged = network.get("transaction_fee") or {}
    # A deposit shows the sender's fee, and a fee in another asset is not taken from this wallet.
    is_paid = kind == rows.WITHDRAWAL and charged.get("currency") == currency
    fee = rows.figure(charged["amount"]) if is_paid else ZERO
    asset, at = client.safe_currency_code(currency), rows.parse_time(row["created_at"])
    return rows.movement(row["id"], kind, asset, change + fee, at, fee, network.get("hash"))
