"""What a row becomes: its values, columns, time and text, under any names."""

import json
from decimal import Decimal

import pytest

from tests.support.postgres_source import ORDERS, Source
from wakeline.model.clock import Clock
from wakeline.model.durations import HOUR, MINUTE
from wakeline.model.times import parse_time


async def only_event(database, **config):
    source = Source(database, **config)
    await source.poll()
    [event] = source.events
    return event


async def test_values_stay_exact_whatever_the_databases_settings(database):
    database.sql(f"""
        ALTER DATABASE {database.name} SET DateStyle = 'German, DMY';
        ALTER DATABASE {database.name} SET TimeZone = 'Asia/Kolkata';
        ALTER DATABASE {database.name} SET extra_float_digits = -5;
        ALTER DATABASE {database.name} SET bytea_output = escape;
        CREATE TABLE orders AS SELECT
            9007199254740993 AS id, 12345678901234567890.0123456789 AS amount,
            'NaN'::numeric AS nan,
            0.1234567890123456::float8 AS ratio, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid,
            '{{"n": 0.10000000000000000001}}'::jsonb, '{{"s": "\\u0000"}}'::json,
            ARRAY[[1, NULL], [3, 4]] AS grid, '\\x00ff'::bytea, '1 month'::interval, '24:00'::time,
            'infinity'::timestamptz AS expires, '2024-03-02 10:00:00.000001'::timestamp AS local,
            '2024-03-02 10:00:00.123456Z'::timestamptz AS updated_at, 'é😀' AS status""")
    source = Source(database)
    await source.poll()
    await source.poll()
    [event] = source.events
    assert json.loads(event.item.raw, parse_float=Decimal) == {
        "id": 9007199254740993,
        "amount": Decimal("12345678901234567890.0123456789"),
        "nan": "NaN",
        "ratio": Decimal("0.1234567890123456"),
        "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "jsonb": {"n": Decimal("0.10000000000000000001")},
        "json": {"s": "\0"},
        "grid": [[1, None], [3, 4]],
        "bytea": "\\x00ff",
        "interval": "1 mon",
        "time": "24:00:00",
        "expires": "infinity",
        "local": "2024-03-02T10:00:00.000001",
        "updated_at": "2024-03-02T10:00:00.123456+00:00",
        "status": "é😀",
    }
    assert event.event_time == parse_time("2024-03-02T10:00:00.123456Z")


async def test_cursors_of_every_ordered_type_advance(database):
    steps = {
        "bigint": ["20240101", "9007199254740993", "9007199254740994"],
        "numeric": ["1.00000000000000000001", "1.00000000000000000002", "2"],
        "real": ["0.1", "0.2", "0.3"],
        "date": ["2024-01-01", "2024-01-01", "2024-01-02"],
        "moment": ["2024-01-01 10:00", "2024-01-01 10:00:00.000001", "9999-12-31"],
        "text": ["01H'%s", "01J\\", "01K"],
        "uuid": [f"0190000{n}-0000-7000-8000-000000000000" for n in range(3)],
    }
    database.sql("CREATE DOMAIN moment AS timestamp")
    for kind, values in steps.items():
        database.sql(f"CREATE TABLE by_{kind} (at {kind}, status text)")
        source = Source(database, table=f"by_{kind}", cursor_column="at")
        for number, value in enumerate(values):
            database.sql(f"INSERT INTO by_{kind} VALUES (%s, %s)", (value, number))
            await source.poll()
        assert source.texts == ["0", "1", "2"], kind


async def test_any_legal_name_works(database):
    database.sql('CREATE SCHEMA "Billing"; CREATE SCHEMA "a.b"')
    cases = [
        ('"Invoices"', '"updatedAt"', "Invoices", "updatedAt", "Invoices"),
        ("invoices", "updatedat", "invoices", "UpdatedAt", "invoices"),
        ("folded", "id", "Folded", "ID", "Folded"),
        ('"order"', '"select"', "order", "select", "order"),
        ('"Billing"."Credits"', "cursor", "Billing.Credits", "cursor", "Credits"),
        ('"a.b"."c.d"', "digest", '"a.b"."c.d"', "digest", "c.d"),
        ('"v1.2"', '"a.b"', "v1.2", "a.b", "v1.2"),
        ('"100% {x}"', '"%s"', "100% {x}", "%s", "100% {x}"),
        ('"it\'s ""x"";"', '"a""b"', 'it\'s "x";', 'a"b', 'it\'s "x";'),
        ("t", "r", "PUBLIC.T", "r", "T"),
    ]
    for table, column, *_ in cases:
        database.sql(f"CREATE TABLE {table} ({column} serial PRIMARY KEY, status text, t int)")
    for table, _, written, cursor, event_type in cases:
        source = Source(database, table=written, cursor_column=cursor)
        for status in "ab":
            database.sql(f"INSERT INTO {table} (status) VALUES ('{status}')")
            await source.poll()
        assert [(e.text, e.event_type, e.key) for e in source.events] == [
            (status, event_type, event_type) for status in "ab"
        ]


@pytest.mark.parametrize("columns", [" ID, amount ,", ["id", "amount"]], ids=["text", "list"])
async def test_columns_gain_those_that_cursor_time_labels_and_template_need(database, columns):
    database.sql(f"""{ORDERS};
        ALTER TABLE orders ADD meta jsonb, ADD note text, ADD placed_at date, ADD card text;
        INSERT INTO orders (meta, note) VALUES ('{{"geo": {{"city": "oslo"}}}}', 'rush')""")
    labels = [{"name": "city", "field": "meta.geo.city"}, {"name": "db", "field": "database"}]
    event = await only_event(
        database, columns=columns, time_column="placed_at", labels=labels, text_template="{note}"
    )
    assert list(event.item.value) == ["id", "amount", "updated_at", "meta", "note", "placed_at"]
    assert event.text == "rush"


async def test_a_role_reads_the_columns_that_it_is_granted(database):
    database.sql(f"""{ORDERS}; INSERT INTO orders (status) VALUES ('new');
        REVOKE SELECT ON orders FROM reader;
        GRANT SELECT (status, updated_at) ON orders TO reader""")
    assert list((await only_event(database)).item.value) == ["status", "updated_at"]


async def test_the_default_text_is_the_key_and_the_status(database):
    database.sql(f"{ORDERS}; INSERT INTO orders (status) VALUES (E'paid\\nin full')")
    labels = [{"name": "tenant", "field": "tenant", "primary": True}]
    keyed = await only_event(database, text_template=None, labels=labels)
    lacking = await only_event(database, text_template="{nothing}")
    assert (keyed.text, lacking.text) == ("acme status=paid in full", "orders status=paid in full")


async def test_event_time_is_the_time_column_then_the_cursor_then_arrival(database):
    database.sql(f"""{ORDERS};
        ALTER TABLE orders ADD placed timestamptz, ADD epoch bigint, ADD never timestamptz;
        INSERT INTO orders (updated_at, placed, epoch, never)
        VALUES ('2024-05-02Z', '2024-05-01Z', 1714694400000, 'infinity')""")
    for config, expected in [
        ({"time_column": "placed"}, parse_time("2024-05-01")),
        ({}, parse_time("2024-05-02")),
        ({"time_column": "epoch"}, parse_time("2024-05-03")),
        ({"cursor_column": "id"}, None),
    ]:
        assert (await only_event(database, **config)).event_time == expected
    source = Source(database, time_column="never")
    for _ in range(2):
        source.clock.advance("2h")
        await source.poll()
    assert [event.event_time for event in source.events] == [None]
    assert source.problems["unreadable_time"].count == 1


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver"])
async def test_a_timestamp_without_a_zone_is_read_in_the_databases(database, zone):
    database.sql(f"""
        ALTER DATABASE {database.name} SET TimeZone = '{zone}'; SET TimeZone = '{zone}';
        CREATE TABLE orders (status text, updated_at timestamp DEFAULT now());
        INSERT INTO orders VALUES ('new')""")
    source = Source(database)
    await source.poll()
    assert abs(source.events[0].event_time - Clock().now()) < 5 * MINUTE
    assert f"read as {zone}" in source.warnings


async def test_timezone_overrides_the_databases(database):
    database.sql("CREATE TABLE orders AS SELECT '2024-05-01 09:00'::timestamp AS updated_at")
    event = await only_event(database, timezone="Asia/Tokyo")
    assert event.event_time == parse_time("2024-05-01T09:00Z") - 9 * HOUR


async def test_a_row_nested_too_deeply_is_kept_as_text(database):
    database.sql(f"""{ORDERS}; ALTER TABLE orders ADD meta jsonb;
        INSERT INTO orders (status, meta)
        SELECT depth, (repeat('[', depth) || repeat(']', depth))::jsonb
        FROM unnest(ARRAY[200, 5000, 1]) depth""")
    source = Source(database)
    await source.poll()
    deep, deeper, plain = (event.item.value for event in source.events)
    assert (deep["status"], deep["meta"]) == ("200", "[" * 200 + "]" * 200)
    assert "[" * 5000 in json.dumps(deeper)
    assert plain["meta"] == []
    assert source.problems["refused_body"].count == 2


async def test_a_huge_row_is_stored_without_its_long_columns(database):
    database.sql(f"""{ORDERS}; ALTER TABLE orders ADD scan text;
        INSERT INTO orders (status, scan)
        VALUES ('huge', repeat('x', 27000000)), ('long', repeat('x', 20000))""")
    source = Source(database)
    await source.poll()
    huge, long = (event.item.value for event in source.events)
    assert (huge["status"], huge["scan"]) == ("huge", "[left out: the row is over 25 MiB]")
    assert len(long["scan"]) == 20000
    assert source.problems["left_out"].count == 1


async def test_a_label_on_no_column_shows_in_health(database):
    database.sql(ORDERS)
    source = Source(database, labels=[{"name": "tenant", "field": "tenent"}])
    await source.poll()
    assert "'tenent', which is no column; did you mean 'tenant'?" in source.warnings
