from django.db import connection


def statements_in(act):
    """The SQL that reads or writes a table. Django's own capture cannot see prepared statements."""
    seen = []

    def note(execute, sql, *rest):
        seen.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        act()
    return [
        sql
        for sql in seen
        if sql.lstrip("(").startswith(("SELECT", "INSERT", "UPDATE", "DELETE")) and '"' in sql
    ]
