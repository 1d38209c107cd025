import pytest

from tests.support.server import SPIKE
from wakeline.triggers import backtest


@pytest.fixture(autouse=True)
async def spiking(server):
    await server.webhook()
    await server.trigger(condition=SPIKE | {"predicate": "> 10"})
    for value in (12, 30, 9):
        await server.send({"service": "web\u2028\x1b[2J", "value": value})
        await server.send({"service": "db", "value": value})
        await server.after("10s")


async def test_an_incident_is_listed_explained_acknowledged_and_resolved(wakeline):
    [incident] = [one for one in (await wakeline("incidents", "--json")).json if one["key"] == "db"]
    its_id = incident["incident_id"]
    for command in (["incidents", "--open"], ["status"], ["firings"], ["why", "spike", "db"]):
        out = (await wakeline(*command)).out
        assert its_id in out and "\x1b" not in out
    assert out.startswith("cooling_down: ")
    early = await wakeline("why", "spike", "db", "--at", "2026-03-04 09:00", "--json")
    assert early.json["answer"] == "no_events"
    assert (
        "acknowledged by ada"
        in (await wakeline("incidents", "acknowledge", its_id, "--by", "ada")).out
    )
    assert "1 silence until" in (await wakeline("incidents", "silence", its_id, "--for", "2h")).out
    assert (await wakeline("incidents", "resolve", its_id, "--json")).json["ending"] == "user"
    assert "already resolved" in (await wakeline("incidents", "resolve", its_id, code=1)).err
    shown = (await wakeline("incidents", its_id)).out
    assert "cooling down until 2026-03-04T10:05:00Z x 2" in shown and "no subscribers" in shown
    assert (await wakeline("status", "--json")).json["incidents"]["open"] == 1
    assert "did you mean 'spike'" in (await wakeline("incidents", "--trigger", "spkie", code=1)).err


async def test_incidents_are_merged_and_split_and_a_wake_is_no_firing(wakeline, server):
    [db] = (await wakeline("incidents", "--service", "db", "--json")).json
    ids = {one["incident_id"] for one in (await wakeline("incidents", "--json")).json}
    kept, [gone] = db["incident_id"], ids - {db["incident_id"]}
    assert "the same" in (await wakeline("incidents", "merge", kept, "--into", kept, code=1)).err
    assert kept in (await wakeline("incidents", "merge", gone, "--into", kept, "--by", "ada")).out
    shown = (await wakeline("incidents", gone)).out
    assert shown.startswith(f"{kept} db: ") and "2 firings, 0 wakes by incident" in shown
    assert "ada merged them" in shown and "\x1b" not in shown

    agent = await server.subscriber(trigger=None)
    assert "no open member" in (await wakeline("incidents", "split", kept, "dc", code=1)).err
    new = (await wakeline("incidents", "split", kept, "db", "--json")).json
    [wake] = await agent.received(1)
    assert wake.json["incident_id"] == new["incident_id"] != kept
    _, row = (await wakeline("firings", "--per", "incident")).out.splitlines()
    assert row.split()[1:3] == [wake.json["dispatch_id"], "wake"]
    assert (await wakeline("firings", row.split()[1])).out.startswith(wake.json["title"])


async def test_silences_are_added_listed_and_removed(wakeline):
    add = ("silences", "add", "--reason", "Upgrade")
    made = (await wakeline(*add, "db", "--for", "2h", "--json")).json
    assert (made["match"], made["state"]) == ({"key_value": "db"}, "active")
    nightly = ("--between", "22:00-2:00", "--days", "Sat,sun", "--timezone", "Europe/Berlin")
    assert "did you mean 'service'" in (await wakeline(*add, "servce=web", *nightly)).err
    assert "sat,sun 22:00-02:00 Europe/Berlin" in (await wakeline("silences")).out
    assert "Active silences: 1" in (await wakeline("status")).out
    for wrong, advice in [
        (["db"], "must end"),
        (["--for", "1h"], "needs a subject"),
        (["db", "--for", "1h", "--days", "sat"], "--between"),
    ]:
        assert advice in (await wakeline(*add, *wrong, code=1)).err
    for left in (["scheduled", "over"], ["scheduled"]):
        await wakeline("silences", "remove", made["name"])
        assert [one["state"] for one in (await wakeline("silences", "--json")).json] == left


async def test_a_saved_trigger_and_a_draft_are_backtested(wakeline, tmp_path, monkeypatch):
    monkeypatch.setattr(backtest, "_EVENTS_A_STEP", 2)
    saved = await wakeline("backtest", "spike", "--last", "1h")
    assert "2 wakes in 2 episodes, for 2 entities\nThe cooldown saved 4 wakes" in saved.out
    assert "10 (its own)" in saved.out and "100%" in saved.err
    whole = (await wakeline("backtest", "--project", "Default")).out
    assert "from 2026-02-25T" in whole and "2 firings, 2 incidents, 2 wakes" in whole
    assert "db: spike (" in whole and "\x1b" not in whole
    assert "--project" in (await wakeline("backtest", "spike", "--project", "Default", code=1)).err

    draft = "{name: %s, sources: [hook], condition: {aggregate: max, field: value, "
    draft += "predicate: '> %d', window: 1m}}"
    file = tmp_path / "catalog.yaml"
    file.write_text(f"\ufefftriggers:\r\n- {draft % ('spike', 50)}\r\n- {draft % ('low', 1)}\r\n")
    assert "spike, low" in (await wakeline("backtest", file, code=1)).err
    result = (await wakeline("backtest", "spike", "-f", file, "--json")).json
    assert (result["wakes"], result["thresholds"][0]["wakes"]) == (0, 2)
    file.write_text(draft.replace("hook", "hok") % ("one", 1))
    assert "did you mean 'hook'" in (await wakeline("backtest", file, code=1)).err


async def test_an_incident_gets_a_cause_a_note_and_an_owner(wakeline):
    [db] = (await wakeline("incidents", "--service", "db", "--json")).json
    its_id = db["incident_id"]
    await wakeline("incidents", "feedback", its_id, "--cause", "a full disk", "--fix", "Grew it")
    await wakeline("incidents", "note", its_id, "Ticket 4411\x1b[2J")
    await wakeline("incidents", "own", its_id, "ada")
    shown = (await wakeline("incidents", its_id)).out
    for text in ("somebody: a full disk", "Fix: Grew it", "Ticket 4411", "Owner: ada"):
        assert text in shown and "\x1b" not in shown
    assert "give a name" in (await wakeline("incidents", "own", its_id, code=1)).err
    withdrawn = await wakeline("incidents", "feedback", its_id, "--withdraw", "--json")
    assert withdrawn.json["feedback"] is None
