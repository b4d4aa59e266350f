"""A loopback exchange whose price wanders, whose orders trade, and which keeps misbehaving."""

import time
from decimal import Decimal

from tests.support import exchange as x

SYMBOL = "BTC/USDT"
CENTRE, SPREAD = 50_000, 10
READS = (x.READ, x.LIST, x.PAST_ORDERS, x.FILLS, x.ACCOUNT, x.TICKER, x.BOOK, x.MOVEMENTS)


def bid_at(venue):
    return int(Decimal(venue.book[SYMBOL][0]))


def trade_earlier_today(venue, orders):
    an_hour_ago = x.now_ms() - 3_600_000
    for number in range(orders):
        side, at_ms = ("buy", "sell")[number % 2], an_hour_ago + 1000 * number
        order = venue.add_order(SYMBOL, side, "0.001", str(CENTRE), f"earlier-{number}", at_ms)
        venue.add_fill(order, order.quantity, at_ms=at_ms)


def trade(venue, dice):
    """Move the price, fire the stops that it reaches, and fill some of what it crosses."""
    bid = bid_at(venue)
    bid += dice.randint(-25, 25) + round((CENTRE - bid) / 100)
    with venue._lock:
        venue.streams.tick(SYMBOL, str(bid), str(bid + SPREAD))
        for index, order in enumerate(venue.orders):
            if order.state != "open":
                continue
            if order.trigger and not order.fired_at:
                if venue.would_fire(SYMBOL, order.side, order.trigger):
                    venue.fire(index)
            elif venue.crosses(SYMBOL, order.side, order.price):
                left = order.quantity - order.filled
                venue.add_fill(order, min(left, dice.choice([left, Decimal("0.0005")])))


def misbehave(venue, dice):
    """Return the fault's name. No order is lost on its way, as only a person can settle that."""
    name, fault = dice.choice(list(_faults(venue, dice).items()))
    fault()
    return name


def behave(venue):
    venue.behave()
    venue.streams.refuses_logins = False


def _faults(venue, dice):
    streams, read, seconds = venue.streams, dice.choice(READS), dice.uniform(0.5, 12)

    def late(act):
        answer = act()
        time.sleep(seconds)
        return answer

    def refuse_logins():
        streams.refuses_logins = True
        streams.drop()
        time.sleep(seconds)
        streams.refuses_logins = False

    return {
        "an order's reply is lost": lambda: venue.act_then(x.CREATE, x.HANG_UP),
        "an order's reply is late": lambda: venue.script(x.CREATE, late),
        "an order is rejected": lambda: venue.answer(x.CREATE, venue.rejections["funds"]),
        "a cancel is lost": lambda: venue.answer(x.CANCEL, x.HANG_UP),
        "a cancel's reply is lost": lambda: venue.act_then(x.CANCEL, x.HANG_UP),
        "a read is late": lambda: venue.script(read, late),
        "a read fails": lambda: venue.answer(read, x.Answer(502, b"Bad Gateway"), 2),
        "a read is garbled": lambda: venue.answer(read, x.Answer(200, b"<html>")),
        "a read is rate-limited": lambda: venue.answer(read, venue.rate_limit),
        "the streams drop": streams.drop,
        "the streams go silent": streams.go_silent,
        "the streams refuse logins": refuse_logins,
        "a deposit arrives": lambda: venue.deposit("USDT", str(dice.randint(1, 999))),
    }
