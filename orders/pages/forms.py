from typing import Any

from django import forms

from orders.models import OrderType, Origin, Side, TimeInForce
from orders.preview import Terms
from orders.statuses import Status
from orders.venues.base import ORDER_TYPES
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.core.errors import Problem
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive


class DayField(forms.DateField):
    def __init__(self, label: str) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)


class AmountsForm(forms.Form):
    quantity = TypedAmountField(
        validators=[validate_positive], error_messages={"required": "Enter a quantity."}
    )
    limit_price = TypedAmountField(required=False, validators=[validate_positive])
    trigger_price = TypedAmountField(required=False, validators=[validate_positive])

    def show(self, problem: Problem) -> None:
        self.add_error(problem.field if problem.field in self.fields else None, problem.detail)


class TicketForm(AmountsForm):
    symbol = TypedSymbolField()
    side = forms.ChoiceField(choices=Side.choices)
    order_type = forms.ChoiceField(choices=[(kind, OrderType(kind).label) for kind in ORDER_TYPES])
    limit_option = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Good until canceled"),
            ("post_only", "Post-only: rest, never take"),
            ("IOC", "IOC: fill what it can now"),
            ("FOK", "FOK: fill all now, or nothing"),
        ],
    )

    def terms(self) -> Terms:
        given = dict(self.cleaned_data)
        option = given.pop("limit_option")
        time_in_force = option if option in TimeInForce.values else "GTC"
        return Terms(**given, time_in_force=time_in_force, post_only=option == "post_only")


class Filters(forms.Form):
    connection_id = forms.ChoiceField(required=False, label="Account")
    symbol = TypedSymbolField(
        required=False, label="Market", widget=forms.TextInput({"placeholder": "BTC/USDT"})
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        accounts = [(account.id, account.id) for account in visible_accounts(user)]
        self.fields["connection_id"].choices = [("", "All"), *accounts]  # type: ignore[attr-defined]


class MonitorFilters(Filters):
    status = forms.ChoiceField(
        required=False,
        choices=[("", "All confirmed"), ("working", "Open or unresolved"), *Status.choices],
    )
    origin = forms.ChoiceField(required=False, choices=[("", "Any"), *Origin.choices])
    field_order = ["status"]


class HistoryFilters(Filters):
    side = forms.ChoiceField(required=False, choices=[("", "Both"), *Side.choices])
    since = DayField(label="From")
    until = DayField(label="To")
