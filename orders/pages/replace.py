import uuid
from contextlib import suppress

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from orders.execution.replace_preview import preview_replacement
from orders.lifecycle.selectors import reread, visible_order
from orders.pages.forms import AmountsForm
from orders.venues import venue_for
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem


@page
@require_http_methods(["GET", "POST"])
def change(request: PageRequest, order_id: uuid.UUID) -> HttpResponse:
    old = visible_order(request.user, order_id)
    if request.method == "GET" and not (old.can_be_replaced and old.trader == request.user):
        return redirect(old)
    stands = {name: getattr(old, name) for name in AmountsForm.base_fields}
    form = AmountsForm(request.POST or None, initial=stands | request.GET.dict())
    if form.is_valid():
        try:
            order = preview_replacement(
                trader=request.user,
                old=old,
                idempotency_key=str(uuid.uuid4()),
                by_person=True,
                **form.cleaned_data,
            )
            return redirect("review", order.pk)
        except Problem as problem:
            form.show(problem)
    context = {"order": reread(old), "account": old.account, "form": form}
    with suppress(Problem):
        context["quote"] = venue_for(old.account, old.trader).current_quote(old.symbol)
    return render(request, "orders/change.html", context, status=422 if form.errors else 200)
