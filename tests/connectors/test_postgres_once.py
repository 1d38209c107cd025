"""Each row is stored once: through ties, late commits and crashes."""

import random

import pytest

from tests.support.postgres import PostgresServer
from tests.support.postgres_source import KEYLESS, ORDERS, Source, insert, numbered
from wakeline.connectors.postgres import scan
from wakeline.model.errors import RemoteError

pytestmark = pytest.mark.usefixtures("small_pages")


async def test_a_changed_row_is_a_new_event_only_if_its_cursor_moved(database):
    database.sql(ORDERS)
    insert(database, "new", at="'2024-05-01 10:00:00.25Z'")
    by_time, by_id = Source(database), Source(database, cursor_column="id")
    for change in ("status = 'new'", "status = 'edited'", "status = 'paid', updated_at = now()"):
        database.sql(f"UPDATE orders SET {change}")
        await by_time.poll()
        await by_id.poll()
    assert (by_time.texts, by_id.texts) == (["new", "paid"], ["new"])


async def test_two_changes_within_one_tick_of_a_coarse_cursor_are_both_stored(database):
    database.sql(ORDERS)
    insert(database, "new", at="date_trunc('second', now())")
    source = Source(database)
    await source.poll()
    database.sql("UPDATE orders SET status = 'paid'")
    await source.poll()
    assert source.texts == ["new", "paid"]


@pytest.mark.parametrize("table", [ORDERS, KEYLESS], ids=["keyed", "keyless"])
async def test_limit_caps_new_rows_and_works_through_a_tie(database, table):
    database.sql(table)
    tie = "'2024-05-01 10:00:00.123456Z'"
    insert(database, *["same"] * 25, at=tie)
    source = Source(database, limit=10)
    assert [await source.poll() for _ in range(4)] == [10, 10, 5, 0]
    insert(database, "26th", at=tie)
    assert [await source.poll() for _ in range(3)] == [1, 0, 0]
    assert source.texts == ["26th", *["same"] * 25]


async def test_health_shows_a_backlog_that_limit_leaves(database):
    database.sql(ORDERS)
    insert(database, "a", "b", "c", at="now() - interval '1 hour'")
    source = Source(database, limit=2)
    await source.poll()
    assert not source.pages[-1].caught_up
    assert 3600 <= source.notes["lag_seconds"] < 3700
    await source.poll()
    assert (source.pages[-1].caught_up, source.notes["lag_seconds"]) == (True, 0)


@pytest.mark.parametrize("table", [ORDERS, KEYLESS], ids=["keyed", "keyless"])
async def test_a_large_tie_is_not_read_again_by_idle_polls(database, table):
    database.sql(table)
    insert(database, *numbered(50), at="now() - interval '1 day'")
    source = Source(database)
    await source.poll()
    assert (await source.poll(), source.rows_fetched) == (0, 0)
    await source.settle()
    assert (source.notes["watched_rows"], source.identities) == (0, {})
    insert(database, "next")
    await source.poll()
    assert source.texts == [*numbered(50), "next"]


@pytest.mark.parametrize("cursor", ["updated_at", "id"])
async def test_a_late_commit_is_stored_however_long_it_takes(database, cursor):
    database.sql(ORDERS)
    source, slow = Source(database, cursor_column=cursor, overlap="0s"), database.connect()
    slow.execute("SELECT 1")  # fixes now(), with no transaction id to show for it
    if cursor == "id":
        insert(slow, "slow")
    insert(database, *numbered(20))
    assert await source.poll() == 20
    await source.settle()
    assert (source.notes["open_transactions"], source.notes["floor"]) == (1, None)
    assert source.notes["floor_lag_seconds"] > 360
    if cursor == "updated_at":
        insert(slow, "slow")
    await source.settle()
    assert source.rows_fetched == 0
    assert "open for long" in source.warnings
    slow.commit()
    assert await source.poll() == 1
    await source.settle()
    assert source.texts == [*numbered(20), "slow"]
    assert source.notes["floor"] is not None


async def test_a_transaction_in_another_database_does_not_hold_the_floor(database):
    database.sql(ORDERS)
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id")
    with database.server.connect() as elsewhere:
        elsewhere.execute("SELECT 1")
        await source.settle()
    assert source.notes["floor"] is not None


async def test_a_prepared_transaction_is_awaited_across_a_database_restart(database):
    database.sql(ORDERS)
    source, slow = Source(database, cursor_column="id"), database.connect(autocommit=True)
    slow.execute("BEGIN")
    insert(slow, "slow")
    insert(database, *numbered(20))
    await source.settle()
    slow.execute("PREPARE TRANSACTION 'slow'")
    database.server.stop()
    try:
        with pytest.raises(RemoteError, match="cannot connect") as failure:
            await source.poll()
    finally:
        database.server.start()
    assert failure.value.transient
    await source.settle()
    database.sql("COMMIT PREPARED 'slow'")
    await source.poll()
    assert source.texts == [*numbered(20), "slow"]


async def test_a_replica_waits_for_a_writer_that_it_knows_of(database):
    database.sql(ORDERS)
    with PostgresServer() as replica:
        replica.create_replica_of(database.server)
        replica.start()
        slow = database.connect()
        insert(slow, "slow")
        insert(database, *numbered(20))
        source = Source(database, dsn=replica.dsn(database.name, "reader"), cursor_column="id")
        replica.wait_for_replay_of(database.server)
        await source.settle()
        slow.commit()
        replica.wait_for_replay_of(database.server)
        await source.settle()
    assert source.texts == [*numbered(20), "slow"]
    assert source.notes["floor"] is not None
    assert "replica" in source.warnings and "best effort" in source.warnings


@pytest.mark.parametrize("overlap, stored", [("1m", False), ("1h", True)])
async def test_overlap_catches_an_id_from_a_cached_sequence(database, overlap, stored):
    database.sql(ORDERS + "; ALTER SEQUENCE orders_id_seq CACHE 10")
    other = database.connect(autocommit=True)
    insert(other, "first")
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id", overlap=overlap)
    await source.settle()
    insert(other, "cached")
    await source.poll()
    assert ("cached" in source.texts) == stored


@pytest.mark.parametrize(
    "cursor, outliers",
    [
        (
            "updated_at",
            "(status, updated_at) SELECT 'odd', '2099-01-01' FROM generate_series(1, 9)",
        ),
        ("updated_at", "(status, updated_at) VALUES ('odd', '294276-12-31')"),
        ("id", "(status, id) VALUES ('odd', 999999999)"),
    ],
    ids=["future", "end_of_time", "huge_id"],
)
async def test_an_absurdly_high_cursor_hides_no_later_row(database, cursor, outliers):
    database.sql(f"{ORDERS}; INSERT INTO orders {outliers}")
    source = Source(database, cursor_column=cursor, overlap="0s")
    odd = await source.poll()
    for start in range(0, 60, 6):
        source.clock.advance("61m")
        insert(database, *numbered(6, start))
        assert [await source.poll(), await source.poll()] == [6, 0]
    assert source.texts == numbered(60) + ["odd"] * odd
    assert len(source.identities) < 40


async def test_the_cursor_comes_back_once_a_row_from_the_future_is_corrected(database):
    database.sql(ORDERS)
    insert(database, "a")
    source = Source(database)
    await source.poll()
    insert(database, "odd", at="'2099-01-01'")
    await source.poll()
    assert "in the future: 2099" in source.warnings
    database.sql("UPDATE orders SET status = 'fixed', updated_at = now() WHERE status = 'odd'")
    await source.poll()
    assert "future" not in source.warnings
    database.sql("DELETE FROM orders WHERE status = 'fixed'")
    await source.poll()
    insert(database, "b")
    await source.poll()
    assert source.texts == ["a", "b", "fixed", "odd"]


async def test_null_and_infinite_cursors_are_counted_once_and_stop_nothing(database):
    database.sql(ORDERS)
    for status, at in [("a", "now()"), ("x", "'infinity'"), ("y", "NULL"), ("z", "'-infinity'")]:
        insert(database, status, at=at)
    source = Source(database)
    await source.settle()
    insert(database, "b")
    await source.poll()
    assert source.texts == ["a", "b"]
    assert source.problems["unusable_cursor"].count == 3
    assert "updated_at is infinity in the row (2)" in source.problems["unusable_cursor"].sample
    assert "NULL or infinite: 3" in source.warnings


@pytest.mark.parametrize("cursor", ["updated_at", "id"])
async def test_a_backlog_drains_in_one_poll_and_is_forgotten_on_the_way(database, cursor):
    database.sql(ORDERS)
    insert(database, *numbered(300), at="now() - interval '1 day'")
    source = Source(database, cursor_column=cursor)
    await source.poll(between_pages=lambda: source.clock.advance("15s"))
    assert source.texts == numbered(300)
    assert source.rows_fetched == 300
    assert source.most_identities < 60
    assert [page.caught_up for page in source.pages[-2:]] == [False, True]


async def test_wide_rows_come_in_small_pages(database, monkeypatch):
    monkeypatch.setattr(scan, "PAGE_CHARACTERS", 1000)
    monkeypatch.setattr(scan, "QUERY_CHARACTERS", 2500)
    database.sql(ORDERS + "; ALTER TABLE orders ADD wide text DEFAULT repeat('x', 1000)")
    insert(database, *numbered(12))
    source = Source(database)
    await source.poll()
    assert source.texts == numbered(12)
    assert max(len(page.records) for page in source.pages) == 1


async def test_rows_stored_just_before_a_crash_stay_known_behind_a_flood_of_late_ones(database):
    database.sql(ORDERS)
    source, slow = Source(database, overlap="0s"), database.connect()
    insert(database, "first")
    await source.poll()
    insert(slow, *numbered(100))
    insert(database, "last")
    assert await source.poll(crash_at=1) == 1
    slow.commit()
    await source.poll(between_pages=lambda: source.clock.advance("1m"))
    assert source.texts == [*numbered(100), "first", "last"]


SHAPES = {
    "id": (ORDERS, "id"),
    "timestamp": (ORDERS, "updated_at"),
    "keyless": (KEYLESS, "updated_at"),
    "composite": (
        """CREATE TABLE orders (region text DEFAULT substr(md5(random()::text), 1, 1),
               id uuid DEFAULT gen_random_uuid(), status text, updated_at timestamptz DEFAULT now(),
               PRIMARY KEY (region, id)) PARTITION BY HASH (region);
           CREATE TABLE even PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
           CREATE TABLE odd PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
        "updated_at",
    ),
}


@pytest.mark.parametrize("limit", [None, 5])
@pytest.mark.parametrize("shape", SHAPES)
async def test_any_interleaving_of_writers_polls_and_crashes_stores_each_row_once(
    database, shape, limit
):
    table, cursor = SHAPES[shape]
    database.sql(table)
    chance = random.Random(f"{shape} {limit}")
    source = Source(database, cursor_column=cursor, overlap="0s", limit=limit)
    writers = [database.connect() for _ in range(3)]

    def write():
        source.clock.advance(chance.choice(["0s", "0s", "30s", "20m"]))
        writer = chance.choice(writers)
        action = chance.choice(["read", "insert", "insert", "commit", "commit", "commit", "undo"])
        if action == "insert":
            names = [f"{chance.random():.9f}" for _ in range(3)]
            insert(writer, *chance.choices(names, k=chance.choice([1, 1, 2, 9])))
        elif action == "read":
            writer.execute("SELECT 1")
        else:
            (writer.commit if action == "commit" else writer.rollback)()

    for _ in range(35):
        for _ in range(chance.randrange(6)):
            write()
        await source.poll(crash_at=chance.choice([None, None, 0, 1, 2]), between_pages=write)
    assert source.events
    for writer in writers:
        writer.commit()
    while await source.poll():
        pass
    await source.settle()
    assert source.texts == sorted(status for (status,) in database.sql("SELECT status FROM orders"))
    assert source.notes["floor"] is not None
