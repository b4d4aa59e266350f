"""The space that each table takes, with its indexes."""

from django.db import connection

QUERIES = {
    "sqlite": "SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1",
    "postgresql": "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables",
}


def bytes_by_table() -> dict[str, int]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Rows' old versions take space only until autovacuum has been by.
            cursor.execute("VACUUM FULL")
        cursor.execute(QUERIES[connection.vendor])
        return dict(cursor.fetchall())
