import atexit
import os

from psycopg_pool import ConnectionPool

_pool = ConnectionPool(
    os.environ["DATABASE_URL"],
    min_size=2,
    max_size=12,
    kwargs={"autocommit": True, "options": "-c statement_timeout=2s"},
    open=True,
)
atexit.register(_pool.close)


def fetch_value(statement, *parameters):
    with _pool.connection() as connection, connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchone()[0]
