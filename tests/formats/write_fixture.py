"""Writes a small data directory in today's format, with what the API says of it.

    python -m tests.formats.write_fixture

Run it once for each new format. The fixtures of released formats never change.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from tests.support.clock import ManualClock
from tests.support.mock_http import Reply
from tests.support.model import add_agent, conclude, ended_runs, use_model
from tests.support.server import TOKEN, Wakeline, eventually
from tests.support.traces import Shop
from wakeline.store.control.schema import REVISION
from wakeline.store.events.database import FORMAT_VERSION

CURRENT = Path(__file__).with_name(f"control-{REVISION}-events-{FORMAT_VERSION}.zip")
PAYLOAD = '{"service": "web", "id": 1, "value": 0, "big": 123456789012345678901.10, "note": "é🔥"}'
_LISTS = (
    "/api/sources/hook/events",
    "/api/sources/api/events",
    "/api/events?ids=e1,e2,e3",
    "/api/incidents",
    "/api/silences",
    "/api/activity/dispatches",
    "/api/runs",
    "/api/audit",
    "/api/projects/Default/findings",
    "/api/projects/Default/skills",
    "/api/services",
)


async def _use(server):
    """Leaves a row in nearly every table, and gives the key that it made."""
    await server.webhook(id_field="id")
    await server.http.post("/ingest/hook", content=PAYLOAD)
    api = server.mock([{"id": 7, "service": "db"}])
    await server.source("api", "http_poll", url=api.url, id_field="id", credential="poll-secret")
    await server.polled("api", 1)
    await server.post("/api/sources/api/pause")  # its mock will be gone
    await server.trigger(cooldown="1h")
    await server.apply("skills: [{name: pools, description: On pools, body: Check the pool}]")
    await server.post(
        "/api/silences", {"match": {"service": "db"}, "duration": "1h", "reason": "x"}
    )
    await use_model(server, conclude("e1"))
    await add_agent(server)
    await server.subscriber()
    await server.subscriber(Reply(503, headers={"Retry-After": "3600"}))
    await server.spike("web")
    await ended_runs(server)
    await server.post("/api/agents/builtin/sre/disable")
    [firing] = await server.firings()

    async def all_tried():
        shown = await server.get(f"/api/activity/dispatches/{firing['dispatch_id']}")
        return all(delivery["attempts"] for delivery in shown["deliveries"])

    await eventually(all_tried)
    await _stage_an_outage(server)
    return await server.post("/api/keys", {"name": "reader", "scopes": ["read"]})


async def _stage_an_outage(server):
    """An incident of two triggers with its wake and record, a declared service, and a map."""
    await server.apply("services: [{name: payments, owner: billing, depends_on: [bank]}]")
    shop = await Shop(server, ("gateway", "checkout", "payments")).set_up()
    await shop.run(20, payments="KeyError: 'EUR'")
    await shop.alert("HighErrorRate", service="checkout")
    [wake] = await shop.wakes()
    members = (await server.get(f"/api/incidents/{wake['incident_id']}"))["members"]
    assert {one["trigger"] for one in members} == {"errors", "alerts"}

    here = f"/api/incidents/{wake['incident_id']}"

    async def suspects():
        return (await server.get(here))["suspects"]

    await eventually(suspects)
    await server.post(f"{here}/feedback", {"suspect": "payments", "fix": "Added the euro's fee"})
    await server.post(f"{here}/notes", {"text": "Told the customers"})
    await server.call("PUT", f"{here}/owner", {"owner": "billing"})

    async def is_at_rest():
        return not (await server.firings())[-1]["pending"] and await server.get("/api/services")

    await eventually(is_at_rest)


async def _replies(server):
    replies = {path: await server.get(path) for path in _LISTS}
    details = [
        *(f"/api/incidents/{one['incident_id']}" for one in replies["/api/incidents"]),
        f"/api/activity/dispatches/{replies['/api/activity/dispatches'][0]['dispatch_id']}",
        f"/api/runs/{replies['/api/runs'][0]['id']}",
    ]
    return replies | {path: await server.get(path) for path in details}


async def write(folder):
    server = await Wakeline(folder / "data", ManualClock(), root_token=TOKEN).start()
    key = await _use(server)
    expected = {
        "now": server.clock.now(),
        "key": key["secret"],
        "catalog": (await server.http.get("/api/catalog/export")).text,
        "replies": await _replies(server),
    }
    await server.close()
    await server.stop()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    shutil.make_archive(CURRENT.with_suffix(""), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(write(Path(scratch)))
