"""A server on which every page has something to show, and all that users wrote is markup."""

from tests.support.mock_http import Reply
from tests.support.model import add_agent, conclude, ended_runs, use_model
from tests.support.server import eventually
from wakeline.console.visit import url

MARKUP = "\"'><img src=x onerror=alert(1)>{{7*7}}"
SOURCE, TRIGGER = f"hook {MARKUP}?#%41", f"spike {MARKUP}"
EMPTY_PAGES = [
    *("/", "/firings", "/explore", "/sources", "/triggers", "/projects", "/ask"),
    *("/add-source", "/add-trigger", "/add-project", "/add-agent"),
    *("/projects/Default", "/projects/Default/activity", "/projects/Default/add-skill"),
    "/projects/Default/backtest",
    *("/settings/keys", "/settings/model", "/settings/catalog", "/settings/storage"),
    *("/settings/audit", "/settings/slack", "/incidents", "/silences", "/add-silence"),
    *("/services", "/declare-service", "/failed-deliveries", "/handover", "/figures"),
]


async def stage(server):
    """Returns the address of every page."""
    await server.webhook(SOURCE, text_template="{message}")
    await server.source("down", "http_poll", url=server.mock(Reply(400, MARKUP)).url)
    await server.trigger(TRIGGER, [SOURCE], description=MARKUP)
    await server.subscriber(Reply(400, MARKUP), trigger=TRIGGER)
    finding = {"cause": MARKUP, "headline": MARKUP, "next_steps": [MARKUP]}
    await use_model(server, conclude(**finding, evidence=[{"claim": MARKUP, "events": ["e41"]}]))
    await add_agent(server, trigger=TRIGGER, prompt=MARKUP)
    project = await server.post("/api/projects", {"name": MARKUP, "goal": MARKUP})
    skill = {"name": MARKUP, "description": MARKUP, "body": f"<textarea></textarea>{MARKUP}"}
    await server.post(f"/api/projects/{project['id']}/skills", skill)
    key = await server.post("/api/keys", {"name": MARKUP, "scopes": ["read"]})

    ingest = url("ingest", SOURCE)
    for _ in range(40):
        await server.post(ingest, {"service": MARKUP, "value": 0, "message": "fine"})
        server.clock.advance("30s")
    await server.post(ingest, [{"service": MARKUP, "value": 9, "message": MARKUP, MARKUP: 1}] * 9)
    [run] = await ended_runs(server)
    await server.polled("down", 1)

    async def settled():
        return [firing for firing in await server.firings() if not firing["pending"]]

    [firing] = await eventually(settled)
    await server.post(f"/api/incidents/{firing['incident_id']}/acknowledge", {"by": MARKUP})
    silence = {"trigger": TRIGGER, "match": {MARKUP: MARKUP}, "duration": "1h"}
    await server.post(
        "/api/silences", silence | dict.fromkeys(("name", "author", "reason"), MARKUP)
    )
    service = {"depends_on": [f"db/{MARKUP}"], "aliases": [f"a{MARKUP}"], "owner": MARKUP}
    await server.call("PUT", url("api", "services", MARKUP), service | {"runbook": "http://x/\"'"})
    return [
        *EMPTY_PAGES,
        *(f"/add-source/{name}" for name in ("webhook", "http_poll", "postgres", "prometheus")),
        *(url("sources", SOURCE) + tail for tail in ("", "/fields", "/edit", "/delete", "/rotate")),
        url("sources", SOURCE, "usual-triggers"),
        *(url("triggers", TRIGGER) + tail for tail in ("", "/edit", "/delete", "/backtest")),
        url("triggers", TRIGGER, why=MARKUP),
        *(
            url("incidents", firing["incident_id"]) + tail
            for tail in ("", "/export", "/postmortem")
        ),
        url("add-silence", incident=firing["incident_id"], kind="recurring"),
        *(url("projects", project["id"]) + tail for tail in ("", "/edit", "/delete")),
        *("/agents/sre", "/agents/sre/edit", "/agents/sre/delete", "/sources/down", "/events/e41"),
        url("projects", project["id"], "skills", MARKUP),
        url("firings", firing["dispatch_id"]),
        *(url("services", MARKUP), url("declare-service", name=MARKUP)),
        url("runs", run["id"]),
        url("explore", entity=MARKUP, chart="value", label=f"service={MARKUP}"),
        url("explore", entity=MARKUP, view="briefing"),
        *(url("settings", "keys", key["id"], step) for step in ("revoke", "rotate")),
    ]
