"""An MCP server over the REST API. An assistant reads and drafts; only a person confirms."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import Field, StrictBool

from sibyl.client import Refused, call_api

INSTRUCTIONS = (
    "Sibyl is an order system for spot markets. You can read, and draft orders and plans. A draft "
    "is not at a venue: give its link to the user, who reviews and confirms it there. You "
    "cannot send, cancel or change an order, or change a limit. Amounts are decimal strings, and "
    "null means not known. An order whose status is `unknown` may be live: do not draft it again."
)
READS = ToolAnnotations(read_only_hint=True)
DRAFTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=False)

Reply = dict[str, Any]
# The id is placed in URL paths, so it must not contain URL metacharacters.
AccountId = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=40, description="An account's id."),
]
Symbol = Annotated[str, Field(description="A market, such as BTC/USDT.")]
# A string, because a JSON number would already have been parsed as a float.
Amount = Annotated[str, Field(description='A decimal in a string, such as "0.01".')]
PageSize = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0)]


class StrictServer(MCPServer[None]):
    """Refuses unknown arguments. The SDK drops them, so `price` would give a market order."""

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                takes = ", ".join(known) or "none"
                raise ToolError(f"{name} has no argument {unknown[0][:50]}. It takes {takes}.")
        return await super().call_tool(name, arguments, context)


def assistant_server(url: str, token: str) -> StrictServer:
    server = StrictServer("sibyl", instructions=INSTRUCTIONS, log_level="WARNING")

    def call(method: str, path: str, **request: Any) -> Any:
        try:
            return call_api(url, token, method, path, **request)
        except Refused as refusal:
            advice = {
                "gate_unavailable": f" Check that it is running at SIBYL_URL, {url}.",
                "unauthenticated": " SIBYL_TOKEN is wrong, expired or revoked.",
            }
            raise ToolError(refusal.message + advice.get(refusal.reason, "")) from None

    def get(path: str, **query: Any) -> Any:
        return call("GET", path, query=query)

    @server.tool(annotations=READS)
    def list_accounts() -> Reply:
        """The user's accounts, with the order types that each takes. Mode `live` is real money."""
        accounts = get("/accounts")
        return {"items": accounts, "count": len(accounts)}

    @server.tool(annotations=READS)
    def list_markets(
        connection_id: AccountId, search: str = "", limit: PageSize = 20, offset: Offset = 0
    ) -> Reply:
        """An account's markets, with their steps and minimums. `count` is the total matching.

        `search` is an asset, a market or a part of one: ETH, ETH/USDT or /EUR.
        """
        found = _matching(get(f"/accounts/{connection_id}/markets"), search)
        return {"items": found[offset : offset + limit], "count": len(found)}

    @server.tool(annotations=READS)
    def get_quote(connection_id: AccountId, symbol: Symbol) -> Reply:
        """A market's best bid and ask."""
        return dict(get(f"/accounts/{connection_id}/quote", symbol=symbol))

    @server.tool(annotations=READS)
    def get_balances(connection_id: AccountId) -> Reply:
        """What an account holds, by asset: free, used by orders, and total. Zeros are left out."""
        funds = get(f"/accounts/{connection_id}/balances")
        return {
            asset: {"free": funds["balances"][asset], "used": funds["used"][asset], "total": total}
            for asset, total in funds["total"].items()
            if Decimal(total)
        }

    @server.tool(annotations=READS)
    def get_positions(connection_id: AccountId, limit: PageSize = 20, offset: Offset = 0) -> Reply:
        """What each owner holds on an account, with cost and profit. The house has no trader."""
        return dict(get("/positions", connection_id=connection_id, limit=limit, offset=offset))

    @server.tool(annotations=READS)
    def get_limits(connection_id: AccountId, symbol: Symbol | None = None) -> Reply:
        """The user's limits on an account or one market of it, today's use, and any freeze."""
        return dict(get("/risk/status", connection_id=connection_id, symbol=symbol))

    @server.tool(annotations=READS)
    def list_orders(
        connection_id: AccountId | None = None,
        symbol: Symbol | None = None,
        status: str | None = None,
        limit: PageSize = 20,
        offset: Offset = 0,
    ) -> Reply:
        """Confirmed orders, newest first. `count` is of all that match.

        `status` is `working` for all that are or may be live, or one status, such as `open`,
        `filled`, `canceled`, `blocked` or `unknown`. Drafts show only as `preview` or `lapsed`.
        """
        filters = {"connection_id": connection_id, "symbol": symbol, "status": status}
        page = get("/exchange-orders/monitor", **filters, limit=limit, offset=offset)
        return {"items": [_in_brief(order) for order in page["items"]], "count": page["count"]}

    @server.tool(annotations=READS)
    def get_order(order_id: UUID) -> Reply:
        """An order as Sibyl last saw it, with the result of each risk check."""
        return _without_phrase(get(f"/exchange-orders/{order_id}"))

    @server.tool(annotations=DRAFTS)
    def draft_order(
        connection_id: AccountId,
        symbol: Symbol,
        side: Literal["buy", "sell"],
        quantity: Amount,
        order_type: Literal["market", "limit", "stop_market", "stop_limit"],
        limit_price: Amount | None = None,
        trigger_price: Amount | None = None,
        time_in_force: Literal["GTC", "IOC", "FOK"] = "GTC",
        post_only: StrictBool = False,
    ) -> Reply:
        """Draft an order for the user to review. Nothing is sent, held or reserved.

        `quantity` is in the base asset. `limit` and `stop_limit` need `limit_price`, and stops
        need `trigger_price`. `time_in_force` and `post_only` are for `limit` alone.
        Tell the user the gate's advice (`risk`) and any `warnings`, and give them `link`, which
        opens a fresh review even after `expires_at`.
        """
        terms = {
            "connection_id": connection_id,
            "symbol": symbol,
            "side": side,
            "quantity": quantity,
            "order_type": order_type,
            "limit_price": limit_price,
            "trigger_price": trigger_price,
            "time_in_force": time_in_force,
            "post_only": post_only,
            # A draft reserves nothing, so a new key for every call is safe.
            "idempotency_key": str(uuid4()),
        }
        draft = call("POST", "/exchange-orders/preview", body=terms)
        return {"link": f"{url}/orders/{draft['id']}/draft/"} | _without_phrase(draft)

    @server.tool(annotations=READS)
    def list_plans(
        connection_id: AccountId | None = None,
        status: str | None = None,
        limit: PageSize = 20,
        offset: Offset = 0,
    ) -> Reply:
        """Confirmed plans, newest first. `detail` says what each waits for, or how it ended."""
        page = get("/plans", connection_id=connection_id, status=status, limit=limit, offset=offset)
        plans = [
            {field: value for field, value in _in_brief(plan).items() if field != "orders"}
            for plan in page["items"]
        ]
        return {"items": plans, "count": page["count"]}

    @server.tool(annotations=DRAFTS)
    def draft_plan(
        connection_id: AccountId,
        kind: Literal["bracket", "twap", "iceberg"],
        symbol: Symbol,
        side: Literal["buy", "sell"],
        quantity: Amount,
        limit_price: Amount | None = None,
        take_profit: Amount | None = None,
        stop_loss: Amount | None = None,
        trail_percent: Amount | None = None,
        duration_seconds: int | None = None,
        slices: int | None = None,
        visible_quantity: Amount | None = None,
    ) -> Reply:
        """Draft a plan for the user to review. Nothing is sent, held or reserved.

        A `bracket` takes `take_profit`, and `stop_loss` or `trail_percent`. With the side `buy` it
        first buys, at `limit_price` or at market; with `sell` it protects what is held already.
        A `twap` needs `duration_seconds` and `slices`; `limit_price` is its worst price.
        An `iceberg` needs `limit_price` and `visible_quantity`.
        Tell the user its `summary` and the gate's advice (`risk`), and give them `link`.
        """
        terms = {
            "connection_id": connection_id,
            "kind": kind,
            "symbol": symbol,
            "side": side,
            "quantity": quantity,
            "limit_price": limit_price,
            "take_profit": take_profit,
            "stop_loss": stop_loss,
            "trail_percent": trail_percent,
            "duration_seconds": duration_seconds,
            "slices": slices,
            "visible_quantity": visible_quantity,
            "idempotency_key": str(uuid4()),
        }
        draft = call("POST", "/plans/preview", body=terms)
        return {"link": f"{url}/plans/{draft['id']}/draft/"} | _without_phrase(draft)

    return server


def _matching(markets: list[Reply], search: str) -> list[Reply]:
    """Filter the markets, prefix matches first, so that ETH lists ETH/USDT before BETH/USDT."""
    wanted = re.sub("[-_ ]", "/", search.strip().upper())
    found = [
        market
        for market in markets
        if wanted in market["symbol"] or wanted == market["base"] + market["quote"]
    ]
    return sorted(found, key=lambda each: (not each["symbol"].startswith(wanted), each["symbol"]))


def _without_phrase(order: Reply) -> Reply:
    return {field: value for field, value in order.items() if field != "confirmation"}


def _in_brief(order: Reply) -> Reply:
    """Drop the phrase and the per-check results, which would make up most of an order list."""
    risk = order["risk"] and {key: value for key, value in order["risk"].items() if key != "checks"}
    return _without_phrase(order) | {"risk": risk}
