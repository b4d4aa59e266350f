from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from paper.listings import LISTINGS
from paper.models import Hold, PinnedPrice
from paper.prices import pin_price
from sibyl.access.backoffice import Act, EditableAdmin, RecordAdmin, actor, amount_column
from sibyl.access.models import User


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
        """Pinning a pinned market moves its pin."""


def _unpin(officer: User, pin: PinnedPrice, answer: str) -> str:
    pin_price(officer, pin.symbol, None, None)
    return f"{pin.symbol} drifts again."


@admin.register(PinnedPrice)
class PinnedPriceAdmin(EditableAdmin[PinnedPrice]):
    form = PinForm
    list_display = ["symbol", amount_column("bid"), amount_column("ask")]
    acts = [Act("unpin", "Unpin", _unpin)]

    def save_model(self, request: HttpRequest, obj: PinnedPrice, form: Any, change: bool) -> None:
        pin_price(actor(request), obj.symbol, obj.bid, obj.ask)
        obj.pk = PinnedPrice.objects.get(symbol=obj.symbol).pk
