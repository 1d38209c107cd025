import json

from hypothesis import given
from hypothesis import strategies as st

from tests.console.scene import EMPTY_PAGES, MARKUP, stage
from tests.support.model import KEY, call, conclude, ended_runs, use_model
from tests.support.server import TOKEN
from wakeline.console import charts
from wakeline.console.app import ROUTES
from wakeline.console.forms.spelling import spelled, understood
from wakeline.model.values import LARGEST_NUMBER
from wakeline.operations.charts import TimeRange


async def test_markup_is_text_on_every_page(server, tab):
    for path in EMPTY_PAGES:
        await tab.open(path)
    seen = {}
    for path in await stage(server):
        await tab.open(path)
        seen.setdefault(path.partition("?")[0], tab.text)
        assert "default-src 'none'" in tab.reply.headers["content-security-policy"]
        assert "<img src=x" not in tab.html and "style=" not in tab.html, path
    for path in ("/", "/explore", "/sources/down", "/projects/Default/activity"):
        assert MARKUP in seen[path]
    assert json.dumps(MARKUP) in seen["/events/e41"]
    unseen = [
        route.path
        for route in ROUTES
        if "GET" in route.methods and not any(map(route.path_regex.match, seen))
    ]
    assert sorted(one for one in unseen if "/login" not in one) == ["/settings", "/settings/export"]


async def test_an_unknown_address_is_a_page_for_a_browser_and_json_for_a_program(server, tab):
    assert "no page at this address" in await tab.open("/nowhere", 404)
    assert (await server.http.get("/nowhere")).json()["code"] == "not_found"


async def test_the_overview_leads_through_the_first_steps(server, tab):
    assert "Three steps" in await tab.open("/") and tab.link("Add source")
    await server.webhook()
    await server.trigger()
    await tab.open("/")
    await tab.follow("Add subscriber")
    await tab.press("Subscribe", {"url": server.mock().url})
    assert [one["per"] for one in await server.get("/api/subscriptions")] == ["incident"]


async def test_explore_filters_by_entity_label_text_and_time(server, tab):
    await server.webhook(text_template="{note}")
    await server.send({"service": "a", "value": 1, "note": "old timeout"})
    server.clock.advance("2h")
    rows = [("a", 2, "first timeout"), ("a", 9, "second timeout"), ("b", 9, "third reset")]
    await server.send([{"service": s, "value": v, "note": note} for s, v, note in rows])

    async def found(query):
        await tab.open(f"/explore?{query}")
        return [node.text.split()[0] for node in tab.page.all(**{"class": "text"})]

    assert await found("") == ["third", "second", "first"]
    assert await found("entity=a&window=3h") == ["second", "first", "old"]
    assert await found("q=TIMEOUT&label=value>5") == ["second"]
    assert await found("label=service!=a&label=note~RES") == ["third"]
    assert await found("at=2026-03-04+10:30") == ["old"]
    await found("chart=value")
    assert [node.text for node in next(tab.page.all("ul")).all("li")] == ["b last 9", "a last 5.5"]
    for query in ("window=soon", "at=whenever", "label=x", "label=a>b", "source=y", "cursor=z"):
        await tab.open(f"/explore?q=kept&{query}", 400)
        assert tab.value("q") == "kept"


async def test_explore_pages_hold_each_event_once_while_more_arrive(server, tab):
    await server.webhook(text_template="{n}")
    for start in range(0, 120, 40):
        await server.send([{"n": n} for n in range(start, start + 40)])
        server.clock.advance("5m")
    assert "120 events" in await tab.open("/explore")
    seen = []
    while True:
        seen += [int(node.text) for node in tab.page.all(**{"class": "text"})]
        if not tab.has("a", "Older →"):
            break
        await server.send({"n": -1})
        await tab.follow("Older →")
    assert seen == list(range(119, -1, -1))


async def test_a_catalog_is_applied_only_as_its_changes_were_shown(server, tab):
    await server.webhook()
    document = "  sources:\r\n    - {name: new, connector: webhook}\r\n  triggers: []\r\n"
    await tab.open("/settings/catalog")
    await tab.press("Show changes", {"yaml": "sources: [{name: x}]"}, 400)
    assert "connector" in tab.text
    assert "+name: new" in await tab.press("Show changes", {"yaml": document})
    assert "-name: hook" in await tab.press("Apply", {"mode": "replace"})
    assert [one["name"] for one in await server.get("/api/sources")] == ["hook"]
    await tab.press("Apply")
    export = (await tab.http.get(tab.link("Download catalog.yaml"))).text
    assert "name: new" in export and "name: hook" not in export


async def test_a_key_is_shown_once_and_revoked(server, tab):
    await tab.open("/settings")
    await tab.press("Create key", {"name": "ci", "scopes": ["ingest", "read"]})
    [secret] = (node.text for node in tab.page.all("pre"))
    assert "ingest, read" in await tab.open("/settings/keys") and secret not in tab.html
    await tab.follow("Revoke ci")
    await tab.press("Revoke key")
    [key] = (await server.get("/api/keys"))["keys"]
    assert key["revoked_at"] and secret.startswith(key["prefix"])


async def test_rotations_keep_the_old_secret_for_a_time_and_are_in_the_audit_log(secured, open_tab):
    old_url = f"/ingest/{(await secured.webhook())['ingest_key']}"
    old = (await secured.post("/api/keys", {"name": "ci", "scopes": ["read"]}))["secret"]
    tab = open_tab(secured)
    await tab.sign_in(TOKEN)

    async def is_accepted(secret):
        headers = {"Authorization": f"Bearer {secret}"}
        return (await secured.http.get("/api/sources", headers=headers)).is_success

    await tab.open("/settings/keys")
    await tab.follow("Rotate ci")
    await tab.press("Rotate key", {"overlap": "soon"}, 400)
    assert "not a duration" in tab.error("overlap")
    await tab.press("Rotate key", {"overlap": "1h"})
    [new] = (node.text for node in tab.page.all("pre"))
    assert await is_accepted(old) and await is_accepted(new)
    assert "old secret ends in 1h, and was used now" in await tab.open("/settings/keys")
    secured.clock.advance("2h")
    assert not await is_accepted(old)

    await tab.open("/sources/hook")
    await tab.follow("Rotate")
    assert old_url not in await tab.press("Rotate URL")
    assert "Rotated the source hook" in await tab.open("/settings/audit")
    assert "Rotated the key" in tab.text
    assert "Created the source" in await tab.follow("hook") and "the key" not in tab.text


async def test_a_project_is_set_up_and_deleted(server, tab):
    await server.webhook()
    await tab.open("/add-project")
    await tab.press("Create", {"name": "shop", "goal": "Keep it open"})
    assert "keys, briefings and agents can then read it" in await tab.press("Use here too")
    await tab.press("Add source")
    await tab.follow("Add skill")
    await tab.press("Create", {"name": "restart", "description": "When stuck", "body": "a\r\nb"})
    home = tab.url
    await tab.follow("Add trigger")
    await tab.press("Create", {"name": "t"})
    await tab.follow("Add a built-in agent")
    assert "Model settings" in await tab.press("Create", {"name": "sre"})
    await tab.follow("Edit")
    await tab.press("Save", {"max_rounds": "3"})
    agent = await server.get("/api/agents/builtin/sre")
    assert (agent["enabled"], agent["trigger"], agent["max_rounds"]) == (True, "t", 3)
    project = await server.get(f"/api{home.path}")
    members = [project[kind] for kind in ("sources", "triggers", "agents", "skills")]
    assert members == [["hook"], ["t"], ["sre"], ["restart"]]
    assert "agent sre" in await tab.open(f"{home}/delete")
    await tab.press("Delete project")
    assert await server.get("/api/triggers") == []


async def test_a_model_is_set_up_and_asked_and_only_checked_citations_are_links(server, tab):
    await server.webhook()
    await server.spike("checkout")
    assert "No model is set up" in await tab.open("/ask")
    model = await use_model(server, call("search", text="checkout"), conclude("e1", "e77"))
    await tab.open("/settings/model?edit=mock")
    await tab.press("Save", {"model": "larger"})
    assert KEY not in tab.html and "key is set" in tab.text
    await tab.open("/ask")
    await tab.press("Ask", {"question": "Why is checkout slow?"})
    await ended_runs(server)
    assert "A bad deploy" in await tab.open(tab.url) and "Tool call search" in tab.text
    assert tab.link("e1") == "/events/e1" and tab.has("del", "e77") and not tab.has("a", "e77")
    first = model.requests[0]
    assert (first.json["model"], first.headers["Authorization"]) == ("larger", f"Bearer {KEY}")


@given(st.lists(st.floats(-LARGEST_NUMBER, LARGEST_NUMBER)), st.integers(1, 10**15))
def test_a_chart_holds_any_values_and_span(values, length):
    frame = charts.frame(TimeRange(1_800 * 10**12 - length, 1_800 * 10**12), values)
    assert all(-0.01 <= frame.y(value) <= 100.01 for value in values)
    assert 2 <= len(frame.value_ticks) <= 7 and len(frame.time_ticks) <= 5


@given(st.lists(st.text(), min_size=1), st.dictionaries(st.text(), st.text(), min_size=1))
def test_lists_and_maps_read_back_as_they_were_shown(items, entries):
    assert understood("list", spelled("list", items)) == items
    assert understood("map", spelled("map", entries)) == entries
