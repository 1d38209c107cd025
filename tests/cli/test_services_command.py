from tests.services.traces import send_shop
from tests.support.server import eventually


async def test_services_are_listed_and_shown(server, wakeline):
    assert "No services yet" in (await wakeline("services")).err
    await send_shop(server)
    await server.apply("services: [{name: cart, owner: Ops, aliases: [shop/basket]}]")
    rows = [line.split() for line in (await wakeline("services")).out.splitlines()]
    assert rows[1:3] == [
        ["cart", "service", "ok", "Ops", "db"],
        ["db", "dependency", "ok", "-", "-"],
    ]
    assert "requests 4, failed 1, mean 50.0 ms" in (await wakeline("services", "shop/basket")).out
    assert (await wakeline("services", "db", "--json")).json["called_by"] == ["cart"]
    assert "did you mean 'cart'" in (await wakeline("services", "crat", code=1)).err
    await server.webhook()
    await server.trigger()
    await server.spike("cart")
    [incident] = await eventually(lambda: server.get("/api/incidents"))
    assert incident["incident_id"] in (await wakeline("services", "cart")).out
    await server.apply("projects: [{name: b}]\nservices: [{name: mail, project: b}]")
    assert (await wakeline("services")).out.splitlines()[-1].split()[:2] == ["b", "mail"]
    assert "cart" not in (await wakeline("services", "--project", "b")).out
