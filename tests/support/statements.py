from django.db import connection
from django.test.utils import CaptureQueriesContext

VERBS = ("SELECT", "INSERT", "UPDATE", "DELETE")


def statements_in(act):
    """The SQL that reads or writes a table."""
    with CaptureQueriesContext(connection) as captured:
        act()
    statements = [query["sql"].lstrip("( \n") for query in captured]
    return [sql for sql in statements if sql.startswith(VERBS) and "pg_advisory" not in sql]
