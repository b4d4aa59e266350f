"""The filters above the list of orders and the history."""

from typing import Any

from django import forms

from orders.models import Origin, Side
from orders.models.statuses import Status
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.core.fields import TypedSymbolField


class DayField(forms.DateField):
    def __init__(self, label: str) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)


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
