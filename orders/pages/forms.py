from typing import Any

from django import forms

from orders.models import Origin, Side
from orders.statuses import Status
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive


class TicketForm(forms.Form):
    symbol = TypedSymbolField()
    side = forms.ChoiceField(choices=Side.choices)
    order_type = forms.ChoiceField(choices=[("market", "Market"), ("limit", "Limit")])
    quantity = TypedAmountField(
        validators=[validate_positive], error_messages={"required": "Enter a quantity."}
    )
    limit_price = TypedAmountField(required=False, validators=[validate_positive])


class MonitorFilters(forms.Form):
    status = forms.ChoiceField(
        required=False,
        choices=[("", "All confirmed"), ("working", "Open or unresolved"), *Status.choices],
    )
    connection_id = forms.ChoiceField(required=False, label="Account")
    origin = forms.ChoiceField(required=False, choices=[("", "Any"), *Origin.choices])
    symbol = TypedSymbolField(
        required=False, label="Market", widget=forms.TextInput({"placeholder": "BTC/USDT"})
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        accounts = [(account.id, account.id) for account in visible_accounts(user)]
        self.fields["connection_id"].choices = [("", "All"), *accounts]  # type: ignore[attr-defined]
