"""Setting a source up: its dsn, discovery, and what it says when something is wrong."""

import asyncio
import contextlib

import pytest
from pydantic import ValidationError

from tests.support.postgres_source import ORDERS, Source
from wakeline.connectors.postgres import session
from wakeline.connectors.postgres.config import PostgresConfig
from wakeline.connectors.postgres.connector import Postgres
from wakeline.model.errors import Invalid, RemoteError
from wakeline.model.spec import InvalidSpec
from wakeline.net.client import Http
from wakeline.net.guard import Guard


def config_of(dsn="postgresql://app:canary@db/shop", **more):
    return PostgresConfig.model_validate(
        {"dsn": dsn, "table": "sales.orders", "cursor_column": "id", **more}
    )


@pytest.fixture
async def discover(clock, database):
    async with contextlib.aclosing(Http(clock)) as http:
        yield lambda **config: Postgres.discover({"dsn": database.reader_dsn, **config}, http)


@pytest.mark.parametrize(
    "dsn, destination",
    [
        ("postgresql://app:can%40ary@DB:5432/shop", "db:5432"),
        (" postgres://app@db/shop?password=can%40ary\n", "db:5432"),
        ("postgresql+psycopg://app:can%40ary@db/shop?host=other&port=6432", "other:6432"),
        ("postgresql://app:can%40ary@a,b:5433/shop", "a:5432,b:5433"),
        ("host=db hostaddr=10.0.0.7 dbname=shop password='can@ary'", "db(10.0.0.7):5432"),
        ("host=/run/postgresql user=shop password=can@ary", "/run/postgresql:5432"),
    ],
)
def test_each_form_of_dsn_gives_its_destination_database_and_password(dsn, destination):
    config = config_of(dsn)
    assert config.destination() == destination
    assert "can@ary" in config.secrets()
    assert config.label_fallbacks()["database"] == "shop"
    assert "ary" not in Postgres("orders", config).stream() + repr(config.parsed_dsn)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"dsn": "mysql://app:canary@db/shop"}, "dsn: is not a Postgres connection string"),
        ({"dsn": "host=db password=my canary"}, "dsn: is not a Postgres connection string"),
        ({"dsn": ""}, "dsn: is not a Postgres connection string"),
        ({"dsn": "postgresql://app:100%canary@db/shop"}, "% as %25"),
        ({"dsn": "postgresql://app:x@canary@db/shop"}, "@ as %40"),
        ({"dsn": "postgresql://app:12/canary@db/shop"}, "/ as %2F"),
        ({"dsn": "postgresql://app:canary/shop"}, "port that is not a number"),
        ({"dsn": "postgresql://app:canary@db/shop?schema=x"}, "no parameter 'schema'"),
        ({"dsn": "host=db password=canary service=prod"}, "service is not supported"),
        ({"dsn": "postgresql://app@db/shop?passfile=/x"}, "passfile is not supported"),
        ({"timezone": "+02:00"}, "timezone: '+02:00' is not a zone's name"),
        ({"limit": 0}, "limit: "),
        ({"table": ""}, "table: must not be empty"),
    ],
)
def test_a_bad_setting_is_refused_without_quoting_the_dsn(settings, message):
    with pytest.raises(ValidationError) as failure:
        config_of(**settings)
    shown = str(InvalidSpec.of(failure.value))
    assert message in shown
    assert "canary" not in shown + str(failure.value)


def test_a_null_column_falls_back_to_an_empty_label_unless_it_is_a_number():
    labels = [
        {"name": "status", "field": "status"},
        {"name": "amount", "field": "amount", "type": "number"},
        {"name": "city", "field": "meta.city"},
        {"name": "table", "field": "table"},
    ]
    fallbacks = config_of(labels=labels).label_fallbacks()
    assert fallbacks == {"status": "", "database": "shop", "table": "orders"}


async def test_a_wrong_setting_is_named_in_the_error(database):
    database.sql(f"""{ORDERS}; ALTER TABLE orders ADD meta jsonb, ADD local timestamp;
        INSERT INTO orders (local) VALUES (now());
        CREATE TABLE private (id int); REVOKE SELECT ON private FROM reader;
        CREATE TABLE fenced (LIKE orders); ALTER TABLE fenced ENABLE ROW LEVEL SECURITY;
        CREATE SEQUENCE counter; GRANT ALL ON counter TO reader;
        CREATE VIEW writes AS SELECT *, nextval('counter') FROM orders""")
    wrong_password = database.reader_dsn.replace(database.password, "canary")
    for settings, message in [
        ({"dsn": wrong_password}, 'password authentication failed for user "reader"'),
        ({"dsn": database.server.dsn("nowhere")}, 'database "nowhere" does not exist'),
        ({"table": "order"}, "table: there is no table or view 'order'; did you mean 'orders'?"),
        ({"table": "private"}, "GRANT SELECT ON private"),
        ({"table": "fenced"}, "it would hide rows"),
        ({"table": "writes"}, "read-only transaction"),
        ({"cursor_column": "updated"}, "cursor_column: orders has no column 'updated'"),
        ({"cursor_column": "meta"}, "of type jsonb, which cannot be a cursor"),
        ({"columns": "id,stats"}, "columns: orders has no column 'stats'"),
        ({"time_column": "local", "timezone": "Mars/Base"}, "set timezone to a name"),
    ]:
        with pytest.raises(RemoteError) as failure:
            await Source(database, **settings).poll()
        assert message in str(failure.value)
        assert not failure.value.transient
        assert "canary" not in str(failure.value) and database.password not in str(failure.value)


@pytest.mark.parametrize("variable", ["PGPASSWORD", "PGPASSFILE", "PGSERVICEFILE"])
async def test_wakelines_own_credentials_are_never_offered(
    database, monkeypatch, tmp_path, variable
):
    database.sql(ORDERS)
    file = tmp_path / "credentials"
    file.write_text(f"[own]\npassword={database.password}\n[other]\n*:*:*:*:{database.password}\n")
    file.chmod(0o600)
    source = Source(database, dsn=database.reader_dsn.replace(f":{database.password}", ""))
    with monkeypatch.context() as patch:
        patch.setenv(variable, database.password if variable == "PGPASSWORD" else str(file))
        if variable == "PGSERVICEFILE":
            patch.setenv("PGSERVICE", "own")
        with pytest.raises(RemoteError, match="no password supplied"):
            await source.poll()


async def test_the_guard_judges_the_address_before_any_connection(database, monkeypatch):
    async def refuse(_, host):
        raise RemoteError(f"{host} is refused")

    monkeypatch.setattr(Guard, "check_host", refuse)
    source = Source(database, dsn=f"host=localhost hostaddr=127.0.0.1 port={database.server.port}")
    with pytest.raises(RemoteError, match=r"^127\.0\.0\.1 is refused"):
        await source.poll()


async def test_a_locked_table_ends_in_the_statement_timeout(database):
    database.sql(ORDERS)
    database.connect().execute("LOCK TABLE orders")
    with pytest.raises(RemoteError, match="statement timeout") as failure:
        await Source(database, statement_timeout="0.1s").poll()
    assert failure.value.transient


@pytest.fixture
async def failing_network(database):
    """A source behind a relay that goes silent at the first query, and an event for that."""
    silent, writers = asyncio.Event(), []

    async def carry(reader, writer):
        while data := await reader.read(65536):
            if b"BEGIN" in data:
                silent.set()
                return
            writer.write(data)

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", database.server.port)
        writers.extend([writer, client_writer])
        await asyncio.gather(carry(client_reader, writer), carry(reader, client_writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    dsn = database.reader_dsn.replace(f":{database.server.port}/", f":{port}/")
    yield Source(database, dsn=dsn), silent
    for each in (*writers, server):
        each.close()


async def test_a_silent_network_ends_in_the_clients_deadline(failing_network, monkeypatch):
    monkeypatch.setattr(session, "GRACE_SECONDS", 0.05)
    source, _ = failing_network
    source.edit(statement_timeout="0.05s")
    with pytest.raises(RemoteError, match="did not answer") as failure:
        await source.poll()
    assert failure.value.transient


async def test_a_poll_can_be_cancelled_while_the_network_is_silent(failing_network):
    source, silent = failing_network
    source.edit(statement_timeout="1h")
    polling = asyncio.create_task(source.poll())
    await silent.wait()
    polling.cancel()
    with pytest.raises(asyncio.CancelledError):
        await polling


async def test_no_transaction_is_open_while_a_page_is_stored(database):
    database.sql(f"{ORDERS}; INSERT INTO orders DEFAULT VALUES")
    states = set()
    query = "SELECT state FROM pg_stat_activity WHERE usename = 'reader' AND datname = %s"
    source = Source(database)
    await source.poll(between_pages=lambda: states.update(database.sql(query, [database.name])))
    assert states == {("idle",)}
    assert any(page.records for page in source.pages)


async def test_discover_lists_the_tables_that_the_role_can_read(database, discover):
    database.sql(f"""{ORDERS}; CREATE SCHEMA "Sales"; CREATE VIEW "Sales".v AS SELECT 1;
        CREATE TABLE private (id int); REVOKE SELECT ON private FROM reader""")
    assert (await discover(table="", labels=[]))["tables"] == ["orders", "Sales.v"]
    with pytest.raises(Invalid, match=r"^dsn: "):
        await discover(dsn="nonsense")


async def test_discover_proposes_a_config_that_works_and_the_index_that_it_lacks(
    database, discover
):
    database.sql(f"{ORDERS}; INSERT INTO orders (status) VALUES ('new')")
    found = await discover(table="orders")
    assert found["columns"][-1] == {"name": "updated_at", "type": "timestamp with time zone"}
    assert found["proposed_config"] == {
        "table": "orders",
        "cursor_column": "updated_at",
        "labels": [
            {"name": "tenant", "field": "tenant", "primary": True},
            {"name": "status", "field": "status"},
            {"name": "amount", "field": "amount", "type": "number"},
        ],
    }
    assert await Source(database, **found["proposed_config"]).poll() == 1
    [warning] = found["warnings"]
    assert warning in found["summary"]
    database.sql(warning.partition("; run ")[2])
    assert (await discover(table="orders"))["warnings"] == []


async def test_discover_prefers_a_change_time_then_an_id_then_any_time(database, discover):
    for name, columns, cursor, said in [
        ("a", 'id serial, created_at timestamptz, "updatedAt" timestamp', "updatedAt", "as UTC"),
        ("b", "id serial, created_at timestamptz", "id", "new rows only"),
        ("c", "expires_at timestamptz, created_at timestamptz", "created_at", "new rows only"),
        ("d", "id uuid PRIMARY KEY, name text", None, "set cursor_column"),
    ]:
        database.sql(f"CREATE TABLE {name} ({columns})")
        found = await discover(table=name)
        assert found["proposed_config"].get("cursor_column") == cursor
        assert said in found["summary"]
