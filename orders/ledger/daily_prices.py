"""Each day's opening and closing prices, and the last week's prices through the day."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from orders.models import DailyPrice, Mark
from riskguard.engine.facts import Rules
from riskguard.engine.usage import date_of, start_of
from sibyl.core import sql

SAMPLE_EVERY, SAMPLES_KEPT, DAY = timedelta(minutes=15), timedelta(days=8), timedelta(days=1)


def store(mark: Mark, rules: Rules) -> None:
    assert mark.price is not None
    assert mark.priced_at
    of_asset: dict[str, Any] = {"account_id": mark.account_id, "asset": mark.asset}
    day, at = date_of(mark.priced_at, rules), int(mark.priced_at.timestamp())
    if (daily := sql.row_where(DailyPrice, **of_asset, day=day)) is None:
        ends_at = start_of(day + DAY, rules)
        daily = DailyPrice(**of_asset, day=day, ends_at=ends_at, opening=mark.opening)
        DailyPrice.objects.filter(**of_asset, day=day - SAMPLES_KEPT).update(samples={})
    if all(abs(at - int(other)) >= SAMPLE_EVERY.total_seconds() for other in daily.samples):
        daily.samples[str(at)] = mark.price
    daily.closing = mark.price
    sql.save_fields(daily, "closing", "samples")


def read_around(mark: Mark, at: datetime, rules: Rules) -> dict[datetime, Decimal]:
    """The latest price, and the samples of that moment's day, by when they were read."""
    key = {"account_id": mark.account_id, "asset": mark.asset, "day": date_of(at, rules)}
    daily = sql.row_where(DailyPrice, **key)
    samples = daily.samples if daily else {}
    found = {datetime.fromtimestamp(int(time), UTC): Decimal(samples[time]) for time in samples}
    return found | ({mark.priced_at: mark.price} if mark.priced_at and mark.price else {})


def nearest(prices: dict[datetime, Decimal], at: datetime) -> datetime:
    """Of two that are as near, the later."""
    return min(sorted(prices, reverse=True), key=lambda time: abs(time - at))
