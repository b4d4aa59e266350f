"""The entries that an officer records, and their explanations of breaks."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.ledger import marks, transfers
from orders.ledger.booking import book, reduce_break, unexplained_entry, unsettled_breaks
from orders.ledger.entries import account_of, ledger_of, new_entry, reversal_of
from orders.ledger.listed import listed_entries, replace_listed
from orders.ledger.opening import is_open
from orders.ledger.ownership import Owner
from orders.ledger.posting import post
from orders.ledger.valuation import current_holdings
from orders.models import Break, Entry, Ledger, Posting, Transfer
from orders.reconciliation import opening_costs
from orders.reconciliation.compare import compare, latest_comparison
from orders.reconciliation.permission import refuse_own_position
from orders.reconciliation.terms import (
    GOING_OUT,
    Adjustment,
    check_terms,
    fingerprint_of,
    kinds_explaining,
)
from sibyl.access.models import Account, User
from sibyl.access.roles import require_officer
from sibyl.core.amounts import ZERO, exact, readable
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Invalid, Problem, required_text
from sibyl.core.locks import needs_write_lock, write_lock

Kind = Entry.Kind
# The idempotency key and the details that mark an entry as one request's.
RequestMark = dict[str, Any]


def record_entry(
    *, officer: User, account: Account, asset: str, quantity: Decimal, terms: Adjustment, key: str
) -> Entry:
    """Record an entry for a positive quantity. Repeating a key returns the stored entry."""
    require_officer(officer)
    check_terms(account, terms)
    if not is_open(account, None):
        compare(account)
    marks.read(account, [asset])
    with write_lock():
        request = fingerprint_of(account, asset, quantity, terms)
        # The second condition on the key is the index's own.
        keyed = Entry.objects.filter(idempotency_key=key, idempotency_key__gt="")
        if stored := next(iter(keyed.filter(author=officer.username)), None):
            if stored.details.get("request") != request:
                raise Conflict("key_reused", "This idempotency key was used for another entry.")
            return stored
        ledger = ledger_of(account, None)
        mark = {"idempotency_key": key, "details": {"request": request}}
        if terms.kind == Kind.OPENING:
            entry = _add_opening_cost(ledger, officer, asset, quantity, terms, mark)
        elif listed := _listed_as(ledger, asset, quantity, terms):
            entry = _take_over(officer, listed, terms, **mark)
        else:
            entry = _entry_for(ledger, officer, asset, quantity, terms, mark)
            _finish(officer, entry, book(ledger, [entry]))
        record("entry_recorded", actor=officer, subject=f"{entry} on {account}", reason=entry.note)
    _look_for_arrival(entry)
    return entry


def explain_break(*, officer: User, found: Break, terms: Adjustment) -> Break:
    """Replace a break's unexplained entry with one that says what happened."""
    require_officer(officer)
    check_terms(account_of(found.ledger), terms)
    if terms.at or terms.fee:
        raise Invalid("invalid_input", "A break has its own time and quantity.")
    with write_lock():
        found = Break.objects.get(pk=found.pk)
        if found.status != Break.Status.OPEN:
            detail = f"{found.explained_by} has explained this break already: {found.explanation}"
            raise Conflict("wrong_state", detail)
        if terms.kind not in (kinds := kinds_explaining(found)):
            detail = f"Explain this break as one of: {', '.join(kinds)}."
            raise Invalid("invalid_input", detail, field="kind")
        if terms.kind == Kind.TRANSFER and found.unexplained > 0:
            entry = _explain_at_the_source(officer, found, terms)
        else:
            entry = _explain(officer, found, terms)
    _look_for_arrival(entry)
    return Break.objects.get(pk=found.pk)


def reverse_entry(*, officer: User, entry: Entry, note: str) -> Entry:
    """Take back an officer's entry, with both halves of a transfer. Repeating it is safe."""
    name, note = require_officer(officer).username, required_text(note, "note")
    with write_lock():
        if stored := entry.reversals.first():
            return stored
        if not entry.can_be_reversed:
            detail = "Only an entry that an officer recorded can be reversed."
            raise Conflict("wrong_state", f"{detail} To correct an opening cost, enter it again.")
        halves = [entry]
        if entry.kind == Kind.TRANSFER:
            transfer = Transfer.objects.get(
                **{"departure" if entry.quantity < 0 else "arrival": entry}
            )
            halves = [*filter(None, (transfer.departure, transfer.arrival))]
            Transfer.objects.filter(pk=transfer.pk).update(arrival=None, needs_correction=False)
        for half in halves:
            owners = _owners_in([half])
            ledger = ledger_of(account_of(half.ledger), None)
            refuse_own_position(officer, owners | book(ledger, [reversal_of(half, note, name)]))
        record("entry_reversed", actor=officer, subject=f"{entry} on {entry.ledger}", reason=note)
        return entry.reversals.get()


def _add_opening_cost(
    ledger: Ledger,
    officer: User,
    asset: str,
    quantity: Decimal,
    terms: Adjustment,
    mark: RequestMark,
) -> Entry:
    row = opening_costs.Row(asset, quantity, terms.cost, terms.trader)
    entries = opening_costs.entries_adding(ledger, officer, row, terms.note)
    [entry] = (each for each in entries if each.author and not each.reverses_id)
    entry.idempotency_key, entry.details = mark["idempotency_key"], mark["details"]
    _finish(officer, entry, post(ledger, entries))
    return entry


@exact
def _listed_as(ledger: Ledger, asset: str, quantity: Decimal, terms: Adjustment) -> Entry | None:
    """The entry that the venue's list has made for this already, unless a break stands for it."""
    signed = -quantity if terms.kind in GOING_OUT else quantity
    sizes = {signed, signed - (terms.fee or ZERO)}
    is_a_break = any(each.unexplained in sizes for each in unsettled_breaks(ledger, asset))
    if is_a_break or terms.kind == Kind.ASSIGNMENT:
        return None
    found = listed_entries(ledger, asset, terms.at or timezone.now())
    return next((each for each in found if sizes & {each.quantity, each.changes[asset]}), None)


@needs_write_lock
def _take_over(officer: User, listed: Entry, terms: Adjustment, **more: Any) -> Entry:
    """Say more about a listed movement. Its time and quantities stay the venue's."""
    same = (listed.asset, listed.quantity, listed.at, replace(terms, fee=listed.fee))
    entry = _as_entry(listed.ledger, officer, *same, rate=listed.rate, **more)
    entry.details |= listed.details
    owners = _owners_in([listed])
    _finish(officer, entry, owners | replace_listed(listed, entry, entry.note))
    return entry


@exact
def _entry_for(
    ledger: Ledger,
    officer: User,
    asset: str,
    quantity: Decimal,
    terms: Adjustment,
    mark: RequestMark,
) -> Entry:
    assert ledger.opened_at
    is_inside = terms.kind in (Kind.ASSIGNMENT, Kind.TRANSFER)
    if is_inside and terms.at and terms.at < ledger.opened_at:
        detail = f"The books of {ledger} were opened at {ledger.opened_at:%Y-%m-%d %H:%M:%S} UTC."
        raise Invalid("invalid_input", f"{detail} Date it after that.", field="at")
    signed = -quantity if terms.kind in GOING_OUT else quantity
    breaks = [each for each in unsettled_breaks(ledger, asset) if each.unexplained * signed > 0]
    breaks = [each for each in breaks if not each.is_dust and terms.kind != Kind.ASSIGNMENT]
    held = {owner: each.quantity for owner, each in current_holdings(ledger).get(asset, {}).items()}
    if terms.kind == Kind.ASSIGNMENT:
        whose = terms.from_trader or "The house"
        _require(quantity, held.get(_id_of(terms.from_trader), ZERO), f"{whose} holds", asset)
    elif signed < 0 and not (terms.at and terms.at < ledger.opened_at):
        there = sum(held.values(), ZERO) - sum(each.unexplained for each in breaks)
        _require(quantity + (terms.fee or ZERO), there, f"The books of {ledger} hold", asset)
    if breaks and not terms.at:
        # It is what an open break stands for.
        was = unexplained_entry(min(breaks, key=lambda each: each.unexplained != signed))
        return _as_entry(ledger, officer, asset, signed, was.at, terms, rate=was.rate, **mark)
    return _as_entry(ledger, officer, asset, signed, terms.at or timezone.now(), terms, **mark)


def _require(needed: Decimal, held: Decimal, who_holds: str, asset: str) -> None:
    if needed > held:
        detail = f"{who_holds} only {readable(held)} {asset}."
        raise Invalid("insufficient_funds", detail, field="quantity")


def _as_entry(
    ledger: Ledger,
    officer: User,
    asset: str,
    quantity: Decimal,
    at: datetime,
    terms: Adjustment,
    **more: Any,
) -> Entry:
    if terms.kind == Kind.ASSIGNMENT:
        more |= {"giver_id": _id_of(terms.from_trader), "receiver_id": _id_of(terms.trader)}
    elif terms.trader:
        more["giver_id" if quantity < 0 else "receiver_id"] = terms.trader.pk
    if terms.fee:
        more |= {"fee": terms.fee, "fee_asset": asset}
    if terms.other_account:
        more["other_account"] = terms.other_account.pk
    more |= {"cost": terms.cost, "author": officer.username, "note": terms.note.strip()}
    return new_entry(ledger, terms.kind, asset, quantity, at, **more)


@needs_write_lock
def _explain(officer: User, found: Break, terms: Adjustment) -> Entry:
    ledger, was = ledger_of(account_of(found.ledger), None), unexplained_entry(found)
    same = {"rate": was.rate, "of_break": found, "details": was.details}
    entry = _as_entry(ledger, officer, was.asset, was.quantity, was.at, terms, **same)
    why, owners = f"{terms.kind.capitalize()}: {entry.note}", _owners_in([was])
    reversal = reduce_break(found, found.unexplained, why, officer.username)
    _finish(officer, entry, owners | post(ledger, [*reversal, entry]))
    return entry


@needs_write_lock
@exact
def _explain_at_the_source(officer: User, found: Break, terms: Adjustment) -> Entry:
    """A transfer is explained where the coins left, so that their owners and cost come along."""
    assert terms.other_account
    there = ledger_of(terms.other_account, None)
    left: dict[Break | Entry, Decimal] = {
        each: -each.unexplained for each in unsettled_breaks(there, found.asset) if not each.is_dust
    }
    left |= {each: -each.quantity for each in listed_entries(there, found.asset, found.found_at)}
    fitting = [e for e in left if 0 < left[e] * transfers.LEAST_ARRIVING <= found.unexplained]
    if not fitting:
        detail = (
            f"{terms.other_account} has no break or withdrawal for that much {found.asset}. "
            "Record the transfer on that account, or wait until it has been compared."
        )
        raise Conflict("no_break_there", detail, field="other_account")
    source = min(fitting, key=lambda each: abs(left[each] - found.unexplained))
    terms = replace(terms, other_account=account_of(found.ledger))
    if isinstance(source, Break):
        return _explain(officer, source, terms)
    return _take_over(officer, source, terms)


@needs_write_lock
def _finish(officer: User, entry: Entry, owners: Collection[Owner]) -> None:
    if entry.kind == Kind.TRANSFER:
        transfer = Transfer.objects.get(departure=entry)
        owners = {*owners, *transfers.arrive_if_booked(transfer, officer.username)}
    refuse_own_position(officer, owners)


def _look_for_arrival(departure: Entry) -> None:
    """Complete a transfer now, if its destination has the coins. Otherwise a comparison will."""
    if (transfer := transfers.in_transit().filter(departure=departure).first()) is None:
        return
    with suppress(Problem):
        compare(transfer.to_account)
        with write_lock():
            ledger, asset = ledger_of(transfer.to_account, None), departure.asset
            comparison = latest_comparison(ledger)
            more = comparison.difference_in(asset) if comparison else ZERO
            if ledger.agreed_at and (awaited := transfers.awaited(ledger, asset, more)) == transfer:
                assert awaited
                at = min(ledger.agreed_at + transfers.INSTANT, timezone.now())
                transfers.arrive(
                    awaited, min(more, departure.quantity.copy_abs()), at, departure.author
                )


def _owners_in(entries: Iterable[Entry]) -> set[Owner]:
    """Whose holdings these entries changed."""
    return {
        owner
        for entry in entries
        for owner in Posting.objects.filter(
            position__account=entry.ledger.account_id, at=entry.at, entry=entry
        ).values_list("position__trader", flat=True)
    }


def _id_of(trader: User | None) -> Owner:
    return trader.pk if trader else None
