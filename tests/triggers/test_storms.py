import random

from tests.support.server import SERVICE, VALUE, eventually
from wakeline.model.durations import MINUTE, SECOND


async def test_entities_that_cross_within_the_wait_come_in_one_ranked_dispatch(server):
    await server.webhook()
    await server.trigger(storm={"wait": "10s"})
    subscriber = await server.subscriber()
    for service, value in (("cart", 2), ("db", 9), ("web", 5)):
        await server.send({"service": service, "value": value})
        await server.after("3s")
    assert await server.fired() == []
    await server.after("1s")
    await server.spike("late")
    [firing] = await server.firings()
    [request] = await subscriber.received(1)
    assert (firing["key"], firing["observed"]) == ("spike", 9)
    assert request.json["entities"] == ["db", "web", "cart"]
    assert "3 entities" in request.json["payload"] and "db (9), web (5)" in request.json["payload"]
    incident = await server.get(f"/api/incidents/{firing['incident_id']}")
    assert [member["key"] for member in incident["members"]] == ["cart", "db", "web"]
    await server.after("10s")  # nothing ties the latecomer to them, and their cooldown is not its
    assert await server.fired() == ["spike", "spike #2"]


async def test_storms_are_set_apart_by_label(server):
    await server.webhook(labels=[SERVICE, VALUE, {"name": "env", "field": "env"}])
    await server.trigger(storm={"by": "env"})
    envs = {"a": "prod", "b": "prod", "c": "test", "d": None}
    await server.send([{"service": name, "value": 1, "env": env} for name, env in envs.items()])
    await server.after("10s")
    sizes = {one["key"]: one["entities"] for one in await server.get("/api/incidents")}
    assert sizes == {"env=prod": 2, "env=test": 1, "env=": 1}
    assert sorted(await server.fired()) == sorted(sizes)


async def test_an_hour_of_forty_flapping_services_is_one_wake_and_one_resolve(killable):
    server, rng = killable, random.Random(40)
    await server.webhook()
    await server.trigger(storm={"wait": "10s"}, repeat="never")
    subscriber = await server.subscriber(resolved=True)
    for step in range(120):
        await server.send(
            [{"service": f"s{n}", "value": int(not step or rng.random() < 0.4)} for n in range(40)]
        )
        if step in (0, 60):  # while the storm gathers, and midway
            await server.kill()
            server.now += 5 * SECOND
            await server.start()
        await server.advance(30 * SECOND)
    await server.judged()
    assert len(await server.firings()) == 1
    await server.advance(6 * MINUTE)
    await eventually(lambda: len({request.body for request in subscriber.requests}) == 2)
    wake, resolve = {request.body: request.json for request in subscriber.requests}.values()
    assert (wake["kind"], resolve["kind"]) == ("spike", "resolved")
    [incident] = await server.get("/api/incidents")
    assert (incident["entities"], incident["wakes"], incident["state"]) == (40, 1, "resolved")
    assert wake["incident_id"] == resolve["incident_id"] == incident["incident_id"]
