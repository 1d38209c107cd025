"""The briefing of a wake by incident, and what alerts and the catalog add to any briefing."""

from dataclasses import replace

from tests.briefing.stage import NOW, section
from wakeline.briefing.compose import Briefer
from wakeline.model.durations import SECOND
from wakeline.model.outlines import Member, Origin, Outline
from wakeline.model.services import Declared, Learned, ServiceMap


def outline(service, *names, evidence="traces", **changes):
    origin = Origin(
        service, "", "failing", "KeyError: 'EUR'", NOW - 60 * SECOND, NOW, ("web",), None, evidence
    )
    members = tuple(
        Member("errors", "web", "web", name, "critical", NOW + index, "its calls lead there")
        for index, name in enumerate(names or ["errors"])
    )
    return Outline("errors", "critical", "opened", origin, members, len(members), **changes)


def failing(stage, service, since, **labels):
    for time in range(-1800, 0, 5):
        status = "error" if time > since else "ok"
        stage.add("spans", time, service, f"work {status}", status=status, **labels)


def test_another_incidents_origin_is_no_suspect_and_the_timeline_is_the_causes(stage):
    failing(stage, "payments", -300)
    failing(stage, "search", -20)
    failing(stage, "web", -300)
    stage.add("deploys", -320, "payments", "payments v2")
    stage.add("pods", -10, "search-7d9f8b6c5d-x2k4j", "restarted")
    services = ServiceMap(Learned({"search": NOW, "search-7d9f8b6c5d-x2k4j": NOW}))
    briefing = stage.brief(incident=outline("search", elsewhere=("payments",)), services=services)
    assert section(briefing, "What changed").splitlines()[1].startswith("1. search")
    assert "payments" not in section(briefing, "What changed")
    assert "left out of the suspects: payments." in briefing.text
    assert {row["labels"]["service"] for row in briefing.data["timeline"]} == set(
        services.keys_of("search")
    )


def test_a_dependencys_timeline_is_the_calls_to_it(stage):
    failing(stage, "web", -60, peer="db.internal")
    stage.add("spans", -5, "web", "unrelated", status="ok")
    briefing = stage.brief(incident=outline("db.internal"))
    assert briefing.data["suspects"][0]["entity"] == "db.internal"
    assert {row["labels"]["peer"] for row in briefing.data["timeline"]} == {"db.internal"}
    assert briefing.data["left_out"][0]["read"]["selector"] == {"peer": "db.internal"}


def test_members_note_headline_owner_and_memories_are_shown(stage):
    failing(stage, "payments", -60)
    stage.add("deploys", -70, "payments", "deploy 1.1.0")
    stage.add("notes", -86_400, "payments", "EUR rates load at start")
    stage.add("notes", -86_400, "mail", "not about this")
    request = stage.request(
        incident=outline("payments", "CertExpiresSoon", "TotalOutage", note="no traces"),
        services=ServiceMap(None, [Declared("payments", owner="billing", runbook="https://r/p")]),
    )
    *others, notes = request.sources
    briefing = stage.compose(
        replace(request, sources=(*others, replace(notes, source_type="agent_memory")))
    )
    assert briefing.headline == briefing.data["headline"] == "payments: KeyError after deploy 1.1.0"
    assert section(briefing, "Alerts").splitlines()[1].startswith("- TotalOutage on web (critical)")
    assert "Note: no traces" in briefing.text
    assert "owner: billing, runbook: https://r/p" in section(briefing, "What changed")
    assert [one["text"] for one in briefing.data["memories"]] == ["EUR rates load at start"]


def test_many_incidents_take_as_few_queries_as_one(stage, monkeypatch):
    names = [f"shop-{number}" for number in range(6)]
    for name in names:
        failing(stage, name, -60)
    requests = [stage.request(name, incident=outline(name)) for name in names]
    queries, rows = [], stage.store._database.rows
    monkeypatch.setattr(stage.store._database, "rows", lambda *a: queries.append(a) or rows(*a))
    stage.compose(requests[0])
    for_one = len(queries)
    together = Briefer(stage.store).compose(requests)
    assert len(queries) == 2 * for_one
    assert [one.data["suspects"][0]["entity"] for one in together] == names


def test_a_senders_alert_brings_its_severity_and_links(stage):
    raw = {
        "annotations": {"runbook_url": "https://wiki/errors", "dashboard": "javascript:alert(1)"},
        "generatorURL": "https://prometheus/graph?g0.expr=up",
        "panelURL": "",
    }
    stage.alert(alertname="Errors", severity="warning", raw=raw)
    assert section(stage.brief(), "Alerts") == (
        "\n- Errors on web (warning)  ·  runbook: https://wiki/errors"
        "  ·  dashboard: https://prometheus/graph?g0.expr=up"
    )
