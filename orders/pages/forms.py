"""An order's or a plan's terms, as they are typed."""

from decimal import Decimal

from django import forms
from django.urls import reverse

from orders.execution.preview import Terms
from orders.execution.sizing import SIZES
from orders.models import OrderType, Plan, Side, TimeInForce
from orders.models.plans import Kind
from orders.plans.preview import terms_of
from orders.plans.terms import TERMS, PlanTerms
from sibyl.core.amounts import ZERO, exact, plain
from sibyl.core.errors import Invalid, Problem
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive
from sibyl.core.forms import show_problem
from sibyl.core.order_types import ORDER_TYPES, order_type_of

PLAN_TYPES = {"twap": "TWAP", "iceberg": "Iceberg", "protect": "Protect"}
SHARES = ("25", "50", "100")
SECONDS_IN = {"s": 1, "min": 60, "h": 3600}
EXITS = ("take_profit", "stop_loss", "trail_percent")
OF_PLANS = (*EXITS, "duration", "slices", "visible_quantity")


def _optional_amount() -> TypedAmountField:
    return TypedAmountField(required=False, validators=[validate_positive])


class AmountsForm(forms.Form):
    quantity = TypedAmountField(
        validators=[validate_positive], error_messages={"required": "Enter a quantity."}
    )
    limit_price = _optional_amount()
    trigger_price = _optional_amount()

    def show(self, problem: Problem) -> None:
        show_problem(self, problem)


class TicketForm(AmountsForm):
    """An order or, with an exit or a plan's type, a plan."""

    quantity = _optional_amount()
    quote_amount = _optional_amount()
    percent = _optional_amount()
    symbol = TypedSymbolField()
    side = forms.ChoiceField(choices=Side.choices)
    order_type = forms.ChoiceField(
        choices=[*((kind, OrderType(kind).label) for kind in ORDER_TYPES), *PLAN_TYPES.items()]
    )
    limit_option = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Good until canceled"),
            ("post_only", "Post-only: rest, never take"),
            ("IOC", "IOC: fill what it can now"),
            ("FOK", "FOK: fill all now, or nothing"),
        ],
    )
    take_profit = _optional_amount()
    stop_loss = _optional_amount()
    trail_percent = _optional_amount()
    duration = _optional_amount()
    duration_unit = forms.ChoiceField(required=False, choices=[(unit, unit) for unit in SECONDS_IN])
    slices = forms.IntegerField(required=False)
    visible_quantity = _optional_amount()

    @property
    def shares(self) -> list[str]:
        """The percentages on offer, with any other that a draft came with."""
        given = self["percent"].value()
        return [*SHARES, *([given] if given and given not in SHARES else [])]

    def show(self, problem: Problem) -> None:
        if problem.field == "quantity":
            problem.field = next(size for size in SIZES if self.cleaned_data.get(size))
        problem.field = "duration" if problem.field == "duration_seconds" else problem.field
        super().show(problem)

    def clean(self) -> None:
        if any(size in self.errors for size in SIZES):
            return
        given = [size for size in SIZES if self.cleaned_data[size]]
        if not given:
            self.add_error("quantity", "Enter a quantity or an amount, or choose a percentage.")
        elif len(given) > 1:
            self.add_error(given[0], "Give the size in one way: a quantity, an amount or a share.")
            # Without JavaScript, nothing else takes a chosen percentage back.
            self.data = {name: self.data[name] for name in self.data if name != "percent"}
        else:
            self.cleaned_data["quantity"] = self.cleaned_data["quantity"] or ZERO

    def terms(self) -> Terms | PlanTerms:
        given = self.cleaned_data
        if given["order_type"] in PLAN_TYPES or any(given[name] is not None for name in OF_PLANS):
            return self._plan_terms()
        option = given["limit_option"]
        same = ("symbol", "side", "order_type", *SIZES, "limit_price", "trigger_price")
        return Terms(
            **{name: given[name] for name in same},
            time_in_force=option if option in TimeInForce.values else "GTC",
            post_only=option == "post_only",
        )

    @exact
    def _plan_terms(self) -> PlanTerms:
        """Without JavaScript every field shows, and none that is filled in may be dropped."""
        given, chosen = self.cleaned_data, self.cleaned_data["order_type"]
        if chosen not in PLAN_TYPES:
            self._check_entry()
        elif chosen == "protect" and given["side"] != Side.SELL:
            raise _invalid("side", "Protect sells what you hold, so choose Sell.")
        for name in ("trigger_price", "limit_option"):
            if given[name]:
                raise _invalid(name, "A plan does not take this. Leave it out.")
        seconds = (
            given["duration"] and given["duration"] * SECONDS_IN[given["duration_unit"] or "s"]
        )
        if seconds and seconds % 1:
            raise _invalid("duration", "Give a duration of whole seconds.")
        return PlanTerms(
            **{term: given[term] for term in TERMS if term in given},
            kind=chosen if chosen in Kind.values else Kind.BRACKET.value,
            duration_seconds=seconds and int(seconds),
        )

    def _check_entry(self) -> None:
        given, chosen = self.cleaned_data, self.cleaned_data["order_type"]
        if given["side"] != Side.BUY or chosen not in (OrderType.MARKET, OrderType.LIMIT):
            detail = "Exits go with a market or limit buy. For what you hold, choose Protect."
            raise _invalid("order_type", detail)
        if (chosen == OrderType.LIMIT) != bool(given["limit_price"]):
            needs = "needs a" if chosen == OrderType.LIMIT else "takes no"
            raise _invalid("limit_price", f"A {chosen} order {needs} limit price.")


def ticket_url_of(plan: Plan) -> str:
    """The URL of a ticket with the plan's terms filled in."""
    terms = vars(terms_of(plan))
    chosen = plan.kind
    if plan.kind == Kind.BRACKET:
        chosen = order_type_of(plan.limit_price, None) if plan.has_entry else "protect"
    seconds = terms.pop("duration_seconds")
    terms |= {"account": plan.account_id, "order_type": chosen, "kind": None}
    terms["draft"] = plan.order_draft
    if seconds:
        unit = next(unit for unit in reversed(SECONDS_IN) if seconds % SECONDS_IN[unit] == 0)
        terms |= {"duration": seconds // SECONDS_IN[unit], "duration_unit": unit}
    query = {
        name: plain(value) if isinstance(value, Decimal) else value
        for name, value in terms.items()
        if value
    }
    return reverse("ticket", query=query)


def _invalid(field: str, detail: str) -> Invalid:
    return Invalid("invalid_input", detail, field=field)
