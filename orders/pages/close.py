"""A position's Close button."""

import uuid

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from orders.execution.close_preview import preview_close
from orders.pages.trading_screen import account_in
from sibyl.access.pages import PageRequest, page


@page
@require_POST
def start(request: PageRequest) -> HttpResponse:
    order = preview_close(
        trader=request.user,
        connection_id=account_in(request).id,
        name=request.GET.get("symbol", ""),
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
    )
    return redirect("review", order.pk)
