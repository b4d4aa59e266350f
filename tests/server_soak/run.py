"""A real server with streams, plans and bots, at loopback venues that misbehave."""

import random
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from tests.server_soak import checks, users, venues
from tests.support.desk import eventually
from tests.venues.fake_binance import FakeBinance
from tests.venues.fake_kraken import FakeKraken

HIGH_LIMITS = ["max_daily_value", "max_daily_exit_value", "max_orders_per_day"]
HIGH_LIMITS += ["max_orders_per_minute", "max_orders_per_second", "max_open_orders"]
# Kraken may have a backlog of fills to read.
SETTLE_SECONDS = 900
# Discovery reads the last day's orders and fills, 1,000 to a page at Binance. Until a page is full,
# its growth would look like a leak, or hide one.
EARLIER_ORDERS = 1_000


class Soak:
    def __init__(self, install, exchanges, seed):
        self.install, self.seed = install, seed
        self.tally, self.problems, self.samples = Counter(), [], []
        self.desk = install.desk()
        self.accounts = {self.desk.on(venue.venue): venue for venue in exchanges}
        limits = dict.fromkeys(HIGH_LIMITS, 10**9)
        self.desk.limit("crypto", trader="owner", require_confirmation=False, **limits)
        self.follower = users.Follower(self.desk)

    def run(self, seconds, seconds_between_faults=10):
        done, session = threading.Event(), self.install.sign_in()
        loops = [
            (seconds / 200, lambda dice: self._sample()),
            (2, partial(users.browse, session, self.install.url)),
            (1, lambda dice: users.listen_and_hang_up(self.desk)),
            (0.1, lambda dice: self.follower.read()),
        ]
        for desk, venue in self.accounts.items():
            # Kraken allows one read in four seconds. Even at this pace, it is sometimes used up.
            pace = 4 if venue.venue == "kraken" else 1
            loops += [
                (0.2, partial(venues.trade, venue)),
                (seconds_between_faults, partial(venues.misbehave, venue)),
                (3 * pace, partial(users.trade_by_hand, desk, venue)),
                (8 * pace, partial(users.run_plans, desk, venue)),
                (4 * pace, partial(users.run_bot, users.bot_of(desk), venue)),
            ]
        threads = [
            threading.Thread(target=self._repeat, args=(done, number, *loop), daemon=True)
            for number, loop in enumerate(loops)
        ]
        for thread in threads:
            thread.start()
        time.sleep(seconds)
        done.set()
        for thread in threads:
            thread.join()

    def settle(self):
        """Stop the faults, kill what is left, and give the books time to agree."""
        for venue in self.accounts.values():
            venues.behave(venue)
        kill = self.desk.freeze(cancel_open_orders=True, include_stops=True)["kill_id"]
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            is_clear = self.desk.get(f"/kills/{kill}")["clear"]
            left = self.disagreements() + ["The kill is not clear."] * (not is_clear)
            if not left or time.monotonic() > deadline:
                break
            time.sleep(2)
        verified = self.install.run("verify")
        self.problems += left + [verified.stdout + verified.stderr] * bool(verified.returncode)
        self.problems += checks.logged_errors(self.install.output)

    def disagreements(self):
        self.follower.read()
        found = [
            f"{desk.account}: {problem}"
            for desk, venue in self.accounts.items()
            for problem in checks.disagreements(desk, venue)
        ]
        return found + list(checks.missed_events(self.desk, self.follower))

    def _repeat(self, done, number, gap, turn):
        dice = random.Random(f"{self.seed}:{number}")
        while not done.wait(gap * dice.uniform(0.5, 1.5)):
            try:
                outcome = turn(dice)
            except users.Refused as refusal:
                outcome = f"refused: {refusal}"
            except Exception:
                outcome = "failed"
                self.problems.append(traceback.format_exc())
            if outcome:
                self.tally[outcome] += 1

    def _sample(self):
        install = self.install
        counts = map(install.count_of, ("fd", "task"))
        self.samples.append(checks.Sample(*map(install.megabytes, ("Pss", "Anonymous")), *counts))


@contextmanager
def started(install, seed, earlier_orders=EARLIER_ORDERS):
    """An account at each venue, with its books open."""
    with ExitStack() as stack:
        exchanges = [stack.enter_context(closing(fake())) for fake in (FakeBinance, FakeKraken)]
        venues.trade_earlier_today(exchanges[0], earlier_orders)
        install.env |= {"SIBYL_STREAMS": "true", "SIBYL_ALLOW_LIVE_TRADING": "true"}
        install.add_owner()
        for venue in exchanges:
            install.env[f"SIBYL_VENUE_URL_{venue.venue.upper()}"] = venue.url
            keys = dict(zip(("SIBYL_API_KEY", "SIBYL_API_SECRET"), venue.keys, strict=False))
            options = ("--venue", venue.venue, "--member", "owner")
            install.ok("addaccount", venue.venue, *options, **keys)
        install.ok("shell", "-c", "Account.objects.update(binance_endpoint=True)")
        soak = Soak(install.start(), exchanges, seed)
        eventually(lambda: not soak.disagreements(), seconds=300)
        yield soak
