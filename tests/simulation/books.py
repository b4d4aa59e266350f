"""What changes an account's balances besides Sibyl's orders, and the jobs that keep its books."""

from decimal import Decimal

from orders.ledger import marks, posting, transfers
from orders.models import Break
from orders.reconciliation import compare
from orders.reconciliation.adjustments import explain_break
from orders.reconciliation.terms import Adjustment
from tests.simulation.actions import NOTE, action, pick
from tests.simulation.truth import EXCHANGE_ACCOUNTS
from tests.support.jobs import start_job

SIZES = {"BTC": Decimal("0.01"), "ETH": Decimal("0.2"), "USDT": Decimal(500)}


def some_coins(world):
    asset = pick(world, list(SIZES))
    return asset, SIZES[asset] * world.random.randint(1, 9)


@action(2)
def deposit_or_withdraw(world):
    asset, quantity = some_coins(world)
    world.exchange.move(pick(world, EXCHANGE_ACCOUNTS), asset, quantity * pick(world, (1, -1)))


@action(1)
def transfer_between_accounts(world):
    (source, destination), (asset, quantity) = (
        world.random.sample(EXCHANGE_ACCOUNTS, 2),
        some_coins(world),
    )
    transaction_id = world.random.randbytes(8).hex()
    world.exchange.move(source, asset, -quantity, transaction_id)
    world.exchange.move(destination, asset, quantity, transaction_id)


@action(7)
def keep_the_books(world):
    start_job(compare.JOB, world)
    start_job(posting.JOB, world)
    transfers.correct_arrivals()


@action(0.5)
def read_prices(world):
    start_job(marks.JOB, world)


@action(1)
def explain_a_break(world):
    """Only one that an unlisted movement bears out."""
    for found in Break.objects.filter(status="open").select_related("ledger").order_by("pk"):
        account = found.ledger.account_id
        moved = [(m.asset, m.quantity - m.fee) for m in world.exchange.movements[account]]
        if (found.asset, found.unexplained) in moved and not world.exchange.lists_movements(
            account
        ):
            terms = Adjustment("deposit" if found.unexplained > 0 else "withdrawal", NOTE)
            explain_break(officer=world.officer, found=found, terms=terms)
            world.tally["break explained by an officer"] += 1
            return
