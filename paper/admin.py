from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from paper.listings import LISTINGS
from paper.models import Hold, PinnedPrice
from paper.prices import pin_price
from sibyl.access.backoffice import AdminAction, EditableAdmin, RecordAdmin, actor, amount_column
from sibyl.access.models import User
from sibyl.core.amounts import plain


@admin.register(Hold)
class HoldAdmin(RecordAdmin[Hold]):
    list_display = [
        "created_at",
        "trader",
        "order",
        amount_column("amount"),
        "asset",
        "released_at",
    ]
    list_filter = [("released_at", admin.EmptyFieldListFilter), "asset", "trader"]
    list_select_related = ["trader", "order"]
    search_fields = ["trader__username", "order__symbol", "order__client_id"]
    ordering = ["-id"]


class PinForm(forms.ModelForm[PinnedPrice]):
    symbol = forms.ChoiceField(label="Market", choices=[(symbol, symbol) for symbol in LISTINGS])

    def validate_unique(self) -> None:
        """Skip the uniqueness check: pinning a market again replaces its pinned price."""


def _unpin(officer: User, pin: PinnedPrice, answer: str) -> str:
    pin_price(officer, pin.symbol, None, None)
    return f"{pin.symbol} drifts again."


@admin.register(PinnedPrice)
class PinnedPriceAdmin(EditableAdmin[PinnedPrice]):
    form = PinForm
    fields = ["symbol", "bid", "ask"]
    list_display = ["symbol", amount_column("bid"), amount_column("ask")]
    row_actions = [AdminAction("unpin", "Unpin", _unpin)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["symbol"] if obj else []

    def stored_form(self, request: HttpRequest, row: PinnedPrice | None) -> forms.BaseForm:
        if row:
            return super().stored_form(request, row)
        # A new pin replaces the market's existing one, so check every pin for edit conflicts.
        pins = PinnedPrice.objects.all()
        form = forms.Form(initial={p.symbol: f"{plain(p.bid)} / {plain(p.ask)}" for p in pins})
        form.fields = {symbol: forms.CharField(label=symbol) for symbol in LISTINGS}
        return form

    def save_model(self, request: HttpRequest, obj: PinnedPrice, form: Any, change: bool) -> None:
        pin_price(actor(request), obj.symbol, obj.bid, obj.ask)
        obj.pk = PinnedPrice.objects.get(symbol=obj.symbol).pk
