"""What is read again when the table or the source changes, and from a view."""

from uuid import uuid4

import pytest

from tests.support.postgres_source import KEYLESS, ORDERS, Source, insert, numbered
from wakeline.model.errors import RemoteError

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


async def test_a_partitioned_table_starts_again_when_truncated_and_not_for_a_new_partition(
    database,
):
    database.sql(f"""{ORDERS} PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (100)""")
    insert(database, *numbered(20))
    source = Source(database, cursor_column="id")
    await source.settle()
    database.sql("CREATE TABLE high PARTITION OF orders FOR VALUES FROM (100) TO (200)")
    assert (await source.poll(), source.warnings) == (0, "")
    database.sql("TRUNCATE orders RESTART IDENTITY")
    insert(database, "again")
    await source.settle()
    assert source.texts == [*numbered(20), "again"]
    assert "read from its start" in source.warnings


async def test_the_advice_for_a_view_over_forced_row_security_works(database):
    owner = f"owner_{uuid4().hex}"
    database.sql(f"""{ORDERS}; CREATE ROLE {owner}; CREATE VIEW every AS SELECT * FROM orders;
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO {owner};
        ALTER VIEW every OWNER TO {owner}; GRANT SELECT ON every TO reader""")
    insert(database, "hidden")
    source = Source(database, table="every")
    with pytest.raises(RemoteError, match=r"BYPASSRLS .* to the owner of a view"):
        await source.poll()
    database.sql(f"ALTER ROLE {owner} BYPASSRLS")
    assert await source.poll() == 1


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
