"""Empty databases for a cluster, and its nodes inside the test's event loop."""

import secrets
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from tests.support.clickhouse import fresh_database

SECRET_KEY = "secret-key-of-the-tests"


@contextmanager
def fresh_cluster(postgres, clickhouse_url):
    """The settings of its nodes. The databases are dropped afterwards."""
    name = f"cluster_{secrets.token_hex(6)}"
    with psycopg.connect(postgres.dsn(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with fresh_database(clickhouse_url) as url:
        yield {"events_url": url, "control_url": postgres.dsn(name), "secret_key": SECRET_KEY}
    with psycopg.connect(postgres.dsn(), autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def as_variables(settings):
    return {f"WAKELINE_{name.upper()}": value for name, value in settings.items()}


@pytest.fixture
def new_cluster(request):
    """Starts the databases only if it is called."""

    def make():
        servers = map(request.getfixturevalue, ("postgres_server", "clickhouse_server"))
        return stack.enter_context(fresh_cluster(*servers))

    with ExitStack() as stack:
        yield make
