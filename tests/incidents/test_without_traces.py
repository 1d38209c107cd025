"""Evidence from names, errors' texts and the catalog."""

import pytest

from tests.support.server import SERVICE, VALUE
from tests.support.traces import Shop
from wakeline.incidents import project


@pytest.fixture
async def shop(server):
    shop = await Shop(server).set_up(triggers=False)
    labels = [SERVICE, VALUE, {"name": "caller", "field": "caller"}]
    await server.webhook(labels=labels, text_template="{message}")
    await server.trigger()
    return shop


async def fail(shop, *lines):
    """Each line is a service and its error."""
    await shop.server.send([{"service": s, "value": 1, "message": text} for s, text in lines])
    await shop.server.judged()


async def test_time_alone_joins_nothing(shop):
    await shop.alert("QueueFull", service="mailer")
    await shop.alert("BackupFailed", service="archive")
    await fail(shop, ("cart", "failed to save orders"), ("feed", "failed to load orders"))
    titles = [one["title"] for one in await shop.incidents()]
    assert len(titles) == len(await shop.wakes()) == 4
    assert all(title.split(":")[0] in ("mailer", "archive", "cart", "feed") for title in titles)


async def test_a_frame_of_a_stack_trace_is_no_address(shop):
    error = "connection refused at scala.concurrent.Future.apply(Future.scala:659)"
    await fail(shop, ("cart", error), ("feed", error))
    assert await shop.origins() == ["cart", "feed"]


async def test_alerts_that_name_no_entity_stay_apart(shop):
    await shop.server.trigger("other")
    await shop.server.send({"value": 1})
    assert len(await shop.wakes()) == 2


async def test_the_same_service_joins_only_while_the_incident_is_young_and_holds(shop):
    await shop.alert("DiskFilling", service="mailer")
    await shop.server.after("1m")
    await fail(shop, ("mailer", "cannot write"))
    assert len(await shop.wakes()) == 1
    await shop.server.after("15m")
    await fail(shop, ("mailer", "cannot write"))
    assert len(await shop.wakes()) == 2

    await fail(shop, ("cart", "out of stock"))
    await shop.server.after("3m")
    await shop.alert("HighMemory", service="cart")
    assert len(await shop.wakes()) == 4


async def test_alerts_that_share_a_namespace_go_by_their_pods(shop):
    for pod in ("mailer-7d9f8b6c5d-x2k4j", "archive-5c8d7f9b4-qw2zt", "mailer-7d9f8b6c5d-b5n7p"):
        await shop.alert("KubePodCrashLooping", namespace="shop", pod=pod)
    assert await shop.origins() == ["archive", "mailer"]
    await shop.alert(
        "KubePodCrashLooping", status="resolved", namespace="shop", pod="archive-5c8d7f9b4-qw2zt"
    )
    assert await shop.origins() == ["mailer"]


async def test_a_name_that_fits_two_services_joins_neither(shop):
    await shop.alert("Down", job="shop/ledger")
    await shop.alert("Down", job="bank/ledger")
    await shop.alert("Slow", service="ledger")
    assert len(await shop.wakes()) == 3


CHAIN = [
    ("front", "GET /cart 502 from cart"),
    ("cart", "call to http://stock:8080/reserve timed out"),
    ("stock", "lock wait timeout on table items"),
]


@pytest.mark.parametrize(
    "batches", [[CHAIN], [[one] for one in CHAIN], [[one] for one in CHAIN[::-1]]]
)
async def test_errors_that_name_each_other_are_one_incident_in_any_order(shop, batches):
    for batch in batches:
        await fail(shop, *batch)
    await fail(shop, ("lookup", "GET /cart 500, called by front"))
    assert sorted(await shop.origins()) == ["lookup", "stock"]
    assert len(await shop.wakes()) == 2


async def test_two_strangers_that_cannot_reach_one_address_are_one_incident(shop):
    await fail(shop, ("cart", "could not connect to pg-main:5432"))
    await fail(shop, ("feed", "dial tcp pg-main:5432: connection refused at db.go:41"))
    await fail(shop, ("news", "could not connect to pg-other:5432 at db.go:41"))
    assert await shop.origins() == ["pg-main", "pg-other"]


async def test_a_caller_field_ties_the_caller_to_its_callee(shop):
    await shop.server.send({"service": "stock", "caller": "cart", "value": 1, "message": "500"})
    await shop.server.judged()
    await shop.alert("HighErrorRate", service="cart")
    assert await shop.origins() == ["stock"]


async def test_a_declared_dependency_stands_in_for_traces(shop):
    await shop.server.apply("services: [{name: front, depends_on: [stock, lookup]}]")
    for service in ("front", "stock", "lookup"):
        await shop.alert("HighErrorRate", service=service)
    assert await shop.origins() == ["lookup", "stock"]


async def test_a_neighbour_whose_own_calls_are_well_does_not_join(shop):
    await shop.server.apply("services: [{name: checkout, depends_on: [payments]}]")
    await shop.run(20)
    await shop.alert("DiskFilling", service="payments")
    await shop.alert("CertExpiresSoon", service="checkout")
    assert len(await shop.wakes()) == 2


async def test_a_fault_in_weighing_the_evidence_costs_no_wake(shop, monkeypatch):
    group = project.group

    def faulty(board, changes, analysis, taken):
        group(board, changes, analysis, taken)
        assert analysis.has_failed

    monkeypatch.setattr(project, "group", faulty)
    await fail(shop, ("cart", "out of stock"))
    assert len(await shop.wakes()) == 1


async def test_a_resolved_incident_keeps_the_title_of_its_origin(shop):
    await fail(shop, ("payments", "errors are high"))
    await fail(shop, ("checkout", "calls to payments fail"))
    [incident] = await shop.incidents()
    resolved = await shop.server.post(f"/api/incidents/{incident['incident_id']}/resolve")
    assert resolved["title"] == incident["title"] == "payments: errors are high"
