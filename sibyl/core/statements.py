"""Running `sibyl.core.sql`'s statements, with values converted as the ORM converts them."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import TextChoices

from sibyl.core.amounts import plain

M = TypeVar("M", bound=models.Model)

_DATETIME: "models.DateTimeField[Any, Any]" = models.DateTimeField()
_UUID: "models.UUIDField[Any, Any]" = models.UUIDField()


def fetch(query: str, *values: object) -> list[Any]:
    # Looked up once: `django.db.connection` would look it up again at each use.
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        cursor.execute(query.strip(), [_adapt(value, database) for value in values])
        rows: list[Any] = cursor.fetchall() if cursor.description else []
    return rows


def execute(statement: str, *values: object) -> int:
    """Return how many rows it changed."""
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        cursor.execute(statement.strip(), [_adapt(value, database) for value in values])
        return int(cursor.rowcount)


@contextmanager
def planned_for_their_values() -> Iterator[None]:
    """For queries whose best plan depends on their parameters.

    PostgreSQL otherwise settles on one plan for a prepared statement. One that suits an account
    with most of the rows can scan them all for an account with few.
    """
    with ExitStack() as restore:
        if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
            restore.enter_context(transaction.atomic())
            execute("SET LOCAL plan_cache_mode = force_custom_plan")
        yield


def select(model: type[M], where: str, *values: object) -> list[M]:
    """As `Manager.raw`, which spends most of its time on working out the columns again."""
    columns = columns_of(model)
    rows = fetch(f"SELECT {columns.listed} FROM {model._meta.db_table} WHERE {where}", *values)
    return [columns.build(row) for row in rows]


class Columns:
    """A model's columns, and how to build an instance from their values."""

    def __init__(self, model: type[models.Model], prefix: str = "") -> None:
        fields = model._meta.fields
        self.model, self.names = model, [field.attname for field in fields]
        self.listed = ",".join(f'{prefix}"{field.column}"' for field in fields)
        self._types = [(at, to) for at, to in enumerate(map(_type_of, fields)) if to]

    def build(self, row: Sequence[Any]) -> Any:
        values = list(row)
        for at, to in self._types:
            if values[at] is not None:
                values[at] = to(values[at])
        return self.model.from_db(DEFAULT_DB_ALIAS, self.names, values)


columns_of = cache(Columns)


class Write:
    """A statement whose parameters are some of a row's fields."""

    def __init__(self, statement: str, fields: Sequence[Any]) -> None:
        self._statement = statement
        self._fields = [(field, _type_sent_as_it_is(field)) for field in fields]
        self._relations = [field for field in fields if field.is_relation]

    def run(self, rows: Sequence[models.Model]) -> int:
        """Run it for each row, and return how many rows it changed."""
        database = connections[DEFAULT_DB_ALIAS]
        values = [self._values_of(row, database) for row in rows]
        with database.cursor() as cursor:
            if len(values) == 1:
                cursor.execute(self._statement, values[0])
            else:
                cursor.executemany(self._statement, values)
            return int(cursor.rowcount)

    def run_for_id(self, row: models.Model) -> int:
        database = connections[DEFAULT_DB_ALIAS]
        is_sqlite = database.vendor == "sqlite"
        statement = self._statement if is_sqlite else f"{self._statement} RETURNING id"
        with database.cursor() as cursor:
            cursor.execute(statement, self._values_of(row, database))
            return int(cursor.lastrowid if is_sqlite else cursor.fetchone()[0])

    def _values_of(self, row: models.Model, database: BaseDatabaseWrapper) -> list[Any]:
        for field in self._relations:
            # A related row may have got its id since it was assigned.
            if getattr(row, field.attname) is None and (related := getattr(row, field.name, None)):
                if related.pk is None:
                    raise ValueError(f"{field} is a row that is not stored.")
                setattr(row, field.name, related)
        return [
            value
            if (value := getattr(row, field.attname)) is None or type(value) is as_it_is
            else field.get_db_prep_save(value, database)
            for field, as_it_is in self._fields
        ]


@cache
def insert_of(model: type[models.Model]) -> Write:
    meta = model._meta
    fields = [field for field in meta.fields if field is not meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return Write(f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {placeholders(fields)}', fields)


@lru_cache(maxsize=500)
def update_of(model: type[models.Model], names: tuple[str, ...]) -> Write:
    fields: list[Any] = [*map(model._meta.get_field, names), model._meta.pk]
    *changes, where = (f'"{field.column}" = %s' for field in fields)
    return Write(f'UPDATE "{model._meta.db_table}" SET {", ".join(changes)} WHERE {where}', fields)


def equal(columns: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition and its parameters. The columns' names come from the code, never from a user."""
    tests, values = [], []
    for name, value in columns.items():
        if value is None:
            tests.append(f"{name} IS NULL")
        elif isinstance(value, TextChoices):
            tests.append(f"{name} IN {constants([value])}")
        else:
            tests.append(f"{name} = %s")
            values.append(value)
    return " AND ".join(tests), values


def constants(choices: Collection[TextChoices]) -> str:
    """Written into the statement: given a status as a parameter, SQLite plans it at every run."""
    return "('" + "', '".join(sorted(choice.value for choice in choices)) + "')"


def placeholders(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values)) or 'NULL'})"


def typed(rows: list[Any], *types: Any) -> list[Any]:
    return [
        tuple(None if value is None else to(value) for to, value in zip(types, row, strict=True))
        for row in rows
    ]


def as_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC)


def as_uuid(value: object) -> UUID:
    return UUID(str(value))


def _as_duration(value: timedelta | int) -> timedelta:
    return value if isinstance(value, timedelta) else timedelta(microseconds=value)


def _type_of(field: "models.Field[Any, Any]") -> Callable[[Any], Any] | None:
    """How to convert what the database returns, or None if that needs no converting."""
    if isinstance(field, models.ForeignKey):
        return _type_of(field.target_field)
    if isinstance(field, models.CharField | models.TextField | models.IntegerField):
        return None
    if isinstance(field, models.DateTimeField):
        return as_utc
    if isinstance(field, models.JSONField):
        return json.loads
    if isinstance(field, models.DurationField):
        return _as_duration
    return field.to_python


def _type_sent_as_it_is(field: "models.Field[Any, Any]") -> type | None:
    if isinstance(field, models.CharField | models.TextField):
        return str
    return bool if isinstance(field, models.BooleanField) else None


def _adapt(value: object, database: BaseDatabaseWrapper) -> Any:
    if type(value) in (str, int):
        return value
    if isinstance(value, datetime):
        return _DATETIME.get_db_prep_value(value, database)
    if isinstance(value, date):
        return database.ops.adapt_datefield_value(value)
    if isinstance(value, UUID):
        return _UUID.get_db_prep_value(value, database)
    if isinstance(value, Decimal):
        return plain(value)
    return value.value if isinstance(value, TextChoices) else value
