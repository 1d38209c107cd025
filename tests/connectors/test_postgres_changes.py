"""What is read again when the table or the source changes, and from a view."""

import pytest

from tests.support.postgres_source import KEYLESS, ORDERS, Source, insert, numbered

pytestmark = pytest.mark.usefixtures("small_pages")


@pytest.mark.parametrize("table", [ORDERS, KEYLESS], ids=["keyed", "keyless"])
async def test_editing_the_source_or_adding_a_column_stores_nothing_again(database, table):
    database.sql(table)
    insert(database, "a", "a", "b", at="date_trunc('second', now())")
    source = Source(database, columns="status")
    await source.poll()
    stream = source.connector.stream()
    source.edit(dsn=database.dsn, columns="", labels=[{"name": "id", "field": "id"}], limit=9)
    database.sql("ALTER TABLE orders ADD note text DEFAULT 'x'")
    source.clock.advance("2h")
    await source.poll()
    assert source.rows_fetched == 3
    assert source.texts == ["a", "a", "b"]
    assert source.connector.stream() == stream


@pytest.mark.parametrize("table", [ORDERS, KEYLESS], ids=["keyed", "keyless"])
async def test_dropping_a_column_stores_no_settled_row_again(database, table):
    database.sql(f"{table}; ALTER TABLE orders ADD note text")
    insert(database, "a", "b", at="'2024-05-01'")
    source = Source(database)
    await source.settle()
    database.sql("ALTER TABLE orders DROP note")
    insert(database, "c")
    await source.poll()
    assert source.texts == ["a", "b", "c"]


@pytest.mark.parametrize(
    "reset", ["TRUNCATE orders RESTART IDENTITY", f"DROP TABLE orders; {ORDERS}"]
)
async def test_a_table_whose_ids_start_again_is_read_from_its_start(database, reset):
    database.sql(ORDERS)
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id")
    await source.settle()
    database.sql(reset)
    insert(database, "again")
    await source.settle()
    assert source.texts == [*numbered(20), "again"]
    assert "read from its start" in source.warnings


async def test_a_rewritten_table_is_not_read_again(database):
    database.sql(ORDERS)
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id")
    await source.settle()
    database.sql("DELETE FROM orders WHERE id IN (1, 20)")
    database.sql("VACUUM FULL orders")
    insert(database, "next")
    database.sql("DELETE FROM orders WHERE status = 'next'")
    assert await source.poll() == 0


async def test_a_restarted_sequence_shows_in_health(database):
    database.sql(ORDERS + "; ALTER SEQUENCE orders_id_seq RESTART 500")
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id")
    await source.settle()
    assert source.warnings == ""
    database.sql("ALTER SEQUENCE orders_id_seq RESTART 1")
    insert(database, "below")
    await source.poll()
    assert "sequence restarted" in source.warnings
    database.sql("DELETE FROM orders WHERE id >= 500")
    await source.poll()
    assert "the highest id is 1, but 519 was already read" in source.warnings


async def test_a_view_with_a_column_that_always_changes_repeats_no_row(database):
    database.sql(f"{ORDERS}; CREATE VIEW aged AS SELECT *, now() - updated_at AS age FROM orders")
    source = Source(database, table="aged")
    await source.poll()
    insert(database, "a", "b")
    await source.settle()
    assert source.texts == ["a", "b"]


async def test_key_columns_make_a_view_behave_like_its_table(database):
    database.sql(f"{ORDERS}; CREATE VIEW recent AS SELECT * FROM orders")
    insert(database, "new")
    source = Source(database, table="recent", cursor_column="id", key_columns="id")
    await source.poll()
    database.sql("UPDATE orders SET status = 'edited'")
    await source.poll()
    assert source.texts == ["new"]
