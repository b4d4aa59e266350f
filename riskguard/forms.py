from typing import Any

from django import forms

from riskguard.engine.facts import LIMIT_FIELDS
from riskguard.models import Freeze, Profile
from sibyl.access.models import User
from sibyl.core.fields import TypedSymbolField
from sibyl.core.symbols import parse_market_name

PRICE_RULES = [
    "band_through_percent",
    "band_away_percent",
    "option_band_percent",
    "duplicates_ignore_price",
]
HOURS = ["quiet_from", "quiet_until", "session_opens", "session_closes", "closed_on_weekends"]
# Replay sees no outcomes, so it has no open orders, positions or losses to count.
UNSEEN_LIMITS = ("max_open_orders", "max_position_value", "max_daily_loss")
TRIABLE = [*(field for field in LIMIT_FIELDS if field not in UNSEEN_LIMITS), *PRICE_RULES, *HOURS]


class ReasonForm(forms.ModelForm[Any]):
    """Asks for a new reason at every change."""

    reason = forms.CharField(
        max_length=500,
        help_text="Why you are making this change. It is kept in the audit trail.",
        widget=forms.TextInput({"class": "vTextField"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.pop("reason", None)


class ScopedForm(ReasonForm):
    symbol = TypedSymbolField(
        parse=parse_market_name, label="Market", required=False, help_text="Such as BTC/USDT."
    )


class LimitForm(ScopedForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, forms.NullBooleanField):
                field.widget = forms.Select(choices=[("", "Inherit"), (True, "Yes"), (False, "No")])


class QuickFreezeForm(ScopedForm):
    trader = forms.ModelChoiceField(
        User.objects.filter(is_trader=True, is_active=True), empty_label="Everyone", required=False
    )

    class Meta:
        model = Freeze
        fields = ["trader", "account", "symbol", "level", "reason"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["account"].empty_label = "All"  # type: ignore[attr-defined]
        self.fields["symbol"].widget.attrs["placeholder"] = "All"


class TrialForm(forms.ModelForm[Profile]):
    """Other defaults for a profile, which are never saved."""

    days = forms.IntegerField(min_value=1, max_value=30, initial=30, label="Days to replay")

    class Meta:
        model = Profile
        fields = TRIABLE
