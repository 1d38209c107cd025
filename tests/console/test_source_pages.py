import pytest

from tests.support.mock_http import Reply
from tests.support.server import SERVICE, VALUE
from wakeline.catalog.entries import Source
from wakeline.connectors.registry import usable_connectors

SECRET = "s3cret-credential"
ORDERS = {"items": [{"id": 1, "customer": "acme", "region": "eu", "amount": 5}]}


def stored(server, name):
    return server.deps.catalog_manager.current.get(Source, name)


async def test_every_connector_has_a_form_with_all_its_settings(tab):
    for name, connector in usable_connectors().items():
        await tab.open(f"/add-source/{name}")
        controls = {node["name"] for node in tab.page.all() if "name" in node}
        for key, field in connector.config_model.model_fields.items():
            assert f"config.{field.alias or key}" in controls, name
        await tab.press("Create", status=400)
        assert tab.error("name") == "Is required"


async def test_errors_stand_beside_their_fields_and_what_was_typed_stays(server, tab):
    await tab.open("/add-source/http_poll")
    typed = {"name": "api", "config.url": "ftp://x", "config.labels[0].name": "a b"}
    await tab.press("Create", typed | {"config.labels[0].field": "a"}, 400)
    assert "http" in tab.error("config.url")
    assert "only letters" in tab.error("config.labels[0].name")
    assert {name: tab.value(name) for name in typed} == typed
    await tab.press("Create", {"config.body": "{", "config.headers": "A: 1\r\nB 2"}, 400)
    assert "valid JSON" in tab.error("config.body")
    assert "Line 2 has no colon" in tab.error("config.headers")
    assert await server.get("/api/sources") == []


async def test_a_name_that_is_taken_is_said_at_the_name(server, tab):
    await server.webhook()
    await tab.open("/add-source/webhook")
    await tab.press("Create", {"name": "hook"}, 400)
    assert "exists" in tab.error("name")


async def test_a_typed_secret_survives_discover_and_errors_without_being_in_the_page(server, tab):
    api = server.mock(Reply(401, f"bad key {SECRET}"), ORDERS)
    await tab.open("/add-source/http_poll")
    steps = [
        ("Discover", {"config.url": api.url, "config.credential": SECRET}, 400),
        ("Discover", {}, 200),
        ("Create", {"name": "api", "poll": "1s"}, 400),
        ("Create", {"poll": "1m"}, 200),
    ]
    for step in steps:
        await tab.press(*step)
        assert SECRET not in tab.html
    assert stored(server, "api").config["credential"] == SECRET


async def test_a_sealed_secret_from_another_session_is_asked_for_again(server, tab):
    await tab.open("/add-source/http_poll")
    await tab.press("Create", {"config.url": server.mock().url, "config.credential": SECRET}, 400)
    await tab.press("Create", {"name": "api", "config.credential:sealed": "stale"}, 400)
    assert "enter it again" in tab.error("config.credential")


async def test_discover_keeps_what_was_typed_and_withdraws_its_own_old_proposals(server, tab):
    api = server.mock(ORDERS)
    await tab.open("/add-source/http_poll")
    await tab.press("Discover", {"config.url": api.url, "config.text_template": "by {customer}"})
    assert (tab.value("config.payload_key"), tab.value("entity_key")) == ("items", "customer")
    assert "by acme" in tab.text and await server.get("/api/sources") == []
    api.script({"results": ORDERS["items"]})
    await tab.press("Discover")
    assert tab.value("config.payload_key") == "results"
    await tab.press("Create", {"name": "api", "entity_key": "region"})
    await server.polled("api", 1)
    [event] = await server.events("api")
    assert (event["key"], event["text"]) == ("eu", "by acme")


async def test_picking_another_table_replaces_the_proposals(database, tab):
    database.sql("""CREATE TABLE orders (id serial PRIMARY KEY, tenant_id text);
                    CREATE TABLE deploys (service text, created_at timestamptz)""")
    await tab.open("/add-source/postgres")
    await tab.press("Discover", {"config.dsn": database.reader_dsn})
    await tab.press("orders", {})
    await tab.press("deploys", {"config.columns": "tenant_id"})
    shown = map(tab.value, ("name", "config.cursor_column", "entity_key", "config.columns"))
    assert list(shown) == ["deploys", "created_at", "service", None]


async def test_a_webhook_is_previewed_before_it_exists(server, tab):
    await tab.open("/add-source/webhook")
    await tab.press("Preview", {"sample": "{"}, 400)
    assert "valid JSON" in tab.error("sample")
    typed = {"sample": '{"a": 1}\r\n{"a": 2}', "config.text_template": "a is {a}"}
    assert "2 events; nothing was stored" in await tab.press("Preview", typed)
    assert "a is 2" in tab.text and await server.get("/api/sources") == []


@pytest.mark.parametrize(
    ("connector", "config"),
    [
        (
            "http_poll",
            {
                "credential": SECRET,
                "method": "POST",
                "body": {"n": [1.5, None], "password": SECRET},
                "headers": {"X-Api-Key": SECRET, "Accept": "a: b"},
                "follow_pages": False,
                "text_template": "{a}\n ",
                "labels": [SERVICE | {"pattern": "_", "replace": " ", "map": {"a:b": "c"}}, VALUE],
            },
        ),
        ("prometheus", {"bearer_token": SECRET, "queries": [{"promql": "up", "by_name": True}]}),
    ],
)
async def test_saving_an_untouched_form_changes_nothing(server, tab, connector, config):
    config = config | {"url": f"{server.mock().url}/?token={SECRET}"}
    spec = {"name": "api", "connector": connector, "config": config}
    await server.post("/api/sources", spec | {"retention": "9d", "paused": True})
    before = stored(server, "api")
    await tab.open("/sources/api/edit")
    assert SECRET not in tab.html and "Set; type to replace it" in tab.html
    await tab.press("Save")
    assert stored(server, "api") == before


async def test_a_stored_secret_does_not_follow_a_new_host_and_can_be_removed(server, tab):
    first, second = server.mock(), server.mock()
    await server.source("api", "http_poll", url=first.url, credential=SECRET)
    await server.polled("api", 1)
    await tab.open("/sources/api/edit")
    await tab.press("Preview", {"config.url": second.url}, 400)
    assert "enter it again" in tab.error("config.credential") and second.requests == []
    assert "pointed at other data" in await tab.press(
        "Save", {"config.credential:clear": "on"}, 409
    )
    await tab.press("Save anyway")
    assert "credential" not in stored(server, "api").config


async def test_rows_are_added_and_removed_without_a_script(server, tab):
    await server.webhook()
    await tab.open("/sources/hook/edit")
    typed = {"config.labels[2].name": "env", "config.labels[2].const": "prod"}
    await tab.press("Add another label", typed)
    await tab.press("Remove this label")
    assert stored(server, "hook").primary_label == "service"
    await tab.press("Save")
    assert stored(server, "hook").config["labels"] == [VALUE, {"name": "env", "const": "prod"}]


async def test_a_failing_source_shows_its_error_and_next_try(server, tab):
    await server.source("api", "http_poll", url=server.mock(Reply(503, "down for repair")).url)
    await server.polled("api", 1)
    for path in ("/", "/sources/api"):
        assert "down for repair" in await tab.open(path)
        assert "Next try" in tab.text and "Mar 4 10:00:" in tab.text
    assert "Paused" in await tab.press("Pause")
    assert "Needs attention" not in await tab.open("/")


async def test_a_field_becomes_a_label_on_stored_events_too(server, tab):
    await server.source("hook", "webhook")
    await server.send([{"shop": {"id": "a"}, "ms": 3, "env": "prod"}, {"ms": 4}])
    assert "50%" in await tab.open("/sources/hook/fields")
    for button in (
        "Make this a label: env",
        "Make this a number: ms",
        "Make this the key: shop.id",
    ):
        await tab.press(button)
    event = (await server.events())[0]
    assert (event["key"], event["labels"]) == ("a", {"shop_id": "a", "env": "prod", "ms": 3})


async def test_recent_events_are_paged(server, tab):
    await server.webhook(text_template="line {n}.")
    await server.send([{"n": n} for n in range(60)])
    assert "line 10." in await tab.open("/sources/hook") and "line 9." not in tab.text
    assert "line 9." in await tab.follow("Older →") and "line 10." not in tab.text


async def test_deleting_takes_only_what_the_question_named(server, tab):
    await server.webhook()
    await server.trigger()
    await server.spike("a")
    assert "spike" in await tab.open("/sources/hook/delete") and "1 stored event" in tab.text
    await server.trigger("newer")
    assert "newer" in await tab.press("Delete source")
    assert "Deleted the source hook" in await tab.press("Delete source", {"purge": "on"})
    assert await server.get("/api/triggers") == []
    assert (await server.get("/api/usage"))["events"] == 0


async def test_a_polled_repository_also_shows_where_its_webhook_goes(server, tab):
    await server.source("repo", "github", repo="post/mailer", api_url=server.mock([]).url)
    await tab.open("/sources/repo")
    assert f"/ingest/{stored(server, 'repo').ingest_key}" in tab.page.text
