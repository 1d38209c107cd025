"""One outage is one incident and one wake, and a second outage is never swallowed by the first."""

import pytest

from tests.support.server import eventually
from tests.support.traces import BUY, FAILING, FIND, Shop
from wakeline.model.errors import QueryTooCostly
from wakeline.services.tracing import Tracer

KEY_ERROR = "KeyError: 'EUR'"
NO_COLUMN = "UndefinedColumn: column title does not exist"
ONLY_WEB = {"field": "service", "op": "eq", "value": "web"}


@pytest.fixture
async def shop(server):
    return await Shop(server).set_up()


async def test_triggers_on_several_services_are_one_wake_with_the_cause(shop):
    server = shop.server
    by_firing = await server.subscriber(trigger="errors")
    await server.send({"service": "payments", "version": "1.1.0"}, "deploys")
    await shop.run(20, payments=KEY_ERROR)
    await shop.alert("HighErrorRate", job="shop/checkout")
    await shop.alert("KubePodCrashLooping", namespace="shop", pod="payments-7d9f8b6c5d-x2k4j")
    [wake], [incident] = await shop.wakes(), await shop.incidents()
    assert (wake["key"], wake["occasion"], wake["severity"]) == ("payments", "opened", "critical")
    assert wake["title"].startswith("payments: KeyError") and "1.1.0" in wake["title"]
    assert {member["service"] for member in wake["members"]} == set(BUY)
    firings = [request.json for request in await by_firing.received(3)]
    assert {one["incident_id"] for one in firings} == {wake["incident_id"]}
    assert len({one["episode_id"] for one in firings}) == 3

    shown = await server.get(f"/api/incidents/{firings[0]['episode_id']}")
    assert (shown["incident_id"], shown["wakes"], shown["firing_count"]) == (
        incident["incident_id"],
        1,
        5,
    )
    assert (shown["title"], shown["cause"]["entity"]) == (wake["title"], "payments")
    reasons = {(one["trigger"], one["key"]): one["reason"] for one in shown["members"]}
    assert reasons["errors", "web"] == "its failing calls lead to payments, the incident's origin"
    assert [one["incident_id"] for one in await server.get("/api/incidents?trigger=alerts")] == [
        wake["incident_id"]
    ]
    why = await server.get("/api/triggers/alerts/why?entity=shop/checkout")
    assert why["answer"] == "joined"
    assert f"It joined incident {wake['incident_id']}, because its failing calls" in why["text"]


async def test_it_resolves_when_all_members_have_and_a_repeat_is_a_new_incident(server):
    shop = await Shop(server).set_up(resolved=True)
    await shop.run(20, payments=KEY_ERROR)
    await shop.alert("HighErrorRate", service="web")
    await server.after("7m")
    assert await shop.origins() == ["payments"]
    await shop.alert("HighErrorRate", service="web", status="resolved")
    assert await shop.origins() == []
    wake, notice = (request.json for request in await shop.agent.received(2))
    assert (notice["event"], notice["incident_id"]) == ("resolved", wake["incident_id"])
    assert notice["title"] == wake["title"] and notice["ending"] == "sender"
    await shop.run(20, payments=KEY_ERROR)
    assert len({one["incident_id"] for one in await shop.wakes()}) == 2


async def test_a_relapse_wakes_nobody_but_another_cause_does_even_in_the_cooldown(shop):
    await shop.run(20, payments=KEY_ERROR)
    await shop.run(100, every=10)
    await shop.run(20, payments=KEY_ERROR)
    assert len(await shop.wakes()) == 1
    await shop.run(100, every=10)
    await shop.run(20, payments="ValueError: no such card")
    _, second = await shop.wakes()
    assert "ValueError" in second["title"]
    await shop.reviewed("payments")  # the first had no alerts left of its own


async def test_two_faults_at_once_are_two_wakes_and_each_has_its_own_cause(shop):
    await shop.run(20, payments=KEY_ERROR, search=NO_COLUMN)
    wakes = await shop.wakes()
    assert sorted(one["briefing"]["suspects"][0]["entity"] for one in wakes) == [
        "payments",
        "search",
    ]
    assert all("web" in one["services"] for one in await shop.incidents())


async def test_a_second_fault_is_found_behind_the_only_watched_service(server):
    shop = await Shop(server).set_up(triggers=False)
    await shop.watch("errors", FAILING, ONLY_WEB)
    by_firing = await server.subscriber(trigger="errors")
    await shop.run(20, payments=KEY_ERROR)
    [first] = await shop.incidents()
    await server.post(f"/api/incidents/{first['incident_id']}/acknowledge")
    await server.after("5m")
    await shop.run(20, payments=KEY_ERROR, search=NO_COLUMN)
    await shop.reviewed("payments", "search")
    assert [one["briefing"]["suspects"][0]["entity"] for one in await shop.wakes()] == [
        "payments",
        "search",
    ]
    # The acknowledgement was of another outage, so the trigger fires again too.
    await by_firing.received(2)
    await shop.run(70, search=NO_COLUMN)
    await shop.reviewed("search")


async def test_a_service_with_a_bug_of_its_own_is_not_taken_for_a_victim(shop):
    await shop.run(20, payments=KEY_ERROR)
    shop.paths = (BUY, ("web",))
    spans = shop.spans(20, faults={"payments": KEY_ERROR})
    shop.paths = (("web",),)
    spans["web"] += shop.spans(20, faults={"web": "TypeError: None is not a str"})["web"]
    await shop.export(spans)
    await shop.reviewed("payments", "web")


async def test_what_a_slow_database_does_to_its_callers_is_one_incident(server):
    paths = [("web", "orders", "db.internal"), ("reports", "db.internal")]
    shop = await Shop(server, *paths).set_up()
    await shop.run(20, db_internal=3000)
    await shop.run(10, every=1, orders="PoolTimeout: no connection after 5 s")
    await shop.reviewed("db.internal:8080")
    [wake], [incident] = await shop.wakes(), await shop.incidents()
    assert sorted(incident["services"]) == ["orders", "reports", "web"]
    assert wake["title"].startswith("db.internal")


async def test_a_dead_service_is_the_origin_though_it_sends_nothing(shop):
    await shop.run(20, payments="down")
    await shop.alert("TargetDown", job="shop/payments")
    assert await shop.origins() == ["payments"]
    assert len(await shop.wakes()) == 1


@pytest.mark.parametrize("order", [BUY, BUY[::-1], ("payments", "web", "checkout")], ids="-".join)
async def test_services_that_export_seconds_apart_are_one_wake_about_the_origin(shop, order):
    shop.paths = (BUY,)
    await shop.server.after("20s")
    spans = shop.spans(20, faults={"payments": KEY_ERROR})
    for service in order:
        await shop.export({service: spans[service]})
        await shop.server.after("2s")
    await shop.reviewed("payments")
    [wake] = await shop.wakes()
    assert "KeyError" in wake["title"]


async def test_a_wake_waits_only_seconds_for_spans_that_never_come(shop):
    await shop.server.after("20s")
    await shop.export({"web": shop.spans(20, faults={"payments": KEY_ERROR})["web"]})
    assert await shop.wakes() == []
    await shop.server.restart()
    await shop.server.after("8s")
    assert len(await eventually(shop.wakes)) == 1


async def test_chance_errors_behind_an_alert_open_no_incident(shop):
    await shop.run(20, payments=KEY_ERROR)
    shop.paths = (FIND,)
    await shop.send(60, every=1)
    await shop.send(1, faults={"search": NO_COLUMN})
    await shop.server.after("16s")
    await shop.alert("HighErrorRate", service="web")
    assert await shop.origins() == ["payments"]


async def test_another_environment_is_another_incident(shop):
    await shop.run(20, payments=KEY_ERROR)
    await shop.alert("HighErrorRate", service="payments", env="Production")
    assert len(await shop.wakes()) == 1
    await shop.alert("HighLatency", job="shop/payments", env="staging")
    assert len(await shop.wakes()) == 2


async def test_an_alert_that_comes_late_in_a_long_outage_joins_it(shop):
    for _ in range(4):
        await shop.run(300, every=5, payments=KEY_ERROR)
    await shop.alert("ErrorBudgetBurn", service="checkout")
    assert len(await shop.wakes()) == 1


async def test_without_the_traces_the_rest_go_out_in_one_wake_that_says_so(shop, monkeypatch):
    def too_slow(*_):
        raise QueryTooCostly("it ran out of time")

    monkeypatch.setattr(Tracer, "trace", too_slow)
    shop.paths = (("mailer",), ("archive",))
    await shop.run(20, mailer=KEY_ERROR, archive=NO_COLUMN)
    [wake] = await shop.wakes()
    assert "may be several outages" in wake["payload"] and wake["member_count"] == 2
    await shop.alert("BackupFailed", service="vault")
    assert len(await shop.wakes()) == 2


async def test_a_storms_latecomer_joins_it_only_on_evidence(server):
    shop = await Shop(server, BUY, ("mobile", "checkout", "payments"), FIND).set_up(triggers=False)
    await shop.watch("errors", FAILING, storm={"wait": "5s"}, repeat="never")
    by_firing = await server.subscriber(trigger="errors")
    every_path, shop.paths = shop.paths, (BUY,)
    await shop.run(20, payments=KEY_ERROR)
    shop.paths = every_path
    await shop.run(20, payments=KEY_ERROR, search=NO_COLUMN)
    await server.after("5s")
    firings = sorted((one.json for one in await by_firing.received(2)), key=lambda one: one["key"])
    assert [(one["key"], sorted(one["entities"])) for one in firings] == [
        ("errors", sorted(BUY)),
        ("errors #2", ["search"]),
    ]
    first, _ = await shop.incidents()
    assert "mobile" in first["services"] and len(await shop.wakes()) == 2


async def test_a_mended_fault_does_not_go_on_in_a_busy_machines_slowness(shop):
    await shop.run(20, search=3000)
    for _ in range(8):
        await shop.run(20, search=150)
    await shop.alert("HighMemory", service="search")
    assert len(await shop.wakes()) == 2


async def test_an_alert_on_errors_is_no_victim_of_a_fault_that_is_only_slow(shop):
    await shop.run(20, search=3000)
    await shop.run(20, search=3000, payments=KEY_ERROR)
    await shop.reviewed("payments", "search")
    slow, _ = await shop.incidents()
    members = (await shop.server.get(f"/api/incidents/{slow['incident_id']}"))["members"]
    assert {one["trigger"] for one in members} == {"latency"}


async def test_trouble_in_staging_does_not_hide_the_same_in_prod_behind_one_trigger(shop):
    await shop.server.after("20s")
    await shop.send(20, faults={"payments": KEY_ERROR}, env="staging")
    await shop.run(20, payments=KEY_ERROR)
    await shop.reviewed("payments", "payments")
    assert len(await shop.wakes()) == 2


@pytest.mark.parametrize("comes_first", [True, False])
async def test_an_exporters_alert_is_about_the_database_that_its_callers_fail_on(
    server, comes_first
):
    shop = await Shop(server, ("orders", "db.internal")).set_up()
    steps = [
        lambda: shop.run(20, db_internal="OperationalError: too many connections"),
        lambda: shop.alert("TooManyConnections", job="pg", instance="db.internal:9187"),
    ]
    for step in reversed(steps) if comes_first else steps:
        await step()
    await shop.alert("DiskFilling", job="pg-reports", instance="reports.internal:9187")
    assert sorted(await shop.origins()) == ["db.internal:8080", "pg-reports"]
