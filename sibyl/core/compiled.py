"""Queries and saves whose SQL is built once, for the path of an order.

Django builds SQL afresh for each call, which takes twenty times as long as SQLite needs to run it.
Only the SQL is kept here, never a result. It leans on Django's compiler, so Django is pinned.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models.base import ModelState

from sibyl.core.fields import AmountField

P = ParamSpec("P")
Row = TypeVar("Row")

_FIELDS: dict[type, "models.Field[Any, Any]"] = {
    str: models.TextField(),
    int: models.BigIntegerField(),
    UUID: models.UUIDField(),
    datetime: models.DateTimeField(),
    Decimal: AmountField(),
}


class _Argument(models.Expression):
    """Stands for a value while the query is built."""

    def __init__(self, position: int, kind: type) -> None:
        super().__init__(next(field for base, field in _FIELDS.items() if issubclass(kind, base)))
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


def _execute(connection: Any, sql: str, values: Sequence[Any]) -> Any:
    """Run it on a cursor of the driver's own, kept for this statement.

    Django's rewrites the SQL each time: on PostgreSQL with the values in it, to be planned anew.
    """
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    kept = vars(connection).setdefault("kept_cursors", {})
    made_on, cursor, native_sql = kept.get(sql, (None, None, sql))
    if made_on is not connection.connection:
        with connection.wrap_database_errors:
            cursor = connection.make_cursor(connection.Database.Cursor(connection.connection))
        native_sql = sql % (("?",) * len(values)) if connection.vendor == "sqlite" else sql
        kept[sql] = (connection.connection, cursor, native_sql)
    cursor.execute(native_sql, values)
    return cursor


class _Reader:
    """Makes a model, and those selected with it, of a row. It skips the slow `Model()`."""

    def __init__(self, selected: dict[str, Any], columns: list[Any]) -> None:
        self.model, positions = selected["model"], selected["select_fields"]
        self.names = [columns[position].target.attname for position in positions]
        self.span = slice(positions[0], positions[-1] + 1)
        self.key = positions[self.names.index(self.model._meta.pk.attname)]
        self.related = [
            (each["local_setter"], _Reader(each, columns))
            for each in selected.get("related_klass_infos", ())
        ]

    def read(self, row: list[Any], connection: Any) -> Any:
        if row[self.key] is None:
            return None
        instance, state = self.model.__new__(self.model), ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        vars(instance).update(zip(self.names, row[self.span], strict=True), _state=state)
        for attach, reader in self.related:
            attach(instance, reader.read(row, connection))
        if isinstance(instance, QuickSave):
            instance.note_as_stored(connection)
        return instance


class _Select:
    def __init__(self, queryset: Any, connection: Any) -> None:
        compiler = queryset.query.get_compiler(connection=connection)
        self.sql, self.parameters = compiler.as_sql()
        columns = [column for column, *_ in compiler.select]
        self.width, self.converters = compiler.col_count, compiler.get_converters(columns)
        self.reader = _Reader(compiler.klass_info, columns) if queryset._fields is None else None

    def run(self, connection: Any, arguments: Sequence[Any]) -> list[Any]:
        parameters = [
            each.output_field.get_db_prep_value(arguments[each.position], connection)
            if isinstance(each, _Argument)
            else each
            for each in self.parameters
        ]
        rows = _execute(connection, self.sql, parameters).fetchall()
        return [self._read(list(row[: self.width]), connection) for row in rows]

    def _read(self, row: list[Any], connection: Any) -> Any:
        for position, (converters, column) in self.converters.items():
            if row[position] is not None:
                for convert in converters:
                    row[position] = convert(row[position], column, connection)
        return self.reader.read(row, connection) if self.reader else tuple(row)


def compiled(build: Callable[P, "models.QuerySet[Any, Row]"]) -> Callable[P, list[Row]]:
    """Turn a function that builds a query, of whole rows or a `values_list`, into one that runs it.

    `build` runs once, on stand-ins for its positional arguments. So it may only put them into the
    query, or test them for None, and must read nothing else that changes, such as the time.
    """
    selects: dict[tuple[type, ...], _Select] = {}

    @wraps(build)
    def run(*arguments: Any) -> list[Row]:
        connection, kinds = connections[DEFAULT_DB_ALIAS], tuple(map(type, arguments))
        if kinds not in selects:
            stand_ins = [
                None if kind is type(None) else _Argument(position, kind)
                for position, kind in enumerate(kinds)
            ]
            selects[kinds] = _Select(build(*stand_ins), connection)  # type: ignore[arg-type, call-arg]
        return selects[kinds].run(connection, arguments)

    return run  # type: ignore[return-value]


def first(rows: Sequence[Row]) -> Row | None:
    return rows[0] if rows else None


class QuickSave(models.Model):
    """Its plain `save()` uses kept SQL, and sends no model signal.

    In the transaction that read or last saved the row, it writes only the fields that were assigned
    since, which spares the others' indexes. So replace a JSON value: never change one in place.
    """

    _stored: tuple[object, dict[str, Any]] = (None, {})

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        if any(options.get(name) for name in ("update_fields", "force_update")):
            self._stored = (None, {})
            return super().save(**options)
        self._prepare_related_fields_for_save("save")  # type: ignore[attr-defined]
        connection, is_numbered = connections[DEFAULT_DB_ALIAS], self.pk is None
        if self._state.adding or is_numbered:
            sql, fields = _insert(type(self), is_numbered)
        elif changed := self._changed(connection):
            sql, fields = _update(type(self), changed)
        else:
            return None
        values = [
            None
            if (value := getattr(self, field.attname)) is None
            else field.get_db_prep_save(value, connection)
            for field in fields
        ]
        with transaction.mark_for_rollback_on_error():
            cursor = _execute(connection, sql, values)
            if is_numbered:
                self.pk = cursor.fetchone()[0] if cursor.description else cursor.lastrowid
            elif cursor.rowcount != 1:
                raise self.DoesNotExist
        self._state.adding, self._state.db = False, DEFAULT_DB_ALIAS
        self.note_as_stored(connection)
        return None

    def refresh_from_db(self, *args: Any, **options: Any) -> None:
        self._stored = (None, {})
        super().refresh_from_db(*args, **options)

    def note_as_stored(self, connection: Any) -> None:
        self._stored = (None, {})
        if connection.atomic_blocks:
            self._stored = (connection.atomic_blocks[-1], vars(self).copy())

    def _changed(self, connection: Any) -> tuple[str, ...]:
        names, (block, stored) = _columns(type(self)), self._stored
        # A block that has ended may have been rolled back, and others may have written since.
        if block not in connection.atomic_blocks:
            return names
        now = vars(self)
        return tuple(name for name in names if now.get(name) is not stored.get(name, self))


@cache
def _columns(model: type[models.Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields if not field.primary_key)


@cache
def _insert(model: type[models.Model], is_numbered: bool) -> tuple[str, list[Any]]:
    table, key = model._meta.db_table, model._meta.pk
    fields = [f for f in model._meta.concrete_fields if not (is_numbered and f.primary_key)]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    insert = f'INSERT INTO "{table}" ({columns}) VALUES ({", ".join(["%s"] * len(fields))})'
    # Django runs on versions of SQLite that lack RETURNING.
    returns_key = is_numbered and connections[DEFAULT_DB_ALIAS].vendor == "postgresql"
    return insert + f' RETURNING "{key.column}"' * returns_key, fields


@cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    table, key = model._meta.db_table, model._meta.pk
    fields = [field for field in model._meta.concrete_fields if field.attname in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f'UPDATE "{table}" SET {changes} WHERE "{key.column}" = %s', [*fields, key]
