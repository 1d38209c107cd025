import pytest

from tests.support.mcp_client import over_http
from tests.support.mock_http import Reply
from tests.support.server import SPIKE, eventually
from tests.support.traces import Shop


def sections(markdown):
    parts = (part.partition("\n") for part in markdown.split("\n## ")[1:])
    return {title: body for title, _, body in parts}


async def test_a_postmortem_states_only_a_confirmed_cause_and_outlasts_the_events(server):
    shop = await Shop(server).set_up()
    await server.send({"service": "payments", "version": "1.1.0"}, "deploys")
    await shop.run(20, payments="KeyError: 'EUR'")
    [wake] = await shop.wakes()
    path = f"/api/incidents/{wake['incident_id']}"
    await eventually(lambda: server.deps.control.records.get(wake["incident_id"]))

    async def draft():
        return (await server.get(f"{path}/postmortem"))["markdown"]

    first = await draft()
    assert "1.1.0" not in first.partition("\n")[0] and "It is still open." in first
    assert "**Unconfirmed.**" in sections(first)["Cause"] and "the confirmed cause" not in first
    assert "deployed payments 1.1.0" in sections(first)["Timeline"].splitlines()[3]

    await server.after("2m")
    await server.post(f"{path}/acknowledge", {"by": "ada"})
    await server.call("PUT", f"{path}/owner", {"owner": "bob"})
    await server.post(f"{path}/notes", {"text": "# Look\n[here](http://127.0.0.1/)"})
    for entity in ("payments", "elsewhere"):
        finding = {"entity": entity, "finding": f"A rate is missing in {entity}"}
        await server.post("/api/projects/Default/findings", finding)
    await server.post(f"{path}/feedback", {"suspect": "payments", "fix": "Rolled back"})
    await server.post(f"{path}/resolve", {"by": "ada"})
    for source in ("otlp", "deploys", "findings"):
        await server.deps.expiry.purge(source)
    said = sections(await draft())
    assert "**Confirmed** by" in said["Cause"] and "Rolled back" in said["Fix"]
    assert "acknowledged after 2m" in said["Impact"] and "checkout" in said["Impact"]
    assert "**payments** (the confirmed cause)" in said["Evidence"] and "EUR" in said["Evidence"]
    assert "in payments" in said["Agents' findings"] and "elsewhere" not in said["Agents' findings"]
    assert "**Owner:** bob" in said["Who did what"] and "; closed it at" in said["Who did what"]
    assert "> \\# Look  \n> \\[here\\](" in said["Notes"]

    await server.post(f"{path}/feedback", {"cause": "The rates feed was empty"})
    server.deps.control.history.prune("firings", server.clock.now() + 1, 0)
    said = sections(await draft())
    assert "first suspect, payments, was not the cause" in said["Cause"]
    assert "no longer kept" in said["Evidence"] and "the confirmed" not in said["Evidence"]


@pytest.fixture
async def shift(secured):
    """The incidents by key. `theirs` is in the project Default, and the others in `shop`."""
    await secured.post("/api/projects", {"name": "shop"})
    for name, project in (("hook", "shop"), ("other", "Default")):
        config = {"labels": [{"name": "service", "field": "service", "primary": True}]}
        source = {"name": name, "connector": "webhook", "config": config, "project": project}
        await secured.post("/api/sources", source)
        await secured.trigger(f"on_{name}", [name], SPIKE, resolve_after="2d")
        await secured.subscriber(Reply(410), trigger=f"on_{name}")
    ids = {}

    async def opened(key, source="hook"):
        await secured.spike(key, source)
        await secured.judged()
        ids.update({one["key"]: one["incident_id"] for one in await secured.get("/api/incidents")})
        return f"/api/incidents/{ids[key]}"

    await secured.post(f"{await opened('earlier')}/resolve")
    await secured.after("13h")
    await secured.call("PUT", f"{await opened('owned')}/owner", {"owner": "bob"})
    await secured.post(f"{await opened('merged')}/merge", {"into": ids["owned"]})
    await secured.after("1m")
    await secured.post(f"{await opened('closed')}/resolve")
    await secured.post(f"{(judged := await opened('judged'))}/feedback", {"cause": "A full disk"})
    await secured.post(f"{judged}/resolve")
    await opened("alone")
    await opened("theirs", "other")
    for trigger, duration in (("on_hook", "2d"), ("on_hook", "1h"), ("on_other", "1h")):
        silence = {"trigger": trigger, "duration": duration, "reason": f"Upgrade of {trigger}"}
        await secured.post("/api/silences", silence)

    async def all_failed():
        return (await secured.get("/api/deliveries/failed"))["total"] == len(ids)

    await eventually(all_failed)
    return ids


async def test_a_hand_over_and_the_figures_are_of_the_keys_project(secured, shift):
    assert (await secured.get("/api/handover"))["open_count"] == 3
    assert (await secured.get("/api/figures"))["incidents"] == 6
    made = await secured.post("/api/keys", {"name": "k", "scopes": ["read"], "project": "shop"})
    secured.http.headers["Authorization"] = f"Bearer {made['secret']}"
    handover = await secured.get("/api/handover")
    assert [(one["key"], one["owner"]) for one in handover["open"]] == [
        ("owned", "bob"),
        ("alone", None),
    ]
    assert {one["key"] for one in handover["resolved"]} == {"closed", "judged"}
    assert handover["without_feedback"] == [shift["closed"]]
    assert [one["ends_soon"] for one in handover["silences"]] == [True, False]
    assert [one["failed"] for one in handover["failed_deliveries"]] == [6]
    said = sections(handover["markdown"])
    assert "bob owns it" in said["Still open"] and said["Still open"].count("Nobody has it") == 1
    assert "root token closed it" in said["Resolved"] and "A full disk" in said["Resolved"]
    assert (await secured.get("/api/handover?last=1d"))["resolved_count"] == 3
    figures = await secured.get("/api/figures")
    assert figures["noisiest_triggers"] == [
        {"trigger": "on_hook", "firings": 6, "incidents_opened": 5}
    ]
    assert not any(word in str([handover, figures]) for word in ("theirs", "on_other"))
    for path, status in [
        (f"/api/incidents/{shift['theirs']}/postmortem", 404),
        ("/api/handover?project=Default", 403),
        ("/api/figures?project=Default", 403),
        ("/api/figures?last=a+while", 400),
    ]:
        assert (await secured.http.get(path)).status_code == status, path
    async with over_http(secured.url, made["secret"]) as agent:
        assert await agent.json("get_report", kind="figures") == figures
        assert await agent.text("get_report", kind="handover") == handover["markdown"]
        draft = await agent.text("get_report", kind="postmortem", incident_id=shift["merged"])
        assert shift["owned"] in draft.splitlines()[2]
        assert "incident_id" in await agent.error("get_report", kind="postmortem")
