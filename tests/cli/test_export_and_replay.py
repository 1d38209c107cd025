import gzip
import json
from pathlib import Path

import pytest

from tests.support.server import SERVICE, SPIKE, VALUE, eventually
from tests.support.traces import Shop
from wakeline.replay import export, reading

DEMO = Path(__file__).parents[1] / "replay/exports/demo.ndjson.gz"


async def exported(wakeline, tmp_path, incident_id, *options, code=0):
    file = tmp_path / "wake.ndjson"
    return file, await wakeline("incidents", "export", incident_id, file, *options, code=code)


async def test_a_replay_gives_what_was_sent_whatever_came_later(wakeline, server, tmp_path):
    shop = await Shop(server).set_up()
    by_firing = await server.subscriber(trigger="errors")
    await server.send({"service": "payments", "version": "1.1.0"}, "deploys")
    await shop.run(20, payments="KeyError: 'ada@corp.example' from 203.0.113.7")
    [wake], firings = await shop.wakes(), await by_firing.received(3)
    await shop.run(20, search="UndefinedColumn: title")
    for sent in (wake, firings[0].json):
        chosen = ["--dispatch", sent["dispatch_id"]] if sent is not wake else []
        file, _ = await exported(wakeline, tmp_path, wake["incident_id"], *chosen)
        assert not any(
            one in file.read_text() for one in ("corp.example", "203.0.113", "Undefined")
        )
        again = (await wakeline("replay", file, "--json")).json
        assert again["same_as_sent"] and not again["warnings"]
        assert again["briefing"]["verdict"] == sent["briefing"]["verdict"] == "likely"
        assert [(one["entity"], one["score"]) for one in again["briefing"]["suspects"]] == [
            (one["entity"], one["score"]) for one in sent["briefing"]["suspects"]
        ]
    cause = {"cause": "Not checkout: search filled the pool."}
    await server.post(f"/api/incidents/{wake['incident_id']}/feedback", cause)
    file, _ = await exported(wakeline, tmp_path, wake["incident_id"])
    wrong = (await wakeline("replay", file, code=3)).out
    assert wrong.endswith("the first suspect is payments, and the confirmed cause is search.\n")


async def test_who_told_of_an_earlier_incident_is_not_named(secured):
    await secured.webhook(text_template="KeyError: 'EUR' in the table of rates")
    await secured.trigger(cooldown="1s")
    agent = await secured.subscriber(trigger=None)
    await secured.spike("web")
    first = (await agent.received(1))[0].json["incident_id"]
    await eventually(lambda: secured.deps.control.records.get(first))
    await secured.post(f"/api/incidents/{first}/feedback", {"cause": "No rates", "fix": "Reload"})
    await secured.post(f"/api/incidents/{first}/resolve")
    await secured.after("20m")
    await secured.spike("web")
    wake = (await agent.received(2))[1].json
    assert "confirmed by root token" in wake["payload"]
    reply = await secured.http.get(f"/api/incidents/{wake['incident_id']}/export")
    file = gzip.decompress(reply.content).decode()
    assert "Reload" in file and "root token" not in file


async def woken(server, event, source="hook"):
    agent = await server.subscriber(trigger=None)
    await server.send({"value": 1} | event, source)
    return (await agent.received(1))[0].json["incident_id"]


async def test_no_config_and_nothing_personal_is_in_the_file(wakeline, server, tmp_path):
    labels = [
        {"name": "who", "field": "username", "primary": True},
        {"name": "plan", "field": "plan", "map": {"x": "mapped-in-config"}},
        VALUE,
    ]
    await server.webhook(labels=labels, text_template="{username} of {tenant} failed: {why}")
    rule = {"field": "email", "op": "neq", "value": "test@corp.example"}
    emit = {"extra": "emitted-in-config"}
    await server.trigger(filters=[rule], description="described-in-config", emit=emit)
    event = {"username": "adal", "tenant": "globex", "email": "ada@corp.example"}
    incident_id = await woken(server, event | {"why": "password=hunter22", "api_key": "k-77123"})
    file, _ = await exported(wakeline, tmp_path, incident_id, "--hide", "tenant")
    private = ("adal", "globex", "corp.example", "hunter22", "k-77123", "in-config")
    assert [one for one in private if one in file.read_text()] == []
    again = (await wakeline("replay", file, "--json")).json
    assert again["payload"] == again["sent"]["payload"] and "failed: password=" in again["payload"]


async def test_what_is_missing_or_too_much_is_said(wakeline, server, tmp_path, monkeypatch):
    await server.webhook()
    deploys = {"labels": [SERVICE], "text_template": "deployed {service}"}
    spec = {"name": "deploys", "connector": "webhook", "retention": "1h", "config": deploys}
    await server.post("/api/sources", spec)
    await server.trigger()
    await server.send({"service": "web"}, "deploys")
    incident_id = await woken(server, {"service": "web"})

    async def said(*options, code=0):
        return (await exported(wakeline, tmp_path, incident_id, *options, code=code))[1].err

    assert "did you mean 'hook'" in await said("-s", "hok", code=1)
    assert "has no briefing with this id" in await said("--dispatch", "x", code=1)
    with monkeypatch.context() as patch:
        patch.setattr(export, "MOST_EVENTS", 1)
        assert "read 2 events, and an export holds 1" in await said(code=1)
        assert not (tmp_path / "wake.ndjson").exists()
        assert "the source deploys is left out" in await said("-s", "hook")
    with monkeypatch.context() as patch:
        patch.setattr(export, "MOST_BYTES", 300)
        assert "1 of the 2 events are past the limit" in await said()
    await server.after("3h")
    await server.deps.expiry.expire()
    assert "the retention of deploys has passed" in await said()
    assert "1 of the 2 events" in (await wakeline("replay", tmp_path / "wake.ndjson")).err
    await server.deps.expiry.purge("hook")
    assert "have expired" in await said(code=1)


async def test_a_project_key_exports_only_its_own(secured):
    await secured.apply("""
        projects: [{name: shop, template: custom}]
        sources:
          - {name: ours, connector: webhook, projects: [shop], config: {key: web}}
          - {name: theirs, connector: webhook, config: {key: web}}
    """)
    ids = {}
    for source, project in (("theirs", "Default"), ("ours", "shop")):
        await secured.trigger(source, [source], SPIKE)
        agent = await secured.subscriber(trigger=source)
        finding = {"entity": "web", "finding": f"found in {source}"}
        await secured.post(f"/api/projects/{project}/findings", finding)
        await secured.send({"value": 1}, source)
        ids[source] = (await agent.received(1))[0].json
    made = await secured.post("/api/keys", {"name": "k", "scopes": ["read"], "project": "shop"})

    async def get(source, **query):
        path = f"/api/incidents/{ids[source]['incident_id']}/export"
        headers = {"Authorization": f"Bearer {made['secret']}"}
        return await secured.http.get(path, params=query, headers=headers)

    own = gzip.decompress((await get("ours")).content).decode()
    assert "found in ours" in own and "theirs" not in own
    assert (await get("theirs")).status_code == 404
    assert (await get("ours", sources="theirs")).status_code == 404
    assert (await get("ours", dispatch_id=ids["theirs"]["dispatch_id"])).status_code == 404


def with_last(edit):
    def edited(lines):
        last = json.loads(lines[-1])
        edit(last["wake"])
        return b"".join([*lines[:-1], json.dumps(last).encode()])

    return edited


@pytest.fixture(scope="module")
def lines():
    """The demo's export, with its first two events."""
    whole = gzip.decompress(DEMO.read_bytes()).splitlines(keepends=True)
    return with_last(lambda wake: wake.update(events=2))([*whole[:3], whole[-1]]).splitlines(True)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda _: b"", "is not a file that"),
        (lambda lines: b"".join(lines[1:]), "is not a file that"),
        (lambda _: b'{"wakeline_export": 2}\nanything', "format 2, and this release reads up to 1"),
        (lambda lines: b"".join(lines[:-1]), "cut off"),
        (lambda lines: b"".join(lines)[:-9], "damaged (line 4"),
        (lambda lines: gzip.compress(b"".join(lines))[:-4], "cut off"),
        (lambda lines: gzip.compress(b"".join(lines))[:-8] + b"12345678", "CRC"),
        (lambda lines: b"".join(lines[:1] + lines[2:]), "it has 1 events, and should have 2"),
        (lambda lines: b"\n".join(lines * 2), "goes on after"),
        (lambda lines: b"".join(lines).replace(b'"id":"e', b'"id":"x'), "damaged (line 2"),
        (with_last(lambda wake: wake["request"].update(trigger={})), "its last line"),
        (lambda lines: gzip.compress(lines[0] + b" " * 2**21), "over the limit"),
    ],
)
async def test_a_bad_file_is_named_as_such(run, tmp_path, monkeypatch, lines, spoil, advice):
    monkeypatch.setattr(reading, "LONGEST_LINE", 2**20)
    (file := tmp_path / "bad").write_bytes(spoil(lines))
    assert advice in (await run("replay", file, code=1)).err


async def test_a_file_that_an_editor_has_saved_is_read(run, tmp_path, lines):
    saved = with_last(lambda wake: wake.update(confirmed=None))(lines)
    (file := tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n\r\n"))
    assert "Not the same: Wakeline" in (await run("replay", file)).out
