"""What the soak's users do. Each call takes one turn, and returns what came of it."""

from urllib.parse import urlsplit

import ccxt
import requests

from tests.server_soak.venues import SYMBOL, bid_at

MOST_OPEN, MOST_PLANS = 8, 3
PAGES = ["/", "/orders/", "/desk/", "/portfolio/", "/admin/", "/healthz"]


class Refused(Exception):
    """Sibyl said no, as it may while a venue misbehaves."""


def answer(response):
    assert response.status_code != 500, (response.url, response.text)
    if response.status_code != 200:
        raise Refused(response.json()["code"])
    return response.json()


def _size(dice, times=1):
    return f"0.{dice.randint(100, 400) * times:05}"


def _price(venue, side, dice):
    return bid_at(venue) + dice.randint(20, 150) * (-1 if side == "buy" else 1)


def trade_by_hand(desk, venue, dice):
    working = desk.get(f"/exchange-orders/monitor?connection_id={desk.account}&status=open")
    own = [order for order in working["items"] if not order["plan_id"]]
    if own and (len(own) > MOST_OPEN or dice.random() < 0.3):
        order = dice.choice(own)
        if dice.random() < 0.5:
            review = answer(desk.try_act(order, "cancel/preview"))
            terms = {name: review[name] for name in ("cancel_id", "confirmation")}
            return f"cancel: {answer(desk.try_act(order, 'cancel', **terms))['status']}"
        kind = "change"
        review = desk.try_change(order, limit_price=str(_price(venue, order["side"], dice)))
    else:
        kind, side = dice.choice(["market", "limit", "limit"]), dice.choice(["buy", "sell"])
        price = str(_price(venue, side, dice)) if kind == "limit" else None
        review = desk.try_preview(side, _size(dice), price)
    return f"{kind}: {answer(desk.try_confirm(answer(review)))['status']}"


def run_plans(desk, venue, dice):
    listed = f"/plans?connection_id={desk.account}&status="
    plans = [plan for state in ("working", "paused") for plan in desk.get(listed + state)["items"]]
    if len(plans) >= MOST_PLANS:
        if dice.random() < 0.8:
            return "plans: left to work"
        review = answer(desk.try_on_plan(plan := dice.choice(plans), "cancel/preview"))
        terms = {name: review[name] for name in ("cancel_id", "confirmation")}
        return f"cancel a plan: {answer(desk.try_on_plan(plan, 'cancel', **terms))['status']}"
    bid = bid_at(venue)
    kind, side, terms = dice.choice(
        [
            ("bracket", "buy", {"take_profit": str(bid + 150), "stop_loss": str(bid - 150)}),
            ("bracket", "sell", {"trail_percent": "0.3"}),
            ("twap", "buy", {"limit_price": str(bid + 15), "duration_seconds": 30, "slices": 4}),
            ("iceberg", "buy", {"limit_price": str(bid - 20), "visible_quantity": "0.002"}),
        ]
    )
    plan = answer(desk.try_plan(kind, side, _size(dice, 4), **terms))
    plan = answer(desk.try_on_plan(plan, "confirm", confirmation=plan["confirmation"]))
    return f"{kind}: {plan['status']}"


def bot_of(desk):
    bot, base = ccxt.binance({"apiKey": desk.token, "secret": "unused"}), f"{desk.url}/binance"
    urls = bot.urls["api"].items()
    bot.urls["api"] = {name: f"{base}/{desk.account}{urlsplit(url).path}" for name, url in urls}
    bot.timeout = 60_000
    return bot


def run_bot(bot, venue, dice):
    try:
        bot.fetch_balance()
        if len(resting := bot.fetch_open_orders(SYMBOL)) >= 3:
            return f"bot's cancel: {bot.cancel_order(resting[0]['id'], SYMBOL)['status']}"
        side = dice.choice(["buy", "sell"])
        order = bot.create_order(SYMBOL, "limit", side, _size(dice), _price(venue, side, dice))
    except ccxt.BaseError as error:
        raise Refused(f"bot's {type(error).__name__}") from error
    return f"bot's order: {order['info']['status']}"


def browse(session, url, dice):
    page = session.get(url + dice.choice(PAGES), timeout=60)
    assert page.status_code == 200, (page.url, page.status_code)
    return "page"


def listen_and_hang_up(desk):
    headers = {"Authorization": f"Bearer {desk.token}"}
    with requests.get(
        f"{desk.url}/api/v1/events/stream", headers=headers, stream=True, timeout=60
    ) as stream:
        assert stream.status_code == 200
        next(stream.iter_content())
    return "event stream"


class Follower:
    """A program that reads every fill's event, from the first."""

    def __init__(self, desk):
        self.desk, self.cursor, self.fills = desk, 0, []

    def read(self):
        reply = self.desk.get(f"/events?types=fill.created&wait=2&after={self.cursor}")
        self.cursor = reply["cursor"]
        self.fills += [event["data"]["id"] for event in reply["items"]]
        return "long poll"
