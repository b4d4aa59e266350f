"""The world of a run of plans: it notices each plan's start and each child's admission."""

from contextlib import contextmanager
from dataclasses import replace

from orders.models import Order, Plan
from orders.plans import runner
from tests.simulation import venues
from tests.simulation.plans.truth import MIN_COST
from tests.simulation.world import World

STOPS_AT = {
    ("south", "BTC/USDT"): ("market", "limit", "stop_limit"),
    ("south", "ETH/USDT"): ("market", "limit"),
}


class PlanWorld(World):
    scenario = "plans"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.takes_fees_in_the_base_asset = self.seed % 2 == 1
        self._children_seen, self._closes_seen = set(), set()

    @contextmanager
    def installed(self, patch):
        take_steps = runner._take_steps

        def as_a_plan(plan_id):
            self.actor.is_a_plan = True
            take_steps(plan_id)

        patch.setattr(runner, "_take_steps", as_a_plan)
        with super().installed(patch):
            yield

    def markets_at(self, account):
        return {
            symbol: replace(
                market,
                min_cost=MIN_COST,
                order_types=STOPS_AT.get((account, symbol), market.order_types),
            )
            for symbol, market in venues.MARKETS.items()
        }

    def _notice_admissions(self):
        by_id = {}
        for row in self.records[Plan]:
            intent = by_id[row.id] = self.truth.plans[row.idempotency_key]
            intent.id = row.id
            if row.started_at and not intent.started_at:
                intent.started_at = self.now
                self.check("start", intent, self.actor)
        for row in self.records[Order]:
            if row.plan_id and row.id not in self._children_seen:
                self._children_seen.add(row.id)
                self.note(f"admitted {by_id[row.plan_id].key} {row.sequence}: {row}")
                self.check("child", by_id[row.plan_id], row)
            if row.cancels_first and row.status == "submitting" and row.id not in self._closes_seen:
                self._closes_seen.add(row.id)
                self.check("close", row)
        self._notice_freezes()
