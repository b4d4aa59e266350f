"""How an entry changes each owner's holdings on an account. Plain arithmetic, with no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from orders.ledger.holding import NOTHING, Flow, Holding, share_of, worth_of
from orders.models import Entry
from sibyl.core.amounts import ZERO, exact
from sibyl.core.symbols import CASH

Kind = Entry.Kind
# A trader's id, or None for the house.
Owner = int | None
# Holdings by asset, then by owner.
Holdings = dict[str, dict[Owner, Holding]]


class Parcel(NamedTuple):
    """One owner's part of what has left."""

    owner: Owner
    quantity: Decimal
    cost: Decimal | None

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> "Parcel":
        owner, quantity, cost = stored
        return cls(owner, Decimal(quantity), None if cost is None else Decimal(cost))


class Effect(NamedTuple):
    changed: dict[tuple[str, Owner], Holding]
    # What a withdrawal or a transfer took along.
    parcels: list[Parcel]


@exact
def apply(holdings: Holdings, entry: Entry) -> Effect:
    """Change `holdings` by an entry.

    For a reversal this gets the quantities right, and only estimates owners and costs. A repost
    leaves out both it and the entry that it reverses.
    """
    step, parcels = _Step(holdings, entry), []
    if entry.reverses_id:
        step.reverse()
    elif entry.kind == Kind.FILL:
        step.fill()
    elif entry.kind == Kind.OPENING:
        step.open()
    elif entry.kind == Kind.ASSIGNMENT:
        step.assign()
    else:
        parcels = step.move()
    return Effect(step.changed, parcels)


class _Step:
    def __init__(self, holdings: Holdings, entry: Entry) -> None:
        self.holdings, self.entry = holdings, entry
        self.changed: dict[tuple[str, Owner], Holding] = {}
        # Who is short of whatever the books did not hold.
        self.debtor: Owner = entry.giver_id or entry.receiver_id

    def fill(self) -> None:
        entry = self.entry
        assert entry.quote_quantity is not None
        gross = {entry.asset: entry.quantity, entry.quote_asset: entry.quote_quantity}
        fee = entry.fee or ZERO
        # A fee in either asset is part of the trade's price.
        is_inside = abs(fee) < abs(gross.get(entry.fee_asset, ZERO))
        fees = {entry.fee_asset: fee} if is_inside else {}
        net = {asset: quantity - fees.get(asset, ZERO) for asset, quantity in gross.items()}
        worth = worth_of(abs(net[entry.quote_asset]), entry.rate)
        is_buy = entry.quantity > 0
        bought, sold = gross if is_buy else reversed(gross)

        sellers = self.take(sold, -net[sold], Flow.SOLD, worth, proceeds=True)
        seller = max(sellers, key=lambda parcel: parcel.quantity).owner if sellers else self.debtor
        self.give(bought, entry.receiver_id, net[bought], Flow.BOUGHT, worth, cost=worth)
        if bought in CASH and (is_buy or sold in CASH):
            holding = self.get(bought, entry.receiver_id)
            cash = min(holding.bought_cash + net[bought], holding.quantity)
            self.set(bought, entry.receiver_id, replace(holding, bought_cash=cash))
        if fee and is_inside:
            owner = entry.receiver_id if entry.fee_asset == bought else seller
            flow = Flow.BOUGHT if entry.fee_asset == bought else Flow.SOLD
            holding = self.get(entry.fee_asset, owner).with_flow(flow, fee)
            self.set(entry.fee_asset, owner, holding.with_flow(Flow.FEES, -fee))
        elif fee:
            self.pay(entry.fee_asset, fee)
        self.note_fee(entry.receiver_id if is_buy else entry.giver_id or seller)

    def note_fee(self, owner: Owner) -> None:
        entry, holding = self.entry, self.get(self.entry.asset, owner)
        if entry.fee is None:
            holding = replace(holding, fills_without_fee=holding.fills_without_fee + 1)
        elif entry.fee:
            paid = holding.fees.get(entry.fee_asset, ZERO) + entry.fee
            holding = replace(holding, fees={**holding.fees, entry.fee_asset: paid})
        else:
            return
        self.set(entry.asset, owner, holding)

    def open(self) -> None:
        """Sibyl's own opening entry also settles what was sold beyond the books before it."""
        entry, quantity = self.entry, self.entry.quantity
        if not entry.author:
            for owner, holding in list(self.holdings.get(entry.asset, {}).items()):
                if short := holding.shortfall:
                    quantity -= short
                    self.set(
                        entry.asset, owner, holding.with_flow(Flow.OPENING, short, shortfall=ZERO)
                    )
        value = worth_of(abs(quantity), entry.rate)
        if quantity < 0:
            self.take(entry.asset, -quantity, Flow.OPENING, value)
        elif quantity:
            cost = _part(entry.cost, quantity, entry.quantity)
            self.give(entry.asset, entry.receiver_id, quantity, Flow.OPENING, value, cost=cost)

    def assign(self) -> None:
        entry = self.entry
        value = worth_of(entry.quantity, entry.rate)
        for _, quantity, cost in self.take(entry.asset, entry.quantity, Flow.ASSIGNED_OUT, value):
            part = worth_of(quantity, entry.rate)
            self.give(entry.asset, entry.receiver_id, quantity, Flow.ASSIGNED_IN, part, cost=cost)

    def move(self) -> list[Parcel]:
        entry, asset, parcels = self.entry, self.entry.asset, []
        value = worth_of(abs(entry.quantity), entry.rate)
        if entry.kind == Kind.EXPENSE:
            self.pay(asset, -entry.quantity)
        elif entry.kind == Kind.INCOME:
            self.earn(asset, entry.quantity, Flow.INCOME, entry.cost or ZERO)
        elif entry.quantity < 0:
            parcels = self.take(asset, -entry.quantity, Flow.MOVED_OUT, value)
        else:
            parcels = [*map(Parcel.from_json, entry.details.get("parcels", ()))]
            parcels = parcels or [Parcel(entry.receiver_id, entry.quantity, entry.cost)]
            for owner, quantity, cost in parcels:
                part = worth_of(quantity, entry.rate)
                self.give(asset, owner, quantity, Flow.MOVED_IN, part, cost=cost)
        if entry.fee:
            # Whoever's coins moved pays for moving them.
            self.pay(asset, entry.fee, {parcel.owner: parcel.quantity for parcel in parcels})
        return parcels

    def reverse(self) -> None:
        for asset, change in self.entry.changes.items():
            if change > 0:
                self.give(asset, self.debtor, change, Flow.MOVED_IN, None, cost=None)
            elif change:
                own = {self.entry.receiver_id: -change}
                self.take(asset, -change, Flow.MOVED_OUT, None, first=own)

    def pay(self, asset: str, fee: Decimal, first: Mapping[Owner, Decimal] | None = None) -> None:
        if fee < 0:
            self.earn(asset, -fee, Flow.FEES, ZERO)
        else:
            self.take(asset, fee, Flow.FEES, ZERO, proceeds=True, first=first)

    def earn(self, asset: str, quantity: Decimal, flow: Flow, cost: Decimal) -> None:
        """Any cost that the coins are given is a realised gain."""
        owner = self.entry.receiver_id
        was = self.get(asset, owner).quantity
        self.give(asset, owner, quantity, flow, ZERO, cost=cost)
        holding = self.get(asset, owner)
        gain = share_of(cost, holding.quantity - was, quantity)
        self.set(asset, owner, replace(holding, known_gains=holding.known_gains + gain))

    def give(
        self,
        asset: str,
        owner: Owner,
        quantity: Decimal,
        flow: Flow,
        value: Decimal | None,
        *,
        cost: Decimal | None,
    ) -> None:
        left = quantity
        if flow != Flow.OPENING and not self.entry.is_before_opening:
            for debtor, holding in sorted(self.holdings.get(asset, {}).items(), key=_by_owner):
                if repaid := min(holding.shortfall, left):
                    left, still_short = left - repaid, holding.shortfall - repaid
                    self.set(asset, debtor, holding.with_flow(flow, repaid, shortfall=still_short))
        if not left:
            return
        holding = self.get(asset, owner)
        holding = holding.with_flow(
            flow,
            left,
            quantity=holding.quantity + left,
            cost=_plus(holding.cost, _part(cost, left, quantity)),
            **_moved(holding, left, _part(value, left, quantity)),
        )
        self.set(asset, owner, holding)

    def take(
        self,
        asset: str,
        quantity: Decimal,
        flow: Flow,
        value: Decimal | None,
        *,
        proceeds: bool = False,
        first: Mapping[Owner, Decimal] | None = None,
    ) -> list[Parcel]:
        """Take coins out, with their cost. With `proceeds`, `value` less that cost is realised."""
        parcels, left, value_left = [], quantity, value
        is_a_sale = flow == Flow.SOLD and asset not in CASH
        for owner, part in self.sources(asset, quantity, first or {}).items():
            holding, its_value = self.get(asset, owner), _part(value_left, part, left)
            cost = _part(holding.cost, part, holding.quantity)
            gain = _plus(its_value, _negated(cost)) if proceeds else ZERO
            is_uncosted = is_a_sale and cost is None
            holding = holding.with_flow(
                flow,
                -part,
                quantity=holding.quantity - part,
                cost=ZERO if part == holding.quantity else _plus(holding.cost, _negated(cost)),
                known_gains=holding.known_gains + (gain or ZERO),
                unknown_gains=holding.unknown_gains + (gain is None),
                sold_without_cost=holding.sold_without_cost + part * is_uncosted,
                bought_cash=max(holding.bought_cash - part, ZERO),
                **_moved(holding, -part, _negated(its_value)),
            )
            self.set(asset, owner, holding)
            parcels.append(Parcel(owner, part, cost))
            left, value_left = left - part, _plus(value_left, _negated(its_value))
        if left:
            holding = self.get(asset, self.debtor)
            uncosted = holding.sold_without_cost + left * is_a_sale
            short = {"shortfall": holding.shortfall + left, "sold_without_cost": uncosted}
            self.set(asset, self.debtor, holding.with_flow(flow, -left, **short))
            parcels.append(Parcel(self.debtor, left, None))
        return parcels

    def sources(
        self, asset: str, quantity: Decimal, first: Mapping[Owner, Decimal]
    ) -> dict[Owner, Decimal]:
        """Whose coins leave: the giver's, the house's, and then the traders' in proportion."""
        entry = self.entry
        held = {
            o: h.quantity for o, h in sorted(self.holdings.get(asset, {}).items(), key=_by_owner)
        }
        if entry.is_before_opening and asset not in CASH:
            # The account may have held other coins, so nobody else's are assumed to have gone.
            held = {self.debtor: held.get(self.debtor, ZERO)}
        locked = {int(o): Decimal(q) for o, q in entry.details.get("locked", {}).items()}
        unlocked = {o: q - locked.get(o or 0, ZERO) for o, q in held.items()}
        giver, house = ({o: held.get(o, ZERO)} for o in (entry.giver_id, None))
        taken: dict[Owner, Decimal] = {}
        for group in (first, giver, house, unlocked, held):
            offered = {o: min(q, held.get(o, ZERO)) - taken.get(o, ZERO) for o, q in group.items()}
            for owner, part in _in_proportion(quantity - sum(taken.values()), offered).items():
                taken[owner] = taken.get(owner, ZERO) + part
        return taken

    def get(self, asset: str, owner: Owner) -> Holding:
        return self.holdings.get(asset, {}).get(owner, NOTHING)

    def set(self, asset: str, owner: Owner, holding: Holding) -> None:
        self.holdings.setdefault(asset, {})[owner] = self.changed[asset, owner] = holding


def _in_proportion(wanted: Decimal, offered: Mapping[Owner, Decimal]) -> dict[Owner, Decimal]:
    offered = {owner: quantity for owner, quantity in offered.items() if quantity > 0}
    total = sum(offered.values(), ZERO)
    wanted, parts = min(wanted, total), {}
    for owner, quantity in offered.items():
        if part := min(share_of(wanted, quantity, total), quantity):
            parts[owner] = part
        wanted, total = wanted - part, total - quantity
    return parts


def _moved(holding: Holding, quantity: Decimal, value: Decimal | None) -> dict[str, Any]:
    if value is None:
        return {"unvalued": holding.unvalued + quantity}
    return {"invested": holding.invested + value}


def _by_owner(item: tuple[Owner, Holding]) -> int:
    return item[0] or 0


def _part(amount: Decimal | None, part: Decimal, whole: Decimal) -> Decimal | None:
    return None if amount is None else share_of(amount, part, whole)


def _plus(amount: Decimal | None, more: Decimal | None) -> Decimal | None:
    return None if amount is None or more is None else amount + more


def _negated(amount: Decimal | None) -> Decimal | None:
    return None if amount is None else -amount
