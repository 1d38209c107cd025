import pytest

from tests.support.mock_http import Reply
from tests.support.server import SERVICE
from wakeline.model.errors import CannotStart
from wakeline.model.secrets import MASK


async def edit(server, **config):
    spec = {"name": "api", "connector": "http_poll", "config": config}
    return await server.http.put("/api/sources/api", json=spec)


async def test_a_secret_is_kept_when_masked_or_left_out_and_cleared_when_empty(server):
    api = server.mock([])
    await server.source("api", "http_poll", url=api.url, credential="stored")
    assert (await server.get("/api/sources/api"))["config"]["credential"] == MASK
    for count, given in enumerate(({"credential": MASK}, {}, {"credential": ""}), start=1):
        await api.received(count)
        assert (await edit(server, url=f"{api.url}/v{count}", **given)).is_success
    sent = [request.headers["Authorization"] for request in await api.received(4)]
    assert sent == ["stored", "stored", "stored", None]


async def test_a_secret_must_be_entered_again_for_another_origin(server):
    home, other = server.mock([]), server.mock([])
    await server.source("api", "http_poll", url=home.url, credential="stored")
    reply = await edit(server, url=other.url, credential=MASK)
    assert (reply.status_code, reply.json()["field"]) == (400, "config.credential")
    spec = {"name": "api", "connector": "http_poll", "config": {"url": other.url}}
    assert "enter it again" in (await server.post("/api/sources/test", spec))["error"]
    assert other.requests == []


async def test_a_source_that_a_trigger_needs_is_protected(server):
    await server.webhook()
    await server.trigger()
    await server.subscriber()
    await server.send([{}, {}])
    config = {"labels": [SERVICE, {"name": "value", "field": "value"}]}
    spec = {"name": "hook", "connector": "webhook", "config": config}
    reply = await server.http.put("/api/sources/hook", json=spec)
    assert "would break the trigger 'spike'" in reply.json()["detail"]
    assert (await server.http.delete("/api/sources/hook")).status_code == 409
    deleted = await server.call("DELETE", "/api/sources/hook?cascade=true&purge_events=true")
    assert (deleted["deleted"], deleted["purged_events"]) == (["trigger:spike"], 2)
    assert await server.get("/api/subscriptions") == []


async def test_no_position_is_used_twice_even_after_a_purge(server):
    await server.webhook()
    await server.send([{}, {}])
    await server.call("DELETE", "/api/sources/hook?purge_events=true")
    await server.restart()
    await server.webhook()
    await server.send({})
    assert [event["id"] for event in await server.events()] == ["e3"]


async def test_a_bad_source_is_refused_with_the_field(server):
    key = (await server.webhook())["ingest_key"]
    two_primaries = {"labels": [SERVICE, SERVICE | {"name": "app"}]}
    look_ahead = {"labels": [{"name": "a", "field": "a", "pattern": "a(?=b)"}]}
    cases = [
        ({"name": "hook"}, 409, None),
        ({"name": "a/b"}, 400, "name"),
        ({"ingest_key": key}, 400, "ingest_key"),
        ({"project": "nowhere"}, 400, "project"),
        ({"config": two_primaries}, 400, "config.labels"),
        ({"config": look_ahead}, 400, "config.labels[0].pattern"),
        ({"config": {"text_template": "{a"}}, 400, "config.text_template"),
        ({"config": {"signature_scheme": "github"}}, 400, "config.signing_secret"),
        (
            {"connector": "http_poll", "poll": "9s", "config": {"url": "http://[::1]:1"}},
            400,
            "poll",
        ),
    ]
    for fault, status, field in cases:
        spec = {"name": "new", "connector": "webhook"} | fault
        reply = await server.http.post("/api/sources", json=spec)
        assert (reply.status_code, reply.json()["field"]) == (status, field)


async def test_the_catalog_opens_only_with_its_key(server):
    await server.webhook()
    await server.stop()
    assert (server.settings["data_dir"] / "secret_key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(CannotStart, match="another key"):
        await server.start(secret_key="not the one")
    await server.start(secret_key=None)
    assert (await server.get("/health"))["sources"] == ["hook"]


@pytest.mark.parametrize("path", ["/bot123456:AA{}/getUpdates", "/v1/apikey/{}/orders"])
async def test_a_token_in_a_path_is_a_secret_like_any_other(server, start_server, path):
    token = "Zq8wXk3vTn5rLm2p" * 2
    segment = next(one for one in path.format(token).split("/") if token in one)
    api = server.mock(Reply(404, f"unknown: {segment.removeprefix('bot')}"))
    url = api.url + path.format(token)
    await server.source("api", "http_poll", url=url)
    assert (await server.polled("api", 1))["last_error"].endswith(f"unknown: {MASK}")
    masked = (await server.get("/api/sources/api"))["config"]["url"]
    assert masked == url.replace(segment, MASK)
    exported = (await server.http.get("/api/catalog/export")).text
    assert token not in exported
    assert (await server.apply(exported, mode="replace"))["changes"] == []

    assert (await edit(server, url=masked, event_type="order")).is_success
    assert (await api.received(2))[1].path == path.format(token)
    moved = await edit(server, url=masked.replace(api.url, server.mock().url))
    assert (moved.status_code, moved.json()["field"]) == (400, "config.url")
    with pytest.raises(AssertionError, match="enter it in full"):
        await (await start_server()).apply(exported)
