"""Feedback on an incident, and what the briefing of a later one makes of it."""

from tests.support.server import SERVICE, eventually
from tests.support.traces import Shop

FIX = "Rolled back to 1.0.4"
EUR = "KeyError: 'EUR'"


async def recorded(server, wake):
    async def with_suspects():
        found = await server.get(f"/api/incidents/{wake['incident_id']}")
        return found["suspects"] and found

    return await eventually(with_suspects)


async def outage(shop, version, **faults):
    """After a calm, a deploy of payments and its fault. Gives the wake."""
    await shop.run(1200, every=10)
    await shop.server.send({"service": "payments", "version": version}, "deploys")
    await shop.run(20, **faults)
    wake = (await shop.wakes())[-1]
    await recorded(shop.server, wake)
    return wake


async def test_a_repeat_is_told_the_confirmed_cause_and_fix_and_another_fault_is_not(server):
    shop = await Shop(server).set_up()
    first = await outage(shop, "1.1.0", payments=EUR)
    assert first["briefing"]["earlier"] == []
    feedback = f"/api/incidents/{first['incident_id']}/feedback"
    await server.post(feedback, {"suspect": "Payments", "cause": "no fee for euros", "fix": FIX})

    other = await outage(shop, "1.2.0", payments="TypeError: amount is None")
    assert other["incident_id"] != first["incident_id"] and "Seen before" not in other["payload"]

    repeat = await outage(shop, "1.2.1", payments=EUR)
    [earlier] = repeat["briefing"]["earlier"]
    assert (earlier["incident_id"], earlier["fix"]) == (first["incident_id"], FIX)
    assert earlier["cause"] == "payments: no fee for euros"
    assert earlier["alike"] == "also KeyError in payments, after a change"
    assert earlier["differences"] == [
        {"what": "change", "then": "deployed payments 1.1.0", "now": "deployed payments 1.2.1"}
    ]
    assert f"It looks like {first['incident_id']}, 40m40s ago." in repeat["briefing"]["summary"]
    assert FIX in repeat["payload"]


async def test_a_guess_that_nobody_confirmed_is_not_passed_on(server):
    shop = await Shop(server).set_up()
    first = await outage(shop, "1.1.0", payments=EUR)
    feedback = f"/api/incidents/{first['incident_id']}/feedback"
    await server.post(feedback, {"suspect": "payments", "fix": FIX})
    await server.call("DELETE", feedback)
    [earlier] = (await outage(shop, "1.1.1", payments=EUR))["briefing"]["earlier"]
    assert (earlier["cause"], earlier["fix"]) == (None, None)
    assert "Nobody confirmed its cause." in earlier["text"]


async def test_a_fault_in_the_memory_costs_no_wake(server, monkeypatch):
    monkeypatch.setattr(server.deps.control.records, "with_keys", None)
    wake = await outage(await Shop(server).set_up(), "1.1.0", payments=EUR)
    assert wake["briefing"]["suspects"][0]["entity"] == "payments"


async def lines(server, project="Default"):
    """A source of errors with no history, in which no cause is ever clear."""
    name = f"logs_{project.lower()}"
    source = {"text_template": "{message}", "labels": [SERVICE]}
    await server.post(
        "/api/sources", {"name": name, "connector": "webhook", "project": project, "config": source}
    )
    condition = {"aggregate": "count", "predicate": "> 0", "window": "1m"}
    await server.trigger(name, [name], condition, project=project, cooldown="0s")
    agent = await server.subscriber(trigger=None, project=project, per="incident")

    async def wake_for(message):
        await server.after("1h")
        before = len(agent.requests)
        await server.send({"service": "db", "message": message}, name)
        await eventually(lambda: len(agent.requests) > before)
        wake = agent.requests[-1].json
        await eventually(lambda: server.deps.control.records.get(wake["incident_id"]))
        return wake

    return wake_for


async def test_memory_outlives_events_and_incidents_and_stays_in_its_project(server):
    await server.post("/api/projects", {"name": "Other"})
    ours, theirs = await lines(server), await lines(server, "Other")
    unconfirmed = await ours("ERROR replica 2 lost its primary")
    first = await ours("ERROR archive of segment 17 refused: disk quota exceeded")
    feedback = f"/api/incidents/{first['incident_id']}/feedback"
    await server.post(feedback, {"cause": "the bucket was full", "fix": "Raised the quota"})
    await server.after("1h")
    history, now = server.deps.control.history, server.clock.now()
    assert history.prune("incidents", now, 0) == 2
    assert server.deps.control.records.get(unconfirmed["incident_id"]) is None
    await server.after("60d")

    again = "ERROR archive of segment 9041 refused: disk quota exceeded"
    elsewhere = await theirs(again)
    assert elsewhere["briefing"]["earlier"] == []
    [earlier] = (await ours(again))["briefing"]["earlier"]
    assert (earlier["cause"], earlier["fix"]) == ("the bucket was full", "Raised the quota")
    assert (await server.call("DELETE", feedback))["feedback"] is None

    await server.post(f"/api/incidents/{elsewhere['incident_id']}/feedback", {"fix": FIX})
    await server.call("DELETE", "/api/projects/Other?purge_events=true")
    assert server.deps.control.records.get(elsewhere["incident_id"]) is None


async def test_feedback_is_amended_and_says_whether_the_first_suspect_was_right(server):
    wake = await outage(await Shop(server).set_up(), "1.1.0", payments=EUR)
    here = f"/api/incidents/{wake['incident_id']}"

    async def after(**given):
        said = (await server.post(f"{here}/feedback", given))["feedback"]
        return said["cause"], said["fix"], said["first_suspect_was_right"]

    assert await after(fix=FIX) == (None, FIX, None)
    cause, fix, was_right = await after(suspect="payments")
    assert EUR in cause and "1.1.0" in cause and (fix, was_right) == (FIX, True)
    assert await after(wrong=True) == (None, FIX, False)
    cause, _, was_right = await after(cause="the bank's password=hunter2hunter2 expired")
    assert "hunter2" not in cause and was_right is False
    for body, complaint in (
        ({"suspect": "billing"}, "the briefing's suspects are payments"),
        ({"suspect": "payments", "wrong": True}, "contradicts"),
        ({"fix": "  "}, "give `suspect`"),
        ({"cause": "x" * 1001}, "1000"),
    ):
        reply = await server.http.post(f"{here}/feedback", json=body)
        assert reply.is_client_error and complaint in reply.text
    history = [one["what"] for one in (await server.get(here))["history"]]
    assert history.count("feedback") == len(await server.get("/api/audit?kind=incident")) == 4


async def test_notes_and_the_owner_follow_a_merge_and_can_be_written_after_the_end(server):
    await server.webhook()
    await server.trigger()
    for service in ("web", "db"):
        await server.spike(service)
    await server.judged()
    gone, kept = (
        f"/api/incidents/{one['incident_id']}" for one in await server.get("/api/incidents")
    )
    await server.post(f"{gone}/notes", {"text": "Paged the bank\r\nNo answer"})
    await server.call("PUT", f"{gone}/owner", {"owner": " billing "})
    await server.post(f"{gone}/merge", {"into": kept.rpartition("/")[2]})
    await server.post(f"{kept}/resolve")
    await server.post(f"{gone}/notes", {"text": "They called back"})
    shown = await server.get(kept)
    assert [one["text"] for one in shown["notes"]] == [
        "Paged the bank\nNo answer",
        "They called back",
    ]
    assert shown["owner"] == "billing"
    assert (await server.call("DELETE", f"{kept}/owner"))["owner"] is None


async def test_only_a_responder_of_its_project_writes_to_a_record(secured):
    await secured.webhook()
    await secured.trigger()
    await secured.spike("web")
    await secured.judged()
    await secured.post("/api/projects", {"name": "Other"})
    [incident] = await secured.get("/api/incidents")
    here = f"/api/incidents/{incident['incident_id']}"
    await secured.post(f"{here}/feedback", {"fix": FIX})
    for project, scopes, status in (
        ("Default", ["read"], 403),
        ("Other", ["read", "respond"], 404),
        ("Default", ["read", "respond"], 200),
    ):
        key = await secured.post(
            "/api/keys", {"name": f"k{status}", "scopes": scopes, "project": project}
        )
        headers = {"Authorization": f"Bearer {key['secret']}"}
        for method, path, body in (
            ("POST", "notes", {"text": "x"}),
            ("PUT", "owner", {}),
            ("DELETE", "feedback", None),
            ("POST", "feedback", {"fix": FIX}),
        ):
            reply = await secured.http.request(method, f"{here}/{path}", json=body, headers=headers)
            assert reply.status_code == status, (path, reply.text)
    assert (await secured.get(here))["owner"] == "k200"
