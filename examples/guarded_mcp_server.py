import os
import sys
from decimal import Decimal
from typing import Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sibyl.client import Gate, Refused

gate = Gate(os.environ["SIBYL_URL"], os.environ["SIBYL_TOKEN"], connection_id="broker")
server = MCPServer("broker")


async def last_price_of(symbol):
    # Ask your broker here. The gate trusts this price, so never take it from the model.
    return Decimal(50_000)


@gate.guard
async def send_to_broker(symbol, side, quantity, last_price):
    # Call your broker here. Raise sibyl.client.BrokerRejected if it turns the order down.
    print(f"To the broker: {side} {quantity} {symbol}", file=sys.stderr)


@server.tool()
async def place_order(symbol: str, side: Literal["buy", "sell"], quantity: Decimal) -> str:
    """Place a market order."""
    try:
        await send_to_broker(symbol, side, quantity, await last_price_of(symbol))
    except Refused as refusal:
        # The SDK shows the model only a ToolError's text.
        raise ToolError(f"Refused: {refusal.message}") from refusal
    return "Sent."


server.run()
