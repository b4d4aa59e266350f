"""What release 0.1.0 stored, and ways to compare it with today. It imports nothing of Sibyl's."""

import json
import sqlite3
import tomllib
import zlib
from contextlib import closing
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

import psycopg

from tests.support.exchange import Order

HERE = Path(__file__).parent
CHANGES = tomllib.loads((HERE / "changes.toml").read_text(encoding="utf-8"))
DICTIONARY = HERE.parent.parent / "sibyl" / "core" / "compressed_json.dict"


class Sqlite:
    name = "sqlite"
    # Each table's columns, and whether each is the primary key.
    catalog = """
        SELECT t.name, c.name, c.pk FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND t.name != 'sqlite_sequence'"""

    def __init__(self, path):
        self.path = path

    def load(self, dump):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(dump)

    def query(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            return connection.execute(sql).fetchall()

    def execute(self, sql):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute(sql)


class Postgresql:
    name = "postgresql"
    catalog = """
        SELECT t.relname, c.attname, c.attnum = ANY(i.indkey) FROM pg_class t
        JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
        LEFT JOIN pg_index i ON i.indrelid = t.oid AND i.indisprimary
        WHERE t.relkind = 'r' AND t.relnamespace = 'public'::regnamespace"""

    def __init__(self, url):
        self.url = url

    def load(self, dump):
        with psycopg.connect(self.url, client_encoding="utf8") as connection:
            connection.execute(dump)

    def query(self, sql):
        with psycopg.connect(self.url, client_encoding="utf8") as connection:
            return connection.execute(sql).fetchall()

    def execute(self, sql):
        with psycopg.connect(self.url) as connection:
            connection.execute(sql)


def unpack(install):
    """Give an install the release's data. Returns its database, and the notes that go with it."""
    url = install.env.get("DATABASE_URL")
    database = Postgresql(url) if url else Sqlite(install.home / "sibyl.sqlite3")
    notes = json.loads((HERE / "0.1.0" / f"{database.name}.json").read_text())
    install.home.mkdir(mode=0o700)
    for name, content in notes["files"].items():
        (install.home / name).write_text(content)
    database.load((HERE / "0.1.0" / f"{database.name}.sql").read_text(encoding="utf-8"))
    return database, notes


def restock(venue, notes):
    """Put the exchange back as the release left it."""
    venue.keys = tuple(notes["venue_keys"])
    for terms in notes["venue_orders"]:
        amounts = {name: terms[name] and Decimal(terms[name]) for name in ("quantity", "price")}
        venue.orders.append(Order(**terms | amounts))
    for fill in notes["venue_fills"]:
        venue.add_fill(**fill | {"order": venue.find(fill["order"])})


def columns_by_table(database):
    """The primary key comes first, then the rest by name, as a catalog has no fixed order."""
    tables, catalog = {}, database.query(database.catalog)
    for table, column, _ in sorted(catalog, key=lambda row: (not row[2], row[:2])):
        tables.setdefault(table, []).append(column)
    return tables


class Snapshot:
    """Every value in a database, read before it is migrated."""

    def __init__(self, database):
        self.database, self.columns = database, columns_by_table(database)
        self.rows = {
            table: self._read(table, [f't."{column}"' for column in columns])
            for table, columns in self.columns.items()
        }
        names = {f"{table}.{column}" for table in self.columns for column in self.columns[table]}
        declared = {*CHANGES["renamed_tables"], *CHANGES["moved_columns"], *CHANGES["rewritten"]}
        assert not declared - names - set(self.columns), "The release has no such table or column."
        self.excused = {name: self._keys(name, **how) for name, how in CHANGES["rewritten"].items()}

    def _read(self, table, expressions, where="TRUE"):
        rows = self.database.query(
            f'SELECT {", ".join(expressions)} FROM "{table}" t WHERE {where}'
        )
        return {row[0]: row for row in rows}

    def _keys(self, name, why, where="TRUE"):
        assert why, f"Say why {name} is rewritten."
        table = name.partition(".")[0]
        return set(self._read(table, [f't."{self.columns[table][0]}"'], where))

    def losses(self):
        """A sentence for each table, column, row or value that the database no longer has."""
        today = columns_by_table(self.database)
        return [loss for table in self.rows for loss in self._losses_in(table, today)]

    def _to_keep(self, name):
        table = name.partition(".")[0]
        excused = self.excused.get(table, set()) | self.excused.get(name, set())
        return {key: row for key, row in self.rows[table].items() if key not in excused}

    def _losses_in(self, table, today):
        new_table = CHANGES["renamed_tables"].get(table, table)
        if new_table not in today:
            if self._to_keep(table):
                yield f"The table {table} is gone."
            return
        key_source = None
        for place, column in enumerate(self.columns[table]):
            name = f"{table}.{column}"
            if not (stored := self._to_keep(name)) and place:
                continue
            if column not in today[new_table] and name not in CHANGES["moved_columns"]:
                yield f"The column {name} is gone."
                if place:
                    continue
                return
            source = CHANGES["moved_columns"].get(name, f't."{column}"')
            key_source = key_source or source
            found = self._read(new_table, [key_source, source])
            for key, row in stored.items():
                if key in found and not _is_same(name, row[place], found[key][1]):
                    yield f"{name} of row {key} was {row[place]!r}, and is {found[key][1]!r}."
                elif key not in found and not place:
                    yield f"Row {key} of {table} is gone."


def _is_same(name, was, now):
    if name not in CHANGES["compressed"]["columns"] or None in (was, now):
        return was == now
    text = zlib.decompressobj(zdict=DICTIONARY.read_bytes()).decompress(now)
    # SQLite gives the release's JSON as text.
    return json.loads(text) == (json.loads(was) if isinstance(was, str) else was)


def missing_from(reply, recorded, path, field=""):
    """A sentence for each part of a recorded reply that today's lacks. It may have more."""
    if any(fnmatchcase(f"{path} {field}", pattern) for pattern in CHANGES["changed_replies"]):
        return []
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return [
            loss
            for name, value in recorded.items()
            for loss in missing_from(
                reply.get(name, "(absent)"), value, path, f"{field}.{name}".lstrip(".")
            )
        ]
    if isinstance(recorded, list) and isinstance(reply, list):
        losses, unmatched = [], list(reply)
        for item in recorded:
            if not (alike := [other for other in unmatched if _identity(other) == _identity(item)]):
                losses.append(f"{path} {field}: {_identity(item) or item!r} is gone.")
                continue
            nearest = min(alike, key=lambda other: len(missing_from(other, item, path, field)))
            unmatched.remove(nearest)
            losses += missing_from(nearest, item, path, field)
        return losses
    return [] if reply == recorded else [f"{path} {field}: was {recorded!r}, and is {reply!r}."]


def _identity(item):
    return item.get("id") if isinstance(item, dict) else item
