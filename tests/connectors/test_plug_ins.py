"""Connectors from other packages, and the labels that a connector sets by itself."""

import shutil
import sys

import pytest

from tests.docs.pages import examples, page
from wakeline.connectors.registry import plug_ins

PLUG_IN = """
from pydantic import SecretStr
from wakeline.connectors.base import ConnectorConfig, PushConnector, Record
from wakeline.connectors.bodies import posted_items

class Config(ConnectorConfig):
    pin: SecretStr | None = None

class Builds(PushConnector[Config]):
    title = description = "Builds."
    config_model = Config
    setup = "Post {} to {ingest_url}."
    own_labels = ("service", "status")
    own_numbers = ("duration_ms",)
    key_label = "service"

    def records(self, push, problems):
        return [
            Record(item, "build", "built", item.value["job"], labels={"service": item.value["job"]},
                   numbers={"duration_ms": item.value["seconds"] * 1000})
            for item in posted_items(push)
        ]
"""
SLOW = {"aggregate": "max", "field": "duration_ms", "predicate": "> 5000", "window": "1m"}
CATALOG = """
sources:
- {name: ci, connector: builds, config: {pin: pin-0451}}
- {name: hook, connector: webhook}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with this module, or with None removes it, as seen by a new process."""
    site = tmp_path / "site"

    def install(module):
        shutil.rmtree(site, ignore_errors=True)
        if module:
            (site / "builds-1.0.dist-info").mkdir(parents=True)
            (site / "builds-1.0.dist-info/METADATA").write_text("Name: builds\nVersion: 1.0\n")
            (site / "builds-1.0.dist-info/entry_points.txt").write_text(
                "[wakeline.connectors]\nbuilds = builds:Builds\nwebhook = builds:Builds\n"
            )
            (site / "builds.py").write_text(module)
            monkeypatch.syspath_prepend(site)
        sys.modules.pop("builds", None)
        plug_ins.cache_clear()

    yield install
    install(None)


@pytest.fixture
async def server(install, start_server):
    install(PLUG_IN)
    server = await start_server()
    await server.apply(CATALOG)
    return server


async def test_a_plug_in_is_listed_with_its_setup_and_cannot_replace_a_built_in(server):
    listed = await server.get("/api/connectors")
    assert (listed["builds"]["mode"], listed["webhook"]["label"]) == ("push", "Webhook")
    source = await server.get("/api/sources/ci")
    assert source["setup"] == f"Post {{}} to {server.url}/ingest/{source['ingest_key']}."


async def test_the_guides_connector_works(server, install):
    [module] = examples(page("guides/writing-a-connector.md"), "python")
    install(module.replace("Backups", "Builds"))
    await server.source("backups", "builds", env="test")
    report = {"database": "orders", "result": "ok", "took_ms": 950, "run_id": 1}
    assert await server.send([report, report], "backups") == {"ingested": 1, "duplicates": 1}
    [event] = await server.events("backups")
    assert event["labels"] == {"service": "orders", "env": "test", "duration_ms": 950}


async def test_a_trigger_needs_no_declaration_of_a_connectors_own_number(server):
    trigger = {"name": "slow", "sources": ["ci"], "condition": SLOW | {"group_by": "service"}}
    assert (await server.apply(str({"triggers": [trigger]})))["warnings"] == []
    await server.send([{"job": "cart", "seconds": 9}, {"job": "web", "seconds": 1}], "ci")
    assert await server.fired() == ["service=cart"]
    trigger |= {"name": "other", "condition": SLOW | {"field": "status"}}
    refused = await server.http.post("/api/triggers", json=trigger)
    assert "'status' is not a number" in refused.text


async def test_own_labels_name_entities(server):
    await server.send({"job": "cart", "seconds": 9}, "ci")
    entities = {one["label"]: one for one in (await server.get("/api/entities"))["labels"]}
    assert entities["service"]["primary"] and entities["service"]["values"][0]["value"] == "cart"
    labels = (await server.get("/api/sources/ci/fields"))["labels"]
    assert [(label["name"], label["is_key"], label["coverage"]) for label in labels] == [
        ("service", True, 1),
        ("status", False, 0),
        ("duration_ms", False, 1),
    ]


async def test_an_own_label_is_not_read_from_the_payload_but_other_sources_fields_are(server):
    await server.send({"job": "cart", "seconds": 9, "status": "red"}, "ci")
    await server.send({"status": "red", "duration_ms": 9000.0})
    assert (await server.read({"status": "red"}))["sources"] == ["hook"]
    assert (await server.read({"duration_ms": "9000"}))["count"] == 2


async def test_an_own_label_stays_where_a_later_declaration_finds_nothing(server):
    await server.send([{"job": "a", "seconds": 1}, {"job": "b", "seconds": 1, "app": "x"}], "ci")
    config = {"labels": [{"name": "service", "field": "app"}]}
    await server.call(
        "PUT", "/api/sources/ci", {"name": "ci", "connector": "builds", "config": config}
    )
    assert [event["labels"]["service"] for event in await server.events("ci")] == ["a", "x"]


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (None, "'builds' is not installed"),
        ("import a_library_that_is_gone", "does not load: ModuleNotFoundError"),
        (PLUG_IN.replace("def records", "def read"), "it lacks records"),
    ],
    ids=["removed", "broken", "incomplete"],
)
async def test_a_lost_plug_in_shows_in_health_and_stops_nothing(server, install, module, reason):
    await server.send({"job": "cart", "seconds": 9}, "ci")
    install(module)
    await server.restart()
    source = await server.get("/api/sources/ci")
    assert source["health"]["status"] == "error" and reason in source["health"]["last_error"]
    assert "pin-0451" not in str(source) + (await server.http.get("/api/catalog/export")).text
    assert (await server.http.post("/ingest/ci", json={})).status_code == 503
    assert await server.send({}) == {"ingested": 1}
    assert await server.texts("ci") == ["built"]
    assert "builds" not in await server.get("/api/connectors")
    assert "left as it is" in (await server.apply(CATALOG, mode="replace"))["warnings"][0]

    install(PLUG_IN)
    await server.restart()
    assert await server.send({"job": "cart", "seconds": 9}, "ci") == {"ingested": 1}
    assert "pin" in (await server.get("/api/sources/ci"))["config"]


async def test_a_config_that_a_newer_plug_in_refuses_can_be_entered_again(server, install):
    install(PLUG_IN.replace("pin:", "password:"))
    await server.restart()
    assert "refuses the stored config" in (await server.health("ci"))["last_error"]
    await server.apply(CATALOG.replace("pin:", "password:"))
    assert (await server.health("ci"))["status"] == "push"
