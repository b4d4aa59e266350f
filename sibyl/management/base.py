from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from sibyl.access.models import User
from sibyl.access.users import password_path
from sibyl.core import cache
from sibyl.core.errors import Problem, in_one_sentence
from sibyl.core.locks import migration_lock

# Where `serve` last listened, so that other commands print links that work.
ADDRESS_FILE = "address"


class SibylCommand(BaseCommand):
    """Migrates the data folder first, and turns a refusal into a message and exit status 1."""

    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            _migrate()
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem.detail) from None
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from None
        except ImproperlyConfigured as error:
            raise CommandError(str(error)) from None
        except ValidationError as error:
            raise CommandError(in_one_sentence(error)) from None


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _migrate() -> None:
    with migration_lock():
        # Migrating also adds the cache's triggers, if an upgrade or an interruption left any out.
        if needs_migrating() or not cache.current_version():
            call_command("migrate", verbosity=0, interactive=False)


def comma_list(values: list[str]) -> list[str]:
    """`--role a --role b` and `--role A,b` give the same."""
    return [word for value in values for word in value.lower().replace(",", " ").split()]


def password_link(user: User) -> str:
    remembered = settings.SIBYL_HOME / ADDRESS_FILE
    served_at = remembered.read_text() if remembered.exists() else "http://127.0.0.1:8000"
    return (settings.SIBYL_URL or served_at) + password_path(user)
