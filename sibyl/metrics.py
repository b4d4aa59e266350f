"""`/metrics`. Every figure is read from the database, so any web process gives the same."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

from django.db.models import Count, Min, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from orders.dashboard.stream_health import streams_of
from orders.models import Latency, Order, PollingState, Stream
from orders.models.statuses import Status
from orders.venues.latency import BOUNDS_MS
from riskguard.models import Decision
from sibyl.access.accounts import tracked_accounts
from sibyl.access.bearer import BearerToken
from sibyl.core.responses import error_response, token_required


@never_cache
@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    token = BearerToken()(request)
    if token is None:
        return token_required()
    if not token.user.is_officer:
        return error_response(403, "role_required", "This needs the role officer.")
    if "read" not in token.scopes:
        return error_response(403, "scope_required", "This needs a token with the scope read.")
    return HttpResponse(generate_latest(Figures()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        for figure in (_orders, _refusals, _oldest_unknown, _tracker_lag, _venue_latency):
            yield figure()
        yield from _streams()


def _orders() -> Metric:
    metric = GaugeMetricFamily("sibyl_orders", "Orders in each status.", labels=["status"])
    counts = dict(Order.objects.order_by().values_list("status").annotate(orders=Count("*")))
    for status in Status.values:
        metric.add_metric([status], counts.get(status, 0))
    return metric


def _refusals() -> Metric:
    metric = CounterMetricFamily("sibyl_refusals", "Orders the gate refused.", labels=["reason"])
    refused = Decision.objects.filter(allowed=False).order_by("reason")
    for reason, count in refused.values_list("reason").annotate(orders=Count("*")):
        metric.add_metric([reason], count)
    return metric


def _oldest_unknown() -> Metric:
    sent_at = Order.objects.filter(status=Status.UNKNOWN).aggregate(at=Min("submitted_at"))["at"]
    about = "Time since the oldest unknown order was sent, or 0."
    return GaugeMetricFamily("sibyl_oldest_unknown_order_seconds", about, _seconds_since(sent_at))


def _tracker_lag() -> Metric:
    about = "How overdue the account's most overdue check is, or 0."
    metric = GaugeMetricFamily("sibyl_tracker_lag_seconds", about, labels=["account"])
    tracked = PollingState.objects.filter(is_enabled=True, next_check_at__isnull=False)
    times = tracked.order_by("next_check_at").values_list("next_check_at", flat=True)
    earliest = Subquery(times.filter(account=OuterRef("pk"))[:1])
    for account_id, due_at in tracked_accounts().values_list("pk", earliest):
        metric.add_metric([account_id], _seconds_since(due_at))
    return metric


def _venue_latency() -> Metric:
    about = "Time from sending a request to its reply or failure."
    metric = HistogramMetricFamily("sibyl_venue_request_seconds", about, labels=["venue", "kind"])
    bounds = [*(str(bound / 1000) for bound in BOUNDS_MS), "+Inf"]
    series: dict[tuple[str, str], list[Latency]] = defaultdict(list)
    for row in Latency.objects.order_by("venue", "kind"):
        series[row.venue, row.kind].append(row)
    for labels, rows in series.items():
        requests = {row.bucket: row.requests for row in rows}
        running = accumulate(requests.get(bucket, 0) for bucket in range(len(bounds)))
        seconds = sum(row.microseconds for row in rows) / 1_000_000
        metric.add_metric(labels, list(zip(bounds, running, strict=True)), seconds)
    return metric


def _streams() -> Iterator[Metric]:
    about = "1 for the state that the stream is in. Its name is an account's or a venue's."
    states = GaugeMetricFamily("sibyl_stream_state", about, labels=["kind", "name", "state"])
    about = "Times that a poll found a change which the account's stream never announced."
    misses = CounterMetricFamily("sibyl_stream_misses", about, labels=["account"])
    by_account = streams_of(tracked_accounts()).values()
    for each in {(s.kind, s.name): s for streams in by_account for s in streams}.values():
        for state in Stream.State.values:
            states.add_metric([each.kind, each.name, state], int(state == each.state))
        if each.kind == "orders":
            misses.add_metric([each.name], each.misses)
    yield from (states, misses)


def _seconds_since(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0
