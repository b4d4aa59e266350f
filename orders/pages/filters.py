"""The filters above the list of orders, the history and the report of costs."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Q
from django.utils import timezone

from orders.lifecycle.selectors import where_given
from orders.models import OrderType, Origin, Side
from orders.models.statuses import Status
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.core.errors import Invalid

ANY = ("", "Any")


class DayField(forms.DateField):
    default_validators = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 1, 1))]

    def __init__(self, label: str) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)


def search_field(label: str, placeholder: str) -> forms.CharField:
    widget = forms.SearchInput({"placeholder": placeholder, "data-key": "/", "autocomplete": "off"})
    return forms.CharField(required=False, label=label, max_length=100, widget=widget)


class Filters(forms.Form):
    connection_id = forms.ChoiceField(required=False, label="Account")
    trader = forms.TypedChoiceField(required=False, coerce=int, empty_value=None)
    since = DayField(label="From")
    until = DayField(label="To")

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        accounts = visible_accounts(user)
        colleagues = User.objects.filter(Q(pk=user.pk) | Q(accounts__in=accounts)).distinct()
        traders = (User.objects if user.is_officer else colleagues).values_list("pk", "username")
        self.fields["connection_id"].choices = [ANY, *((a.id, a.id) for a in accounts)]  # type: ignore[attr-defined]
        self.fields["trader"].choices = [ANY, *traders]  # type: ignore[attr-defined]

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "The period ends before it starts.")

    def in_period(self, field: str) -> Q:
        """Its days are the user's own."""
        since, until = self.cleaned_data["since"], self.cleaned_data["until"]
        bounds = {"gte": since, "lt": until and until + timedelta(days=1)}
        return where_given(
            **{
                f"{field}__{lookup}": day and timezone.make_aware(datetime.combine(day, time.min))
                for lookup, day in bounds.items()
            }
        )

    def require_valid(self) -> None:
        if not self.is_valid():
            faults = (f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            raise Invalid("invalid_input", f"These filters cannot be used. {' '.join(faults)}")


class MonitorFilters(Filters):
    q = search_field("Search", "An id, a client id or a market")
    status = forms.ChoiceField(
        required=False,
        choices=[("", "All confirmed"), ("working", "Open or unresolved"), *Status.choices],
    )
    side = forms.ChoiceField(required=False, choices=[ANY, *Side.choices])
    order_type = forms.ChoiceField(required=False, label="Type", choices=[ANY, *OrderType.choices])
    origin = forms.ChoiceField(required=False, choices=[ANY, *Origin.choices])
    field_order = ["q", "status", "side", "order_type", "origin"]


class HistoryFilters(Filters):
    symbol = search_field("Market", "BTC or BTC/USDT")
    side = forms.ChoiceField(required=False, choices=[ANY, *Side.choices])
    field_order = ["symbol", "side"]


class CostFilters(Filters):
    period = forms.ChoiceField(
        required=False,
        label="By",
        choices=[("", "Whole period"), ("day", "Day"), ("week", "Week"), ("month", "Month")],
    )
