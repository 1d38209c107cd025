"""A project's backtest decides as the live run did."""

import pytest

from tests.support.mcp_client import over_http
from tests.support.traces import BUY, Shop
from wakeline.triggers import backtest, project_backtest

KEY_ERROR = "KeyError: 'EUR'"
NO_COLUMN = "UndefinedColumn: column title does not exist"


@pytest.fixture
async def shop(server):
    return await Shop(server).set_up()


async def replayed(server, **options):
    return await server.post("/api/backtest", {"project": "Default", **options})


async def as_it_was_live(shop):
    result, wakes = await replayed(shop.server), await shop.wakes()
    live = [*await shop.incidents(), *await shop.incidents("resolved")]
    live = [one for one in live if not one["merged_into"]]
    assert sorted(
        (one["origin"], one["opened_at"], one["firing_count"], one["wakes"])
        for one in result["incident_list"]
    ) == sorted(
        (one["origin"], one["opened_at"], one["firing_count"], one["incident_wakes"])
        for one in live
    )
    firings = len(await shop.server.firings()) - len(wakes)
    counts = result["firing_count"], result["incidents"], result["wakes"]
    assert counts == (firings, len(live), len(wakes))
    return result


async def test_outages_give_the_counts_of_the_live_run(shop, monkeypatch):
    server = shop.server
    await shop.run(20, payments=KEY_ERROR)
    await shop.alert("HighErrorRate", job="shop/checkout")
    await shop.run(20, payments=KEY_ERROR, search=NO_COLUMN)
    await shop.run(100, every=10)
    await shop.run(20, payments="ValueError: no such card")  # in the cooldown
    await shop.alert("HighErrorRate", job="shop/checkout", status="resolved")
    await server.after("10m")
    for severity in ("warning", "critical"):
        await shop.alert(f"Disk{severity}", service="archive", severity=severity)
        await server.after("1s")
    monkeypatch.setattr(backtest, "_EVENTS_A_STEP", 600)  # the triggers take turns
    result = await as_it_was_live(shop)
    assert (result["incidents"], result["wakes"], result["bounded"]) == (4, 5, False)
    titles = [one["title"] for one in result["incident_list"]]
    assert titles[:3] == ["payments: KeyError", "search: UndefinedColumn", "payments: ValueError"]

    monkeypatch.setattr(project_backtest, "MOST_ANALYSES", 2)
    cut = await replayed(server)
    assert (cut["bounded"], cut["analyses"], cut["incidents"]) == (True, 2, 1)
    assert cut["until"] < result["until"] and "stopped at" in cut["warnings"][0]


async def test_a_wake_that_waits_for_spans_waits_in_the_replay_too(shop):
    shop.paths = (BUY,)
    await shop.server.after("20s")
    spans = shop.spans(20, faults={"payments": KEY_ERROR})
    await shop.export({"web": spans.pop("web")})
    await shop.server.after("2s")
    await shop.export(spans)
    await shop.reviewed("payments")
    assert (await as_it_was_live(shop))["wakes"] == 1
    before_the_spans = await replayed(shop.server, until=shop.server.ago(17))
    assert (before_the_spans["incidents"], before_the_spans["wakes"]) == (1, 0)


async def test_a_long_outage_is_reviewed_less_often_and_the_result_says_so(shop, monkeypatch):
    monkeypatch.setattr(project_backtest, "TIMELY_REVIEWS", 2)
    await shop.alert("DiskFull", service="archive")
    await shop.server.after("3h")
    result = await replayed(shop.server)
    assert (result["wakes"], result["bounded"]) == (1, True) and result["analyses"] <= 5
    assert "reviewed only every" in result["warnings"][0]


async def test_a_project_key_replays_only_its_own_project(secured):
    await secured.webhook()
    await secured.trigger()
    await secured.post("/api/projects", {"name": "shop", "template": "custom"})
    key = await secured.post("/api/keys", {"name": "k", "scopes": ["read"], "project": "shop"})
    async with over_http(secured.url, key["secret"]) as agent:
        assert "only its own project" in await agent.error("backtest", project="Default")
        assert "no trigger" in await agent.error("backtest", project="shop")
