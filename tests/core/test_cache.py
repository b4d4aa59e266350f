"""What is kept in memory is never stale."""

import re
from contextlib import suppress
from decimal import Decimal

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from orders.imports import restore_hold
from orders.lifecycle import client_ids
from orders.models import RestoreHold
from paper import prices
from riskguard.models import Depeg, Freeze, Limit, Profile, Rate
from riskguard.policy import snapshot
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.core import cache
from sibyl.core.locks import write_lock
from sibyl.core.models import CacheVersion
from tests.support.desk import at_once, refusal, verdict
from tests.support.statements import statements_in


def run_sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def order_limit():
    return snapshot.policy_of(Account(pk="demo")).defaults.max_order_value


@pytest.mark.parametrize(
    "cached",
    [
        directory,
        snapshot._policies,
        prices._pins,
        client_ids._install_id,
        restore_hold._accounts_on_hold,
    ],
)
def test_a_cached_function_reads_only_watched_tables(live, officer, cached):
    Group.objects.create(name="juniors").user_set.add(live.user)
    officer.limit(group="juniors", max_order_value="100")
    officer.freeze(trader="alice")

    read = " ".join(statements_in(cached.__wrapped__))

    tables = set(re.findall(r'(?:FROM|JOIN) "(\w+)"', read))
    assert tables
    assert tables <= set(cache.watched_tables())


def test_any_change_to_a_watched_table_gives_a_new_version(live, officer):
    Group.objects.create(name="juniors").user_set.add(live.user)
    officer.limit(trader="alice", max_order_value="100")
    officer.freeze()
    RestoreHold.objects.create(account_id="main", since=timezone.now())
    Rate.objects.create(profile_id="crypto", asset="EUR", rate=Decimal(1))
    Depeg.objects.create(asset="USDC", mode="live", price=Decimal("0.9"))

    for table in cache.watched_tables():
        column = connection.introspection.get_primary_key_column(connection.cursor(), table)
        with suppress(ZeroDivisionError), write_lock():
            versions = [cache.current_version()]
            for change in (
                f"UPDATE {table} SET {column} = {column}",
                f"CREATE TEMPORARY TABLE kept AS SELECT * FROM {table}",
                f"DELETE FROM {table}",
                f"INSERT INTO {table} SELECT * FROM kept",
            ):
                run_sql(change)
                versions.append(cache.current_version())
            raise ZeroDivisionError
        assert len(set(versions)) == 4, table


def test_a_change_from_another_connection_holds_from_the_next_order(live, no_pacing):
    group = Group.objects.create(name="juniors")
    Limit.objects.create(profile_id="crypto", group=group, max_order_value=Decimal(100))
    reviews = [live.preview(price="49000") for _ in range(5)]

    def confirm_after(change):
        at_once([change])
        return live.try_confirm(reviews.pop())

    assert verdict(confirm_after(lambda: None).json()) == "allowed"
    joined = confirm_after(lambda: group.user_set.add(live.user))
    assert verdict(joined.json()) == "order_value_limit"
    frozen = confirm_after(lambda: Freeze.objects.bulk_create([Freeze(reason="A drill")]))
    assert verdict(frozen.json()) == "global_freeze"
    removed = confirm_after(lambda: run_sql("DELETE FROM access_account_members"))
    assert refusal(removed) == (404, "not_found")
    assert confirm_after(lambda: User.objects.update(is_active=False)).status_code == 401


def test_a_change_that_is_rolled_back_is_forgotten(database):
    usual = order_limit()
    with suppress(ZeroDivisionError), write_lock():
        Profile.objects.update(max_order_value=Decimal(1))
        assert order_limit() == 1
        raise ZeroDivisionError
    Profile.objects.update(max_quantity=Decimal(2))

    assert order_limit() == usual


def test_a_cap_that_had_expired_applies_again_if_the_clock_is_put_back(alice, officer, clock):
    officer.limit(max_order_value="100", expires_at=clock.after(60))
    clock.advance(61)
    assert alice.preview()["risk"]["allowed"]
    clock.advance(-30)
    assert alice.preview()["risk"]["reason"] == "order_value_limit"


def test_changing_a_user_that_the_directory_gave_out_changes_no_other(alice):
    directory().user(alice.user.pk).is_officer = True

    assert not directory().user(alice.user.pk).is_officer


def test_an_interrupted_migration_leaves_caching_off_until_the_next_command(database):
    order_limit()
    cache.suspend()
    on_table = " ON riskguard_profile" if connection.vendor == "postgresql" else ""
    name = "new_cache_version" if on_table else "riskguard_profile_update"
    run_sql(f"DROP TRIGGER {name}{on_table}")

    for value in (1, 2, 3, 4):
        if value == 3:
            call_command("adduser", "carol", "--role", "trader")
        Profile.objects.update(max_order_value=Decimal(value))
        assert (order_limit(), CacheVersion.objects.exists()) == (value, value >= 3)


def test_a_running_server_sees_what_a_command_changes(install):
    desk = install.start().desk()
    reviews = [desk.preview(quantity=quantity) for quantity in ("0.001", "0.002")]
    assert verdict(desk.confirm(reviews.pop())) == "allowed"

    install.ok("freeze", "--reason", "A drill")

    assert verdict(desk.confirm(reviews.pop())) == "global_freeze"
