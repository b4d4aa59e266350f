from typing import Any

from django import forms

from orders.imports.jobs import MAX_DAYS
from orders.venues import EXCHANGES
from sibyl.access.credentials import Credentials
from sibyl.access.models import EXTERNAL, Account, User
from sibyl.core.fields import validated
from sibyl.core.symbols import parse_symbol

NO_HELP = {"autocomplete": "off", "spellcheck": "false", "autocapitalize": "none"}


class SecretArea(forms.Textarea):
    """A multi-line input, as a PEM key needs, that never renders its value back."""

    def format_value(self, value: Any) -> None:
        return None


class KeysForm(forms.Form):
    key = forms.CharField(label="API key", required=False, widget=forms.PasswordInput(NO_HELP))
    secret = forms.CharField(required=False, widget=SecretArea({"rows": 2, **NO_HELP}))
    passphrase = forms.CharField(
        label="Passphrase, if the key has one", required=False, widget=forms.PasswordInput(NO_HELP)
    )

    def credentials(self) -> Credentials:
        return Credentials(*(self.cleaned_data[part] for part in ("key", "secret", "passphrase")))


class MembersForm(forms.Form):
    members = forms.ModelMultipleChoiceField(
        User.objects.filter(is_trader=True, is_active=True),
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user

    def names(self) -> set[str]:
        """A trader stays a member, or would lose sight of the account that they manage."""
        chosen = {member.username for member in self.cleaned_data["members"]}
        return chosen if self.user.is_officer else chosen | {self.user.username}

    def ids(self) -> list[str]:
        """The same members by id, even if one can no longer be chosen."""
        chosen = set(self["members"].data)
        return sorted(chosen if self.user.is_officer else chosen | {str(self.user.pk)})


class ConnectForm(MembersForm, KeysForm):
    id = forms.CharField(
        label="Name, such as kraken-main", max_length=40, widget=forms.TextInput(NO_HELP)
    )
    venue = forms.CharField(
        max_length=40,
        widget=forms.TextInput(
            {"list": "venues", "placeholder": "Choose one, or type a ccxt id", **NO_HELP}
        ),
    )
    field_order = ["id", "venue", "key", "secret", "passphrase", "members"]

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(user, *args, initial={"members": [user]})
        self.venues = {venue_id: venue.name for venue_id, venue in EXCHANGES.items()}
        self.venues[EXTERNAL] = "Gate-only"
        self.fields["venue"].help_text = (
            f"Sibyl trades at {', '.join(EXCHANGES)}. Any other ccxt id, such as mexc, connects "
            f"read-only. For a gate-only account, which has no keys, choose {EXTERNAL}."
        )

    def clean_venue(self) -> str:
        # An earlier release's page had a second field, and its venue may be only the default.
        if self.data.get("ccxt_id"):
            raise forms.ValidationError("This form has changed. Name the venue here.")
        typed: str = self.cleaned_data["venue"].lower()
        by_name = {name.lower(): venue_id for venue_id, name in self.venues.items()}
        return typed if typed in self.venues else by_name.get(typed, typed)

    def clean_id(self) -> str:
        account_id: str = self.cleaned_data["id"].lower()
        Account._meta.get_field("id").run_validators(account_id)
        return account_id

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        return {
            "account_id": data["id"],
            "venue": data["venue"],
            "members": self.names(),
            "profile": "crypto",
            "credentials": self.credentials(),
        }


class HistoryForm(forms.Form):
    days = forms.IntegerField(min_value=1, max_value=MAX_DAYS, initial=30)
    more_markets = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.TextInput({"placeholder": "LTC/USDT, XRP/USDT"}),
    )

    def clean_more_markets(self) -> list[str]:
        names = self.cleaned_data["more_markets"].replace(",", " ").replace(";", " ").split()
        return [validated(parse_symbol, name) for name in names]
