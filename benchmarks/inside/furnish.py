"""Users, accounts and limits for a new install."""

import json
import os
from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks.inside.bare_endpoint import Intent
from orders.accounts.manage import add_account, set_binance_endpoint
from orders.accounts.retire import delete_account
from orders.imports.jobs import set_discovery
from riskguard.models import Limit, Profile
from sibyl.access.credentials import Credentials
from sibyl.access.models import Account, User
from sibyl.access.roles import scopes_within_roles
from sibyl.access.tokens import issue_token
from sibyl.access.users import SHELL, add_user
from tests.support.exchange import API_KEY, API_SECRET

# No order reaches it, but unlike no limit at all, it leaves the check its work.
HIGH = 10**9
HIGHER = 10**15
USUAL_LIMITS = [
    "max_order_value",
    "max_daily_value",
    "max_orders_per_day",
    "max_orders_per_minute",
    "max_orders_per_second",
    "max_open_orders",
]
OPTIONAL_LIMITS = ["max_quantity", "max_position_value", "max_daily_loss", "approval_above"]


def furnish(venue: str | None) -> dict[str, str]:
    """Returns a trader's and an officer's token and session cookie.

    With a venue, the trader has two accounts there: `main` has the checks that are on in a new
    install, and `strict` has the optional ones too.
    """
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Intent)
    users = {role: add_user(role, [role]) for role in ("trader", "officer")}

    # It is always midday, so no run meets the start of a new day.
    day_start = (timezone.now() - timedelta(hours=12)).time().replace(second=0, microsecond=0)
    Profile.objects.update(day_starts_at=day_start, **dict.fromkeys(USUAL_LIMITS, HIGH))
    strict = Profile.objects.values().get(name="crypto") | dict.fromkeys(OPTIONAL_LIMITS, HIGHER)
    Profile.objects.create(**strict | {"name": "strict", "check_margin": True})
    if venue:
        for account, profile in (("main", "crypto"), ("strict", "strict")):
            terms = {"members": ["trader"], "credentials": _keys_for(account)}
            add_account(account_id=account, venue=venue, profile=profile, actor=SHELL, **terms)

    return {f"{role} cookie": _cookie_of(user) for role, user in users.items()} | {
        role: issue_token(user, scopes_within_roles(user), actor=SHELL)
        for role, user in users.items()
    }


def add_an_owner() -> str:
    """Returns the session cookie of a superuser with both roles."""
    owner = User.objects.filter(username="owner").first()
    return _cookie_of(owner or add_user("owner", ["trader", "officer"], superuser=True))


def keep_only_main() -> None:
    """At a loopback venue every key reaches the same orders, so `strict` would import them all."""
    delete_account(account=Account.objects.get(pk="strict"), actor=SHELL)


def switch_discovery_off() -> None:
    account, officer = Account.objects.get(pk="main"), User.objects.get(username="officer")
    set_discovery(user=officer, account=account, enabled=False)


def waive_confirmation() -> None:
    Profile.objects.update(require_confirmation=False)


def add_limit_rows(count: int, all_apply: bool) -> None:
    """Caps that all cover the trader's orders, or else rows of each kind, of which four do."""
    trader, later = User.objects.get(username="trader"), timezone.now() + timedelta(days=1)
    covering = [{}, {"trader": trader}, {"symbol": "BTC"}, {"account_id": "main"}]
    if all_apply:
        scopes = [{"expires_at": later}] * count
    else:
        others = [add_user(f"colleague{number}", ["trader"]) for number in range(count // 10)]
        scopes = covering + [{"trader": each} for each in others]
        scopes += [{"trader": each, "expires_at": later} for each in others]
        scopes += [{"symbol": f"C{number}/USDT"} for number in range(count - len(scopes))]
    values = dict.fromkeys(["max_order_value", "max_daily_value", "max_orders_per_minute"], HIGH)
    Limit.objects.bulk_create(Limit(profile_id="crypto", **scope, **values) for scope in scopes)


def let_bots_in() -> None:
    waive_confirmation()
    account, officer = Account.objects.get(pk="main"), User.objects.get(username="officer")
    set_binance_endpoint(account=account, officer=officer, enabled=True)


def add_watchers(count: int) -> list[dict[str, str]]:
    """More traders, who share the Binance account `busy`. Returns each one's token and cookie."""
    users = [add_user(f"watcher{number}", ["trader"]) for number in range(count)]
    terms = {"members": ["trader", *(user.username for user in users)], "profile": "strict"}
    keys = _keys_for("busy")
    add_account(account_id="busy", venue="binance", credentials=keys, actor=SHELL, **terms)
    return [
        {"token": issue_token(user, ["read"], actor=SHELL), "cookie": _cookie_of(user)}
        for user in users
    ]


def _keys_for(account: str) -> Credentials:
    key, *secrets = json.loads(os.environ.get("BENCH_KEYS", "0")) or (API_KEY, API_SECRET, "")
    return Credentials(f"{key}-{account}", *secrets)


def _cookie_of(user: User) -> str:
    browser = Client()
    browser.force_login(user)
    session = browser.cookies[settings.SESSION_COOKIE_NAME]
    return f"{session.key}={session.value}"


def analyze() -> None:
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
