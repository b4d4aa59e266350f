from datetime import timedelta

from orders.venues import pacing

MINUTE = timedelta(minutes=1)


def test_a_venue_is_paused_until_the_last_of_its_own_pauses_ends(database, clock):
    assert pacing.paused_until("coinbase") is None
    pacing.pause("coinbase", MINUTE)
    pacing.pause("coinbase-sandbox", 9 * MINUTE)
    assert pacing.paused_until("coinbase") == clock.now + MINUTE

    pacing.pause("coinbase:a-key", 2 * MINUTE)
    assert pacing.paused_until("coinbase") == clock.now + 2 * MINUTE

    clock.advance(120)
    assert pacing.paused_until("coinbase") is None


def test_a_clock_that_is_set_back_makes_no_pause_longer(database, clock):
    pacing.pause("kraken", MINUTE)
    clock.advance(-3600)
    assert pacing.paused_until("kraken") == clock.now + MINUTE
