import copy
from typing import Any

from django import forms

from riskguard.engine.limit_table import LIMIT_FIELDS, TRACKED_LIMITS
from riskguard.models import Freeze, Limit, Profile
from riskguard.models.scoped import SYMBOL_HELP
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
TRIABLE = [*(field for field in LIMIT_FIELDS if field not in TRACKED_LIMITS), *PRICE_RULES, *HOURS]
MAX_DAYS_TRIED = 30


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
        parse=parse_market_name, label="Market or asset", required=False, help_text=SYMBOL_HELP
    )


class LimitForm(ScopedForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _offer_to_inherit(self)


def _offer_to_inherit(form: forms.BaseForm) -> None:
    for field in form.fields.values():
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


class TrialForm(forms.Form):
    """Trial values for a profile or a limit row. They are replayed, and never saved."""

    days = forms.IntegerField(
        min_value=1, max_value=MAX_DAYS_TRIED, initial=MAX_DAYS_TRIED, label="Days to replay"
    )

    def __init__(self, data: Any, target: Profile | Limit) -> None:
        self.target = target
        self.names = [n for n in TRIABLE if n in LIMIT_FIELDS or isinstance(target, Profile)]
        super().__init__(data, initial=forms.model_to_dict(target, self.names))
        self.fields |= forms.fields_for_model(type(target), self.names)
        self.order_fields(self.names)
        _offer_to_inherit(self)

    @property
    def values(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.names if name in self.cleaned_data}

    def clean(self) -> None:
        tried = copy.copy(self.target)
        for name, value in self.values.items():
            setattr(tried, name, value)
        tried.clean_fields(exclude={field.name for field in tried._meta.fields} - set(self.values))
        # `Limit.clean` validates only the scope and the expiry, which a trial does not change.
        if isinstance(tried, Profile):
            tried.clean()
