"""An order's terms, as they are typed."""

from django import forms

from orders.execution.preview import Terms
from orders.models import OrderType, Side, TimeInForce
from sibyl.core.errors import Problem
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive
from sibyl.core.order_types import ORDER_TYPES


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
