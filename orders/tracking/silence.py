"""Notice a stream that has gone silent: a poll finds a change that it never announced."""

from datetime import timedelta

from orders.models import Order, PollingState, Stream
from orders.venues import dialect_of
from sibyl.core.locks import needs_write_lock

# A read can still show the old state this long after the stream has announced the new.
REST_LAG = timedelta(seconds=10)


@needs_write_lock
def note_if_unannounced(order: Order) -> None:
    """Call this with an open order as it was before a change. The stream's worker follows it up."""
    seen_at, announced_at = order.observed_at, order.polling.announced_at
    if not (dialect_of(order.account) and seen_at) or (
        announced_at and announced_at > seen_at - REST_LAG
    ):
        return
    # Only a stream that was live when the order was last seen unchanged can have missed this.
    was_live = Stream.objects.filter(
        key=Stream.key_of_orders(order.account_id), live_since__lte=seen_at
    )
    if was_live.filter(unannounced=None).update(unannounced=order.pk):
        order.polling.change(announced_at=None)


def has_been_announced(stream: Stream) -> bool:
    """Whether the announcement that a poll overtook has arrived since."""
    return PollingState.objects.filter(pk=stream.unannounced, announced_at__isnull=False).exists()
