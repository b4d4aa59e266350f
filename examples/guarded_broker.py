import os

from sibyl.client import Gate, Refused

gate = Gate(os.environ["SIBYL_URL"], os.environ["SIBYL_TOKEN"], connection_id="broker")


@gate.guard
def place_order(symbol, side, quantity, last_price, price=None, confirmed=False):
    # Call your broker here. Raise sibyl.client.BrokerRejected if it turns the order down.
    print(f"To the broker: {side} {quantity} {symbol}")


try:
    place_order("BTC/USD", "buy", "0.01", last_price="50000", confirmed=True)
    place_order("BTC/USD", "buy", "10", last_price="50000", confirmed=True)
except Refused as refusal:
    print(f"Refused: {refusal.message}")
