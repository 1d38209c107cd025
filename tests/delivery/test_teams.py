"""Cards for a workflow of Microsoft Teams."""

from tests.support.mock_http import Reply
from tests.support.pagerduty import alert, incident_of, settled, watch_alerts

WORKFLOW = "/workflows/7f3a/triggers/manual/paths/invoke?api-version=1&sig=Zm9yLXRlc3RzLW9ubHkx"


async def add_workflow(server, **options):
    workflow = server.mock(Reply(202))
    await server.post("/subscribe", {"url": f"teams+{workflow.url}{WORKFLOW}", **options})
    return workflow


def card_of(request):
    [attachment] = request.json["attachments"]
    assert (request.path, request.json["type"]) == (WORKFLOW, "message")
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    return attachment["content"]


def lines_of(request):
    """Only a TextRun shows text as it is."""
    runs = [run for block in card_of(request)["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    return [run["text"] for run in runs]


async def test_a_channel_hears_of_an_incident_its_finding_and_its_end(start_server):
    server = await start_server(public_url="https://wakeline.example.com/")
    await watch_alerts(server)
    workflow = await add_workflow(server, project="Default")
    await alert(server, "[Pay](https://x.test) {{DATE(2026-01-01T00:00:00Z)}}", "mailer")
    await settled(server)
    await server.post("/api/projects/Default/findings", {"entity": "mailer", "finding": "Disk"})
    await settled(server)
    path = await incident_of(server, "mailer")
    await server.post(f"{path}/resolve")
    wake, finding, end = await workflow.received(3)
    assert lines_of(wake)[0].startswith("mailer: [Pay](https://x.test) { {DATE(")
    assert lines_of(wake)[1] == "Critical · 1 alert on mailer"
    assert card_of(wake)["actions"][0]["url"] == f"https://wakeline.example.com{path[4:]}"
    assert lines_of(finding)[1] == "external agent: Disk"
    assert lines_of(end)[1].startswith("Resolved after 1m")


async def test_a_long_card_is_cut_to_fit_and_says_so(server):
    await server.webhook()
    await server.trigger()
    workflow = await add_workflow(server, trigger="spike")
    await server.spike("web")
    await settled(server)
    long = {"entity": "web", "finding": ("障害" * 100 + "\n") * 300}
    await server.post("/api/projects/Default/findings", long)
    firing, finding = await workflow.received(2)
    assert lines_of(firing)[0] == "spike · web"
    assert 10_000 < len(finding.body) < 28_000
    assert lines_of(finding)[-1] == "… The rest is in Wakeline."
